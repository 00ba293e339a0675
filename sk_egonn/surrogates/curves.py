"""What a trial's value after some steps says about its last one: epochs and folds alike.

Each step's losses are measured from the best of the finished trials there, in units of their
median distance from it, through arcsinh. A line with a prior of slope one leads from that *gap* to
the final gap. So steps that say little about the end, or the opposite, are found out.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._types import Array
from ..study.observations import Observations

LEAST_FINISHED = 3  # trials, before any is stopped
PRIOR_TRIALS, PRIOR_SCATTER = 2, 0.5  # the prior is worth so many trials, with this scatter
MAX_FINISHED = 200  # the latest are enough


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
    """The final gap is offset + slope * gap, give or take `scatter`."""

    gaps: Gaps
    offset: float
    slope: float
    scatter: float


def value_at(curve: Mapping[int, float], step: int) -> float:
    """The last value reported by then; NaN before the first."""
    return (
        curve[step]
        if step in curve
        else curve.get(max((s for s in curve if s < step), default=0), np.nan)
    )


class CurveModel:
    """Fitted to the trials that ran to their end. All values are losses."""

    def __init__(self, seen: Observations) -> None:
        has_curve = np.isin(seen.numbers, list(seen.progress))
        rows = np.flatnonzero(seen.ok & seen.full & has_curve)[-MAX_FINISHED:]
        self.sign, self.finals = int(seen.problem.signs[0]), seen.losses[rows, 0]
        self.curves = [seen.progress[number] for number in seen.numbers[rows]]
        self.length = max(map(max, self.curves), default=0)
        self.best = float(np.min(seen.losses[seen.feasible, 0], initial=np.inf))
        self._lines: dict[int, Line | None] = {}
        if len(rows):
            self.ends = Gaps.among(self.finals)

    def line(self, step: int) -> Line | None:
        if step not in self._lines:
            losses = self.sign * np.array([value_at(curve, step) for curve in self.curves])
            known = ~np.isnan(losses)
            self._lines[step] = (
                self._fit(losses[known], self.finals[known])
                if known.sum() >= LEAST_FINISHED
                else None
            )
        return self._lines[step]

    def _fit(self, losses: Array, finals: Array) -> Line:
        gaps = Gaps.among(losses)
        x, y = gaps.of(losses), self.ends.of(finals)
        dx, dy = x - x.mean(), y - y.mean()
        prior = PRIOR_TRIALS if dx @ dy >= 0 else 0  # slow starters may be ending best
        slope = (dx @ dy + prior) / (dx @ dx + prior)
        squares = np.sum((dy - slope * dx) ** 2) + PRIOR_TRIALS * PRIOR_SCATTER**2
        scatter = np.sqrt(squares / (len(x) - 1 + PRIOR_TRIALS))
        return Line(gaps, y.mean() - slope * x.mean(), slope, scatter)

    def bar(self, step: int, z: float) -> float:
        """The loss above which the end is `z` deviations or more from beating the best."""
        line = self.line(step)
        if line is None or line.slope <= 0 or step >= self.length or np.isinf(self.best):
            return np.inf
        gap = (self.ends.of(self.best) + z * line.scatter - line.offset) / line.slope
        return float(line.gaps.loss(np.maximum(gap, 0)))  # a leader is never stopped

    def expected_end(self, curve: Mapping[int, float]) -> float:
        """The loss at which a stopped trial would have ended."""
        loss, line = self.sign * curve[max(curve)], self.line(max(curve))
        if line is None:
            return loss
        gap = line.offset + line.slope * line.gaps.of(loss)
        return min(float(self.ends.loss(np.maximum(gap, 0))), max(loss, self.finals.max()))
