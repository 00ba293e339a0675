"""What the well-known libraries' parameters mean, where `get_params` does not say."""

import difflib
import math
from numbers import Integral
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from ..space.labels import is_number

# XGBoost's estimators report None for these. From "XGBoost Parameters" in its manual.
XGBOOST_DEFAULTS: dict[str, object] = {
    "n_estimators": 100,
    "booster": "gbtree",
    "tree_method": "hist",
    "grow_policy": "depthwise",
    "sampling_method": "uniform",
    "learning_rate": 0.3,
    "gamma": 0,
    "max_depth": 6,
    "max_leaves": 0,
    "max_bin": 256,
    "min_child_weight": 1,
    "max_delta_step": 0,
    "subsample": 1,
    "colsample_bytree": 1,
    "colsample_bylevel": 1,
    "colsample_bynode": 1,
    "reg_alpha": 0,
    "reg_lambda": 1,
    "scale_pos_weight": 1,
    "num_parallel_tree": 1,
    "max_cat_to_onehot": 4,
    "max_cat_threshold": 64,
    # They take the others as keywords, and do not list them.
    "rate_drop": 0,
    "skip_drop": 0,
    "one_drop": 0,
    "sample_type": "uniform",
    "normalize_type": "tree",
    "tweedie_variance_power": 1.5,
    "huber_slope": 1,
    "aft_loss_distribution": "normal",
    "aft_loss_distribution_scale": 1,
    "lambdarank_pair_method": "topk",
    "lambdarank_num_pair_per_sample": None,
    "lambdarank_unbiased": False,
    "lambdarank_bias_norm": None,
    "lambdarank_normalization": True,
    "ndcg_exp_gain": True,
    "quantile_alpha": None,
    "updater": None,
    "feature_selector": "cyclic",
    "top_k": 0,
}
# LightGBM's estimators take these as keywords, and do not list them. From its "Parameters" page.
LIGHTGBM_DEFAULTS: dict[str, object] = {
    "extra_trees": False,
    "linear_tree": False,
    "is_unbalance": False,
    "max_bin": 255,
    "min_data_in_bin": 3,
    "feature_fraction_bynode": 1,
    "max_delta_step": 0,
    "path_smooth": 0,
    "scale_pos_weight": 1,
    "drop_rate": 0.1,
    "skip_drop": 0.5,
    "cat_l2": 10,
    "cat_smooth": 10,
    "max_cat_threshold": 32,
    "min_data_per_group": 100,
}
XGBOOST_ALIASES = [
    ["learning_rate", "eta"],
    ["gamma", "min_split_loss"],
    ["reg_alpha", "alpha"],
    ["reg_lambda", "lambda"],
]
SKLEARN_TREES = ("sklearn.tree", "sklearn.ensemble")
# scikit-learn reads an integer as a count, and a float as a share of this axis of the data.
COUNT_OR_SHARE = {
    "max_features": 1,
    "max_samples": 0,
    "min_samples_leaf": 0,
    "min_samples_split": 0,
}


class Measurable(Protocol):
    """What an estimator will be fitted on, for the settings that depend on it."""

    @property
    def is_direct(self) -> bool: ...

    def size(self, axis: int) -> float: ...

    def variance(self) -> float: ...


class Data(NamedTuple):
    """The table that a search is given."""

    X: Any
    is_direct: bool  # False inside a pipeline, whose steps may scale the columns or add to them

    def size(self, axis: int) -> float:
        shape = getattr(self.X, "shape", None) or np.asarray(self.X, dtype=object).shape
        return shape[axis] if axis < len(shape) and shape[axis] else math.nan

    def variance(self) -> float:
        """A pipeline is taken to standardise."""
        if not self.is_direct:
            return 1.0
        if hasattr(self.X, "multiply") and hasattr(self.X, "nnz"):
            return float(self.X.multiply(self.X).mean() - self.X.mean() ** 2)
        try:
            return float(np.var(np.asarray(self.X, dtype=float)))
        except (TypeError, ValueError):  # the fit will say what is wrong with it
            return math.nan


def is_from(estimator: object, *packages: str) -> bool:
    return any(kind.__module__.startswith(packages) for kind in type(estimator).__mro__)


