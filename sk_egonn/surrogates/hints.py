"""What other models predict, as extra inputs: those of sources, and of cheaper fidelities.

A hint is a prior mean m(x), with basis functions B(x) if it has any. The outcome is modelled as

    y(x) = weight * m(x) + B(x) @ coefficients + the network's own function.

The weight starts at the hint's own, and the coefficients at 0. This run's results correct both,
sign included, and the evidence shrinks whatever explains nothing.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._types import Array, Blocks, Kind, Posterior
from ..networks.prior import TRUST


class Results(NamedTuple):
    """Some trials' outputs, for the model of an objective that is computed from them."""

    X: Array  # (n, n_features)
    outputs: Array  # (n,) each by name
    ranks: Array  # (n,) from 0, and lower is better

    def take(self, rows: Array) -> "Results":
        return Results(*(column[rows] for column in self))

    def best(self, count: int) -> "Results":
        return self.take(np.argsort(self.ranks, kind="stable")[:count])


class Hint(NamedTuple):
    """Its functions take features, (n, n_features), and must be picklable.

    The outcome's deviation over the space is about 1 in their units. The `basis` gives means of
    the shape (k, n), scaled so that the coefficients are expected to be standard normal.
    """

    posterior: Callable[[Array], Posterior]
    is_live: bool = False  # this run's trials can reduce its variance, so that adds to the model's
    skill: float = 1.0  # the share of its own data's variance that it predicts
    weight: float = TRUST  # before any result: its expected correlation with the outcome
    basis: Callable[[Array], Posterior] | None = None
    results: Results | None = None  # its training data; a computed objective uses only these

    def parts(self, X: Array) -> list[Posterior]:
        return [self.posterior(X), *([self.basis(X)] if self.basis else [])]


# For each objective, then for each simulated constraint, and last for the chance of success.
Hints = Sequence[Sequence[Hint]]


class Source(NamedTuple):
    """What one item of `related` knows of a problem. It may leave out any hint."""

    portfolio: Array  # (k, n_axes): unit rows to try first, in order; NaN where any value will do
    losses: Mapping[int, Hint]  # by the number of the objective; lower is better
    quantities: Mapping[int, Hint] = {}  # by the number of the simulated constraint
    success: Hint | None = None  # above 0 where an evaluation is expected to succeed
    log_cost: Hint | None = None  # of the seconds that an evaluation takes


def _columns(X: Array, parts: Sequence[Posterior]) -> Array:
    return np.column_stack([X, *(part.mean.T for part in parts)])


def with_hints(X: Array, hints: Sequence[Hint]) -> Array:
    """The features, and then each hint's mean and its basis."""
    return _columns(X, [part for hint in hints for part in hint.parts(X)]) if hints else X


def blocks_of(hints: Sequence[Hint], X: Array) -> Blocks:
    """What the columns stand for that `with_hints` adds to these features."""
    blocks = []
    for hint in hints:
        blocks.append((Kind.HINT, 1))
        if hint.basis:
            blocks.append((Kind.BASIS, len(hint.basis(X[:1]).mean)))
    return tuple(blocks)


def _slopes(posterior: Posterior, columns: Array) -> Array:
    """(n, len(columns)): the mean's gradient by these inputs; equal shares if there is none."""
    ones = np.ones(len(posterior.mean))
    if posterior.pull_back is None:
        return np.full((len(ones), len(columns)), 1 / len(columns))
    return posterior.pull_back(ones, 0 * ones)[:, columns]


def through_hints(
    model: Callable[[Array], Posterior], X: Array, hints: Sequence[Hint]
) -> tuple[Posterior, Array]:
    """The posterior at the features X, and (n, n_hints) how much of its variance each hint adds."""
    by_hint = [hint.parts(X) for hint in hints]
    parts = [part for some in by_hint for part in some]
    starts = np.cumsum([X.shape[1], *(len(np.atleast_2d(part.mean)) for part in parts)])
    means_at = np.cumsum([0, *map(len, by_hint)])[:-1]  # among the parts
    mean, own, pull_back = inner = model(_columns(X, parts))

    live = np.array([hint.is_live for hint in hints])
    weights = _slopes(inner, starts[means_at]) * live if live.any() else np.zeros(len(hints))
    stds = np.transpose([some[0].std for some in by_hint])
    added = (weights * stds) ** 2
    std = np.sqrt(own**2 + added.sum(axis=1))

    def chained(d_mean: Array, d_std: Array) -> Array:
        gradient = pull_back(d_mean, d_std * own / std)  # type: ignore[misc]
        total, *by_part = np.split(gradient, starts[:-1], axis=1)
        d_stds = np.zeros((len(parts), len(X)))
        d_stds[means_at] = ((d_std / std)[:, None] * weights**2 * stds).T
        for part, d_values, d_part_std in zip(parts, by_part, d_stds, strict=True):
            d_values = d_values.T.reshape(part.mean.shape)
            total = total + part.pull_back(d_values, d_part_std)  # type: ignore[misc]
        return total

    smooth = pull_back is not None and all(part.pull_back for part in parts)
    return Posterior(mean, std, chained if smooth else None), added
