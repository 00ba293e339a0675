"""Nested cross-validation of several tuners on the same outer folds."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedKFold,
    check_cv,
    cross_validate,
)
from sklearn.utils import check_scalar

from .._types import Seed, draw_seed


def compare_tuners(
    tuners: Mapping[str, Any],
    X: Any,
    y: Any = None,
    *,
    cv: Any = 5,
    scoring: Any = None,
    groups: Any = None,
    n_repeats: int = 1,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Tune on each outer training fold, and score the chosen model on the fold held out.

    Parameters
    ----------
    tuners : dict of search estimators by name
        Ours or any other library's, with ``refit`` on.
    X, y : array-like
    cv : int, splitter or iterable of splits, default=5
        The outer folds. An integer shuffles anew for each repeat.
    scoring : str or callable, optional
        The one outer scorer; by default the ``score`` method of the first tuner's estimator.
    groups : array-like, optional
        Kept whole in the outer and the inner splits; an integer ``cv`` becomes ``GroupKFold``.
    n_repeats : int, default=1
        Each repeat gives the tuners another ``random_state``.
    n_jobs : int, optional
        Outer folds at a time.
    random_state : int, default=0

    Returns
    -------
    DataFrame
        One row a tuner, repeat and fold, with the columns tuner, repeat, fold, outer_score,
        inner_score, evaluations, seconds and best_so_far (the inner score after each candidate).
    """
    check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
    if not tuners:
        raise ValueError("tuners is empty; give a dict of search estimators by name.")
    first = next(iter(tuners.values())).estimator
    scorer, seed, rows = check_scoring(first, scoring), draw_seed(random_state), []
    splitter = check_cv(cv, y, classifier=is_classifier(first))
    for repeat in range(n_repeats):
        if cv is None or isinstance(cv, Integral):
            kind = StratifiedKFold if isinstance(splitter, StratifiedKFold) else KFold
            kind = kind if groups is None else GroupKFold
            splitter = kind(splitter.n_splits, shuffle=True, random_state=seed + repeat)
        folds = list(splitter.split(X, y, groups))
        for name, tuner in tuners.items():
            outcome = cross_validate(
                _prepared(tuner, seed, repeat, groups is not None),
                X,
                y,
                cv=folds,
                scoring=lambda search, *data: scorer(search.best_estimator_, *data),
                params=None if groups is None else {"groups": groups},
                n_jobs=n_jobs,
                return_estimator=True,
                error_score="raise",
            )
            for fold, search in enumerate(outcome["estimator"]):
                curve = _best_so_far(search)
                rows.append(
                    {
                        "tuner": name,
                        "repeat": repeat,
                        "fold": fold,
                        "outer_score": outcome["test_score"][fold],
                        "inner_score": getattr(search, "best_score_", curve[-1]),
                        "evaluations": len(curve),
                        "seconds": outcome["fit_time"][fold],
                        "best_so_far": curve,
                    }
                )
    return pd.DataFrame(rows)


def _prepared(tuner: Any, seed: int, repeat: int, grouped: bool) -> Any:
    tuner = clone(tuner)
    params = tuner.get_params(deep=False)
    if "random_state" in params:
        own = params["random_state"]
        tuner.set_params(random_state=(own if isinstance(own, Integral) else seed) + repeat)
    if grouped and (params["cv"] is None or isinstance(params["cv"], Integral)):
        tuner.set_params(cv=GroupKFold(params["cv"] or 5))
    return tuner


def _best_so_far(search: Any) -> tuple[float, ...]:
    results = search.cv_results_
    keys = [key for key in results if key.startswith("mean_test_")]
    key = f"mean_test_{search.refit}" if f"mean_test_{search.refit}" in keys else keys[0]
    return tuple(np.fmax.accumulate(np.asarray(results[key], dtype=float)).tolist())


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
    return summary.join(costs).sort_values("outer_score", ascending=False)
