"""The one owner of a run's study and of everything that is computed from it."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from .._types import Array, Point
from ..answers.folds import FoldScores
from ..samplers.base import Sampler
from ..samplers.design import DesignSampler, shortened
from ..space.domain import Domain
from ..study.best import check_feasible
from ..study.problem import Problem
from ..study.study import Study
from ..study.trial import Trial

if TYPE_CHECKING:  # these load torch, which telling a result or reading a history does not need
    from ..answers.analysis import Analysis
    from ..answers.recommendation import Front, Weights
    from ..samplers.repeats import Replicator
    from ..surrogates.run_model import RunModel
    from ..surrogates.sources import Knowledge


class Strategy(Protocol):
    """What an optimiser's settings decide."""

    related: object
    initial_design: str
    n_initial_points: int | None
    allow_repeats: bool
    uses_cheap_levels: bool
    covers_gaps: bool

    def make_sampler(self, problem: Problem, seed: int) -> Sampler: ...

    def design_size(self, problem: Problem) -> int: ...

    def models(self, problem: Problem, seed: int) -> "RunModel": ...


class Proposers(NamedTuple):
    epoch: int  # of the study, for which they were made
    design: DesignSampler
    sampler: Sampler
    replicator: "Replicator | None"  # if points may be asked again


class Run:
    """The study is the record. All else here is a cache, which knows when it is out of date.

    An optimiser whose settings change makes a new `Run` round the same study.
    """

    def __init__(self, study: Study, strategy: Strategy, seed: int) -> None:
        self.study, self.strategy, self.seed = study, strategy, seed
        self.fold_scores = FoldScores()  # filled in by a tuner
        self.labels: dict[str, str] = {}  # what a tuner calls an outcome, in answers and plots
        self._earlier: tuple[Problem, Knowledge] | None = None
        self._proposers: Proposers | None = None
        self._analysis: Analysis | None = None

    @property
    def earlier(self) -> "Knowledge":
        """The related runs, as they look in the present problem."""
        from ..surrogates.sources import Knowledge

        problem = self.study.problem
        if self._earlier is None or self._earlier[0] is not problem:
            self._earlier = problem, Knowledge.of(problem, self.strategy.related)
        return self._earlier[1]

    @property
    def proposers(self) -> Proposers:
        """They are made anew when a result is corrected or the problem is amended."""
        problem = self.study.problem  # reading it may start an epoch
        if self._proposers is None or self._proposers.epoch != self.study.epoch:
            samplers, replicator = self._new_samplers(problem), self._new_replicator(problem)
            self._proposers = Proposers(self.study.epoch, *samplers, replicator)
        return self._proposers

    def _new_replicator(self, problem: Problem) -> "Replicator | None":
        if not self.strategy.allow_repeats:
            return None
        from ..samplers.repeats import Replicator

        return Replicator(self.strategy.models(problem, self.seed), self.earlier.hints)

    def _new_samplers(self, problem: Problem) -> tuple[DesignSampler, Sampler]:
        strategy = self.strategy

        def design(size: int) -> DesignSampler:
            return DesignSampler(
                strategy.initial_design, size, self.seed, self.earlier, strategy.covers_gaps
            )

        sampler = strategy.make_sampler(problem, self.seed)
        size = shortened(strategy.design_size(problem), self.earlier)
        if strategy.uses_cheap_levels and len(problem.space.rungs) > 1:
            from ..samplers.fidelity.sampler import FidelitySampler

            # The design moves to the cheapest level, but for one trial: a run always has a result.
            sampler, size = FidelitySampler(sampler, design(size)), 1
        sampler.related, sampler.related_costs = self.earlier.hints, self.earlier.log_costs
        chosen = strategy.n_initial_points
        return design(size if chosen is None else chosen), sampler

    @property
    def analysis(self) -> "Analysis":
        """The posterior behind every answer. Looking at it does not change what is asked."""
        from ..answers.analysis import Analysis

        if self._analysis is None or not self._analysis.is_current(self.study):
            models = self.strategy.models(self.study.problem, self.seed)
            self._analysis = Analysis(self.study, models, self.earlier, self.fold_scores)
        return self._analysis

    @property
    def can_model(self) -> bool:
        seen = self.study.observations()
        return bool(seen.counted.sum() > 1)

    def front(self) -> "Front":
        """The results that are believed to be feasible and undominated."""
        from ..answers.recommendation import believed_front, measured_front

        seen = self.study.observations()
        return believed_front(self.analysis) if seen.feasible.sum() > 1 else measured_front(seen)

    def recommended(self, weights: "Weights" = None) -> int:
        """The number of the recommended trial."""
        from ..answers.recommendation import compromise, shares_of

        shares = shares_of(weights, self.study.problem.objectives)
        check_feasible(self.study.observations())
        return compromise(self.front(), shares)

    def recommended_at(self, fixed: Mapping[str, object], weights: "Weights") -> Point:
        """The recommended point with these values: an evaluated one, else the model's optimum."""
        from ..answers.optimum import predicted_optimum
        from ..answers.recommendation import believed_front, compromise, having, shares_of

        problem, seen = self.study.problem, self.study.observations()
        shares = shares_of(weights, problem.objectives)
        is_there = having(problem.space, self.study.table.codes[seen.numbers], fixed)
        if not len(numbers := seen.numbers[is_there & seen.feasible]):
            problem.check_whole()
            # A result that lacks an output may yet be feasible. Any other has been ruled out.
            is_open = seen.pending | (seen.ok & np.isnan(seen.outcomes).any(axis=1))
            domain = Domain(problem.space, problem.cheap, seen.unit[~is_open], fixed)
            return problem.space.point(predicted_optimum(self.analysis, domain, shares))
        if len(numbers) == 1:
            return self.study.point(numbers[0])
        return self.study.point(compromise(believed_front(self.analysis, numbers), shares))

    def acquisition(self) -> Callable[[Array], Array]:
        """What the next global step would maximise. It is worked out on a copy of the sampler."""
        from .._threads import one_thread

        study, sampler = self.study, self.proposers.sampler
        seen, problem = study.observations(), study.problem
        if not seen.is_informative():
            raise ValueError("There is no criterion until two results differ; tell more.")
        shared = {id(part): part for part in (problem, problem.space, sampler.related)}
        sampler = copy.deepcopy(sampler, shared)
        sampler.memory = copy.deepcopy(study.documents.get("memory", {}))
        rng = np.random.default_rng([self.seed, len(study.trials)])
        with one_thread():
            return sampler.acquisition(seen, Domain(problem.space, problem.cheap, seen.unit), rng)

    def ask(
        self,
        count: int,
        fixed: Mapping[str, object],
        worker: str,
        has_room: Callable[[Study], bool] | None = None,
        shared: Sequence[str] = (),
    ) -> list[Trial]:
        """Fewer than `count` if the space runs out, and none if the budget has no room."""
        from .asking import ask

        return ask(self, count, fixed, worker, has_room, shared)
