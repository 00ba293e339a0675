"""Running an optimiser's candidates on the folds: all of them, or until one is out of the race."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from .._types import Json
from ..optimizers.base import BaseOptimizer
from ..optimizers.limits import Limits
from ..samplers.stopping import is_worth_going_on
from ..space.domain import SpaceExhausted
from ..study.edits import report, settle
from ..study.outputs import read_outputs
from ..study.trial import State
from .goals import Goals

LEAST_BUSY = 0.9  # the share of the workers' turns that a batch of candidates must fill


@dataclass
class Candidate:
    number: int  # of its trial
    point: Json
    folds: list[Json] = field(default_factory=list)  # scikit-learn's record of each that has run
    state: State = State.PENDING


def batch_size(n_workers: int, n_folds: int) -> int:
    """The fewest candidates whose folds keep the workers busy."""
    return next(
        k
        for k in range(1, n_workers + 1)
        if k * n_folds >= LEAST_BUSY * n_workers * math.ceil(k * n_folds / n_workers)
    )


@dataclass
class Race:
    """`evaluate` runs candidates on folds, by their numbers. `candidates` outlives an interrupt."""

    optimizer: BaseOptimizer
    candidates: list[Candidate]
    goals: Goals
    n_folds: int
    prune: bool
    evaluate: Callable[[Sequence[tuple[Candidate, int]]], list[Json]]

    def run(self, limits: Limits, size: int, after_each: Callable[[BaseOptimizer], bool]) -> bool:
        """With `size` candidates at a time. Returns whether it was told to stop."""
        study, is_over = self.optimizer.study_, False
        while True:
            has_result = any(c.state == State.OK for c in self.candidates)
            is_over = is_over or (has_result and limits.reached(study) is not None)
            if not is_over:
                self._refill(limits, size)
            live = [c for c in self.candidates if c.state == State.PENDING]
            if not live:
                return is_over
            tasks = [
                (c, k)
                for c in live
                for k in range(len(c.folds), self.n_folds)[: 1 if self.prune else None]
            ]
            for (candidate, _), record in zip(tasks, self.evaluate(tasks), strict=True):
                candidate.folds.append(record)
            for candidate in live:
                self._judge(candidate)
                if candidate.state != State.PENDING:
                    is_over = after_each(self.optimizer) or is_over

    def _refill(self, limits: Limits, size: int) -> None:
        study = self.optimizer.study_
        while len(study.pending) < size and not limits.spent(study):
            try:
                self.optimizer.ask(fixed=limits.fixed(study))
            except SpaceExhausted:
                break
        self.candidates += [
            Candidate(n, dict(study.point(n)))
            for n in range(len(self.candidates), len(study.trials))
        ]

    def _judge(self, candidate: Candidate) -> None:
        """The value after each fold is the mean so far. The rule compares it fold by fold."""
        study, count = self.optimizer.study_, len(candidate.folds)
        outputs, objective = self.goals.outputs(candidate.folds), study.problem.objectives[0]
        is_out = False
        if self.prune and math.isfinite(outputs[objective]):
            study.apply(partial(report, x=candidate.number, step=count, value=outputs[objective]))
            is_out = count < self.n_folds and not is_worth_going_on(
                study.observations(), candidate.number
            )
            if count < self.n_folds and not is_out:
                return
        seconds = sum(fold["fit_time"] + fold["score_time"] for fold in candidate.folds)
        result = {
            "outputs": read_outputs(study.problem, outputs, None),
            "stopped": is_out,
            "seconds": seconds,
        }
        study.apply(partial(settle, asked=study.trials[candidate.number], **result))  # type: ignore[arg-type]
        candidate.state = study.trials[candidate.number].state
