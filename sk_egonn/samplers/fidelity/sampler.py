"""Search on a cheap level, and confirm on the level above it.

This is approximation model management (Alexandrov et al., 1998), with any sampler as the inner
search. A level that is asked for a point takes the first of these steps that has one:

1. *Pair*: evaluate one of its best points a level down. The correction is learned from such pairs.
2. *Delegate*: let the level below search on its corrected values, while that gains more for its
   cost than a direct step would. That level answers by these same steps.
3. *Promote*: evaluate the result from below that has the highest expected gain, if that is more
   than a direct step's.
4. *Step directly*: ask its own sampler, with the level below as a hint. So an optimum is found
   even where the cheap level fails or misleads. A proposal far from all trials of the level below
   is first *screened* there, since that removes much of its uncertainty at a fraction of the cost.

All of it is worked out from the history, so a reopened run goes on as it would have.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from scipy.spatial.distance import cdist

from ..._types import Array
from ...space.designs import usual_distance
from ...space.domain import Domain, NoSuchPoint, SpaceExhausted
from ...study.observations import Observations
from ...surrogates.levels import LEAST_RESULTS
from ..base import Proposals, Sampler
from ..design import DesignSampler
from .correction import correct
from .gains import Gains
from .ladder import SUBSTANTIAL, Level, Link, ladder

N_PAIRED = 4  # a level's best results, which are kept paired: the correction matters most there
# A cheap trial counts as costing at least this share of the level above, since it also takes an ask
# and one of `n_calls`.
LEAST_COST = 1 / 30
# A proposal is screened if no cheap trial lies within this share of the distance between two random
# points. Screening may cost this share of the trial that it precedes.
SCREENING_GAP, SCREENING_COST = 0.2, 0.5

Steps = Iterator[tuple[Level, Array, str]]  # proposals, each with the level at which to ask


class FidelitySampler(Sampler):
    """Each level has its own copy of `sampler`. The lowest trusted one begins by `design`."""

    def __init__(self, sampler: Sampler, design: DesignSampler) -> None:
        self.template, self.design = sampler, design
        self._samplers: dict[int, tuple[int, Sampler]] = {}  # by rung, each with its version

    def is_ready(self, seen: Observations) -> bool:
        return True

    def propose(self, seen: Observations, domain: Domain, rng: np.random.Generator) -> Proposals:
        space, levels = domain.space, ladder(seen, domain)
        if space.level_name in domain.fixed:
            steps = self._steps_at(levels[space.rung_of(domain.low[None])[0]], seen, rng)
        else:
            steps = self._steps(levels[-1], seen, rng)
        for level, row, origin in steps:
            row = row.clip(0, 1)
            row[space.level_column] = space.rung_units[level.rung]
            yield row, origin

    def acquisition(
        self, seen: Observations, domain: Domain, rng: np.random.Generator
    ) -> Callable[[Array], Array]:
        """That of a direct step at full fidelity."""
        top = ladder(seen, domain)[-1]
        return self._sampler(top, seen).acquisition(_with_hint(top, seen), top.domain, rng)

    def _steps(self, level: Level, whole: Observations, rng: np.random.Generator) -> Steps:
        yield from _pairs(level)
        if link := level.trusted_link:
            gains = Gains(link.correction, level.seen, rng)
            if self._is_turn_of(link, level, gains):
                yield from self._steps(link.lower, whole, rng)
            # Until its sampler is ready, a direct step would only be a point of the design.
            is_ready = self._sampler(level, whole).is_ready(level.seen)
            yield from _promotions(level, gains, gains.of_direct_step if is_ready else 0)
        for _, row, origin in self._direct_steps(level, whole, rng):
            if link and _needs_screening(row, link, level):
                yield link.lower, row, "screened"
            yield level, row, origin

    def _steps_at(self, level: Level, whole: Observations, rng: np.random.Generator) -> Steps:
        """The level is prescribed, as at a budget's end, so promotions from below come first."""
        for link in level.chain():
            below = (
                link.correction
                if link is level.trusted_link
                else correct(link.lower.seen, level.seen)
            )
            gains = Gains(below, level.seen, rng)
            has_news = link.lower.seen.numbers.max(initial=-1) > level.seen.numbers.max(initial=-1)
            yield from _promotions(level, gains, 0 if has_news else gains.of_direct_step)
        yield from self._direct_steps(level, whole, rng)

    def _is_turn_of(self, link: Link, level: Level, gains: Gains) -> bool:
        """Whether the level below goes on. Its turn lasts from one trial at `level` to the next.

        At odds of k to 1 that it is related, a turn may cost k trials at `level`. It ends sooner
        when its last d + 1 steps, enough to find a slope, have gained too little for their cost.
        """
        lower, began = link.lower, level.seen.numbers.max(initial=-1)
        if len(lower.seen) < (2 if lower.trusted_link else self.design.size):
            return True
        spent = sum(
            np.sum(below.lower.seen.numbers > began) * _share(below.lower, level)
            for below in level.chain()
        )
        if spent >= min(link.correction.odds, SUBSTANTIAL):
            return False
        patience = int(lower.domain.free.sum()) + 1
        is_starting = not lower.trusted_link and len(lower.seen) < 2 * self.design.size
        if is_starting or np.sum(lower.seen.numbers > began) < patience:
            return True
        return gains.of_cheap_step(patience) / _share(lower, level) > gains.of_direct_step

    def _direct_steps(self, level: Level, whole: Observations, rng: np.random.Generator) -> Steps:
        sampler, domain = self._sampler(level, whole), level.domain
        is_ready = sampler.is_ready(level.seen)
        # Where the level below was set aside, the points promoted from it shorten the design.
        design_size = LEAST_RESULTS if level.links else self.design.size
        if not is_ready or (not level.trusted_link and len(level.seen) < design_size):
            yield from ((level, *step) for step in self.design.propose(level.seen, domain, rng))
        if is_ready:
            steps = sampler.propose(_with_hint(level, whole), domain, rng)
            yield from ((level, *step) for step in steps)
        with suppress(SpaceExhausted, NoSuchPoint):  # the levels above may have points left
            yield level, domain.space.unit(domain.farthest_point(rng)), "spread"

    def _sampler(self, level: Level, whole: Observations) -> Sampler:
        """A sampler takes results to be final, so it is replaced when their correction changes."""
        problem, is_top = whole.problem, level.rung == len(whole.problem.space.rungs) - 1
        version = int(np.sum((whole.rungs > level.rung) & ~whole.pending))
        if level.rung not in self._samplers or self._samplers[level.rung][0] != version:
            shared = {id(part): part for part in (problem, problem.space)}
            self._samplers[level.rung] = version, copy.deepcopy(self.template, shared)
        sampler = self._samplers[level.rung][1]
        sampler.related = self.related
        sampler.memory = self.memory if is_top else self.memory.setdefault(f"rung {level.rung}", {})
        return sampler


