"""Ingredients whose amounts have a fixed sum, as the user writes them and as axes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from .._types import Json
from .labels import is_number
from .simplex import WEIGHING_ERROR, Simplex
from .steps import MAX_STEPS, SteppedRange, builtin

MOST_EXCESS = 0.01  # of the total: the most by which a weighed amount may pass its bound


class Mixture:
    """Ingredients whose amounts sum to a total. Points hold each under its own name.

    A recipe that is told may be off the steps, and off the total by up to 5% of it. An amount may
    pass its bound by 5% of that bound, up to 1% of the total.

    Parameters
    ----------
    bounds : dict
        Each ingredient's ``(low, high)``. One with a `low` above 0 is in every recipe.
    total : float, default=1
    step : float, optional
        The amounts that are asked are multiples of it.
    max_used : int, optional
        At most so many amounts are above 0.

    Examples
    --------
    >>> Mixture({"resin": (50, 90), "filler": (0, 40), "solvent": (0, 30)}, total=100, step=1)
    Mixture({'resin': (50, 90), 'filler': (0, 40), 'solvent': (0, 30)}, total=100, step=1)
    """

    def __init__(
        self,
        bounds: Mapping[str, Sequence[float]],
        total: float = 1,
        step: float | None = None,
        max_used: int | None = None,
    ) -> None:
        if not isinstance(bounds, Mapping) or len(bounds) < 2:
            raise ValueError(
                "A Mixture needs a dict of (low, high) by name, for two ingredients or more; got "
                f"{bounds!r}."
            )
        if not _is_positive(total):
            raise ValueError(f"The total of a Mixture is {total!r}; give a number above 0.")
        if step is not None and not (_is_positive(step) and total <= MAX_STEPS * step):
            raise ValueError(
                f"The step of a Mixture is {step!r}; give None, or a number that is at least "
                f"1/{MAX_STEPS:,} of the total."
            )
        if max_used is not None and not (isinstance(max_used, Integral) and _is_positive(max_used)):
            raise ValueError(f"max_used is {max_used!r}; give None, or an integer of 1 or more.")
        self.bounds = {name: _checked_bounds(name, pair) for name, pair in bounds.items()}
        self.total, self.step, self.max_used = total, step, max_used
        simplex_of(self.axes(""), range(len(bounds)))  # it refuses bounds that no recipe meets

    def __repr__(self) -> str:
        options = {"total": self.total, "step": self.step, "max_used": self.max_used}
        given = "".join(f", {name}={x!r}" for name, x in options.items() if x is not None)
        return f"Mixture({self.bounds!r}{given})"

    def axes(self, name: str) -> list["Ingredient"]:
        """One for each ingredient of the mixture with this name."""
        return [
            Ingredient(
                ingredient,
                low,
                high,
                step=builtin(self.step or 0),
                mixture=name,
                total=builtin(self.total),
                max_used=None if self.max_used is None else int(self.max_used),
            )
            for ingredient, (low, high) in self.bounds.items()
        ]


@dataclass(frozen=True)
class Ingredient(SteppedRange):
    """One amount of the `mixture` with this name. A `step` of 0 means that any amount is asked."""

    mixture: str = ""
    total: float = 1
    max_used: int | None = None

    def __str__(self) -> str:
        return super().__str__() + (" (0 if it is not used)" if self.low == 0 else "")

    @property
    def told_bounds(self) -> tuple[float, float]:
        """Widened for weighing errors. An amount that may be the whole recipe is like a total."""
        below, above = (
            min(WEIGHING_ERROR * bound, MOST_EXCESS * self.total) for bound in (self.low, self.high)
        )
        if self.high >= self.total:
            return self.low - below, max(self.high, self.total * (1 + WEIGHING_ERROR))
        return self.low - below, self.high + above

    def description(self) -> Json:
        whole = {"mixture": self.mixture, "total": self.total, "max_used": self.max_used}
        return super().description() | whole | {"kind": "ingredient"}


def simplex_of(ingredients: Sequence[Ingredient], columns: Sequence[int]) -> Simplex:
    first = ingredients[0]
    return Simplex(
        name=first.mixture,
        names=[axis.name for axis in ingredients],
        columns=np.array(columns),
        bounds=np.array([(axis.low, axis.high) for axis in ingredients], dtype=float).T,
        total=first.total,
        step=first.step,
        max_used=min(first.max_used or len(ingredients), len(ingredients)),
    )


def _is_positive(number: float) -> bool:
    return is_number(number) and 0 < number < math.inf


def _checked_bounds(name: str, pair: Sequence[float]) -> tuple[float, float]:
    if not isinstance(name, str):
        raise TypeError(f"The ingredient name {name!r} must be a string.")
    is_pair = isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2
    if not (is_pair and all(map(is_number, pair)) and 0 <= pair[0] <= pair[1] < math.inf):
        raise ValueError(
            f"The ingredient {name!r} is {pair!r}; give finite (low, high) with 0 <= low <= high."
        )
    return builtin(pair[0]), builtin(pair[1])
