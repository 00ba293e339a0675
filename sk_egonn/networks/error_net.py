"""The default NN_u."""

import math
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from .._types import Array, Posterior
from .adapter import FullBatchNet
from .data import in_passes, training_data
from .fourier import joint_frequencies
from .scaling import Scaling

ALPHA = 5.0  # the ridge penalty: errors are a very noisy target


class SineHead(torch.nn.Module):
    """A narrow fixed sine layer under a linear read-out."""

    frequencies: Tensor
    phases: Tensor

    def __init__(self, d: int, width: int) -> None:
        super().__init__()
        frequencies = joint_frequencies(d, width).T * 1.5 / math.sqrt(d)
        self.register_buffer("frequencies", torch.tensor(np.tile(frequencies, 2)))
        self.register_buffer("phases", torch.tensor(np.repeat([0, math.pi / 2], width)))
        self.read_out = torch.nn.Parameter(torch.zeros_like(self.phases), requires_grad=False)

    def angles(self, X: Tensor) -> Tensor:
        return torch.addmm(self.phases, X, self.frequencies)

    def forward(self, X: Tensor) -> Tensor:
        return self.angles(X).sin() @ self.read_out


class RidgeNet(FullBatchNet):
    """Its read-out is solved exactly."""

    def fit_loop(self, X: Any, y: Any, alpha: float = ALPHA, **_: Any) -> Self:
        head, X = self.module_, np.asarray(X, dtype=float)
        self.set_scalings(inputs := Scaling.to_box(X), Scaling(np.zeros(()), np.ones(())))
        targets = torch.as_tensor(y).flatten().to(head.phases)
        H = head.angles(torch.from_numpy(inputs.apply(X)).to(head.phases)).sin_()
        gram = H.T @ H
        gram.diagonal().add_(alpha * len(gram) / 2)
        head.read_out.copy_(torch.linalg.solve(gram, targets @ H))
        self.record([(H @ head.read_out - targets).square().mean()])
        return self


class ErrorNetRegressor(RegressorMixin, BaseEstimator):
    """A smooth fit that fades to zero away from the data: errors are a very noisy target.

    `alpha` is the ridge penalty, against a prior variance of 1.
    """

    def __init__(self, width: int = 24, alpha: float = ALPHA, device: str = "cpu") -> None:
        self.width = width
        self.alpha = alpha
        self.device = device

    def fit(self, X: Any, y: Any) -> Self:
        self.__dict__.pop("net_", None)
        return self.update(X, y)

    def update(self, X: Any, y: Any) -> Self:
        """The read-out is solved exactly, so this only saves building the network."""
        X, y, _ = training_data(self, X, y, None, reset=not hasattr(self, "net_"))
        if not hasattr(self, "net_"):
            self.net_ = RidgeNet.around(SineHead(X.shape[1], self.width), self.device)
        self.net_.fit_loop(X, y, self.alpha)
        return self

    def _tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(values).to(self.device)

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return in_passes(self.posterior, validate_data(self, X, dtype=float, reset=False))[0]

    def posterior(self, X: Array) -> Posterior:
        """The fit and its gradient; it claims no spread of its own."""
        head, inputs = self.net_.module_, self.net_.scalings()[0]
        angles = head.angles(self._tensor(inputs.apply(X)))

        def pull_back(d_mean: Array, d_std: Array) -> Array:
            slopes = ((angles.cos() * head.read_out) @ head.frequencies.T).numpy(force=True)
            return slopes * d_mean[:, None] / inputs.unit

        return Posterior(
            (angles.sin() @ head.read_out).numpy(force=True), np.zeros(len(X)), pull_back
        )
