"""A run's fidelity levels, each with its own view of the snapshot."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...space.domain import Domain
from ...study.costs import nominal_costs, rung_costs
from ...study.observations import Observations
from .correction import Correction, correct

# The odds that count as substantial evidence (Jeffreys, 1961). At these odds against it a level is
# set aside, and at these odds for it a level gets its longest turns.
SUBSTANTIAL = 3.0
# A cheap search keeps this many standard deviations of the correction inside each one-sided
# constraint. A point on the corrected boundary would break it one level up half of the time.
MARGIN = 1.0


@dataclass
class Level:
    """`seen` holds its trials as if they were at full fidelity, with the values expected there."""

    rung: int
    cost: float
    seen: Observations
    domain: Domain
    links: "list[Link]" = field(default_factory=list)  # to the levels that are corrected to it

    @property
    def trusted_link(self) -> "Link | None":
        """The link to the highest level below that is trusted."""
        return next((link for link in self.links if link.is_trusted), None)

    def chain(self) -> "list[Link]":
        """The links through all the trusted levels below, highest first."""
        return [self.trusted_link, *self.trusted_link.lower.chain()] if self.trusted_link else []


@dataclass(frozen=True)
class Link:
    lower: Level
    correction: Correction

    @property
    def is_trusted(self) -> bool:
        return self.correction.odds >= 1 / SUBSTANTIAL


def ladder(seen: Observations, domain: Domain) -> list[Level]:
    """The levels by rung. Each is corrected to the nearest trusted one above it."""
    space, costs = domain.space, rung_costs(seen)
    costs = nominal_costs(space) if np.isnan(costs).any() else costs
    fixed = {name: value for name, value in domain.fixed.items() if name != space.level_name}

    def level(rung: int) -> Level:
        own = seen.on_rung(rung)
        open_points = Domain(space, domain.constraints, own.unit, fixed)
        if fixed:  # results under other conditions cannot be promoted, and need no beating
            moved = open_points.snap(own.unit.clip(0, 1))
            own = replace(own, allowed=own.allowed & np.isclose(moved, own.unit).all(axis=1))
        return Level(rung, float(costs[rung]), own, open_points)

    levels = [level(rung) for rung in range(len(costs))]
    upper = levels[-1]
    for lower in levels[-2::-1]:
        link = Link(lower, correct(lower.seen, upper.seen))
        lower.seen = _with_margins(link.correction)
        upper.links.append(link)
        upper = lower if link.is_trusted else upper
    return levels


def _with_margins(correction: Correction) -> Observations:
    """The corrected results, with each constrained quantity moved towards its limit."""
    seen, problem = correction.seen, correction.seen.problem
    outcomes = seen.outcomes.copy()
    for column, bounds in zip(problem.bounded, problem.bounds.T, strict=True):
        if column >= len(problem.objectives):  # an objective that is bounded keeps its value
            has_low, has_high = np.isfinite(bounds).astype(int)
            outcomes[:, column] += (has_high - has_low) * MARGIN * correction.std[:, column]
    return replace(seen, outcomes=outcomes)
