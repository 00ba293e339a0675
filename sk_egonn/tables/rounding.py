"""Asked points, cut to the digits that a lab can use."""

from collections.abc import Iterator

import numpy as np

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

    Numbers that somebody typed stay as they are. `taken` has the codes of the run's other points.
    """
    space, rounded = problem.space, codes.copy()
    seen = {point.tobytes() for point in taken}
    for i, (point, decimals) in enumerate(zip(codes, _decimals(space, codes), strict=True)):
        for candidate in _candidates(problem, point, decimals):
            if candidate.tobytes() not in seen and _is_allowed(problem, candidate):
                rounded[i] = candidate
                break
        seen.add(rounded[i].tobytes())
    return rounded


def _decimals(space: Space, codes: Array) -> Array:
    """Of a step. On a logarithmic scale, the step grows with the number."""
    unit, half = space.unit(codes), 0.5 / LEAST_STEPS
    low = (unit - half).clip(0, 1 - 2 * half)
    steps = space.codes(low + 2 * half) - space.codes(low)
    steps = np.where(steps > 0, steps, 1.0) * (1 + 1e-9)  # so that a step of 0.1 is not below it
    return -np.floor(np.log10(steps)).astype(int)


def _candidates(problem: Problem, point: Array, decimals: Array) -> Iterator[Array]:
    """The plainest first."""
    space = problem.space
    axes = [i for i in np.flatnonzero(space.continuous).tolist() if has_hidden_digits(point[i])]
    for extra in range(TYPED_DIGITS if axes else 0):
        nearest = point.copy()
        nearest[axes] = [round(float(point[i]), int(decimals[i]) + extra) + 0.0 for i in axes]
        yield (nearest := nearest.clip(space.low, space.high))
        finest = int(decimals[axes].max()) + extra
        for axis in axes if problem.cheap else ():
            yield from _rebalanced(problem, nearest, axis, finest)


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
    if np.any((point < space.low) | (point > space.high)):
        return False
    values = measure(space, problem.cheap, point[None])
    return bool(within_rounding(values, bounds_of(problem.cheap))[0])
