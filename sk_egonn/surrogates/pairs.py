"""One outcome at a higher fidelity, estimated from the points that were evaluated at both levels.

Such a point is a *pair*. This module picks and scales the data, and `Discrepancy` models them.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from .._types import Array
from ..networks.data import in_passes
from .discrepancy import Discrepancy
from .extremes import beyond_cliff

SAME_POINT = 1e-9  # of the ranges
MAX_PAIRS = 40  # the best ones, which bounds the time of an ask
N_SPREAD = 12  # first results, whose spread is still that of the space and not of one basin
NORMAL_MEDIAN = 0.6745  # the median absolute deviation of a standard normal variable
# Two values agree within this share of their size. Half of all related levels are taken to agree
# with the level above, and an unrelated one to miss it by so many times as much.
AGREEMENT, MISS = 0.25, 5


class Estimate(NamedTuple):
    """Of one outcome."""

    mean: Array
    std: Array
    log_odds: float


def partners_among(cheap: Array, dear: Array) -> Array:
    """For each `dear` point, the row of the same point in `cheap`, or -1."""
    distances, nearest = KDTree(cheap).query(dear, distance_upper_bound=SAME_POINT)
    return np.where(np.isfinite(distances), nearest, -1)


def spread_of(values: Array) -> float:
    """A deviation that neither extreme values nor convergence changes; 0 if none differ."""
    values = values[_is_usual(values)]
    if len(values) < 2:
        return 0.0
    deviations = abs(values[:N_SPREAD] - np.median(values[:N_SPREAD]))
    return float(np.median(deviations) / NORMAL_MEDIAN or np.ptp(values))


def _is_usual(values: Array) -> Array:
    return np.isfinite(values) & ~beyond_cliff(values) & ~beyond_cliff(-values)


def estimate_above(X: Array, cheap: Array, rows: Array, dear: Array) -> Estimate:
    """From all the `cheap` values, and the `dear` ones of these `rows`, best first."""
    rows, dear = rows[known := _is_usual(dear)], dear[known]
    usual, spread = _is_usual(cheap), spread_of(cheap) or spread_of(dear) or 1.0
    # A pair in which the cheap level fails, or ties where the dear one does not, halves the odds.
    n_blind = max(len(np.unique(dear)) - len(np.unique(cheap[rows[usual[rows]]])), 0)
    log_odds = -n_blind * np.log(2)
    if len(rows) and np.isnan(cheap).all():  # an output that the cheap level does not compute
        cheap, usual = np.full(len(X), dear[0]), np.ones(len(X), dtype=bool)
    rows, dear = rows[usual[rows]], dear[usual[rows]] / spread
    mean, std = cheap.copy(), np.zeros(len(X))
    if len(rows):
        model = Discrepancy(X[rows], cheap[rows] / spread, dear)
        inputs = np.c_[X[usual], cheap[usual] / spread]
        mean[usual], std[usual] = in_passes(model.posterior, inputs) * spread
        log_odds += model.log_odds + _log_agreement(cheap[rows[0]] / spread, dear[0])
    return Estimate(mean, std, log_odds)


def _log_agreement(cheap: float, dear: float) -> float:
    """The log Bayes factor from the offset, which one pair already shows."""
    gap = (dear - cheap) / (AGREEMENT * np.hypot(1, cheap))
    cauchy_ratio = MISS * (np.hypot(1, gap / MISS) / np.hypot(1, gap)) ** 2
    return float(np.log((1 + cauchy_ratio) / 2))
