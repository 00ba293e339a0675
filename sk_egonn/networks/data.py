"""How every regressor here takes its data."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .._sklearn import check_sample_weight
from .._threads import one_thread
from .._types import Array, Posterior

SAMPLES_A_PASS = 4096  # bounds the memory that a pass through a network needs


def training_data(
    estimator: BaseEstimator, X: Any, y: Any, weights: Any, reset: bool
) -> tuple[Array, Array, Array]:
    """Checked, as floats, and without the rows that have no weight."""
    if reset or not _is_clean(estimator, X, y):  # the full check costs as much as a small fit
        X, y = validate_data(estimator, X, y, dtype=float, y_numeric=True, reset=reset)
    if weights is None:
        return X, y.astype(float), np.ones(len(y))
    weights = check_sample_weight(weights, X, dtype=np.float64, ensure_non_negative=True)
    return X[weights > 0], y[weights > 0].astype(float), weights[weights > 0]


def counted(X: Array, y: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The distinct samples in a canonical order, each with the total weight of its copies."""
    _, first, places = np.unique(np.c_[point_numbers(X), y], True, True, axis=0)
    return X[first], y[first], np.bincount(places.ravel(), weights)


def _is_clean(estimator: BaseEstimator, X: Any, y: Any) -> bool:
    return (
        all(type(a) is np.ndarray and a.dtype == float and np.isfinite(a).all() for a in (X, y))
        and X.shape == (*y.shape, estimator.n_features_in_)
        and len(y) > 0
    )


def in_passes(posterior: Callable[[Array], Posterior], X: Array) -> Array:
    """The means and the deviations, as two rows."""
    starts = range(0, len(X), SAMPLES_A_PASS)
    with one_thread():
        return np.hstack([posterior(X[i : i + SAMPLES_A_PASS])[:2] for i in starts])


def point_numbers(X: Array) -> Array:
    """(n,): equal for equal rows, from 0, and independent of the rows' order."""
    keys = np.einsum("ij,j->i", X, np.random.default_rng(0).random(X.shape[1]))
    return np.unique(keys, return_inverse=True)[1]


def canonical_order(X: Array, y: Array) -> Array:
    """An order of the rows that does not depend on the one that they came in."""
    return np.lexsort((y, point_numbers(X)))


def spread_sample(X: Array, y: Array, count: int) -> Array:
    """At most `count` rows, the same in whatever order they came."""
    if len(y) <= count:
        return np.arange(len(y))
    return canonical_order(X, y)[np.linspace(0, len(y) - 1, count).astype(int)]
