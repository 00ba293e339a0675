"""Efficient global optimisation (Jones et al., 1998): maximise the criterion over the domain."""

import numpy as np

from .._types import Array
from ..acquisition.building import build
from ..acquisition.climbing import Box
from ..acquisition.function import AcquisitionFunction, Term
from ..networks.fourier_regressor import FourierNetRegressor
from ..surrogates.surrogate import Surrogate
from ..surrogates.warps import linear_warp
from .step import Situation, Tools

N_ANCHORS = 3  # best results, which the search perturbs for starting points


def log_spread(mean: Array, std: Array, best: float) -> Array:
    return np.log(std)


class GlobalStep:
    origin = "global"

    def __init__(self, tools: Tools, cost_aware: bool) -> None:
        self.tools, blocks = tools, tools.models.space.blocks
        self.timing = Surrogate(FourierNetRegressor(), blocks, linear_warp) if cost_aware else None

    def propose(self, now: Situation) -> Array:
        """Once no improvement is in sight, the criterion would only re-measure what is known."""
        acquisition, least = self.acquisition(now), self.tools.settings.least_log_improvement
        box = Box.within(now.domain, self.anchors(now))
        rows = self.tools.search(acquisition, now.domain, box, now.rng)
        is_hopeless = len(rows) and now.seen.feasible.any() and acquisition(rows[:1])[0] < least
        return self.least_certain(now) if is_hopeless else rows

    def least_certain(self, now: Situation) -> Array:
        """The rows of greatest variance, with constraints, failures and costs heeded as usual."""
        now.fit(self.tools.models)
        acquisition = self.uncertainty(now)
        acquisition.terms.extend(self.cost_terms(now))
        box = Box.within(now.domain, now.seen.unit[now.seen.ranking()[:1]])
        return self.tools.search(acquisition, now.domain, box, now.rng)

    def uncertainty(self, now: Situation) -> AcquisitionFunction:
        """The log standard deviation under the fitted models, as an acquisition function."""
        models = self.tools.models
        return build(models, now.seen, log_spread, ~models.has_learned(now.seen))

    def anchors(self, now: Situation) -> Array:
        seen = now.seen
        front = seen.front() if len(seen.problem.objectives) > 1 else ()
        return seen.unit[front if len(front) else seen.ranking()[:N_ANCHORS]]

    def acquisition(self, now: Situation) -> AcquisitionFunction:
        models, criterion, _, settings = self.tools
        now.fit(models)
        # With fixed values the incumbent is a prediction, which needs no margin for noise.
        is_measured = now.attainable is None or not len(now.attainable)
        noise = models.objectives[0].noise_for_search()
        margin = settings.least_margin + settings.noise_margin * noise if is_measured else 0
        unseen = ~models.has_learned(now.seen)

        def widened(mean: Array, std: Array, best: float) -> Array:
            return criterion(mean, settings.widening * std, best)

        acquisition = build(models, now.seen, widened, unseen, margin, now.attainable)
        acquisition.terms.extend(self.cost_terms(now))
        return acquisition

    def cost_terms(self, now: Situation) -> list[Term]:
        """The gain is divided by a power of the seconds that a whole evaluation will take."""
        seen = now.told
        rows = np.flatnonzero((seen.ok | seen.stopped) & seen.full & (seen.seconds > 0))
        if self.timing is None or len(rows) < 2:
            return []
        steps = np.array([max(seen.progress.get(number, [1])) for number in seen.numbers[rows]])
        is_whole = seen.ok[rows]
        lengths = np.where(is_whole, steps, np.median(steps[is_whole]) if is_whole.any() else 1)
        logs = np.log(seen.seconds[rows] * lengths / steps)
        self.timing.fit(seen.problem.space.features(seen.unit[rows]), logs, now.cost_hints)
        weight = self.tools.settings.cost_power * logs.std()
        return [Term(self.timing.posterior, lambda mean, std: -weight * mean)]
