"""The best of a run's results, as they were observed."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from ..space.labels import as_number
from .observations import Observations
from .study import Study


class NoBestYet(NotFittedError):
    """No feasible result has been told."""


class NoSingleBest(ValueError, AttributeError):
    """There are several objectives."""


def check_feasible(seen: Observations) -> None:
    if seen.feasible.any():
        return
    lacking = np.sum(seen.ok & np.isnan(seen.quantities).any(axis=1))
    names = [constraint.name for constraint in seen.problem.simulated]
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


def compromise(study: Study, weights: Mapping[str, float] | Sequence[float] | None) -> int:
    """The number of the trial on the front whose worst weighted shortfall is least.

    A shortfall is a share of the front's range. Unlike a weighted sum, it reaches every part.
    """
    names = study.problem.objectives
    listed = np.ones(len(names)) if weights is None else weights
    if isinstance(weights, Mapping | pd.Series):
        listed = (
            [weights.get(name, 0) for name in names] if set(weights.keys()) <= set(names) else []
        )
    shares = np.array([as_number(weight) for weight in np.atleast_1d(listed)])  # type: ignore[arg-type]
    if len(shares) != len(names) or not (np.all(shares >= 0) and 0 < shares.sum() < np.inf):
        raise ValueError(
            f"weights is {weights!r}; give numbers of 0 or more for {names}, not all 0."
        )
    check_feasible(seen := study.observations())
    losses = seen.losses[front := seen.front()]
    shortfalls = (losses - losses.min(axis=0)) / np.maximum(np.ptp(losses, axis=0), 1e-300)
    order = np.lexsort((shortfalls @ shares, np.max(shortfalls * shares, axis=1)))
    return int(seen.numbers[front[order[0]]])


def summary_html(study: Study) -> str:
    """How far a run has come, and its five best rows."""
    seen = study.observations()
    table = study.frame().loc[seen.numbers[seen.ranking()[:5]], :"origin"]
    headline = (
        f"{len(seen)} points: {seen.feasible.sum()} feasible, "
        f"{np.sum(seen.ok & ~seen.feasible)} infeasible, "
        f"{seen.failed.sum()} failed, {seen.pending.sum()} pending. Best first:"
    )
    return f"<p>{headline}</p>{table.to_html(escape=True)}"
