"""Users' results, one at a time or as a table, to rows of the history."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..space.reading import as_table, read_table, select_columns
from ..space.region import measure
from .history import Row
from .study import Study

MAX_TABLE_ROWS = 1_000_000


def number(value: Any, what: str) -> float:
    """`None` and pandas' blanks give NaN. Text is refused, even text that spells a number."""
    if value is None or value is pd.NA:
        return math.nan
    try:
        if not isinstance(value, str | bytes):
            return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, RuntimeError):
        pass
    raise ValueError(f"{what} is {value!r}; it must be one number, or None for a failure.")


def judge(study: Study, outcomes: Array) -> str:
    """An infinite constraint still says which side it is on; a NaN says nothing."""
    known = math.isfinite(outcomes[0]) and not np.isnan(outcomes[1:][study.simulated]).any()
    return "ok" if known else "failed"


def unevaluated(study: Study, codes: Array) -> Array:
    """The outcomes of these rows that are known without a simulation."""
    return np.c_[np.full(len(codes), np.nan), measure(study.space, study.constraints, codes)]


def read_result(study: Study, codes: Array, y: Any, reported: Any) -> Array:
    outcomes = unevaluated(study, codes[None])[0]
    value = number(y, "The value y")
    outcomes[0] = value if math.isfinite(value) else math.nan
    reported = {} if reported is None else reported
    names = [constraint.name for constraint in study.constraints]
    if not isinstance(reported, Mapping | pd.Series):
        raise TypeError(f"constraints must be a dict with the keys {names}; got {reported!r}.")
    for name in dict(reported):
        if name not in names:
            raise ValueError(f"Unknown constraint {name!r}; the optimiser was given {names}.")
    for i in np.flatnonzero(study.simulated):
        if names[i] not in reported and math.isfinite(value):
            raise ValueError(f"The constraint {names[i]!r} is missing; tell it with the value.")
        outcomes[1 + i] = number(reported.get(names[i]), f"The constraint {names[i]!r}")
    return outcomes


def read_results(study: Study, X: Any, y: Any, reported: Any) -> list[Row]:
    """A table's rows, less the empty ones. Constraints default to the columns of X."""
    if len(X) > MAX_TABLE_ROWS:
        raise ValueError(f"The table has {len(X)} rows; the limit is {MAX_TABLE_ROWS}.")
    points = as_table(study.space, X)
    label = "y" if getattr(y, "name", None) is None else f"y ({y.name!r})"
    columns = {label: np.asarray(y, dtype=object)}
    names = [constraint.name for constraint in study.constraints if constraint.func is None]
    if names:
        if reported is None and not isinstance(X, pd.DataFrame):
            raise ValueError(f"fit needs the values of the constraints {names}, by name.")
        if isinstance(reported, list):  # a failed row has no dict
            reported = [entry or {} for entry in reported]
        table = select_columns(X if reported is None else pd.DataFrame(reported), names)
        columns |= {repr(name): table[name].to_numpy(dtype=object) for name in names}
    elif reported is not None:
        raise ValueError("fit got constraints, but the optimiser has no simulated Constraint.")
    values = np.transpose([_numbers(name, cells, points.index) for name, cells in columns.items()])

    filled = points.notna().to_numpy().any(axis=1) | ~np.isnan(values).all(axis=1)
    codes, values = read_table(study.space, points[filled]), values[filled]
    outcomes = unevaluated(study, codes)
    outcomes[:, np.r_[True, study.simulated]] = values
    outcomes[np.isinf(outcomes[:, 0]), 0] = np.nan
    return [Row(c, o, judge(study, o), "table") for c, o in zip(codes, outcomes, strict=True)]


def _numbers(name: str, cells: Array, labels: pd.Index) -> Array:
    if cells.shape not in ((len(labels),), (len(labels), 1)):
        raise ValueError(f"X has {len(labels)} rows, but {name} has the shape {cells.shape}.")
    column = pd.Series(cells.ravel(), labels)
    numbers = pd.to_numeric(column, errors="coerce")
    unread = column[numbers.isna() & column.notna()]
    if len(unread):
        raise ValueError(
            f"{name} is not a number in rows {unread.index[:20].tolist()}, such as "
            f"{unread.iloc[0]!r}. Check the decimal mark, and leave a failure's cell empty."
        )
    return np.asarray(numbers.to_numpy(dtype=float, na_value=np.nan))
