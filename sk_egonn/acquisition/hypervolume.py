"""Expected gain in hypervolume, for independent Gaussian beliefs about m losses.

The region that a front does not dominate is cut into boxes. A new point y gains, in each box
[low, high), the product over the losses of (high - y)⁺ - (low - y)⁺, and the mean of each term is
an expected improvement.
"""

import moocore
import numpy as np

from .._tune import T
from .._types import Array
from .criteria import log_ei

MAX_BOXES = 1_500  # past this the smallest are left out, which only understates a gain
FAR_BELOW = 1e3  # in deviations: stands for minus infinity


def reference_point(front: Array, losses: Array) -> Array:
    """(m,): beyond the front's worst, so that its ends are worth extending."""
    worst = front.max(axis=0)
    return worst + np.maximum(T.ref * np.ptp(front, axis=0), T.ref2 * np.ptp(losses, axis=0)) + 1e-9


def undominated_boxes(front: Array, reference: Array) -> tuple[Array, Array]:
    """Their lower and upper corners, (k, m) each."""
    floor = front.min(axis=0) - (reference - front.min(axis=0)) / 10  # for judging their sizes
    low, high = np.full((1, len(reference)), -FAR_BELOW), reference[None].copy()
    for point in front[np.argsort(front[:, 0])]:
        hit = np.all(point < high, axis=1)
        lows, highs, (rest_low, rest_high) = [low[~hit]], [high[~hit]], (low[hit], high[hit])
        for j, bound in enumerate(point):  # peel off what is better than the point in loss j
            better = rest_low[:, j] < bound
            lows.append(rest_low[better])
            highs.append(rest_high[better])
            highs[-1][:, j] = bound
            rest_low[better, j] = bound
        low, high = np.concatenate(lows), np.concatenate(highs)
        if len(low) > MAX_BOXES:
            kept = np.argsort(-np.prod(high - np.maximum(low, floor), axis=1))[:MAX_BOXES]
            low, high = low[kept], high[kept]
    return low, high


class LogHypervolumeGain:
    """A criterion of means and deviations of shape (m, n). `losses` (k, m) are those achieved."""

    def __init__(self, losses: Array, warps=None) -> None:
        front = losses[moocore.is_nondominated(losses)]
        low, high = undominated_boxes(front, reference_point(front, losses))
        # For each loss: its distinct bounds, and the boxes' places among them.
        self.sides = [
            np.unique(np.c_[a, b], return_inverse=True) for a, b in zip(low.T, high.T, strict=True)
        ]
        self.scale = np.ones(len(low))
        if T.raw_hv and warps:
            for warp, a, b in zip(warps, low.T, high.T):
                a = np.maximum(a, b - 0.5)
                self.scale *= (warp.undo(b) - warp.undo(a)) / (b - a + 1e-12) / (
                    np.ptp(warp.ends) or 1
                ) + 1e-12

    def __call__(self, mean: Array, std: Array) -> Array:
        gains = np.tile(self.scale[:, None], mean.shape[1])
        for (bounds, places), centre, spread in zip(self.sides, mean, std, strict=True):
            below = np.exp(log_ei(centre, spread, bounds[:, None]))
            gains *= below[places[:, 1]] - below[places[:, 0]]
        return np.log(np.maximum(gains.sum(axis=0), 1e-300))
