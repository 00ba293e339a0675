"""A cheap level's results as they would be one level up, and how far the level can be trusted."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ..._types import Array
from ...study.objectives import shape_of, stacked
from ...study.observations import Observations
from ...study.trial import Curve, State
from ...surrogates.extremes import beyond_cliff
from ...surrogates.pairs import MAX_PAIRS, SAME_POINT, estimate_above, partners_among


@dataclass(frozen=True)
class Correction:
    """Shapes: n trials at the cheap level, u at the upper one, k outcomes."""

    seen: Observations  # the cheap level's trials, with the outcomes and failures expected above
    std: Array  # (n, k) of those outcomes
    partners: Array  # (u,) each upper trial's row in `seen`, or -1
    odds: float  # that the levels' objectives are related


def correct(cheap: Observations, upper: Observations) -> Correction:
    """Until there is a pair, the values stay as they are and the odds are even."""
    partners = partners_among(cheap.unit, upper.unit)
    ranking = upper.ranking()
    paired = ranking[partners[ranking] >= 0]
    paired = paired[~cheap.pending[partners[paired]]]
    X, best = cheap.problem.space.features(cheap.unit), paired[:MAX_PAIRS]
    estimates = [
        estimate_above(X, values, partners[best], above[best])
        for values, above in zip(_values(cheap).T, _values(upper).T, strict=True)
    ]
    means, stds, log_odds = map(np.transpose, zip(*estimates, strict=True))
    states = np.where(_fails_above(cheap, upper, paired, partners), State.FAILED, cheap.states)
    with np.errstate(over="ignore"):
        odds = float(np.exp(log_odds[: len(cheap.problem.objectives)].mean()))
    corrected = replace(cheap, outcomes=means, states=states)
    if cheap.problem.computed:
        corrected = _with_shifted_outputs(corrected, X, partners[best], upper.outputs[best])
    return Correction(corrected, stds, partners, odds)


def _with_shifted_outputs(cheap: Observations, X: Array, rows: Array, upper: Array) -> Observations:
    """A computed objective is corrected through its outputs, as in output space mapping.

    Each moves by the differences at the pairs, whose cheap `rows` have these `upper` outputs,
    weighted by inverse distance (Shepard, 1968).
    """
    problem, outputs = cheap.problem, np.array([dict(told) for told in cheap.outputs])
    reads = (o.evaluate(told).reads for o in problem.computed.values() for told in upper[:1])
    for name in set().union(*reads):
        shape = shape_of(upper[0].get(name))
        below, above = (stacked(o, name, shape).reshape(len(o), -1) for o in (cheap.outputs, upper))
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


def _values(seen: Observations) -> Array:
    return np.where(seen.ok[:, None], seen.outcomes, np.nan)


def _fails_above(cheap: Observations, upper: Observations, paired: Array, partners: Array) -> Array:
    """Which cheap results lie nearest to a pair that worked at the cheap level alone."""
    paired = paired[cheap.ok[partners[paired]]]
    works = upper.ok & ~np.any([beyond_cliff(column) for column in upper.losses.T], axis=0)
    if works[paired].all():
        return np.zeros(len(cheap), dtype=bool)
    X = cheap.problem.space.features(cheap.unit)
    return cheap.ok & ~works[paired][KDTree(X[partners[paired]]).query(X)[1]]
