"""The geometry of a mixture: a simplex, cut by its ingredients' bounds.

Shapes: `amounts` is (n, k), in the user's units, for n recipes of k ingredients. A recipe's
*support* is the set of ingredients that it may use.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.integrate import cumulative_trapezoid

from .._types import Array
from .steps import ON_GRID, after_steps, count_steps

# Relative. Weighing errors and rounded shares are smaller than this, and most typing errors larger.
WEIGHING_ERROR = 0.05
SUM_DIGITS = 12  # to which floats keep a sum of amounts
TRACE = 1e-9  # of an ingredient's range: an amount that is so near a bound is on it
N_SUMS = 1025  # at which the distribution of a partial sum is tabulated


class NoRecipe(ValueError):
    """The bounds of a mixture cannot meet its total."""


@dataclass(eq=False)
class Simplex:
    """The recipes of one mixture, whose amounts stand in these `columns` of a space's codes.

    `low` and `high` are the amounts that recipes reach, which may lie inside the `bounds`.
    """

    name: str
    names: list[str]
    columns: Array
    bounds: Array  # (2, k)
    total: float
    step: float  # 0 if there is none
    max_used: int
    low: Array = field(init=False)
    high: Array = field(init=False)

    def __post_init__(self) -> None:
        self._tolerance = self.total * 10.0**-SUM_DIGITS
        self.low, self.high = self._on_grid() if self.step else self.bounds
        self._check_total()
        self._tighten()
        self.span = self.high - self.low
        self.is_sparse = bool(self.max_used < np.sum(self.high > 0))

    def _on_grid(self) -> tuple[Array, Array]:
        if abs(math.remainder(self.total, self.step)) > ON_GRID * self.step:
            raise NoRecipe(
                f"Steps of {self.step} cannot add up to the total {self.total} of {self.names}; "
                "choose a step that divides it."
            )
        low, high = -count_steps(-self.bounds[0], self.step), count_steps(self.bounds[1], self.step)
        if np.any(low > high):
            raise NoRecipe(
                f"No multiple of the step {self.step} lies within {self._listed(low > high)}; "
                "change that, or the step."
            )
        return after_steps(low, self.step), after_steps(high, self.step)

    def _check_total(self) -> None:
        needed, in_steps = self.low > 0, f" in steps of {self.step}" if self.step else ""
        if needed.sum() > self.max_used:
            raise NoRecipe(
                f"max_used is {self.max_used}, but {needed.sum()} ingredients cannot be 0: "
                f"{self._listed(needed)}. Raise it, or let some be 0."
            )
        if self.low.sum() > self.total + self._tolerance:
            raise NoRecipe(
                f"The least amounts of {self._listed(needed)} add up to {self.low.sum():.10g}"
                f"{in_steps}, which is more than the total {self.total}. Lower them, or raise it."
            )
        if (
            most := self._capacity(self.high, needed, self.max_used)
        ) < self.total - self._tolerance:
            limit = f" with max_used={self.max_used}" if self.max_used < len(needed) else ""
            raise NoRecipe(
                f"The greatest amounts of {self._listed(self.high >= 0)} add up to {most:.10g}"
                f"{in_steps}{limit}, which is less than the total {self.total}. Raise them, or "
                "lower it."
            )

    def _listed(self, chosen: Array) -> str:
        """These ingredients with their bounds, for a message."""
        texts = [
            f"{name!r} ({low:.10g} to {high:.10g})" if low < high else f"{name!r} ({low:.10g})"
            for name, low, high in zip(self.names, *self.bounds, strict=True)
        ]
        return ", ".join(np.array(texts)[chosen])

    @staticmethod
    def _capacity(high: Array, needed: Array, count: int) -> float:
        """The most that `count` ingredients can add up to, if the `needed` ones are among them."""
        optional = np.sort(high[~needed])[::-1]
        return float(high[needed].sum() + optional[: count - needed.sum()].sum())

    def _tighten(self) -> None:
        """An amount is at least what the others cannot supply, and at most what they leave."""
        others = ~np.eye(len(self.names), dtype=bool)
        n_needed = -1
        while n_needed < (needed := self.low > 0).sum():  # each needed one takes a place
            n_needed = needed.sum()
            supplies = [
                self._capacity(self.high[rest], needed[rest], self.max_used - is_needed)
                for rest, is_needed in zip(others, needed, strict=True)
            ]
            self.low = self._tidied(self.total - np.array(supplies)).clip(self.low, self.high)
        left = self._tidied(self.total - self.low.sum() + self.low)
        has_place = needed | (n_needed < self.max_used)
        self.high = np.where(has_place, left, 0).clip(self.low, self.high) + 0.0

    def _tidied(self, amounts: Array) -> Array:
        """Without the float error of a difference, so that 1 - 0.7 is 0.3."""
        if self.step:
            return after_steps(np.rint(amounts / self.step), self.step) + 0.0
        return amounts.round(SUM_DIGITS - math.floor(math.log10(self.total))) + 0.0

    def remainder(self, amounts: Array) -> float:
        """What these amounts leave of the total."""
        return float(self._tidied(self.total - amounts.sum()))

    def holding(self, held: Array) -> Self | None:
        """The recipes with these (k,) amounts, where they are not NaN; None if all are given."""
        if np.isnan(held).all():
            return self
        if np.isnan(held).any():
            return replace(self, bounds=np.where(np.isnan(held), self.bounds, held))
        if not self.holds(held[None])[0]:
            raise NoRecipe(f"They leave nothing to choose, and {self.fault(held)}.")
        return None

    def holds(self, amounts: Array) -> Array:
        """Which rows, already within the bounds, may stand for a recipe as it was weighed out."""
        misses = abs(amounts.sum(axis=1) - self.total) - self._tolerance
        n_used = np.sum(amounts > self._tolerance, axis=1)
        return (misses <= WEIGHING_ERROR * self.total) & (n_used <= self.max_used)

    def fault(self, recipe: Array) -> str:
        """Why `holds` refuses a recipe, for a message."""
        used = np.array(self.names)[recipe > self._tolerance].tolist()
        if len(used) > self.max_used:
            return f"the mixture {self.name!r} uses {used}, but max_used is {self.max_used}"
        return (
            f"the ingredients {self.names} add up to {recipe.sum():.10g}, but the total of "
            f"{self.name!r} is {self.total}, give or take {WEIGHING_ERROR:.0%}"
        )

    @property
    def centre(self) -> Array:
        """The recipe in which every ingredient is at the same fraction of its range."""
        return self.low + self.span * (self.total - self.low.sum()) / (self.span.sum() or 1)

    def nearest(self, amounts: Array) -> Array:
        """The nearest recipes, measured in each ingredient's range.

        An ingredient at its lowest stays there while the others can make up the total, so a row on
        a face of the simplex stays on it.
        """
        amounts = np.where(amounts - self.low < TRACE * self.span, self.low, amounts)
        amounts = np.where(self.high - amounts < TRACE * self.span, self.high, amounts)
        places = (amounts - self.low) / np.where(self.span > 0, self.span, 1)
        high = self.high * self._supports(places)
        weights = (self.span / self.total) ** 2 * (places > 0)
        amounts = self._to_total(amounts.clip(max=high), self.low, high, weights)
        return self._in_steps(amounts) if self.step else amounts

    def _supports(self, priorities: Array) -> Array:
        """For each row, the `max_used` ingredients of highest priority that can reach the total."""
        if not self.is_sparse:
            return np.ones(priorities.shape, dtype=bool)
        needed = self.low > 0
        priorities = np.where(needed, np.inf, np.where(self.high > 0, priorities, -np.inf))
        ranks = np.argsort(-priorities, axis=1, kind="stable").argsort(axis=1)
        chosen = ranks < self.max_used
        while len(rows := np.flatnonzero(chosen @ self.high < self.total - self._tolerance)):
            # The chosen one with the lowest upper bound gives way to the next with a higher one.
            leaving = np.where(chosen[rows] & ~needed, self.high, np.inf).argmin(axis=1)
            is_larger = ~chosen[rows] & (self.high > self.high[leaving, None])
            if not is_larger.any():  # these rows miss the total by float error only
                break
            entering = np.where(is_larger, ranks[rows], np.inf).argmin(axis=1)
            chosen[rows, leaving], chosen[rows, entering] = False, True
        return chosen

    def _to_total(self, amounts: Array, low: Array, high: Array, weights: Array) -> Array:
        """Share out what is missing or over by the weights, among those that can still move.

        Once all with a weight are at their bounds, the others share the rest.
        """
        for _ in range(len(self.names) + 1):  # each pass is the last, or brings one to its bound
            gaps = self.total - amounts.sum(axis=1, keepdims=True)
            room = np.where(gaps > 0, high - amounts, amounts - low) * (abs(gaps) > self._tolerance)
            if not room.any():
                break
            shares = weights * (room > 0)
            shares = np.where(shares.any(axis=1, keepdims=True), shares, room)
            sums = shares.sum(axis=1, keepdims=True)
            amounts = (amounts + gaps * shares / np.where(sums > 0, sums, 1)).clip(low, high)
        return amounts

    def _in_steps(self, amounts: Array) -> Array:
        """By the largest remainder method, which keeps the sum."""
        counts = count_steps(amounts, self.step)
        missing = round(self.total / self.step) - counts.sum(axis=1, keepdims=True)
        ranks = np.argsort(counts - amounts / self.step, axis=1, kind="stable").argsort(axis=1)
        return after_steps(counts + (ranks < missing), self.step)

    def in_proportion(self, amounts: Array, held: Array) -> Array:
        """With the others scaled to make up the total beside the (k,) `held` ones (Cox, 1971).

        It keeps to the bounds, but not to the step or `max_used`. A row is NaN where it cannot.
        """
        low, high = (np.where(held, amounts, end) for end in (self.low, self.high))
        amounts = self._to_total(amounts.clip(low, high), low, high, amounts.clip(min=0))
        is_recipe = abs(amounts.sum(axis=1, keepdims=True) - self.total) <= 2 * self._tolerance
        return np.where(is_recipe, amounts, np.nan)

    def rebalanced(self, recipe: Array, held: Array) -> Array:
        """With the total restored by those not `held`, first by those inside their bounds."""
        low, high = (np.where(held, recipe, end) for end in (self.low, self.high))
        weights = np.minimum(recipe - low, high - recipe) > TRACE * self.span
        return self._to_total(recipe[None], low, high, weights * self.span)[0]

    def can_widen(self, held: Array, is_upper: bool) -> bool:
        """Whether the `held` ingredient is limited by its own bound, not by 0 or by the others."""
        low, high = self.bounds
        if is_upper:
            return self.remainder(low[~held]) > high[held][0]
        return max(self.remainder(high[~held]), 0) < low[held][0]

    def evenly(self, draws: Array) -> Array:
        """Recipes that are spread as evenly as these (n, k) draws are in the unit cube."""
        supports = self._supports(draws)
        if self.is_sparse:  # the leading digits chose the support, so use the later ones
            draws = 100 * draws % 1
        # The widest range comes first. Half a step beyond each bound gives the faces their share.
        spans = np.where(supports & (self.span > 0), self.span + self.step, 0)
        order = np.argsort(-spans, axis=1, kind="stable")
        amounts = self.low - self.step / 2 * (spans > 0)
        spans, draws = (np.take_along_axis(array, order, axis=1) for array in (spans, draws))
        kinds, kind_of_row = np.unique(spans, axis=0, return_inverse=True)
        for number, kind in enumerate(kinds):
            rows, count = np.flatnonzero(kind_of_row == number), np.count_nonzero(kind)
            left = self.total - amounts[rows[0]].sum()
            parts = _uniform_parts(draws[rows, :count], kind[:count], left) if count else 0
            amounts[rows[:, None], order[rows, :count]] += parts
        return self.nearest(amounts)

    def listed(self, limit: int) -> Array:
        """The first `limit` recipes of a mixture with a step."""
        low, high = np.rint(self.low / self.step), np.rint(self.high / self.step)
        total, counts = round(self.total / self.step), np.zeros((1, 0))
        for i in range(len(low)):
            # What the later ingredients can hold, by the number of optional ones that are used.
            later, is_optional = high[i + 1 :], low[i + 1 :] == 0
            capacities = later[~is_optional].sum() + np.cumsum([0, *-np.sort(-later[is_optional])])
            left = total - counts.sum(axis=1)
            places = self.max_used - np.count_nonzero(counts, axis=1) - np.sum(~is_optional)
            without, beside = (capacities[(places - n).clip(0, is_optional.sum())] for n in (0, 1))
            can_skip = (low[i] == 0) & (left <= without)
            least = np.maximum(left - beside, max(low[i], 1))
            most = np.minimum(left - low[i + 1 :].sum(), high[i]) * (places > 0)
            # Each of these choices can be completed, so the first `limit` of them are enough.
            n_choices = can_skip + (most - least + 1).clip(0).astype(int)
            n_choices = np.diff(n_choices.cumsum().clip(max=limit), prepend=0)
            rows = np.repeat(np.arange(len(counts)), n_choices)
            turns = np.arange(len(rows)) - np.searchsorted(rows, rows) - can_skip[rows]
            counts = np.c_[counts[rows], np.where(turns < 0, 0, least[rows] + turns)]
        return after_steps(counts, self.step)


def _uniform_parts(draws: Array, spans: Array, total: float) -> Array:
    """Parts between 0 and their `spans` that add up to `total`, uniform if the draws are.

    It is Rosenblatt's transformation: each part is a quantile of its distribution given the later
    ones. The density of a sum of parts is a convolution, which is tabulated.
    """
    if total > spans.sum() / 2:  # the table is precise in its lower tail only
        return spans - _uniform_parts(1 - draws, spans, spans.sum() - total)
    sums = np.linspace(0, max(total, 0), N_SUMS)
    cdfs = [sums.clip(max=spans[0])]  # of the sum of the first parts, up to a factor
    for span in spans[1:-1]:
        cdf = cumulative_trapezoid(cdfs[-1] - np.interp(sums - span, sums, cdfs[-1]), initial=0)
        cdfs.append(cdf / (cdf[-1] or 1))
    parts = np.zeros(draws.shape)
    parts[:, 0] = total
    for i in range(len(spans) - 1, 0, -1):
        left, cdf = parts[:, 0], cdfs[i - 1]
        least, most = np.interp([left - spans[i], left], sums, cdf)
        rest = np.interp(most - draws[:, i] * (most - least), cdf, sums)
        parts[:, i] = (left - rest).clip(0, spans[i])
        parts[:, 0] -= parts[:, i]
    return parts
