"""The acquisition function: a sum of terms, each a criterion of one model's posterior."""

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
    floor: float = -np.inf  # rows that score below it come last, whatever the other terms say


class Boundary(NamedTuple):
    """A constraint on a posterior: side * (mean - bound) >= caution * std."""

    posterior: Callable[[Array], Posterior]
    side: float
    bound: float
    caution: float = 0


@dataclass(frozen=True)
class AcquisitionFunction:
    """`loss` and `boundaries` restate the terms as a constrained problem, to guide the search."""

    space: Space
    terms: list[Term]
    loss: Callable[[Array], Posterior] | None = None
    boundaries: Sequence[Boundary] = ()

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
        """The values (n,) at these unit rows, and their gradients (n, number of ordered axes).

        By the chain rule: each criterion is differentiated by its posterior's means and deviations,
        and the posterior's `pull_back` carries those derivatives to the features.
        """
        features, n = self.space.features(unit), len(unit)
        total, gradient = np.zeros(n), np.zeros(features.shape)
        for posterior, criterion, _ in self.terms:
            mean, std, pull_back = posterior(features)
            # Central differences work for any criterion, a user's too. There are `count` means and
            # deviations to vary for each row, and one call scores all 2 * count + 1 variations.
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
        """The loss's lower confidence bound and each boundary's margin, and their Jacobian."""
        features, values, jacobian = self.space.features(row[None]), [], []
        for posterior, side, bound, caution in [Boundary(loss, 1, 0, 0.5), *self.boundaries]:
            mean, std, pull_back = posterior(features)
            values.append(side * (mean - bound) - caution * std)
            jacobian.append(pull_back(np.full(1, float(side)), np.full(1, -float(caution))))  # type: ignore[misc]
        return np.concatenate(values), np.vstack(jacobian)[:, self.space.ordered_features]


@functools.cache
def _nudges(count: int) -> Array:
    """(count, 2 * count + 1): each number is moved up, then each down, and then none."""
    return np.c_[np.eye(count), -np.eye(count), np.zeros(count)]


def stacked(posteriors: Sequence[Callable[[Array], Posterior]]) -> Callable[[Array], Posterior]:
    """Several outcomes' posteriors as one, whose means and deviations have the shape (m, n)."""

    def posterior(X: Array) -> Posterior:
        means, stds, backs = zip(*(part(X) for part in posteriors), strict=True)

        def pull_back(d_mean: Array, d_std: Array) -> Array:
            return np.sum([back(*d) for back, *d in zip(backs, d_mean, d_std, strict=True)], axis=0)

        return Posterior(np.array(means), np.array(stds), pull_back if all(backs) else None)

    return posterior


def local_penalty(centres: Array, radii: Array) -> Term:
    """Local penalisation: none beyond each centre's radius, and a ban within about half of it."""

    def posterior(X: Array) -> Posterior:
        squares = (cdist(X, centres, "sqeuclidean") / radii**2).clip(1e-30, 1)

        def pull_back(d_mean: Array, d_std: Array) -> Array:
            weights = d_mean[:, None] * 2 * (1 / squares - 1) / radii**2
            return weights.sum(axis=1, keepdims=True) * X - weights @ centres

        penalties = np.log(squares) + 1 - squares
        return Posterior(penalties.sum(axis=1), np.ones(len(X)), pull_back)

    return Term(posterior, lambda mean, std: 10 * mean, floor=-6.4)
