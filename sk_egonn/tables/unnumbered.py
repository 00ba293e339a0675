"""Telling a new row from an old one that was corrected before it had a number."""

from collections.abc import Hashable, Sequence
from functools import cache

from ..study.study import Study
from ..study.trial import State, Trial
from .past import Past, Reading
from .rows import Row, Sheet


def check_new_rows(study: Study, past: Past, sheet: Sheet, numbers: Sequence[int | None]) -> None:
    """Refuse a new row that may have replaced a row without a number, which has left the sheet."""
    new = [row for row, number in zip(sheet.rows, numbers, strict=True) if number is None]
    present = {number for number in numbers if number is not None}
    if not new or not (present or sheet.file or sheet.numbered_by):  # nothing ties it to a sheet
        return
    settings, results = study.problem.space.names, study.problem.result_columns

    @cache
    def new_by(names: tuple[str, ...]) -> dict[Hashable, Row]:
        return {tuple(map(row.cells.get, names)): row for row in reversed(new)}

    def keeping(old: Reading, columns: list[str]) -> Row | None:
        """The first new row that still has the old one's cells in these columns."""
        names = tuple(name for name in columns if name in old.cells)
        return new_by(names).get(tuple(map(old.cells.get, names)))

    def successor(trial: Trial, old: Reading) -> Row | None:
        is_same_file, was_alone = old.file == sheet.file, old.beside == trial.number
        if was_alone and not sheet.file:  # each DataFrame of one row may be a new result
            return keeping(old, settings) if sheet.numbered_by else None
        if old.beside not in present and not (was_alone and is_same_file):  # it is another sheet
            return None
        if row := keeping(old, settings) or keeping(old, results):
            return row
        should_be_here = sheet.numbered_by and is_same_file and trial.state != State.CANCELLED
        return new[0] if should_be_here else None

    for trial in study.trials:
        old = None if trial.number in present else past.without_number(trial.number)
        if old and (row := successor(trial, old)):
            raise ValueError(
                f"Row {row.label} is new, and the row of trial {trial.number} is gone. If it is "
                f"that row, corrected, type {trial.number} in its column 'trial', or make the same "
                f"change with correct({trial.number}, ...). If it is another experiment, keep both "
                "rows, or give it to tell."
            )
