"""Telling an outage from a region where the objective raises. Both begin as a streak of errors.

The test is a *check*: a point that worked before is evaluated again. In a region it succeeds, and
the errors stand as failures. In an outage it raises too, and they say nothing of their points.
"""

from collections import defaultdict
from itertools import groupby

from .evaluation import Job, Result

# Errors in a row before the first check, and checks that must all raise. If half of all calls
# raise, wherever they are made, a streak gets through both once in 256.
FIRST_STREAK, N_CHECKS = 4, 4
LONGEST_STREAK = FIRST_STREAK + N_CHECKS  # with no point to check, so many errors mean a bug


class ErrorLog:
    """The errors that may yet turn out to be an outage's or a bug's."""

    def __init__(self) -> None:
        # Each with the number of jobs that had been started when it arrived.
        self._errors: list[tuple[Result, int]] = []
        self.failed_checks = 0
        self.last_returned: Job | None = None
        # By type of error. It doubles with each check that succeeds, so that a search among many
        # failures pays for few checks.
        self._tolerated: dict[type, int] = defaultdict(lambda: FIRST_STREAK)

    @property
    def errors(self) -> list[Result]:
        return [result for result, _ in self._errors]

    def note(self, result: Result, n_started: int) -> None:
        """Only a job that began after an error had arrived can show that it was no outage."""
        job = result.job
        if result.error is None:
            if job.is_check:
                self._tolerated[self._kind()] *= 2
                self.failed_checks = 0
            self._errors = [(error, at) for error, at in self._errors if at > job.serial]
            self.last_returned = job
        elif job.is_check:
            self.failed_checks += 1
        else:
            self._errors.append((result, n_started))

    def streak(self) -> int:
        """The most of these errors whose jobs were started one after another.

        Quick errors that merely overtake slow successes make no streak.
        """
        serials = sorted(result.job.serial for result in self.errors)
        runs = groupby(serial - place for place, serial in enumerate(serials))
        return max((len(list(run)) for _, run in runs), default=0)

    def is_suspicious(self) -> bool:
        return self.failed_checks > 0 or self.streak() >= self._tolerated[self._kind()]

    def _kind(self) -> type:
        return type(self._errors[-1][0].error if self._errors else None)
