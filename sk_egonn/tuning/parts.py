"""One optimiser of a search, with its candidates. Each (space, n_iter) pair has its own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from ..optimizers.base import BaseOptimizer
from ..space.labels import describe
from ..study.storage.base import Change
from ..study.trial import Report, State, Trial
from .folds import Candidate
from .goals import Goals


@dataclass
class Part:
    optimizer: BaseOptimizer
    candidates: dict[int, Candidate] = field(default_factory=dict)  # by trial
    enqueued: set[str] = field(default_factory=set)  # the descriptions of its first points

    @classmethod
    def joined(cls, parts: Sequence["Part"], optimizer: BaseOptimizer) -> Self:
        """The finished candidates of all, in a new optimiser whose space has all of theirs."""
        whole = cls(optimizer)
        trials: list[Trial] = []
        reports: list[Report] = []
        for part in parts:
            study = part.optimizer.study_
            for old in part.finished():
                whole.candidates[new := len(trials)] = part.candidates[old]
                trials.append(study.trials[old]._replace(number=new))
                reports += [Report(new, *step) for step in study.progress.get(old, {}).items()]
        optimizer.study_.apply(lambda study: Change(trials, reports))
        return whole

    def finished(self) -> list[int]:
        """The numbers of the candidates that have a result."""
        trials, without = self.optimizer.study_.trials, (State.PENDING, State.CANCELLED)
        return [n for n in sorted(self.candidates) if trials[n].state not in without]

    @property
    def has_untried_points(self) -> bool:
        return bool(self.optimizer.study_.documents.get("queue"))

    def enqueue(self, point: Mapping[str, object]) -> None:
        """Have this point tried next, unless it has been enqueued or tried already."""
        tried = {describe(candidate.point) for candidate in self.candidates.values()}
        if (text := describe(dict(point))) not in self.enqueued | tried:
            self.optimizer.enqueue(dict(point))
            self.enqueued.add(text)

    def share_scores(self, goals: Goals, numbers: Iterable[int]) -> None:
        """Give the run these candidates' scores on each fold, and the name of their scorer."""
        run = self.optimizer.run_
        for number in numbers:
            records = self.candidates[number].records
            run.fold_scores[number] = goals.scores(records)
            if not goals.objectives and run.study.trials[number].state == State.OK:
                run.labels = {"value": goals.label(records[0])}
