"""Any finished run as a table in the form of ``history_``: ours, a search or an Optuna study.

The other libraries' objects are known by their attributes, so that none has to be imported.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._types import Array
from ..study.labelling import with_directions
from ..study.trial import State

TIMES = ("fit_time", "score_time")


def run_table(run: Any) -> pd.DataFrame:
    if isinstance(run, pd.DataFrame):
        return run
    if is_search(run):
        return search_table(run)
    if hasattr(type(run), "study_"):
        return run.history_
    if hasattr(run, "get_trials"):
        return _study_table(run)
    raise TypeError(
        f"it is a {type(run).__name__}; give a DataFrame, one of our optimisers, a fitted search "
        "or an Optuna study."
    )


def unnamed_objectives(count: int) -> list[str]:
    """What Optuna's own table calls them."""
    return ["value"] if count == 1 else [f"values_{i}" for i in range(count)]


def _study_table(study: Any) -> pd.DataFrame:
    """The trials that completed or failed, with their constraints and other numeric outputs."""
    names, rows = study.metric_names or unnamed_objectives(len(study.directions)), {}
    for trial in study.get_trials(deepcopy=False):
        if trial.state.name in ("COMPLETE", "FAIL") and trial.params:
            outputs = {k: x for k, x in trial.user_attrs.items() if isinstance(x, int | float)}
            outputs |= trial.constraints
            outputs["feasible"] = all(excess <= 0 for excess in trial.constraints.values())
            values = zip(names, trial.values or [np.nan] * len(names), strict=True)
            rows[trial.number] = outputs | trial.params | dict(values)
    if not rows:
        raise ValueError("The study has no finished trials; leave it out.")
    table = pd.DataFrame(list(rows.values()), list(rows), dtype=object)
    directions = (direction.name.lower() for direction in study.directions)
    return with_directions(table, dict(zip(names, directions, strict=True)))


def is_search(run: object) -> bool:
    return hasattr(run, "refit") and not isinstance(run, pd.DataFrame)


def search_table(search: Any, followed: object = None) -> pd.DataFrame:
    """A column for each score and time. "value" is the score `followed`, or the search's own."""
    check_is_fitted(search, "cv_results_")
    results = search.cv_results_
    scores = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
    own = search.scoring if isinstance(search.scoring, str) else None
    followed = next(name for name in [followed, search.refit, *scores] if name in scores)

    outcomes = pd.DataFrame({name: results[f"mean_test_{name}"] for name in scores})
    outcomes["value"] = outcomes[followed]
    if own:
        outcomes[own] = outcomes[followed]
    for name in TIMES:
        outcomes[name] = results[f"mean_{name}"]
    outcomes.loc[_crashed(_fold_scores(results, followed), search.error_score)] = np.nan
    if "n_resources" in results:  # scores compare within a size only
        sizes = np.asarray(results["n_resources"])
        outcomes["value"] = outcomes["value"].groupby(sizes).rank(pct=True)

    table = pd.DataFrame(list(results["params"]), dtype=object).assign(**outcomes)
    table["status"] = np.where(outcomes[followed].isna(), State.FAILED, State.OK)
    table["feasible"] = results.get("feasible", True)
    table = table[~np.asarray(results.get("pruned", np.zeros(len(table), dtype=bool)))]
    return with_directions(table, {"value": "maximize"})


def _fold_scores(results: Mapping[str, Sequence[float]], name: object) -> Array:
    """(n_candidates, n_folds)"""
    pattern = rf"split\d+_test_{re.escape(str(name))}"
    return np.transpose([results[key] for key in results if re.fullmatch(pattern, key)])


def _crashed(fold_scores: Array, error_score: float | str) -> Array:
    """The candidates with a fold whose score only stands in for an error.

    Where every candidate has such a fold, that score is also a real one, as 0 is for the accuracy
    on one sample. Then it takes all of a candidate's folds.
    """
    stands_in = fold_scores == (np.nan if error_score == "raise" else error_score)
    in_some = stands_in.any(axis=1)
    return stands_in.all(axis=1) if in_some.all() else in_some
