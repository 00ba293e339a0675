"""What the loop hands to an evaluator, and what it gets back."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from .._types import Point
from ..samplers.stopping import StoppingRule
from ..study.trial import Trial

Objective = Callable[[Any], Any]


class Job(NamedTuple):
    """One evaluation to make."""

    serial: int  # how many jobs the loop had started before it
    trial: Trial
    point: Point
    stops: StoppingRule | None = None
    is_check: bool = False  # whether it repeats a point that worked, to look for an outage


class Result(NamedTuple):
    job: Job
    value: object = None  # as an objective returns it
    curve: Sequence[float] = ()  # the value after each step
    stopped: bool = False
    seconds: float | None = None
    error: Exception | None = None

    @property
    def message(self) -> str:
        return f"{type(self.error).__name__}: {self.error}" if self.error else ""


class Unavailable(Exception):
    """The evaluator can take no more jobs, through no fault of any one of them."""


class Evaluator(Protocol):
    """Calls of a function, folds of a cross-validation, or a stack of networks.

    It may run a job as soon as it is started, or run all that it holds when the loop waits.
    """

    size: int  # how many jobs to keep started
    checks_are_trials: bool = False  # whether a check that succeeds is recorded, and so counted

    def start(self, job: Job) -> None:
        """May raise `Unavailable`."""

    def collect(self, wait: bool) -> Iterator[Result]:
        """The results that are ready; with `wait`, at least one.

        Where results must outlive a Ctrl-C, a job is forgotten only when the next one is asked for.
        """

    def cancel(self) -> None:
        """Withdraw the jobs that have not begun."""

    def find_bug(self, errors: Sequence[Result]) -> Exception | None:
        """Given that every job has raised: the error to raise, unless the search should go on."""
        return None
