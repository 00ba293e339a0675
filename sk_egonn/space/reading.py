"""Users' points and tables to codes, with errors that say which cell is wrong."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array, Params
from .axes import Choice
from .labels import describe, folded, half_last_digit, is_blank, is_number, literal
from .space import Space

# A round number such as 0.5 is taken for a rounding of an asked one only if they agree to six
# digits, as a CSV file keeps them, or to a thousandth of the range.
SIX_DIGITS, SHARE_OF_RANGE = 5e-6, 1e-3
SHARE_OF_STEP = 0.01  # at most, on a grid: 0.333 is the step 1/3, but 80 is not the step 80.5

WIDEN = 'Correct or drop them, widen the space with amend, or learn from them with outside="learn".'

Columns = Mapping[str, Sequence[Any]]


def name_point(space: Space, point: Any) -> dict[str, Any]:
    """A dict, a table's row or a sequence as a dict with the names of one sub-space."""
    if isinstance(point, Mapping | pd.Series):
        named = dict(point)
    elif len(space.branches) == 1 and isinstance(point, list | tuple | np.ndarray):
        if len(point) != len(space.names):
            raise ValueError(
                f"The point has length {len(point)}, but the space has {len(space.names)} "
                f"dimensions: {space.names}."
            )
        named = dict(zip(space.names, point, strict=True))
    else:
        raise TypeError(f"A point is a dict or a list like those from ask(); got {point!r}.")
    closest = min(space.branches, key=lambda branch: len(branch.keys() ^ named.keys()))
    unknown = [name for name in named if name not in space.names]
    missing = [name for name in closest if name not in named]
    if unknown or (missing and not any(b.keys() <= named.keys() for b in space.branches)):
        faults = [f"has the unknown name {name!r}" for name in unknown]
        faults += [f"lacks {name!r}" for name in missing]
        raise ValueError(f"The point {' and '.join(faults)}; the names are {list(closest)}.")
    return named


def as_table(space: Space, X: Any) -> pd.DataFrame:
    """A DataFrame, an array or a list of points as one column a parameter."""
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] == len(space.names):
        return pd.DataFrame(X, columns=space.names)
    if not isinstance(X, pd.DataFrame):
        rows = [name_point(space, point) for point in X]
        return pd.DataFrame(rows, columns=space.names, dtype=object)
    return select_columns(X, space.names)


def find_column(table: pd.DataFrame, name: str) -> int | None:
    """The position of the column with this header, in any letter case if none is exact."""
    for same in (lambda label: label, lambda label: str(label).strip(), folded):
        found = [i for i, label in enumerate(table.columns) if same(label) == same(name)]
        if len(found) > 1:
            raise ValueError(
                f"The table needs one column named {name!r}, and has {len(found)}: "
                f"{list(table.columns[found])}. Rename or drop the others."
            )
        if found:
            return found[0]
    return None


