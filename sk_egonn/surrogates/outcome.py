"""The model of one outcome that users look at: in their units, and trained with care."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial import KDTree

from .._threads import one_thread
from .._types import Array
from .extremes import SlipFinder, beyond_cliff
from .hints import Hint
from .surrogate import Surrogate

# Gauss-Hermite nodes and weights of a standard normal. The inverse warp grows at most linearly.
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(21)
WEIGHTS /= WEIGHTS.sum()
NEAR_THE_EDGE = 1.5  # a point may be on either side of a cliff, unless one is this much nearer


class OutcomeModel:
    """One surrogate, or one for each side of a cliff, where a point is on its nearest result's.

    `X` is (n, n_features) and `values` (n,). `slips` marks the values that it does not believe.
    """

    def __init__(
        self, new: Callable[[], Surrogate], X: Array, values: Array, hints: Sequence[Hint] = ()
    ) -> None:
        beyond = beyond_cliff(values)
        beyond = beyond if beyond.any() else beyond_cliff(-values)
        self.sides: list[Surrogate] = []
        self.slips = np.zeros(len(values), dtype=bool)
        with one_thread():
            self.slips[~beyond] = SlipFinder()(X[~beyond], values[~beyond])
            for side in [~beyond & ~self.slips, beyond][: 1 + beyond.any()]:
                rows = np.resize(np.flatnonzero(side), max(side.sum(), 2))  # a spread needs two
                self.sides.append(new())
                self.sides[-1].fit(X[rows], values[rows], hints)
        self._trees = [KDTree(side.X) for side in self.sides] if beyond.any() else []

    def quantiles(self, X: Array, z: Array, noisy: bool = True) -> Array:
        """(len(z), n): of a new observation, or of the function, at these normal scores."""
        with one_thread():
            sides = [
                side.warp.undo(mean + z[:, None] * std)
                for side in self.sides
                for mean, std in [side.belief(X, noisy)]
            ]
        if not self._trees:
            return sides[0]
        near, far = (tree.query(X)[0] for tree in self._trees)
        return np.where(near <= far, *sides)

    def predict(self, X: Array) -> tuple[Array, Array]:
        """The centre of a new observation, and its root mean square distance from there.

        The centre is the mean where results were replicated or need no warp, and else the median.
        """
        draws = self.quantiles(X, NODES)
        mean = draws[len(NODES) // 2]
        unit = np.abs(draws - mean).max(axis=0) + 1e-300  # so that no square overflows
        std = unit * np.sqrt(WEIGHTS @ ((draws - mean) / unit) ** 2)
        if self._trees:
            near, far = np.sort([tree.query(X)[0] for tree in self._trees], axis=0)
            gap = abs(self.sides[0].warp.centre / 2 - self.sides[1].warp.centre / 2)
            std = np.where(far < NEAR_THE_EDGE * near, np.maximum(std, gap), std)
        return mean, std
