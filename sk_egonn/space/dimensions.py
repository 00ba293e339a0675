"""The ways to write a dimension, read into axes."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._types import Json
from .axes import MAX_LEVELS, Axis, Choice, Range
from .catalog import Catalog, DescribedChoice
from .fidelity import Fidelity
from .labels import is_number
from .mixture import Ingredient, Mixture
from .steps import SteppedRange, Steps

TAIL = 1e-4  # of an endless distribution is left out: a random search would rarely draw from it


class Ordinal:
    """Levels in the order given: neighbours are expected to behave alike.

    Parameters
    ----------
    values : sequence
        Any objects. They are evenly spaced on one axis, whatever their values.
    name : str, optional
        Its name in a list space.

    Examples
    --------
    >>> Ordinal(["low", "medium", "high"])
    Ordinal(['low', 'medium', 'high'])
    """

    def __init__(self, values: Iterable[object], name: str | None = None) -> None:
        if isinstance(values, str | set | frozenset):
            raise TypeError(f"Ordinal needs its levels in order, as a list; got {values!r}.")
        self.values, self.name = _listed(values), name

    def __repr__(self) -> str:
        return f"Ordinal({self.values!r})"


def _listed(values: Any) -> Sequence[Any]:
    if isinstance(values, range):  # it may be too long to list
        return values
    return values.tolist() if hasattr(values, "tolist") else list(values)


def parse_axes(subspace: Mapping[str, Any]) -> list[Axis]:
    """One axis a dimension, and one for each ingredient of a mixture."""
    axes: list[Axis] = []
    for name, spec in subspace.items():
        axes += spec.axes(name) if isinstance(spec, Mixture) else [parse_axis(name, spec)]
    counts = Counter(axis.name for axis in axes)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(
            f"The ingredient {repeated[0]!r} shares its name with another parameter; rename one."
        )
    return axes


def described_range(name: str, description: Json) -> Range:
    """The axis of numbers that has this `description`."""
    fields = dict(description)
    kind = fields.pop("kind")
    if kind == "integer":
        return Range(name, discrete=True, **fields)
    return {"real": Range, "steps": SteppedRange, "ingredient": Ingredient}[kind](name, **fields)


def parse_axis(name: str, spec: Any) -> Axis:
    """Read a dimension of ours or scikit-optimize's, a shorthand, or a scipy distribution."""
    if isinstance(spec, Range | Choice):
        return spec
    if isinstance(spec, Catalog):
        return DescribedChoice(name, spec.table.index.tolist(), spec.table)
    if isinstance(spec, Fidelity | Steps):
        return spec.axis(name)
    if isinstance(spec, Ordinal):
        return Choice(name, spec.values, ordered=True)
    # scikit-optimize's classes are known by name, since importing it takes a second.
    kinds = {kind.__name__ for kind in type(spec).__mro__ if kind.__module__.startswith("skopt.")}
    if "Categorical" in kinds:
        return Choice(name, spec.categories)
    if kinds & {"Real", "Integer"}:
        return _range(name, spec.low, spec.high, spec.prior, "Integer" in kinds)
    if hasattr(spec, "ppf"):
        return _distribution(name, spec)
    if isinstance(spec, range):
        return choices(name, spec)
    if isinstance(spec, np.ndarray | pd.Series | pd.Index) and spec.ndim:
        spec = spec.tolist()
    if not isinstance(spec, list | tuple):
        raise TypeError(
            f"{name!r} is {spec!r}; give Real, Integer, Ordinal, Categorical, a tuple (low, high) "
            "or a list of categories."
        )
    return _shorthand(name, spec)


def choices(name: str, values: Sequence[Any]) -> Choice:
    """Three or more numbers are levels, and anything else categories."""
    if len(values) > MAX_LEVELS:
        return Choice(name, values, ordered=True)  # which refuses them
    if len(values) > 2 and all(is_number(v) and not math.isnan(v) for v in values):
        return Choice(name, sorted(values), ordered=True)
    return Choice(name, values)


def _shorthand(name: str, spec: Sequence[Any]) -> Axis:
    if len(spec) < 2 or not all(map(is_number, spec[:2])):
        return choices(name, spec)
    low, high, *rest = spec
    if isinstance(spec, list) and not rest:
        raise ValueError(
            f"{name!r} is {spec}, which could be a range or two choices. Write ({low}, {high}) "
            f"for the range, or Categorical({spec}) for the choices."
        )
    if isinstance(spec, tuple) and len(rest) == 1 and is_number(rest[0]):
        raise ValueError(
            f"{name!r} is {spec}, which could be a range in steps or three choices. Write "
            f"Steps{spec} for the steps, or {list(spec)} for the choices."
        )
    has_prior = bool(rest) and isinstance(rest[0], str)
    if not rest or (has_prior and (isinstance(spec, tuple) or rest[0].endswith("uniform"))):
        discrete = isinstance(low, Integral) and isinstance(high, Integral)
        return _range(name, low, high, rest[0] if rest else "uniform", discrete)
    return choices(name, spec)


def _range(name: str, low: float, high: float, prior: str, discrete: bool) -> Range:
    if prior not in ("uniform", "log-uniform"):
        raise ValueError(f"The prior of {name!r} is {prior!r}; use 'uniform' or 'log-uniform'.")
    plain = int if discrete else float
    return Range(name, plain(low), plain(high), prior == "log-uniform", discrete)


def _distribution(name: str, frozen: Any) -> Axis:
    """The search is even in its quantiles."""
    family, (low, high) = getattr(frozen, "dist", frozen).name, frozen.support()
    if family in ("uniform", "randint"):
        return _range(name, low, high, "uniform", family == "randint")
    if hasattr(frozen, "pmf"):
        levels = np.unique(frozen.ppf(np.linspace(TAIL, 1 - TAIL, round(1 / TAIL))))
        return choices(name, [int(v) if v.is_integer() else v for v in levels.tolist()])
    log = family in ("loguniform", "reciprocal") and bool(low > 0)
    if log and math.isclose(frozen.median(), math.sqrt(low) * math.sqrt(high)):  # not shifted
        return Range(name, float(low), float(high), log)
    if not math.isfinite(high - low):
        low, high = frozen.ppf([TAIL, 1 - TAIL])
    return Range(name, float(low), float(high), log, prior=frozen)
