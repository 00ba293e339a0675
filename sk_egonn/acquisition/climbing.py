"""Gradient ascent of an acquisition function along the ordered axes, with integers relaxed.

The optimisers see the search box scaled to the unit cube.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import optimize

from .._types import Array
from ..space.domain import Domain
from .function import AcquisitionFunction

# Of one unit row: values, and their Jacobian along the ordered axes.
Linearised = Callable[[Array], tuple[Array, Array]]

N_STEPS = 7  # of a climb. Twice as many save no evaluations, and take a third more time


class Box(NamedTuple):
    """The bounds of a search, and good rows (`anchors`) that it perturbs for starting points."""

    low: Array
    high: Array
    anchors: Array

    @classmethod
    def within(cls, domain: Domain, anchors: Array, low: Any = 0, high: Any = 1) -> Self:
        low, high = (np.clip(end, domain.low, domain.high) for end in (low, high))
        return cls(low, high, anchors.clip(low, high))


class Climber:
    def __init__(self, acquisition: AcquisitionFunction, domain: Domain, box: Box) -> None:
        self.acquisition, self.domain, self.free = acquisition, domain, domain.space.ordered
        self.low = box.low[self.free]
        self.span = (box.high - box.low)[self.free]

    def climb(self, starts: Array) -> Array:
        """Rows with, as a rule, higher acquisition values than `starts`, which come best first."""
        if self.acquisition.boundaries and self.acquisition.loss:
            # Where the constraints are well known, the acquisition function is a narrow ridge, on
            # which L-BFGS is slow. SLSQP on the predicted loss and constraints follows that ridge.
            means = functools.partial(self.acquisition.linearised, self.acquisition.loss)
            starts = np.r_[self._constrained(means, starts[0], N_STEPS), starts[:3]]
        if not (self.domain.cheap or self.domain.mixtures):
            return self._together(starts, N_STEPS)

        def cost(row: Array) -> tuple[Array, Array]:
            value, gradient = self.acquisition.with_gradient(row[None])
            return -value, -gradient

        return np.vstack([self._constrained(cost, row, 10) for row in starts[:2]])

    def _flat(self, rows: Array) -> Array:
        return ((rows[:, self.free] - self.low) / np.maximum(self.span, 1e-300)).ravel().clip(0, 1)

    def _rows(self, flat: Array, starts: Array) -> Array:
        rows = starts.copy()
        if np.isfinite(flat).all():
            rows[:, self.free] = (self.low + self.span * flat.reshape(len(rows), -1)).clip(0, 1)
        return rows

    def _together(self, starts: Array, budget: int) -> Array:
        """One L-BFGS run on the sum over all starts, so that each step is one batch."""

        def cost(flat: Array) -> tuple[float, Array]:
            values, gradients = self.acquisition.with_gradient(self._rows(flat, starts))
            return -values.sum(), -(gradients * self.span).ravel()

        settings = {"bounds": optimize.Bounds(0, 1), "options": {"maxfun": budget, "ftol": 1e-5}}
        found = optimize.minimize(cost, self._flat(starts), (), "L-BFGS-B", True, **settings)
        return self._rows(found.x, starts)

    def _sums(self, start: Array, is_excluded: Array) -> list[optimize.LinearConstraint]:
        """On the flat coordinates: the mixtures' sums stay as they are at `start`."""
        gradients = self.domain.space.sum_gradients(self.free)
        slopes = gradients * self.span * ~is_excluded
        sums = gradients @ (start[self.free] - self.low)
        return [
            optimize.LinearConstraint(slope / size, total / size, total / size)
            for slope, total in zip(slopes, sums, strict=True)
            if (size := np.linalg.norm(slope)) > 0
        ]

    def _constrained(self, model: Linearised, start: Array, budget: int) -> Array:
        """Minimise the model's first value, keeping its others and the cheap margins at least 0.

        Each mixture keeps its sum, and gains no ingredient beyond `max_used`.
        """
        domain, starts = self.domain, start[None]

        @functools.lru_cache(maxsize=1)
        def linearise(flat: bytes) -> tuple[Array, Array]:
            row = self._rows(np.frombuffer(flat), starts)[0]
            values, jacobians = zip(model(row), domain.cheap.margins(row, self.free), strict=True)
            # SLSQP silently misreads a gradient whose entries are not adjacent in memory.
            return np.concatenate(values), np.ascontiguousarray(np.vstack(jacobians) * self.span)

        flat = self._flat(starts)
        sizes = np.linalg.norm(linearise(flat.tobytes())[1], axis=1) + 1e-300
        equal = np.append(
            np.zeros(len(sizes) - len(domain.cheap.is_exact), dtype=bool), domain.cheap.is_exact
        )

        def part(rows: Any) -> dict[str, Any]:
            return {
                "fun": lambda x: (linearise(x.tobytes())[0] / sizes)[rows],
                "jac": lambda x: (linearise(x.tobytes())[1] / sizes[:, None])[rows],
            }

        kinds = {"eq": np.flatnonzero(equal), "ineq": np.flatnonzero(~equal)[1:]}
        limits = [{"type": kind, **part(rows)} for kind, rows in kinds.items() if len(rows)]
        is_excluded = domain.space.excluded_ingredients(start)[self.free]
        found = optimize.minimize(
            x0=flat,
            **part(0),
            method="SLSQP",
            bounds=optimize.Bounds(0, np.where(is_excluded, 0.0, 1.0)),
            constraints=limits + self._sums(start, is_excluded),
            options={"maxiter": budget, "ftol": 1e-6},
        )
        return self._rows(found.x, starts)
