"""The best of a run's results, as they were observed."""

import numpy as np
from sklearn.exceptions import NotFittedError

from .observations import Observations
from .study import Study


class NoBestYet(NotFittedError):
    """No feasible result has been told."""


class NoSingleBest(ValueError, AttributeError):
    """There are several objectives."""


def check_feasible(seen: Observations) -> None:
    if seen.feasible.any():
        return
    blank = np.isnan(seen.outcomes[seen.ok])
    lacking = np.sum(blank.any(axis=1))
    names = np.compress(blank.any(axis=0), seen.problem.outcomes).tolist()
    raise NoBestYet(
        f"There is no feasible result yet: of {len(seen)} points, {seen.pending.sum()} are pending "
        f"and {seen.ok.sum()} break a constraint or lie outside the space"
        f"{f' ({lacking} lack a value of {names})' if lacking else ''}; any others failed. Tell "
        "more results, or see history_."
    )


def best_trial(study: Study) -> int:
    """The number of the feasible trial with the best value."""
    if len(objectives := study.problem.objectives) > 1:
        raise NoSingleBest(
            f"With the objectives {objectives} no one point is best. pareto_ has the trade-offs, "
            "and recommend(weights=...) picks one."
        )
    check_feasible(seen := study.observations())
    return int(seen.numbers[seen.front()[0]])
