"""Changing a parameter to see its effect. An ingredient cannot change alone, so others follow."""

import numpy as np

from .._types import Array
from .space import Space


def in_proportion(space: Space, codes: Array, held: Array) -> Array:
    """With the other ingredients scaled to make up the total beside those of this mask.

    A row whose mixture cannot do so has NaN for its ingredients.
    """
    codes = codes.copy()
    for mixture in space.mixtures:
        if held[columns := mixture.columns].any():
            codes[:, columns] = mixture.in_proportion(codes[:, columns], held[columns])
    return codes


def replaced(space: Space, unit: Array, axes: Array, others: Array) -> Array:
    """Unit rows with the `axes` of this mask from `others`, and recipes kept in proportion."""
    unit = np.where(axes, others, unit)
    if not np.any(axes & space.in_mixture):
        return unit
    recipes = space.unit(in_proportion(space, space.unmixed(unit), axes))
    return np.where(space.in_mixture, recipes, unit)


def inwards(space: Space, row: Array, column: int, distance: float) -> Array:
    """A unit row moved inwards from a bound; unchanged if widening it could add no recipe."""
    moved = row.copy()
    moved[column] += distance * np.sign(0.5 - row[column])
    if (mixture := space.mixture_of(column)) is None:
        return moved
    codes, held = space.unmixed(moved), mixture.columns == column
    if not mixture.can_widen(held, is_upper=row[column] >= 0.5):
        return row
    codes[mixture.columns] = mixture.rebalanced(codes[mixture.columns], held)
    return np.where(space.in_mixture, space.unit(codes), moved)
