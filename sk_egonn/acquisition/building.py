"""Building the acquisition function from a run's fitted models."""

import math
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from .._types import Array
from ..space.domain import MAX_COMPARED as MAX_NEIGHBOURS
from ..surrogates.extremes import Screened
from ..surrogates.model_list import MAX_COMPARED, ModelList
from .criteria import Criterion, log_chance_within, log_safe_enough
from .function import AcquisitionFunction, Boundary, Term, local_penalty, stacked
from .hypervolume import LogHypervolumeGain

# A proposal's z-score of success should exceed a threshold: a base value, plus a step for each
# failure among the recent proposals. That feedback holds failures to about one proposal in eight.
BASE_CAUTION, CAUTION_PER_FAILURE, RECENT = 0.3, 0.6, 12
BAN_BELOW = 0.15  # a z-score just under the threshold is penalised; this far under, it is banned


def build(
    models: ModelList,
    seen: Screened,
    criterion: Criterion,
    unseen: Array,
    least_gain: float = 0,
    attainable: Array | None = None,
) -> AcquisitionFunction:
    """The sum of the criterion, the log probabilities of feasibility and success, and a penalty.

    The `unseen` rows, pending or not yet learned, are taken to turn out as predicted (the "kriging
    believer"). The incumbent is the best of the feasible results and of the predictions at the
    `attainable` unit rows. An improvement counts only beyond `least_gain`, which is in standard
    deviations of the warped loss.
    """
    space, unit = seen.problem.space, seen.unit[unseen][-MAX_COMPARED:]
    coming = space.features(unit)
    for surrogate in (*models.objectives, *models.constraints):
        surrogate.fantasize(coming)
    terms, boundaries = _constraint_terms(models, seen)

    objective, loss = models.objectives[0], None
    beliefs = stacked([model.posterior for model in models.objectives])
    achieved = models.warped_losses(seen, seen.feasible)
    # A result that lacks an objective is also taken to turn out as predicted.
    incomplete = seen.unit[seen.regular & seen.allowed & ~seen.complete][-MAX_COMPARED:]
    expected = incomplete if attainable is None else np.r_[incomplete, attainable]
    if len(achieved) or len(expected):
        expected = np.r_[expected, seen.unit[unseen & seen.allowed][-MAX_COMPARED:]]
    if len(expected):
        likely = expected[AcquisitionFunction(space, terms)(expected) > math.log(0.5)]
        if len(likely):
            achieved = np.r_[achieved, beliefs(space.features(likely)).mean.T]
    if not len(achieved) and not terms:  # all results are outside the domain, so any point gains
        achieved = np.nanmax(models.warped_losses(seen, seen.ok), axis=0, keepdims=True)
    if len(achieved):  # with nothing feasible yet, only feasibility counts
        if len(models.objectives) > 1:
            warps = [model.warp for model in models.objectives]
            terms.append(Term(beliefs, LogHypervolumeGain(achieved, warps)))
        else:
            best, loss = np.fmin.reduce(achieved[:, 0]) - least_gain, objective.posterior
            terms.append(Term(loss, lambda mean, std: criterion(mean, std, best)))
    if models.success is not None:
        # If failures are random, no point reaches the threshold, so it is lowered.
        mean, std, _ = models.success.posterior(objective.X[-MAX_COMPARED:])
        least = min(_caution(seen), float(np.max(mean / std)) - BASE_CAUTION)
        safety = partial(log_safe_enough, least=least)
        floor = float(safety(np.array(least - BAN_BELOW), np.ones(())))
        terms.append(Term(models.success.posterior, safety, floor))
        boundaries.append(Boundary(models.success.posterior, 1, 0, least))
    if len(coming):
        radii = cdist(coming, objective.X[-MAX_NEIGHBOURS:]).min(axis=1)
        terms.append(local_penalty(coming, np.maximum(radii, 1e-9)))
    return AcquisitionFunction(space, terms, loss, boundaries)


def _constraint_terms(models: ModelList, seen: Screened) -> tuple[list[Term], list[Boundary]]:
    terms, boundaries = [], []
    for surrogate, bounds in zip(models.constraints, seen.problem.bounds.T, strict=True):
        if surrogate.is_fitted:
            low, high = surrogate.warp.apply(bounds)
            terms.append(Term(surrogate.posterior, partial(log_chance_within, low=low, high=high)))
            sides = (1, low), (-1, high)
            boundaries += [
                Boundary(surrogate.posterior, *side) for side in sides if np.isfinite(side[1])
            ]
    return terms, boundaries


def _caution(seen: Screened) -> float:
    proposed = ~seen.pending & ~np.isin(seen.origins, ["table", "told", "enqueued", "initial"])
    return float(BASE_CAUTION + CAUTION_PER_FAILURE * np.sum(~seen.survived[proposed][-RECENT:]))
