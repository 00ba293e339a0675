"""What one more evaluation may gain."""

import numpy as np
from scipy import special

from .._types import Array
from ..space.domain import Domain
from .analysis import Analysis
from .recommendation import Front

N_PROBED, N_DRAWS = 512, 64  # points that are judged, and draws of the objectives at each
N_LEADERS, NEARBY = 5, 0.1  # half of the points lie round so many results, this far in a range
MAX_FRONT = 100  # results of the front that a draw is compared with


def expected_gain(analysis: Analysis, front: Front, scales: Array) -> float | None:
    """The largest expected lead of a new point over the front; None if no point is left.

    The lead is how far the point could be worsened in every objective, in these units, before the
    front dominates it. With one objective, its mean is the expected improvement.
    """
    problem, seen, rng = analysis.problem, analysis.seen, np.random.default_rng(0)
    leaders = np.r_[seen.ranking()[:N_LEADERS], np.searchsorted(seen.numbers, front.numbers)]
    shape = N_PROBED, problem.space.n_axes
    near = seen.unit[rng.choice(leaders, N_PROBED)] + rng.normal(0, NEARBY, shape)
    unit = rng.permutation(np.r_[rng.random(shape), near.clip(0, 1)])
    unit = Domain(problem.space, problem.cheap, seen.unit[~seen.pending]).admit(unit, N_PROBED)
    if not len(unit):
        return None
    X = analysis.features(unit)

    chances = np.exp(analysis.log_chance_of_feasibility(X))

    # Each objective has the same quantiles, paired at random.
    z = special.ndtri((np.arange(N_DRAWS) + 0.5) / N_DRAWS)
    draws = []
    for name, sign, scale in zip(problem.objectives, problem.signs, scales, strict=True):
        values = analysis.posterior(name).quantiles(X, rng.permutation(z), noisy=False)
        with np.errstate(over="ignore"):  # beyond a cliff, a loss may as well be infinite
            draws.append(sign * values / scale)
    leads = np.full((N_DRAWS, len(X)), np.inf)
    for losses in rng.permutation(np.unique(front.losses / scales, axis=0))[:MAX_FRONT]:
        leads = np.minimum(leads, np.max(losses[:, None, None] - draws, axis=0))
    return float(np.max(chances * leads.clip(0).mean(axis=0)))
