"""A genetic algorithm guided by Bayesian optimisation: Algorithm 1 of the GA+BO paper."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._types import Array, Estimator
from ..acquisition.building import build
from ..acquisition.criteria import log_pi
from ..acquisition.function import AcquisitionFunction
from ..space.domain import Domain
from ..study.observations import Observations
from ..study.problem import Problem
from ..surrogates.extremes import Screened
from ..surrogates.kriging import Kriging
from ..surrogates.model_list import best_and_latest
from ..surrogates.run_model import RunModel
from ..surrogates.surrogate import check_spread
from .base import Proposals, Sampler
from .context import in_context
from .genetics import by_front_and_crowding, cross, mutate, select

# After this many generations in a row without a new child, a space-filling point is proposed.
MAX_STALLED_GENERATIONS = 100
OVERSAMPLING = 10  # children bred for each one needed, since most repeat a parent or a sibling


@dataclass
class GABOSampler(Sampler):
    problem: Problem
    seed: int
    guide: Estimator | None
    population_size: int
    elite_rate: float
    mutation_rate: float
    pressure: float
    brood: int
    warp: bool

    def __post_init__(self) -> None:
        self.population = np.empty((0, self.problem.space.n_axes))
        if self.guide is not None:
            check_spread(self.guide)
        # Without a guide, the models are never fitted, and only screen the results.
        guide = Kriging() if self.guide is None else self.guide
        self.models = RunModel(self.problem, guide, self.seed, self.warp)

    def acquisition(
        self, seen: Observations, domain: Domain, rng: np.random.Generator
    ) -> Callable[[Array], Array]:
        if self.guide is None:
            return super().acquisition(seen, domain, rng)
        return self._log_pi(self.models.observe(seen, self.related), domain)

    def _log_pi(self, seen: Screened, domain: Domain) -> AcquisitionFunction:
        self.models.fit(seen, best_and_latest(seen), self.memory, self.models.hints)  # line 4
        seen, attainable = in_context(seen, domain)
        return build(self.models, seen, log_pi, seen.pending, attainable=attainable)

    def propose(self, seen: Observations, domain: Domain, rng: np.random.Generator) -> Proposals:
        seen, space = self.models.observe(seen, self.related), domain.space
        self._load_population(domain)
        for _ in range(MAX_STALLED_GENERATIONS):
            yield from ((row, "child") for row in self.population[domain.is_new(self.population)])
            self.population = self._next_generation(seen, domain, rng)
            self.memory["population"] = space.to_plain(space.codes(self.population))

    def _load_population(self, domain: Domain) -> None:
        """The population is stored with the run. An amended space may drop some members."""
        codes, inside = domain.space.from_plain(self.memory.get("population", []))
        self.population = domain.space.unit(codes[inside])
        if domain.fixed:
            self.population = domain.snap(self.population)

    def _parents(self, seen: Screened, domain: Domain) -> Array:
        """The evaluated members, best first. The run's best results replace unevaluated ones."""
        ranking = seen.ranking()
        if len(seen.problem.objectives) > 1:
            feasible = ranking[seen.feasible[ranking]]
            ranking[: len(feasible)] = feasible[
                by_front_and_crowding(seen.losses[feasible], self.population_size)
            ]
        copies = domain.count_among(seen.unit[ranking], self.population)
        copies[np.flatnonzero(copies == 0)[: max(self.population_size - copies.sum(), 0)]] = 1
        return seen.unit[np.repeat(ranking, copies)]

    def _breed(self, parents: Array, count: int, domain: Domain, rng: np.random.Generator) -> Array:
        chosen = parents[select(len(parents), count, self.pressure, rng)]  # line 5
        return domain.snap(mutate(cross(chosen, rng), self.mutation_rate, rng))  # lines 6 to 8

    def _next_generation(self, seen: Screened, domain: Domain, rng: np.random.Generator) -> Array:
        size, parents = self.population_size, self._parents(seen, domain)
        n_elites = min(round(self.elite_rate * size), size - 1)
        if self.guide is None or self.brood == 1:
            children = self._breed(parents, size - n_elites * (self.guide is None), domain, rng)
        else:
            children = self._breed(parents, OVERSAMPLING * size * self.brood, domain, rng)
            children = rng.permutation(np.unique(children[domain.is_new(children)], axis=0))
            children = children[: size * self.brood]
        if domain.cheap:
            children = domain.admit(children, size * self.brood)
        if self.guide is not None and len(children):
            scores = self._log_pi(seen, domain)(children)  # line 9
            children = children[np.argsort(-scores, kind="stable")]
        return np.r_[children[: size - n_elites], parents[:n_elites]]  # lines 10 and 11
