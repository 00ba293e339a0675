"""What a learned network expects of one space, as a source.

The recorded tasks are replayed on a sample of the space. Their mean is the prior mean, and their
principal components are the basis. Both are read off the network's last hidden layer. The
portfolio is chosen greedily, so that some point of it suits each task.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._types import Array, Posterior
from ..space.designs import DESIGNS
from ..study.problem import Problem
from ..surrogates.hints import Hint, Source
from ..surrogates.related_run import scores_of
from .encoding import Encoders
from .network import Network

N_SAMPLES = 512  # of the space, on which the tasks are replayed
N_BASES = 6
PORTFOLIO_SIZE = 6
STEPS, N_NEAR = (0.25, 0.1), 40  # the portfolio is improved among so many points near each pick
COST_WEIGHT = 0.02  # the gap that a portfolio gives up for a training that is e times quicker
# The same where time is the budget. On six data sets of no benchmark, 0.1 and 0.25 did alike.
HURRIED_COST_WEIGHT = 0.15
TRUST = 0.8  # about the prior mean's correlation with the losses of the suite `tuned-others`
RIDGE = 1e-5  # keeps the readout stable where few inputs vary
TIMES = re.compile("time|seconds", re.IGNORECASE)  # in the name of an objective


class Replay(NamedTuple):
    """The recorded tasks, moved to the user's space and data."""

    network: Network
    encoders: list[Encoders]  # one for each shape that the data may have; the tasks take turns
    free_moves: Array  # (n_values, n_inputs): what a parameter that is chosen for free may add
    gap_weights: Array  # (width + 1, n_tasks)
    cost_weights: Array  # (width + 1,)

    def __call__(self, X: Array) -> tuple[Array, Array]:
        """(n, n_tasks) each: the gap and the log seconds, at each task's best free value."""
        gaps, costs = np.empty((2, len(X), self.gap_weights.shape[1]))
        for turn, encoders in enumerate(self.encoders):
            tasks = slice(turn, None, len(self.encoders))
            inputs = encoders.inputs(X)
            hidden = np.array([self.network.hidden(inputs + move) for move in self.free_moves])
            by_value = hidden @ self.gap_weights[:, tasks]
            gaps[:, tasks] = by_value.min(axis=0)
            costs[:, tasks] = np.take_along_axis(
                (hidden @ self.cost_weights).T, by_value.argmin(axis=0), axis=1
            )
        return gaps, costs


@dataclass
class Readout:
    """Linear functions of the last hidden layer, which are 0 where the estimator is not in use."""

    network: Network
    encoders: Encoders
    weights: Array  # (width + 1,) or (k, width + 1)

    def __call__(self, X: Array) -> Posterior:
        parts = [(rows, one, one.inputs(X[rows])) for rows, one in self.encoders.split(X)]
        values = np.zeros((*self.weights.shape[:-1], len(X)))
        for rows, _, inputs in parts:
            values[..., rows] = self.weights @ self.network.hidden(inputs).T

        def pull_back(d_values: Array, _: Array) -> Array:
            d_hidden = np.atleast_2d(d_values).T @ np.atleast_2d(self.weights)
            gradient = np.zeros(X.shape)
            for rows, encoder, inputs in parts:
                d_inputs = self.network.pull_back(inputs, d_hidden[rows])
                gradient[rows] = encoder.pull_back(X[rows], d_inputs)
            return gradient

        return Posterior(values, np.zeros_like(values), pull_back)


def source_from(replay: Replay, problem: Problem, cost_weight: float) -> Source:
    space, encoders = problem.space, replay.encoders[0]
    known = np.zeros(space.n_axes, dtype=bool)
    for encoder in encoders.by_branch.values():
        known[[space.feature_axis[term.feature] for term in encoder.terms]] = True
    unit = _sample(encoders)
    X = space.features(unit)
    gaps, costs = replay(X)
    if not np.ptp(gaps, axis=0).any():  # the whole space lies beyond what was recorded
        return Source(np.empty((0, space.n_axes)), {})
    hidden = replay.network.hidden(encoders.inputs(X))
    gram = hidden.T @ hidden + RIDGE * len(X) * np.eye(hidden.shape[1])

    def readout(values: Array) -> Readout:
        return Readout(replay.network, encoders, np.linalg.solve(gram, hidden.T @ values).T)

    scores = np.transpose([scores_of(np.expm1(task)) for task in gaps.T])
    mean, cost = scores.mean(axis=1), costs.mean(axis=1)
    shapes, sizes, _ = np.linalg.svd(scores - mean[:, None], full_matrices=False)
    basis = (shapes * sizes)[:, :N_BASES] / np.sqrt(scores.shape[1])
    coverage = np.sqrt(known.sum() / space.varies.sum())
    loss = Hint(readout(mean / mean.std()), weight=TRUST * coverage, basis=readout(basis))
    log_cost = Hint(readout((cost - cost.mean()) / cost.std()), weight=TRUST * coverage)

    is_time = [bool(TIMES.search(name)) for name in problem.objectives]
    losses = {i: log_cost for i in range(len(is_time)) if is_time[i] and problem.signs[i] > 0}
    if not all(is_time):
        losses[is_time.index(False)] = loss
    portfolio = _portfolio(replay, unit, gaps + cost_weight * costs, known, cost_weight)
    is_decided = known | ((np.arange(space.n_axes) == space.n_axes - 1) & (len(space.branches) > 1))
    return Source(np.where(is_decided, portfolio, np.nan), losses, log_cost=log_cost)


def _sample(encoders: Encoders) -> Array:
    """Unit rows all over the sub-spaces that hold the estimator."""
    space = encoders.space
    unit = DESIGNS["sobol"](space.n_axes, N_SAMPLES, 0)
    if len(space.branches) > 1:
        unit[:, -1] = (np.resize(list(encoders.by_branch), len(unit)) + 0.5) / len(space.branches)
    return space.snap(unit)


def _portfolio(
    replay: Replay, unit: Array, losses: Array, known: Array, cost_weight: float
) -> Array:
    """`losses` are those of the `unit` rows, (n, n_tasks)."""
    space, rng = replay.encoders[0].space, np.random.default_rng(0)
    for step in STEPS:
        near = np.repeat(unit[_complementary(losses)], N_NEAR, axis=0)
        near = space.snap((near + step * known * rng.standard_normal(near.shape)).clip(0, 1))
        gaps, costs = replay(space.features(near))
        unit, losses = np.r_[unit, near], np.r_[losses, gaps + cost_weight * costs]
    return unit[_complementary(losses)]


def _complementary(losses: Array) -> list[int]:
    """Each row in turn is that which most lowers the tasks' least losses so far."""
    least, picks = np.full(losses.shape[1], np.inf), []
    for _ in range(PORTFOLIO_SIZE):
        picks.append(int(np.minimum(losses, least).mean(axis=1).argmin()))
        least = np.minimum(least, losses[picks[-1]])
    return list(dict.fromkeys(picks))
