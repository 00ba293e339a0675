"""A user's table, read into rows of cells. Errors say which cell is wrong."""

import math
import re
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._types import Array, Params
from ..space.labels import folded, is_blank
from ..space.reading import as_table, find_column, read_params, select_columns
from ..study.outputs import filled, read_input, read_outputs
from ..study.problem import Problem
from ..study.trial import State
from .cells import CANCELLED, ERASE, FAILED, Cells, as_objects, read_note, read_numbers

MAX_TABLE_ROWS = 1_000_000
OWN_COLUMNS = ("trial", "status", "note", "sheet_id")
SHOWN_CURVE = re.compile(r"<a curve of \d+ points>")  # all that a written sheet has of one


class Row(NamedTuple):
    label: object  # what errors call it
    params: Params
    results: Cells
    note: str
    note_column: str
    trial: object  # the cell that numbers it; None if that is blank
    status: State | None  # where the table has a column of our statuses
    sheet_id: str  # of the `write_sheet` that wrote it, or ""

    @property
    def cells(self) -> Cells:
        """Its settings, results and note. They are joined on demand, since `fit` needs none."""
        cells = self.params | self.results
        if self.note:
            cells[self.note_column] = self.note
        return cells


class Sheet(NamedTuple):
    """A table without its empty rows."""

    rows: list[Row]
    points: pd.DataFrame  # the parameters' cells as they were given
    inside: Array  # whether each of the `points` lies in the space
    numbered_by: str | None  # "column" or "index"
    file: str = ""  # its path and the time when it was saved, if it was read from a file
    saved_at: float | None = None

    def without_numbers(self) -> "Sheet":
        rows = [row._replace(trial=None) for row in self.rows]
        return self._replace(rows=rows, numbered_by=None)


def check_size(n_rows: int) -> None:
    if n_rows > MAX_TABLE_ROWS:
        raise ValueError(f"The table has {n_rows} rows; the limit is {MAX_TABLE_ROWS}.")


def read_rows(problem: Problem, X: Any, y: Any, others: Any) -> Sheet:
    """From the arguments of `fit`. The simulated constraints default to X's columns."""
    check_size(len(X))
    points = as_table(problem.space, X)
    results = _results(problem, X, y, others, points.index)
    kept = np.array([bool(cells) for cells in results], dtype=bool)
    kept[~kept] = ~points[~kept].map(is_blank).to_numpy(dtype=bool).all(axis=1)
    points, results = points[kept], [results[i] for i in np.flatnonzero(kept)]

    own = _own_columns(problem, X[kept]) if isinstance(X, pd.DataFrame) else {}
    numbered_by = "column" if "trial" in own else None
    if not numbered_by and folded(points.index.name) == folded(problem.spare_column("trial")):
        own["trial"], numbered_by = _without_blanks(points.index), "index"
        labels = [f"at position {i}" if n is None else n for i, n in enumerate(own["trial"])]
        points = points.set_axis(pd.Index(labels, dtype=object))
    trials, statuses, notes, ids = (own.get(name, [None] * len(points)) for name in OWN_COLUMNS)

    params, inside = read_params(problem.space, points)
    columns = points.index, params, results, trials, _states(statuses), notes, ids
    rows = list(map(partial(_row, problem, problem.spare_column("note")), *columns))
    return Sheet(rows, points, inside, numbered_by)


def _row(
    problem: Problem,
    note_column: str,
    label: object,
    params: Params,
    results: Cells,
    trial: object,
    status: State | None,
    note: object,
    sheet_id: object,
) -> Row:
    """'failed' or 'cancelled', in the status or one objective, fills the blank objectives."""
    said = [status, *map(results.get, problem.objective_columns)]
    if CANCELLED in said or FAILED in said:
        word = CANCELLED if CANCELLED in said else FAILED
        lacking = [n for n in problem.objective_columns if not isinstance(results.get(n), float)]
        results |= dict.fromkeys(lacking, word)
        status = State.CANCELLED if word == CANCELLED else status
    text = "" if note is None else read_note(note)
    sheet = folded(sheet_id) if sheet_id else ""
    return Row(label, params, results, text, note_column, trial, status, sheet)


def _own_columns(problem: Problem, table: pd.DataFrame) -> dict[str, list[object]]:
    """Those of `OWN_COLUMNS` that the table has, with None for blanks."""
    table = table.loc[:, ~table.columns.isin([*problem.space.names, *problem.result_columns])]
    headers = {name: problem.spare_column(name) for name in OWN_COLUMNS} | {"status": "status"}
    return {
        name: _without_blanks(table.iloc[:, position])
        for name, header in headers.items()
        if (position := find_column(table, header)) is not None
    }


def _without_blanks(cells: pd.Series | pd.Index) -> list[object]:
    return [None if is_blank(cell) else cell for cell in cells.tolist()]


def _states(cells: list[object]) -> list[State | None]:
    """A column with any other word than our statuses is the user's own, and says nothing."""
    words = {cell: folded(cell) for cell in {str(cell) for cell in cells if cell is not None}}
    if not set(words.values()) <= set(State):
        return [None] * len(cells)
    return [None if cell is None else State(words[str(cell)]) for cell in cells]


