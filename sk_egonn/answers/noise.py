"""How noisy an outcome can be, judged without a model."""

import numpy as np
from scipy import special
from scipy.spatial import KDTree

from .._types import Array
from ..networks.data import point_numbers
from ..surrogates.warps import replicate_means

LEAST_DEGREES = 5  # of freedom; with so many, the bound is about twice the estimate
RISK = 0.05  # that the noise is larger than the bound
MAX_COMPARED = 2_000  # the latest points, among which the closest pairs are sought


def noise_bound(X: Array, values: Array) -> float:
    """An upper bound on the noise's deviation, from replicates and else from the closest pairs.

    Half the squared difference of two neighbours is the noise's variance plus what the function
    adds between them (Rice, 1984).
    """
    first = np.sort(np.unique(point_numbers(X), return_index=True)[1])
    means = replicate_means(X, values)
    squares, degrees = np.sum((values - means) ** 2), len(values) - len(first)
    first = first[-MAX_COMPARED:]
    if degrees < LEAST_DEGREES and len(first) > 1:
        tree = KDTree(X[first])
        distances, nearest = (part[:, 1] for part in tree.query(tree.data, k=2))
        # Neighbours mostly name each other, so each name counts as half a pair.
        count = min(2 * (LEAST_DEGREES - degrees), len(first))
        close = distances <= np.sort(distances)[count - 1] * (1 + 1e-9)
        squares += np.sum((means[first] - means[first[nearest]])[close] ** 2) / 4
        degrees += close.sum() / 2
    return float(np.sqrt(squares / special.chdtri(degrees, 1 - RISK))) if degrees else np.inf
