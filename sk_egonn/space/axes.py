"""One parameter's range or choices, and the number (its *code*) that stands for each value."""

import inspect
import math
import re
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from skopt import space as skopt

from .._types import Array

MAX_CATEGORIES = 1_000
MAX_INTEGER = 2**51  # codes are floats, and must keep half-steps apart


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def as_number(value: Any) -> float:
    """A cell of a table as a float; NaN where it is not one."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


def describe(value: Any) -> str:
    """Text for a category that is the same in every process and keeps 1, 1.0, True, "1" apart."""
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


def _changed_params(estimator: Any) -> dict[str, Any]:
    """Defaults are left out, so that a library's new parameter does not rename a category."""
    declared = inspect.signature(type(estimator)).parameters
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in declared or describe(value) != describe(declared[name].default)
    }


@dataclass(frozen=True)
class Range:
    """Reals or integers between two bounds, both included. A value is its own code."""

    name: str
    low: float
    high: float
    log: bool = False
    discrete: bool = False

    def __post_init__(self) -> None:
        if not (math.isfinite(self.high - self.low) and self.low <= self.high):
            raise ValueError(f"{self.name!r} needs finite bounds, the lower first; got {self}.")
        if self.log and self.low <= 0:
            raise ValueError(f"{self.name!r} is log-uniform, so its bounds must be above 0.")
        if self.discrete and max(-self.low, self.high) > MAX_INTEGER:
            raise ValueError(f"The integer {self.name!r} must stay within ±2**51; use a Real.")

    def __str__(self) -> str:
        return f"{'an integer' if self.discrete else 'a number'} from {self.low} to {self.high}"

    def codes(self, values: Sequence[Any]) -> Array:
        return np.array([as_number(value) for value in values], dtype=float)

    def value(self, code: float) -> float:
        return int(code) if self.discrete else float(code)

    to_plain = value

    def from_plain(self, plain: Any) -> float:
        fits = is_number(plain) and self.low <= plain <= self.high
        return float(plain) if fits and isinstance(plain, int) == self.discrete else math.nan

    def description(self) -> dict[str, Any]:
        kind = "integer" if self.discrete else "real"
        return {"kind": kind, "low": self.low, "high": self.high, "log": self.log}


class Choice:
    """Unordered categories. A category's code is its position."""

    low, log, discrete = 0, False, True

    def __init__(self, name: str, categories: Sequence[Any]) -> None:
        if not 0 < len(categories) <= MAX_CATEGORIES:
            raise ValueError(
                f"{name!r} has {len(categories)} categories; give 1 to {MAX_CATEGORIES}, "
                "or an Integer if they are ordered."
            )
        self.name = name
        self.categories: list[Any] = []
        self.labels: list[str] = []
        for category in categories:
            label = describe(category)
            namesakes = [
                c for c, known in zip(self.categories, self.labels, strict=True) if known == label
            ]
            if not any(c is category or (c == category) is True for c in namesakes):
                self.categories.append(category)
                self.labels.append(label)
        self.high = len(self.categories) - 1

    def __str__(self) -> str:
        return f"one of {reprlib.repr(self.categories)}"

    def codes(self, values: Sequence[Any]) -> Array:
        known = {id(category): float(code) for code, category in enumerate(self.categories)}
        for value in values:
            if id(value) not in known:
                known[id(value)] = self._find(value)
        return np.array([known[id(value)] for value in values])

    def _find(self, value: Any) -> float:
        """The equal category, else the only one that a CSV file turns into this value."""
        label = describe(value)
        found = [code for code, known in enumerate(self.labels) if known == label] or [
            code for code, known in enumerate(self.categories) if _reads_as(known, value)
        ]
        return found[0] if len(found) == 1 else math.nan

    def value(self, code: float) -> Any:
        return self.categories[int(code)]

    def to_plain(self, code: float) -> str:
        return self.labels[int(code)]

    def from_plain(self, plain: Any) -> float:
        return self.labels.index(plain) if plain in self.labels else math.nan

    def description(self) -> dict[str, Any]:
        return {"kind": "categorical", "categories": sorted(self.labels)}


def _reads_as(category: Any, cell: Any) -> bool:
    if pd.isna(cell) is True:
        return category is None
    if isinstance(cell, str):
        return cell.strip() == str(category)
    return is_number(cell) and not isinstance(category, bool) and as_number(category) == cell


Axis = Range | Choice


def parse_axis(name: str, spec: Any) -> Axis:
    """Read a scikit-optimize dimension, one of its shorthands, or a scipy distribution."""
    if isinstance(spec, skopt.Categorical):
        return Choice(name, spec.categories)
    if isinstance(spec, skopt.Real | skopt.Integer):
        return _range(name, spec.low, spec.high, spec.prior, isinstance(spec, skopt.Integer))
    if hasattr(spec, "dist"):
        family = spec.dist.name
        if family not in ("uniform", "loguniform", "reciprocal", "randint"):
            raise ValueError(
                f"{name!r} is scipy's {family}; use uniform, loguniform, randint or a Real."
            )
        prior = "uniform" if family in ("uniform", "randint") else "log-uniform"
        return _range(name, *spec.support(), prior, family == "randint")  # type: ignore[call-arg]
    if isinstance(spec, np.ndarray | range):
        return Choice(name, spec.tolist() if isinstance(spec, np.ndarray) else spec)
    if not isinstance(spec, list | tuple):
        raise TypeError(
            f"{name!r} is {spec!r}; give Real, Integer, Categorical, a tuple (low, high) or a "
            "list of categories."
        )
    if len(spec) < 2 or not all(map(is_number, spec[:2])):
        return Choice(name, spec)
    low, high, *rest = spec
    if isinstance(spec, list) and not rest:
        raise ValueError(
            f"{name!r} is {spec}, which could be a range or two choices. Write ({low}, {high}) "
            f"for the range, or Categorical({spec}) for the choices."
        )
    has_prior = bool(rest) and isinstance(rest[0], str)
    if not rest or (has_prior and (isinstance(spec, tuple) or rest[0].endswith("uniform"))):
        discrete = isinstance(low, Integral) and isinstance(high, Integral)
        return _range(name, low, high, rest[0] if rest else "uniform", discrete)
    return Choice(name, spec)


def _range(name: str, low: Any, high: Any, prior: str, discrete: bool) -> Range:
    if prior not in ("uniform", "log-uniform"):
        raise ValueError(f"The prior of {name!r} is {prior!r}; use 'uniform' or 'log-uniform'.")
    plain = int if discrete else float
    return Range(name, plain(low), plain(high), prior == "log-uniform", discrete)
