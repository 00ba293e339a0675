"""Where a calibration searches next once it has converged, since its minimum may be local.

As in multi-level single linkage (Rinnooy Kan and Timmer, 1987), a local search starts from the best
result that has no better one nearby. A successful step takes over that role, until the search
converges or runs into a known basin. All is read from the history.
"""

from typing import NamedTuple

import numpy as np

from .._types import Array
from ..acquisition.climbing import Box
from .step import Situation

ORIGIN = "local"  # of its steps; a run with a `Target` has no other local ones
# These were chosen on the `matching` suite.
RADIUS = 0.25  # of each range: what counts as nearby, and so the longest step
CONVERGED = 1.01  # a local search is over once its two best misses are within this factor,
MAX_FAILURES = 3  # or after so many steps without an improvement

MAX_CANDIDATES = 256  # best results, which bounds the time on a large run
LEAST_RESULTS = 3  # that the local model learns from


class Restart(NamedTuple):
    now: Situation  # without the better results, so that the start is the incumbent
    box: Box  # round the start, which is its anchor


def next_restart(now: Situation) -> Restart | None:
    seen, told, domain = now.seen, now.told, now.domain
    reach = np.maximum(RADIUS, 1 / domain.space.levels) * domain.space.ordered

    def is_near(unit: Array, centre: Array) -> Array:
        return np.all((abs(unit - centre) <= reach + 1e-9)[:, domain.free], axis=1)

    ranking = seen.ranking()
    ranking = ranking[(seen.feasible & seen.regular)[ranking]]
    for place, row in enumerate(ranking[: 1 - LEAST_RESULTS][:MAX_CANDIDATES]):
        centre, near = seen.unit[row], is_near(seen.unit[ranking], seen.unit[row])
        if place == 0 or near[:place].any():
            continue
        has_converged = np.sum(seen.losses[ranking[near], 0] <= CONVERGED * seen.losses[row, 0]) > 1
        is_later_step = (told.origins == ORIGIN) & (told.numbers > seen.numbers[row])
        if not has_converged and is_near(told.unit[is_later_step], centre).sum() < MAX_FAILURES:
            others = seen.take(np.delete(np.arange(len(seen)), ranking[:place]))
            box = Box.within(domain, centre[None], centre - reach, centre + reach)
            return Restart(now._replace(seen=others, attainable=None, memory={}), box)
    return None