def select_columns(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    found = [find_column(table, name) for name in names]
    for name, position in zip(names, found, strict=True):
        # Where parameters differ only in case, one column must not serve both.
        if position is None or (found.count(position) > 1 and table.columns[position] != name):
            raise ValueError(
                f"The table needs one column named {name!r}, and has none. Its columns are "
                f"{list(table.columns)}: check their names, the header row and the separator."
            )
    return table.iloc[:, found].set_axis(list(names), axis=1)


def read_table(space: Space, table: pd.DataFrame) -> Array:
    """The codes, of shape (n_rows, n_axes), of a table from `as_table`."""
    return _read(space, _columns(table), table.index)


def read_params(space: Space, table: pd.DataFrame) -> tuple[list[Params], Array]:
    """A table's rows in plain form, with any number or category, and which lie in the space."""
    columns = _columns(table)
    codes, wrong, branches = _closest(space, columns)
    inside = np.logical_not(wrong.any(axis=1))
    outside: list[tuple[int, str, Any]] = []
    for row, column in np.argwhere(wrong).tolist():
        axis = space.axes[column]
        cell = columns[axis.name][row]
        if axis.name in space.branches[branches[row]] and not is_blank(cell):
            plain = _label(axis, cell) if isinstance(axis, Choice) else float(codes[row, column])
            wrong[row, column] = isinstance(plain, float) and not np.isfinite(plain)
            outside.append((row, axis.name, plain))
            codes[row, column] = axis.low
    _refuse(space, columns, wrong, branches, table.index, "Correct or drop them.")
    points = space.to_plain(codes.clip(space.floor, space.ceiling))
    for row, name, plain in outside:
        points[row][name] = plain
    return points, inside


def _label(axis: Choice, cell: object) -> str:
    """A sheet may show a category that the axis no longer has as text, or by its description."""
    spellings = [cell, describe(literal(cell))] if isinstance(cell, str) and axis.retired else []
    return next((label for label in spellings if label in axis.retired), describe(cell))


def read_related(space: Space, cells: Columns, labels: pd.Index) -> tuple[Array, Array]:
    """Another run's points: their unit rows, and which of their cells this space can interpret."""
    columns = {name: cells.get(name, [np.nan] * len(labels)) for name in space.names}
    codes, wrong, branches = _closest(space, columns)
    known = ~wrong | np.isfinite(codes)
    for column, axis in enumerate(space.axes):
        if axis.name in space.names and axis.name not in cells:
            known[:, column] = False
        elif wrong[:, column].any():
            written = wrong[:, column] & [not is_blank(cell) for cell in columns[axis.name]]
            written &= [axis.name in space.branches[branch] for branch in branches]
            if isinstance(axis, Choice) and axis.ordered and all(map(is_number, axis.categories)):
                numbers = [
                    cell for cell in columns[axis.name] if is_number(cell) and not is_blank(cell)
                ]
                wider = axis.covering([describe(cell) for cell in numbers])
                codes[written, column] = wider.codes(list(compress(columns[axis.name], written)))
                known[:, column] |= np.isfinite(codes[:, column])
            # Another run may have other categories. A column with none of ours is an error.
            is_foreign = not isinstance(axis, Choice) or not known[:, column].any()
            wrong[:, column] = written & ~known[:, column] & is_foreign
    wrong[:, [axis.name not in cells for axis in space.axes]] = False
    _refuse(space, columns, wrong, branches, labels, "Correct them, or drop the column.")
    return space.unit(codes), known


def _columns(table: pd.DataFrame) -> Columns:
    return {name: column.tolist() for name, column in table.items()}


def read_point(space: Space, point: Any) -> Array:
    return _read(space, _one_row(space, point), None)[0]


def _one_row(space: Space, point: Any) -> Columns:
    named = name_point(space, point)
    return {name: [named.get(name, np.nan)] for name in space.names}


def _readings(space: Space, columns: Columns) -> Iterable[tuple[Array, Array]]:
    """For each sub-space: the rows' codes in it, and which of their cells it cannot take."""
    parameters = space.axes[:-1] if len(space.branches) > 1 else space.axes
    cells = np.transpose([axis.codes(columns[axis.name]) for axis in parameters])
    for number, branch in enumerate(space.branches):
        used = list(branch.values())
        codes = np.tile(space.blank(number), (len(cells), 1))
        codes[:, used] = cells[:, used]
        stray = np.zeros(codes.shape, dtype=bool)
        for i, axis in enumerate(parameters):
            if axis.name not in branch:
                stray[:, i] = [not is_blank(cell) for cell in columns[axis.name]]
        yield codes, stray


def _closest(space: Space, columns: Columns) -> tuple[Array, Array, Array]:
    """Each row's codes in the sub-space that fits it best, its wrong cells, and that sub-space."""
    options, faults = [], []
    for branch, (codes, wrong) in zip(space.branches, _readings(space, columns), strict=True):
        for column in branch.values():
            wrong[:, column] = ~space.axes[column].holds(codes[:, column])
        for mixture in space.mixtures_in(branch):  # its first ingredient stands for the recipe
            in_bounds = ~wrong[:, mixture.columns].any(axis=1)
            wrong[:, mixture.columns[0]] |= in_bounds & ~mixture.holds(codes[:, mixture.columns])
        options.append(codes)
        faults.append(wrong)
    branches = np.sum(faults, axis=2).argmin(axis=0)
    rows = np.arange(len(branches))
    return np.array(options)[branches, rows], np.array(faults)[branches, rows], branches


def _read(space: Space, columns: Columns, labels: pd.Index | None) -> Array:
    codes, wrong, branches = _closest(space, columns)
    _refuse(space, columns, wrong, branches, labels, WIDEN)
    return codes.clip(space.floor, space.ceiling)


def _refuse(
    space: Space,
    columns: Columns,
    wrong: Array,
    branches: Array,
    labels: pd.Index | None,
    remedy: str,
) -> None:
    def explain(row: int, column: int) -> str:
        axis, mixture = space.axes[column], space.mixture_of(column)
        cell, where = columns[axis.name][row], "" if labels is None else f"row {labels[row]}: "
        if axis.name not in space.branches[branches[row]]:
            return f"{where}{axis.name!r} is {cell!r}, but must be absent in this sub-space"
        if mixture is not None and axis.holds(axis.codes([cell]))[0]:
            return where + mixture.fault(axis.codes([columns[name][row] for name in mixture.names]))
        return f"{where}{axis.name!r} is {cell!r}, but must be {axis}"

    if not wrong.any():
        return
    details = "; ".join(explain(*cell) for cell in np.argwhere(wrong)[:5])
    if labels is None:
        raise ValueError(f"The point is outside the space: {details}.")
    bad = labels[wrong.any(axis=1)].tolist()
    raise ValueError(
        f"Rows {bad[:20]}{' and more' * (len(bad) > 20)} are outside the space "
        f"({details}). {remedy}"
    )


def find_matching(space: Space, point: Any, asked: Array) -> list[int]:
    """The first row of `asked` codes that equals the point, else each row that rounds to it."""
    if not len(asked):
        return []
    readings = [c[0] for c, stray in _readings(space, _one_row(space, point)) if not stray.any()]
    for told in readings:
        equal = np.all((told == asked) | (np.isnan(told) & np.isnan(asked)), axis=1)
        if equal.any():
            return [int(equal.argmax())]
    close = [rounds_to(space, told, asked).all(axis=1) for told in readings]
    return np.flatnonzero(np.any(close, axis=0)).tolist()


def coarsest_rounding(space: Space, codes: Array, share: float = SHARE_OF_RANGE) -> Array:
    """The most by which each code may have been rounded; 0 for integers and categories."""
    rounding = np.maximum(SIX_DIGITS * abs(codes), share * (space.high - space.low))
    return (
        rounding.clip(max=np.where(space.discrete, SHARE_OF_STEP * space.spacing, np.inf))
        * space.real
    )


def rounds_to(space: Space, told: Array, asked: Array, share: float = SHARE_OF_RANGE) -> Array:
    """Which `asked` codes give `told` when cut to the digits that it shows, or to float32."""
    shown = [half_last_digit(x) for x in np.nan_to_num(told).tolist()]
    tolerance = np.minimum(shown, coarsest_rounding(space, asked, share)) + 1e-15 * abs(asked)
    with np.errstate(over="ignore", invalid="ignore"):
        close = (abs(told - asked) <= tolerance) | (told == asked.astype(np.float32))
    return close | (np.isnan(told) & np.isnan(asked))
