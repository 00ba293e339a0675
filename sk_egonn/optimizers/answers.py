"""The calls that say what a run has found. None changes what it will ask."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from .._sklearn import clone_keeping
from .._types import Array, Estimator, Point
from ..acquisition.criteria import Criterion, log_ei
from ..space.cheap import measure
from ..space.reading import as_table, read_table
from ..study.best import best_trial, compromise, summary_html
from ..study.problem import Problem
from .recording import Recorder

if TYPE_CHECKING:  # these load torch, which telling a result or reading a history does not need
    from scipy.optimize import OptimizeResult

    from ..surrogates.hints import EarlierRuns
    from .analysis import Analysis


class Answerer(Recorder):
    """The part of an optimiser that reads the study, through models where need be."""

    related: Any

    def __sklearn_clone__(self) -> Self:
        return clone_keeping(self, "related")

    def criterion(self) -> Criterion:
        """What `plot_surrogate` shows as the criterion."""
        return log_ei

    def surrogate(self) -> Estimator:
        """The unfitted model behind `predict`, `recommend`, `summary` and the plots."""
        from ..surrogates.egonn import EGONNRegressor

        return EGONNRegressor()

    def _earlier_runs(self, problem: Problem) -> "EarlierRuns":
        from ..surrogates.hints import EarlierRuns

        if "_earlier" not in vars(self) or self._earlier.space is not problem.space:
            self._earlier: EarlierRuns = EarlierRuns.of(problem, self.related)
        return self._earlier

    @property
    def analysis_(self) -> "Analysis":
        """Models of every result so far; their own, so that looking does not change the run."""
        from .analysis import Analysis

        study = self.study_
        if "_analysis" not in vars(self) or not self._analysis.is_current(study):
            self._analysis: Analysis = Analysis(
                study, self.surrogate(), self._seed, self._earlier_runs(study.problem).hints
            )
        return self._analysis

    @property
    def best_params_(self) -> Point:
        """The best feasible point told. Raises while there is none."""
        study = self.study_
        return study.point(best_trial(study))

    @property
    def best_value_(self) -> float:
        """The value at `best_params_`."""
        study = self.study_
        return float(study.table.outcomes[best_trial(study), 0])

    @property
    def pareto_(self) -> pd.DataFrame:
        """The rows of `history_` that are feasible, and that no feasible row dominates."""
        seen = self.study_.observations()
        return self._study.frame().loc[seen.numbers[seen.front()]]

    @property
    def related_weights_(self) -> Array:
        """How far each `related` run is trusted: about 1 if it predicts this one, 0 if it says
        nothing, and below 0 if it is the other way round."""
        study = self.study_
        count, seen = len(self._earlier_runs(study.problem).sources), study.observations()
        if not count or np.sum(seen.ok & seen.full) < 2:
            from ..networks.prior import TRUST

            return np.full(count, TRUST / max(count, 1))
        return self.analysis_.related_weights()

    def _recommended(self, weights: Any = None) -> int:
        study = self.study_
        observed = compromise(study, weights)
        if len(study.problem.objectives) > 1 or study.observations().feasible.sum() < 3:
            return observed
        return self.analysis_.recommended()

    def recommend(self, weights: Mapping[str, float] | Sequence[float] | None = None) -> Point:
        """The feasible evaluated point that a model believes best: the answer under noise.

        With several objectives it is a point of `pareto_`, the nearer to the best in an objective
        the larger that one's weight. Units do not matter, and by default all weigh the same.
        """
        number = self._recommended(weights)
        return self._study.point(number)

    def summary(self) -> str:
        """A short text: the recommendation with its interval, what matters, bounds that bind,
        suspect results, how well the model predicts, and what another evaluation may gain."""
        from .summary import summarize

        seen = self.study_.observations()
        analysis = self.analysis_ if np.sum(seen.ok & seen.full) > 1 else None
        return summarize(
            self._study, analysis, self._recommended() if seen.feasible.any() else None
        )

    def predict(self, X: Any, return_std: bool = False, outcome: str | None = None) -> Any:
        """A model's view of an outcome at these points, in your units.

        It does not change what the optimiser will ask.

        Parameters
        ----------
        X : DataFrame, list of points, or array of shape (n_points, n_parameters)
        return_std : bool, default=False
            Also return the standard deviation of an observation.
        outcome : str, optional
            An objective, a constraint or another numeric output. By default the objective.
        """
        analysis = self.analysis_
        space = analysis.problem.space
        cheap = [c for c in analysis.problem.cheap if c.name == outcome]
        codes = read_table(space, as_table(space, X))
        if cheap:
            mean, std = measure(space, cheap, codes)[:, 0], np.zeros(len(codes))
        else:
            mean, std = analysis.predict(space.unit(codes), outcome)
        return (mean, std) if return_std else mean

    @property
    def importances_(self) -> pd.Series:
        """Each parameter's total effect: the share of the predicted variance that needs it.

        With several objectives, it is the mean of their shares.
        """
        analysis = self.analysis_
        shares = pd.concat(map(analysis.importances, analysis.problem.objectives), axis=1)
        return shares.mean(axis=1).sort_values(ascending=False).rename("importance")

    def to_skopt(self) -> "OptimizeResult":
        """The feasible evaluations as a result that ``skopt.plots`` accepts."""
        from .export import to_skopt

        best_trial(self.study_)
        return to_skopt(self._study)

    def _repr_html_inner(self) -> str:
        diagram = str(super()._repr_html_inner())
        return diagram + summary_html(self.study_) if hasattr(self, "_study") else diagram
