"""What each trial has been, and what sheets have shown of it. Both are in the study's log."""

from typing import NamedTuple

from .._types import Json
from ..study.study import SHEETS, Study
from ..study.trial import Trial
from .cells import Cells, cells_of


class Reading(NamedTuple):
    """A trial's row, as it stood in a sheet that was read."""

    cells: Cells
    sheet_id: str = ""
    file: str | None = None  # "" for a DataFrame, and None if it may be any
    saved_at: float | None = None
    beside: int | None = None  # for a row without a number, another trial of the same sheet

    def is_later_than(self, saved_at: float | None) -> bool:
        return saved_at is not None and self.saved_at is not None and self.saved_at > saved_at

    @classmethod
    def from_json(cls, stored: Json) -> "Reading":
        cells = stored["params"] | stored["outputs"]
        return cls(cells, stored["sheet_id"], stored["file"], stored["saved_at"], stored["beside"])

    def to_json(self, settings: list[str]) -> Json:
        """As `Trial.as_read`."""
        stored = self._asdict()
        outputs = dict(stored.pop("cells"))
        params = {name: outputs.pop(name) for name in settings if name in outputs}
        return {"params": params, "outputs": outputs, **stored}


class Past:
    def __init__(self, study: Study) -> None:
        self.problem, self._versions = study.problem, study.versions()
        self.written: Json = study.documents.get(SHEETS, {})
        self._writes = {sheet["revision"] for sheet in self.written.values()}

    def versions(self, number: int) -> list[Trial]:
        """Oldest first."""
        return [trial for _, trial in self._versions[number]]

    def began(self, number: int) -> int:
        """The revision that made the trial."""
        return self._versions[number][0].revision

    def held(self, number: int) -> list[Cells]:
        """The cells of each version."""
        return [cells_of(self.problem, trial) for trial in self.versions(number)]

    def has_moved(self, number: int) -> bool:
        """Whether the trial, or its row, has ever had other settings than it has now."""
        params = self._versions[number][-1].trial.params
        return any(
            trial.params != params or (trial.as_read and trial.as_read["params"] != params)
            for _, trial in self._versions[number]
        )

    def original(self, number: int) -> Cells:
        """The cells before any change but `write_sheet`'s rounding."""
        first, *later = self._versions[number]
        is_rounded = later and later[0].revision in self._writes
        return cells_of(self.problem, (later[0] if is_rounded else first).trial)

    def readings(self, number: int) -> list[Reading]:
        """Oldest first. What version 0.2.0 stored names no sheet, and is not needed."""
        stored = (logged.trial.as_read for logged in self._versions[number])
        return [Reading.from_json(read) for read in stored if read and "sheet_id" in read]

    def last_shown(self, number: int, sheet_id: str, file: str) -> Reading | None:
        """The row at its last reading in this file, else in a copy of it, else as written."""
        readings = [reading for reading in self.readings(number) if reading.sheet_id == sheet_id]
        if readings:
            return ([reading for reading in readings if reading.file == file] or readings)[-1]
        written_at = self.written[sheet_id]["revision"] if sheet_id else -1
        before = [trial for revision, trial in self._versions[number] if revision <= written_at]
        return Reading(cells_of(self.problem, before[-1]), sheet_id) if before else None

    def without_number(self, number: int) -> Reading | None:
        """The trial's last reading, if its row had no number then."""
        if readings := self.readings(number):
            return None if readings[-1].beside is None else readings[-1]
        first = self.versions(number)[0]
        if first.origin != "table":
            return None
        # `fit` stores no readings. Its rows are the first trials, so each was beside 0 or 1.
        return Reading(cells_of(self.problem, first), beside=int(number == 0))
