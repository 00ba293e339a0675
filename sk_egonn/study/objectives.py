"""Objectives that are computed from outputs, and how a direction is stored.

Shapes: k rows of a batch, and p points of a curve. An output is (k,), or (k, p) if it is a curve.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike

from .._types import Array, Json
from .trial import MAX_CURVE, Curve, Outputs

SIGNS = {"minimize": 1, "maximize": -1}
Batch = Mapping[str, Array]


class Target:
    """An output that should match a value. It is a value of an optimiser's ``direction`` dict.

    The objective is the root mean squared miss, in the column ``<name>_miss`` of ``history_``.

    Parameters
    ----------
    value : float, tuple or array-like
        A number; a tuple ``(low, high)``, anywhere within which the miss is 0; or an array, for an
        output that is a curve. The tuple's ends may be arrays, or None. Blanks are skipped.
    scale : float or array-like, default=1
        The unit of the miss, such as each measurement's standard error.

    Examples
    --------
    >>> Target([1.0, None, 3.0], scale=0.5).miss(np.array([[2.0, 9.0, 2.0]]))
    array([2.])
    """

    def __init__(self, value: ArrayLike | tuple[object, object], scale: ArrayLike = 1) -> None:
        is_range = isinstance(value, tuple) and len(value) == 2
        ends = value if is_range else (value, value)
        parts = [*(_numbers(end, "value") for end in ends), _numbers(scale, "scale")]  # type: ignore[union-attr]
        if len({part.shape for part in parts} - {()}) > 1:
            lengths = [part.size for part in parts[not is_range :]]
            raise ValueError(
                f"Target's value and scale have the lengths {lengths}; make them equal."
            )
        low, high, self.scale = map(np.array, np.broadcast_arrays(*parts))
        self.low = np.where(np.isnan(low), -np.inf, low)
        self.high = np.where(np.isnan(high), np.inf, high)
        self.counts = np.isfinite(self.low) | np.isfinite(self.high)  # False at the blanks
        if not self.counts.any() or np.any((low == np.inf) | (high == -np.inf) | (low > high)):
            raise ValueError(
                "Target's value needs a finite number. A tuple of two is a range, with low <= "
                "high; give a curve of two points as a list."
            )
        if not np.all((self.scale > 0) & (self.scale < np.inf) | ~self.counts):
            raise ValueError("Target's scale must be above 0 and finite wherever there is a value.")

    @cached_property
    def is_exact(self) -> bool:
        """Whether it has no range."""
        return bool(np.all((self.low == self.high) | ~self.counts))

    def residuals(self, values: Array) -> Array:
        """(k, number of points that count): signed, in units of the scale."""
        low, high, scale = (part[self.counts] for part in (self.low, self.high, self.scale))
        values = values.reshape(len(values), -1)[:, self.counts.ravel()]
        return (values - values.clip(low, high)) / scale

    def miss(self, values: Array) -> Array:
        """The objective of each row of a batch."""
        residuals = self.residuals(values)
        size = abs(residuals).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        return size[:, 0] * np.sqrt(np.mean((residuals / size) ** 2, axis=1))  # so none overflows

    def to_json(self) -> Json:
        """None stands for an open end, and for the scale of a blank."""
        parts = {"low": self.low, "high": self.high, "scale": self.scale}
        return {
            name: np.where(np.isfinite(part) & self.counts, part, None).tolist()  # type: ignore[call-overload]
            for name, part in parts.items()
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Target) and self.to_json() == other.to_json()

    def __repr__(self) -> str:
        if self.low.ndim:
            return f"Target(<a curve of {self.low.size} points>)"
        low, high, scale = self.to_json().values()
        unit = "" if scale == 1 else f", scale={scale}"
        return f"Target({low if self.is_exact else (low, high)}{unit})"


def _numbers(given: object, what: str) -> Array:
    try:
        numbers = Curve.numbers_in(given)
    except (TypeError, ValueError):
        raise TypeError(
            f"Target's {what} is {given!r}; give a number or an array of them."
        ) from None
    if numbers.ndim > 1 or numbers.size > MAX_CURVE:
        raise ValueError(
            f"Target's {what} has the shape {numbers.shape}. A curve has one axis and at most "
            f"{MAX_CURVE} points; ravel it, or thin it out."
        )
    return numbers


@dataclass(frozen=True)
class Formula:
    """An objective that is a function of outputs. It is a value of a ``direction`` dict.

    Parameters
    ----------
    func : callable
        ``func(outputs)`` takes a mapping from names to arrays whose first axis is a batch, and
        returns one value for each row. It is also called on predictions, so it should be cheap.
    direction : {"minimize", "maximize"}, default="minimize"

    Examples
    --------
    >>> glide = Formula(lambda o: o["lift"] / o["drag"], "maximize")
    """

    func: Callable[[Batch], ArrayLike]
    direction: str = "minimize"

    def __post_init__(self) -> None:
        if not callable(self.func):
            raise TypeError(f"Formula needs a function of the outputs; got {self.func!r}.")
        if self.direction not in list(SIGNS):
            raise ValueError(f"Formula's direction is {self.direction!r}; give one of {[*SIGNS]}.")


def not_stored(outputs: Batch) -> Array:
    """A placeholder for the function of a `Formula` that was read from storage."""
    raise ValueError("Storage keeps only the name of a Formula; give it again in direction=.")


Way = str | Target | Formula
Direction = str | Mapping[str, Way]


class Evaluated(NamedTuple):
    """A computed objective of one trial."""

    value: float  # NaN while an output is lacking, and infinite if the outputs give no number
    reads: list[str]  # the outputs that it needs, as far as that is known


class Miss:
    """The objective that a `Target` makes of one output."""

    direction = "minimize"

    def __init__(self, output: str, target: Target) -> None:
        self.name, self.inputs, self.target = f"{output}_miss", [output], target

    def __call__(self, outputs: Batch) -> Array:
        return self.target.miss(outputs[self.inputs[0]])

    def evaluate(self, outputs: Outputs) -> Evaluated:
        values = as_array(outputs.get(self.inputs[0]))
        if values is None or values.shape != self.target.low.shape:
            return Evaluated(math.nan, self.inputs)
        with np.errstate(all="ignore"):
            miss = float(self.target.miss(values[None])[0])
        return Evaluated(miss if math.isfinite(miss) else math.inf, self.inputs)


class Expression:
    """The objective of a `Formula`. Which outputs it reads is found by calling it."""

    def __init__(self, name: str, formula: Formula) -> None:
        self.name, self.func, self.direction = name, formula.func, formula.direction
        probes: list[Json] = [defaultdict(lambda: np.ones(2)), defaultdict(_AnyArray)]
        for outputs in probes:
            with suppress(Exception), np.errstate(all="ignore"):  # it may need a certain length
                self.func(outputs)
        self.inputs: list[str] = list(dict.fromkeys([*probes[0], *probes[1]]))
        if not self.inputs:
            raise ValueError(
                f"The Formula {name!r} reads no output. Its function takes one mapping, and looks "
                "outputs up by name, as in lambda o: o['lift'] / o['drag']."
            )

    def __call__(self, outputs: Batch) -> Array:
        try:
            with np.errstate(all="ignore"):
                values = np.asarray(self.func(outputs), dtype=float)
        except _Lacking:
            raise
        except Exception as error:
            raise self._refusal(f"failed with {error!r}", outputs) from error
        if not outputs or values.shape != next(iter(outputs.values())).shape[:1]:
            raise self._refusal(f"returned the shape {values.shape}", outputs)
        return values

    def _refusal(self, what: str, outputs: Batch) -> ValueError:
        shapes = {name: values.shape for name, values in outputs.items()}
        return ValueError(
            f"The Formula {self.name!r} {what} on outputs of the shapes {shapes}. It must read "
            "outputs by name, and return one value for each row of their first axis."
        )

    def evaluate(self, outputs: Outputs) -> Evaluated:
        trace = _Trace(outputs)
        try:
            value = float(self(trace)[0])
        except _Lacking as lacking:
            return Evaluated(math.nan, list(dict.fromkeys([*self.inputs, *trace, *lacking.args])))
        return Evaluated(value if math.isfinite(value) else math.inf, list(trace))


Computed = Miss | Expression


class _Lacking(KeyError):
    """A formula reads an output that a result does not have."""


class _AnyArray(NDArrayOperatorsMixin):
    """A placeholder for a curve of unknown length. Every operation on it returns itself."""

    def _itself(self, *args: object, **options: object) -> Self:
        return self

    __array_ufunc__ = __array_function__ = __getitem__ = __call__ = _itself
    __iter__ = __bool__ = None  # so that no loop over it is endless

    def __getattr__(self, name: str) -> Self:
        if name.startswith("_"):
            raise AttributeError(name)
        return self


class _Trace(dict[str, Array]):
    """Records the outputs that a formula reads, and gives each as a batch of two equal rows.

    With one row, a function that cannot take a batch would only fail once a model calls it.
    """

    def __init__(self, outputs: Outputs) -> None:
        self.outputs = outputs

    def __missing__(self, name: str) -> Array:
        if (values := as_array(self.outputs.get(name))) is None:
            raise _Lacking(name)
        return self.setdefault(name, np.array([values, values]))


def as_array(output: object) -> Array | None:
    """() for a number and (p,) for a curve; None for a blank or a text."""
    if isinstance(output, Curve):
        return output.values
    return np.array(float(output)) if isinstance(output, int | float) and output == output else None


def shape_of(output: object) -> tuple[int, ...]:
    return output.values.shape if isinstance(output, Curve) else ()


def stacked(outputs: Array, name: str, shape: tuple[int, ...]) -> Array:
    """(n, *shape): one output of these trials, with NaN where it lacks that shape."""
    stack = np.full((len(outputs), *shape), np.nan)
    for row, told in enumerate(outputs):
        if (values := as_array(told.get(name))) is not None and values.shape == shape:
            stack[row] = values
    return stack


def objective_of(key: str, way: Way) -> Computed | None:
    """The computed objective of this entry of `direction`; None for a plain objective."""
    if isinstance(way, Target):
        return Miss(key, way)
    return Expression(key, way) if isinstance(way, Formula) and way.func is not not_stored else None


def direction_to_json(direction: Direction) -> str | Json:
    def stored(way: Way) -> str | Json:
        if isinstance(way, Target):
            return way.to_json()
        return {"formula": way.direction} if isinstance(way, Formula) else way

    if isinstance(direction, str):
        return direction
    return {key: stored(way) for key, way in direction.items()}


def direction_from_json(stored: str | Json, ours: Direction | None = None) -> Direction:
    """A formula has the function of its namesake in `ours`, or else `not_stored`."""
    namesakes = ours if isinstance(ours, Mapping) else {}

    def way(key: str, entry: str | Json) -> Way:
        if isinstance(entry, str):
            return entry
        if "formula" in entry:
            return Formula(getattr(namesakes.get(key), "func", not_stored), entry["formula"])
        return Target((entry["low"], entry["high"]), entry["scale"])

    if isinstance(stored, str):
        return stored
    return {key: way(key, entry) for key, entry in stored.items()}
