"""What a trial's value after some steps says about its last one: epochs and folds alike.

Trials are compared at equal *progress*: the step as a share of the trial's planned length. A
trial's *gap* is the arcsinh of its loss above the best finished trial's, in units of the median of
those differences. The final gap is regressed on the present one, with a prior slope of one. So the
model learns when early values are uninformative, or misleading.

A long training may look better or worse than a short one at equal progress. So a trial is compared
with those at least as long and with those at most as long, and is only stopped if both agree.
"""

from collections.abc import Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import special

from .._types import Array
from ..study.observations import Observations
from .lengths import planned_lengths

Curve = tuple[Array, Array]  # places along a training, and the values there

LEAST_FINISHED = 3  # trials, before any is stopped
PRIOR_TRIALS, PRIOR_SCATTER = 2, 0.5  # the prior's pseudo-observations, and their scatter
MAX_FINISHED = 200  # the latest are enough
SAME_LENGTH = 1.1  # lengths within this factor count as equal
# A gap must exceed so many standard deviations of the curves' noise: about one for the selection
# bias of the best curve, and three because a trial is tested many times.
NOISE_DEVIATIONS = 4
WINDOW = 5  # the steps around a checkpoint from which that noise is estimated


class Gaps(NamedTuple):
    least: float
    unit: float

    @classmethod
    def among(cls, losses: Array) -> "Gaps":
        distances = (losses - losses.min())[losses > losses.min()]
        unit = np.median(distances) if len(distances) else 1e-12 * (abs(losses[0]) or 1)
        return cls(losses.min(), float(unit))

    def of(self, losses: Array | float) -> Array:
        return np.arcsinh((losses - self.least) / self.unit)

    def loss(self, gaps: Array | float) -> Array:
        return self.least + self.unit * np.sinh(np.clip(gaps, -99, 99))


class Line(NamedTuple):
    """The final gap is offset + slope * gap, with the standard deviation `scatter`."""

    gaps: Gaps
    offset: float
    slope: float
    scatter: float
    noise: float  # the deviation of one step's loss from its curve


class CurveModel:
    """Fitted to the trials that ran to their end. All values are losses; trials go by number."""

    def __init__(self, seen: Observations) -> None:
        has_curve = np.isin(seen.numbers, list(seen.progress))
        rows = np.flatnonzero(seen.counted & has_curve)[-MAX_FINISHED:]
        self.seen, self.sign = seen, int(seen.problem.signs[0])
        self.finals = seen.losses[rows, 0]
        self.best = float(np.min(seen.losses[seen.feasible, 0], initial=np.inf))
        curves = [_as_arrays(seen.progress[number]) for number in seen.numbers[rows]]
        self._planned = planned_lengths(seen, rows, np.array([steps[-1] for steps, _ in curves]))
        self._lengths = self._planned[rows]
        self._curves = [
            (steps / length, self.sign * values)
            for (steps, values), length in zip(curves, self._lengths, strict=True)
        ]
        # The furthest progress of any. It exceeds 1 where a training outlasted its planned length.
        self.end = max((progress[-1] for progress, _ in self._curves), default=np.nan)
        self._lines: dict[tuple[int, float], list[Line]] = {}
        if len(rows):
            self.ends = Gaps.among(self.finals)

    def length(self, number: int) -> float:
        """The steps that a trial is expected to run; NaN if that is not yet known."""
        return float(self._planned[self.seen.numbers.searchsorted(number)])

    def threshold(self, number: int, step: int, z: float) -> float:
        """The loss above which the end is `z` deviations or more from beating the best."""
        thresholds = []
        for line in self._lines_at(step, self.length(number)):
            if line.slope <= 0 or np.isinf(self.best):
                return np.inf
            gap = (self.ends.of(self.best) + z * line.scatter - line.offset) / line.slope
            near_the_leader = line.gaps.least + NOISE_DEVIATIONS * line.noise
            thresholds.append(max(float(line.gaps.loss(gap)), near_the_leader))
        return max(thresholds, default=np.inf)

    def expected_end(self, number: int) -> float:
        """The loss at which a stopped trial would have ended."""
        step, value = max(self.seen.progress[number].items())
        loss, lines = self.sign * value, self._lines_at(step, self.length(number))
        if not lines:
            return loss
        gap = np.mean([line.offset + line.slope * line.gaps.of(loss) for line in lines])
        return min(float(self.ends.loss(np.maximum(gap, 0))), max(loss, self.finals.max()))

    def _lines_at(self, step: int, length: float) -> list[Line]:
        """One line for the longer trainings and one for the shorter, if both are enough."""
        if not (progress := step / length) < self.end:  # either may be NaN
            return []
        if (step, length) not in self._lines:
            losses = np.array([np.interp(progress, *curve, left=np.nan) for curve in self._curves])
            longer = ~np.isnan(losses) & (self._lengths * SAME_LENGTH >= length)
            shorter = ~np.isnan(losses) & (self._lengths <= length * SAME_LENGTH)
            groups = [longer] if np.array_equal(longer, shorter) else [longer, shorter]
            if min(map(np.sum, groups)) < LEAST_FINISHED:
                groups = []
            self._lines[step, length] = [self._fit(losses, progress, group) for group in groups]
        return self._lines[step, length]

    def _fit(self, losses: Array, progress: float, group: Array) -> Line:
        gaps = Gaps.among(losses[group])
        x, y = gaps.of(losses[group]), self.ends.of(self.finals[group])
        dx, dy = x - x.mean(), y - y.mean()
        prior = PRIOR_TRIALS if dx @ dy >= 0 else 0  # slow starters may be ending best
        slope = (dx @ dy + prior) / (dx @ dx + prior)
        squares = np.sum((dy - slope * dx) ** 2) + PRIOR_TRIALS * PRIOR_SCATTER**2
        scatter = np.sqrt(squares / (len(x) - 1 + PRIOR_TRIALS))
        noise = _noise(list(compress(self._curves, group)), progress)
        return Line(gaps, y.mean() - slope * x.mean(), slope, scatter, noise)


def _noise(curves: list[Curve], progress: float) -> float:
    """The noise's deviation, from second differences near this progress, less their mean."""
    count = min(len(places) for places, _ in curves)
    if count < 3:
        return 0.0
    grid = np.arange(1, count + 1) / count * min(places[-1] for places, _ in curves)
    window = np.sort(grid[abs(grid - progress).argsort()[:WINDOW]])
    bends = np.diff([np.interp(window, *curve) for curve in curves], n=2)
    spread = np.median(abs(bends - bends.mean(axis=0))) / special.ndtri(0.75)
    # A second difference has six times the variance, and the mean has taken up one curve's share.
    return float(spread / np.sqrt(6 * (1 - 1 / len(curves))))


def _as_arrays(curve: Mapping[int, float]) -> Curve:
    """Its steps in order, and their values."""
    steps = np.fromiter(curve, float, len(curve))
    order = steps.argsort()
    return steps[order], np.fromiter(curve.values(), float, len(curve))[order]
