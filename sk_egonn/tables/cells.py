"""A trial as the cells of a row, and when two cells say the same.

A setting's cell is its plain form. A result's cell is a number, a curve, or one of the three words
below. A blank cell is absent.
"""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from .._types import Array
from ..space.labels import (
    BLANK_WORDS,
    LEAST_DIGITS,
    as_number,
    as_numbers,
    folded,
    has_hidden_digits,
    is_blank,
    literal,
    significant_digits,
)
from ..study.problem import Problem
from ..study.trial import Output, State, Trial, storable

Cells = dict[str, Output]  # by column

FAILED, CANCELLED, ERASE = "failed", "cancelled", "erase"
WORDS = {
    **dict.fromkeys(["failed", "fail", "failure", "crashed", "crash", "error"], FAILED),
    **dict.fromkeys(["cancelled", "canceled"], CANCELLED),
    "erase": ERASE,
}
PARSING_ERROR = 2e-15  # relative; a parser may change the last bits
MOST_DIGITS = 12  # that survive every parser
CONTROL_CHARACTERS = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]")  # which a workbook cannot hold


def cells_of(problem: Problem, trial: Trial) -> Cells:
    """The row that a sheet would show for this trial, and its other outputs."""
    cells: Cells = {
        name: x
        for name, x in trial.outputs.items()
        if not (isinstance(x, str) and name in problem.result_columns)
    }
    if trial.state == State.CANCELLED:
        cells |= dict.fromkeys(problem.objective_columns, CANCELLED)
    elif trial.state == State.FAILED:
        cells = dict.fromkeys(problem.objective_columns, FAILED) | cells
    if trial.note and (note := read_note(trial.note)):
        cells[problem.spare_column("note")] = note
    return trial.params | cells | trial.params


def as_given(problem: Problem, name: str, cell: Output | None) -> object:
    """A cell as the user knows it, with a category in place of its description."""
    if name not in problem.space.names or not isinstance(cell, str):
        return cell
    for column in problem.space.columns_named(name):
        axis = problem.space.axes[column]
        if axis.holds(code := axis.from_plain([cell]))[0]:
            return axis.value(code[0])
    return literal(cell)


def changed_cells(
    problem: Problem, before: Sequence[Trial], trials: Iterable[Trial]
) -> pd.DataFrame:
    """One row for each cell in which these trials differ from the run as it was `before`."""
    changes = []
    for trial in trials:
        old = cells_of(problem, before[trial.number]) if trial.number < len(before) else {}
        new = cells_of(problem, trial)
        for name in new | old:
            if old.get(name) != new.get(name):
                pair = (as_given(problem, name, cells.get(name)) for cells in (old, new))
                changes.append((trial.number, name, *pair))
    table = pd.DataFrame(changes, columns=["trial", "column", "old", "new"], dtype=object)
    return table.astype({"trial": int})


def is_same(cell: Output | None, value: Output | None) -> bool:
    """Whether a cell shows this value. Only a computed number may have lost digits on its way."""
    if isinstance(value, float) and cell != value and has_hidden_digits(value):
        return is_rounding(cell, value)
    return is_equal(cell, value)


def is_equal(cell: Output | None, value: Output | None) -> bool:
    """`amend` may have made a level of a number, so a description can equal a number."""
    if cell is None or value is None:
        return cell in (None, ERASE) and value in (None, ERASE)
    if isinstance(cell, str | bytes) and isinstance(value, str | bytes):  # or two curves
        return cell == value
    return math.isclose(as_number(cell), as_number(value), rel_tol=PARSING_ERROR)


def is_rounding(cell: Output | None, value: Output | None) -> bool:
    """Whether a cell is this value, cut to four significant digits or more, or to float32."""
    if is_equal(cell, value):
        return True
    if not (isinstance(cell, int | float) and isinstance(value, int | float)):
        return False
    if not math.isclose(cell, value, rel_tol=10.0 ** (1 - LEAST_DIGITS)):
        return False
    digits = max(significant_digits(float(f"{cell:.{MOST_DIGITS}g}")), LEAST_DIGITS)
    last_digit = 10.0 ** (math.floor(math.log10(abs(value))) + 1 - digits)
    with np.errstate(over="ignore"):
        return abs(cell - value) <= 0.501 * last_digit or cell == float(np.float32(value))


def read_note(cell: object) -> str:
    """Without the characters that a spreadsheet would drop or change."""
    return "" if is_blank(cell) else CONTROL_CHARACTERS.sub("", storable(cell)).strip()


def as_objects(values: object) -> Array:
    """Dates stay dates, where numpy would make numbers of them, and masked values are None."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "mM":
        return pd.Series(values.ravel()).to_numpy(dtype=object).reshape(values.shape)
    if isinstance(values, np.ma.MaskedArray):
        return np.array(values.tolist(), dtype=object)
    if isinstance(values, list | tuple):
        values = [None if np.ma.is_masked(value) else value for value in values]
    return np.asarray(values, dtype=object)


def read_numbers(
    what: str, values: Sequence[object], labels: pd.Index
) -> tuple[Array, dict[int, str]]:
    """A column's numbers, with NaN for the other cells, and its `WORDS` by position."""
    cells = as_objects(values)
    if cells.shape not in ((len(labels),), (len(labels), 1)):
        raise ValueError(f"X has {len(labels)} rows, but {what} has the shape {cells.shape}.")
    cells = cells.ravel()
    numbers = as_numbers(cells)
    texts = {int(i): folded(cells[i]) for i in np.flatnonzero(np.isnan(numbers) & pd.notna(cells))}
    if unread := [i for i, text in texts.items() if text not in WORDS and text not in BLANK_WORDS]:
        raise ValueError(
            f"{what} is not a number in rows {labels[unread[:20]].tolist()}, such as "
            f"{cells[unread[0]]!r}. Type a plain number, with no unit or date format, and check "
            "the decimal mark; for a failure, type 'failed'."
        )
    return numbers, {i: WORDS[text] for i, text in texts.items() if text in WORDS}
