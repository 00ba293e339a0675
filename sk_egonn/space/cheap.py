"""Cheap constraints in the unit cube: measuring them, repairing points, and sampling evenly.

Symbols: a *row* is (n_axes,), and `unit` is (n_rows, n_axes). A row *holds* if it meets every
constraint. The *margin* of a finite bound is side * (quantity - bound), at least 0 where it is met.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .._types import Array
from .constraints import Constraint, bounds_of, within
from .space import Space

DIFFERENCE_STEP = 1e-6  # near the root of the float precision, which balances both errors
CLEARANCE = 1e-9  # how far inside a bound a repair aims, so that rounding leaves it inside
REPAIR_STEPS = 20  # a linear constraint takes one, and one more for each bound that it reaches
DESCENT_SWEEPS = 30  # random changes of each axis, in search of a point that holds
WALK_SWEEPS = 8  # on a 12-simplex, the mean of the sum has settled after five
SHRINKS = 30  # of a chord, after which it is a billionth of the cube


def measure(space: Space, constraints: Sequence[Constraint], codes: Array) -> Array:
    """Each cheap constraint's quantity, of shape (n_rows, n_constraints); NaN for the others."""
    values = np.full((len(codes), len(constraints)), np.nan)
    for column, constraint in enumerate(constraints):
        if constraint.func:
            values[:, column] = [constraint.measure(space.point(row)) for row in codes]
    return values


