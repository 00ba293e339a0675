"""The Gaussian process that both papers use as a surrogate or a baseline."""

from collections.abc import Callable
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import optimize
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from .._sklearn import Interval
from .._types import Array, Posterior
from ..networks.data import counted, training_data
from ..networks.gaussian import GaussianMixin
from ..networks.scaling import Scaling

MAX_SAMPLES = 10_000  # whose covariance takes 800 MB
MAX_TUNED = 300  # samples on which the hyperparameters are fitted
LENGTH_SCALE = 0.6  # times sqrt(dimensions), the prior's median length scale on inputs in [-1, 1]
# The noise variance from which the fit starts: low up to FEW_SAMPLES, and high beyond.
LOW_NOISE, HIGH_NOISE, FEW_SAMPLES = 1e-3, 0.3, 40
# The standard deviations of the log-normal priors, which keep a fit to few samples off the bounds.
PRIOR_SD, NOISE_PRIOR_SD = 1.5, 4.0
ALL_NOISE = 0.7  # a fit that takes this share of the variance for noise is started again


class _WeightedNoise(kernels.WhiteKernel):
    """A sample's weight divides its noise."""

    def __init__(self, noise_level: float, noise_level_bounds: Any, weights: Array) -> None:
        super().__init__(noise_level, noise_level_bounds)
        self.weights = weights

    def __call__(self, X: Array, Y: Array | None = None, eval_gradient: bool = False) -> Any:
        parts = super().__call__(X, Y, eval_gradient)
        if Y is not None or len(X) != len(self.weights):
            return parts
        return (
            (parts[0] / self.weights, parts[1] / self.weights[:, None])
            if eval_gradient
            else parts / self.weights
        )


class Kriging(GaussianMixin, RegressorMixin, BaseEstimator):
    """scikit-learn's Gaussian process, with priors, on data in any units.

    It fits its hyperparameters on 300 samples, and predicts from all, up to 10,000.

    Parameters
    ----------
    smoothness : float, default=2.5
        Of the Matérn kernel; ``inf`` is the RBF kernel.

    Attributes
    ----------
    process_ : GaussianProcessRegressor
        On inputs in [-1, 1] and standardised targets.
    noise_std_ : float
        The part of the targets that it does not explain, in their units.

    Examples
    --------
    >>> model = Kriging().fit([[0], [100], [200], [300]], [5, 6, 7, 8])
    >>> model.predict([[150]]).round(1).tolist()
    [6.5]
    """

    _parameter_constraints = {"smoothness": [Interval(Real, 0, np.inf, closed="right")]}

    def __init__(self, smoothness: float = 2.5) -> None:
        self.smoothness = smoothness

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A sample's weight counts as that many copies of it."""
        self._validate_params()
        X, y, weights = counted(*training_data(self, X, y, sample_weight, reset=True))
        if len(y) > MAX_SAMPLES:
            raise ValueError(
                f"Kriging takes {MAX_SAMPLES} samples and got {len(y)}; its cost is cubic. "
                "FourierNetRegressor's is linear."
            )
        self._inputs, self._targets = Scaling.to_box(X), Scaling.standard(y)
        X, y, wide = self._inputs.apply(X), self._targets.apply(y), (1e-30, 1e30)
        tuned = np.linspace(0, len(y) - 1, min(len(y), MAX_TUNED)).astype(int)
        lengths = np.full(X.shape[1], LENGTH_SCALE * np.sqrt(X.shape[1]))
        noise = _WeightedNoise(
            HIGH_NOISE if len(y) > FEW_SAMPLES else LOW_NOISE, wide, weights[tuned]
        )
        kernel = (
            kernels.ConstantKernel(1, wide) * kernels.Matern(lengths, wide, self.smoothness) + noise
        )
        self.process_ = GaussianProcessRegressor(kernel, optimizer=_maximum_a_posteriori).fit(
            X[tuned], y[tuned]
        )
        if len(tuned) < len(y):
            kernel = self.process_.kernel_.set_params(k2__weights=weights)
            self.process_ = GaussianProcessRegressor(kernel, optimizer=None).fit(X, y)
        self.process_.kernel_.k2.weights = np.empty(0)  # a new observation has the weight 1
        return self

    @property
    def noise_std_(self) -> float:
        return float(np.sqrt(self.process_.kernel_.k2.noise_level) * self._targets.unit)

    def posterior(self, X: Array) -> Posterior:
        """The posterior of the noise-free function."""
        (mean, std), noise = self._mean_and_std(X), self.noise_std_
        return Posterior(mean, std * np.sqrt(np.maximum(1 - (noise / std) ** 2, 1e-12)))

    def _mean(self, X: Array) -> Array:
        return self._targets.undo(self.process_.predict(self._inputs.apply(X)))

    def _mean_and_std(self, X: Array) -> tuple[Array, Array]:
        mean, std = self.process_.predict(self._inputs.apply(X), return_std=True)
        return self._targets.undo(mean), std * self._targets.unit

    def _covariance(self, X: Array) -> Array:
        return (
            self.process_.predict(self._inputs.apply(X), return_cov=True)[1] * self._targets.unit**2
        )


def _maximum_a_posteriori(
    cost: Callable[[Array], Any], start: Array, bounds: Array
) -> tuple[Array, float]:
    """Minimise the negative log likelihood `cost` plus the priors, over log hyperparameters."""
    centre = np.append(start[:-1], np.log(LOW_NOISE))
    deviation = np.append(np.full(len(start) - 1, PRIOR_SD), NOISE_PRIOR_SD)

    def with_prior(theta: Array) -> tuple[float, Array]:
        (value, gradient), z = cost(theta), (theta - centre) / deviation
        return value + z @ z / 2, gradient + z / deviation

    def descend(theta: Array) -> optimize.OptimizeResult:
        box = optimize.Bounds(centre - 3 * deviation, centre + 3 * deviation)
        return optimize.minimize(
            with_prior, theta, jac=True, bounds=box, options={"maxfun": 25, "ftol": 1e-4}
        )

    found = descend(start)
    if np.exp(found.x[-1]) > ALL_NOISE:  # the function may instead vary on a shorter length scale
        finer = centre - np.r_[0, 2 * deviation[1:-1], 0]
        found = min(found, descend(finer), key=lambda end: end.fun)
    return found.x, found.fun
