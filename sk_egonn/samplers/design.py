"""The first points of a run, before there is anything to model."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from .._types import Array
from ..space.designs import DESIGNS, centred
from ..space.domain import Domain
from ..study.observations import Observations
from .base import Proposals, Sampler

if TYPE_CHECKING:
    from ..surrogates.hints import EarlierRuns

N_CANDIDATES, N_LEADERS = 512, 10  # random points, and each earlier run's best, to choose among
LEAST_GAP = 0.3  # between those and the points asked, as a share of the usual distance
SPARE_DRAWS = 20  # for each point, of which cheap constraints may refuse most
# The share of a range, at one end, that so many trials leave out by chance once in a hundred runs.
UNVISITED, LEAST_TRIALS = 0.4, 10


def centre_of_unvisited(seen: Observations, domain: Domain) -> Proposals:
    """A wide part of the space beyond all trials, as `amend` may add, begins as a run does.

    The model would carry over what it has learned, though other settings may be best there.
    """
    low, high = seen.unit.min(axis=0), seen.unit.max(axis=0)
    below, above = low > UNVISITED, 1 - high > UNVISITED
    has_gap = domain.free & domain.space.ordered & (high > low) & (below | above)
    if len(seen) < LEAST_TRIALS or not has_gap.any():
        return
    row = np.where(below, low / 2, np.where(above, (1 + high) / 2, 0.5))
    row = domain.snap(np.where(domain.space.ordered, row, seen.unit[seen.ranking()[0]]))
    if np.any(has_gap & ((row < low) | (row > high))):  # a few levels may snap it back
        yield row, "spread"


class DesignSampler(Sampler):
    def __init__(self, design: str, size: int, seed: int, earlier: "EarlierRuns") -> None:
        self.earlier = earlier
        self.design, self.size, self.seed = design, size, seed
        self._plan: tuple[str, Array] | None = None

    def propose(self, seen: Observations, domain: Domain, rng: np.random.Generator) -> Proposals:
        if (
            self.earlier.sources and len(seen) % 2 == 0
        ):  # the others guard against their being wrong
            yield from self._where_others_did_well(seen, domain, rng)
        if self._plan is None or self._plan[0] != repr(domain.fixed):
            count = self.size * (SPARE_DRAWS if domain.cheap else 1)
            draws = DESIGNS[self.design](domain.space.n_axes, count, self.seed)
            if self.design == "centred":
                draws = centred(draws, domain.space.ordered)
            self._plan = (
                repr(domain.fixed),
                domain.spread(draws, self.size, np.random.default_rng(self.seed)),
            )
        plan, asked = self._plan[1], seen.unit[seen.origins == "initial"]
        if domain.fixed:  # a point that was asked with other values fixed has had its turn
            plan = np.roll(plan, -len(asked), axis=0)
        elif len(plan):  # and so has one that was then rounded, or run a little differently
            plan = np.delete(plan, KDTree(plan).query(asked)[1], axis=0)
        yield from ((row, "initial") for row in plan[domain.is_new(plan)])

    def _where_others_did_well(
        self, seen: Observations, domain: Domain, rng: np.random.Generator
    ) -> Proposals:
        space, rows = domain.space, [rng.random((N_CANDIDATES, domain.space.n_axes))]
        for source in self.earlier.sources:
            best = np.argsort(source.losses[:, 0])[:N_LEADERS]
            rows.append(
                np.where(source.known[best], source.unit[best].clip(0, 1), rows[0][: len(best)])
            )
        unit = domain.snap(np.concatenate(rows))
        X = space.features(unit)
        losses = np.mean([hint.posterior(X).mean for hint in self.earlier.hints[0]], axis=0)
        if len(seen):
            gaps = cdist(X, space.features(seen.unit)).min(axis=1)
            losses[gaps < LEAST_GAP * np.median(gaps)] = np.inf
        yield from ((row, "related") for row in domain.admit(unit[np.argsort(losses)], 1))
