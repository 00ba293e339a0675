"""The race's problems. Each is minimised over the unit cube from a start that all runners share.

The engine's design was chosen on RACE and DEVELOP. REPORT is only ever used to report.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.stats import qmc

from ..functions import (
    HARTMANN3,
    HARTMANN6,
    ackley,
    branin,
    camel,
    goldstein_price,
    levy,
    michalewicz,
    styblinski,
)


@dataclass(frozen=True)
class Problem:
    objective: Callable[[np.ndarray], float]
    n_dims: int
    n_initial: int
    budget: int  # evaluations, the initial ones included
    minimum: float = 0.0  # only shifts printed figures; scores do not depend on it
    noise: float = 0.0  # added to what a runner sees; it is scored on the true values
    integers: dict[int, int] = field(default_factory=dict)  # input -> number of levels
    categories: dict[int, int] = field(default_factory=dict)

    def start(self, seed: int) -> np.ndarray:
        return qmc.Halton(self.n_dims, scramble=True, seed=seed).random(self.n_initial)

    def to_levels(self, u):
        """A point of the cube with its discrete inputs as 0, 1, 2..."""
        levels = self.integers | self.categories
        return [int(v * levels[i]) if i in levels else float(v) for i, v in enumerate(u)]

    def from_levels(self, x):
        levels = self.integers | self.categories
        return np.array([(v + 0.5) / levels[i] if i in levels else v for i, v in enumerate(x)])


def bbob(function: int, n_dims: int, n_initial: int, budget: int, instance: int = 1) -> Problem:
    import cocoex

    f = cocoex.BareProblem("bbob", function, n_dims, instance)
    return Problem(lambda u: float(f(10 * u - 5)), n_dims, n_initial, budget, f.best_value())


def airfoil(reynolds: float, alphas: list[float]) -> Callable[[np.ndarray], float]:
    """Minus the mean lift-to-drag ratio of a 16-weight Kulfan section, discounted by confidence."""

    def objective(u: np.ndarray) -> float:
        import neuralfoil

        shape = {
            "upper_weights": 0.10 + 0.25 * u[:8],
            "lower_weights": -0.25 + 0.30 * u[8:],
            "leading_edge_weight": 0.0,
            "TE_thickness": 0.0,
        }
        aero = neuralfoil.get_aero_from_kulfan_parameters(shape, np.array(alphas), reynolds)
        return float(-np.mean(aero["analysis_confidence"] * aero["CL"] / aero["CD"]))

    return objective


def svr_on_diabetes(u: np.ndarray) -> float:
    from sklearn.datasets import load_diabetes
    from sklearn.model_selection import cross_val_score
    from sklearn.svm import SVR

    model = SVR(C=10 ** (5 * u[0] - 1), gamma=10 ** (6 * u[1] - 3), epsilon=10 ** (4 * u[2] - 2))
    return float(-cross_val_score(model, *load_diabetes(return_X_y=True), cv=3).mean())


def padded(problem: Problem, n_dims: int, budget: int) -> Problem:
    """The same problem among inputs that do nothing."""
    used = np.random.default_rng(n_dims).permutation(n_dims)[: problem.n_dims]
    return Problem(lambda u: problem.objective(u[used]), n_dims, 20, budget, problem.minimum)


def mixed(problem: Problem, integers: dict[int, int], categories: dict[int, int]) -> Problem:
    """The same problem with some inputs on a grid, and others on a shuffled grid."""
    grids = {i: (np.arange(n) + 0.5) / n for i, n in (integers | categories).items()}
    grids |= {i: np.random.default_rng(i).permutation(grids[i]) for i in categories}

    def objective(u: np.ndarray) -> float:
        u = u.copy()
        for i, grid in grids.items():
            u[i] = grid[min(int(u[i] * len(grid)), len(grid) - 1)]
        return problem.objective(u)

    return replace(problem, objective=objective, integers=integers, categories=categories)


RACE = {
    "hartmann3": Problem(HARTMANN3, 3, 10, 55, -3.862779787332663),
    "branin": Problem(branin, 2, 10, 40, 5 / (4 * np.pi)),
    "hartmann6": Problem(HARTMANN6, 6, 12, 80, -3.322368011415515),
    "ackley10": Problem(ackley, 10, 20, 120),
    "levy20": Problem(levy, 20, 20, 150),
    "sector10": bbob(6, 10, 20, 120),
    "rosenbrock5": bbob(8, 5, 10, 100),
    "ellipsoid5": bbob(10, 5, 10, 100),
    "powers5": bbob(14, 5, 10, 100),
    "rastrigin5": bbob(15, 5, 10, 100),
    "gallagher5": bbob(21, 5, 10, 100),
    "airfoil16": Problem(airfoil(1e6, [2.0, 4.0, 6.0]), 16, 20, 120),
    "svr3": Problem(svr_on_diabetes, 3, 10, 50),
}

DEVELOP = {
    "camel2": Problem(camel, 2, 10, 40, -1.0316284534898774),
    "styblinski4": Problem(styblinski, 4, 10, 70),
    "separable8": bbob(2, 8, 16, 100, instance=2),
    "step4": bbob(7, 4, 10, 70, instance=2),
    "cigar6": bbob(12, 6, 12, 90, instance=2),
    "schaffer6": bbob(17, 6, 12, 90, instance=2),
    "schwefel3": bbob(20, 3, 10, 60, instance=2),
    "gallagher3": bbob(22, 3, 10, 60, instance=2),
    "branin_in15": padded(RACE["branin"], 15, 70),
    "mixed_powers6": mixed(bbob(14, 6, 12, 70, instance=3), {0: 9, 1: 17}, {2: 4}),
    "noisy_hartmann6": replace(RACE["hartmann6"], noise=0.1),
}

REPORT = {
    "goldstein2": Problem(goldstein_price, 2, 10, 50, 3.0),
    "michalewicz5": Problem(michalewicz, 5, 10, 80, -4.687658),
    "rastrigin3": bbob(3, 3, 10, 60, instance=4),
    "rosenbrock8": bbob(9, 8, 16, 110, instance=4),
    "discus4": bbob(11, 4, 10, 70, instance=4),
    "ridge6": bbob(13, 6, 12, 90, instance=4),
    "powers12": bbob(14, 12, 20, 120, instance=4),
    "schaffer4": bbob(18, 4, 10, 70, instance=4),
    "gallagher7": bbob(21, 7, 14, 100, instance=4),
    "hartmann3_in12": padded(RACE["hartmann3"], 12, 70),
    "mixed_rosenbrock5": mixed(bbob(8, 5, 10, 70, instance=5), {0: 21}, {3: 5}),
    "noisy_sphere5": replace(bbob(1, 5, 10, 70, instance=4), noise=1.0),
}

SUITES = {"race": RACE, "develop": DEVELOP, "report": REPORT}
