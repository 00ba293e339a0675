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
    if not seen.feasible.any():
        raise NoBestYet(f"{why_none_is_feasible(seen)} Tell more results, or see history_.")


def why_none_is_feasible(seen: Observations) -> str:
    problem, results = seen.problem, seen.counted
    low, high = problem.bounds
    broken = results[:, None] & ((seen.quantities < low) | (seen.quantities > high))
    blank = results[:, None] & np.isnan(seen.outcomes)
    limits = np.compress(broken.any(axis=0), [c.name for c in problem.simulated]).tolist()
    lacking = np.compress(blank.any(axis=0), problem.outcomes).tolist()
    reasons = {
        f"breaking a constraint of {limits}": broken.any(axis=1),
        f"lacking a value of {lacking}": blank.any(axis=1),
        "outside the space or its cheap constraints": results & ~seen.allowed,
        "at a low fidelity": seen.low_fidelity,
        "stopped early": seen.stopped,
        "failed": seen.failed,
        "pending": seen.pending,
    }
    listed = ", ".join(f"{rows.sum()} {reason}" for reason, rows in reasons.items() if rows.any())
    return f"There is no feasible result yet: {listed or 'nothing has been told'}."


def best_trial(study: Study) -> int:
    """The number of the feasible trial with the best value."""
    if len(objectives := study.problem.objectives) > 1:
        raise NoSingleBest(
            f"With the objectives {objectives} no one point is best. pareto_ has the trade-offs, "
            "and recommend(weights=...) picks one."
        )
    check_feasible(seen := study.observations())
    return int(seen.numbers[seen.front()[0]])
