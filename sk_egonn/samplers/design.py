"""The first points of a run, and of a wide part of the space that it has not yet visited."""

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from .._types import Array
from ..space.designs import DESIGNS, LEAST_GAP, centred, usual_distance
from ..space.domain import Domain
from ..study.observations import Observations
from .base import Proposals, Sampler

if TYPE_CHECKING:
    from ..surrogates.sources import Knowledge

LEAD = 3  # points from the sources, before any other
N_FILLS = 8  # random completions of each point of a portfolio, of which the sources pick one
SPARE_DRAWS = 20  # for each point, of which cheap constraints may refuse most
# The share of a range, at one end, that so many trials leave out by chance once in a hundred runs.
UNVISITED, LEAST_TRIALS = 0.4, 10


def shortened(size: int, earlier: "Knowledge") -> int:
    """A design's default size, times the share of the variance that the sources do not explain.

    It keeps room for the sources' first points, and for one other point that tests them.
    """
    unexplained = 1 - earlier.prior_weights().sum() ** 2
    return min(size, max(math.ceil(size * unexplained), LEAD + 1))


def centre_of_unvisited(seen: Observations, domain: Domain) -> Proposals:
    """The centre of a wide part of the space that has no trial, as after `amend` widens a bound.

    The model would extrapolate into that part, though other settings may be best there.
    """
    low, high = seen.unit.min(axis=0), seen.unit.max(axis=0)
    below, above = low > UNVISITED, 1 - high > UNVISITED
    # An ingredient is seldom high in its range, even in an even design.
    is_even = domain.space.ordered & ~domain.space.in_mixture
    has_gap = domain.free & is_even & (high > low) & (below | above)
    if len(seen) < LEAST_TRIALS or not has_gap.any():
        return
    row = np.where(below, low / 2, np.where(above, (1 + high) / 2, 0.5))
    row = domain.snap(np.where(domain.space.ordered, row, seen.unit[seen.ranking()[0]]))
    if np.any(has_gap & ((row < low) | (row > high))):  # a few levels may snap it back
        yield row, "spread"


class DesignSampler(Sampler):
    """The sources' portfolios and a plan that fills the space take turns, for `size` trials."""

    def __init__(
        self, design: str, size: int, seed: int, earlier: "Knowledge", covers_gaps: bool = False
    ) -> None:
        self.earlier, self.covers_gaps = earlier, covers_gaps
        self.design, self.size, self.seed = design, size, seed
        self._plan: tuple[str, Array] | None = None

    def propose(self, seen: Observations, domain: Domain, rng: np.random.Generator) -> Proposals:
        if self.earlier.sources and _is_sources_turn(seen):
            yield from self._from_portfolios(seen, domain, rng)
        if self._plan is None or self._plan[0] != repr(domain.fixed):
            count = self.size * (SPARE_DRAWS if domain.cheap else 1)
            draws = domain.evenly(DESIGNS[self.design](domain.space.n_axes, count, self.seed))
            if self.design == "centred":
                draws = centred(draws, domain.space)
            self._plan = (
                repr(domain.fixed),
                domain.spread(draws, self.size, np.random.default_rng(self.seed)),
            )
        plan, asked = self._plan[1], seen.unit[seen.origins == "initial"]
        if domain.fixed:  # a point that was asked with other values fixed has had its turn
            plan = np.roll(plan, -len(asked), axis=0)
        elif len(plan):  # and so has one that was then rounded, or run a little differently
            plan = np.delete(plan, KDTree(plan).query(asked)[1], axis=0)
        plan = plan[domain.is_new(plan)]
        is_doomed = self.earlier.expects_failure(domain.space.features(plan))
        yield from ((row, "initial") for row in plan[np.argsort(is_doomed, kind="stable")])

    def is_due(self, seen: Observations) -> bool:
        return len(seen) < self.size

    def cover_gaps(self, seen: Observations, domain: Domain) -> Proposals:
        """The design's part in a run that is under way."""
        return centre_of_unvisited(seen, domain) if self.covers_gaps else ()

    def _from_portfolios(
        self, seen: Observations, domain: Domain, rng: np.random.Generator
    ) -> Proposals:
        """Every source's first point, then its second; each round by what all of them expect."""
        space, portfolios = domain.space, [source.portfolio for source in self.earlier.sources]
        places = np.concatenate([np.arange(len(portfolio)) for portfolio in portfolios])
        if not len(places):
            return
        unit, places = np.tile(np.concatenate(portfolios), (N_FILLS, 1)), np.tile(places, N_FILLS)
        fills = centred(rng.random(unit.shape), space)
        unit = domain.snap(np.where(np.isnan(unit), fills, unit.clip(0, 1)))
        X = space.features(unit)
        order = np.lexsort((self.earlier.expected_loss(X), places))
        if len(seen):
            gaps = cdist(X[order], space.features(seen.unit)).min(axis=1)
            order = order[gaps >= LEAST_GAP * usual_distance(space)]
        yield from ((row, "related") for row in domain.admit(unit[order], 1))


def _is_sources_turn(seen: Observations) -> bool:
    """The sources go first, then the design once, then whichever gave the best result."""
    from_sources, ranking = seen.origins == "related", seen.ranking()
    if from_sources.sum() < LEAD:
        return True
    if from_sources.all():
        return False
    return bool(from_sources[ranking[0]]) if len(ranking) else len(seen) % 2 == 0
