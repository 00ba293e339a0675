"""A cheap level's results as they would be one level up, and how far the level can be trusted."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ..._types import Array
from ...networks.data import in_passes
from ...study.objectives import shape_of, stacked
from ...study.observations import Observations
from ...study.trial import Curve, State
from ...surrogates.discrepancy import Discrepancy
from ...surrogates.extremes import beyond_cliff

SAME_POINT = 1e-9  # of the ranges
MAX_PAIRS = 40  # the best ones, which bounds the time of an ask
N_SPREAD = 12  # first results, whose spread is still that of the space and not of one basin
NORMAL_MEDIAN = 0.6745  # the median absolute deviation of a standard normal variable
# Two values agree within this share of their size. Half of all related levels are taken to agree
# with the level above, and an unrelated one to miss it by so many times as much.
AGREEMENT, MISS = 0.25, 5


@dataclass(frozen=True)
class Correction:
    """Shapes: n trials at the cheap level, u at the dear one, k outcomes."""

    seen: Observations  # the cheap level's trials, with the outcomes and failures expected above
    std: Array  # (n, k) of those outcomes
    partners: Array  # (u,) each dear trial's row in `seen`, or -1
    odds: float  # that the levels' objectives are related


class Estimate(NamedTuple):
    """Of one outcome."""

    mean: Array
    std: Array
    log_odds: float


def correct(cheap: Observations, dear: Observations) -> Correction:
    """Until there is a pair, the values stay as they are and the odds are even."""
    distances, nearest = KDTree(cheap.unit).query(dear.unit, distance_upper_bound=SAME_POINT)
    partners = np.where(np.isfinite(distances), nearest, -1)
    ranking = dear.ranking()
    paired = ranking[partners[ranking] >= 0]
    paired = paired[~cheap.pending[partners[paired]]]
    X, best = cheap.problem.space.features(cheap.unit), paired[:MAX_PAIRS]
    estimates = [
        _estimate(X, values, partners[best], above[best])
        for values, above in zip(_values(cheap).T, _values(dear).T, strict=True)
    ]
    means, stds, log_odds = map(np.transpose, zip(*estimates, strict=True))
    states = np.where(_fails_above(cheap, dear, paired, partners), State.FAILED, cheap.states)
    with np.errstate(over="ignore"):
        odds = float(np.exp(log_odds[: len(cheap.problem.objectives)].mean()))
    corrected = replace(cheap, outcomes=means, states=states)
    if cheap.problem.computed:
        corrected = _with_shifted_outputs(corrected, X, partners[best], dear.outputs[best])
    return Correction(corrected, stds, partners, odds)


def _with_shifted_outputs(cheap: Observations, X: Array, rows: Array, dear: Array) -> Observations:
    """A computed objective is corrected through its outputs, as in output space mapping.

    Each moves by the differences at the pairs, whose cheap `rows` have these `dear` outputs,
    weighted by inverse distance (Shepard, 1968).
    """
    problem, outputs = cheap.problem, np.array([dict(told) for told in cheap.outputs])
    reads = (o.evaluate(told).reads for o in problem.computed.values() for told in dear[:1])
    for name in set().union(*reads):
        shape = shape_of(dear[0].get(name))
        below, above = (stacked(o, name, shape).reshape(len(o), -1) for o in (cheap.outputs, dear))
        with np.errstate(invalid="ignore"):
            gaps = above - below[rows]
        if not (is_pair := np.isfinite(gaps).any(axis=1)).any():
            continue
        weights = 1 / (cdist(X, X[rows[is_pair]], "sqeuclidean") + SAME_POINT) ** 2
        gaps = np.nan_to_num(gaps[is_pair], posinf=0, neginf=0)
        shifts = weights / weights.sum(axis=1, keepdims=True) @ gaps
        for told, values in zip(outputs, below + shifts, strict=True):
            if not np.isnan(values).all():
                told[name] = Curve.of(values) if shape else float(values[0])
    outcomes = cheap.outcomes.copy()
    for name in problem.computed:
        values = np.array([problem.value(name, told) for told in outputs])
        is_known = cheap.ok & np.isfinite(values)
        outcomes[:, problem.outcomes.index(name)] = np.where(is_known, values, np.nan)
    return replace(cheap, outputs=outputs, outcomes=outcomes)


def spread_of(values: Array) -> float:
    """A deviation that neither extreme values nor convergence changes; 0 if none differ."""
    values = values[_is_usual(values)]
    if len(values) < 2:
        return 0.0
    deviations = abs(values[:N_SPREAD] - np.median(values[:N_SPREAD]))
    return float(np.median(deviations) / NORMAL_MEDIAN or np.ptp(values))


def _values(seen: Observations) -> Array:
    return np.where(seen.ok[:, None], seen.outcomes, np.nan)


def _is_usual(values: Array) -> Array:
    return np.isfinite(values) & ~beyond_cliff(values) & ~beyond_cliff(-values)


def _estimate(X: Array, cheap: Array, rows: Array, dear: Array) -> Estimate:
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


def _fails_above(cheap: Observations, dear: Observations, paired: Array, partners: Array) -> Array:
    """Which cheap results lie nearest to a pair that worked at the cheap level alone."""
    paired = paired[cheap.ok[partners[paired]]]
    works = dear.ok & ~np.any([beyond_cliff(column) for column in dear.losses.T], axis=0)
    if works[paired].all():
        return np.zeros(len(cheap), dtype=bool)
    X = cheap.problem.space.features(cheap.unit)
    return cheap.ok & ~works[paired][KDTree(X[partners[paired]]).query(X)[1]]
