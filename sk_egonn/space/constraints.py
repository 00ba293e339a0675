"""Bounds on quantities other than the objective."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .._types import Array, Point
from .labels import is_number


@dataclass(frozen=True)
class Constraint:
    """A bound on a named quantity.

    Parameters
    ----------
    name : str
        The quantity's key in ``tell`` and its column in ``history_``.
    low, high : float, optional
        Bounds, both included. Give one or both, or ``equals``.
    equals : float, optional
        The value that the quantity must take.
    tol : float, default=1e-4
        How far from ``equals`` it may be, in its own units.
    func : callable, optional
        ``func(point)`` computes the quantity cheaply, and no point that breaks the bound is
        asked. Without it, the simulator reports the quantity and a network, NN_g, learns it.

    Examples
    --------
    >>> Constraint("lift", low=0.8).bounds
    (0.8, inf)
    >>> Constraint("total", equals=1, tol=0.5, func=lambda p: p["a"] + p["b"]).bounds
    (0.5, 1.5)
    """

    name: str
    _: KW_ONLY
    low: float | None = None
    high: float | None = None
    equals: float | None = None
    tol: float = 1e-4
    func: Callable[[Any], float] | None = None

    def __post_init__(self) -> None:
        given = [x for x in (self.low, self.high, self.equals, self.tol) if x is not None]
        if not isinstance(self.name, str) or not all(map(is_number, given)):
            raise TypeError(f"{self} needs a string for its name and numbers for its bounds.")
        if (self.equals is None) == (self.low is None and self.high is None):
            raise ValueError(f"Constraint {self.name!r} needs either low and/or high, or equals.")
        low, high = self.bounds
        if not low < high or (math.isinf(low) and math.isinf(high)):
            raise ValueError(
                f"Constraint {self.name!r} needs a finite bound and low < high, or equals with "
                "tol > 0."
            )

    def measure(self, point: Point) -> float:
        """The cheap quantity at a point. An error in `func` says where it arose."""
        try:
            return float(self.func(point))  # type: ignore[misc]
        except Exception as error:
            raise ValueError(
                f"The func of the constraint {self.name!r} failed at {point} with {error!r}. It "
                "must return a number at every point of the space, in every sub-space."
            ) from error

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and highest values that satisfy it."""
        if self.equals is not None:
            return float(self.equals - self.tol), float(self.equals + self.tol)
        low = -math.inf if self.low is None else self.low
        return float(low), float(math.inf if self.high is None else self.high)


def bounds_of(constraints: Sequence[Constraint]) -> Array:
    """Lows and highs, of shape (2, n_constraints)."""
    return np.reshape([constraint.bounds for constraint in constraints], (-1, 2)).T


def within(values: Array, bounds: Array) -> Array:
    """Which rows of `values` meet every bound. NaN meets none."""
    return np.all((values >= bounds[0]) & (values <= bounds[1]), axis=-1)


def within_rounding(values: Array, bounds: Array) -> Array:
    """As `within`, but for the last bits: in floats, 33.3 + 33.4 + 33.3 may exceed 100."""
    return within(values, bounds + 1e-14 * abs(bounds) * [[-1], [1]])
