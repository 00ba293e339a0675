"""Searches for the unit rows that are worth most. Each returns a few, best first."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from .._types import Array
from ..space.region import Region
from .worth import Worth

N_CANDIDATES = 128


class Box(NamedTuple):
    """Where to search, and good rows to look around."""

    low: Array
    high: Array
    anchors: Array


def multistart(worth: Worth, region: Region, box: Box, rng: np.random.Generator) -> Array:
    """Score uniform rows and perturbed anchors, then climb from the best two of each."""
    uniform = rng.uniform(box.low, box.high, (N_CANDIDATES, len(box.low)))
    starts = np.vstack(
        [_best(worth, region, rows, 2) for rows in (uniform, _perturbed(region, box, 0.5, rng))]
    )
    if not len(starts):
        return starts
    space = region.space
    if not np.any(box.high > box.low):
        return starts
    smooth = space.continuous.any() and worth.is_differentiable(starts[:1])
    if smooth:
        starts = _best(worth, region, np.r_[_climb(worth, region, box, starts), starts], 4)
    if not smooth or (space.varies & space.discrete).any():
        for reach in (0.2, 0.05) if smooth else (0.3, 0.1, 0.03, 0.01, 0.003):
            nearby = _perturbed(region, box._replace(anchors=starts), reach, rng)
            starts = _best(worth, region, np.r_[starts, nearby], 4)
    return starts


def evolution(worth: Worth, region: Region, box: Box, rng: np.random.Generator) -> Array:
    """Differential evolution, as in the paper."""
    found = optimize.differential_evolution(
        lambda columns: np.minimum(-worth(region.space.snap(columns.T)), 1e100),
        optimize.Bounds(box.low, box.high),
        maxiter=100,
        tol=0,
        atol=1e-3,
        polish=False,
        updating="deferred",
        vectorized=True,
        rng=rng,
    )
    return _best(worth, region, found.population, 4)


SEARCHES = {"multistart": multistart, "differential-evolution": evolution}


def _best(worth: Worth, region: Region, rows: Array, count: int) -> Array:
    """The rows worth most among those that may be asked."""
    rows = region.space.snap(rows)
    rows = rows[np.argsort(-worth(rows), kind="stable")]
    if not region.constraints:
        return rows[region.is_new(rows)][:count]
    rows = region.admit(rows, 2 * count)  # a repair changes a row's worth
    return rows[np.argsort(-worth(rows))[:count]] if len(rows) else rows


def _perturbed(region: Region, box: Box, reach: float, rng: np.random.Generator) -> Array:
    """Anchors moved along all axes or about two, by steps from `reach` down to 1/150 of it."""
    space, n = region.space, N_CANDIDATES
    shape, axes = (n, space.n_axes), np.flatnonzero(space.varies)
    everywhere = (rng.random((n, 1)) < 0.5) & space.continuous
    moved = everywhere | (rng.random(shape) < 1 / len(axes))
    moved[np.arange(n), rng.choice(axes, n)] = True
    sizes = (box.high - box.low) * reach * 10 ** rng.uniform(-2.2, 0, (n, 1))
    steps = np.maximum(sizes, 1 / space.levels) * rng.standard_normal(shape)
    rows = box.anchors[rng.integers(len(box.anchors), size=n)]
    elsewhere = np.where(space.ordered, rows + steps, rng.random(shape))
    return np.where(moved, elsewhere, rows).clip(box.low, box.high)


def _climb(worth: Worth, region: Region, box: Box, starts: Array) -> Array:
    """Follow the gradient along the ordered axes, integers relaxed, in the box's own units."""
    free = region.space.ordered
    low, span = box.low[free], np.maximum(box.high - box.low, 1e-300)[free]

    def rows_at(flat: Array, rows: Array) -> Array:
        rows = rows.copy()
        rows[:, free] = (low + span * flat.reshape(len(rows), -1)).clip(0, 1)
        return rows

    def cost(flat: Array, rows: Array, unit: float = 1) -> tuple[float, Array]:
        values, gradients = worth.with_gradient(rows_at(flat, rows))
        return -values.sum() / unit, -(gradients * span).ravel() / unit

    def descend(rows: Array, **settings: object) -> Array:
        flat = ((rows[:, free] - low) / span).ravel().clip(0, 1)
        unit = max(np.linalg.norm(cost(flat, rows)[1]), 1) if "constraints" in settings else 1
        found = optimize.minimize(
            cost, flat, (rows, unit), jac=True, bounds=optimize.Bounds(0, 1), **settings
        )
        return rows_at(found.x, rows) if np.isfinite(found.x).all() else rows

    if not region.constraints:
        # All starts climb in one batch. Constraints make narrow ridges, which take longer.
        budget = 8 if len(worth.terms) == 1 else 40
        return descend(starts, method="L-BFGS-B", options={"maxfun": budget, "ftol": 1e-5})

    def limits(row: Array) -> list[optimize.NonlinearConstraint]:
        lower, upper = region.targets
        return [
            optimize.NonlinearConstraint(
                lambda flat, kind=kind: region.measure(rows_at(flat, row))[0, kind],
                lower[kind],
                upper[kind],
                lambda flat, kind=kind: region.slopes(rows_at(flat, row)[0], free)[1][kind] * span,
            )
            for kind in (region.is_equality, ~region.is_equality)
            if kind.any()
        ]

    options = {"maxiter": 30, "ftol": 1e-7}
    rows = starts[np.argsort(-worth(starts))[:2], None]
    return np.vstack(
        [descend(r, method="SLSQP", constraints=limits(r), options=options) for r in rows]
    )
