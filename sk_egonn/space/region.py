"""The part of a space that may still be asked: new points that meet the cheap constraints."""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from .._types import Array
from .constraints import Constraint, bounds_of, within
from .reading import read_point
from .space import Space

MAX_SCANNED = 100_000  # points of a finite space tried against cheap constraints


class SpaceExhausted(Exception):
    """Every point of a finite space has been asked or told."""


class Region:
    """All rows here are in the unit cube. `taken` holds the points that the run already has."""

    def __init__(self, space: Space, constraints: Sequence[Constraint], taken: Array) -> None:
        self.space, self.taken = space, taken
        self.constraints = [c for c in constraints if c.func]
        self.bounds = bounds_of(self.constraints)
        # Each finite bound is a margin, side * (quantity - bound), to keep at or above zero.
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
        self._mixer = np.random.default_rng(0).integers(2**63, size=space.n_axes, dtype=np.uint64)
        self._seen = np.sort(np.append(self._fingerprints(taken), ~np.uint64(0)))

    def _fingerprints(self, unit: Array) -> Array:
        """Rows that agree to about twelve digits are one point."""
        return np.rint(unit * 2.0**40).astype(np.uint64) @ (self._mixer | np.uint64(1))

    def is_new(self, unit: Array) -> Array:
        prints = self._fingerprints(unit)
        return self._seen[self._seen.searchsorted(prints)] != prints

    def count_among(self, unit: Array, others: Array) -> Array:
        """How many of `others` equal each row."""
        return np.sum(self._fingerprints(unit)[:, None] == self._fingerprints(others), axis=1)

    def measure(self, unit: Array) -> Array:
        """The cheap quantities, of shape (n_rows, n_constraints)."""
        return measure(self.space, self.constraints, self.space.codes(unit))

    def holds(self, row: Array) -> bool:
        return bool(within(self.measure(row[None])[0], self.bounds))

    def margins(self, row: Array, free: Array) -> tuple[Array, Array]:
        """The cheap margins at a row, and their Jacobian along the `free` axes."""
        if not self.constraints:
            return np.empty(0), np.empty((0, free.sum()))
        sizes = np.where(self.space.discrete, 1 / self.space.levels, 1e-6)[free]
        sizes *= np.where(row[free] > 0.5, -1, 1)
        rows = np.tile(row, (len(sizes) + 1, 1))
        rows[1:, free] += np.diag(sizes)
        margins = self._sides * (self.measure(rows)[:, self._columns] - self._levels)
        return margins[0], (margins[1:] - margins[0]).T / sizes

    def repair(self, row: Array) -> Array | None:
        """A nearby row that meets the cheap constraints, by Gauss-Newton steps, if one is found."""
        space, active = self.space, self.is_exact.copy()
        free = space.continuous if space.continuous.any() else space.ordered
        for _ in range(20):
            margins, jacobian = self.margins(row, free)
            if not np.isfinite(jacobian).all():
                break
            sizes = np.linalg.norm(jacobian, axis=1) + 1e-150
            short = np.where(self.is_exact, -margins / sizes, (1e-9 - margins / sizes).clip(0))
            if np.all(abs(short) < 1e-9):
                break
            active |= short > 0
            jacobian, short = (jacobian / sizes[:, None])[active], short[active]
            step = np.linalg.lstsq(jacobian, short)[0]
            jacobian[:, row[free] == (step > 0)] = 0  # these axes are pressed against a wall
            moved = row.copy()
            moved[free] += np.linalg.lstsq(jacobian, short)[0].clip(-1, 1)
            before, row = row, space.snap(moved.clip(0, 1))
            if np.array_equal(row, before):
                break
        return row if self.holds(row) else None

    def admit(self, unit: Array, enough: int) -> Array:
        """Up to `enough` of these rows that may be asked, in order, repaired if too few may."""
        unit = self.space.snap(unit)
        unit = unit[self.is_new(unit)]
        if not self.constraints:
            return unit[:enough]
        kept: list[Array] = []
        broken = []
        always_repair = self.is_exact.any() and self.space.continuous.any()
        for row in unit:
            if always_repair or not self.holds(row):
                broken.append(row)
            else:
                kept.append(row)
            if len(kept) == enough:
                break
        repaired = (row for row in map(self.repair, broken[: 4 * enough]) if row is not None)
        kept += itertools.islice(repaired, enough - len(kept))
        unit = np.reshape(kept, (-1, self.space.n_axes))
        return unit[self.is_new(unit)]

    def open_codes(self, codes: Array) -> Array | None:
        """These *codes* if they may be asked, judged as the user will receive them."""
        space = self.space
        if len(space.branches) > 1:  # where sub-spaces overlap, a point belongs to the first
            codes = read_point(space, space.point(codes))
        if not self.is_new(space.unit(codes[None]))[0]:
            return None
        return (
            codes if within(measure(space, self.constraints, codes[None])[0], self.bounds) else None
        )

    def _first_open(self, rows: Iterable[Array]) -> Array | None:
        return next((codes for codes in map(self.open_codes, rows) if codes is not None), None)

    def emptiest(self, rng: np.random.Generator) -> Array:
        """The *codes* of an open point far from all taken ones."""
        space = self.space
        for count in (64, 4096):
            unit = self.admit(rng.random((count, space.n_axes)), 32)
            if len(self.taken) and len(unit):
                gaps = cdist(space.features(unit), space.features(self.taken[-2000:])).min(axis=1)
                unit = unit[np.argsort(-gaps)]
            if (found := self._first_open(space.codes(unit))) is not None:
                return found
        if not space.continuous.any():
            grid = space.grid()
            found = self._first_open(itertools.islice(grid, len(self.taken) + MAX_SCANNED))
            if found is not None:
                return found
        if self.constraints and (space.continuous.any() or not len(self.taken)):
            raise ValueError(
                f"Found no point that meets the constraints {[c.name for c in self.constraints]}. "
                "Check their bounds and their func, or narrow the space to where they hold."
            )
        raise SpaceExhausted(f"No point is left in the space after {len(self.taken)}.")


def measure(space: Space, constraints: Sequence[Constraint], codes: Array) -> Array:
    """Each cheap constraint's quantity at each row of codes; NaN for simulated ones."""
    values = np.full((len(codes), len(constraints)), np.nan)
    for column, constraint in enumerate(constraints):
        if constraint.func:
            values[:, column] = [constraint.func(space.point(row)) for row in codes]
    return values
