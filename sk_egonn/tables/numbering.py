"""The trials that rows name by number, and checks that a sheet's numbers are this run's."""

import math
from collections.abc import Mapping

import numpy as np

from ..space.labels import as_number, has_hidden_digits
from ..study.study import Study
from ..study.trial import State
from .cells import is_rounding
from .past import Past
from .rows import Row, Sheet

# A row that is this near its trial, as a share of each range, is that trial's. Two runs' points
# are so near once in ten with one parameter, and once in a hundred with two.
NEAR = 0.05


class ForeignSheet(ValueError):
    """Its numbers are not this run's."""


def whole_number(row: Row) -> int | None:
    number = as_number(row.trial)
    return int(number) if number.is_integer() and not isinstance(row.trial, bool) else None


def numbers_of(study: Study, past: Past, sheet: Sheet) -> list[int | None]:
    """For each row, the trial that it names, if any."""
    _check_ids(past, sheet)
    try:
        rows = _by_number(study, sheet)
        moved = {n: row for n, row in rows.items() if not _has_its_settings(past, n, row)}
        _check_order(study, rows, moved)
        _check_listed(study, past, sheet, moved)
        _check_campaign(study, past, rows, moved)
    except ForeignSheet:
        # Another run's `history_` adds its results. Its index numbers no trial of this one.
        has_finished = any(row.status not in (None, State.PENDING) for row in sheet.rows)
        if sheet.numbered_by == "index" and has_finished:
            return [None] * len(sheet.rows)
        raise
    return [whole_number(row) for row in sheet.rows]


def _check_ids(past: Past, sheet: Sheet) -> None:
    for row in sheet.rows:
        if row.sheet_id and row.sheet_id not in past.written:
            raise ValueError(
                f"Row {row.label}: 'sheet_id' is {row.sheet_id!r}, but this run wrote no such "
                "sheet, so it belongs to another run. Check the file, the storage and the "
                "run_name. To add its rows as new experiments, clear 'trial' and 'sheet_id'."
            )


def _by_number(study: Study, sheet: Sheet) -> dict[int, Row]:
    rows: dict[int, Row] = {}
    for row in sheet.rows:
        if row.trial is None:
            continue
        number = whole_number(row)
        if number is None or not 0 <= number < len(study.trials):
            raise ForeignSheet(
                f"Row {row.label}: 'trial' is {row.trial if number is None else number!r}, but the "
                "run has no such trial. For a new experiment, leave it blank."
            )
        first = rows.setdefault(number, row)
        if first is not row and (first.cells, first.status) != (row.cells, row.status):
            raise ValueError(
                f"Row {row.label}: 'trial' is {number}, as in row {first.label}. For a repeated "
                "experiment, leave it blank."
            )
    return rows


def _has_its_settings(past: Past, number: int, row: Row) -> bool:
    return any(
        row.params == trial.params
        or all(is_rounding(cell, trial.params.get(name)) for name, cell in row.params.items())
        for trial in reversed(past.versions(number))
    )


def _check_order(study: Study, rows: Mapping[int, Row], moved: Mapping[int, Row]) -> None:
    """No row may have taken the settings of a trial that has lost its own row."""

    def point(params: Mapping[str, object]) -> frozenset[tuple[str, object]]:
        return frozenset((n, f"{x:.4g}" if isinstance(x, float) else x) for n, x in params.items())

    if not moved:
        return
    displaced = {point(study.trials[n].params): n for n in (study.pending - rows.keys()) | {*moved}}
    for number, row in moved.items():
        if (other := displaced.get(point(row.params), number)) != number:
            raise ForeignSheet(
                f"Row {row.label}: 'trial' is {number}, but its settings are those of trial "
                f"{other}. Was only part of the sheet sorted? If it was run so, say that with "
                f"correct({number}, x=...)."
            )


def _check_listed(study: Study, past: Past, sheet: Sheet, moved: Mapping[int, Row]) -> None:
    """People give a row of their own the next number, which a later trial may have by now."""
    ids = {row.sheet_id for row in sheet.rows if row.sheet_id}
    written_at = max((past.written[sheet_id]["revision"] for sheet_id in ids), default=math.inf)
    for number, row in moved.items():
        if past.began(number) <= written_at or past.without_number(number):
            continue
        was_read_here = any(r.file == sheet.file for r in past.readings(number))
        if not (was_read_here or _is_recognised(study, past, number, row)):
            raise ValueError(
                f"Row {row.label}: 'trial' is {number}, but that trial came after this sheet was "
                "written, and has other settings. For a new experiment, leave it blank. If that "
                f"trial was run so, say that with correct({number}, x=...)."
            )


def _check_campaign(
    study: Study, past: Past, rows: Mapping[int, Row], moved: Mapping[int, Row]
) -> None:
    """A table without a sheet's id is known by its settings alone."""
    unknown = [
        number
        for number, row in moved.items()
        if not row.sheet_id and not _is_recognised(study, past, number, row)
    ]
    finished = [number for number in unknown if number not in study.pending]
    # One experiment may well have been run with other settings, if it overwrites nothing.
    is_mostly_unknown = 2 * len(unknown) > len(rows) and (len(unknown) > 1 or finished)
    if is_mostly_unknown or len(finished) > 1:
        raise ForeignSheet(
            f"Rows {[rows[number].label for number in unknown[:20]]} do not have the settings of "
            f"the trials {unknown[:20]} that they name. Is this another run's sheet? To add them "
            "as new experiments, clear 'trial'. If those trials were run so, say that with "
            f"correct({unknown[0]}, x=...)."
        )


def _is_recognised(study: Study, past: Past, number: int, row: Row) -> bool:
    """Whether a row shows a computed setting or a result of its trial, or is near it."""
    cells = row.cells
    for trial in past.versions(number):
        computed = {
            n: x for n, x in trial.params.items() if isinstance(x, float) and has_hidden_digits(x)
        }
        if any(is_rounding(cells.get(n), x) for n, x in {**computed, **trial.outputs}.items()):
            return True
    space = study.problem.space
    codes = space.from_plain([row.params])[0][0]
    distances = abs(space.unit(codes) - study.table.unit[number])
    return bool(np.all(distances <= NEAR * space.ordered))