def _results(problem: Problem, X: Any, y: Any, others: Any, labels: pd.Index) -> list[Cells]:
    if isinstance(X, pd.DataFrame):
        y, others = _aligned(y, X), _aligned(others, X)
    columns = _objective_columns(problem, y)
    needed = [name for name in problem.result_columns if name not in columns]
    source = X if others is None else _frame(others)
    if needed:
        if not isinstance(source, pd.DataFrame):
            raise ValueError(f"The values of the constraints {needed} are needed, by name.")
        columns |= _by_name(source, needed)

    results: list[Cells] = [{} for _ in labels]
    for name, (what, column) in columns.items():
        is_input = name not in problem.outcomes
        column, curves = _split_curves(column) if is_input else (column, {})
        numbers, words = read_numbers(what, column, labels)
        if name in problem.objective_columns:
            words |= dict.fromkeys(np.flatnonzero(np.isinf(numbers)).tolist(), FAILED)
        else:  # a failure leaves a constraint without a value
            words = {i: ERASE for i, word in words.items() if word != CANCELLED}
        for i, number in enumerate(numbers.tolist()):
            if i in words or not math.isnan(number):
                results[i][name] = words.get(i, number)
            if is_input and i not in words:
                results[i] |= _input_cell(problem, name, curves.get(i, number), labels[i])
    if others is not None:
        _add_other_outputs(problem, source, results)
    for cells in results if problem.computed else ():  # a formula may read more than it showed
        if unread := sorted({*problem.needs(cells)} - {*problem.result_columns, *cells}):
            raise ValueError(f"A Formula also reads {unread}; give those columns as constraints=.")
    return results


def _split_curves(column: Any) -> tuple[Any, dict[int, object]]:
    """The column with blanks in place of its curves, and those by position."""
    if np.isscalar(column) or column is None:
        return column, {}
    cells = list(column.to_numpy() if isinstance(column, pd.DataFrame) else column)
    curves = {i: cell for i, cell in enumerate(cells) if pd.api.types.is_list_like(cell)}
    for i, cell in enumerate(cells):
        if i in curves or (isinstance(cell, str) and SHOWN_CURVE.fullmatch(cell)):
            cells[i] = None
    return cells, curves


def _input_cell(problem: Problem, name: str, cell: object, label: object) -> Cells:
    try:
        return filled({name: read_input(problem, name, cell)})
    except ValueError as error:
        raise ValueError(f"Row {label}: {error}") from None


def _add_other_outputs(problem: Problem, table: pd.DataFrame, results: list[Cells]) -> None:
    ours = [*problem.space.names, *problem.result_columns, problem.spare_column("note")]
    taken = {find_column(table, name) for name in ours}
    rest = table.iloc[:, [i for i in range(table.shape[1]) if i not in taken]]
    for cells, row in zip(results, rest.to_dict("records"), strict=False):
        known = {n: None if isinstance(x, str) else x for n, x in cells.items()}
        cells |= filled(read_outputs(problem, {}, row | known, whole=False))


def _aligned(part: Any, X: pd.DataFrame) -> Any:
    """Labelled values go to the rows with their labels. Others go by position."""
    if isinstance(part, Mapping):
        return {name: _aligned(column, X) for name, column in part.items()}
    if not isinstance(part, pd.Series | pd.DataFrame) or part.index.equals(X.index):
        return part
    shared = part.index.isin(X.index)
    if len(part) != len(X) or not shared.any():
        return part
    if shared.all() and part.index.is_unique:
        return part.loc[X.index]
    raise ValueError(
        "The index of the values differs from the table's index, so it is unclear which row each "
        "belongs to. Take both from one table, or pass the values .to_numpy() to go by position."
    )


def _frame(part: Any) -> pd.DataFrame:
    """From a table, a dict of columns or a list of dicts, where a failed row has None."""
    if isinstance(part, Mapping):
        return pd.DataFrame({name: _cells_in(column) for name, column in part.items()})
    return pd.DataFrame([row or {} for row in part] if isinstance(part, list) else part)


def _cells_in(column: Any) -> Array:
    """Each row of a matrix is one cell: a curve."""
    cells = as_objects(column)
    return np.fromiter(cells, object, len(cells)) if cells.ndim == 2 else cells


def _by_name(table: pd.DataFrame, names: list[str]) -> dict[str, tuple[str, Any]]:
    return {name: (repr(name), column) for name, column in select_columns(table, names).items()}


def _objective_columns(problem: Problem, y: Any) -> dict[str, tuple[str, Any]]:
    """For each objective, what to call its column and the cells."""
    names = problem.objective_columns
    is_named = isinstance(y, Mapping) or (
        isinstance(y, list) and any(isinstance(row, Mapping) for row in y)
    )
    is_wide = isinstance(y, pd.DataFrame) and y.shape[1] > 1
    if is_wide and [y.shape[1]] == [
        problem.targets[n].low.size for n in names if n in problem.targets
    ]:
        is_wide = len(names) > 1 or names[0] in y  # else its rows are the curves
    if is_named or is_wide:
        return _by_name(_frame(y), names)
    if len(names) == 1:
        return {names[0]: ("y" if getattr(y, "name", None) is None else f"y ({y.name!r})", y)}
    if np.shape(y)[1:] != (len(names),):
        raise ValueError(f"y has the shape {np.shape(y)}; it needs the columns {names}.")
    return {name: (repr(name), cells) for name, cells in zip(names, as_objects(y).T, strict=True)}
