"""One optimiser of a search, with its candidates. Each (space, n_iter) pair has its own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from .._types import Array, Json
from ..optimizers.base import BaseOptimizer
from ..space.domain import some_point
from ..space.labels import describe
from ..space.reading import read_point
from ..space.space import Space
from ..study.storage.base import Change
from ..study.trial import Report, State, Trial
from .candidates import Candidate
from .goals import Goals
from .rounds import Rounds
from .spaces import NOTHING, SubSpaces


def without_rounds(sub_spaces: SubSpaces, rounds: Sequence[Rounds | None]) -> SubSpaces:
    """What is left for the optimiser to search."""
    return [
        {name: spec for name, spec in space.items() if not free or name != free.name}
        or {NOTHING: [None]}
        for space, free in zip(sub_spaces, rounds, strict=True)
    ]


@dataclass
class Part:
    optimizer: BaseOptimizer
    sub_spaces: SubSpaces  # with the rounds, which the optimiser's space lacks
    rounds: Sequence[Rounds | None]  # of each sub-space
    candidates: dict[int, Candidate] = field(default_factory=dict)  # by trial
    enqueued: set[str] = field(default_factory=set)  # the descriptions of its first points
    given_rounds: list[Json] = field(default_factory=list)  # of each point in the queue, if any

    @classmethod
    def joined(
        cls,
        parts: Sequence["Part"],
        optimizer: BaseOptimizer,
        sub_spaces: SubSpaces,
        with_rounds: bool,
    ) -> Self:
        """The finished candidates of all, in a new optimiser whose space has all of theirs.

        `with_rounds`, each has the number that was chosen for it.
        """
        whole, space = (
            cls(optimizer, sub_spaces, [None] * len(sub_spaces)),
            optimizer.study_.problem.space,
        )
        trials: list[Trial] = []
        reports: list[Report] = []
        for part in parts:
            study = part.optimizer.study_
            for old in part.finished():
                whole.candidates[new := len(trials)] = candidate = part.candidates[old]
                params = study.trials[old].params
                if with_rounds and candidate.rounds:
                    params = space.to_plain(read_point(space, candidate.settings)[None])[0]
                trials.append(study.trials[old]._replace(number=new, params=params))
                reports += [Report(new, *step) for step in study.progress.get(old, {}).items()]
        optimizer.study_.apply(lambda study: Change(trials, reports))
        return whole

    @property
    def searched(self) -> SubSpaces:
        return without_rounds(self.sub_spaces, self.rounds)

    def finished(self) -> list[int]:
        """The numbers of the candidates that have a result."""
        trials, without = self.optimizer.study_.trials, (State.PENDING, State.CANCELLED)
        return [n for n in sorted(self.candidates) if trials[n].state not in without]

    @property
    def has_untried_points(self) -> bool:
        return bool(self.optimizer.study_.documents.get("queue"))

    def enqueue(self, point: Mapping[str, object]) -> None:
        """Have this point tried next, unless it has been enqueued or tried already."""
        tried = {describe(candidate.settings) for candidate in self.candidates.values()}
        if (text := describe(dict(point))) in self.enqueued | tried:
            return
        given = {}
        if any(self.rounds):  # the point is checked whole, and shows which sub-space it is for
            free = self._rounds_at(some_point(Space(self.sub_spaces), (), point))
            given = {free.name: point[free.name]} if free and free.name in point else {}
        self._push({name: x for name, x in point.items() if name not in given}, given)
        self.enqueued.add(text)

    def _rounds_at(self, codes: Array) -> Rounds | None:
        return self.rounds[int(codes[-1]) if len(self.rounds) > 1 else 0]

    def _push(self, point: Json, rounds: Json) -> None:
        self.optimizer.enqueue(point)
        self.given_rounds.append(rounds)

    def enqueue_other_rounds(self) -> bool:
        """Enqueue the points that were tried only at their given rounds; return whether any was."""
        free = {describe(c.point) for c in self.candidates.values() if not c.is_given}
        given = {describe(c.point): c.point for c in self.candidates.values() if c.is_given}
        points = [point for text, point in given.items() if text not in free]
        for point in points:
            self._push(point, {})
        return bool(points)

    def new_candidate(self, trial: Trial, point: Json, before: Candidate | None) -> Candidate:
        """A given number of rounds is kept. Otherwise any may be chosen that makes it a new one.

        `before` is the trial's earlier attempt, if it had one.
        """
        space, given = self.optimizer.study_.problem.space, {}
        if before is not None:
            given = before.params if before.is_given else {}
        elif trial.origin == "enqueued" and self.given_rounds:
            given = self.given_rounds.pop(0)
        if not any(self.rounds) or (free := self._rounds_at(read_point(space, point))) is None:
            return Candidate(point)
        if free.name in given:
            return Candidate(point, free._replace(stages=(given[free.name],)))
        twins = (c for c in self.candidates.values() if c.is_given and c.point == point)
        taken = {twin.n_rounds for twin in twins}
        stages = tuple(stage for stage in free.stages if stage not in taken)
        return Candidate(point, free._replace(stages=stages or free.stages), free.stages[-1])

    def share_scores(self, goals: Goals, numbers: Iterable[int], test_ratio: float) -> None:
        """Give the run these candidates' scores on each fold, and the name of their scorer."""
        run = self.optimizer.run_
        run.fold_scores.test_ratio = test_ratio
        for number in numbers:
            candidate = self.candidates[number]
            run.fold_scores[number] = goals.scores(candidate.records)
            if candidate.rounds:
                run.fold_scores.stages[number] = [
                    goals.scores([fold[stage] for fold in candidate.stages])
                    for stage in candidate.rounds.stages
                ]
            if not goals.objectives and run.study.trials[number].state == State.OK:
                run.labels = {"value": goals.label(candidate.records[0])}
