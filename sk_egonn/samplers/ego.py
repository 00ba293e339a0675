"""Efficient global optimisation: model the outcomes, and ask where the criterion is highest."""

import numpy as np

from .._types import Array, Estimator
from ..acquisition.building import build
from ..acquisition.climbing import Box
from ..acquisition.criteria import CRITERIA, Criterion, log_pi, log_spread
from ..acquisition.function import AcquisitionFunction, Term
from ..acquisition.search import Search
from ..networks.fourier_regressor import FourierNetRegressor
from ..space.domain import Domain
from ..study.observations import Observations
from ..study.problem import Problem
from ..surrogates.capabilities import zoomed
from ..surrogates.extremes import Screened
from ..surrogates.model_list import ModelList
from ..surrogates.run_model import RunModel
from ..surrogates.surrogate import Surrogate, check_spread
from ..surrogates.warps import linear_warp
from .base import Proposals, Sampler
from .context import in_context
from .design import centre_of_unvisited
from .local import has_needle, is_local_turn, neighbourhood

# Where even the best step has a log chance of improving below this, test the model instead.
HOPELESS = -12
# A global step is bold. These were fitted across the real problems of the development suites.
OPTIMISM = 1.2  # widens its spread, for what one fit's hyperparameters leave out
FADE, MAX_BEHIND = 0.15, 5  # of the spread's log, for each deviation behind the best, up to so many
LEAST_GAIN = 0.003  # that counts, in deviations of the warped loss; less is left to local steps
NOISE_GAIN = 0.7  # deviations of the noise that are added to it
# Local steps pay in a smooth, quiet basin. They wait until the noise is below this share of the
# values' deviation, or until there are so many results that polishing is what is left.
QUIET, LATE = 0.08, 45
EARLY = 10  # fewer results than this look quiet whatever they are
N_ANCHORS = 3  # best results, around which a global search also looks
# The power of the seconds that divide a gain: halfway between ignoring them and gain a second.
COST_POWER = 0.5
LEAST_STEP = 2e-6  # of the range; a local step that would be shorter has found the optimum
CHECK_STEP = 1e-4  # of the range: as good as a repeat of the point, without being one


