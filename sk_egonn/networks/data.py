"""How every regressor here takes its data."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from .._threads import one_thread
from .._types import Array, Posterior

SAMPLES_A_PASS = 4096  # bounds the memory that a pass through a network needs


def training_data(estimator: Any, X: Any, y: Any, reset: bool) -> tuple[Array, Array]:
    if not reset and _is_clean(estimator, X, y):  # the full check costs as much as a small fit
        return X, y.copy()
    X, y = validate_data(estimator, X, y, dtype=float, y_numeric=True, reset=reset)
    return X, y.astype(float)


def _is_clean(estimator: Any, X: Any, y: Any) -> bool:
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
