"""The point that the models predict to be best, where no result can be recommended."""

import math

import numpy as np

from .._threads import one_thread
from .._types import Array, Posterior
from ..acquisition.climbing import Box
from ..acquisition.function import AcquisitionFunction, Term
from ..acquisition.search import multistart
from ..space.domain import Domain, SpaceExhausted
from ..study.observations import undominated
from .analysis import Analysis
from .recommendation import SAFE

N_PROBED, N_LEADERS = 512, 32  # random points and best results, from which the front is predicted
MAX_SEARCHES = 12  # each goes on from the last, while that gains
LEAST_GAIN = 1e-5  # of the predicted range
RISK_COST = 1e3  # in such ranges, for each nat by which a point is less safe than it should be
TIE_WEIGHT = 1e-3  # of the sum of shortfalls beside the worst: the augmented Chebyshev rule


def predicted_optimum(analysis: Analysis, domain: Domain, shares: Array) -> Array:
    """The *codes* of the point with the best means, among those that are likely to be feasible.

    Several objectives are weighed by their `shares`, as in `compromise`.
    """
    rng, seen = np.random.default_rng(0), analysis.seen
    try:
        start = domain.space.unit(domain.farthest_point(rng))
    except SpaceExhausted:
        raise ValueError(
            f"Every point with {domain.fixed} has been tried, and none is feasible; hold other "
            "values, or see history_."
        ) from None
    leaders = seen.unit[seen.ranking()[:N_LEADERS]].clip(0, 1)
    rows = np.r_[leaders, domain.evenly(rng.random((N_PROBED, len(start))))]
    rows = np.r_[[start], domain.admit(rows, N_PROBED // (8 if domain.cheap else 1))]
    with one_thread():
        merit = _merit(analysis, rows, shares)
        rows = rows[np.argsort(-merit(rows), kind="stable")[:4]]
        for _ in range(MAX_SEARCHES):
            before = merit(rows[:1])[0]
            rows = np.r_[rows, multistart(merit, domain, Box.within(domain, rows), rng)]
            rows = rows[np.argsort(-merit(rows), kind="stable")[:4]]
            if merit(rows[:1])[0] - before < LEAST_GAIN:
                break
    return domain.codes(rows[0])


def _merit(analysis: Analysis, probes: Array, shares: Array) -> AcquisitionFunction:
    """The `probes` show the range of the predicted front, and how safe a point can be."""
    problem, X = analysis.problem, analysis.features(probes)

    def half_losses(X: Array) -> Array:  # so that no range overflows
        means = [analysis.posterior(name).mean(X) for name in problem.objectives]
        return np.transpose(means) * problem.signs / 2

    losses, safety = half_losses(X), analysis.log_chance_of_feasibility(X)
    least_safety = math.log(SAFE) + safety.max()
    safe = losses[safety >= least_safety]
    front = safe[undominated(safe)]
    spans = [np.ptp(front, axis=0), np.ptp(losses, axis=0)]
    span = np.select([span > 0 for span in spans], spans, 1)

    def merit(X: Array) -> Posterior:
        shortfalls = (half_losses(X) - front.min(axis=0)) / span * shares / shares.max()
        worst = shortfalls[:, shares > 0].max(axis=1) + TIE_WEIGHT * shortfalls.sum(axis=1)
        risk = (least_safety - analysis.log_chance_of_feasibility(X)).clip(0)
        return Posterior(-worst - RISK_COST * risk, np.ones(len(X)))

    return AcquisitionFunction(problem.space, [Term(merit, lambda mean, std: mean)])
