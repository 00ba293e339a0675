"""One row of a run."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from .._types import Json, Params

Outputs = Mapping[str, float | str]  # by name; a blank one is absent


class State(StrEnum):
    PENDING = "pending"
    OK = "ok"  # an objective has a value; the others may still be to come
    FAILED = "failed"
    STOPPED = "stopped"  # ended early; its value is the last one reported
    CANCELLED = "cancelled"  # no failure, no data, no budget


class Trial(NamedTuple):
    """A change to a trial makes a new one with the same number."""

    number: int
    params: Params
    state: State
    origin: str  # "table", "told", "enqueued", or the name of the step that proposed it
    outputs: Outputs
    note: str = ""  # the user's
    message: str = ""  # the exception's
    worker: str | None = None  # who holds it while it is pending; see `workers.py`
    asked_at: float | None = None
    told_at: float | None = None
    ask_seconds: float | None = None
    as_read: Json | None = None  # its row in the sheet that was last read; see `tables/past.py`


class Report(NamedTuple):
    """A trial's value after so many steps."""

    number: int
    step: int
    value: float


def storable(text: object) -> str:
    """Databases refuse undecodable bytes and NUL, so those are spelled out."""
    return str(text).encode(errors="backslashreplace").decode().replace("\0", "\\x00")
