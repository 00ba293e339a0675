"""Numbers that are asked on a grid, and may be told anywhere in their range."""

import functools
import math
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral
from typing import Any

import numpy as np

from .._types import Array, Json
from .axes import Range
from .labels import is_number

MAX_STEPS = 10**9  # across a range; finer ones would be taken for one point
ON_GRID = 1e-6  # of a step: how far float error may move a number off its grid
MAX_DENOMINATOR = 10**6  # of a step that is read as a fraction, as 1/3 is
MOST_OVERSHOOT = 0.05  # of a range: how far past an end step a result may lie, if steps are long


class Steps:
    """Numbers that are asked in steps. Any number in the range can be told, and can be the best.

    So can one that misses the first or last step by up to half a step, and 5% of the range.

    Parameters
    ----------
    low, high : float
        The bounds, both included. The grid starts at `low`.
    step : float
        If it and `low` are integers, so are the asked values.
    name : str, optional
        Its name in a list space.

    Examples
    --------
    >>> Steps(60, 120, 5)
    Steps(60, 120, 5)
    """

    def __init__(self, low: float, high: float, step: float, name: str | None = None) -> None:
        self.low, self.high, self.step, self.name = low, high, step, name
        if not all(is_number(number) and math.isfinite(number) for number in (low, high, step)):
            raise ValueError(f"{self} needs three finite numbers: low, high and step.")
        if low > high or step <= 0:
            raise ValueError(f"{self} needs the lower bound first, and a step above 0.")
        if low < high and count_steps(high - low, step) < 1:
            raise ValueError(f"{self} has a step longer than its range; give low, high, step.")
        if high - low > MAX_STEPS * step:
            raise ValueError(f"{self} has over {MAX_STEPS:,} steps; write (low, high) instead.")

    def __repr__(self) -> str:
        return f"Steps({self.low!r}, {self.high!r}, {self.step!r})"

    def axis(self, name: str) -> "SteppedRange":
        return SteppedRange(name, builtin(self.low), builtin(self.high), step=builtin(self.step))


@dataclass(frozen=True)
class SteppedRange(Range):
    """Results may lie anywhere in the range. Only the asked values keep to the `step`."""

    step: float = 0

    @property
    def spacing(self) -> float:
        return self.step

    @property
    def last(self) -> float:
        """The highest number on the grid."""
        return float(self.nearest(np.array(self.high)))

    @property
    def told_bounds(self) -> tuple[float, float]:
        """The range of results. An oven that is set to its last step may run a little above it."""
        slack = min(self.step / 2, MOST_OVERSHOOT * (self.high - self.low))
        floor = self.low - slack
        return max(floor, 0) if self.low >= 0 else floor, max(self.high, self.last + slack)

    def holds(self, codes: Array) -> Array:
        floor, ceiling = self.told_bounds
        return super().holds(codes) | ((codes >= floor) & (codes <= ceiling))

    def nearest(self, codes: Array) -> Array:
        counts = np.rint((codes - self.low) / self.step)
        counts = counts.clip(0, count_steps(self.high - self.low, self.step))
        return after_steps(counts, self.step, self.low).clip(self.low, self.high)

    def values(self, codes: Array) -> list[Any]:
        return [self.value(code) for code in codes.tolist()]

    to_plain = values

    def value(self, code: float) -> float:
        is_whole = isinstance(self.step, int) and isinstance(self.low, int) and self.step > 0
        return int(code) if is_whole and float(code).is_integer() else float(code)

    def description(self) -> Json:
        return {"kind": "steps", "low": self.low, "high": self.high, "step": self.step}


def builtin(number: float) -> float:
    """Python's own int or float, which storage can hold."""
    return int(number) if isinstance(number, Integral) else float(number)


def count_steps(length: Any, step: float) -> Any:
    """The whole steps that fit in a length."""
    return np.floor(length / step + ON_GRID)


def after_steps(counts: Array, step: float, start: float = 0) -> Array:
    """start + counts * step, worked out in fractions so that three steps of 0.1 are 0.3."""
    first, stride, denominator = _over_one_denominator(start, step)
    return (first + counts * stride) / denominator


@functools.lru_cache(maxsize=1024)
def _over_one_denominator(start: float, step: float) -> tuple[float, float, float]:
    first, stride = _fraction(start), _fraction(step)
    denominator = math.lcm(first.denominator, stride.denominator)
    return float(first * denominator), float(stride * denominator), float(denominator)


def _fraction(number: float) -> Fraction:
    simple = Fraction(number).limit_denominator(MAX_DENOMINATOR)
    return simple if float(simple) == number else Fraction(repr(number))
