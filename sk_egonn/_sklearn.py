"""The private parts of scikit-learn that we build on. No other module imports them."""

import copy
from typing import Any

from sklearn.base import _clone_parametrized
from sklearn.base import _fit_context as fit_context
from sklearn.metrics._scorer import _BaseScorer as Scorer
from sklearn.model_selection._search import BaseSearchCV
from sklearn.model_selection._validation import _fit_and_score as fit_and_score
from sklearn.model_selection._validation import _insert_error_scores as insert_error_scores
from sklearn.model_selection._validation import _score as score_estimator
from sklearn.model_selection._validation import (
    _warn_or_raise_about_fit_failures as warn_or_raise_about_fit_failures,
)
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions, validate_params
from sklearn.utils.metaestimators import _safe_split as safe_split
from sklearn.utils.validation import _check_method_params as check_method_params
from sklearn.utils.validation import _check_sample_weight as check_sample_weight
from sklearn.utils.validation import _num_samples as num_samples

__all__ = [
    "BaseSearchCV",
    "HasMethods",
    "Interval",
    "Scorer",
    "StrOptions",
    "check_method_params",
    "check_sample_weight",
    "clone_keeping",
    "fit_and_score",
    "fit_context",
    "insert_error_scores",
    "num_samples",
    "safe_split",
    "score_estimator",
    "validate_params",
    "warn_or_raise_about_fit_failures",
]


class Unscored(float):
    """As an ``error_score``, it tells a scorer that raised from one that gave NaN."""


def has_callbacks(estimator: Any) -> bool:
    return bool(getattr(estimator, "_skl_callbacks", None))


def scorer_name(scoring: Any) -> str:
    """Of one scorer, as scikit-learn names its own. An estimator's own method is "score"."""
    if isinstance(scoring, str):
        return scoring
    name = getattr(getattr(scoring, "_score_func", scoring), "__name__", "")
    if not name.isidentifier():
        return "score"
    return f"neg_{name}" if getattr(scoring, "_sign", 1) < 0 else name


def clone_keeping(estimator: Any, name: str) -> Any:
    """A clone that shares one parameter, whose fitted estimators `clone` would empty."""
    bare = copy.copy(estimator)
    setattr(bare, name, None)
    twin = _clone_parametrized(bare)
    setattr(twin, name, getattr(estimator, name))
    return twin
