"""Closed-form test functions on the unit cube."""

from collections.abc import Callable

import numpy as np


def hartmann(a: list[list[float]], p: list[list[int]]) -> Callable[[np.ndarray], float]:
    alpha, widths, centres = np.array([1.0, 1.2, 3.0, 3.2]), np.array(a), 1e-4 * np.array(p)
    return lambda u: float(-alpha @ np.exp(-(widths * (u - centres) ** 2).sum(axis=1)))


def branin(u: np.ndarray) -> float:
    x, y = 15 * u[0] - 5, 15 * u[1]
    valley = y - 5.1 / (4 * np.pi**2) * x**2 + 5 / np.pi * x - 6
    return float(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10)


def ackley(u: np.ndarray) -> float:
    x = 15 * u - 5  # off-centre, so that trying the middle of the box wins nothing
    funnel = -20 * np.exp(-0.2 * np.sqrt(np.mean(x**2)))
    return float(funnel - np.exp(np.mean(np.cos(2 * np.pi * x))) + 20 + np.e)


def levy(u: np.ndarray) -> float:
    w = 1 + (15 * u - 6) / 4
    middle = np.sum((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2))
    last = (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)
    return float(np.sin(np.pi * w[0]) ** 2 + middle + last)


def styblinski(u: np.ndarray) -> float:
    x = 10 * u - 5
    return float(np.sum(x**4 - 16 * x**2 + 5 * x) / 2 + 39.16616570377142 * len(x))


def camel(u: np.ndarray) -> float:
    x, y = 6 * u[0] - 3, 4 * u[1] - 2
    return float((4 - 2.1 * x**2 + x**4 / 3) * x**2 + x * y + (4 * y**2 - 4) * y**2)


def goldstein_price(u: np.ndarray) -> float:
    x, y = 4 * u - 2
    a = 1 + (x + y + 1) ** 2 * (19 - 14 * x + 3 * x**2 - 14 * y + 6 * x * y + 3 * y**2)
    b = 30 + (2 * x - 3 * y) ** 2 * (18 - 32 * x + 12 * x**2 + 48 * y - 36 * x * y + 27 * y**2)
    return float(a * b)


def michalewicz(u: np.ndarray) -> float:
    return float(-np.sum(np.sin(np.pi * u) * np.sin(np.arange(1, len(u) + 1) * np.pi * u**2) ** 20))


HARTMANN3 = hartmann(
    [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
    [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
)
HARTMANN6 = hartmann(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ],
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ],
)
