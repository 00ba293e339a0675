"""The models that a sampler fits to a run's outcomes."""

from collections.abc import Callable, Sequence

import numpy as np

from .._types import Array, Blocks, Estimator, Json, Kind, Posterior
from ..networks.success import SuccessModel
from ..study.objectives import Computed, Miss
from ..study.problem import Problem
from . import capabilities as can
from .extremes import Screened, winsorized
from .formula import FormulaSurrogate
from .hints import Hint, Hints, Results, through_hints, with_hints
from .miss import MissSurrogate
from .surrogate import Surrogate
from .warps import Chooser, linear_warp, loss_warp, quantity_warp

MAX_COMPARED = 256  # rows that the success model and the pending penalty look at
MAX_CUBIC = 300  # rows, on which a Gaussian process takes about a second
LEAST_NEWS = 0.01  # of the data; fewer new results are treated as pending, to save a fit


class SuccessClassifier:
    """The model of success, with the hints of the sources that have seen failures.

    It is only made once this run has failed too, so no source can ban a region by itself.
    """

    def __init__(self, blocks: Blocks, device: str, hints: Sequence[Hint]) -> None:
        self.hints = [hint._replace(basis=None) for hint in hints]
        blocks += ((Kind.HINT, 1),) * len(hints)
        self.model = SuccessModel(blocks, device, tuple(hint.weight for hint in hints))

    def fit(self, X: Array, succeeded: Array) -> None:
        self.model.fit(with_hints(X, self.hints), succeeded)

    def posterior(self, X: Array) -> Posterior:
        """The chance of success is Φ(mean / std)."""
        if not self.hints:
            return self.model.posterior(X)
        return through_hints(self.model.posterior, X, self.hints)[0]


def balanced(rows: Array, survived: Array) -> Array:
    """These rows, or if they are too many for the model of success, the latest of each kind."""
    if len(rows) <= MAX_COMPARED:
        return rows
    kinds = rows[survived[rows]], rows[~survived[rows]]
    return np.concatenate([kind[-MAX_COMPARED // 2 :] for kind in kinds])


class ModelList:
    """A surrogate for each objective, one (NN_g) for each simulated constraint, and a classifier.

    That, `success`, says where results are regular: neither failures nor beyond a cliff. All
    of it is a cache, which `fit` rebuilds from the observations.
    """

    def __init__(
        self, problem: Problem, estimator: Estimator, seed: int, warp: bool = True
    ) -> None:
        self.space, self.device = problem.space, getattr(estimator, "device", None) or "cpu"
        estimator, blocks = can.seeded_clone(estimator, seed), self.space.blocks
        for_losses = loss_warp if warp else linear_warp
        self.objectives = [
            _surrogate_for(problem.computed.get(name), sign, estimator, blocks, for_losses)
            for name, sign in zip(problem.objectives, problem.signs, strict=True)
        ]
        self.constraints = [Surrogate(estimator, blocks, quantity_warp) for _ in problem.simulated]
        self.success: SuccessClassifier | None = None
        self.numbers = np.arange(0)  # of the trials learned

    def fit(
        self, seen: Screened, rows: Array, memory: Json | None = None, hints: Hints = ()
    ) -> None:
        """Fit to these finished rows, unless that is done. `memory` is read and written."""
        rows = np.sort(rows)
        news = len(rows) - len(self.numbers)
        is_live = any(hint.is_live for some in hints for hint in some)
        if (
            not is_live
            and 0 <= news <= LEAST_NEWS * len(rows)
            and np.isin(self.numbers, seen.numbers[rows]).all()
        ):
            return
        memory = {} if memory is None else memory
        models = dict(enumerate([*self.objectives, *self.constraints]))
        for number, surrogate in models.items():
            can.with_memory(surrogate.model, memory.get(str(number)))

        for number in models:
            self.fit_one(number, seen, rows, hints)
        self.fit_success(seen, rows, hints)
        memory |= can.memory_of({str(i): s.model for i, s in models.items() if s.is_fitted})
        self.numbers = seen.numbers[rows]

    def fit_one(self, number: int, seen: Screened, rows: Array, hints: Hints) -> Array:
        """Fit one surrogate, counting the objectives first. Returns the rows that it learned."""
        rows, constraint = rows[seen.regular[rows]], number - len(self.objectives)
        if constraint < 0:
            surrogate, values = self.objectives[number], seen.losses[rows, number]
        else:
            surrogate, bounds = self.constraints[constraint], seen.problem.bounds[:, constraint]
            values = winsorized(seen.quantities[rows, constraint], bounds)
        if (known := ~np.isnan(values)).sum() > 1:
            X = self.space.features(seen.unit[rows[known]])
            own_hints = hints[number] if number < len(hints) else ()
            surrogate.fit(
                X, values[known], own_hints, _results(seen, rows[known], X, values[known])
            )
        return rows[known]

    def fit_success(self, seen: Screened, rows: Array, hints: Hints = ()) -> None:
        if seen.survived[rows].all():
            self.success = None
            return
        rows, number = balanced(rows, seen.survived), len(self.objectives) + len(self.constraints)
        X = self.space.features(seen.unit[rows])
        own_hints = hints[number] if number < len(hints) else ()
        self.success = self.success or SuccessClassifier(self.space.blocks, self.device, own_hints)
        self.success.fit(X, seen.survived[rows])

    def has_learned(self, seen: Screened) -> Array:
        return np.isin(seen.numbers, self.numbers)

    def warped_losses(self, seen: Screened, among: Array) -> Array:
        """(k, m): those of the learned rows in this mask; NaN where one is still to come."""
        rows = among & seen.regular & self.has_learned(seen)
        if not rows.any():
            return seen.losses[rows]
        X = self.space.features(seen.unit[rows])
        pairs = zip(self.objectives, seen.losses[rows].T, strict=True)
        return np.transpose([model.achieved(X, column) for model, column in pairs])

    def residuals(self) -> list[Callable[[Array], Array]]:
        """For each `Target`, its predicted residuals as a function of features."""
        return [s.residuals for s in self.objectives if isinstance(s, MissSurrogate)]


def _surrogate_for(
    computed: Computed | None, sign: int, estimator: Estimator, blocks: Blocks, warp: Chooser
) -> Surrogate:
    if computed is None:
        return Surrogate(estimator, blocks, warp)
    if isinstance(computed, Miss):
        return MissSurrogate(computed, estimator, blocks)
    return FormulaSurrogate(computed, sign, estimator, blocks, warp)


def _results(seen: Screened, rows: Array, X: Array, losses: Array) -> Results | None:
    """The feasible ones rank first."""
    if not seen.problem.computed:
        return None
    return Results(X, seen.outputs[rows], np.lexsort((losses, ~seen.feasible[rows])).argsort())


def best_and_latest(seen: Screened) -> Array:
    """The finished rows, or as many as a Gaussian process fits quickly."""
    ranking = seen.ranking()
    if len(ranking) <= MAX_CUBIC:
        return ranking
    return np.union1d(ranking[: MAX_CUBIC // 2], np.sort(ranking)[-MAX_CUBIC // 2 :])
