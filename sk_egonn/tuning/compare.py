"""Nested cross-validation of several tuners on the same outer folds."""

import warnings
from collections.abc import Iterable, Mapping
from copy import deepcopy
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import check_scoring
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    TimeSeriesSplit,
    check_cv,
    cross_validate,
)
from sklearn.pipeline import Pipeline
from sklearn.utils import check_scalar
from sklearn.utils.parallel import Parallel, delayed

from .._sklearn import scorer_name
from .._types import Json, Seed, draw_seed
from . import fingerprint
from .goals import Goals
from .search import OptimizerSearchCV

GROUPED = {KFold: GroupKFold, StratifiedKFold: StratifiedGroupKFold}


def compare_tuners(
    tuners: Mapping[str, Any],
    X: Any,
    y: Any = None,
    *,
    cv: Any = 5,
    scoring: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    n_repeats: int = 1,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Tune on each outer training fold, and score the chosen model on the fold held out.

    Parameters
    ----------
    tuners : dict of search estimators by name
        Ours or any other library's, with ``refit`` on. A plain estimator is an untuned baseline.
    X, y : array-like
    cv : int, splitter or iterable of splits, default=5
        The outer folds. An integer shuffles anew for each repeat. If a tuner's own folds keep time
        order, an integer becomes a ``TimeSeriesSplit``, and a splitter that does not is refused.
    scoring : str or callable, optional
        The one outer scorer; by default the one that all the tuners follow, else the ``score``
        method of the first one's estimator.
    groups : array-like, optional
        Kept whole in the outer and the inner splits. An integer, ``KFold`` or ``StratifiedKFold``
        becomes its grouped form, and any other splitter that divides a group is refused.
    sample_weight : array-like, optional
        Passed to each ``fit``, in a pipeline to its last step's, and to the outer scorer.
    n_repeats : int, default=1
        Each repeat gives the tuners another ``random_state``.
    n_jobs : int, optional
        Outer folds at a time.
    random_state : int, default=0

    Returns
    -------
    DataFrame
        One row a tuner, repeat and fold, with the columns tuner, repeat, fold, scoring (the outer
        scorer's name, which is also the columns' label), outer_score, inner_score, evaluations,
        seconds, best_so_far (the inner score after each candidate) and seconds_so_far (of fitting
        and scoring by then).
    """
    check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
    if not tuners:
        raise ValueError("tuners is empty; give a dict of search estimators by name.")
    first = next(iter(tuners.values()))
    first = first.estimator if _is_search(first) else first
    searches = [search for tuner in tuners.values() for search in _searches_in(tuner).values()]
    scoring = _shared_scoring(searches) if scoring is None else scoring
    scorer, seed, jobs = check_scoring(first, scoring), draw_seed(random_state), []
    label, gap = scorer_name(scoring), _time_gap(searches, X, y, groups)
    splitter = check_cv(cv, y, classifier=is_classifier(first))
    for repeat in range(n_repeats):
        if (cv is None or isinstance(cv, Integral)) and gap is not None:
            splitter = TimeSeriesSplit(splitter.n_splits, gap=gap)
        elif cv is None or isinstance(cv, Integral):
            kind = type(splitter) if groups is None else KFold
            splitter = kind(splitter.n_splits, shuffle=True, random_state=seed + repeat)
        folds = list(_keeping_groups(splitter, X, y, groups, "cv").split(X, y, groups))
        if gap is not None and _least_gap(folds) < 0:
            raise ValueError(
                "A tuner's folds keep time order, but cv trains on rows that come after those that "
                "it tests, which leaks. Give cv as an integer, or as a TimeSeriesSplit."
            )
        for name, tuner in tuners.items():
            tuner = _prepared(name, tuner, seed, repeat, X, y, groups)
            jobs += [
                ({"tuner": name, "repeat": repeat, "fold": number, "scoring": label}, tuner, fold)
                for number, fold in enumerate(folds)
            ]
    data = X, y, groups, None if sample_weight is None else np.asarray(sample_weight)
    table = Parallel(n_jobs)(delayed(_outer_fold)(*job, scorer, *data) for job in jobs)
    return pd.DataFrame(table).rename_axis(columns=label)


def _is_search(estimator: Any) -> bool:
    return {"cv", "estimator", "refit"} <= estimator.get_params(deep=False).keys()


def _searches_in(tuner: Any) -> dict[str, Any]:
    """By their paths among its parameters; the tuner's own is empty."""
    parts = {"": tuner} | tuner.get_params()
    return {
        path: part
        for path, part in parts.items()
        if hasattr(part, "get_params") and not isinstance(part, type) and _is_search(part)
    }


def _shared_scoring(searches: list[Any]) -> Any:
    """The one scorer that they all follow, if there is one."""
    followed = [_followed_scoring(search) for search in searches]
    fingerprints = [fingerprint.of_scoring(scoring) for scoring in followed]
    return followed[0] if fingerprints and all(x == fingerprints[0] for x in fingerprints) else None


def _followed_scoring(search: Any) -> Any:
    """Of several scorers, the one that `refit` names, else the first."""
    settings = Goals(search) if isinstance(search, OptimizerSearchCV) else search
    scoring, refit = getattr(settings, "scoring", None), settings.refit
    if isinstance(scoring, Mapping | list | tuple | set):
        name = refit if isinstance(refit, str) and refit in scoring else next(iter(scoring))
        return scoring[name] if isinstance(scoring, Mapping) else name
    # A function that returns a dict of scores cannot be the one outer scorer.
    return None if callable(scoring) and isinstance(refit, str) else scoring


def _time_gap(searches: list[Any], X: Any, y: Any, groups: Any) -> int | None:
    """The most rows that a search leaves between past and future; None if none keeps time order."""
    splitters = (search.cv for search in searches if hasattr(search.cv, "split"))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        gaps = [_least_gap(deepcopy(splitter).split(X, y, groups)) for splitter in splitters]
    return max((gap for gap in gaps if gap >= 0), default=None)


def _least_gap(folds: Iterable[Any]) -> int:
    """The rows between the last trained on and the first tested; below 0 if out of order."""
    return min(int(np.min(test) - np.max(train)) - 1 for train, test in folds)


def _weight_parameter(estimator: Any) -> str:
    """Without metadata routing, a pipeline takes weights under the name of its last step."""
    if get_config()["enable_metadata_routing"]:
        return "sample_weight"
    if isinstance(estimator, Pipeline):
        name, step = estimator.steps[-1]
        return f"{name}__{_weight_parameter(step)}"
    if isinstance(estimator, TransformedTargetRegressor) and estimator.regressor is not None:
        return _weight_parameter(estimator.regressor)
    return _weight_parameter(estimator.estimator) if _is_search(estimator) else "sample_weight"


def _outer_fold(
    row: Json, tuner: Any, fold: Any, scorer: Any, X: Any, y: Any, groups: Any, weights: Any
) -> Json:
    params = {"groups": groups} if groups is not None and _is_search(tuner) else {}
    params |= {} if weights is None else {_weight_parameter(tuner): weights}
    held = {} if weights is None else {"sample_weight": weights[fold[1]]}

    def score(fitted: Any, *data: Any) -> float:
        return scorer(fitted.best_estimator_ if _is_search(fitted) else fitted, *data, **held)

    outcome = cross_validate(
        tuner,
        X,
        y,
        cv=[fold],
        scoring=score,
        params=params,
        return_estimator=True,
        error_score="raise",
    )
    (fitted,) = outcome["estimator"]
    curve = _best_so_far(fitted) if _is_search(fitted) else (np.nan,)
    return row | {
        "outer_score": outcome["test_score"][0],
        "inner_score": getattr(fitted, "best_score_", curve[-1]),
        "evaluations": len(curve),
        "seconds": outcome["fit_time"][0],
        "best_so_far": curve,
        "seconds_so_far": _seconds_so_far(fitted) if _is_search(fitted) else (np.nan,),
    }


def _keeping_groups(splitter: Any, X: Any, y: Any, groups: Any, whose: str) -> Any:
    if groups is None:
        return splitter
    if grouped := GROUPED.get(type(splitter)):
        return grouped(
            splitter.n_splits, shuffle=splitter.shuffle, random_state=splitter.random_state
        )
    labels = pd.factorize(np.asarray(groups))[0]
    if any(
        np.isin(labels[test], labels[train]).any() for train, test in splitter.split(X, y, groups)
    ):
        raise ValueError(
            f"{whose} puts rows of one group on both sides of a split, which leaks. Use a splitter "
            "that keeps groups whole, such as GroupKFold."
        )
    return splitter


def _prepared(name: str, tuner: Any, seed: int, repeat: int, X: Any, y: Any, groups: Any) -> Any:
    tuner = clone(tuner)
    params = tuner.get_params()
    if "random_state" in params:
        own = params["random_state"]
        tuner.set_params(random_state=(own if isinstance(own, Integral) else seed) + repeat)
    if groups is None:
        return tuner
    if inner := [path for path in _searches_in(tuner) if path]:
        raise ValueError(
            f"The groups cannot reach the search {inner[0]!r} inside {name!r}, so it would leak "
            "them. Put the pipeline inside the search instead."
        )
    if _is_search(tuner):
        splitter = check_cv(params["cv"])
        tuner.set_params(cv=_keeping_groups(splitter, X, y, groups, f"The cv of {name!r}"))
    return tuner


def _best_so_far(search: Any) -> tuple[float, ...]:
    results = search.cv_results_
    keys = [key for key in results if key.startswith("mean_test_")]
    key = f"mean_test_{search.refit}" if f"mean_test_{search.refit}" in keys else keys[0]
    scores = np.asarray(results[key], dtype=float)
    resources = np.asarray(results.get("n_resources", 0))
    return tuple(
        np.fmax.accumulate(np.where(resources == resources.max(), scores, np.nan)).tolist()
    )


def _seconds_so_far(search: Any) -> tuple[float, ...]:
    results = search.cv_results_
    seconds = np.add(results["mean_fit_time"], results["mean_score_time"])
    return tuple(np.cumsum(seconds * results.get("n_splits_run", search.n_splits_)).tolist())


def summarize_comparison(table: pd.DataFrame, confidence: float = 0.95) -> pd.DataFrame:
    """One row a tuner of `compare_tuners`'s table, best first, with intervals.

    ``low`` and ``high`` bound the mean outer score. ``gap`` is its paired difference from the best
    tuner's, between ``gap_low`` and ``gap_high``. Folds share training data, so the intervals are
    widened as in Nadeau and Bengio's corrected t-test.
    """
    scores = table.pivot(index=["repeat", "fold"], columns="tuner", values="outer_score")
    gaps = scores.sub(scores[scores.mean().idxmax()], axis=0)
    overlap = 1 / max(table["fold"].nunique() - 1, 1)
    factor = stats.t.ppf((1 + confidence) / 2, len(scores) - 1) * np.sqrt(1 / len(scores) + overlap)
    summary = pd.DataFrame(
        {
            "outer_score": scores.mean(),
            "low": scores.mean() - factor * scores.std(),
            "high": scores.mean() + factor * scores.std(),
            "gap": gaps.mean(),
            "gap_low": gaps.mean() - factor * gaps.std(),
            "gap_high": gaps.mean() + factor * gaps.std(),
        }
    )
    costs = table.groupby("tuner")[["inner_score", "evaluations", "seconds"]].mean()
    label = table["scoring"].iloc[0] if "scoring" in table else None
    return (
        summary.join(costs).sort_values("outer_score", ascending=False).rename_axis(columns=label)
    )
