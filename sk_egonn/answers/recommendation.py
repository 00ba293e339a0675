"""The front and the recommended trial, by what the true values are believed to be."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._types import Array
from ..acquisition.criteria import log_chance_within
from ..networks.data import canonical_order, point_numbers
from ..space.labels import as_number
from ..space.space import Space
from ..study.observations import Observations, undominated
from ..surrogates.capabilities import LeavesOneOut, roughness_model
from ..surrogates.warps import replicate_means
from .analysis import Analysis
from .outcome import OutcomePosterior

Weights = Mapping[str, float] | Sequence[float] | None

# A result must be this likely to meet its constraints, as a share of the likeliest one's chance.
SAFE = 0.85
LEAST_NOISE = 0.03  # of the values' deviation; less does not visibly move a front
LEAST_SKILL = 0.3  # of the variance; leave-one-out errors are optimistic: noise alone may give 0.2
LEAST_RESULTS = 6  # to cross-validate on


class Front(NamedTuple):
    numbers: Array  # (k,) of the trials; replicates are all there
    losses: Array  # (k, m) believed, in the user's units times each objective's sign


def measured_front(seen: Observations) -> Front:
    """For a run with too few results to model."""
    rows = seen.front()
    return Front(seen.numbers[rows], seen.losses[rows])


def believed_front(analysis: Analysis, among: Array | None = None) -> Front:
    """The results that are likely to be feasible, and that no other is believed to dominate.

    If `among` has the numbers of some trials, only those compete.
    """
    told = analysis.seen
    told = told if among is None else told.take(np.isin(told.numbers, among))
    if analysis.fold_scores:  # a tuner refits its best mean score, and all answers are about that
        return measured_front(told)
    seen, problem = analysis.screened, analysis.problem
    rows = np.flatnonzero(seen.feasible & np.isin(seen.numbers, told.numbers[told.ok]))
    if not len(rows) or not all(map(analysis.is_modelled, problem.objectives)):
        return measured_front(told)
    chances = np.ones(len(seen))
    for number in range(len(problem.simulated)):
        is_modelled = analysis.is_modelled(problem.simulated[number].name)
        if is_modelled and _shows_noise(analysis.constraint(number)):
            chances *= chance_of_meeting(analysis, number)
    rows = rows[chances[rows] >= SAFE * chances[rows].max()]
    losses = np.transpose([_believed_losses(analysis, name)[rows] for name in problem.objectives])
    on_front = undominated(losses)
    rows, losses = rows[on_front], losses[on_front]
    order = canonical_order(seen.unit[rows], abs(seen.losses[rows, 0] / 2 - losses[:, 0] / 2))
    return Front(seen.numbers[rows[order]], losses[order])


def having(space: Space, codes: Array, values: Mapping[str, object]) -> Array:
    """Which rows have all these values, but for the last bits."""
    found = np.ones(len(codes), dtype=bool)
    for name, value in values.items():
        columns = space.columns_named(name)
        wanted = np.concatenate([space.axes[column].codes([value]) for column in columns])
        found &= np.isclose(codes[:, columns], wanted, rtol=1e-12, atol=0).any(axis=1)
    return found


def chance_of_meeting(analysis: Analysis, number: int, widening: float = 1) -> Array:
    """For each row of `analysis.screened`, that a noisy constraint's quantity is in bounds."""
    bounds, values = analysis.problem.bounds[:, number], analysis.screened.quantities[:, number]
    chances = ((values >= bounds[0]) & (values <= bounds[1])).astype(float)
    posterior = analysis.constraint(number)
    mean, std = posterior.estimates
    low, high = posterior.surrogate.warp.apply(bounds)
    chances[posterior.rows] = np.exp(log_chance_within(mean, widening * std, low, high))
    return chances


def _believed_losses(analysis: Analysis, name: str) -> Array:
    """For each row of `analysis.screened`. Those beyond a cliff keep their measured values."""
    posterior, objectives = analysis.posterior(name), analysis.problem.objectives
    losses, surrogate = (
        analysis.screened.losses[:, objectives.index(name)].copy(),
        posterior.surrogate,
    )
    if len(objectives) == 1:
        is_noisy = posterior.noise > 0
    else:
        is_noisy = posterior.noise > LEAST_NOISE and _shows_noise(posterior)
    if is_noisy:
        losses[posterior.rows] = surrogate.warp.undo(posterior.estimates.mean)
    else:
        losses[posterior.rows] = replicate_means(surrogate.X, surrogate.y)
    return losses


def _shows_noise(posterior: OutcomePosterior) -> bool:
    """Whether replicates disagree, or a model with skill finds scatter about its trend.

    Otherwise the model's means are all alike, and would sort the results by chance.
    """
    surrogate = posterior.surrogate
    if not posterior.noise:
        return False
    points = point_numbers(surrogate.X)
    if len(np.unique(np.c_[points, surrogate.y], axis=0)) > points.max() + 1:
        return True
    if len(points) < LEAST_RESULTS:
        return False
    if isinstance(model := roughness_model(surrogate.model), LeavesOneOut):
        return bool(np.mean(model.leave_one_out()[0] ** 2) < 1 - LEAST_SKILL)
    return posterior.validation.explained > LEAST_SKILL


def shares_of(weights: Weights, names: list[str]) -> Array:
    listed: object = np.ones(len(names)) if weights is None else weights
    if isinstance(weights, Mapping | pd.Series):
        is_known = set(weights.keys()) <= set(names)
        listed = [weights.get(name, 0) for name in names] if is_known else []
    shares = np.array([as_number(weight) for weight in np.atleast_1d(listed)])  # type: ignore[call-overload]
    if len(shares) != len(names) or not (np.all(shares >= 0) and 0 < shares.sum() < np.inf):
        raise ValueError(
            f"weights is {weights!r}; give numbers of 0 or more for {names}, not all 0."
        )
    return shares


def compromise(front: Front, shares: Array) -> int:
    """The number of the trial whose worst weighted shortfall is least: Chebyshev's rule.

    A shortfall is a share of the front's range. Unlike a weighted sum, it reaches every part.
    """
    halves = front.losses / 2  # so that no range overflows
    spans = np.ptp(halves, axis=0)
    shortfalls = (halves - halves.min(axis=0)) / np.where(spans > 0, spans, 1)
    order = np.lexsort((shortfalls @ shares, np.max(shortfalls * shares, axis=1)))
    return int(front.numbers[order[0]])
