"""The Gaussian process that both papers use as a guide or a yardstick."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import optimize
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from .._types import Array

MAX_SAMPLES = 300


class Kriging(RegressorMixin, BaseEstimator):
    """scikit-learn's, on unit inputs and standard targets. Smoothness ``inf`` is the RBF kernel.

    Its cost is cubic, so past `MAX_SAMPLES` it sees the best and the latest samples only.
    """

    def __init__(self, smoothness: float = 2.5) -> None:
        self.smoothness = smoothness

    def fit(self, X: Array, y: Array) -> Self:
        rows = np.arange(len(y))
        if len(y) > MAX_SAMPLES:
            rows = np.union1d(np.argsort(y)[: MAX_SAMPLES // 2], rows[-MAX_SAMPLES // 2 :])
        wide, scales = (1e-30, 1e30), np.full(X.shape[1], 0.3 * np.sqrt(X.shape[1]))
        shape = kernels.Matern(scales, wide, self.smoothness)
        kernel = kernels.ConstantKernel(1, wide) * shape + kernels.WhiteKernel(1e-3, wide)
        self.process_ = GaussianProcessRegressor(kernel, optimizer=_most_probable)
        self.process_.fit(X[rows], y[rows])
        return self

    def predict(self, X: Array, return_std: bool = False) -> Any:
        return self.process_.predict(X, return_std=return_std)


def _most_probable(
    cost: Callable[[Array], Any], start: Array, bounds: Array
) -> tuple[Array, float]:
    """A prior around the start keeps the few-sample optimum off the bounds."""
    deviation = np.append(np.full(len(start) - 1, 1.5), 4)

    def with_prior(theta: Array) -> tuple[float, Array]:
        (value, gradient), z = cost(theta), (theta - start) / deviation
        return value + z @ z / 2, gradient + z / deviation

    box = optimize.Bounds(start - 3 * deviation, start + 3 * deviation)
    options = {"maxfun": 25, "ftol": 1e-4}
    found = optimize.minimize(with_prior, start, jac=True, bounds=box, options=options)
    return found.x, found.fun
