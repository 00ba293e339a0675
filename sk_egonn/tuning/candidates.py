"""A candidate, and what its folds have shown so far."""

from collections.abc import Callable
from dataclasses import dataclass, field

from .._types import Json
from .rounds import Rounds, best_stage
from .spaces import NOTHING


@dataclass
class Candidate:
    point: Json  # the optimiser's, which lacks the rounds
    rounds: Rounds | None = None  # the stages that may still be chosen
    most_rounds: int | None = None  # that its space allows; None if its number was given
    n_rounds: int | None = None  # the best stage so far
    records: list[Json] = field(default_factory=list)  # scikit-learn's, of each fold at that stage
    stages: list[dict[int, Json]] = field(default_factory=list)  # each fold's records at all stages
    seconds: float = 0.0  # that its folds took, however few rounds were chosen

    @property
    def is_given(self) -> bool:
        """Whether the user or the estimator gave its number of rounds."""
        return self.rounds is not None and self.most_rounds is None

    @property
    def wants_more_rounds(self) -> bool:
        return self.most_rounds is not None and self.n_rounds == self.most_rounds

    @property
    def params(self) -> Json:
        if self.rounds is None:
            return self.point
        return self.point | {self.rounds.name: self.n_rounds or self.rounds.stages[0]}

    @property
    def settings(self) -> Json:
        """`params`, less the stand-in of an empty space."""
        return {name: value for name, value in self.params.items() if name != NOTHING}

    def add(self, record: Json, merit: Callable[[Json], float]) -> None:
        """Take in the next fold. A fit that has no stages, or failed, stands for all of them."""
        self.seconds += record["fit_time"] + record["score_time"]
        if self.rounds is None:
            self.records.append(record)
            return
        stages = record.get("stages") or dict.fromkeys(self.rounds.stages, record)
        self.stages.append(stages)
        self.rounds = self.rounds._replace(stages=tuple(stages))
        self.n_rounds = best_stage(self.stages, merit)
        self.records = [fold[self.n_rounds] for fold in self.stages]

    def records_after(self, count: int, merit: Callable[[Json], float]) -> list[Json]:
        """`records` as they were after so many folds."""
        if self.rounds is None:
            return self.records[:count]
        n_rounds = best_stage(self.stages[:count], merit)
        return [fold[n_rounds] for fold in self.stages[:count]]
