"""The global step of a run with a `Target`: Gauss-Newton candidates, and restarts."""

import math
from functools import partial

import numpy as np
from scipy import special

from .._types import Array
from ..acquisition.climbing import Box
from ..acquisition.criteria import log_ei
from ..acquisition.function import AcquisitionFunction
from ..acquisition.least_squares import least_squares_rows
from ..surrogates.run_model import RunModel
from ..surrogates.surrogate import Surrogate
from . import restarts
from .global_step import N_ANCHORS, GlobalStep
from .step import Situation, Tools

NARROW = 1e-4  # standard deviations, across which the normal distribution function is nearly linear
# Restarts begin once the expected improvement is below this share of the best miss. On the
# `matching` suite, 0.01 escaped from no more local minima.
SMALL_GAIN = 0.003
# Until it is below this share too, the best match gets a step after so many restart steps.
NO_GAIN, MAX_IN_A_ROW = 1e-6, 3
PROBE = 0.03  # of a range: a step that measures a slope, give or take a factor of three


class MatchingStep(GlobalStep):
    """`origin` is that of its last proposal."""

    def __init__(self, tools: Tools, cost_aware: bool) -> None:
        self.uses_ei = tools.criterion is log_ei
        if self.uses_ei:  # with several objectives, no criterion is called
            tools = tools._replace(criterion=partial(log_bounded_ei, tools.models.objectives[0]))
        super().__init__(tools, cost_aware)
        self._local: MatchingStep | None = None  # that of the restarts, with models of its own

    def propose(self, now: Situation) -> Array:
        acquisition, self.origin = self.acquisition(now), GlobalStep.origin
        found = self._search(now, acquisition, Box.within(now.domain, self.anchors(now)))
        gain = self._log_relative_gain(now, acquisition(found[:1])[0]) if len(found) else 0
        is_exhausted = gain < math.log(NO_GAIN)
        is_due = not is_exhausted and np.all(now.told.origins[-MAX_IN_A_ROW:] == restarts.ORIGIN)
        if is_due or gain > math.log(SMALL_GAIN):
            return found
        if len(rows := self._geometry_step(now)):
            return rows
        restart = restarts.next_restart(now)
        if restart and len(rows := self._search_locally(*restart)):
            self.origin = restarts.ORIGIN
            return rows
        return self.least_certain(now) if is_exhausted else found  # which may give a new start

    def _search(self, now: Situation, acquisition: AcquisitionFunction, box: Box) -> Array:
        domain = now.domain

        def best_of(rows: Array, count: int) -> Array:
            """The best admissible rows. Repairs move rows, so they are sorted again afterwards."""
            rows = domain.snap(rows)
            rows = domain.admit(rows[np.argsort(-acquisition(rows), kind="stable")], count)
            return rows[np.argsort(-acquisition(rows), kind="stable")] if len(rows) else rows

        starts = domain.snap(now.rng.permutation(box.anchors)[:N_ANCHORS])
        paths = [least_squares_rows(f, domain, starts) for f in self.tools.models.residuals()]
        steps = best_of(np.vstack(paths).clip(box.low, box.high), N_ANCHORS)
        box = Box.within(domain, np.r_[steps, box.anchors], box.low, box.high)
        found = np.r_[steps, self.tools.search(acquisition, domain, box, now.rng)]
        return best_of(found, len(found)) if len(found) else found

    def _log_relative_gain(self, now: Situation, log_gain: float) -> float:
        """The log of this gain over the best miss; 0 where restarts do not apply.

        They are for the match of one curve. A number is met on a whole contour.
        """
        seen = now.seen
        is_one_curve = len(seen.problem.objectives) == 1 and seen.problem.curve_misses
        if not (self.uses_ei and is_one_curve and seen.feasible.any()):
            return 0
        ends = np.array([0, seen.losses[seen.feasible, 0].min()])
        miss = np.ptp(self.tools.models.objectives[0].warp.apply(ends))
        return log_gain - math.log(miss) if miss > 0 else 0

    def _geometry_step(self, now: Situation) -> Array:
        """The greatest variance beside the best match, until it has a neighbour for each real.

        As in derivative-free trust regions (Conn, Scheinberg and Vicente, 2009), that checks the
        slopes before convergence is believed. The intervals of `summary` rest on them too.
        """
        seen, domain = now.seen, now.domain
        best, axes = seen.unit[seen.ranking()[0]], domain.free & domain.space.continuous
        distances = abs(now.told.unit - best)[:, domain.free].max(axis=1, initial=0)
        if np.sum((distances > PROBE / 3) & (distances < 3 * PROBE)) >= axes.sum():
            return np.empty(0)
        box = Box.within(domain, best[None], best - PROBE * axes, best + PROBE * axes)
        rows = self.tools.search(self.uncertainty(now), domain, box, now.rng)
        return rows[abs(rows - best).max(axis=1) > PROBE / 3]  # a nearer one would not count

    def _search_locally(self, now: Situation, box: Box) -> Array:
        if self._local is None:
            models = RunModel(now.seen.problem, self.tools.models.objectives[0].estimator, seed=0)
            tools = self.tools._replace(models=models, criterion=log_ei)
            self._local = MatchingStep(tools, cost_aware=False)
        self._local.tools.models.hints = self.tools.models.hints
        return self._local._search(now, self._local.acquisition(now), box)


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
