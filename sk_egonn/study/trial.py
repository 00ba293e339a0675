"""One row of a run."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from .._types import Array, Json, Params

MAX_CURVE = 10_000  # points


class Curve(bytes):
    """An output that is an array. As bytes it cannot change, and compares and hashes as a whole."""

    @classmethod
    def of(cls, values: Array | list[float]) -> Self:
        return cls(np.asarray(values, dtype="<f8").tobytes())

    @staticmethod
    def numbers_in(given: object) -> Array:
        """With NaN for blanks, and without axes of length 1. Text raises a TypeError."""
        if isinstance(given, Curve):
            return given.values
        if hasattr(given, "requires_grad"):  # a tensor may be on a device, or part of a graph
            given = given.tolist()  # type: ignore[attr-defined]
        array: np.ma.MaskedArray = np.ma.asarray(given)
        kind = array.dtype.kind
        if kind not in "biufO" or (kind == "O" and any(isinstance(x, str) for x in array.flat)):
            raise TypeError("It holds more than numbers.")
        is_blank = np.ma.getmaskarray(array) | pd.isna(array.data)
        return np.where(is_blank, np.nan, array.data).astype(float).squeeze()

    @property
    def values(self) -> Array:
        """A view that is read-only."""
        return np.frombuffer(self, dtype="<f8")

    def __repr__(self) -> str:
        return f"<a curve of {self.values.size} points>"

    __str__ = __repr__


Output = float | str | Curve
Outputs = Mapping[str, Output]  # by name; a blank one is absent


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
