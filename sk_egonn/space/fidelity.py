"""How well a point is evaluated."""

import math
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from .._types import Array
from .axes import Axis, Choice, Range
from .labels import is_number

# The cheap levels that the search uses are those nearest these shares of the full cost. Each
# needs its own results before it is of use, so more levels cost more than they save.
COST_SHARES = (1 / 27, 1 / 5)
N_PROBES = 65  # levels of a range among which they are sought
COST_A_LEVEL = 4.0  # the factor assumed between listed levels until they have been timed


class Fidelity:
    """A dimension that says how well a point is evaluated: a mesh, a number of samples.

    The search uses the cheap levels while they teach enough for their cost. Only results at the
    last level, full fidelity, can be the best.

    Parameters
    ----------
    levels : list or (first, last)
        Listed levels or a range of numbers. The last is full fidelity, so a range of mesh sizes
        runs downwards, as in ``(0.1, 0.01)``.
    cost : list or callable, optional
        One number a listed level, or ``cost(level)``. By default it is learned from the timings.
    name : str, optional
        Its name in a list space.

    Examples
    --------
    >>> Fidelity(["coarse", "fine"], cost=[1, 10]).truth
    'fine'
    """

    def __init__(
        self,
        levels: Sequence[Any],
        cost: Sequence[float] | Callable[[Any], float] | None = None,
        name: str | None = None,
    ) -> None:
        self.is_range = (
            isinstance(levels, tuple) and len(levels) == 2 and all(map(is_number, levels))
        )
        self.levels: Sequence[Any] = levels.tolist() if hasattr(levels, "tolist") else levels
        self.cost, self.name = cost, name
        if isinstance(levels, str) or not len(self.levels):
            raise ValueError(
                f"Fidelity needs a list of levels or a range (first, last); got {levels!r}."
            )
        if not (cost is None or callable(cost)) and (
            self.is_range or np.shape(cost) != (len(levels),)
        ):
            raise ValueError(
                f"cost is {cost!r}; give one number for each listed level, or a function."
            )
        self.truth = self.levels[-1]
        if cost is not None:
            *others, full = map(self.cost_of, self.levels)
            if others and full < min(others):
                raise ValueError(
                    f"The last level, {self.truth!r}, is taken for full fidelity, but it costs "
                    "the least. Order the levels from the cheapest to the most accurate."
                )

    def __repr__(self) -> str:
        return f"Fidelity({self.levels!r})"

    def axis(self, name: str) -> Axis:
        if not self.is_range:
            return Choice(name, self.levels, ordered=True)
        whole = all(isinstance(end, Integral) for end in self.levels)
        low, high = sorted(map(int if whole else float, self.levels))
        return Range(name, low, high, discrete=whole)

    def cost_of(self, level: Any) -> float:
        """As given; else a guess of its share of the full cost."""
        if self.cost is None:
            if all(is_number(x) and x > 0 for x in (level, *self.levels)):
                return float(min(level / self.truth, self.truth / level))
            if self.is_range:
                return COST_A_LEVEL ** (-2 * abs(level - self.truth) / (np.ptp(self.levels) or 1))
            return COST_A_LEVEL ** (self.levels.index(level) + 1 - len(self.levels))
        cost = self.cost(level) if callable(self.cost) else self.cost[self.levels.index(level)]
        if not (is_number(cost) and 0 < cost < math.inf):
            raise ValueError(f"The cost of the level {level!r} is {cost!r}; it must be above 0.")
        return float(cost)

    def probes(self, axis: Axis) -> Array:
        """The codes of the levels among which the rungs are sought."""
        if not self.is_range:
            return np.arange(axis.high + 1.0)
        spacing: Any = np.geomspace if axis.low > 0 else np.linspace
        codes: Array = spacing(*self.levels, N_PROBES)
        return (codes.round() if axis.discrete else codes).clip(axis.low, axis.high)

    def rungs(self, axis: Axis) -> Array:
        """The codes of the levels that the search uses, from the cheapest to full fidelity."""
        codes = self.probes(axis)
        logs = np.log([self.cost_of(level) for level in axis.values(codes)])
        cheap = np.flatnonzero((logs < logs[-1]) & (codes != codes[-1]))
        if len(cheap) > len(COST_SHARES):
            misses = abs(logs[cheap] - logs[-1] - np.log(COST_SHARES)[:, None])
            cheap = np.unique(cheap[misses.argmin(axis=1)])
        return np.r_[codes[cheap[np.argsort(logs[cheap])]], axis.codes([self.truth])]
