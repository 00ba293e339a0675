"""Space-filling plans in the unit cube."""

from collections.abc import Callable

import numpy as np
from scipy.stats import qmc

from .._types import Array
from .space import Space

INNER_SHARE = 0.7  # of each range; people set bounds around the values that they expect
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


def centred(unit: Array, space: Space) -> Array:
    """The centre, then the other rows moved towards it, along the ordered axes.

    Recipes stay as they are, since even ones lie near the centre of a mixture already.
    """
    shares = np.outer(np.arange(len(unit)) > 0, np.where(space.in_mixture, 1, INNER_SHARE))
    return np.where(space.ordered, space.centre + shares * (unit - space.centre), unit)


def usual_distance(space: Space) -> float:
    """The root mean square distance between the features of two random points."""
    X = space.features(space.snap(np.random.default_rng(0).random((256, space.n_axes))))
    return float(np.sqrt(2 * X.var(axis=0).sum())) or 1.0
