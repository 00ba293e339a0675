"""Steps near the best result, on a model of its neighbours alone.

They alternate with global steps, as in TREGO (Diouane et al., 2023), and resolve a narrow valley
that the global model blurs. All is read from the history, so a reopened run goes on as it would
have. Symbols: d is the number of parameters that vary.
"""

import numpy as np

from .._types import Array
from ..acquisition.building import build
from ..acquisition.climbing import Box
from ..space.domain import Domain
from ..surrogates.extremes import Screened
from ..surrogates.model_list import MAX_COMPARED, ModelList
from ..surrogates.warps import size_of
from .step import Situation, Tools

LEAST_STEP = 2e-6  # of a range; a step that would be shorter has found the optimum


class TrustRegionStep:
    """`nearby` are unfitted models for the few points around one optimum."""

    origin = "local"

    def __init__(self, tools: Tools, nearby: ModelList) -> None:
        self.tools, self.settings, self.nearby = tools, tools.settings, nearby

    def propose(self, now: Situation) -> Array:
        domain, seen, nothing = now.domain, now.seen.take(now.seen.full), np.empty(0)
        has_centre = not domain.fixed or seen.feasible.any()
        can_move = np.any(domain.space.ordered & domain.free)
        if len(seen) < self.settings.least_results or not (has_centre and can_move):
            return nothing
        if not (self._is_its_turn(seen) and self._may_pay(now, seen)):
            return nothing
        centre = seen.unit[seen.ranking()[0]]
        rows, box = self._region(domain, seen, centre)
        if np.sum(seen.regular[rows] & seen.complete[rows]) < 3:
            return nothing
        self.nearby.fit(seen, rows, hints=self.tools.models.hints)
        acquisition = build(self.nearby, seen, self.tools.criterion, seen.pending)
        found = self.tools.search(acquisition, domain, box, now.rng)
        return found if len(found) and abs(found[0] - centre).max() > LEAST_STEP else nothing

    def _may_pay(self, now: Situation, seen: Screened) -> bool:
        is_late = len(seen) >= self.settings.longest_wait
        return is_late or self._stands_out(seen) or self._is_noise_low(now)

    def _stands_out(self, seen: Screened) -> bool:
        """Whether the best result lies in a well so narrow that the global model calls it noise."""
        losses = seen.losses[seen.feasible & seen.regular, 0] / 2  # so that no difference overflows
        if len(losses) < self.settings.least_results:
            return False
        middle = np.median(losses)
        lead = middle - losses.min()
        return bool(lead / self.settings.narrow_well > np.median(abs(losses - middle)))

    def _is_noise_low(self, now: Situation) -> bool:
        models = self.tools.models
        if not len(models.numbers):
            now.fit(models)
        return models.objectives[0].noise_for_search() < self.settings.low_noise

    def _is_its_turn(self, seen: Screened) -> bool:
        """A kind of step, local or global, goes on while it gains enough."""
        finished = np.flatnonzero(~seen.pending)
        merit, last = _merit(seen)[finished], seen.origins[finished[-1]]
        ranked = np.sort(merit[np.isfinite(merit)])
        if len(ranked) < 2:
            return False
        lead = ranked[min(seen.problem.space.varies.sum() + 1, len(ranked) - 1)] - ranked[0]
        gained = merit[-1] < merit[:-1].min() - self.settings.sufficient_gain * lead
        is_due = {"local": gained, "global": not gained}.get(last, False)
        # A batch holds both kinds, so that neither waits for the other's results. Local steps lie
        # close together, so each is followed by two others.
        running = seen.origins[seen.pending]
        surplus = 2 * np.sum(running == "local") - np.sum(running != "local")
        return bool(surplus < -1 or (surplus <= 0 and is_due))

    def _region(self, domain: Domain, seen: Screened, centre: Array) -> tuple[Array, Box]:
        """The rows nearest to the centre, and a box round it in the shape of their cloud."""
        space, finished = domain.space, np.flatnonzero(~seen.pending)
        plane = int(space.varies.sum()) + 1  # results that determine one
        offsets = space.features(seen.unit[finished]) - space.features(centre[None])
        rows = finished[np.argsort(np.einsum("ij,ij->i", offsets, offsets), kind="stable")]
        count = min(self.settings.neighbours * plane, MAX_COMPARED)
        rows = rows[np.cumsum(seen.regular[rows]) <= count][: 2 * count]  # with failures among them

        radii = np.maximum(np.ptp(seen.unit[rows], axis=0) / 2, 1e-12)
        distances = np.sort(np.max(abs(seen.unit[rows] - centre) / radii * space.ordered, axis=1))
        reach = self.settings.reach * distances[min(plane, len(rows) - 1)] * radii
        reach = np.maximum(reach, 1 / space.levels) * space.ordered
        return rows, Box.within(domain, centre[None], centre - reach, centre + reach)


def _merit(seen: Screened) -> Array:
    """Lower is better: the loss, else the violation placed above every loss, else infinity."""
    losses = np.where(seen.regular, seen.losses[:, 0], np.nan)
    losses = losses / size_of(np.nan_to_num(losses))  # so that no difference overflows
    worst = np.max(losses[seen.feasible & seen.regular], initial=0)
    merit = np.where(seen.feasible, losses, worst + (abs(worst) + 1) * seen.violations())
    return np.where(seen.regular, merit, np.inf)
