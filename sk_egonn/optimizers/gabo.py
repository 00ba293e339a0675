"""A genetic algorithm guided by Bayesian optimisation: Algorithm 1 of the GA+BO paper."""

from numbers import Integral, Real
from typing import Any

from .._sklearn import HasMethods, Interval, StrOptions
from .._types import Estimator, Seed, SpaceSpec
from ..acquisition.criteria import Criterion, log_pi
from ..samplers.base import Sampler
from ..study.problem import Constraints, Direction, Problem
from ..study.storage.location import Location
from .base import BaseOptimizer


class GABOOptimizer(BaseOptimizer):
    """Breed a population, and let a surrogate choose which children to evaluate.

    Elites and repeated children cost no evaluation. The other parameters are those of
    `EGOOptimizer`; the initial design is the first population.

    Parameters
    ----------
    population_size : int, default=10
    elite_rate : float, default=0.4
        The share of the population that survives, in place of the children that are least likely
        to improve.
    mutation_rate : float, default=0.05
        The chance that a gene is drawn afresh.
    pressure : float, default=1.5
        From 1 to 2: how much more often than average the best member is a parent.
    brood : int, default=20
        Breed this many populations of new children, and keep those most likely to improve. The
        published form is 1.
    guide : "matern", regressor or None, default="matern"
        What gives each child its probability of improvement: a Matérn Gaussian process, or any
        regressor with a spread. ``None`` is the plain genetic algorithm.
    warp : bool, default=True
        Compress the tail of bad values before the guide sees them. The published form does not.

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
        "warp": ["boolean"],
    }

    def __init__(
        self,
        space: SpaceSpec,
        *,
        population_size: int = 10,
        elite_rate: float = 0.4,
        mutation_rate: float = 0.05,
        pressure: float = 1.5,
        brood: int = 20,
        guide: Estimator | str | None = "matern",
        warp: bool = True,
        direction: Direction = "minimize",
        constraints: Constraints = None,
        related: Any = None,
        n_initial_points: int | None = None,
        initial_design: str = "random",
        allow_repeats: bool = False,
        storage: Location = None,
        run_name: str = "default",
        random_state: Seed = None,
    ) -> None:
        super().__init__(
            space,
            direction=direction,
            constraints=constraints,
            related=related,
            n_initial_points=n_initial_points,
            initial_design=initial_design,
            allow_repeats=allow_repeats,
            storage=storage,
            run_name=run_name,
            random_state=random_state,
        )
        self.population_size = population_size
        self.elite_rate = elite_rate
        self.mutation_rate = mutation_rate
        self.pressure = pressure
        self.brood = brood
        self.guide = guide
        self.warp = warp

    def design_size(self, problem: Problem) -> int:
        return self.population_size

    def criterion(self) -> Criterion:
        return log_pi

    def make_sampler(self, problem: Problem, seed: int) -> Sampler:
        from ..samplers.gabo import GABOSampler
        from ..surrogates.kriging import Kriging

        guide = Kriging() if isinstance(self.guide, str) else self.guide
        names = "population_size", "elite_rate", "mutation_rate", "pressure", "brood", "warp"
        return GABOSampler(problem, seed, guide, **{name: getattr(self, name) for name in names})
