"""The one posterior behind every answer: the search's own models, fitted afresh to a run."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import special
from sklearn.exceptions import NotFittedError

from .._threads import one_thread
from .._types import Array
from ..acquisition.criteria import log_chance_within
from ..study.study import Study
from ..study.trial import Curve
from ..surrogates.extremes import beyond_cliff, winsorized
from ..surrogates.hints import Hint
from ..surrogates.model_list import SuccessClassifier
from ..surrogates.run_model import RunModel
from ..surrogates.sources import Knowledge
from ..surrogates.surrogate import Surrogate
from ..surrogates.warps import linear_warp, loss_warp, quantity_warp
from .curve import CurvePosterior
from .folds import FoldScores
from .outcome import OutcomePosterior


class Analysis:
    """`seen` is the snapshot as it was told, and `screened` as the models see it.

    An `outcome` is an objective's name or another numeric output's; by default the objective's.
    Each outcome's model is fitted when it is first needed.
    """

    def __init__(
        self, study: Study, models: RunModel, knowledge: Knowledge, fold_scores: FoldScores
    ) -> None:
        self.seen, self.problem = study.observations(), study.problem
        self.trials, self._version = list(study.trials), _version(study)
        self.models, self.knowledge, self.fold_scores = models, knowledge, fold_scores
        self._posteriors: dict[int | str, OutcomePosterior] = {}
        self._curves: dict[str, CurvePosterior] = {}
        if self.seen.counted.sum() < 2:
            raise NotFittedError("A surrogate needs at least two successful results; tell more.")
        # Results crowd round an optimum, so they are most nearly normal under the sharpest warp.
        # That turns the optimum into a spike, and a model trained on the spike would choose the
        # same warp again. So the preliminary fit is made without a warp.
        for name, surrogate in zip(self.problem.objectives, models.objectives, strict=True):
            surrogate.first_warp = linear_warp
            if name in self.problem.misses:  # no model sees this warp; it only weighs errors
                surrogate.choose_warp = loss_warp
        with one_thread():
            self.screened = models.observe(self.seen, knowledge.hints)

    def is_current(self, study: Study) -> bool:
        return self._version == _version(study)

    def name(self, outcome: str | None) -> str:
        objectives = self.problem.objectives
        if outcome is None and len(objectives) > 1:
            raise ValueError(f"There are several objectives; name one of {objectives} as outcome=.")
        return objectives[0] if outcome is None else outcome

    def measured(self, outcome: str | None) -> Array:
        """The outcome in each row of `screened`; NaN where it has no result at full fidelity."""
        name, seen = self.name(outcome), self.screened
        if name in self.problem.outcomes:
            values = seen.outcomes[:, self.problem.outcomes.index(name)]
        else:
            values = np.array([self.problem.value(name, told) for told in seen.outputs], float)
        return np.where(seen.counted, values, np.nan)

    def is_modelled(self, outcome: str) -> bool:
        return bool(np.isfinite(self.measured(outcome)[self.screened.regular]).sum() > 1)

    def curve(self, output: str | None) -> CurvePosterior | None:
        """That of this output, if it is a curve of which two results have the same length."""
        if output is None or output in self._curves:
            return self._curves.get(output or "")
        seen = self.screened
        told = {row: seen.outputs[row].get(output) for row in seen.ranking() if seen.regular[row]}
        curves = {row: x.values for row, x in told.items() if isinstance(x, Curve)}
        length = len(next(iter(curves.values()), ()))
        rows = [row for row, values in curves.items() if len(values) == length]
        if len(rows) < 2:
            return None
        X, values = self.features(seen.unit[rows]), np.array([curves[row] for row in rows])
        posterior = CurvePosterior(X, values, self.problem.space.blocks, self.models.device)
        return self._curves.setdefault(output, posterior)

    def posterior(self, outcome: str | None = None) -> OutcomePosterior:
        if not self.is_modelled(name := self.name(outcome)):
            if self.curve(name):
                raise ValueError(
                    f"outcome is {name!r}, which is a curve. Name one of {self.problem.outcomes} "
                    "here; predict and plot_match show curves."
                )
            raise ValueError(
                f"outcome is {name!r}, of which fewer than two values have been told. Tell more, "
                f"or name another of {self.problem.outcomes} or any numeric output."
            )
        names = [*self.problem.objectives, *(c.name for c in self.problem.simulated)]
        return self._posterior(names.index(name) if name in names else name, name)

    def constraint(self, number: int) -> OutcomePosterior:
        """Of a simulated constraint's quantity. Bounding an objective gives it a second model."""
        name = self.problem.simulated[number].name
        return self._posterior(len(self.problem.objectives) + number, name)

    def _posterior(self, key: int | str, name: str) -> OutcomePosterior:
        """`key` is the number of one of the search's surrogates, or another output's name."""
        if key in self._posteriors:
            return self._posteriors[key]
        seen, models, values = self.screened, self.models, self.measured(name)
        known = np.flatnonzero(~np.isnan(values))
        with one_thread():
            if isinstance(key, int):
                rows = models.fit_one(key, seen, np.arange(len(seen)), models.hints)
                surrogate = [*models.objectives, *models.constraints][key]
                sign = self.problem.signs[key] if key < len(models.objectives) else 1
                posterior = OutcomePosterior(surrogate, rows, int(sign))
            else:
                like = models.objectives[0]
                surrogate = Surrogate(like.estimator, like.blocks, quantity_warp)
                posterior = self._fitted(surrogate, known, winsorized(values, np.empty(0)), 1, ())
            finite = known[np.isfinite(values[known])]
            beyond = beyond_cliff(values[finite])
            beyond = beyond if beyond.any() else beyond_cliff(-values[finite])
            if beyond.any():
                posterior.sides = [
                    self._fitted(surrogate, side, values, posterior.sign, surrogate.hints)
                    for side in (finite[~beyond], finite[beyond])
                ]
        self._posteriors[key] = posterior
        return posterior

    def _fitted(
        self, like: Surrogate, rows: Array, values: Array, sign: int, hints: Sequence[Hint]
    ) -> OutcomePosterior:
        rows = np.resize(rows, max(len(rows), 2))  # a spread needs two
        surrogate = Surrogate(like.estimator, like.blocks, like.choose_warp)
        surrogate.first_warp = like.first_warp
        surrogate.fit(self.features(self.screened.unit[rows]), sign * values[rows], hints)
        return OutcomePosterior(surrogate, rows, sign)

    @cached_property
    def _success(self) -> SuccessClassifier | None:
        with one_thread():
            finished = np.flatnonzero(~self.screened.pending)
            self.models.fit_success(self.screened, finished, self.models.hints)
        return self.models.success

    def log_chance_of_success(self, X: Array) -> Array:
        """That an evaluation neither fails nor lands beyond a cliff."""
        if self._success is None:
            return np.zeros(len(X))
        with one_thread():
            mean, std, _ = self._success.posterior(X)
        return special.log_ndtr(mean / std)

    def log_chance_of_feasibility(self, X: Array) -> Array:
        """That an evaluation succeeds, and that its true values meet the simulated constraints."""
        logs = self.log_chance_of_success(X)
        for number, constraint in enumerate(self.problem.simulated):
            if self.is_modelled(constraint.name):
                surrogate = self.constraint(number).surrogate
                bounds = surrogate.warp.apply(self.problem.bounds[:, number])
                logs += log_chance_within(*surrogate.belief(X, noisy=False), *bounds)
        return logs

    def features(self, unit: Array) -> Array:
        return self.problem.space.features(unit)

    def related_weights(self) -> Array:
        """(n_sources,): with several objectives, the mean of their weights."""
        with one_thread():
            return self.knowledge.weights(self.features(self.seen.unit), self.seen.losses)


def _version(study: Study) -> tuple[int, int]:
    _ = study.table  # which may find trials outside the space, and start an epoch
    return study.epoch, len(study.trials) - len(study.pending)
