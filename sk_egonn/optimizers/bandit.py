"""Thompson sampling for the discrete parameters, expected improvement for the rest."""

from typing import Any

from .._types import Seed, SpaceSpec
from ..samplers.base import Sampler
from ..study.problem import Constraints, Direction, Problem
from ..study.storage.location import Location
from .base import BaseOptimizer


class BanditOptimizer(BaseOptimizer):
    """The paper's tuner of hyperparameters.

    Each category, and each integer with at most 16 levels, is a bandit whose arm is drawn by
    Thompson sampling. Given those arms, the other parameters maximise the expected improvement
    under a Gaussian process with an RBF kernel. The parameters are those of `EGOOptimizer`.

    Examples
    --------
    >>> optimizer = BanditOptimizer({"x": (0.0, 1.0), "kind": ["a", "b", "c"]}, random_state=0)
    >>> for _ in range(20):
    ...     point = optimizer.ask()
    ...     optimizer.tell(point, (point["x"] - 0.3) ** 2 + (point["kind"] != "b"))
    >>> optimizer.best_params_["kind"]
    'b'
    """

    def __init__(
        self,
        space: SpaceSpec,
        *,
        direction: Direction = "minimize",
        constraints: Constraints = None,
        related: Any = None,
        n_initial_points: int | None = None,
        initial_design: str = "sobol",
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

    def make_sampler(self, problem: Problem, seed: int) -> Sampler:
        from ..samplers.bandit import BanditSampler

        if len(problem.objectives) > 1:
            raise ValueError("BanditOptimizer takes one objective; for several, use EGOOptimizer.")
        return BanditSampler(problem, seed)
