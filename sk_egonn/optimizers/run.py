"""The one owner of a run's study and of everything that is computed from it."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

from .._types import Array, Estimator
from ..samplers.base import Sampler
from ..samplers.design import DesignSampler
from ..study.problem import Problem
from ..study.study import Study
from ..study.trial import Trial

if TYPE_CHECKING:  # these load torch, which telling a result or reading a history does not need
    from ..answers.analysis import Analysis
    from ..surrogates.hints import EarlierRuns

# By trial number and outcome, the score on each fold of a cross-validation.
FoldScores = dict[int, dict[str, Array]]


class Strategy(Protocol):
    """What an optimiser's settings decide."""

    related: object
    initial_design: str
    n_initial_points: int | None

    def make_sampler(self, problem: Problem, seed: int) -> Sampler: ...

    def design_size(self, problem: Problem) -> int: ...

    def surrogate(self) -> Estimator: ...


class Proposers(NamedTuple):
    epoch: int  # of the study, for which they were made
    design: DesignSampler
    sampler: Sampler


class Run:
    """The study is the record. All else here is a cache, which knows when it is out of date.

    An optimiser whose settings change makes a new `Run` round the same study.
    """

    def __init__(self, study: Study, strategy: Strategy, seed: int) -> None:
        self.study, self.strategy, self.seed = study, strategy, seed
        self.fold_scores: FoldScores = {}  # filled in by a tuner
        self._earlier: EarlierRuns | None = None
        self._proposers: Proposers | None = None
        self._analysis: Analysis | None = None

    @property
    def earlier(self) -> "EarlierRuns":
        """The related runs, as they look in the present space."""
        from ..surrogates.hints import EarlierRuns

        problem = self.study.problem
        if self._earlier is None or self._earlier.space is not problem.space:
            self._earlier = EarlierRuns.of(problem, self.strategy.related)
        return self._earlier

    @property
    def proposers(self) -> Proposers:
        """They are made anew when a result is corrected or the problem is amended."""
        problem = self.study.problem  # reading it may start an epoch
        if self._proposers is None or self._proposers.epoch != self.study.epoch:
            strategy, size = self.strategy, self.strategy.n_initial_points
            size = strategy.design_size(problem) if size is None else size
            sampler = strategy.make_sampler(problem, self.seed)
            sampler.related = self.earlier.hints
            design = DesignSampler(strategy.initial_design, size, self.seed, self.earlier)
            self._proposers = Proposers(self.study.epoch, design, sampler)
        return self._proposers

    @property
    def analysis(self) -> "Analysis":
        """The posterior behind every answer. Looking at it does not change what is asked."""
        from ..answers.analysis import Analysis

        if self._analysis is None or not self._analysis.is_current(self.study):
            self._analysis = Analysis(
                self.study, self.strategy.surrogate(), self.seed, self.earlier.hints
            )
        return self._analysis

    def ask(
        self,
        count: int,
        fixed: Mapping[str, object],
        worker: str,
        has_room: Callable[[Study], bool] | None = None,
    ) -> list[Trial]:
        """Fewer than `count` if the space runs out, and none if the budget has no room."""
        from .asking import ask

        return ask(self, count, fixed, worker, has_room)
