"""Expected hypervolume improvement, for independent Gaussian posteriors of m losses.

The region that a front does not dominate is cut into boxes. A new point y gains, in each box
[low, high), the product over the losses of (high - y)⁺ - (low - y)⁺, and the mean of each term is
an expected improvement.
"""

from collections.abc import Sequence
from dataclasses import replace

import moocore
import numpy as np

from .._types import Array
from ..surrogates.warps import Warp
from .criteria import log_ei

MAX_BOXES = 1_500  # past this the smallest are left out, which only understates a gain
MARGIN = 0.5  # of the front's range; with 0.2 its ends were found late


def reference_point(front: Array, losses: Array) -> Array:
    """(m,): beyond the front's worst, so that extending its ends adds volume."""
    worst, typical = front.max(axis=0), np.median(losses, axis=0) - losses.min(axis=0)
    margin = np.maximum(MARGIN * np.ptp(front, axis=0), typical)
    some = np.ptp(losses, axis=0) + 1e-6 * np.where(worst, abs(worst), 1)  # where most are equal
    return worst + np.where(margin > 0, margin, some)


def undominated_boxes(front: Array, reference: Array) -> tuple[Array, Array]:
    """Their lower and upper corners, (k, m) each."""
    floor = front.min(axis=0) - (reference - front.min(axis=0)) / 10  # for judging their sizes
    low, high = np.full((1, len(reference)), -np.inf), reference[None].copy()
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
    """A criterion of warped means and deviations of shape (m, n).

    `warped` (k, m) are the losses achieved. The volume is in the user's units: between two
    neighbouring bounds, a warp is taken to be straight.
    """

    def __init__(self, warped: Array, warps: Sequence[Warp]) -> None:
        warps = [replace(warp, size=1.0) for warp in warps]  # a common factor changes no choice
        losses = np.transpose([warp.undo(x) for warp, x in zip(warps, warped.T, strict=True)])
        front = losses[moocore.is_nondominated(losses)]
        low, high = undominated_boxes(front, reference_point(front, losses))
        self.sides = []  # for each loss: its warped bounds, the slope below each, the boxes' places
        for warp, lows, highs in zip(warps, low.T, high.T, strict=True):
            bounds, places = np.unique(np.c_[lows, highs], return_inverse=True)
            bounds = bounds[1:]  # the first is minus infinity
            slopes = 1 / warp.slope(np.append(bounds[0], bounds[:-1] / 2 + bounds[1:] / 2))
            self.sides.append((warp.apply(bounds), slopes / slopes.max(), places))

    def __call__(self, mean: Array, std: Array) -> Array:
        gains = np.ones(1)
        for (bounds, slopes, places), centre, spread in zip(self.sides, mean, std, strict=True):
            strips = np.diff(np.exp(log_ei(centre, spread, bounds[:, None])), axis=0, prepend=0)
            below = np.zeros((len(bounds) + 1, len(centre)))
            np.cumsum(strips * slopes[:, None], axis=0, out=below[1:])
            gains = gains * (below[places[:, 1]] - below[places[:, 0]])
        return np.log(np.maximum(gains.sum(axis=0), 1e-300))
