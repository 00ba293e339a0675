"""What each kind of step gains, on one scale, so that they can be compared for their cost.

A gain is the maximin improvement (Svenson and Santner, 2016): the least by which a feasible result
beats each earlier one in some objective. With one objective it is the plain improvement. Its unit
is the *spread*, a robust standard deviation of the objective.
"""

from functools import cached_property

import numpy as np

from ..._types import Array
from ...study.observations import Observations, undominated
from ...study.problem import Problem
from ...surrogates.pairs import spread_of
from .correction import Correction

N_DRAWS, MAX_CANDIDATES = 128, 512  # for an expected gain; the candidates are the best ones
REMEMBERED = 30  # direct steps in the running mean, by when the weight of the first is negligible


class Gains:
    """The gains of the steps at a level, whose results are `upper`, and at the one `below` it."""

    def __init__(self, below: Correction, upper: Observations, rng: np.random.Generator) -> None:
        self.below, self.upper, self.rng = below, upper, rng
        self.spreads = np.array([spread_of(column) or 1.0 for column in below.seen.losses.T])

    def of_cheap_step(self, count: int) -> float:
        """What the last so many cheap trials have added to the best promotion, on average."""
        seen, gains = self.below.seen, self.of_promotions
        if not seen.feasible.any():  # until a result is feasible, any smaller violation counts
            return np.inf if np.any(seen.ranking()[:1] >= len(seen) - count) else 0.0
        return float(gains.max() - gains[:-count].max(initial=0)) / count

    @cached_property
    def of_direct_step(self) -> float:
        """A running mean of what the level's own sampler has gained, halving at each miss.

        It starts at the expected improvement of a point that is as good as the best, and as
        uncertain as the correction is at the better half of the cheap results.
        """
        upper, cheap = self.upper, self.below.seen
        better_half = cheap.ranking()[: (cheap.ok.sum() + 1) // 2]
        stds = self.below.std[better_half, : len(self.spreads)]
        gain = np.mean(stds / self.spreads) / np.sqrt(2 * np.pi) if len(stds) else 0.0
        direct = np.flatnonzero((upper.origins != "promoted") & ~upper.pending)[1:]
        for row in direct[-REMEMBERED:]:
            gain = (gain + self._realised(row)) / 2
        return float(gain)

    @cached_property
    def of_promotions(self) -> Array:
        """The expected gain of each cheap trial, were it evaluated above; 0 if it cannot be.

        All points share their random draws. Pending promotions count as drawn, so that a point
        beside one of them has nothing to add.

        A point that is expected to miss the front by more than a spread is left out. The
        correction's error grows with that miss, so its normal tail would favour the worst points.
        """
        cheap, upper, partners = self.below.seen, self.upper, self.below.partners
        ranking = cheap.ranking()
        is_open = (cheap.ok & cheap.allowed)[ranking] & ~np.isin(ranking, partners)
        rows = ranking[is_open]
        rows = rows[self._shortfalls(rows, upper) <= 1][:MAX_CANDIDATES]
        normals = self.rng.standard_normal((N_DRAWS, 1, cheap.outcomes.shape[1]))

        def drawn(rows: Array) -> Array:
            outcomes = cheap.outcomes[rows] + self.below.std[rows] * normals
            return _feasible_losses(cheap.problem, outcomes)

        pending = partners[upper.pending & (partners >= 0)]
        coming = drawn(pending[cheap.ok[pending]]).transpose(1, 0, 2)[:, :, None]
        gains = np.zeros(len(cheap))
        gains[rows] = self._maximin(drawn(rows), [*upper.losses[upper.front()], *coming]).mean(
            axis=0
        )
        if not upper.feasible.any():  # or the safest point would win, however poor its value
            gains[rows] /= 1 + self._shortfalls(rows, cheap)
        return gains

    def _shortfalls(self, rows: Array, rivals: Observations) -> Array:
        """By how many spreads these cheap results are behind the rivals' front; 0 if not."""
        with np.errstate(invalid="ignore", over="ignore"):
            behind = self.below.seen.losses[rows, None] - rivals.losses[rivals.front()]
            return np.nan_to_num(behind / self.spreads).min(axis=2).max(axis=1, initial=0)

    def _realised(self, row: int) -> float:
        """A trial's gain, capped at one spread: a large one says little of the next step."""
        seen = self.upper
        if not seen.feasible[row]:
            return 0.0
        earlier = seen.losses[:row][seen.feasible[:row]]
        return min(float(self._maximin(seen.losses[row], list(earlier[undominated(earlier)]))), 1)

    def _maximin(self, losses: Array, rivals: list[Array]) -> Array:
        """`losses` is (..., m), and infinite where infeasible. The first feasible one gains 1."""
        gains = np.full(losses.shape[:-1], np.inf)
        with np.errstate(invalid="ignore", over="ignore"):
            for rival in rivals:
                gains = np.fmin(gains, ((rival - losses) / self.spreads).max(axis=-1))
        return np.where(np.isinf(gains), 1, gains.clip(0)) * (losses < np.inf).all(axis=-1)


def _feasible_losses(problem: Problem, outcomes: Array) -> Array:
    (low, high), quantities = problem.bounds, outcomes[..., problem.bounded]
    losses = outcomes[..., : len(problem.signs)] * problem.signs
    is_feasible = np.all((quantities >= low) & (quantities <= high), axis=-1, keepdims=True)
    return np.where(is_feasible, losses, np.inf)
