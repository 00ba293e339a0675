"""The single record of a run, in the user's units."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from .._types import Array


@dataclass(frozen=True, slots=True)
class Row:
    """One point. Its `outcomes` are the objective, then each constraint; NaN where unknown."""

    codes: Array
    outcomes: Array
    status: str  # "pending", "ok" or "failed"
    origin: str  # "table", "told", "initial", or the name of the step that proposed it
    owner: str | None = None  # the process that is evaluating a pending row
    asked_at: float | None = None
    told_at: float | None = None
    ask_seconds: float | None = None
    message: str = ""


class History:
    """Rows in the order asked. Read and change them inside ``transaction``."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.pending: set[int] = set()
        self.memory: dict[str, Any] = {}  # what surrogates want kept, as plain data

    @contextmanager
    def transaction(self, write: bool = True) -> Iterator[None]:
        """If the block raises, the rows that it appended are dropped."""
        count = len(self.rows)
        try:
            yield
        except BaseException:
            del self.rows[count:]
            self.pending = {index for index in self.pending if index < count}
            raise

    def append(self, row: Row) -> None:
        self.put(len(self.rows), row)

    def put(self, index: int, row: Row) -> None:
        self.rows[index : index + 1] = [row]
        if row.status == "pending":
            self.pending.add(index)
        else:
            self.pending.discard(index)

    def clear(self) -> None:
        self.rows, self.pending = [], set()
