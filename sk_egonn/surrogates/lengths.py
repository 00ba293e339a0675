"""How many steps a training will run, learned from the finished ones.

A length is usually a constant or a power law of a few parameters, such as epochs over batch size.
So its log is regressed on theirs, by forward selection. What they do not explain, as when a
training ends itself on a plateau, is taken for chance.
"""

import numpy as np
from scipy import special

from .._types import Array
from ..space.labels import as_number
from ..study.observations import Observations

SIGNIFICANCE = 0.01  # the chance of taking up any parameter that has nothing to do with the length
LEAST_FOR_CHANCE = 8  # trainings, before lengths that no law explains are put down to chance
EXACT = 1e-9  # a miss of the log length that is only rounding


def planned_lengths(seen: Observations, finished: Array, lengths: Array) -> Array:
    """(n,): each trial's expected length, given those of the `finished` rows; NaN if unknown."""
    planned = np.full(len(seen), np.nan)
    if not len(finished):
        return planned
    amounts, logs = _amounts(seen), np.log(lengths)
    inputs = np.c_[np.log(amounts), seen.problem.space.features(seen.unit)]
    design = np.ones((len(seen), 1))
    while True:
        predicted = design @ np.linalg.lstsq(design[finished], logs)[0]
        misses = logs - predicted[finished]
        is_exact = abs(misses).max() < EXACT
        column = None if is_exact else _best_input(design[finished], inputs[finished], misses)
        if column is None:
            break
        design = np.c_[design, inputs[:, column]]
    if is_exact or len(finished) >= LEAST_FOR_CHANCE:
        planned = np.exp(predicted.clip(0, 50)).round()
    if np.ptp(lengths) == 0:
        # A count that divides the length, and has not varied yet, may be what sets it.
        first = amounts[finished[0]]
        divides = (first > 1) & (first % 1 == 0) & (lengths[0] % first == 0)
        suspects = divides & np.all(amounts[finished] == first, axis=0)
        planned[np.any(amounts[:, suspects] != first[suspects], axis=1)] = np.nan
    return planned


def _amounts(seen: Observations) -> Array:
    """(n, k): the parameters that are positive numbers; 1 in a sub-space that lacks them."""
    space = seen.problem.space
    codes, amounts = space.codes(seen.unit), np.ones((len(seen), space.n_axes))
    for column in np.flatnonzero(space.varies):
        used = ~np.isnan(codes[:, column])
        amounts[used, column] = list(map(as_number, space.axes[column].values(codes[used, column])))
    return amounts[:, np.all((amounts > 0) & np.isfinite(amounts), axis=0)]


def _best_input(design: Array, inputs: Array, misses: Array) -> int | None:
    """The one that explains most of the misses, if it passes an F test corrected for the choice."""
    if (freedom := len(design) - design.shape[1] - 1) < 1:
        return None
    news = inputs - design @ np.linalg.lstsq(design, inputs)[0]
    squares = np.sum(news**2, axis=0)
    explained = (misses @ news) ** 2 / np.maximum(squares, EXACT) / (misses @ misses)
    column = int(explained.argmax())
    chance = special.betainc(freedom / 2, 1 / 2, max(1 - explained[column], 0))
    return column if chance * inputs.shape[1] < SIGNIFICANCE else None
