"""Cross-validation as the loop's evaluator: all the folds, or until a candidate is pruned."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from .._types import Json
from ..optimizers.evaluation import Evaluator, Job, Result
from .fitting import Fit, Fitter
from .goals import Goals

LEAST_BUSY = 0.9  # the share of the workers' turns that a batch of candidates must fill


class FoldError(Exception):
    """A candidate could not be fitted or scored on a fold."""


@dataclass
class Candidate:
    point: Json
    records: list[Json] = field(default_factory=list)  # scikit-learn's, of each fold that has run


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
    candidates: dict[int, Candidate]  # by trial; they outlive an interrupt
    n_folds: int
    prune: bool
    size: int
    may_raise: bool = True  # False once another part of the search has shown the estimator to work
    _running: list[tuple[Job, Candidate]] = field(default_factory=list)

    def start(self, job: Job) -> None:
        """A candidate that was interrupted keeps its folds, unless one of them failed."""
        candidate = self.candidates.get(job.trial.number)
        if candidate is None or self._error(candidate):
            candidate = Candidate(dict(job.point))
        if not job.is_check:
            self.candidates[job.trial.number] = candidate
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
        if len(kinds) > 1 or not self.may_raise:
            return None
        candidate = self.candidates[errors[-1].job.trial.number]
        fold = next(k for k, r in enumerate(candidate.records) if self.goals.error_in(r))
        (fit,) = self.plan(candidate.point, range(fold, fold + 1))
        if (error := self.fitter.error_of(fit)) is not None:
            error.add_note(
                f"The first {len(errors)} candidates all failed in this way, so the estimator, the "
                f"scoring or the space is misconfigured. The last was {fit.params}."
            )
        return error

    def _advance(self) -> None:
        """Run each candidate's next fold if it may be pruned, and otherwise all that it lacks."""
        fits = []
        for job, candidate in self._running:
            left = range(len(candidate.records), self.n_folds)
            fits.append(
                self.plan(candidate.point, left[:1] if self.prune or job.is_check else left)
            )
        for (_, candidate), records in zip(self._running, self.fitter.run(fits), strict=True):
            candidate.records += records

    def _results(self) -> list[Result]:
        return [result for pair in self._running if (result := self._result(*pair))]

    def _result(self, job: Job, candidate: Candidate) -> Result | None:
        """None while it has folds to run. Its value after each fold is the mean so far."""
        if not (count := len(candidate.records)):
            return None
        scores = self.goals.scores(candidate.records)
        means = {name: float(np.mean(values)) for name, values in scores.items()}
        seconds = sum(record["fit_time"] + record["score_time"] for record in candidate.records)
        result = Result(job, means, seconds=seconds, error=self._error(candidate))
        if job.is_check or not self.prune:
            return result
        values = next(iter(scores.values()))
        if not np.isfinite(values).all():
            return result
        result = result._replace(curve=(np.cumsum(values) / np.arange(1, count + 1)).tolist())
        if count == self.n_folds:
            return result
        is_out = job.stops is not None and job.stops(count, result.curve[-1])
        return result._replace(stopped=True) if is_out else None

    def _error(self, candidate: Candidate) -> FoldError | None:
        errors = filter(None, map(self.goals.error_in, candidate.records))
        return next(map(FoldError, errors), None)
