"""What the regressors with a Gaussian belief offer, as scikit-learn's Gaussian process does."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from .._types import Array, Seed


class GaussianMixin(ABC):
    @abstractmethod
    def _mean(self, X: Array) -> Array: ...

    @abstractmethod
    def _mean_and_std(self, X: Array) -> tuple[Array, Array]: ...

    @abstractmethod
    def _covariance(self, X: Array) -> Array: ...

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """The mean and, if asked, the deviations or the covariance of new observations.

        Those include the noise. Their shapes are (n_samples,) and (n_samples, n_samples).
        """
        if return_std and return_cov:
            raise ValueError("Ask for return_std or for return_cov, not for both.")
        check_is_fitted(self, "n_features_in_")
        X = validate_data(self, X, dtype=float, reset=False)
        if return_std:
            return self._mean_and_std(X)
        return (self._mean(X), self._covariance(X)) if return_cov else self._mean(X)

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Seed = 0) -> Array:
        """Joint draws of new observations at the rows of X, of shape (len(X), n_samples)."""
        rng, (mean, cov) = np.random.default_rng(random_state), self.predict(X, return_cov=True)
        return rng.multivariate_normal(mean, cov, n_samples, check_valid="ignore", method="eigh").T
