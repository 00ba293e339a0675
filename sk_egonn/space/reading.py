"""Users' points and tables to codes, with errors that say which cell is wrong."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from .space import Space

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


def select_columns(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    table = table.rename(columns=lambda label: label if label in names else str(label).strip())
    for name in names:
        count = list(table.columns).count(name)
        if count != 1:
            raise ValueError(
                f"The table needs one column named {name!r}, and has {count}. Its columns are "
                f"{list(table.columns)}: check their names, the header row and the separator."
            )
    return table[list(names)]


def read_table(space: Space, table: pd.DataFrame) -> Array:
    return _read(space, {name: table[name].tolist() for name in table}, table.index)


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
                stray[:, i] = [pd.isna(cell) is not True for cell in columns[axis.name]]
        yield codes, stray


def _read(space: Space, columns: Columns, labels: pd.Index | None) -> Array:
    options, faults = [], []
    slack = 1e-15 * np.maximum(abs(space.low), abs(space.high))  # parsers miss the last bit
    for branch, (codes, wrong) in zip(space.branches, _readings(space, columns), strict=True):
        inside = (codes >= space.low - slack) & (codes <= space.high + slack)
        inside &= ~space.discrete | (codes == np.rint(codes))
        used = list(branch.values())
        wrong[:, used] = ~inside[:, used]
        options.append(codes.clip(space.low, space.high))
        faults.append(wrong)
    closest = np.sum(faults, axis=2).argmin(axis=0)
    rows = np.arange(len(closest))
    wrong = np.array(faults)[closest, rows]
    if not wrong.any():
        return np.array(options)[closest, rows]

    def explain(row: int, column: int) -> str:
        axis = space.axes[column]
        expected = axis if axis.name in space.branches[closest[row]] else "absent in this sub-space"
        where = "" if labels is None else f"row {labels[row]}: "
        return f"{where}{axis.name!r} is {columns[axis.name][row]!r}, but must be {expected}"

    details = "; ".join(explain(*cell) for cell in np.argwhere(wrong)[:5])
    if labels is None:
        raise ValueError(f"The point is outside the space: {details}.")
    bad = labels[wrong.any(axis=1)].tolist()
    raise ValueError(
        f"Rows {bad[:20]}{' and more' * (len(bad) > 20)} are outside the space ({details}). "
        "Correct or drop them, or widen the space."
    )


def find_meant(space: Space, point: Any, asked: Sequence[Array]) -> list[int]:
    """The asked codes that equal the point, else all those of which it may be a rounding."""
    readings = [c[0] for c, stray in _readings(space, _one_row(space, point)) if not stray.any()]
    pairs = list(itertools.product(enumerate(asked), readings))
    equal = [i for (i, codes), told in pairs if np.array_equal(told, codes, equal_nan=True)]
    return equal[:1] or [i for (i, codes), told in pairs if _is_rounding(space, told, codes)]


def _is_rounding(space: Space, told: Array, asked: Array) -> bool:
    """Whether `asked` gives `told` when cut to the digits that `told` shows, or to float32."""
    if not np.array_equal(np.isfinite(told), np.isfinite(asked)):
        return False
    told, asked = np.nan_to_num(told), np.nan_to_num(asked)
    last_digits = [Decimal(repr(x)).normalize().as_tuple().exponent for x in told.tolist()]
    # A round number such as 0.5 stands for its close neighbours only.
    coarsest = np.maximum(5e-6 * abs(asked), 1e-3 * (space.high - space.low) * space.continuous)
    tolerance = np.minimum(10.0 ** np.array(last_digits) / 2, coarsest) + 1e-15 * abs(asked)
    with np.errstate(over="ignore"):
        return bool(np.all((abs(told - asked) <= tolerance) | (told == asked.astype(np.float32))))
