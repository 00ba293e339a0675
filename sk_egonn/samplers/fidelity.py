"""Efficient global optimisation that looks cheaply first, where that repays its cost."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._types import Array, Estimator
from ..space.designs import DESIGNS
from ..space.domain import Domain
from ..study.costs import nominal_costs, rung_costs, rung_of
from ..study.observations import Observations
from ..study.problem import Problem
from ..surrogates.levels import LEAST_RESULTS
from ..surrogates.model_list import ModelList
from .base import Proposals
from .design import SPARE_DRAWS
from .ego import ModelBasedSampler

# The first cheap looks cost as much as one truth, and are no more than so many. On the mf2
# functions, a larger design or a third truth before modelling did not repay its cost.
FIRST_COST, LOOKS_AN_AXIS, N_FIRST_TRUTHS = 1.0, 6, 2


class FidelitySampler(ModelBasedSampler):
    """The point is the one worth most at full fidelity, with the cheap levels as hints.

    The level is the one that removes most of the doubt there for its cost. A level that misleads
    gets no weight, so removes none.
    """

    def __init__(self, problem: Problem, estimator: Estimator, seed: int, *steps: Any) -> None:
        super().__init__(problem, estimator, seed, *steps)
        self.levels, self.seed = self.models.levels, seed

    def is_ready(self, seen: Observations) -> bool:
        return True

    def propose(self, seen: Observations, domain: Domain, rng: np.random.Generator) -> Proposals:
        space, costs = domain.space, _relative_costs(seen)
        is_free = space.axes[space.level_column].name not in domain.fixed
        if is_free:
            yield from self._first_looks(seen, domain, costs)
        if not seen.can_teach():
            yield from ((row, "initial") for row in domain.admit(_leading(seen, ~seen.full), 1))
            return
        # Cheap looks never cost more than the truths, which keep them honest and give results.
        may_look = is_free and costs[rung_of(seen)[~seen.full]].sum() < seen.full.sum()
        for row, origin in super().propose(_without_broken_levels(seen), domain, rng):
            models = self.nearby if origin == "local" else self.models
            if may_look and origin != "check":
                rung = self._best_rung(models, space.features(row[None]), costs, len(costs) - 1)
                yield _at(domain, row, rung), origin
            yield row, origin

    def _first_looks(self, seen: Observations, domain: Domain, costs: Array) -> Proposals:
        """A design on the cheapest rung, and a few of its points on each rung above."""
        space, rungs = domain.space, rung_of(seen)
        size = int(
            np.clip(FIRST_COST / costs[0], LEAST_RESULTS, LOOKS_AN_AXIS * (domain.free.sum() + 1))
        )
        if len(costs) > 1 and np.sum(rungs == 0) < size:
            draws = DESIGNS["halton"](space.n_axes, SPARE_DRAWS * size, self.seed)
            first = seen.unit[seen.full][:1]
            for row in np.r_[first, domain.spread(draws, size, np.random.default_rng(self.seed))]:
                yield _at(domain, row, 0), "initial"
        for rung in range(1, len(costs)):
            if np.sum(rungs == rung) < (
                N_FIRST_TRUTHS if rung == len(costs) - 1 else LEAST_RESULTS
            ):
                yield from (
                    (_at(domain, row, rung), "initial") for row in _leading(seen, rungs < rung)
                )

    def _best_rung(self, models: ModelList, X: Array, costs: Array, rung: int) -> int:
        """Of this rung and those that it leans on."""
        below = [lower for lower in sorted(self.levels.models) if lower < rung]
        shares = np.zeros(len(below))
        for surrogate in (*models.objectives, *models.constraints) if below else ():
            if surrogate.is_fitted and len(live := surrogate.live_shares(X)[0]) == len(below):
                shares += live / (len(models.objectives) + len(models.constraints))
        gains = shares / costs[below]
        if not below or gains.max() < 1 / costs[rung]:
            return rung
        lower = below[gains.argmax()]
        return self._best_rung(self.levels.models[lower], X, costs, lower)


def _at(domain: Domain, row: Array, rung: int) -> Array:
    row = row.clip(0, 1)
    row[domain.space.level_column] = domain.space.rung_units[rung]
    return row


def _leading(seen: Observations, among: Array) -> Array:
    """The unit rows of these results, best first, as if they were at full fidelity."""
    part = replace(seen, full=among).take(among & seen.ok)
    return part.unit[part.ranking()]


def _relative_costs(seen: Observations) -> Array:
    if np.isnan(costs := rung_costs(seen)).any():
        costs = nominal_costs(seen.problem.space)
    return costs / costs[-1]


def _without_broken_levels(seen: Observations) -> Observations:
    """A cheap level that nearly always fails says nothing of where the truth does."""
    rungs = rung_of(seen)
    works = np.bincount(rungs + 1, seen.ok)[rungs + 1] >= LEAST_RESULTS
    return seen.take(seen.full | works | ~seen.failed)
