"""How long a run has gone without a real gain."""

from collections.abc import Callable

import numpy as np

from .._types import Array
from ..study.observations import Observations

LEAST_GAIN = 1e-3  # of the distance from the median result to the best; less is mere polishing

# For the trials of these numbers, the standard errors (n, m) of their differences from one trial.
Errors = Callable[[Array, int], Array]


def last_real_gain(seen: Observations, errors: Errors | None = None) -> int | None:
    """The number of the last trial that was clearly ahead of each earlier gain in some objective.

    Small gains add up, since each is measured from the last real one. The first feasible result is
    a gain, and until then there is None.
    """
    numbers, losses = seen.numbers[seen.feasible], seen.losses[seen.feasible] / 2  # no overflow
    if not len(numbers):
        return None
    least = LEAST_GAIN * (np.median(losses, axis=0) - losses.min(axis=0))
    is_ahead = np.ones(len(numbers), dtype=bool)
    while is_ahead.any():
        row = int(is_ahead.argmax())
        margins = np.fmax(least, errors(numbers, numbers[row]) / 2) if errors else least
        is_ahead &= np.any(losses < losses[row] - margins, axis=1)
    return int(numbers[row])


def trials_since_gain(seen: Observations, errors: Errors | None = None) -> int:
    """Failed and stopped ones count. Cheap levels do not, nor the rows of a table that was told."""
    if (last := last_real_gain(seen, errors)) is None:
        return 0
    is_later = (seen.numbers > last) & ~seen.pending & seen.full
    return int(np.sum(is_later & (seen.origins != "table")))
