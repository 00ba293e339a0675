"""Acquisition criteria, as functions of a loss's Gaussian posterior. Higher is better.

Each is a logarithm, so that adding the log probability of feasibility multiplies by it.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from .._types import Array

Criterion = Callable[[Array, Array, float], Array]


def log_ei(mean: Array, std: Array, best: float | Array) -> Array:
    """Log expected improvement (Ament et al., 2023), to nine digits for any finite z."""
    z = ((best - mean) / std).clip(-1e150, 1e150)
    high, low = np.maximum(z, -1), z.clip(-1e3, -1)
    log_density = -z * z / 2 - math.log(2 * math.pi) / 2
    body = np.log(np.exp(log_density) + high * special.ndtr(high) + (z < -1))
    # In the tail EI = density * (1 + z * Mills ratio), and that bracket tends to 1 / z².
    bracket = np.log1p(low * math.sqrt(math.pi / 2) * special.erfcx(-low / math.sqrt(2)))
    tail = log_density + bracket - 2 * np.log(np.minimum(z, -1) / low)
    return np.log(std) + np.where(z < -1, tail, body)


def log_pi(mean: Array, std: Array, best: float) -> Array:
    """The log of the probability of improvement."""
    return special.log_ndtr((best - mean) / std)


def log_lcb(mean: Array, std: Array, best: float) -> Array:
    """Rises as the lower confidence bound falls: the log of its softened gain over `best`."""
    gain = (best - (mean - 1.96 * std)) / 0.01
    return np.log(np.logaddexp(0, np.maximum(gain, -30))) + np.minimum(gain + 30, 0)


def log_chance_within(mean: Array, std: Array, low: float, high: float) -> Array:
    """The log probability of lying between the bounds, however far away or narrow they are."""
    a, b = (low - mean) / std, (high - mean) / std
    near, far = special.log_ndtr(np.minimum(b, -a)), special.log_ndtr(np.minimum(a, -b))
    return near + np.log(-np.expm1(np.minimum(far - near, -1e-300)))


def log_safe_enough(mean: Array, std: Array, least: float) -> Array:
    """The log probability of success, with a steep penalty where mean / std is below `least`.

    Without the penalty, a converged search would go where evaluations fail, since the expected
    improvement elsewhere is smaller than any probability of success.
    """
    z = mean / std
    return special.log_ndtr(z) + special.log_ndtr((z - least) / 0.1)


CRITERIA: dict[str, Criterion] = {"ei": log_ei, "pi": log_pi, "lcb": log_lcb}
