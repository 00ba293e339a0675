"""A user's table of results, read into rows. Errors say which cell is wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..space.labels import BLANK_WORDS, folded, is_blank
from ..space.reading import as_table, find_column, select_columns
from ..study.outputs import filled, read_outputs
from ..study.problem import Problem
from ..study.trial import Outputs, State, storable

MAX_TABLE_ROWS = 1_000_000
FAILURE_WORDS = {"failed", "fail", "failure", "crashed", "crash", "error"}


@dataclass(frozen=True)
class Sheet:
    """One entry a row, but for the empty ones."""

    points: pd.DataFrame  # the parameters' cells as they were given, under the user's labels
    outputs: list[Outputs]
    failed: Array  # the result is infinite, or a word for failure
    extras: pd.DataFrame  # the whole table, where there was one

    def column(self, problem: Problem, name: str) -> list[Any] | None:
        """The cells of one of ``history_``'s own columns, if the table has it."""
        position = find_column(self.extras, problem.spare_column(name))
        return None if position is None else self.extras.iloc[:, position].tolist()

    def notes(self, problem: Problem) -> list[str]:
        cells = self.column(problem, "note")
        if cells is None:
            return [""] * len(self.outputs)
        return ["" if is_blank(cell) else storable(cell) for cell in cells]

    def states(self, problem: Problem, blank: State) -> list[State]:
        """A row without a result is `blank`, unless a column of our statuses says otherwise."""
        cells = (
            self.extras.get("status", pd.Series()).tolist() if self.extras.columns.is_unique else []
        )
        states, objectives = [], set(problem.objectives)
        for i, outputs in enumerate(self.outputs):
            said = folded(cells[i]) if cells else None
            if said in (State.CANCELLED, State.STOPPED):
                states.append(State(said))
            elif objectives <= outputs.keys():
                states.append(State.OK)
            elif self.failed[i] or said == State.FAILED:
                states.append(State.FAILED)
            elif objectives & outputs.keys():
                states.append(State.OK)
            else:
                states.append(State.PENDING if said == State.PENDING else blank)
        return states


def read_sheet(problem: Problem, X: Any, y: Any, others: Any) -> Sheet:
    """The simulated constraints default to X's columns of their names."""
    if len(X) > MAX_TABLE_ROWS:
        raise ValueError(f"The table has {len(X)} rows; the limit is {MAX_TABLE_ROWS}.")
    points, is_table = as_table(problem.space, X), isinstance(X, pd.DataFrame)
    labels = points.index
    y, others = (_aligned(part, X) if is_table else part for part in (y, others))
    cells = _objective_cells(problem, y)
    needed = [name for name in problem.outcomes if name not in cells]
    source = X if others is None else _frame(others)
    if needed:
        if not isinstance(source, pd.DataFrame):
            raise ValueError(f"The values of the constraints {needed} are needed, by name.")
        cells |= {
            name: (repr(name), column) for name, column in select_columns(source, needed).items()
        }
    numbers, failures = zip(
        *(read_numbers(*cells[n], labels) for n in problem.outcomes), strict=True
    )
    values, count = np.transpose(numbers), len(problem.objectives)
    results = values[:, :count]
    failed = np.isinf(results).any(axis=1) | np.any(failures[:count], axis=0)
    results[np.isinf(results)] = np.nan
    outputs: list[Any] = [
        {name: x for name, x in zip(problem.outcomes, row, strict=True) if x == x}
        for row in values.tolist()
    ]
    if others is not None:
        rest = source.drop(columns=source.columns[[find_column(source, name) for name in needed]])
        for known, row in zip(outputs, rest.to_dict("records"), strict=False):
            known |= filled(read_outputs(problem, {}, row | known, whole=False))

    kept = failed | ~np.isnan(values).all(axis=1)
    kept[~kept] = ~points[~kept].map(is_blank).to_numpy(dtype=bool).all(axis=1)
    extras = X if is_table else pd.DataFrame(index=labels)
    return Sheet(
        points[kept], [outputs[i] for i in np.flatnonzero(kept)], failed[kept], extras[kept]
    )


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
        return pd.DataFrame({name: _cells(column) for name, column in part.items()})
    return pd.DataFrame([row or {} for row in part] if isinstance(part, list) else part)


def _cells(values: Any) -> Array:
    if np.ma.isMaskedArray(values):
        return np.array(values.tolist(), dtype=object)
    if isinstance(values, list | tuple):
        values = [None if np.ma.is_masked(value) else value for value in values]
    return np.asarray(values, dtype=object)


def _objective_cells(problem: Problem, y: Any) -> dict[str, tuple[str, Any]]:
    """For each objective, what to call its column and the cells."""
    names = problem.objectives
    by_name = isinstance(y, Mapping) or (
        isinstance(y, list) and any(isinstance(row, Mapping) for row in y)
    )
    if by_name or (isinstance(y, pd.DataFrame) and y.shape[1] > 1):
        return {
            name: (repr(name), column) for name, column in select_columns(_frame(y), names).items()
        }
    if len(names) == 1:
        return {names[0]: ("y" if getattr(y, "name", None) is None else f"y ({y.name!r})", y)}
    if np.shape(y)[1:] != (len(names),):
        raise ValueError(f"y has the shape {np.shape(y)}; it needs the columns {names}.")
    return {name: (repr(name), column) for name, column in zip(names, _cells(y).T, strict=True)}


def read_numbers(what: str, values: Sequence[object], labels: pd.Index) -> tuple[Array, Array]:
    """The numbers, with NaN for the other cells, and which cells have a word for failure."""
    cells = _cells(values)
    if cells.shape not in ((len(labels),), (len(labels), 1)):
        raise ValueError(f"X has {len(labels)} rows, but {what} has the shape {cells.shape}.")
    cells = cells.ravel()
    numbers = pd.to_numeric(pd.Series(cells), errors="coerce").to_numpy(float, True, np.nan)
    words = {i: folded(cells[i]) for i in np.flatnonzero(np.isnan(numbers) & pd.notna(cells))}
    if unread := [i for i, word in words.items() if word not in FAILURE_WORDS | BLANK_WORDS]:
        raise ValueError(
            f"{what} is not a number in rows {labels[unread[:20]].tolist()}, such as "
            f"{cells[unread[0]]!r}. Check the decimal mark, and write 'failed' for a failure."
        )
    return numbers, np.isin(
        np.arange(len(cells)), [i for i, w in words.items() if w in FAILURE_WORDS]
    )
