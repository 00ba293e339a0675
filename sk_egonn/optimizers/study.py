"""What is being optimised, checked once, and views of the rows recorded about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..space.axes import Choice
from ..space.constraints import Constraint, bounds_of, within
from ..space.space import Space
from .history import Row

COLUMNS = ("value", "status", "feasible", "origin", "ask_seconds", "evaluation_seconds", "message")


@dataclass(frozen=True)
class Observations:
    """A history as arrays, one entry a row: all that a proposer may know."""

    unit: Array
    losses: Array  # lower is better; NaN unless the row is ok
    quantities: Array  # (n_rows, n_simulated_constraints)
    bounds: Array  # (2, n_simulated_constraints)
    feasible: Array
    pending: Array
    origins: list[str]

    @property
    def ok(self) -> Array:
        return ~np.isnan(self.losses)

    def can_teach(self) -> bool:
        """Whether there are two results, and anything that could tell places apart."""
        losses, failures = self.losses[self.ok], ~self.ok & ~self.pending
        return len(losses) > 1 and bool(
            losses.min() < losses.max() or self.bounds.size or failures.any()
        )

    def violations(self) -> Array:
        """Each constraint's excess counts against its typical size, so units do not matter."""
        values = np.nan_to_num(self.quantities, posinf=1e150, neginf=-1e150).clip(-1e150, 1e150)
        excess = (
            np.maximum(self.bounds[0] - values, values - self.bounds[1]).clip(0) * self.ok[:, None]
        )
        typical = [np.median(column[column > 0]) if column.any() else 1 for column in excess.T]
        return np.log1p(excess / typical).sum(axis=1)

    def ranking(self) -> Array:
        """The finished rows, best first: feasible ones by loss, the rest by violation."""
        order = np.lexsort((self.losses, self.violations(), ~self.feasible, ~self.ok))
        return order[~self.pending[order]]


class Study:
    def __init__(self, space: Any, direction: str, constraints: Any) -> None:
        self.space = Space(space)
        self.sign = 1 if direction == "minimize" else -1
        self.constraints = (
            [constraints] if isinstance(constraints, Constraint) else constraints or []
        )
        if not all(isinstance(constraint, Constraint) for constraint in self.constraints):
            raise TypeError(f"constraints must be a list of Constraint; got {constraints!r}.")
        self.simulated = np.array([c.func is None for c in self.constraints], dtype=bool)
        self.bounds = bounds_of(self.constraints)
        names = [*COLUMNS, *self.space.names, *(c.name for c in self.constraints)]
        if len(set(names)) < len(names):
            name = next(name for name in names if names.count(name) > 1)
            raise ValueError(
                f"The name {name!r} is taken: parameters, constraints and {COLUMNS} each need "
                "their own column in history_. Rename it."
            )

    def arrays(self, rows: Sequence[Row]) -> tuple[Array, Array, Array, Array]:
        """The rows' codes, outcomes, statuses and feasibility."""
        codes = np.array([row.codes for row in rows]).reshape(-1, self.space.n_axes)
        outcomes = np.array([row.outcomes for row in rows]).reshape(-1, 1 + len(self.constraints))
        status = np.array([row.status for row in rows], dtype=str)
        return codes, outcomes, status, (status == "ok") & within(outcomes[:, 1:], self.bounds)

    def observe(self, rows: Sequence[Row]) -> Observations:
        codes, outcomes, status, feasible = self.arrays(rows)
        return Observations(
            unit=self.space.unit(codes),
            losses=np.where(status == "ok", self.sign * outcomes[:, 0], np.nan),
            quantities=outcomes[:, 1:][:, self.simulated],
            bounds=self.bounds[:, self.simulated],
            feasible=feasible,
            pending=status == "pending",
            origins=[row.origin for row in rows],
        )

    def frame(self, rows: Sequence[Row]) -> pd.DataFrame:
        codes, outcomes, status, feasible = self.arrays(rows)
        clock = np.array([(r.ask_seconds, r.asked_at, r.told_at) for r in rows], dtype=float)
        ask_seconds, asked_at, told_at = clock.reshape(-1, 3).T
        return pd.DataFrame(
            {name: self._column(name, codes) for name in self.space.names}
            | {"value": outcomes[:, 0]}
            | {c.name: column for c, column in zip(self.constraints, outcomes.T[1:], strict=True)}
            | {
                "status": status,
                "feasible": feasible,
                "origin": [row.origin for row in rows],
                "ask_seconds": ask_seconds,
                "evaluation_seconds": told_at - asked_at,
                "message": [row.message for row in rows],
            }
        )

    def _column(self, name: str, codes: Array) -> pd.Series:
        """A parameter's values; NaN in the rows of sub-spaces that lack it."""
        values = np.full(len(codes), np.nan, dtype=object)
        is_choice = False
        for column in self.space.columns_named(name):
            axis, used = self.space.axes[column], ~np.isnan(codes[:, column])
            values[used] = np.fromiter(map(axis.value, codes[used, column].tolist()), dtype=object)
            is_choice |= isinstance(axis, Choice)
        series = pd.Series(values, dtype=object)
        # Inferring a type for mixed categories would turn 1 into 1.0, and None into NaN.
        return series if is_choice and len(set(map(type, values))) > 1 else series.infer_objects()
