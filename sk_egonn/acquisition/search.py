"""Searches for the unit rows that are worth most. Each returns a few, best first."""

import numpy as np
from scipy import optimize

from .._types import Array
from ..space.region import Region
from .climbing import Box, Climber
from .worth import Worth

N_CANDIDATES = 128


def multistart(worth: Worth, region: Region, box: Box, rng: np.random.Generator) -> Array:
    """Score uniform rows and perturbed anchors, then climb from the best two of each."""
    uniform = rng.uniform(box.low, box.high, (N_CANDIDATES, len(box.low)))
    starts = np.vstack(
        [_best(worth, region, rows, 2) for rows in (uniform, _perturbed(region, box, 0.5, rng))]
    )
    if not len(starts) or not np.any(box.high > box.low):
        return starts
    space = region.space
    smooth = space.continuous.any() and worth.is_differentiable(starts[:1])
    if smooth:
        climbed = Climber(worth, region, box).climb(starts[np.argsort(-worth(starts))])
        starts = _best(worth, region, np.r_[climbed, starts], 4)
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
