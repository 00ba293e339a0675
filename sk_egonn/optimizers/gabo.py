"""A genetic algorithm guided by Bayesian optimisation: Algorithm 1 of the GA+BO paper."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions

from .._types import Array, Seed
from ..acquisition.criteria import Criterion, log_pi
from ..space.region import Region
from ..surrogates.kriging import Kriging
from ..surrogates.surrogate import check_spread
from .base import BaseOptimizer
from .beliefs import Beliefs
from .genetics import cross, mutate, select
from .study import Observations

MAX_BARREN_GENERATIONS = 100


class GABOOptimizer(BaseOptimizer):
    """Breed a population, and let a surrogate say which children are worth evaluating.

    Elites and repeated children cost no evaluation. The other parameters are those of
    `EGOOptimizer`; the initial design is the first population.

    Parameters
    ----------
    population_size : int, default=10
    elite_rate : float, default=0.4
        The share of the population that survives, in place of the least promising children.
    mutation_rate : float, default=0.05
        The chance that a gene is drawn afresh.
    pressure : float, default=1.5
        From 1 to 2: how much more often than average the best member is a parent.
    brood : int, default=20
        Breed this many populations of new children, and keep the most promising ones. The
        published form is 1.
    guide : "matern", regressor or None, default="matern"
        What gives each child its probability of improvement: a Matérn Gaussian process, or any
        regressor with a spread. ``None`` is the plain genetic algorithm.

    Examples
    --------
    >>> optimizer = GABOOptimizer([(0, 9), (0, 9), (0, 9)], random_state=0)
    >>> for _ in range(60):
    ...     point = optimizer.ask()
    ...     optimizer.tell(point, sum((x - 4) ** 2 for x in point))
    >>> optimizer.best_params_
    [4, 4, 4]
    """

    _parameter_constraints = {
        **BaseOptimizer._parameter_constraints,
        "population_size": [Interval(Integral, 2, None, closed="left")],
        "elite_rate": [Interval(Real, 0, 1, closed="left")],
        "mutation_rate": [Interval(Real, 0, 1, closed="both")],
        "pressure": [Interval(Real, 1, 2, closed="both")],
        "brood": [Interval(Integral, 1, None, closed="left")],
        "guide": [StrOptions({"matern"}), HasMethods(["fit", "predict"]), None],
    }

    def __init__(
        self,
        space: Any,
        *,
        population_size: int = 10,
        elite_rate: float = 0.4,
        mutation_rate: float = 0.05,
        pressure: float = 1.5,
        brood: int = 20,
        guide: Any = "matern",
        direction: str = "minimize",
        constraints: Any = None,
        n_initial_points: int | None = None,
        initial_design: str = "random",
        storage: Any = None,
        random_state: Seed = None,
    ) -> None:
        self.space = space
        self.population_size = population_size
        self.elite_rate = elite_rate
        self.mutation_rate = mutation_rate
        self.pressure = pressure
        self.brood = brood
        self.guide = guide
        self.direction = direction
        self.constraints = constraints
        self.n_initial_points = n_initial_points
        self.initial_design = initial_design
        self.storage = storage
        self.random_state = random_state

    def _n_initial(self) -> int:
        return self.population_size if self.n_initial_points is None else self.n_initial_points

    def _criterion(self) -> Criterion:
        return log_pi

    def _new_beliefs(self) -> Beliefs:
        guide = Kriging() if self.guide is None or isinstance(self.guide, str) else self.guide
        check_spread(guide)
        self._population = np.empty((0, self._study.space.n_axes))
        return Beliefs(self._study.space, guide, self._seed)

    def _propose(
        self, seen: Observations, region: Region, rng: np.random.Generator
    ) -> Iterator[tuple[Array, str]]:
        for _ in range(MAX_BARREN_GENERATIONS):
            yield from ((row, "child") for row in self._population[region.is_new(self._population)])
            self._population = self._next_generation(seen, region, rng)

    def _parents(self, seen: Observations, region: Region) -> Array:
        """The evaluated members, best first; the best rows of the run stand in for any others."""
        ranking = seen.ranking()
        copies = region.count_among(seen.unit[ranking], self._population)
        copies[np.flatnonzero(copies == 0)[: max(self.population_size - copies.sum(), 0)]] = 1
        return seen.unit[np.repeat(ranking, copies)]

    def _breed(self, parents: Array, count: int, region: Region, rng: np.random.Generator) -> Array:
        chosen = parents[select(len(parents), count, self.pressure, rng)]  # line 5
        return region.space.snap(mutate(cross(chosen, rng), self.mutation_rate, rng))  # 6 to 8

    def _next_generation(
        self, seen: Observations, region: Region, rng: np.random.Generator
    ) -> Array:
        size, parents = self.population_size, self._parents(seen, region)
        n_elites = min(round(self.elite_rate * size), size - 1)
        if self.guide is None or self.brood == 1:
            children = self._breed(parents, size - n_elites * (self.guide is None), region, rng)
        else:
            children = self._breed(parents, 10 * size * self.brood, region, rng)  # most are repeats
            children = rng.permutation(np.unique(children[region.is_new(children)], axis=0))
            children = children[: size * self.brood]
        if region.constraints:
            children = region.admit(children, size * self.brood)
        if self.guide is not None and len(children):
            promise = self._learned(seen).worth(
                seen, self._criterion(), seen.pending
            )  # lines 4 and 9
            children = children[np.argsort(-promise(children), kind="stable")]
        return np.r_[children[: size - n_elites], parents[:n_elites]]  # lines 10 and 11
