"""The global step of a run with a `Target`. Its candidates include Gauss-Newton steps."""

from functools import partial

import numpy as np
from scipy import special

from .._types import Array
from ..acquisition.climbing import Box
from ..acquisition.criteria import log_ei
from ..acquisition.least_squares import least_squares_rows
from ..surrogates.surrogate import Surrogate
from .global_step import N_ANCHORS, GlobalStep
from .step import Situation, Tools

NARROW = 1e-4  # standard deviations, across which the normal distribution function is nearly linear


class MatchingStep(GlobalStep):
    def __init__(self, tools: Tools, cost_aware: bool) -> None:
        if tools.criterion is log_ei:  # with several objectives, no criterion is called
            tools = tools._replace(criterion=partial(log_bounded_ei, tools.models.objectives[0]))
        super().__init__(tools, cost_aware)

    def propose(self, now: Situation) -> Array:
        acquisition, anchors, domain = self.acquisition(now), self.anchors(now), now.domain

        def best_of(rows: Array, count: int) -> Array:
            """The best admissible rows. Repairs move rows, so they are sorted again afterwards."""
            rows = domain.snap(rows)
            rows = domain.admit(rows[np.argsort(-acquisition(rows), kind="stable")], count)
            return rows[np.argsort(-acquisition(rows), kind="stable")] if len(rows) else rows

        starts = domain.snap(now.rng.permutation(anchors)[:N_ANCHORS].clip(0, 1))
        paths = [least_squares_rows(f, domain, starts) for f in self.tools.models.residuals()]
        steps = best_of(np.vstack(paths), N_ANCHORS)
        box = Box.within(domain, np.r_[steps, anchors])
        found = np.r_[steps, self.tools.search(acquisition, domain, box, now.rng)]
        return best_of(found, len(found)) if len(found) else found


def log_bounded_ei(miss: Surrogate, mean: Array, std: Array, best: float) -> Array:
    """The log of the expected improvement of a miss, which cannot fall below 0: EI(best) - EI(0).

    The normal approximation has a tail below 0. Plain EI counts that tail as a gain, which grows
    with the variance, and so spends evaluations far from the match.
    """
    zero, unbounded = miss.warp.apply(np.zeros(())), log_ei(mean, std, best)
    if best <= zero:  # the target is met, so further points can only explore
        return unbounded
    difference = np.minimum(log_ei(mean, std, zero) - unbounded, -1e-300)
    midpoint_rule = np.log(best - zero) + special.log_ndtr(((best + zero) / 2 - mean) / std)
    is_narrow = best - zero < NARROW * std  # the difference would lose its digits
    return np.where(is_narrow, midpoint_rule, unbounded + np.log(-np.expm1(difference)))
