"""The known estimator inside a pipeline or a wrapper, and the data as it arrives there."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from .._sklearn import num_samples
from .families import FAMILIES, Family, recognise
from .settings import Settings
from .shape import Shape

WRAPPED = ("estimator", "regressor", "classifier")  # what a wrapper calls the estimator in it
SAMPLE_ROWS = 1000  # enough to show the data's scale, and what a pipeline's steps make of it


class Located(NamedTuple):
    family: Family
    settings: Settings
    estimator: BaseEstimator
    prefix: str  # of its parameters' names in the whole
    wrappers: list[BaseEstimator]  # from the outside in


def _layers(estimator: object) -> Iterator[tuple[str, BaseEstimator]]:
    """The estimator, the one in it, and so on, each with the prefix of its parameters."""
    prefix = ""
    while hasattr(estimator, "get_params") and not isinstance(estimator, type):
        yield prefix, estimator
        if isinstance(estimator, Pipeline):
            inner = estimator.steps[-1:]
        else:
            own = estimator.get_params(deep=False)
            inner = [(name, own[name]) for name in WRAPPED if name in own]
        # A frozen estimator, for one, does not let the parameters inside it be set.
        if not inner or not any(n.startswith(f"{inner[0][0]}__") for n in estimator.get_params()):
            return
        name, estimator = inner[0]
        prefix += f"{name}__"


def _find(estimator: object) -> Located | None:
    wrappers: list[BaseEstimator] = []
    for prefix, layer in _layers(estimator):
        if known := recognise(layer):
            return Located(*known, layer, prefix, wrappers)
        wrappers.append(layer)
    return None


def knows(estimator: object) -> bool:
    """Whether `Experience` takes this estimator."""
    return _find(estimator) is not None


def locate(estimator: object) -> Located:
    if found := _find(estimator):
        return found
    if isinstance(estimator, type):
        raise ValueError(f"Give an estimator and not its class: {estimator.__name__}().")
    innermost = [estimator, *(layer for _, layer in _layers(estimator))][-1]
    known = ", ".join(name for family in FAMILIES for name in family.classes)
    raise ValueError(
        f"There is no built-in space or experience for {type(innermost).__name__}, so give a space "
        "of your own. These are known, also as the last step of a pipeline or inside a wrapper: "
        f"{known}."
    )


def wrappers_of(estimator: object, prefix: str) -> list[BaseEstimator] | None:
    """Those round the part whose parameters have this prefix; None if it is no final step."""
    layers = dict(_layers(estimator))
    return list(layers.values())[: list(layers).index(prefix)] if prefix in layers else None


def shape_inside(
    wrappers: list[BaseEstimator], X: ArrayLike | None, y: ArrayLike | None, classifies: bool
) -> Shape:
    """Copies of the steps before the estimator are fitted on a sample, and then thrown away."""
    if X is not None and y is not None and num_samples(X) != num_samples(y):
        raise ValueError(f"X has {num_samples(X)} rows, but y has {num_samples(y)}.")
    rows = np.nan if X is None else num_samples(X)
    X, y = _sample(X), _sample(y)
    with warnings.catch_warnings(action="ignore"):  # the real fit will say what is wrong
        for wrapper in wrappers:
            try:
                X, y = _passed_on(wrapper, X, y)
            except Exception:  # a step may need more rows, or fit parameters
                X = None
        return Shape.of(X, y, classifies)._replace(rows=rows or np.nan)


def _sample(data: ArrayLike | None) -> ArrayLike | None:
    if data is None or num_samples(data) <= SAMPLE_ROWS:
        return data
    rows = np.random.default_rng(0).choice(num_samples(data), SAMPLE_ROWS, replace=False)
    return _safe_indexing(data.tocsr() if hasattr(data, "tocsr") else data, np.sort(rows))


def _passed_on(
    wrapper: BaseEstimator, X: ArrayLike | None, y: ArrayLike | None
) -> tuple[ArrayLike | None, ArrayLike | None]:
    if isinstance(wrapper, Pipeline) and len(wrapper) > 1 and X is not None:
        return clone(wrapper[:-1]).set_params(memory=None, verbose=False).fit_transform(X, y), y
    if isinstance(wrapper, TransformedTargetRegressor) and y is not None:
        columns = np.asarray(y, dtype=float).reshape(num_samples(y), -1)
        if wrapper.transformer is not None:
            return X, clone(wrapper.transformer).fit_transform(columns)
        return X, wrapper.func(columns) if wrapper.func else y
    return X, y
