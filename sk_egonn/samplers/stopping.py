"""When to stop a trial early."""

from collections.abc import Iterable

import numpy as np

from ..study.observations import Observations
from ..surrogates.curves import CurveModel
from .rule import StoppingRule

DEVIATIONS = 1.0  # by which a trial must be expected to miss the best: about one chance in six
LEAST_GRACE = 0.02  # of a training, and so also the share of trials that run whole regardless
CHECK_GROWTH = 1.4  # between the steps that are judged: judging each would stop a noisy good one


def _checkpoints(length: int) -> list[int]:
    steps = [1]
    while steps[-1] < length:
        steps.append(max(steps[-1] + 1, int(CHECK_GROWTH * steps[-1])))
    return steps


def _grace(number: int, length: int) -> float:
    """The steps that a trial gets whatever it shows, so that slow starters are seen at times.

    As in Hyperband, each length gets about the same share of the budget.
    """
    return length * LEAST_GRACE / (1 - np.random.default_rng(number).random())


def stopping_rule(
    seen: Observations, number: int, steps: Iterable[int] | None = None
) -> StoppingRule:
    """The bars at these steps; by default at the checkpoints, for a trial that reports them all."""
    if len(seen.problem.objectives) > 1 or not seen.full[seen.numbers == number].any():
        return StoppingRule(1, {})
    model = CurveModel(seen)
    grace, steps = _grace(number, model.length), steps or _checkpoints(model.length)
    return StoppingRule(model.sign, {s: model.bar(s, DEVIATIONS) for s in steps if s >= grace})


def is_worth_going_on(seen: Observations, number: int) -> bool:
    """Judges the trial's last report, if it has passed a checkpoint since the one before."""
    curve = seen.progress[number]
    *_, before, step = sorted([0, *curve])
    is_due = any(before < point <= step for point in _checkpoints(step))
    return not (is_due and stopping_rule(seen, number, [step]).stops(step, curve[step]))