def _share(lower: Level, level: Level) -> float:
    """The cost of a trial at `lower`, as a share of one at `level`."""
    return max(lower.cost / level.cost, LEAST_COST)


def _pairs(level: Level) -> Steps:
    """A level that is set aside is still tested while its odds exceed its share of the cost."""
    leading = level.seen.ranking()[:N_PAIRED]
    for link in level.links:
        if link.correction.odds > _share(link.lower, level):
            is_single = (link.correction.partners[leading] < 0) & level.seen.allowed[leading]
            yield from ((link.lower, row, "paired") for row in level.seen.unit[leading[is_single]])


def _needs_screening(row: Array, link: Link, level: Level) -> bool:
    """The allowance for screening shrinks with the odds that the level below is related."""
    cheap, space = link.lower.seen, level.domain.space
    is_recent = cheap.numbers > level.seen.numbers.max(initial=-1)
    cost = (np.sum(is_recent & (cheap.origins == "screened")) + 1) * _share(link.lower, level)
    if cost > SCREENING_COST * min(link.correction.odds / SUBSTANTIAL, 1):
        return False
    gap = cdist(space.features(row[None]), space.features(cheap.unit)).min(initial=np.inf)
    return bool(gap > SCREENING_GAP * usual_distance(space))


def _promotions(level: Level, gains: Gains, least: float) -> Steps:
    """Of those that gain more than `least`, the highest gain first; at a tie, the better one."""
    cheap, expected = gains.below.seen, gains.of_promotions
    rows = cheap.ranking()
    rows = rows[np.argsort(-expected[rows], kind="stable")]
    yield from ((level, row, "promoted") for row in cheap.unit[rows[expected[rows] > least]])


def _with_hint(level: Level, whole: Observations) -> Observations:
    """A sampler's models take results at a low fidelity as a hint; see `LevelModels`."""
    if level.trusted_link is None:
        return level.seen
    return whole.take(whole.rungs == level.trusted_link.lower.rung).followed_by(level.seen)
