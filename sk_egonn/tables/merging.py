"""Reading a sheet into a run: a three-way merge, cell by cell.

A cell is compared with what the run *holds*, and with what the sheet last *showed*.

| The cell is                            | So                                          |
|----------------------------------------|---------------------------------------------|
| what the run holds                     | nothing changes                             |
| what the sheet last showed             | nobody touched it: the run's value stays    |
| an earlier value, or in an older file  | it may be an old copy: refused              |
| new, and the run's has changed too     | it is a conflict: refused                   |
| new                                    | it is taken                                 |
| blank, where the sheet had a result    | it may have been erased: refused            |
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress, count
from typing import NamedTuple

from ..space.labels import as_number
from ..space.reading import read_table
from ..study.storage.base import Change
from ..study.study import Study
from ..study.trial import Curve, Output, State, Trial
from . import refusals
from .cells import (
    CANCELLED,
    ERASE,
    FAILED,
    Cells,
    cells_of,
    is_equal,
    is_rounding,
    is_same,
)
from .entering import new_trial, with_cells
from .matching import match
from .numbering import numbers_of
from .past import Past, Reading
from .rows import Row, Sheet

# Four digits of a narrow range, such as 273 to 274, can miss the asked number by more than this
# share of the range. The lab has then run another point.
COARSE = 0.01


class Merged(NamedTuple):
    change: Change
    numbers: list[int]  # each row's trial
    unread: set[int]  # the trials for which the sheet has something new


def merge(study: Study, sheet: Sheet, outside: bool) -> Merged:
    """What reading this sheet would store. With `outside`, a point may lie outside the space."""
    past = Past(study)
    named = numbers_of(study, past, sheet)
    found = match(study, past, sheet, named)
    fresh = count(len(study.trials))
    numbers = [next(fresh) if number is None else number for number in found]

    merger = _Merger(study, past, sheet, found)
    lowest = sorted(set(numbers))[:2]
    trials, unread, moved = {}, set(), []
    for i, (row, number) in enumerate(zip(sheet.rows, numbers, strict=True)):
        old = study.trials[number] if found[i] is not None else None
        trial = merger.merged(old, row) if old else new_trial(study.problem, number, row)
        if trial != old:
            unread.add(number)
        if not old or trial.params != old.params:
            moved.append((i, trial))
        # A blank row at the point of a finished trial may as well be a replicate to come.
        is_own = named[i] is None and (row.results or trial.state == State.PENDING)
        beside = next((n for n in lowest if n != number), number) if is_own else None
        if (trial := merger.with_reading(trial, row, beside)) != old:
            trials[number] = trial
    if not outside:
        inside = study.problem.space.from_plain([trial.params for _, trial in moved])[1]
        outer = [i for (i, _), is_inside in zip(moved, inside, strict=True) if not is_inside]
        read_table(study.problem.space, sheet.points.iloc[outer])  # it raises for these
    return Merged(Change([trials[number] for number in sorted(trials)]), numbers, unread)


class _Merger:
    """The merge of one sheet's rows with the trials that they stand for."""

    def __init__(
        self, study: Study, past: Past, sheet: Sheet, numbers: Sequence[int | None]
    ) -> None:
        self.problem, self.past, self.sheet = study.problem, past, sheet
        self.ranges = list(compress(self.problem.space.axes, self.problem.space.continuous))
        self.rows = {n: row for n, row in zip(numbers, sheet.rows, strict=True) if n is not None}
        self.shown = {n: past.last_shown(n, r.sheet_id, sheet.file) for n, r in self.rows.items()}
        self.is_history = any(
            _shows_results(study.trials[n], row)
            for n, row in self.rows.items()
            if not self.shown[n]
        )

    @cached_property
    def typed(self) -> set[tuple[str, Output]]:
        """The results that are new to their rows."""
        shown = ((row, self.shown[number]) for number, row in self.rows.items())
        return {new for row, old in shown if old for new in row.results.items() - old.cells.items()}

    @cached_property
    def is_saved_copy(self) -> bool:
        """Whether this file has entries that were read from another, and so was made from it."""
        return any(
            old.file and old.file != self.sheet.file and row.results.items() & old.cells.items()
            for number, row in self.rows.items()
            if self.sheet.file and (old := self.shown[number])
        )

    def merged(self, trial: Trial, row: Row) -> Trial:
        """The trial with the cells that are new in its row."""
        held, shown = cells_of(self.problem, trial), self.shown[trial.number]
        cells = self._cells(trial, row)
        if shown:
            self._check_blanks(trial, row, held, shown)
        taken = {
            name: cell
            for name, cell in cells.items()
            if cell != held.get(name) and self._is_new(trial, row, name, cell, held)
        }
        taken |= self._shortened(trial, row, taken)
        if not taken:
            return trial
        entries = [name for name in taken if name != self.problem.spare_column("note")]
        if entries and trial.state == State.CANCELLED:
            raise refusals.cancelled(self.problem, trial, row, entries[0])
        trial = with_cells(self.problem, trial, row, taken)
        if not any(trial.params.keys() == branch.keys() for branch in self.problem.space.branches):
            raise refusals.other_subspace(trial, row)
        return trial

    def _is_new(self, trial: Trial, row: Row, name: str, cell: Output, held: Cells) -> bool:
        """The rule of this module, for one cell."""
        if is_same(cell, held.get(name)):
            return False
        shown = self.shown[trial.number]
        before = shown.cells.get(name) if shown else self._presumed(trial, name, cell)
        is_erased = cell == ERASE and name in row.results  # that word was typed, unlike a blank
        if before == ERASE if is_erased else is_same(cell, before):
            return False
        if self._is_earlier(trial, row, name, cell):
            raise refusals.earlier_value(self.problem, trial, row, name)
        agrees = is_same if row.sheet_id else is_rounding  # other tables may show fewer digits
        if not agrees(before, held.get(name)):
            raise refusals.conflict(self.problem, trial, row, name)
        if shown and before is not None and shown.is_later_than(self.sheet.saved_at):
            raise refusals.older_file(self.problem, trial, row, name)
        return True

    def _is_earlier(self, trial: Trial, row: Row, name: str, cell: Output) -> bool:
        readings = self.past.readings(trial.number)
        if cell == ERASE:  # every result was once blank, so only the word itself counts
            return any(r.cells.get(name) == ERASE for r in readings if r.sheet_id == row.sheet_id)
        earlier = self.past.held(trial.number) + [reading.cells for reading in readings]
        # A written sheet has never shown the digits that it rounded away. Other tables may have.
        shows = is_equal if row.sheet_id else is_same
        return any(shows(cell, cells.get(name)) for cells in earlier)

    def _presumed(self, trial: Trial, name: str, cell: Output) -> Output | None:
        """What a table without an id showed, before it was first read.

        It was copied from the run at some time, so it may show any value that the trial has had.
        Its results were blank then, as in `pending_`, unless it is a copy of `history_`.
        """
        values = [cells[name] for cells in self.past.held(trial.number) if name in cells]
        if any(is_rounding(cell, value) for value in values):
            return cell
        first = values[0] if values and (self.is_history or name in trial.params) else None
        return self.past.original(trial.number).get(name, first)

    def _cells(self, trial: Trial, row: Row) -> Cells:
        """The row's cells, and those implied by its status or by a change of sub-space."""
        other_settings = (trial.params.keys() - row.params.keys()) & {*self.problem.space.names}
        cells = row.cells | dict.fromkeys(other_settings, ERASE)
        if row.status != State.CANCELLED:
            return cells
        for name in self.problem.objective_columns:
            if cells[name] != CANCELLED and not is_rounding(cells[name], trial.outputs.get(name)):
                raise refusals.cancelled(self.problem, trial, row, name)
        return cells | dict.fromkeys(self.problem.objective_columns, CANCELLED)

    def _check_blanks(self, trial: Trial, row: Row, held: Cells, shown: Reading) -> None:
        """Refuse a blank where the sheet had a result.

        Another bench's copy never had that result, so its blank is accepted, unless the result now
        stands in another row.
        """
        is_same_file = shown.file is None or shown.file == self.sheet.file != ""
        # One "failed" stood for every objective, so one new result replaces it.
        has_new_objective = any(
            name in row.results and row.results[name] != shown.cells.get(name)
            for name in self.problem.objective_columns
        )
        for name in self.problem.result_columns:
            if name in row.results or name not in held or CANCELLED in (row.status, trial.state):
                continue
            before = shown.cells.get(name, ERASE)
            if isinstance(held[name], Curve):  # a file shows only that there is one
                continue
            if before == ERASE or (before == FAILED and has_new_objective):
                continue
            has_moved = before != FAILED and (name, before) in self.typed
            if is_same_file or self.is_saved_copy or has_moved:
                raise refusals.blank(self.problem, trial, row, name)

    def _shortened(self, trial: Trial, row: Row, taken: Cells) -> Cells:
        """The settings that a row shows without their hidden digits, if it was not run as asked.

        It was then run as it stands, so shares that were retyped to sum to 100 do so.
        """
        if row.params == trial.params:
            return {}
        short: Cells = {}
        is_coarse = False
        for axis in self.ranges:
            cell, value = (as_number(p.get(axis.name)) for p in (row.params, trial.params))
            if axis.low <= cell <= axis.high and is_same(cell, value) and not is_equal(cell, value):
                short[axis.name] = cell
                is_coarse |= abs(cell - value) > COARSE * (axis.high - axis.low)
        is_moved = any(name in row.params for name in taken)
        return short if is_moved or (is_coarse and trial.state == State.PENDING) else {}

    def with_reading(self, trial: Trial, row: Row, beside: int | None) -> Trial:
        """The trial with this row as its last reading, unless that is known already."""
        shown = self.shown.get(trial.number)
        if shown and shown.cells == row.cells and shown.beside == beside:
            return trial
        reading = Reading(row.cells, row.sheet_id, self.sheet.file, self.sheet.saved_at, beside)
        return trial._replace(as_read=reading.to_json(self.problem.space.names))


def _shows_results(trial: Trial, row: Row) -> bool:
    """Whether a row was copied from a trial that had a result."""
    repeated = (is_rounding(row.results.get(name), x) for name, x in trial.outputs.items())
    return row.status == State.OK or any(repeated)
