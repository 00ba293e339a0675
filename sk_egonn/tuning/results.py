"""A search's ``cv_results_``, its best candidate, and an earlier search as a related run."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from .._sklearn import insert_error_scores, warn_or_raise_about_fit_failures
from .._types import Array, Json
from ..study.observations import Observations
from ..tables.runs import is_search, search_table
from .candidates import Candidate
from .goals import TIMES, Goals

# The tiers of a ranking: 0 is feasible, 1 is infeasible, and in these two all candidates tie.
UNSCORED, UNRANKED = 2, 3


def tabulate(
    search: Any, done: Sequence[Candidate], params: list[Json], seen: Observations
) -> tuple[Json, bool]:
    """Also returns whether there are several scores. `seen` has one row a candidate."""
    count, run = search.n_splits_, [fold for candidate in done for fold in candidate.records]
    if not run:
        raise ValueError("No fits were performed: the space has no candidate.")
    warn_or_raise_about_fit_failures(run, search.error_score)
    skipped = dict.fromkeys(run[0], np.nan) | {"fit_error": "not run"}
    records = [
        dict(fold) for c in done for fold in [*c.records, *[skipped] * (count - len(c.records))]
    ]
    insert_error_scores(records, np.nan)
    n_run = np.array([len(candidate.records) for candidate in done])
    crashed = np.array([any(fold["fit_error"] for fold in candidate.records) for candidate in done])
    with warnings.catch_warnings():
        if crashed.any() or np.any(n_run < count):  # just warned of, or no surprise
            warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
        results = search._format_results(params, count, records)
    for name in TIMES:
        times = [[fold[name] for fold in candidate.records] for candidate in done]
        results[f"mean_{name}"], results[f"std_{name}"] = (
            np.array(list(map(f, times))) for f in (np.mean, np.std)
        )
    tiers = np.where(crashed | seen.stopped | ~seen.full, UNRANKED, seen.ok & ~seen.feasible)
    _rank_and_fill(results, search.error_score, tiers, np.where(crashed, count, n_run))
    if search.prune:
        results |= {"pruned": seen.stopped, "n_splits_run": n_run}
    if search.resource is not None:
        results["n_resources"] = np.array([candidate.point[search.resource] for candidate in done])
    if seen.problem.constraints:
        results["feasible"] = seen.feasible
    return results, isinstance(records[0]["test_scores"], dict)


def _rank_and_fill(results: Json, error_score: float | str, tiers: Array, n_run: Array) -> None:
    """Rank by tier and then by score, and show `error_score` where a fold failed."""
    for name in [
        key.removeprefix("mean_")
        for key in results
        if key.startswith(("mean_test_", "mean_train_"))
    ]:
        splits = [
            results[key] for key in results if re.fullmatch(rf"split\d+_{re.escape(name)}", key)
        ]
        if name.startswith("test_"):
            results[f"rank_{name}"] = _ranks(results[f"mean_{name}"], tiers)
        if error_score != "raise":
            for k, split in enumerate(splits):
                split[np.isnan(split) & (k < n_run)] = error_score
            with np.errstate(invalid="ignore"):  # an infinite error_score has no deviation
                results[f"mean_{name}"] = np.mean(splits, axis=0)
                results[f"std_{name}"] = np.std(splits, axis=0)


def _ranks(scores: Array, tiers: Array) -> Array:
    tiers = np.where(np.isnan(scores), np.maximum(tiers, UNSCORED), tiers)
    places = rankdata(np.where(tiers < UNSCORED, -scores, 0), method="min")
    return rankdata(tiers * len(scores) + places, method="min").astype(np.int32)


def choose_best(search: Any, goals: Goals, seen: Observations) -> None:
    results, refit = search.cv_results_, goals.refit
    if not refit and (len(goals.objectives) > 1 or (search.multimetric_ and not goals.named)):
        return
    if goals.named or goals.constraints:
        if not seen.feasible.any():
            raise ValueError(
                f"No candidate meets the constraints {[c.name for c in goals.constraints]}; "
                "cv_results_ has them all. Loosen the constraints, or raise n_iter."
            )
        which = seen.problem.objectives.index(refit) if refit in seen.problem.objectives else 0
        front = seen.front()
        index = int(front[seen.losses[front, which].argmin()])
        score = seen.outcomes[index, which]
    if callable(refit) or not (goals.named or goals.constraints):
        metric = refit if search.multimetric_ else "score"
        index = search._select_best_index(refit, metric, results)
        score = None if callable(refit) else results[f"mean_test_{metric}"][index]
    search.best_index_, search.best_params_ = index, results["params"][index]
    if score is not None:
        search.best_score_ = score


def as_related(run: object, goals: Goals) -> object:
    """A search as a table in this search's terms. Anything else is left as it is."""
    if not is_search(run):
        return run
    table = search_table(run, followed=goals.refit)
    return table.assign(**{name: table["value"] for name in goals.objectives if name not in table})
