"""A run's sheet in a file: reading it, and bringing it up to date."""

import os
import secrets
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..space.labels import folded
from ..space.reading import find_column, select_columns
from ..study.problem import Problem
from ..study.storage.base import Change
from ..study.study import SHEETS, Study
from ..study.trial import Trial
from .amendments import added_since
from .cells import cells_of, changed_cells
from .files import ONLY_READ, Grid, Workbook, new_grid, open_grid, unescaped
from .merging import Merged, merge
from .rounding import round_for_lab
from .rows import Sheet, read_rows
from .spelling import Spelling, with_numbers

PathLike = str | os.PathLike[str]
# No spreadsheet takes such an id for a number or a date, or counts it on when a row is dragged.
ID_LETTERS, ID_LENGTH = "bcdfghjklmnpqrstvwxz", 8


def read_arguments(problem: Problem, X: Any, y: Any, others: Any) -> Sheet:
    """Read the arguments of `fit` or `partial_fit`. X may be a sheet that pandas has read."""
    if isinstance(X, pd.DataFrame) and problem.spare_column("sheet_id") in map(folded, X.columns):
        X = X.map(unescaped).rename(columns=unescaped)
    return read_rows(problem, X, y, others)


def read_sheet(study: Study, path: PathLike, outside: bool) -> pd.DataFrame:
    """Merge a file into the run, and return the cells that this changed."""
    sheet = _sheet_in(study, open_grid(_resolved(path), _header(study.problem)))
    before: list[Trial] = []

    def edit(study: Study) -> Change:
        before[:] = study.trials
        return merge(study, sheet, outside).change

    change = study.apply(edit)
    return changed_cells(study.problem, before, change.trials)


def write_sheet(study: Study, path: PathLike) -> None:
    """Each trial gets a row, with a new id. A row with entries not yet read stays as it is."""
    file = _writable(_resolved(path))
    grid, labels, merged = new_grid(file), [], Merged(Change(), [], set())
    if file.exists() and file.stat().st_size:
        grid = open_grid(file, _header(study.problem))
        sheet = _sheet_in(study, grid)
        labels, merged = sheet.points.index.tolist(), merge(study, sheet, outside=True)
    rows = [(grid.rows[label - 1], n) for label, n in zip(labels, merged.numbers, strict=True)]
    # An unread row without a number has no trial yet, whatever number it would get.
    known = [(row, number) for row, number in rows if number < len(study.trials)]
    unread = {number for _, number in known} & merged.unread

    sheet_id = "".join(secrets.choice(ID_LETTERS) for _ in range(ID_LENGTH))
    study.apply(lambda study: _record_sheet(study, sheet_id, unread))
    _fill(grid, study, sheet_id, known, unread)


def _resolved(path: PathLike) -> Path:
    return Path(path).expanduser().resolve()


def _writable(file: Path) -> Path:
    if file.suffix.lower() in ONLY_READ:
        raise ValueError(f"A {file.suffix} file can only be read; write a .xlsx or a .csv file.")
    if not file.parent.is_dir():
        raise FileNotFoundError(f"The sheet's folder {file.parent} does not exist.")
    if file.exists() and not os.access(file, os.W_OK):
        raise PermissionError(f"{file} is read-only. Allow writing to it, or write another file.")
    return file


def _header(problem: Problem) -> list[str]:
    trial, note, sheet_id = map(problem.spare_column, ("trial", "note", "sheet_id"))
    return [trial, *problem.sheet_columns, note, sheet_id]


def _positions(table: pd.DataFrame, names: list[str]) -> dict[str, int]:
    """The columns with these names. Where names differ only in case, each needs its own."""
    found = {name: find_column(table, name) for name in names}
    return {
        name: i
        for name, i in found.items()
        if i is not None and (table.columns[i] == name or table.columns[i] not in names)
    }


def _sheet_in(study: Study, grid: Grid) -> Sheet:
    """The grid gains the columns that `amend` has added, so that writing it keeps them."""
    problem, spelling = study.problem, Spelling(study.problem.space)
    table, (trial, *_, note, sheet_id) = grid.table(), _header(problem)
    found = _positions(table, [*_header(problem), "status"])
    columns = {name: table.iloc[:, position] for name, position in found.items()}
    if sheet_id in columns:
        select_columns(table, [trial])  # without it, a corrected row would be a new one
        for name, cells in added_since(study, spelling, columns).items():
            grid.add_column(name, cells)
            columns[name] = cells
    select_columns(table, [name for name in problem.sheet_columns if name not in columns])
    results = {found[name]: name for name in problem.result_columns if name in found}
    if isinstance(grid, Workbook):
        grid.check_formats(results)

    columns |= {name: spelling.read(name, columns[name]) for name in spelling.categories}
    texts = {note, sheet_id, "status", *spelling.categories}
    columns |= with_numbers(grid, {n: cells for n, cells in columns.items() if n not in texts})
    table = pd.DataFrame(columns)
    sheet = read_rows(problem, table, dict(table[problem.objective_columns]), None)
    return sheet._replace(file=str(grid.path), saved_at=grid.path.stat().st_mtime)


def _record_sheet(study: Study, sheet_id: str, unread: set[int]) -> Change:
    """Record a new sheet, and round the pending trials that no loop is evaluating."""
    problem, table = study.problem, study.table
    numbers = [
        number
        for number in sorted(study.pending - unread)
        if table.inside[number] and not str(study.trials[number].worker).startswith("run ")
    ]
    numbers = [] if problem.lacking_funcs else numbers  # rounding could break such a constraint
    codes = round_for_lab(problem, table.codes[numbers], np.delete(table.codes, numbers, axis=0))
    trials = [
        study.trials[number]._replace(params=params)
        for number, params in zip(numbers, problem.space.to_plain(codes), strict=True)
        if params != study.trials[number].params
    ]
    written = {"revision": study.revision.number + 1, "columns": problem.sheet_columns}
    return Change(trials, documents={SHEETS: study.documents.get(SHEETS, {}) | {sheet_id: written}})


def _fill(
    grid: Grid, study: Study, sheet_id: str, rows: list[tuple[list[object], int]], unread: set[int]
) -> None:
    """Write the trials into their `rows` of the grid, add rows for the others, and save it."""
    problem, spelling, header = study.problem, Spelling(study.problem.space), _header(study.problem)
    columns = _positions(grid.table(), header)
    columns |= {name: grid.add_column(name) for name in header if name not in columns}

    has_subspace = ~np.isnan(study.table.codes).all(axis=1)
    missing = sorted(set(np.flatnonzero(has_subspace).tolist()) - {number for _, number in rows})
    rows = [(row, number) for row, number in rows if number not in unread]
    rows += list(zip(grid.add_rows(len(missing)), missing, strict=True))
    for row, number in rows:
        cells = cells_of(problem, study.trials[number])
        cells[header[0]], cells[header[-1]] = number, sheet_id
        for name in header:
            row[columns[name]] = spelling.written(name, cells[name]) if name in cells else ""
    grid.save(columns.values())
