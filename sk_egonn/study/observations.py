"""A read-only snapshot of a run as arrays: all that a sampler may know.

Shapes: n trials, a axes of the space, m objectives, c simulated constraints.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import moocore
import numpy as np

from .._types import Array, Json
from .problem import Problem
from .trial import State

HUGE = 1e150  # stands for infinity where values are subtracted and squared


@dataclass(frozen=True)
class Observations:
    """One entry a trial, but for cancelled ones and those of a sub-space that is gone."""

    problem: Problem
    progress: Mapping[int, Mapping[int, float]]  # by trial number, the value at each step
    numbers: Array  # (n,)
    unit: Array  # (n, a)
    outcomes: Array  # (n, len(problem.outcomes)) in the user's units; NaN where unknown
    states: Array  # (n,)
    origins: Array  # (n,)
    allowed: Array  # (n,) inside the space and its cheap constraints
    full: Array  # (n,) at full fidelity
    seconds: Array  # (n,) from ask to tell; NaN where unknown
    outputs: Array  # (n,) each trial's as they were told, by name

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def ok(self) -> Array:
        return self.states == State.OK

    @cached_property
    def failed(self) -> Array:
        return self.states == State.FAILED

    @cached_property
    def pending(self) -> Array:
        return self.states == State.PENDING

    @cached_property
    def stopped(self) -> Array:
        return self.states == State.STOPPED

    @cached_property
    def counted(self) -> Array:
        """The results that count: those at full fidelity. Only they are ranked, or can be best."""
        return self.ok & self.full

    @cached_property
    def low_fidelity(self) -> Array:
        """The other results, which only guide the search."""
        return self.ok & ~self.full

    @cached_property
    def rungs(self) -> Array:
        """(n,): each trial's place among the fidelity levels in use, cheapest first."""
        return self.problem.space.rung_of(self.unit)

    @cached_property
    def losses(self) -> Array:
        """(n, m), where lower is better; NaN where unknown, or where a result does not count."""
        signs = self.problem.signs
        return np.where(self.counted[:, None], self.outcomes[:, : len(signs)] * signs, np.nan)

    @cached_property
    def complete(self) -> Array:
        """The results at full fidelity that have every objective."""
        return np.isnan(self.losses).sum(axis=1) == 0

    @cached_property
    def quantities(self) -> Array:
        """(n, c), what the simulated constraints bound."""
        return self.outcomes[:, self.problem.bounded]

    @cached_property
    def feasible(self) -> Array:
        """Which trials may be called best."""
        (low, high), values = self.problem.bounds, self.quantities
        return self.complete & self.allowed & np.all((values >= low) & (values <= high), axis=1)

    def is_informative(self) -> bool:
        """Whether each objective has two values, and anything could tell places apart."""
        losses = self.losses
        return np.sum(~np.isnan(losses), axis=0).min() > 1 and bool(
            np.any(np.nanmax(losses, axis=0) > np.nanmin(losses, axis=0))
            or self.problem.simulated
            or self.failed.any()
            or self.stopped.any()
        )

    def violations(self) -> Array:
        """(n,): how far each result is from meeting the simulated constraints."""
        return violations(np.where(self.ok[:, None], self.quantities, np.nan), self.problem.bounds)

    def front(self) -> Array:
        """The feasible rows that no other beats in one loss without losing in another."""
        rows = np.flatnonzero(self.feasible)
        return rows[undominated(self.losses[rows])]

    def ranking(self) -> Array:
        """The finished rows, best first: feasible ones by loss or front, the rest by violation."""
        merit = self.losses[:, 0].copy()
        if len(self.problem.objectives) > 1 and self.feasible.any():
            merit[self.feasible] = moocore.pareto_rank(self.losses[self.feasible])
        order = np.lexsort((merit, self.violations(), ~self.feasible, ~self.counted))
        return order[~self.pending[order]]

    def take(self, rows: Array) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in _ARRAYS})

    def on_rung(self, rung: int) -> Self:
        """The trials at one fidelity level, as if that were the full one."""
        own, space = self.take(self.rungs == rung), self.problem.space
        own.unit[:, space.level_column] = space.rung_units[-1]
        return replace(own, full=np.ones(len(own), dtype=bool))

    def followed_by(self, other: Self) -> Self:
        parts = ((name, getattr(self, name), getattr(other, name)) for name in _ARRAYS)
        joined: Json = {name: np.concatenate(pair) for name, *pair in parts}
        return replace(self, **joined)

    def with_pending(self, number: int, unit: Array, origin: str) -> Self:
        """The snapshot once this row has been asked."""
        space, blank = self.problem.space, np.full(len(self.problem.outcomes), np.nan)
        full = space.fidelity is None or unit[space.level_column] == space.rung_units[-1]
        entries: tuple[object, ...] = (
            number,
            unit,
            blank,
            State.PENDING,
            origin,
            True,
            full,
            np.nan,
            {},
        )
        row = zip(_ARRAYS, entries, strict=True)
        longer: Json = {name: np.concatenate([getattr(self, name), [x]]) for name, x in row}
        return replace(self, **longer)


def violations(quantities: Array, bounds: Array) -> Array:
    """(n,). Each excess counts against its typical size, so units do not matter."""
    values, (low, high) = quantities.clip(-HUGE, HUGE), bounds
    excess = np.nan_to_num(np.maximum(low - values, values - high)).clip(0)
    typical = [np.median(column[column > 0]) if column.any() else 1 for column in excess.T]
    return np.log1p(excess / typical).sum(axis=1)


def undominated(losses: Array) -> Array:
    """Which rows of these (n, m) losses no other beats in one without losing in another."""
    if losses.shape[1] == 1 or not len(losses):
        return losses[:, 0] == losses[:, 0].min(initial=np.inf)
    return moocore.is_nondominated(losses, keep_weakly=True)


_ARRAYS = [field.name for field in fields(Observations)][2:]
