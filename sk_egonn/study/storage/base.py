"""What every storage does. docs/storage.md describes the stored format.

A run is a log of changes. A writer appends the next revision if it has seen the last one, and
nothing is overwritten, so a corrected trial keeps its earlier versions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from ..._types import Json
from ..trial import Report, Trial


class StorageError(OSError):
    """The storage cannot be read or written."""


class Revision(NamedTuple):
    number: int
    stamp: str  # random, so that a restored backup is not taken for the same history


BEGINNING = Revision(0, "")


class Logged(NamedTuple):
    """A trial as one revision left it."""

    revision: int
    trial: Trial


@dataclass(frozen=True)
class Change:
    """Stored whole or not at all."""

    trials: Sequence[Trial] = ()  # in the order of their numbers
    reports: Sequence[Report] = ()
    documents: Json = field(default_factory=dict)  # each replaces the one of its name

    def __bool__(self) -> bool:
        return bool(self.trials or self.reports or self.documents)


class Storage(Protocol):
    """One run. Its ``str`` names it in errors."""

    is_shared: bool  # whether other processes can reach it

    def definitions(self) -> list[Json]:
        """Of each problem that the run has had, oldest first. Asking changes nothing stored."""

    def read(self, after: Revision) -> tuple[Revision, Change]:
        """The last revision, and the net change since `after`."""

    def log(self, after: int, last: int) -> list[Logged]:
        """Each version of a trial in the revisions after one number and up to another, in order."""

    def append(self, after: Revision, change: Change) -> Revision | None:
        """The new revision, or None if `after` is no longer the last."""

    def beat(self, worker: str) -> None:
        """Count one more heartbeat."""

    def beats(self) -> dict[str, int]:
        """The count of each worker that has not signed off."""

    def sign_off(self, worker: str) -> None: ...
