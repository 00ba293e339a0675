"""What a run's results say, by models of their own."""

from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy.stats import qmc
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

from .._threads import one_thread
from .._types import Array, Estimator
from ..acquisition.building import build
from ..acquisition.criteria import Criterion
from ..networks.data import canonical_order
from ..space.domain import Domain
from ..study.study import Study
from ..surrogates.capabilities import seeded_clone
from ..surrogates.extremes import Screened, SlipFinder, screen
from ..surrogates.hints import Hints, weights_of
from ..surrogates.levels import LevelModels
from ..surrogates.model_list import ModelList, tamed
from ..surrogates.outcome import NODES, WEIGHTS, OutcomeModel
from ..surrogates.surrogate import Surrogate
from ..surrogates.warps import loss_warp, quantity_warp, replicate_means

MAX_CANDIDATES = 1_000  # the best results, among which a recommendation is sought
MOST_LUCK = 6  # deviations: about the range of a thousand normal draws
LOG2_SOBOL_POINTS = 10  # enough for two digits of an index


class Analysis:
    """All values are in the user's units, and `unit` is (n, n_axes) in the unit cube.

    An `outcome` is an objective's name or another numeric output's; by default the objective's.
    """

    def __init__(self, study: Study, estimator: Estimator, seed: int, related: Hints) -> None:
        self.seen, self.problem = study.observations(), study.problem
        self.trials, self._version = list(study.trials), _version(study)
        self.estimator, self.seed, self.related = seeded_clone(estimator, seed), seed, related
        self._models: dict[str, OutcomeModel] = {}
        if np.sum(self.seen.ok & self.seen.full) < 2:
            raise NotFittedError("A surrogate needs at least two successful results; tell more.")

    @cached_property
    def _screened(self) -> Screened:
        return screen(self.seen, SlipFinder())[0]

    @cached_property
    def _hints(self) -> Hints:
        if self.problem.space.fidelity is None:
            return self.related
        with one_thread():
            return LevelModels(self.problem, self.estimator, self.seed).fit(
                self._screened, self.related
            )

    def is_current(self, study: Study) -> bool:
        return self._version == _version(study)

    def name(self, outcome: str | None) -> str:
        objectives = self.problem.objectives
        if outcome is None and len(objectives) > 1:
            raise ValueError(f"There are several objectives; name one of {objectives} as outcome=.")
        return objectives[0] if outcome is None else outcome

    def sign(self, outcome: str | None) -> int:
        signs = dict(zip(self.problem.objectives, self.problem.signs.tolist(), strict=True))
        return signs.get(self.name(outcome), 1)

    def results(self, outcome: str | None) -> tuple[Array, Array]:
        """The rows of `seen` that have this outcome, and its values there."""
        name, problem = self.name(outcome), self.problem
        if name in problem.outcomes:
            values = self.seen.outcomes[:, problem.outcomes.index(name)]
        else:
            told = [self.trials[number].outputs.get(name, "") for number in self.seen.numbers]
            values = np.array([np.nan if isinstance(x, str) else x for x in told], dtype=float)
        rows = np.flatnonzero(self.seen.ok & self.seen.full & ~np.isnan(values))
        if np.isfinite(values[rows]).sum() < 2:
            raise ValueError(
                f"outcome is {name!r}, of which fewer than two values have been told. Name one of "
                f"{problem.outcomes}, or another numeric output."
            )
        values = values[rows]
        return rows, np.where(np.isinf(values), tamed(values, np.empty(0)), values)

    def _fit(self, outcome: str | None, rows: Array, values: Array) -> OutcomeModel:
        problem, name = self.problem, self.name(outcome)
        warp = loss_warp if name in problem.objectives else quantity_warp
        modelled = [*problem.objectives, *(constraint.name for constraint in problem.simulated)]
        hints = dict(zip(modelled, self._hints, strict=False)).get(name, ())
        new = partial(Surrogate, self.estimator, problem.space.blocks, warp, thorough=True)
        return OutcomeModel(
            new, problem.space.features(self.seen.unit[rows]), self.sign(name) * values, hints
        )

    def model(self, outcome: str | None) -> OutcomeModel:
        """Of an objective, it models the loss."""
        if (name := self.name(outcome)) not in self._models:
            self._models[name] = self._fit(name, *self.results(name))
        return self._models[name]

    def predict(self, unit: Array, outcome: str | None = None) -> tuple[Array, Array]:
        """The mean and the deviation of a new observation."""
        mean, std = self.model(outcome).predict(self.problem.space.features(unit))
        return self.sign(outcome) * mean, std

    def interval(
        self, unit: Array, z: float, outcome: str | None = None, noisy: bool = True
    ) -> Array:
        """(2, n): the ends of the interval of an observation, or of the true value."""
        ends = self.model(outcome).quantiles(
            self.problem.space.features(unit), np.array([-z, z]), noisy
        )
        return np.sort(self.sign(outcome) * ends, axis=0)

    def cross_validated(self, cv: int, z: float, outcome: str | None = None) -> Array:
        """(3, n_results): each result's mean and interval, by a model that never saw it."""
        rows, values = self.results(outcome)
        X, predicted = self.problem.space.features(self.seen.unit[rows]), np.empty((3, len(rows)))
        for train, test in KFold(min(cv, len(rows)), shuffle=True, random_state=0).split(rows):
            model = self._fit(outcome, rows[train], values[train])
            predicted[:, test] = (
                model.predict(X[test])[0],
                *model.quantiles(X[test], np.array([-z, z])),
            )
        return self.sign(outcome) * predicted

    @cached_property
    def slips(self) -> Array:
        """The rows of `seen` with a value that the models do not believe."""
        rows = np.flatnonzero(self.seen.ok & self.seen.full)
        return rows[np.any([self.model(name).slips for name in self.problem.objectives], axis=0)]

    def recommended(self) -> int:
        """The number of the feasible trial with the best mean."""
        seen = self.seen
        rows = np.flatnonzero(seen.feasible)
        rows = np.setdiff1d(rows, self.slips) if len(rows) > len(self.slips) else rows
        rows = rows[canonical_order(seen.unit[rows], seen.losses[rows, 0])]
        observed = replicate_means(seen.unit[rows], seen.losses[rows, 0])
        leading = np.argsort(observed, kind="stable")[:MAX_CANDIDATES]
        rows, observed = rows[leading], observed[leading]
        believed = self.sign(None) * self.predict(seen.unit[rows])[0]
        # A model blurs a sharp optimum, but luck is no larger than the others' scatter allows.
        scatter = np.hypot.reduce((seen.losses[rows, 0] - believed)[1:]) / np.sqrt(len(rows))
        within_luck = observed <= observed[0] + MOST_LUCK * scatter
        return int(seen.numbers[rows[np.where(within_luck, believed, np.inf).argmin()]])

    def importances(self, outcome: str | None = None) -> pd.Series:
        """Total Sobol indices of the predicted mean, by Jansen's estimator; the largest first."""
        space = self.problem.space
        draws = qmc.Sobol(2 * space.n_axes, rng=0).random_base2(LOG2_SOBOL_POINTS)
        first, second = np.split(draws, 2, axis=1)
        scale = np.ptp(self.results(outcome)[1]) or 1  # so that no square overflows

        def mean(unit: Array) -> Array:
            return self.predict(space.snap(unit), outcome)[0] / scale

        base, shares = mean(first), {}
        for name in dict.fromkeys(
            a.name for a, v in zip(space.axes, space.varies, strict=True) if v
        ):
            redrawn = np.where([axis.name == name for axis in space.axes], second, first)
            shares[name] = np.mean((mean(redrawn) - base) ** 2) / (2 * base.var() or 1)
        return pd.Series(shares, dtype=float, name="importance").sort_values(ascending=False)

    def related_weights(self) -> Array:
        """(n_sources,): with several objectives, the mean of their weights."""
        seen = self.seen.take(self.seen.ok & self.seen.full)
        X = self.problem.space.features(seen.unit)
        sides = zip(self.related, seen.losses.T, strict=True)
        with one_thread():
            return np.mean([weights_of(hints, X, losses) for hints, losses in sides], axis=0)

    def expected_gain(self, outcome: str, value: float, count: int) -> float:
        """The largest expected gain over a value, among `count` points that are likely feasible."""
        space, seen, rng = self.problem.space, self.seen, np.random.default_rng(0)
        near = seen.unit[rng.choice(seen.ranking()[:5], count)] + rng.normal(
            0, 0.1, (count, space.n_axes)
        )
        unit = np.r_[rng.random(near.shape), near.clip(0, 1)]
        unit = Domain(space, self.problem.cheap, seen.unit).admit(rng.permutation(unit), count)
        for constraint in self.problem.simulated if len(unit) else ():
            means = self.predict(unit, constraint.name)[0]
            unit = unit[(means >= constraint.bounds[0]) & (means <= constraint.bounds[1])]
            if not len(unit):
                break
        if not len(unit):
            return 0.0
        draws = self.model(outcome).quantiles(space.features(unit), NODES, noisy=False)
        return float(np.max(WEIGHTS @ (self.sign(outcome) * value - draws).clip(0)))

    def promise(self, unit: Array, criterion: Criterion) -> Array:
        """The log of what a global step would take each point to be worth."""
        with one_thread():
            seen, models = self._screened, ModelList(self.problem, self.estimator, self.seed)
            models.fit(seen, np.flatnonzero(~seen.pending), hints=self._hints)
            return build(models, seen, criterion, seen.pending)(unit)


def _version(study: Study) -> tuple[int, int]:
    _ = study.table  # which may find trials outside the space, and start an epoch
    return study.epoch, len(study.trials) - len(study.pending)
