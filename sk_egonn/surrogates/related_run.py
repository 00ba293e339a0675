"""An earlier run as a source: a model of each outcome and of its failures, and its best points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import moocore
import numpy as np
from scipy import special, stats
from scipy.spatial.distance import cdist

from .._types import Array, Posterior
from ..networks.fourier_regressor import FourierNetRegressor
from ..networks.scaling import Scaling
from ..networks.success import SuccessModel
from ..space.designs import LEAST_GAP, usual_distance
from ..study.observations import violations
from ..study.problem import Problem
from ..tables.related import EarlierResults
from .curves import Gaps
from .extremes import beyond_cliff, tamed
from .hints import Hint, Source
from .model_list import balanced
from .surrogate import Surrogate
from .warps import Chooser, loss_warp, quantity_warp

PORTFOLIO_SIZE = 8
MAX_LEADERS = 256  # the best results, among which the portfolio is chosen
# A result next to an earlier pick counts as worse by so many deviations, fading to nothing at the
# usual distance between two points. From 1 to 4 do alike on 420 pairs of measured problems.
CROWDING = 3.0
FAILURE_TRUST = 0.9  # it only counts once this run has failed too, which speaks for it


@dataclass
class Restricted:
    """A model that ignores the features of which the run knows nothing."""

    posterior: Callable[[Array], Posterior]
    used: Array
    usual: Array

    def __call__(self, X: Array) -> Posterior:
        mean, std, pull_back = self.posterior(np.where(self.used, X, self.usual))
        return Posterior(mean, std, pull_back and (lambda *slopes: pull_back(*slopes) * self.used))


def source_from_results(problem: Problem, results: EarlierResults) -> Source:
    space = problem.space
    known, usual = results.known[:, space.feature_axis], space.usual_features()
    X, used = np.where(known, space.features(results.unit), usual), np.asarray(known.any(axis=0))
    survived = ~results.failed & ~np.any([beyond_cliff(y) for y in results.losses.T], axis=0)

    def hints(columns: list[Array], choose_warp: Chooser) -> dict[int, Hint]:
        found = {}
        for number, values in enumerate(columns):
            if (rows := survived & ~np.isnan(values)).sum() > 1:
                surrogate = Surrogate(FourierNetRegressor(), space.blocks, choose_warp)
                surrogate.fit(X[rows], values[rows])
                net = cast(FourierNetRegressor, surrogate.model)
                skill = max(1 - float(np.mean(net.leave_one_out()[0] ** 2)), 0)
                found[number] = Hint(Restricted(net.posterior_mean, used, usual), skill=skill)
        return found

    success = None
    if not survived.all():
        model, rows = SuccessModel(space.blocks), balanced(np.arange(len(X)), survived)
        model.fit(X[rows], survived[rows])
        success = Hint(Restricted(Verdict(model), used, usual), weight=FAILURE_TRUST)
    pairs = zip(results.quantities.T, problem.bounds.T, strict=True)
    return Source(
        _portfolio(problem, results, X, survived),
        hints(list(results.losses.T), loss_warp),
        hints([tamed(*pair) for pair in pairs], quantity_warp),
        success,
    )


@dataclass
class Verdict:
    """Twice the chance of success, less 1: it says on which side of an edge a point lies."""

    model: SuccessModel

    def __call__(self, X: Array) -> Posterior:
        mean, std, inner = self.model.posterior(X)
        z = mean / std

        def pull_back(d_verdict: Array, _: Array) -> Array:
            d_mean = d_verdict * np.sqrt(2 / np.pi) * np.exp(-z * z / 2) / std
            return inner(d_mean, -d_mean * z)  # type: ignore[misc]

        return Posterior(2 * special.ndtr(z) - 1, np.zeros(len(X)), pull_back)


def scores_of(losses: Array) -> Array:
    """Standardised, and halfway to their ranks, so that any scale will do."""
    usual = losses[np.isfinite(losses) & ~beyond_cliff(losses)]
    gaps = Gaps.among(usual).of(losses.clip(max=usual.max()))
    normal = special.ndtri((stats.rankdata(gaps) - 0.5) / len(gaps))
    mixed = Scaling.standard(gaps).apply(gaps) + normal
    return Scaling.standard(mixed).apply(mixed)


def _ranks(problem: Problem, results: EarlierResults, rows: Array) -> tuple[Array, Array]:
    """These rows' ranks from 1, and which are feasible. The others follow those, by violation."""
    losses, quantities = results.losses[rows], results.quantities[rows]
    ranks = stats.rankdata(np.nan_to_num(losses, nan=np.inf), axis=0)
    fronts = moocore.pareto_rank(ranks) if ranks.shape[1] > 1 else ranks[:, 0]
    excess = violations(quantities, problem.bounds)
    # Its own verdict stands in for the constraints of ours that it does not report.
    is_doubtful = np.isnan(quantities).any(axis=1) & ~results.was_feasible[rows]
    order = np.lexsort((ranks.mean(axis=1), fronts, excess, is_doubtful))
    return np.argsort(order) + 1, (excess == 0) & ~is_doubtful


def _portfolio(problem: Problem, results: EarlierResults, X: Array, survived: Array) -> Array:
    """Its best points, each far from the earlier ones unless that costs much of its merit."""
    rows = np.flatnonzero(survived)
    ranks, feasible = _ranks(problem, results, rows)
    scores = special.ndtri((ranks - 0.5) / len(rows))
    leaders = np.argsort(ranks)[: min(feasible.sum() or len(rows), MAX_LEADERS)]
    rows, scores = rows[leaders], scores[leaders]
    gaps = cdist(X[rows], X[rows]) / usual_distance(problem.space)
    picks = [0]
    while len(picks) < PORTFOLIO_SIZE:
        nearest = gaps[picks].min(axis=0)
        costs = scores + CROWDING * (1 - nearest.clip(max=1) ** 2)
        costs[nearest < LEAST_GAP] = np.inf
        if np.isinf(costs.min()):
            break
        picks.append(int(costs.argmin()))
    return np.where(results.known, results.unit, np.nan)[rows[picks]]