class ModelBasedSampler(Sampler):
    def __init__(
        self,
        problem: Problem,
        estimator: Estimator,
        seed: int,
        criterion: Criterion,
        search: Search,
        local: bool,
        warp: bool,
        cost_aware: bool = False,
    ) -> None:
        check_spread(estimator)
        self.criterion, self.search, self.local = criterion, search, local
        self.models = RunModel(problem, estimator, seed, warp)
        self.has_one = len(problem.objectives) == 1
        self.timing = (
            Surrogate(FourierNetRegressor(), problem.space.blocks, linear_warp)
            if cost_aware
            else None
        )
        self.nearby = ModelList(problem, zoomed(estimator), seed, warp=False)

    def propose(self, seen: Observations, domain: Domain, rng: np.random.Generator) -> Proposals:
        screened = self.models.observe(seen, self.related)
        yield from _checks(seen, self.models.outliers, domain)
        if self.local:
            yield from centre_of_unvisited(seen, domain)
        screened, attainable = in_context(screened, domain)
        if self.local and self.has_one:
            yield from ((row, "local") for row in self._local_step(screened, domain, rng))
        rows = self._global_step(screened, attainable, domain, rng)[1]
        yield from ((row, "global") for row in rows)

    def acquisition(
        self, seen: Observations, domain: Domain, rng: np.random.Generator
    ) -> AcquisitionFunction:
        screened, attainable = in_context(self.models.observe(seen, self.related), domain)
        return self._global_step(screened, attainable, domain, rng)[0]

    def _cost_terms(self, seen: Observations) -> list[Term]:
        """The gain is divided by a power of the seconds that a step is expected to take."""
        rows = np.flatnonzero((seen.ok | seen.stopped) & seen.full & (seen.seconds > 0))
        if self.timing is None or len(rows) < 2:
            return []
        steps = [max(seen.progress.get(number, [1])) for number in seen.numbers[rows]]
        logs = np.log(seen.seconds[rows] / steps)
        self.timing.fit(seen.problem.space.features(seen.unit[rows]), logs)
        return [Term(self.timing.posterior, lambda mean, std: -COST_POWER * logs.std() * mean)]

    def _fit(self, seen: Screened) -> None:
        self.models.fit(seen, np.flatnonzero(~seen.pending), self.memory, self.models.hints)

    def _is_quiet(self, seen: Screened) -> bool:
        if not len(self.models.numbers):
            self._fit(seen)
        return self.models.objectives[0].noise_share() < QUIET

    def _local_step(self, whole: Screened, domain: Domain, rng: np.random.Generator) -> Array:
        space, seen = domain.space, whole.take(whole.full)
        has_centre = not domain.fixed or seen.feasible.any()
        is_possible = len(seen) >= EARLY and has_centre and np.any(space.ordered & domain.free)
        is_due = is_possible and is_local_turn(seen, space.varies.sum())
        if is_due and (len(seen) >= LATE or has_needle(seen) or self._is_quiet(whole)):
            rows, box = neighbourhood(domain, seen, centre := seen.ranking()[0])
            if seen.regular[rows].sum() > 2:
                self.nearby.fit(seen, rows, hints=self.models.hints)
                acquisition = build(self.nearby, seen, self.criterion, seen.pending)
                found = self.search(acquisition, domain, box, rng)
                if len(found) and abs(found[0] - seen.unit[centre]).max() > LEAST_STEP:
                    return found
        return np.empty(0)

    def _global_step(
        self, seen: Screened, attainable: Array | None, domain: Domain, rng: np.random.Generator
    ) -> tuple[AcquisitionFunction, Array]:
        """What it maximises, and the best rows. Beside local steps, it explores more."""
        self._fit(seen)
        unseen = ~self.models.has_learned(seen)
        least_gain = LEAST_GAIN + NOISE_GAIN * self.models.objectives[0].noise_share()
        explores = self.local and self.criterion in CRITERIA.values() and attainable is None

        def by(criterion: Criterion) -> AcquisitionFunction:
            if explores:
                return build(self.models, seen, _bold(criterion), unseen, least_gain)
            return build(self.models, seen, criterion, unseen, attainable=attainable)

        front = np.arange(0) if self.has_one else seen.front()
        box = Box.within(domain, seen.unit[front if len(front) else seen.ranking()[:N_ANCHORS]])
        acquisition = by(self.criterion)
        acquisition.terms.extend(self._cost_terms(seen))
        rows = self.search(acquisition, domain, box, rng)
        if explores and self.has_one and len(rows) and by(log_pi)(rows[:1])[0] < HOPELESS:
            acquisition = by(log_spread)
            rows = self.search(acquisition, domain, box, rng)
        return acquisition, rows


def _bold(criterion: Criterion) -> Criterion:
    """With a wider spread, but for the poor regions, which hold fewer surprises."""

    def widened(mean: Array, std: Array, best: float) -> Array:
        behind = (mean - best).clip(0, MAX_BEHIND)
        return criterion(mean, OPTIMISM * np.exp(-FADE * behind) * std, best)

    return widened


def _checks(seen: Observations, slips: Array, domain: Domain) -> Proposals:
    """A value too good to believe may be a narrow optimum, so the point beside it is tried once."""
    for row in slips:
        if seen.feasible[row] and np.any(seen.losses[row] < np.nanmedian(seen.losses, axis=0)):
            here = seen.unit[row]
            if np.array_equal(domain.snap(here).round(9), here.round(9)):
                step = CHECK_STEP * np.where(here > 0.5, -1, 1) * domain.space.continuous
                yield from ((beside, "check") for beside in domain.admit((here + step)[None], 1))
