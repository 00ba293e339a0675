"""From a point's value at a cheap level to its value at a higher one (Kennedy and O'Hagan, 2000).

    upper(x) = offset + scale * ((1 + drift(x)) * cheap(x) + size * (smooth(x) + noise))

`drift` and `smooth` are Gaussian processes. The data are *pairs*: points with a result at both
levels. There are too few to fit hyperparameters to, so a grid of hypotheses is averaged over.

Shapes: h hypotheses, p pairs after the first, q points to predict, s scales.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

from .._types import Array, Posterior

# The grid. Values are in spreads of the cheap level, and lengths in distances between two random
# points. It runs from a level that is nearly exact to one whose error exceeds its own variation.
SIZES = np.geomspace(0.02, 2, 5)
LENGTHS = 0.5, 1.5, 100.0  # the last makes `smooth` a plane
NOISES = 0.003, 0.1, 1.0
DRIFTS = 0.0, 0.3
LOG_SCALES = np.linspace(-20, 20, 161)
SCALE_ERROR = 0.25  # the standard deviation of a scale about its grid point: the grid's spacing
# Widths of the Cauchy prior of the log scale: a related level tends to share the upper one's units.
RELATED_WIDTH, UNRELATED_WIDTH = 0.5, 2.0
JITTER = 1e-9  # of the covariance's diagonal


class Hypotheses(NamedTuple):
    """Each field is (h,). A `slope` of 0 says that the cheap level tells nothing."""

    slope: Array
    size: Array
    length: Array  # an index into LENGTHS
    noise: Array
    drift: Array

    @classmethod
    def grid(cls) -> "Hypotheses":
        lengths = range(len(LENGTHS))
        related = itertools.product([1], SIZES, lengths, NOISES, DRIFTS)
        unrelated = itertools.product([0], [1], lengths, NOISES, [0])
        return cls(*map(np.array, zip(*related, *unrelated, strict=True)))


class Discrepancy:
    """Fitted to the features `X` of the pairs and to their two values.

    Everything is measured from the first pair, which removes the offset. `log_odds` is the log
    Bayes factor for the levels' being related. Predictions take for granted that they are.
    """

    def __init__(self, X: Array, cheap: Array, upper: Array) -> None:
        self.X, self.cheap, self.upper = X, cheap, upper
        self.hypotheses = grid = Hypotheses.grid()
        rises, identity = upper[1:] - upper[0], np.eye(len(X) - 1)
        trends = np.outer(grid.slope, cheap[1:] - cheap[0])
        covariance = self._covariances(X[1:], cheap[1:])[0]
        covariance += np.multiply.outer((grid.size * grid.noise) ** 2, identity)
        precision = np.linalg.inv(covariance * (1 + JITTER * identity))

        residuals = rises / np.exp(LOG_SCALES)[:, None] - trends[:, None]  # (h, s, p)
        solved = residuals @ precision
        log_joint = (
            _log_scale_prior(grid.slope)
            + (np.linalg.slogdet(precision)[1][:, None] - np.sum(solved * residuals, axis=2)) / 2
            - len(rises) * LOG_SCALES
        )
        evidence, is_related = special.logsumexp(log_joint, axis=1), grid.slope == 1
        self.log_odds = _log_mean(evidence[is_related]) - _log_mean(evidence[~is_related])

        weights = special.softmax(np.where(is_related, evidence, -np.inf))
        kept = np.flatnonzero(weights > weights.max() / len(weights))
        likeliest = log_joint[kept].argmax(axis=1)
        self.hypotheses = Hypotheses(*(part[kept] for part in grid))
        self.weights, self.precision = weights[kept] / weights[kept].sum(), precision[kept]
        self.scales, self.solved = np.exp(LOG_SCALES[likeliest, None]), solved[kept, likeliest]

    def posterior(self, inputs: Array) -> Posterior:
        """The upper value of each row, which holds a point's features and then its cheap value."""
        X, cheap = inputs[:, :-1], inputs[:, -1]
        covariance, variance = self._covariances(X, cheap)
        trends = cheap - self.cheap[0] + np.einsum("hqp,hp->hq", covariance, self.solved)
        explained = np.sum(covariance @ self.precision * covariance, axis=2)
        means, variances = self.scales * trends, self.scales**2 * (variance - explained).clip(0)
        mean = self.weights @ means
        std = np.sqrt(self.weights @ (variances + (means - mean) ** 2))
        return Posterior(self.upper[0] + mean, std)

    def _covariances(self, X: Array, cheap: Array) -> tuple[Array, Array]:
        """Before scaling: (h, q, p) with the pairs, and (h, q) of each point with itself."""
        slope, size, length, noise, drift = (part[:, None, None] for part in self.hypotheses)
        distances = cdist(np.r_[self.X[:1], X], self.X) / np.sqrt(X.shape[1] / 6)
        variogram = np.array([_variogram(distances, each) for each in LENGTHS])[length.ravel()]
        to_first, of_pairs = variogram[:, 1:, :1], variogram[:, :1, 1:]
        rises, pairs_rises = (cheap - self.cheap[0])[:, None], self.cheap[1:] - self.cheap[0]

        error = to_first + of_pairs - variogram[:, 1:, 1:] + noise**2
        rate = slope * SCALE_ERROR**2 + drift**2 * _matern(distances[1:, 1:])
        covariance = size**2 * error + rises * pairs_rises * rate
        variance = 2 * size**2 * (to_first + noise**2) + rises**2 * (SCALE_ERROR**2 + drift**2)
        return covariance, variance[:, :, 0]


def _matern(distances: Array) -> Array:
    scaled = np.sqrt(5) * distances
    return (1 + scaled + scaled**2 / 3) * np.exp(-scaled)


def _variogram(distances: Array, length: float) -> Array:
    """Half the variance of a difference. That variance is 1 between two random points."""
    return (1 - _matern(distances / length)) / (1 - _matern(np.array(1 / length))) / 2


def _log_scale_prior(slopes: Array) -> Array:
    widths = np.where(slopes, RELATED_WIDTH, UNRELATED_WIDTH)[:, None]
    return special.log_softmax(-np.log1p((LOG_SCALES / widths) ** 2), axis=1)


def _log_mean(logs: Array) -> float:
    return float(special.logsumexp(logs) - np.log(len(logs)))
