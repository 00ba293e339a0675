"""Monotone maps that make an outcome easier to model, whatever its units and tails.

Shapes: `values` is (n,), and `X` is (n, n_features).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from .._types import Array
from ..networks.data import point_numbers, spread_sample
from ..networks.scaling import Scaling

Roughness = Callable[[Array], Array]  # how hard each column of values is to model, in their units

# Where a warp turns from linear to logarithmic, in median distances from its centre. Sharper ones
# for a loss lost evaluations on the textbook race; a constraint may span many decades.
LOSS_KNEES = (3, 1, 0.3, 0.1)
QUANTITY_KNEES = (*LOSS_KNEES, 0.01, 1e-3, 1e-4)
QUANTITY_HANDICAP = 0.3  # nats a sample by which a warp must win, since a linear fit is crude
# Points this near count as one for that median, or polishing an optimum would sharpen the warp.
CLUSTER, MAX_COUNTED = 0.1, 256
TIE = 1e-6  # nats a sample that count as no gain: two levels are alike under every warp
NO_KNEE = 1e6  # in ranges of the values, where the warp is linear to six digits

LARGEST = np.finfo(float).max

_UNSCALED = Scaling(np.zeros(()), np.ones(()))


@dataclass(frozen=True)
class Warp:
    """Linear within `knee` of `centre` and logarithmic beyond, then standardised.

    It works in multiples of `size`, so that values at the ends of the floats do not overflow.
    """

    centre: float
    knee: float
    ends: tuple[float, float]  # the least and the greatest value seen
    scaling: Scaling = _UNSCALED
    size: float = 1.0

    def apply(self, values: Array) -> Array:
        with np.errstate(over="ignore"):  # a bound may lie far beyond the values
            offsets = (values / self.size - self.centre) / self.knee
        return self.scaling.apply(np.sign(offsets) * np.log1p(abs(offsets)))

    def slope(self, values: Array) -> Array:
        """By a change of one `size`."""
        return 1 / (self.knee + abs(values / self.size - self.centre)) / self.scaling.unit

    def undo(self, warped: Array) -> Array:
        """The inverse. Beyond the values seen it grows at most linearly, along their chord."""
        logs, (low, high) = self.scaling.undo(warped), self.ends
        first, last = self.apply(np.array(self.ends) * self.size)
        with np.errstate(over="ignore"):
            exact = self.centre + self.knee * np.sign(logs) * np.expm1(abs(logs))
            chord = low + (high - low) * ((warped - first) / (last - first or 1))
            values = exact.clip(np.minimum(chord, low), np.maximum(chord, high)) * self.size
        return values.clip(-LARGEST, LARGEST)

    def targets(self, values: Array, means: Array) -> Array:
        """Replicates are warped linearly about their mean, so that the mean stays unbiased."""
        return self.apply(means) + self.slope(means) * (values / self.size - means / self.size)

    def standardising(self, values: Array, means: Array) -> Self:
        return replace(self, scaling=Scaling.standard(self.targets(values, means)))


Chooser = Callable[[Array, Array, Roughness], Warp]  # from X and the values


def replicate_means(X: Array, values: Array) -> Array:
    """For each row, the mean value at its very point."""
    groups = point_numbers(X)
    return np.bincount(groups, values / np.bincount(groups)[groups])[groups]


def size_of(values: Array) -> float:
    """A power of two near the largest magnitude. Dividing by it rounds nothing."""
    return float(np.ldexp(0.5, np.frexp(abs(values).max())[1]))


def _linear(values: Array) -> Warp:
    span = float(np.ptp(values)) or abs(values[0]) or 1.0
    return Warp(values.min(), NO_KNEE * float(span), (values.min(), values.max()))


def linear_warp(X: Array, values: Array, roughness: Roughness) -> Warp:
    """As good as no warp."""
    values = values / (size := size_of(values))
    return replace(_linear(values).standardising(values, values), size=size)


def loss_warp(X: Array, losses: Array, roughness: Roughness) -> Warp:
    """Compress the tail of bad values, as far as makes them easier to model."""
    return _likeliest(X, losses, [np.min], LOSS_KNEES, roughness, TIE)


def quantity_warp(X: Array, values: Array, roughness: Roughness) -> Warp:
    """Compress either tail, if that makes a constrained quantity clearly more linear in X."""
    return _likeliest(X, values, [np.min, np.max], QUANTITY_KNEES, _plane(X), QUANTITY_HANDICAP)


def output_warp(X: Array, values: Array, roughness: Roughness) -> Warp:
    """For a formula's input: the logarithm, if that suits it as well as a `quantity_warp` does.

    Products and ratios are simple in logarithms, and a positive divisor is then never drawn as 0.
    """
    usual = quantity_warp(X, values, roughness)
    scaled = values / usual.size
    if scaled.min() * NO_KNEE <= scaled.max() / NO_KNEE or scaled.min() == scaled.max():
        return usual
    log = Warp(0, scaled.min() / NO_KNEE, usual.ends, size=usual.size).standardising(values, values)
    costs = [
        np.log(_plane(X)(warp.apply(values))) - np.log(warp.slope(values)).mean()
        for warp in (log, usual)
    ]
    return log if costs[0] < costs[1] + QUANTITY_HANDICAP else usual


def _plane(X: Array) -> Roughness:
    """How far values are from being linear in X, or on few rows from being constant."""
    columns = np.c_[np.ones(len(X)), X - X.mean(axis=0)]
    basis = np.linalg.qr(columns if len(X) > X.shape[1] + 4 else columns[:, :1])[0]

    def misfit(warped: Array) -> Array:
        return (warped - basis @ (basis.T @ warped)).std(axis=0) + 1e-9 * warped.std(axis=0)

    return misfit


def _likeliest(
    X: Array,
    values: Array,
    centres: Sequence[Callable[[Array], float]],
    knees: Sequence[float],
    roughness: Roughness,
    handicap: float,
) -> Warp:
    """A warp must beat no warp by `handicap` nats a sample."""
    values = values / (size := size_of(values))
    means, linear = replicate_means(X, values), _linear(values)
    levels, level_of = np.unique(means, return_inverse=True)
    if len(levels) < 3:
        return replace(linear.standardising(values, means), size=size)
    options, rows = [linear], spread_sample(X, means, MAX_COUNTED)
    shares = 1 / np.sum(cdist(X[rows], X[rows]) < CLUSTER, axis=1)
    for centre in (pick(means) for pick in centres):
        gaps, gap = abs(means[rows] - centre), float(np.ptp(means))
        if gaps.any():  # just under a half, so that rounding does not decide a tie
            gap = float(
                np.quantile(gaps, 0.5 - 1e-9, weights=shares * (gaps > 0), method="inverted_cdf")
            )
        options += [Warp(centre, knee * gap, linear.ends) for knee in knees]

    def log_jacobian(warp: Warp) -> float:
        """By the chord between a level's neighbours, since tied values have no density."""
        below, above = np.r_[levels[0], levels[:-1]], np.r_[levels[1:], levels[-1]]
        slopes = np.maximum(warp.apply(above) - warp.apply(below), 1e-300) / (above - below)
        slopes = slopes.clip(*np.sort([warp.slope(below), warp.slope(above)], axis=0))
        return float(np.log(slopes)[level_of].mean())

    targets = np.transpose([warp.targets(values, means) for warp in options])
    costs = np.log(roughness(targets) + 1e-300) - [log_jacobian(warp) for warp in options]
    costs[0] -= handicap
    return replace(options[costs.argmin()].standardising(values, means), size=size)
