"""One outcome at a higher fidelity, estimated from the points that were evaluated at both levels.

Such a point is a *pair*. This module picks and scales the data, and `Discrepancy` models them.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from .._types import Array
from ..networks.data import in_passes
from .discrepancy import Discrepancy
from .extremes import is_usual

SAME_POINT = 1e-9  # of the ranges
MAX_PAIRS = 40  # only the best are used, to bound the time of an ask
N_SPREAD = 12  # the spread is that of the first results, since later ones crowd into one basin
NORMAL_MEDIAN = 0.6745  # the median absolute deviation of a standard normal variable
# The prior of the offset between two levels is a Cauchy distribution. For half of all related
# levels its width is AGREEMENT times the value's size; for any other, it is MISS times as wide.
AGREEMENT, MISS = 0.25, 5


class Estimate(NamedTuple):
    """One outcome at the upper level, at each cheap point, and the log odds of a relation."""

    mean: Array
    std: Array
    log_odds: float


def partners_among(cheap: Array, upper: Array) -> Array:
    """For each `upper` point, the row of the same point in `cheap`, or -1."""
    distances, nearest = KDTree(cheap).query(upper, distance_upper_bound=SAME_POINT)
    return np.where(np.isfinite(distances), nearest, -1)


def spread_of(values: Array) -> float:
    """A standard deviation that is robust to extreme values and to convergence; 0 if all tie."""
    values = values[is_usual(values)]
    if len(values) < 2:
        return 0.0
    deviations = abs(values[:N_SPREAD] - np.median(values[:N_SPREAD]))
    return float(np.median(deviations) / NORMAL_MEDIAN or np.ptp(values))


def estimate_above(X: Array, cheap: Array, rows: Array, upper: Array) -> Estimate:
    """From all the `cheap` values, and the `upper` ones of these `rows`, best first."""
    rows, upper = rows[known := is_usual(upper)], upper[known]
    usual, spread = is_usual(cheap), spread_of(cheap) or spread_of(upper) or 1.0
    # A pair in which the cheap level fails, or ties where the upper one does not, halves the odds.
    n_distinct = len(np.unique(cheap[rows[usual[rows]]]))
    log_odds = -max(len(np.unique(upper)) - n_distinct, 0) * np.log(2)
    if len(rows) and np.isnan(cheap).all():  # an output that the cheap level does not compute
        cheap, usual = np.full(len(X), upper[0]), np.ones(len(X), dtype=bool)
    rows, upper = rows[usual[rows]], upper[usual[rows]] / spread
    mean, std = cheap.copy(), np.zeros(len(X))
    if len(rows):
        model = Discrepancy(X[rows], cheap[rows] / spread, upper)
        inputs = np.c_[X[usual], cheap[usual] / spread]
        mean[usual], std[usual] = in_passes(model.posterior, inputs) * spread
        log_odds += model.log_odds + _log_agreement(cheap[rows[0]] / spread, upper[0])
    return Estimate(mean, std, log_odds)


def _log_agreement(cheap: float, upper: float) -> float:
    """The log Bayes factor from the offset, which one pair already shows."""
    gap = (upper - cheap) / (AGREEMENT * np.hypot(1, cheap))
    cauchy_ratio = MISS * (np.hypot(1, gap / MISS) / np.hypot(1, gap)) ** 2
    return float(np.log((1 + cauchy_ratio) / 2))
