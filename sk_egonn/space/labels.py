"""Values as text, and what becomes of them in a spreadsheet."""

import ast
import inspect
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array

# What pandas reads as a blank by default, in lower case: see `na_values` of `read_csv`.
BLANK_WORDS = {"", "none", "na", "n/a", "nan", "null", "<na>", "#n/a", "#na"}
# A level may be rounded by a tenth of itself, as 1/3 is in 0.3; more is another number.
COARSEST_ROUNDING = 0.1001
# Significant digits: the fewest that a table keeps of a number, as the format "%.4g" does, and the
# most that anybody types.
LEAST_DIGITS, TYPED_DIGITS = 4, 10


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def as_number(value: Any) -> float:
    """A cell of a table as a float; NaN where it is not one."""
    if isinstance(value, np.datetime64 | np.timedelta64):  # these would give their nanoseconds
        return math.nan
    if isinstance(value, str) and "_" in value:  # float would read 4_5 as 45
        return math.nan
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def as_numbers(cells: Sequence[object] | Array) -> Array:
    """`as_number` of each cell. A column of floats, as most are, is converted at once."""
    if set(map(type, cells)) <= {float}:
        return np.fromiter(cells, float, len(cells))
    return np.array([as_number(cell) for cell in cells], dtype=float)


def describe(value: object) -> str:
    """Text for a category that is the same in every process and keeps 1, 1.0, True, "1" apart."""
    if type(value) in (int, float, str):  # the usual case, kept quick for large catalogs
        return repr(value)
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    kind = type(value).__name__
    if isinstance(value, Mapping):
        items = sorted(f"{describe(key)}: {describe(item)}" for key, item in value.items())
        return f"{kind}({', '.join(items)})"
    if isinstance(value, set | frozenset):
        return f"{kind}({', '.join(sorted(map(describe, value)))})"
    if isinstance(value, list | tuple):
        return f"{kind}({', '.join(map(describe, value))})"
    if hasattr(value, "__qualname__"):
        return str(value.__qualname__)
    if hasattr(value, "get_params"):
        return kind + describe(_changed_params(value)).removeprefix("dict")
    if type(value).__repr__ is object.__repr__:
        return kind + describe(getattr(value, "__dict__", {})).removeprefix("dict")
    return repr(value) if isinstance(value, str) else re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _changed_params(estimator: Any) -> dict[str, object]:
    """Defaults are left out, so that a library's new parameter does not rename a category."""
    declared = inspect.signature(type(estimator)).parameters
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in declared or describe(value) != describe(declared[name].default)
    }


def literal(label: str) -> object:
    """The number or string that a description stands for; any other stays as text."""
    try:
        return ast.literal_eval(label)
    except (ValueError, SyntaxError, TypeError):
        return label


def is_blank(cell: object) -> bool:
    return pd.isna(cell) is True or (isinstance(cell, str) and not cell.strip())


def folded(text: object) -> str:
    """Text without what people vary freely: case, width, spacing and a closing full stop."""
    words = unicodedata.normalize("NFKC", str(text)).lstrip("\ufeff").split()
    return " ".join(words).casefold().removesuffix(".")


def half_last_digit(number: float) -> float:
    """How far a number may be from one that rounds to it. Trailing zeros of an integer count."""
    return 10.0 ** min(int(Decimal(repr(number)).normalize().as_tuple().exponent), 0) / 2


def significant_digits(number: float) -> int:
    return len(Decimal(repr(float(number))).normalize().as_tuple().digits)


def has_hidden_digits(number: float) -> bool:
    """Whether it was computed: it has more digits than anybody types or reads."""
    is_fraction = math.isfinite(number) and number != int(number)
    return is_fraction and number != float(f"{number:.{TYPED_DIGITS}g}")


def _quantity(value: object) -> float:
    return {"true": 1.0, "false": 0.0}.get(folded(value), as_number(value))


def canonical(value: object) -> float | str:
    """The form of a value that survives a spreadsheet: a number, or text in lower case."""
    if is_blank(value) or folded(value) in BLANK_WORDS:
        return ""
    return folded(value) if math.isnan(quantity := _quantity(value)) else quantity


def match_score(category: object, cell: object) -> int:
    """How surely a table's cell means this category: 0 for not at all, and higher for surer."""
    if is_blank(cell):
        return 2 if category is None else int(folded(category) in BLANK_WORDS)
    if isinstance(cell, str) and cell.strip() == str(category):
        return 5
    meant, written = _quantity(category), _quantity(cell)
    if meant == written and is_number(cell) and not isinstance(category, bool):
        return 4 if is_number(category) else 3
    if meant == written or folded(category) == folded(cell):
        return 2
    if is_number(category) and math.isfinite(written) and not isinstance(cell, bool):
        slack = min(half_last_digit(written), COARSEST_ROUNDING * abs(meant))
        slack *= significant_digits(meant) > LEAST_DIGITS  # 7 is no way of writing the level 7.3
        return int(abs(meant - written) <= slack + 1e-7 * abs(meant))  # or it was a float32
    return 0
