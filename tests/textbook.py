"""Constrained problems with known optima, for tests and benchmarks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sk_egonn import Constraint


class Task(NamedTuple):
    simulate: Callable
    space: dict
    constraints: list
    budget: int
    n_initial: int
    optimum: float


def gramacy(p):
    a, b = p["a"], p["b"]
    wave = 1.5 - a - 2 * b - 0.5 * np.sin(2 * np.pi * (a**2 - 2 * b))
    return a + b, {"wave": wave, "disc": a**2 + b**2 - 1.5}


def spring(p):
    d, coil, n = p["wire"], p["coil"], p["turns"]
    return (n + 2) * coil * d**2, {
        "deflection": 1 - coil**3 * n / (71785 * d**4),
        "shear": (4 * coil**2 - d * coil) / (12566 * (coil * d**3 - d**4)) + 1 / (5108 * d**2) - 1,
        "surge": 1 - 140.45 * d / (coil**2 * n),
        "diameter": (coil + d) / 1.5 - 1,
    }


def g11(p):
    return p["a"] ** 2 + (p["b"] - 1) ** 2, {"h": p["b"] - p["a"] ** 2}


def at_most_zero(*names):
    return [Constraint(name, high=0) for name in names]


TEXTBOOK = {
    "gramacy": Task(
        gramacy, dict.fromkeys("ab", (0.0, 1.0)), at_most_zero("wave", "disc"), 40, 10, 0.599788
    ),
    "spring": Task(
        spring,
        {"wire": (0.05, 2.0), "coil": (0.25, 1.3), "turns": (2.0, 15.0)},
        at_most_zero("deflection", "shear", "surge", "diameter"),
        80,
        10,
        0.012665,
    ),
    "g11": Task(
        g11, dict.fromkeys("ab", (-1.0, 1.0)), [Constraint("h", equals=0, tol=0.01)], 40, 10, 0.74
    ),
}