def has_usual_score(estimator: Any) -> bool:
    """Whether its own `score` is one of scikit-learn's, which end at 1."""
    if isinstance(estimator, Pipeline):
        return has_usual_score(estimator[-1])
    is_supervised = is_classifier(estimator) or is_regressor(estimator)
    return is_supervised and estimator.score.__module__.startswith("sklearn.")


def silenced(estimator: Any) -> Any:
    """A clone in which LightGBM, unless its verbosity is set, prints no line for every round."""
    estimator = clone(estimator)
    parts = [estimator, *estimator.get_params().values()]
    for part in (part for part in parts if is_from(part, "lightgbm.sklearn")):
        if not part.get_params().keys() & set(aliases(part, "verbose")):
            part.set_params(verbose=-1)
    return estimator


def all_spellings(estimator: Any) -> list[list[str]]:
    """The names of each of the parameters that a library takes beside those in `get_params`."""
    if is_from(estimator, "lightgbm"):
        from lightgbm.basic import _ConfigAliases

        return list(_ConfigAliases._get_all_param_aliases().values())
    if is_from(estimator, "xgboost"):
        return [*XGBOOST_ALIASES, *([name] for name in XGBOOST_DEFAULTS)]
    return []


def check_known(estimator: Any, name: str, path: str) -> None:
    """LightGBM and XGBoost accept any name and ignore it, so a search would vary nothing.

    Another library with a `set_params` of its own, as skorch has, is left to judge for itself.
    """
    known = list(estimator.get_params(deep=False))
    if name in known:
        return
    spellings = all_spellings(estimator)
    known += [spelling for names in spellings for spelling in names]
    is_strict = getattr(type(estimator), "set_params", None) is BaseEstimator.set_params
    if name in known or not (spellings or is_strict):
        return
    close = difflib.get_close_matches(name, known, 1)
    advice = f"Did you mean {close[0]!r}?" if close else "See its get_params()."
    if spellings:
        advice += " If the name is right, set it on the estimator too."
    raise ValueError(
        f"Invalid parameter {path!r} in the space: {type(estimator).__name__} has no {name!r}. "
        + advice
    )


def aliases(estimator: Any, name: str) -> list[str]:
    """The name, and then all its spellings."""
    return [name, *next((names for names in all_spellings(estimator) if name in names), [])]


def setting(estimator: Any, name: str) -> object:
    """The value that it will use, under any spelling of the name; NaN if there is no telling."""
    own = estimator.get_params(deep=False)
    names = aliases(estimator, name)
    values = [own[spelling] for spelling in names if spelling in own]
    if is_from(estimator, "lightgbm"):
        values += [LIGHTGBM_DEFAULTS[x] for x in names if x in LIGHTGBM_DEFAULTS]
    if is_from(estimator, "xgboost"):
        values += [XGBOOST_DEFAULTS.get(spelling) for spelling in names]
        values = [value for value in values if value is not None]
    return values[0] if values else math.nan


def is_count_or_share(estimator: Any, name: str) -> bool:
    return name in COUNT_OR_SHARE and is_from(estimator, *SKLEARN_TREES)


def magnitude(estimator: Any, name: str, value: Any, data: Measurable) -> float:
    """A setting as a number that compares with its others: infinite for "no limit", a count for a
    share of the data, and NaN for what is no amount at all."""
    if is_count_or_share(estimator, name):
        return _count(name, value, data)
    if name in ("max_depth", "max_leaf_nodes", "max_leaves"):
        is_unlimited = is_number(value) and value <= 0
        if is_unlimited or (value is None and is_from(estimator, *SKLEARN_TREES)):
            return math.inf
    if name == "gamma" and is_from(estimator, "sklearn.svm") and isinstance(value, str):
        return 1 / (data.size(1) * ((data.variance() or 1) if value == "scale" else 1))
    return float(value) if is_number(value) else math.nan


def _count(name: str, value: Any, data: Measurable) -> float:
    axis = COUNT_OR_SHARE[name]
    if isinstance(value, Integral):
        return float(value)
    if value is None or (is_number(value) and value == 1):
        return data.size(axis) if axis == 0 or data.is_direct else math.inf
    if is_number(value):
        return float(value * data.size(axis))
    counts = {"sqrt": math.sqrt(data.size(axis)), "log2": math.log2(data.size(axis))}
    return float(np.floor(counts.get(str(value), math.nan)))
