"""A data set with its replicates counted: one row for each distinct point."""

from typing import NamedTuple, Self

import numpy as np

from .._types import Array
from .data import point_numbers


class Samples(NamedTuple):
    """The likelihood of these equals that of all the rows, so no replicate is lost.

    A weight divides the noise's variance.
    """

    X: Array  # (n, d)
    y: Array  # (n,) the weighted mean at each point
    weights: Array  # (n,) their sum there
    scatter: Array  # (n,) the weighted sum of squares about that mean
    repeats: Array  # (n,) the degrees of freedom in the scatter

    @classmethod
    def pooling(cls, X: Array, y: Array, weights: Array) -> Self:
        """From distinct samples, whose weights count their copies."""
        places = point_numbers(X)
        totals, first = np.bincount(places, weights), np.unique(places, return_index=True)[1]
        means = np.bincount(places, weights * y) / totals
        scatter = np.bincount(places, weights * (y - means[places]) ** 2)
        if len(first) == len(y):  # no two replicates differ, so they may be mere copies
            return cls(X[first], means, totals / max(totals.min(), 1), scatter, 0 * totals)
        return cls(X[first], means, totals, scatter, np.maximum(totals, np.bincount(places)) - 1)

    def spread(self, count: int) -> Self:
        """At most `count` of them."""
        rows = np.linspace(0, len(self.y) - 1, min(len(self.y), count)).astype(int)
        return type(self)(*(column[rows] for column in self))
