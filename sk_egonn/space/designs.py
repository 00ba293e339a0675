"""Space-filling plans in the unit cube."""

from collections.abc import Callable

import numpy as np
from scipy.stats import qmc

from .._types import Array
from .space import Space

INNER_SHARE = 0.7  # of each range. People put bounds round what they believe in
LEAST_GAP = 0.1  # of the `usual_distance`; in an initial design, nearer points count as one

# Each takes (number of axes, number of points, seed).
DESIGNS: dict[str, Callable[[int, int, int], Array]] = {
    "centred": lambda d, n, seed: qmc.LatinHypercube(d, rng=seed).random(n),
    "halton": lambda d, n, seed: qmc.Halton(d, rng=seed).random(n),
    "plain-halton": lambda d, n, seed: qmc.Halton(d, scramble=False).random(n),
    "sobol": lambda d, n, seed: qmc.Sobol(d, rng=seed).random_base2(n.bit_length())[:n],
    "lhs": lambda d, n, seed: qmc.LatinHypercube(d, rng=seed).random(n),
    "random": lambda d, n, seed: np.random.default_rng(seed).random((n, d)),
}


def centred(draws: Array, ordered: Array) -> Array:
    """The centre, then the other draws moved towards it, along the ordered axes."""
    shares = np.where(np.arange(len(draws)), INNER_SHARE, 0)[:, None]
    return np.where(ordered, 0.5 + shares * (draws - 0.5), draws)


def usual_distance(space: Space) -> float:
    """The root mean square distance between the features of two random points."""
    X = space.features(space.snap(np.random.default_rng(0).random((256, space.n_axes))))
    return float(np.sqrt(2 * X.var(axis=0).sum())) or 1.0
