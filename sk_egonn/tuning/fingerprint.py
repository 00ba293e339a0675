"""What a search depends on, in a form that survives pickling, so a warm start can check it."""

import inspect
from collections.abc import Mapping
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse

from ..space.labels import describe


def of_data(data: Any) -> str:
    """Equal contents give equal text, however they lie in memory."""
    if isinstance(data, Mapping):
        data = [(key, of_data(data[key])) for key in sorted(data)]
    elif isinstance(data, pd.DataFrame):
        data = [(label, of_data(column)) for label, column in data.items()]
    elif sparse.issparse(data):
        rows = data.tocsr().sorted_indices()
        data = rows.shape, rows.data, rows.indices, rows.indptr
    elif hasattr(data, "__array__"):
        data = np.ascontiguousarray(data)
    return str(joblib.hash(data))


def of_fit_params(params: Any) -> object:
    """Of an object that is no data, such as a callback, only the kind counts: it keeps state."""
    if isinstance(params, Mapping):
        return {str(key): of_fit_params(value) for key, value in params.items()}
    if isinstance(params, list | tuple) and not all(map(np.isscalar, params)):
        return list(map(of_fit_params, params))
    if isinstance(params, list | tuple | None) or np.isscalar(params) or hasattr(params, "shape"):
        return of_data(params)
    return getattr(params, "__qualname__", type(params).__qualname__)


def of_scoring(scoring: Any) -> tuple[str, list[Any]]:
    """Functions are kept, since two lambdas have one description."""
    scorers = scoring.values() if isinstance(scoring, Mapping) else [scoring]
    return describe(scoring), [scorer for scorer in scorers if inspect.isfunction(scorer)]


def of_folds(cv: Any, folds: list[Any]) -> str:
    """A splitter counts by its settings, so that an unseeded one goes on with its first folds."""
    if cv is None or isinstance(cv, int):
        return repr(cv)
    return type(cv).__name__ + describe(vars(cv)) if hasattr(cv, "split") else of_data(folds)
