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
