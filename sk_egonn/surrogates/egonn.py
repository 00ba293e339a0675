"""EGONN: one regressor, NN_y, predicts the mean, and a second, NN_u, the standard deviation."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import has_fit_parameter

from .._sklearn import HasMethods
from .._types import Array, Blocks, Estimator, Posterior, Seed, draw_seed
from ..networks.data import in_passes, point_numbers, training_data
from ..networks.error_net import ErrorNetRegressor
from ..networks.evidence import MAX_DUAL_SAMPLES
from ..networks.fourier_regressor import FourierNetRegressor
from ..networks.gaussian import GaussianMixin
from . import capabilities as can
from .cross_validated import CrossValidated, Folds, refitted_error_ratios, split

# This share of the mean squared error is added to each squared error, to keep its log finite.
SQUARED_ERROR_FLOOR = 0.02
# Errors measured on few points understate those at new ones. This over the number of points is the
# widening that gave 95% intervals their nominal coverage on small data sets.
UNSEEN_ERRORS = 7


class EGONNRegressor(GaussianMixin, RegressorMixin, BaseEstimator):
    """One regressor for the mean, and a second, trained on its errors, for the spread.

    NN_u learns the log of NN_y's out-of-sample errors relative to a base spread, and scales that
    spread. The errors are cross-validated, and the base grows with the distance from the data. The
    default NN_y has a base of its own, and leave-one-out errors in closed form, which `update` and
    large data sets use.

    Parameters
    ----------
    nn_y : regressor, optional
        By default `FourierNetRegressor`.
    nn_u : regressor, optional
        By default a narrow sine layer with a strongly smoothed read-out.
    held_out : slice, optional
        The paper's form: these rows are the plan X_u, which NN_y never sees. NN_u fits NN_y's
        signed errors at all rows, and the spread is the size of its prediction.
    cv : int, splitter or list of splits, default=5
        The folds, where errors are cross-validated.
    device : str, optional
        Set on every part that has a device.
    random_state : int, RandomState or Generator, optional
        Seeds the folds, and every part that has no seed of its own.

    Attributes
    ----------
    nn_y_, nn_u_ : regressor

    Examples
    --------
    >>> from sklearn.svm import SVR
    >>> X = np.linspace(0, 6, 30)[:, None]
    >>> model = EGONNRegressor(nn_y=SVR(), random_state=0).fit(X, np.sin(X[:, 0]))
    >>> mean, (inside, outside) = model.predict([[3.0], [9.0]], return_std=True)
    >>> bool(outside > inside)
    True
    """

    _parameter_constraints = {
        "nn_y": [HasMethods(["fit", "predict"]), None],
        "nn_u": [HasMethods(["fit", "predict"]), None],
        "held_out": [slice, None],
        "cv": ["cv_object"],
        "random_state": ["random_state", np.random.Generator],
    }

    def __init__(
        self,
        nn_y: Any = None,
        nn_u: Any = None,
        *,
        held_out: slice | None = None,
        cv: Any = 5,
        device: str | None = None,
        random_state: Seed = None,
    ) -> None:
        self.nn_y = nn_y
        self.nn_u = nn_u
        self.held_out = held_out
        self.cv = cv
        self.device = device
        self.random_state = random_state

    def _new_parts(self) -> None:
        self._validate_params()
        self._seed = draw_seed(self.random_state)
        nn_y = FourierNetRegressor() if self.nn_y is None else self.nn_y
        nn_u = ErrorNetRegressor() if self.nn_u is None else self.nn_u
        self.nn_y_ = can.seeded_clone(nn_y, self._seed)
        self.nn_u_ = can.seeded_clone(nn_u, self._seed + 1)
        for part in (self.nn_y_, self.nn_u_) if self.device else ():
            part.set_params(**dict.fromkeys(can.params_named(part, "device"), self.device))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train both parts afresh. The weights go to NN_y."""
        self._new_parts()
        return self._train(X, y, sample_weight, full_fit=True)

    def update(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on this whole data set, quickly; each part warm-starts if it can."""
        if not hasattr(self, "nn_y_"):
            self._new_parts()
        return self._train(X, y, sample_weight, full_fit=False)

    def _train(self, X: Array, y: Array, sample_weight: Any, full_fit: bool) -> Self:
        X, y, weights = training_data(
            self, X, y, sample_weight, full_fit or not hasattr(self, "n_features_in_")
        )
        if sample_weight is not None and not has_fit_parameter(self.nn_y_, "sample_weight"):
            raise ValueError(
                f"nn_y takes no sample_weight, so leave that out; it is {self.nn_y_!r}."
            )
        seen = np.ones(len(y), dtype=bool)
        seen[self.held_out or slice(0)] = False
        if not seen.any():
            raise ValueError(f"held_out={self.held_out} leaves none of the {len(y)} rows for NN_y.")
        options = {} if sample_weight is None else {"sample_weight": weights[seen]}
        self.nn_y_ = can.refitted(self.nn_y_, X[seen], y[seen], **options)
        if self.held_out:
            self.nn_u_ = can.refitted(self.nn_u_, X, y - self.nn_y_.predict(X))
            return self
        kept = (
            np.ones(len(y), dtype=bool) if sample_weight is None else np.greater(sample_weight, 0)
        )
        folds = partial(split, self.cv, X, y, kept, self._seed)
        ratios = self._error_ratios(X, y, folds, full_fit and np.ptp(weights) == 0)
        logs = np.log(ratios**2 / (np.mean(ratios**2) or 1) + SQUARED_ERROR_FLOOR) / 2
        self.nn_u_ = can.refitted(self.nn_u_, X, logs - logs.mean())
        self._u_with_gradient = self.nn_u_ if isinstance(self.nn_u_, can.HasPosterior) else None
        factors = np.exp(in_passes(self._log_factor, X)[0])
        self._std_scale = float(np.sqrt(np.mean((ratios / factors) ** 2))) or 1.0
        if full_fit:  # NN_u and the scale were both fitted to these same few errors
            self._std_scale *= 1 + UNSEEN_ERRORS / (point_numbers(X).max() + 1)
        elif self._base is self.nn_y_:
            # Closed-form leave-one-out errors are too small, so they may only widen the spread.
            self._std_scale = max(self._std_scale, 1)
        return self

    def _error_ratios(
        self, X: Array, y: Array, folds: Callable[[], Folds], full_fit: bool
    ) -> Array:
        """NN_y's out-of-sample errors, divided by the base standard deviation at each."""
        if not isinstance(self.nn_y_, can.LeavesOneOut):
            self._base: Any = CrossValidated(self.nn_y_, X, y, folds())
        else:
            self._base = self.nn_y_
            # The closed form does not refit the hidden layer, so on few samples it understates
            # the errors.
            if full_fit and 1 < len(y) <= MAX_DUAL_SAMPLES:
                return refitted_error_ratios(self.nn_y_, X, y, folds())
        return np.divide(*self._base.leave_one_out())

    def _log_factor(self, X: Array) -> Posterior:
        """NN_u's output, bounded softly, since it extrapolates freely far from the data."""
        logs, _, back = (
            self._u_with_gradient.posterior(X)
            if self._u_with_gradient
            else (self.nn_u_.predict(X), 0, None)
        )
        bounded, zeros = np.tanh(logs / 2), np.zeros(len(X))
        return Posterior(
            2 * bounded, zeros, back and (lambda d, _: back(d * (1 - bounded**2), zeros))
        )

    def _mean(self, X: Array) -> Array:
        return self.nn_y_.predict(X)

    def _mean_and_std(self, X: Array) -> tuple[Array, Array]:
        mean, std = in_passes(lambda rows: self.posterior(rows, noisy=True), X)
        return mean, std

    def _covariance(self, X: Array) -> Array:
        """NN_y's correlations, with the deviations that NN_u gives."""
        if not isinstance(self.nn_y_, can.HasCovariance):
            raise ValueError(f"{self.nn_y_!r} has no covariance; ask for return_std instead.")
        covariance = self.nn_y_.predict(X, return_cov=True)[1]
        factors = self._mean_and_std(X)[1] / np.sqrt(covariance.diagonal())
        return covariance * np.outer(factors, factors)

    def posterior(self, X: Array, noisy: bool = False) -> Posterior:
        """The posterior of the function, with gradients if both parts have them."""
        if self.held_out:
            return Posterior(self.nn_y_.predict(X), abs(self.nn_u_.predict(X)))
        mean, base, back_y = self._base.posterior(X)
        logs, _, back_u = self._log_factor(X)
        factor = self._std_scale * np.exp(logs)
        if noisy:
            return Posterior(mean, np.hypot(base, self._base.noise_std_) * factor)
        if back_y is None or back_u is None:
            return Posterior(mean, base * factor)

        def pull_back(d_mean: Array, d_std: Array) -> Array:
            return back_y(d_mean, d_std * factor) + back_u(d_std * base * factor, d_std)

        return Posterior(mean, base * factor, pull_back)

    def fantasize(self, X: Array) -> Self:
        """A copy with the variance it would have after observing these rows, if NN_y allows."""
        conditioned = copy.copy(self)
        if not self.held_out and isinstance(self._base, can.Fantasizes):
            conditioned._base = self._base.fantasize(X)
        return conditioned

    def mean_model(self) -> Estimator:
        """NN_y, which is fitted if this model is."""
        if hasattr(self, "nn_y_"):
            return self.nn_y_
        return FourierNetRegressor() if self.nn_y is None else self.nn_y

    def for_neighbourhood(self) -> Self:
        """An unfitted version for the few points around one optimum."""
        nn_y = can.zoomed(FourierNetRegressor() if self.nn_y is None else self.nn_y)
        return clone(self).set_params(nn_y=nn_y, held_out=None)

    def for_blocks(self, blocks: Blocks, trust: tuple[float, ...] = ()) -> Self:
        """An unfitted version whose NN_y knows what its input columns stand for, if it can."""
        return clone(self).set_params(nn_y=can.for_blocks(clone(self.mean_model()), blocks, trust))

    def memory(self) -> dict[str, Any]:
        """The parts' tuning histories, for an optimiser's storage."""
        return can.memory_of({"nn_y": self.nn_y_, "nn_u": self.nn_u_})

    def recall(self, memory: dict[str, Any]) -> None:
        """Go on from stored tuning histories."""
        if not hasattr(self, "nn_y_"):
            self._new_parts()
        can.with_memory(self.nn_y_, memory.get("nn_y"))
        can.with_memory(self.nn_u_, memory.get("nn_u"))
