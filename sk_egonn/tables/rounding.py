"""Asked points, cut to the digits that a lab can use."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from .._types import Array
from ..space.cheap import CheapConstraints, measure
from ..space.constraints import bounds_of, within_rounding
from ..space.labels import TYPED_DIGITS, has_hidden_digits
from ..space.space import Space
from ..study.problem import Problem

LEAST_STEPS = 200  # across a range: 40 to 90 goes by tenths, and 0 to 14 by hundredths
MOST_SHIFT = 0.02  # of its range, by which one number may make up for the rounding of the others


def round_for_lab(problem: Problem, codes: Array, taken: Array) -> Array:
    """Each point with the fewest digits that keep it new, in the space and in its constraints.

    Numbers that somebody typed stay as they are, and recipes keep their sums. `taken` has the codes
    of the run's other points.
    """
    space, rounded = problem.space, codes.copy()
    seen = {point.tobytes() for point in taken}
    is_shared = pd.DataFrame(codes).apply(pd.Series.duplicated, keep=False).to_numpy()
    for i, (point, decimals) in enumerate(zip(codes, _decimals(space, codes), strict=True)):
        for candidate in _candidates(problem, point, decimals, is_shared[i]):
            if candidate.tobytes() not in seen and _is_allowed(problem, candidate):
                rounded[i] = candidate
                break
        seen.add(rounded[i].tobytes())
    return rounded


def _decimals(space: Space, codes: Array) -> Array:
    """The decimals of one rounding step. On a logarithmic scale, it grows with the number."""
    unit, half = space.unit(codes), 0.5 / LEAST_STEPS
    low = (unit - half).clip(0, 1 - 2 * half)
    steps = space.unmixed(low + 2 * half) - space.unmixed(low)
    steps = np.where(steps > 0, steps, 1.0) * (1 + 1e-9)  # so that a step of 0.1 is not below it
    return -np.floor(np.log10(steps)).astype(int)


def _candidates(
    problem: Problem, point: Array, decimals: Array, is_shared: Array
) -> Iterator[Array]:
    """Roundings, with the fewest digits first. A shared number is the last to be adjusted."""
    space = problem.space
    axes = [i for i in np.flatnonzero(space.continuous).tolist() if has_hidden_digits(point[i])]
    axes.sort(key=lambda axis: is_shared[axis])
    alone = [axis for axis in axes if not space.in_mixture[axis]]
    largest_first = sorted(set(axes) - set(alone), key=lambda i: (is_shared[i], -point[i]))
    for extra in range(TYPED_DIGITS if axes else 0):
        nearest = point.copy()
        nearest[axes] = [round(float(point[i]), int(decimals[i]) + extra) + 0.0 for i in axes]
        nearest[axes] = nearest.clip(space.low, space.high)[axes]
        finest = int(decimals[axes].max()) + extra
        for recipe in _with_totals(space, nearest, largest_first):
            yield recipe
            for axis in alone if problem.cheap else ():
                yield from _rebalanced(problem, recipe, axis, finest)


def _with_totals(space: Space, point: Array, ingredients: list[int]) -> Iterator[Array]:
    """With one of these `ingredients` of each mixture making up its total, each in its turn."""
    turns = []
    for mixture in space.mixtures:
        if own := [i for i in ingredients if i in mixture.columns]:
            rests = [mixture.remainder(point[mixture.columns[mixture.columns != i]]) for i in own]
            moves = zip(own, rests, strict=True)
            turns.append([(i, rest) for i, rest in moves if _is_small_move(space, point, i, rest)])
    for chosen in itertools.islice(itertools.product(*turns), max(len(ingredients), 1)):
        recipe = point.copy()
        for axis, rest in chosen:
            recipe[axis] = rest
        yield recipe


def _is_small_move(space: Space, point: Array, axis: int, amount: float) -> bool:
    least, most = space.least[axis], space.most[axis]
    return least <= amount <= most and abs(amount - point[axis]) <= MOST_SHIFT * (most - least)


def _rebalanced(problem: Problem, point: Array, axis: int, decimals: int) -> Iterator[Array]:
    """With one number moved to meet the constraints again, as the last share of a recipe is."""
    space, unit = problem.space, problem.space.unit(point)
    only = np.arange(space.n_axes) == axis
    repaired = CheapConstraints(space, problem.cheap, space.codes, only).repair(unit)
    if repaired is not None and abs(repaired - unit)[axis] <= MOST_SHIFT:
        exact = float(space.codes(repaired)[axis])
        for steps in (0, -1, 1):
            yield np.where(only, round(exact + steps * 10.0**-decimals, decimals) + 0.0, point)


def _is_allowed(problem: Problem, point: Array) -> bool:
    space = problem.space
    if np.any((point < space.floor) | (point > space.ceiling)):
        return False
    values = measure(space, problem.cheap, point[None])
    return bool(within_rounding(values, bounds_of(problem.cheap))[0])
