"""What trials cost: as a `Fidelity` says, or else the seconds that they took."""

import numpy as np

from .._types import Array
from ..space.space import Space
from .observations import Observations


def nominal_costs(space: Space) -> Array:
    """Of one trial on each rung, as the `Fidelity` gives or guesses them."""
    if space.fidelity is None:
        return np.ones(1)
    levels = space.axes[space.level_column].values(space.rungs)
    return np.array([space.fidelity.cost_of(level) for level in levels])


def rung_costs(seen: Observations) -> Array:
    """Of one trial on each rung; NaN where it is seconds and nothing has been timed."""
    space, timed = seen.problem.space, (seen.ok | seen.stopped) & (seen.seconds > 0)
    costs, rungs = nominal_costs(space), seen.rungs
    if space.fidelity is not None and space.fidelity.cost is not None:
        return costs
    if not timed.any():
        return costs * np.nan
    rates = seen.seconds / costs[rungs]
    known = [timed & (rungs == rung) for rung in range(len(costs))]
    return costs * [np.median(rates[rows if rows.any() else timed]) for rows in known]


def trial_costs(seen: Observations) -> Array:
    """(n,). A pending trial counts as what it is expected to cost."""
    space = seen.problem.space
    if space.fidelity is not None and space.fidelity.cost is not None:
        codes, axis = space.codes(seen.unit)[:, space.level_column], space.axes[space.level_column]
        return np.array([space.fidelity.cost_of(level) for level in axis.values(codes)])
    return np.nan_to_num(np.where(seen.pending, rung_costs(seen)[seen.rungs], seen.seconds))
