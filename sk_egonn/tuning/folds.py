"""Cross-validation as the loop's evaluator: all the folds, or until a candidate is pruned."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from .._types import Json
from ..optimizers.evaluation import Evaluator, Job, Result
from .candidates import Candidate
from .fitting import Fit, Fitter, is_timeout
from .goals import Goals
from .parts import Part
from .rounds import Incumbent, Staging

LEAST_BUSY = 0.9  # the share of the workers' turns that a batch of candidates must fill


class FoldError(Exception):
    """A candidate could not be fitted or scored on a fold."""


def batch_size(n_workers: int, n_folds: int) -> int:
    """The fewest candidates whose folds keep the workers busy."""
    return next(
        k
        for k in range(1, n_workers + 1)
        if k * n_folds >= LEAST_BUSY * n_workers * math.ceil(k * n_folds / n_workers)
    )


@dataclass
class Folds(Evaluator):
    """The candidates run in step and come back in order, so a seed fixes a parallel search too."""

    fitter: Fitter
    plan: Callable[[Json, range], list[Fit]]  # a point's fits on these folds
    goals: Goals
    part: Part  # it keeps the candidates, which outlive an interrupt
    n_folds: int
    prune: bool
    size: int
    may_raise: bool = True  # False once another part of the search has shown the estimator to work
    _running: list[tuple[Job, Candidate]] = field(default_factory=list)

    def start(self, job: Job) -> None:
        """A candidate that was interrupted keeps its folds, unless one of them failed."""
        candidate = self.part.candidates.get(job.trial.number)
        if candidate is None or self._error(candidate):
            candidate = self.part.new_candidate(job.trial, dict(job.point), before=candidate)
        if not job.is_check:
            self.part.candidates[job.trial.number] = candidate
        self._running.append((job, candidate))

    def collect(self, wait: bool) -> Iterator[Result]:
        while not (results := self._results()) and wait:
            self._advance()
        for result in results:
            yield result
            self._running = [pair for pair in self._running if pair[0] is not result.job]

    def cancel(self) -> None:
        """Nothing runs unless the loop waits."""

    def find_bug(self, errors: Sequence[Result]) -> Exception | None:
        """Different errors may each come from a candidate's settings; one error for all cannot."""
        kinds = {re.sub(r"[-+]?\d[\d.e+-]*", "", result.message) for result in errors}
        candidate = self.part.candidates[errors[-1].job.trial.number]
        if len(kinds) > 1 or not self.may_raise or any(map(is_timeout, candidate.records)):
            return None
        fold = next(k for k, r in enumerate(candidate.records) if self.goals.error_in(r))
        (fit,) = self.plan(candidate.params, range(fold, fold + 1))
        if (error := self.fitter.error_of(fit)) is not None:
            error.add_note(
                f"The first {len(errors)} candidates all failed in this way, so the estimator, the "
                f"scoring or the space is misconfigured. The last was {fit.params}."
            )
        return error

    def _advance(self) -> None:
        fits = [self._next_fits(job, candidate) for job, candidate in self._running]
        spent = [candidate.seconds for _, candidate in self._running]
        for (_, candidate), records in zip(
            self._running, self.fitter.run(fits, spent), strict=True
        ):
            for record in records:
                candidate.add(record, self.goals.merit)

    def _next_fits(self, job: Job, candidate: Candidate) -> list[Fit]:
        """One fold, if what it shows decides about the others. Otherwise all that are left."""
        left = range(len(candidate.records), self.n_folds)
        staging = self._staging(candidate)
        is_first_of_stages = staging is not None and not candidate.records
        if self.prune or job.is_check or is_first_of_stages or self.fitter.timeout:
            left = left[:1]
        return [fit._replace(staging=staging) for fit in self.plan(candidate.params, left)]

    def _staging(self, candidate: Candidate) -> Staging | None:
        if candidate.rounds is None or len(candidate.rounds.stages) == 1:
            return None
        if candidate.records:
            return Staging(candidate.rounds, self.goals.merit)
        return Staging(candidate.rounds, self.goals.merit, self._incumbent())

    def _incumbent(self) -> Incumbent:
        seen = self.part.optimizer.study_.observations()
        best = seen.feasible.any() and self.part.candidates.get(seen.numbers[seen.ranking()[0]])
        if not best:
            return Incumbent()
        return Incumbent(self.goals.merit(best.records[0]), best.n_rounds or 0)

    def _results(self) -> list[Result]:
        return [result for pair in self._running if (result := self._result(*pair))]

    def _result(self, job: Job, candidate: Candidate) -> Result | None:
        """None while it has folds to run. Its value after each fold is the mean so far."""
        if not (count := len(candidate.records)):
            return None
        scores = self.goals.scores(candidate.records)
        means = {name: float(np.mean(values)) for name, values in scores.items()}
        result = Result(job, means, seconds=candidate.seconds, error=self._error(candidate))
        is_over = count == self.n_folds or job.is_check or is_timeout(candidate.records[-1])
        if job.is_check or not self.prune:
            return result if is_over else None
        if not np.isfinite(next(iter(scores.values()))).all():
            return result
        result = result._replace(curve=[self._mean(candidate, k + 1) for k in range(count)])
        if is_over:
            return result
        is_pruned = job.stops is not None and job.stops(count, result.curve[-1])
        return result._replace(stopped=True) if is_pruned else None

    def _mean(self, candidate: Candidate, count: int) -> float:
        """Of the objective over the first folds."""
        scores = self.goals.scores(candidate.records_after(count, self.goals.merit))
        return float(np.mean(next(iter(scores.values()))))

    def _error(self, candidate: Candidate) -> FoldError | None:
        errors = filter(None, map(self.goals.error_in, candidate.records))
        return next(map(FoldError, errors), None)
