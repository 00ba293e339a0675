"""Levenberg-Marquardt steps on predicted residuals, from several starts at once.

A valley of a sum of squares is often too narrow for a gradient to follow. Shapes: s starts, f free
axes, r residuals.
"""

from collections.abc import Callable

import numpy as np

from .._types import Array
from ..space.domain import Domain
from ..surrogates.warps import size_of

N_ITERATIONS = 5
DAMPINGS = 10.0 ** np.arange(-8, 2)  # of the largest curvature; each iteration tries them all
DIFFERENCE_STEP = 1e-6  # of a range

Residuals = Callable[[Array], Array]  # from features (k, n_features) to (k, r)


def linearise(
    residuals: Residuals, domain: Domain, unit: Array, free: Array
) -> tuple[Array, Array]:
    """The residuals (s, r), and their slopes (s, f, r) by the `free` axes."""
    nudges = DIFFERENCE_STEP * np.r_[np.zeros((1, len(free))), np.eye(len(free))[free]]
    rows = (unit[:, None] + nudges).reshape(-1, len(free))
    values = residuals(domain.space.features(rows)).reshape(len(unit), len(nudges), -1)
    return values[:, 0], (values[:, 1:] - values[:, :1]) / DIFFERENCE_STEP


def projectors(domain: Domain, free: Array, can_move: Array) -> Array:
    """(s, f, f): onto the steps that keep each mixture's sum, along the axes that `can_move`."""
    kept = can_move[:, :, None] * np.eye(free.sum())
    if not domain.mixtures:
        return kept
    sums = domain.space.sum_gradients(free) @ kept
    return kept - np.linalg.pinv(sums) @ sums


def least_squares_rows(residuals: Residuals, domain: Domain, starts: Array) -> Array:
    """The starts, and every unit row that is tried on the way down.

    They include strongly damped steps, which the acquisition function may prefer where the
    model's variance is high.
    """
    space = domain.space
    tried = _descend(residuals, domain, starts, domain.free & space.ordered)
    if (domain.free & space.ordered & space.discrete).any():  # refit the reals after rounding
        ends = domain.snap(tried[-1].reshape(len(starts), len(DAMPINGS), -1)[:, 0])
        tried += _descend(residuals, domain, ends, domain.free & space.continuous)
    return np.vstack([starts, *tried])


def _descend(residuals: Residuals, domain: Domain, unit: Array, free: Array) -> list[Array]:
    tried, low, high = [], domain.low[free], domain.high[free]
    for _ in range(N_ITERATIONS if free.any() else 0):
        values, slopes = linearise(residuals, domain, unit, free)
        size = size_of(np.append(values, slopes))  # so that no square overflows
        values, slopes = values[:, :, None] / size, slopes / size
        allowed = projectors(domain, free, np.ones_like(unit[:, free]))
        downhill = -(allowed @ slopes @ values)[..., 0]
        is_stuck = np.where(downhill < 0, unit[:, free] <= low, unit[:, free] >= high)
        slopes = projectors(domain, free, ~is_stuck) @ slopes

        curvatures, axes = np.linalg.eigh(slopes @ slopes.transpose(0, 2, 1))
        gradients = (axes.transpose(0, 2, 1) @ slopes @ values).transpose(0, 2, 1)
        damped = curvatures[:, None] + DAMPINGS[:, None] * curvatures[:, None, -1:] + 1e-300
        rows = np.repeat(unit[:, None], len(DAMPINGS), axis=1)
        rows[..., free] -= (gradients / damped) @ axes.transpose(0, 2, 1)
        rows[..., free] = rows[..., free].clip(low, high)
        tried.append(rows.reshape(-1, len(free)))

        rows = np.concatenate([unit[:, None], rows], axis=1)  # so that no step goes uphill
        found = residuals(domain.space.features(rows.reshape(-1, len(free))))
        norms = np.linalg.norm(found.reshape(*rows.shape[:2], -1) / size, axis=2)
        unit = rows[np.arange(len(rows)), norms.argmin(axis=1)]
    return tried
