"""A point's acquisition: a sum of criteria, each on its own model."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from .._types import Array, Posterior
from ..space.space import Space

BAN = 1e12  # more than any log score, and small enough to keep the order among the banned
DIFFERENCE_STEP = 1e-5  # of a deviation: near the cube root of the float precision


class Term(NamedTuple):
    posterior: Callable[[Array], Posterior]  # of features
    criterion: Callable[[Array, Array], Array]  # of mean and std
    floor: float = -np.inf  # rows that score below it come last, whatever else they promise


class Edge(NamedTuple):
    """A limit as the model sees it: side * (mean - bound) >= caution * std."""

    posterior: Callable[[Array], Posterior]
    side: float
    bound: float
    caution: float = 0


@dataclass(frozen=True)
class AcquisitionFunction:
    """`loss` and `edges` restate the terms as a constrained problem, to guide the search."""

    space: Space
    terms: list[Term]
    loss: Callable[[Array], Posterior] | None = None
    edges: Sequence[Edge] = ()

    def __call__(self, unit: Array) -> Array:
        features = self.space.features(unit)
        total = np.zeros(len(unit))
        for posterior, criterion, floor in self.terms:
            scores = criterion(*posterior(features)[:2])
            total += scores - BAN * (scores < floor)
        return np.where(np.isnan(total), -np.inf, total)

    def is_differentiable(self, unit: Array) -> bool:
        features = self.space.features(unit)
        return all(term.posterior(features).pull_back for term in self.terms)

    def with_gradient(self, unit: Array) -> tuple[Array, Array]:
        """The gradient is along the ordered axes."""
        features, n = self.space.features(unit), len(unit)
        total, gradient = np.zeros(n), np.zeros(features.shape)
        for posterior, criterion, _ in self.terms:
            mean, std, pull_back = posterior(features)
            # Differences by mean and std serve every criterion, a user's too, in one call.
            step, count = DIFFERENCE_STEP * std, 2 * mean.size // n
            nudges = _nudges(count).reshape(2, *mean.shape[:-1], -1, 1)
            beliefs = np.array([mean, std])[..., None, :] + nudges * step[..., None, :]
            scores = np.reshape(criterion(*beliefs.reshape(2, *mean.shape[:-1], -1)), (-1, n))
            total += scores[-1]
            if pull_back is not None:
                gradient += pull_back(
                    *((scores[:count] - scores[count:-1]).reshape(2, *mean.shape) / (2 * step))
                )
        return total, gradient[:, self.space.ordered_features]

    def linearised(self, loss: Callable[[Array], Posterior], row: Array) -> tuple[Array, Array]:
        """An optimistic loss and each edge's margin at one row, and their Jacobian."""
        features, values, jacobian = self.space.features(row[None]), [], []
        for posterior, side, bound, caution in [Edge(loss, 1, 0, 0.5), *self.edges]:
            mean, std, pull_back = posterior(features)
            values.append(side * (mean - bound) - caution * std)
            jacobian.append(pull_back(np.full(1, float(side)), np.full(1, -float(caution))))  # type: ignore[misc]
        return np.concatenate(values), np.vstack(jacobian)[:, self.space.ordered_features]


@functools.cache
def _nudges(count: int) -> Array:
    """(count, 2 * count + 1): each number is moved up, then each down, and then none."""
    return np.c_[np.eye(count), -np.eye(count), np.zeros(count)]


def stacked(posteriors: Sequence[Callable[[Array], Posterior]]) -> Callable[[Array], Posterior]:
    """Several outcomes' beliefs as one, whose means and deviations have the shape (m, n)."""

    def posterior(X: Array) -> Posterior:
        means, stds, backs = zip(*(part(X) for part in posteriors), strict=True)

        def pull_back(d_mean: Array, d_std: Array) -> Array:
            return np.sum([back(*d) for back, *d in zip(backs, d_mean, d_std, strict=True)], axis=0)

        return Posterior(np.array(means), np.array(stds), pull_back if all(backs) else None)

    return posterior


def keep_away(centres: Array, radii: Array) -> Term:
    """A penalty that is gone beyond each centre's radius, and a ban within about half of it."""

    def posterior(X: Array) -> Posterior:
        squares = (cdist(X, centres, "sqeuclidean") / radii**2).clip(1e-30, 1)

        def pull_back(d_mean: Array, d_std: Array) -> Array:
            weights = d_mean[:, None] * 2 * (1 / squares - 1) / radii**2
            return weights.sum(axis=1, keepdims=True) * X - weights @ centres

        penalties = np.log(squares) + 1 - squares
        return Posterior(penalties.sum(axis=1), np.ones(len(X)), pull_back)

    return Term(posterior, lambda mean, std: 10 * mean, floor=-6.4)