class CheapConstraints:
    """`codes` turns unit rows into the codes that would be asked, and `free` axes may move."""

    def __init__(
        self,
        space: Space,
        constraints: Sequence[Constraint],
        codes: Callable[[Array], Array],
        free: Array,
    ) -> None:
        self.space, self.codes, self.free = space, codes, free
        self.constraints = [c for c in constraints if c.func]
        self.bounds = bounds_of(self.constraints)
        limits = [
            (column, side, bound, c.equals is not None)
            for column, c in enumerate(self.constraints)
            for side, bound in zip(
                (1, -1), c.bounds if c.equals is None else [c.equals], strict=False
            )
            if math.isfinite(bound)
        ]
        columns, self._sides, self._levels, exact = np.reshape(limits, (-1, 4)).T
        self._columns, self.is_exact = columns.astype(int), exact.astype(bool)

    def __bool__(self) -> bool:
        return bool(self.constraints)

    def _measure(self, unit: Array) -> Array:
        return measure(self.space, self.constraints, self.codes(unit))

    def hold(self, unit: Array) -> Array:
        return within(self._measure(unit), self.bounds)

    def margins(self, row: Array, axes: Array) -> tuple[Array, Array]:
        """The margins at a row, and their Jacobian along the axes of this mask."""
        if not self:
            return np.empty(0), np.empty((0, axes.sum()))
        space = self.space
        sizes = np.where(space.discrete & ~space.in_mixture, 1 / space.levels, DIFFERENCE_STEP)[
            axes
        ]
        sizes *= np.where(row[axes] > 0.5, -1, 1)
        rows = np.tile(row, (len(sizes) + 1, 1))
        rows[1:, axes] += np.diag(sizes)
        codes = self.codes(rows)
        if space.mixtures:  # a partial derivative moves one ingredient alone
            codes = np.where(space.in_mixture & self.free, space.unmixed(rows), codes)
        quantities = measure(space, self.constraints, codes)
        margins = self._sides * (quantities[:, self._columns] - self._levels)
        return margins[0], (margins[1:] - margins[0]).T / sizes

    def repair(self, row: Array) -> Array | None:
        """A nearby row that holds, by Gauss-Newton steps, if one is found."""
        space, active = self.space, self.is_exact.copy()
        movable = self.free & (
            space.continuous if np.any(self.free & space.continuous) else space.ordered
        )
        for _ in range(REPAIR_STEPS):
            axes = movable & ~space.excluded_ingredients(row)
            margins, jacobian = self.margins(row, axes)
            if not np.isfinite(jacobian).all():
                break
            sizes = np.linalg.norm(jacobian, axis=1) + 1e-150
            short = np.where(self.is_exact, -margins / sizes, (CLEARANCE - margins / sizes).clip(0))
            if np.all(abs(short) < CLEARANCE):
                break
            active |= short > 0
            sums = space.sum_gradients(axes)  # which the step must keep
            jacobian = np.r_[(jacobian / sizes[:, None])[active], sums]
            short = np.r_[short[active], np.zeros(len(sums))]
            step = np.linalg.lstsq(jacobian, short)[0]
            jacobian[:, row[axes] == (step > 0)] = 0  # these axes are at a bound, and cannot go on
            moved = row.copy()
            moved[axes] += np.linalg.lstsq(jacobian, short)[0].clip(-1, 1)
            before, row = row, space.unit(self.codes(moved.clip(0, 1)))
            if np.array_equal(row, before):
                break
        return row if self.hold(row[None])[0] else None

    def descend(self, unit: Array, rng: np.random.Generator) -> Array:
        """The rows that a random coordinate search on the total violation makes feasible."""

        def violation(rows: Array) -> Array:
            values = self._measure(rows)
            return np.nan_to_num(abs(values - values.clip(*self.bounds)), nan=np.inf).sum(axis=1)

        unit, broken = unit.copy(), violation(unit)
        for axis in np.tile(np.flatnonzero(self.free), DESCENT_SWEEPS):
            rows = np.flatnonzero(broken)
            tried = unit[rows]
            tried[:, axis] = rng.random(len(rows))
            now = violation(tried)
            kept = now <= broken[rows]
            unit[rows[kept]], broken[rows[kept]] = tried[kept], now[kept]
        return unit[broken == 0]

    def walk(self, unit: Array, rng: np.random.Generator) -> Array:
        """Rows that hold, moved until they are spread evenly over all that does.

        Each step is slice sampling (Neal, 2003) on a chord of the cube: a draw that breaks a
        bound becomes the chord's new end.
        """
        unit, axes = unit.copy(), np.flatnonzero(self.free)
        for axis in np.tile(axes, WALK_SWEEPS):
            directions = np.array([self._direction(row, axis, rng) for row in unit])
            with np.errstate(divide="ignore", invalid="ignore"):
                to_bounds = np.array([-unit, 1 - unit]) / np.where(directions, directions, np.nan)
            low, high = (
                np.nanmax(to_bounds.min(axis=0), axis=1),
                np.nanmin(to_bounds.max(axis=0), axis=1),
            )
            rows = np.arange(len(unit))
            for _ in range(SHRINKS):
                steps = low[rows] + rng.random(len(rows)) * (high - low)[rows]
                tried = self.space.unit(
                    self.codes((unit[rows] + steps[:, None] * directions[rows]).clip(0, 1))
                )
                held = self.hold(tried)
                unit[rows[held]] = tried[held]
                low[rows[steps < 0]], high[rows[steps > 0]] = steps[steps < 0], steps[steps > 0]
                if not len(rows := rows[~held]):
                    break
        return unit

    def _direction(self, row: Array, axis: int, rng: np.random.Generator) -> Array:
        """Along `axis`, and along one more axis for its mixture and each equality, to keep them."""
        moving = np.arange(len(row)) == axis
        direction = moving.astype(float)
        if (mixture := self.space.mixture_of(axis)) is not None:
            partners = mixture.columns[(self.free & ~moving)[mixture.columns]]
            moving[rng.permutation(partners)[:1]] = True
            direction[moving] = np.linalg.svd(self.space.sum_gradients(moving))[2][-1]
        if self.is_exact.any():
            moving[rng.permutation(np.flatnonzero(self.free & ~moving))[: self.is_exact.sum()]] = (
                True
            )
            jacobian = np.nan_to_num(self.margins(row, moving)[1][self.is_exact])
            jacobian = np.r_[jacobian, self.space.sum_gradients(moving)]
            direction[moving] = np.linalg.svd(jacobian)[2][-1]
        return direction
