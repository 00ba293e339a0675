"""When to stop a trial early."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..study.observations import Observations
from ..surrogates.learning_curves import CurveModel

StoppingRule = Callable[[int, float], bool]  # whether to stop after this step, at this value

DEVIATIONS = 1.0  # a trial is stopped if it should miss the best by this many: about 5 to 1 odds
LEAST_GRACE = 0.02  # the shortest grace period; it is also the share of trials never stopped
CHECK_GROWTH = 1.4  # the ratio of successive checkpoints; checking each step would stop noisy runs


class Pruner:
    """Stops a trial that is unlikely to end as the best, by what the finished ones have shown."""

    def __init__(self, seen: Observations) -> None:
        self.seen = seen

    @cached_property
    def _model(self) -> CurveModel:
        return CurveModel(self.seen)

    def rule(self, number: int) -> StoppingRule | None:
        """The rule for a trial that will report every step. It can be sent to a worker."""
        if not self._may_stop(number):
            return None
        sign, steps = self._model.sign, _checkpoints(self._model.length(number) * self._model.end)
        thresholds = {step: self._threshold(number, step) for step in steps}
        return lambda step, value: sign * value > thresholds.get(step, math.inf)

    def stops(self, number: int) -> bool:
        """Judges the trial's last report, if it has passed a checkpoint since the one before."""
        curve = self.seen.progress[number]
        *_, before, step = sorted([0, *curve])
        if _checkpoints(step)[-1] <= before or not self._may_stop(number):
            return False
        return self._model.sign * curve[step] > self._threshold(number, step)

    def _may_stop(self, number: int) -> bool:
        seen = self.seen
        has_one_objective = len(seen.problem.objectives) == 1
        return bool(seen.progress and has_one_objective and seen.full[seen.numbers == number].any())

    def _threshold(self, number: int, step: int) -> float:
        if not step >= _grace(number) * self._model.length(number):  # which may be NaN
            return math.inf
        return self._model.threshold(number, step, DEVIATIONS)


def _checkpoints(last: float) -> list[int]:
    """The steps that are judged, up to this one."""
    steps = [1]
    while (step := max(steps[-1] + 1, int(CHECK_GROWTH * steps[-1]))) <= last:
        steps.append(step)
    return steps


def _grace(number: int) -> float:
    """The share of a training before which it is not stopped, so that slow starters are seen.

    As in Hyperband, each length gets about the same share of the budget.
    """
    return LEAST_GRACE / (1 - np.random.default_rng(number).random())
