"""The part of a space that may still be asked: new points that meet the cheap constraints."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from .._types import Array
from .cheap import CheapConstraints
from .constraints import Constraint
from .reading import read_point
from .simplex import NoRecipe, Simplex
from .space import Space

MAX_SCANNED = 100_000  # points of a finite space tried against cheap constraints: about a second
MAX_COMPARED = 2_000  # taken points that a space-filling one keeps away from
N_SPREAD = 32  # candidates for a space-filling point
REPAIRS_A_ROW = 4  # attempts, each of which costs some calls of func an axis


class SpaceExhausted(Exception):
    """Every point of a finite space has been asked or told."""


class NoSuchPoint(ValueError):
    """No point was found that has the fixed values and meets the cheap constraints."""


class Domain:
    """Where a sampler may ask. All rows here are in the unit cube.

    `taken` holds the points that the run already has, and `fixed` the values, by name, that every
    point must have. The other axes that vary are `free`, and `low` and `high` bound a row.
    """

    def __init__(
        self,
        space: Space,
        constraints: Sequence[Constraint],
        taken: Array,
        fixed: Mapping[str, object] | None = None,
    ) -> None:
        self.space = space
        self.constraints = constraints
        self.taken = taken
        self.fixed = fixed or {}
        self._fixed, branches = _fixed_codes(space, self.fixed)
        self.mixtures, self._branches = _held_mixtures(space, self._fixed, branches)
        self._narrowed = space.with_mixtures(self.mixtures) if space.mixtures else space
        self._level_is_free = space.fidelity is not None and np.isnan(
            self._fixed[space.level_column]
        )
        if self._level_is_free:
            self._fixed[space.level_column] = space.rungs[-1]
        self._held = held = ~np.isnan(self._fixed)
        self.free = space.varies & ~held
        self.low, self.high = (np.where(held, space.unit(self._fixed), end) for end in (0.0, 1.0))
        for mixture in self.mixtures:
            ends = np.full((2, space.n_axes), np.nan)
            ends[:, mixture.columns] = mixture.low, mixture.high
            self.low, self.high = np.where(np.isnan(ends), [self.low, self.high], space.unit(ends))
        self.cheap = CheapConstraints(space, constraints, self.codes, self.free)
        self._hash_weights = np.random.default_rng(0).integers(
            2**63, size=space.n_axes, dtype=np.uint64
        )
        self._seen = np.sort(np.append(self._fingerprints(taken), ~np.uint64(0)))

    def codes(self, unit: Array) -> Array:
        """The codes of the nearest points that have the fixed values, at full fidelity."""
        if not self._held.any():
            return self.space.codes(unit)
        count, unit = len(self.space.branches), unit.copy()
        if count > 1:
            places = (self._branches + 0.5) / count
            unit[..., -1] = places[abs(unit[..., -1:] - places).argmin(axis=-1)]
        codes = self._narrowed.codes(unit)
        return np.where(self._held & ~np.isnan(codes), self._fixed, codes)

    def snap(self, unit: Array) -> Array:
        return self.space.unit(self.codes(unit))

    def evenly(self, draws: Array) -> Array:
        """Rows that, once snapped, cover the domain as these draws cover the cube."""
        return self._narrowed.evenly(draws)

    def _fingerprints(self, unit: Array) -> Array:
        """Rows that agree to about twelve digits are one point."""
        digits = np.rint(unit.clip(-1, 2) * 2.0**40).astype(np.int64).view(np.uint64)
        return digits @ (self._hash_weights | np.uint64(1))

    def is_new(self, unit: Array) -> Array:
        prints = self._fingerprints(unit)
        return self._seen[self._seen.searchsorted(prints)] != prints

    def count_among(self, unit: Array, others: Array) -> Array:
        """How many of `others` equal each row."""
        return np.sum(self._fingerprints(unit)[:, None] == self._fingerprints(others), axis=1)

    def admit(self, unit: Array, enough: int) -> Array:
        """Up to `enough` of these rows that may be asked, in order, repaired if too few may."""
        unit = self.snap(unit)
        unit = unit[self.is_new(unit)]
        if not self.cheap:
            return unit[:enough]
        kept, broken = self._partition(unit, enough)
        repaired = map(self.cheap.repair, broken[: REPAIRS_A_ROW * enough])
        kept += itertools.islice((row for row in repaired if row is not None), enough - len(kept))
        unit = np.reshape(kept, (-1, self.space.n_axes))
        return unit[self.is_new(unit)]

    def _partition(self, unit: Array, enough: int) -> tuple[list[Array], list[Array]]:
        """The first rows that hold, and those before them that do not."""
        if self.cheap.is_exact.any() and np.any(self.free & self.space.continuous):
            return [], list(unit)  # an equality is to hold exactly, not within its tolerance
        kept: list[Array] = []
        broken: list[Array] = []
        for row in unit:
            (kept if self.cheap.hold(row[None])[0] else broken).append(row)
            if len(kept) == enough:
                break
        return kept, broken

    def spread(self, unit: Array, count: int, rng: np.random.Generator) -> Array:
        """Up to `count` rows spread evenly over the domain: the first of `unit`, if enough hold."""
        unit = self.snap(unit)
        kept = self._partition(unit, count)[0] if self.cheap else list(unit[:count])
        if len(kept) == count or not self.cheap:
            return np.reshape(kept, (-1, self.space.n_axes))
        anywhere = Domain(self.space, self.constraints, self.taken[:0], self.fixed)
        starts = anywhere.admit(unit, count)
        if not len(starts):
            starts = self.cheap.descend(unit[:N_SPREAD], rng)
        if not len(starts):
            return starts
        return anywhere.admit(self.cheap.walk(starts[np.arange(count) % len(starts)], rng), count)

    def accept(self, row: Array) -> Array | None:
        """The *codes* of a proposal, at the level that it has, if it may be asked."""
        codes, column = self.codes(row), self.space.level_column
        if self._level_is_free:
            rung = abs(self.space.rung_units - row[column]).argmin()
            codes[column] = self.space.rungs[rung]
        return self._if_askable(codes)

    def _if_askable(self, codes: Array) -> Array | None:
        """These *codes* if they may be asked, judged as the user will receive them."""
        space = self.space
        if len(space.branches) > 1:  # where sub-spaces overlap, a point belongs to the first
            codes = read_point(space, space.point(codes))
        return codes if self.is_new(space.unit(codes[None]))[0] and self._holds(codes) else None

    def _holds(self, codes: Array) -> bool:
        point = self.space.point(codes)
        return all(c.bounds[0] <= c.measure(point) <= c.bounds[1] for c in self.cheap.constraints)

    def _first_askable(self, rows: Iterable[Array]) -> Array | None:
        return next((codes for codes in map(self._if_askable, rows) if codes is not None), None)

    def farthest_point(self, rng: np.random.Generator) -> Array:
        """The *codes* of a point that may be asked, far from all taken ones."""
        space = self.space
        for count in (2 * N_SPREAD, 128 * N_SPREAD):
            unit = self.snap(self.evenly(rng.random((count, space.n_axes))))
            unit = self.spread(unit[self.is_new(unit)], N_SPREAD, rng)
            if len(self.taken) and len(unit):
                taken = space.features(self.taken[-MAX_COMPARED:])
                unit = unit[np.argsort(-cdist(space.features(unit), taken).min(axis=1))]
            if (found := self._first_askable(self.codes(unit))) is not None:
                return found
        if not np.any(self.free & space.continuous):
            limit = len(self.taken) + MAX_SCANNED
            unit = self.snap(space.unit(self._narrowed.grid(self.free, limit + 1)))
            rows = (row for row in self.codes(unit[self.is_new(unit)]) if self._holds(row))
            if (found := self._first_askable(rows)) is not None:
                return found
            if len(unit) <= limit and len(self.taken):
                raise self._exhausted()
        if not self.cheap:
            raise self._exhausted()
        raise NoSuchPoint(
            f"Found no point that meets the constraints {[c.name for c in self.cheap.constraints]}"
            f"{f' with {self.fixed}' if self.fixed else ''} and is new, though one may exist. "
            "Check their bounds and their func. If few points meet them, narrow the space, or "
            "list those points as one parameter's choices, such as Categorical([(1, 2), (3, 5)])."
        )

    def _exhausted(self) -> SpaceExhausted:
        having = f" with {self.fixed}" if self.fixed else ""
        return SpaceExhausted(f"No point{having} is left in the space after {len(self.taken)}.")


def some_point(
    space: Space, constraints: Sequence[Constraint], fixed: Mapping[str, object]
) -> Array:
    """The codes of a point with these values that meets the cheap constraints, new or not."""
    anywhere = Domain(space, constraints, np.empty((0, space.n_axes)), fixed)
    return anywhere.farthest_point(np.random.default_rng(0))


def _fixed_codes(space: Space, fixed: Mapping[str, object]) -> tuple[Array, Array]:
    """Codes that are NaN where nothing is fixed, and the sub-spaces that have all those values."""
    codes = np.full(space.n_axes, np.nan)
    for name, value in fixed.items():
        for column in (columns := space.columns_named(name)):
            axis = space.axes[column]
            code = axis.codes([value])
            codes[column] = code.clip(axis.low, axis.high)[0] if axis.holds(code)[0] else np.nan
        if np.isnan(codes[columns]).all():
            raise ValueError(f"{name!r} is {value!r}, but must be {space.axes[columns[0]]}.")
    fits = [all(n in b and not np.isnan(codes[b[n]]) for n in fixed) for b in space.branches]
    if not any(fits):
        raise NoSuchPoint(f"No sub-space has all of {fixed}; fix values that occur together.")
    return codes, np.flatnonzero(fits)


def _held_mixtures(space: Space, fixed: Array, branches: Array) -> tuple[list[Simplex], Array]:
    """What these fixed codes leave open of the mixtures, and the `branches` that can have them."""
    mixtures = []
    for mixture in space.mixtures:
        try:
            if (narrower := mixture.holding(fixed[mixture.columns])) is not None:
                mixtures.append(narrower)
        except NoRecipe as error:
            branches = branches[
                [mixture not in space.mixtures_in(space.branches[b]) for b in branches]
            ]
            if not len(branches):
                raise NoSuchPoint(f"No recipe has the fixed amounts. {error}") from None
    return mixtures, branches
