"""The posterior of one outcome, in the user's units, from the surrogate that the search uses."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from .._threads import one_thread
from .._types import Array
from ..networks.data import point_numbers
from ..samplers.repeats import OWN_EFFECT
from ..surrogates.surrogate import Surrogate
from ..surrogates.warps import replicate_means
from .noise import noise_bound
from .validation import Validation

# Gauss-Hermite nodes and weights of a standard normal. The inverse warp grows at most linearly.
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(21)
WEIGHTS /= WEIGHTS.sum()
NEAR_THE_EDGE = 1.5  # a point may be on either side of a cliff, unless one is this much nearer
EXACT = 1e-3  # of the values' deviation: less noise than this is taken for none
MOST_STANDARD_ERRORS = 3  # standard errors by which a measurement may miss the true value


class Estimates(NamedTuple):
    """Of the true value at each result, in warped units."""

    mean: Array
    std: Array


class OutcomePosterior:
    """`rows` are those of the run's snapshot that the surrogate has learned.

    The surrogate models the outcome times `sign`. Where the values have a cliff, `sides` has a
    posterior for each side, and a point is predicted by that of the result nearest to it.
    """

    def __init__(self, surrogate: Surrogate, rows: Array, sign: int = 1) -> None:
        self.surrogate, self.rows, self.sign = surrogate, rows, sign
        self.sides: list[OutcomePosterior] = []

    @cached_property
    def validation(self) -> Validation:
        return Validation(self.surrogate)

    @property
    def widening(self) -> float:
        """Held-out errors never narrow an interval: among crowded results they are too small."""
        return max(self.validation.widening, 1)

    @cached_property
    def _noise_bound(self) -> float:
        return noise_bound(self.surrogate.X, self.surrogate.targets)

    @cached_property
    def _scatter(self) -> float:
        return min(self.surrogate.noise_share(), self._noise_bound)

    @property
    def noise(self) -> float:
        """The deviation of a measurement, as a share of the warped values'; 0 if it is exact."""
        return self._scatter if self._scatter > EXACT else 0.0

    @cached_property
    def estimates(self) -> Estimates:
        """The posterior, with its mean kept within a few standard errors of the measurements.

        A model treats any detail that it cannot fit as noise, and so blurs a sharp optimum. Close
        results that agree bound the true noise. Likewise, each replicate after the first gives a
        point's own mean more weight against a model that may have smoothed it over.
        """
        X, points = self.surrogate.X, point_numbers(self.surrogate.X)
        measured = replicate_means(X, self.surrogate.targets)
        if not self.noise:
            return Estimates(measured, np.full(len(X), self._scatter))
        counts = np.bincount(points)[points]
        error = self._noise_bound / np.sqrt(counts)
        first = np.unique(points, return_index=True)[1]  # so that replicates agree to the last bit
        mean, std = np.array(self.surrogate.belief(X[first], noisy=False))[:, points]
        own = 1 - 1 / (1 + (counts - 1) * OWN_EFFECT**2)
        mean += own * (measured - mean)
        std = np.sqrt((1 - own) * std**2 + own * self.noise**2 / counts)
        leeway = MOST_STANDARD_ERRORS * error
        return Estimates(mean.clip(measured - leeway, measured + leeway), np.minimum(std, error))

    def in_own_units(self, warped: Array) -> Array:
        return self.sign * self.surrogate.warp.undo(warped).clip(self.surrogate.least)

    def quantiles(self, X: Array, z: Array, noisy: bool = True) -> Array:
        """(len(z), n): of a new observation, or of the function, at these normal scores."""
        if self.sides:
            near, far = self._distances(X)
            return np.where(near <= far, *(side.quantiles(X, z, noisy) for side in self.sides))
        with one_thread():
            if not z.any():
                return self.in_own_units(z[:, None] + self.surrogate.mean(X))
            mean, std = self.surrogate.belief(X, noisy)
        return self.in_own_units(mean + self.sign * z[:, None] * self.widening * std)

    def mean(self, X: Array) -> Array:
        """It is the mean where results were replicated or need no warp, and else the median."""
        return self.quantiles(X, np.zeros(1), noisy=False)[0]

    def std(self, X: Array) -> Array:
        """The root mean square distance of a new observation from `mean`."""
        halves = self.quantiles(X, NODES) / 2  # so that no difference overflows
        offsets = halves - halves[len(NODES) // 2]
        unit = np.abs(offsets).max(axis=0) + np.finfo(float).smallest_subnormal
        half_std = unit * np.sqrt(WEIGHTS @ (offsets / unit) ** 2)
        values = np.concatenate([part.surrogate.y for part in self.sides or [self]]) / 2
        if self.sides:
            near, far = np.sort(self._distances(X), axis=0)
            on_edge = far < NEAR_THE_EDGE * near
            half_std = np.where(on_edge, np.maximum(half_std, np.ptp(values) / 2), half_std)
        return 2 * np.minimum(half_std, min(np.ptp(values) or np.inf, np.finfo(float).max / 2))

    def _distances(self, X: Array) -> list[Array]:
        return [KDTree(side.surrogate.X).query(X)[0] for side in self.sides]
