"""The Bayesian linear layer that ends the default network, solved exactly.

The model is y = F @ w + e, with w ~ N(0, amplitude) and e ~ N(0, amplitude * noise). So y has the
covariance amplitude * K, where K = F @ F.T + noise.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

TINY = 1e-14


class DualSolution(NamedTuple):
    root: Tensor  # K = root @ root.T
    inverse: Tensor  # of K
    dual: Tensor  # inverse @ y
    amplitude: float  # the likeliest


def factorise(F: Tensor, noise: float | Tensor) -> Tensor:
    """K's Cholesky factor."""
    K = F @ F.T
    diagonal = K.diagonal()
    diagonal += noise + 1e-13 * float(diagonal.sum())  # enough to outweigh the rounding in K
    return torch.linalg.cholesky(K)


def solve_dual(F: Tensor, y: Tensor, noise: float | Tensor) -> DualSolution:
    """The n × n form."""
    root = factorise(F, noise)
    dual = torch.cholesky_solve(y[:, None], root)[:, 0]
    return DualSolution(
        root, torch.cholesky_inverse(root), dual, max(float(dual @ y) / len(y), TINY)
    )


@dataclass(frozen=True)
class OutputLayer:
    """At features f, the variance is amplitude * (prior * |f|² + signs @ (f @ factor)²)."""

    weights: Tensor
    amplitude: float
    noise: float
    prior: float
    factor: Tensor
    signs: Tensor
    loo_errors: Tensor  # each sample's error when it is left out
    loo_variances: Tensor  # and the variance expected of that error

    @classmethod
    def from_dual(cls, F: Tensor, solution: DualSolution, noise: float) -> Self:
        root, inverse, dual, amplitude = solution
        factor = torch.linalg.solve_triangular(root, F, upper=False).T
        loo = dual / inverse.diagonal(), amplitude / inverse.diagonal()
        return cls(dual @ F, amplitude, noise, 1, factor, -torch.ones_like(dual), *loo)

    @classmethod
    def from_chunks(
        cls, features: Callable[[Tensor], Tensor], X: Sequence[Tensor], y: Tensor
    ) -> Self:
        """The width × width form: time is linear in n, and memory is that of one chunk.

        It picks the noise by the evidence of all samples, since more data shows more misfit.
        """
        chunks = list(zip(X, y.split([len(part) for part in X]), strict=True))
        gram, moments = y.new_zeros(()), y.new_zeros(())
        for part, targets in chunks:
            F = features(part)
            gram, moments = gram + F.T @ F, moments + targets @ F
        spectrum, basis = torch.linalg.eigh(gram)
        spectrum, moments, n = spectrum.clamp_min(0), moments @ basis, len(y)

        noises = spectrum[-1] * torch.logspace(-11, 1, 60, dtype=y.dtype, device=y.device)
        shifted = spectrum + noises[:, None]
        amplitudes = (y @ y - (moments**2 / shifted).sum(1)).clamp_min(TINY) / (n * noises)
        costs = n * amplitudes.log() + shifted.log().sum(1) + (n - len(spectrum)) * noises.log()
        best = int(costs.argmin())
        noise, amplitude = float(noises[best]), float(amplitudes[best])
        weights, factor = basis @ (moments / shifted[best]), basis * (noise / shifted[best]).sqrt()

        residuals, leverages = [], []
        for part, targets in chunks:
            F = features(part)
            residuals.append(targets - F @ weights)
            leverages.append((F @ factor).square().sum(1) / noise)
        rest = (1 - torch.cat(leverages)).clamp_min(TINY)
        loo = torch.cat(residuals) / rest, amplitude * noise / rest
        return cls(weights, amplitude, noise, 0, factor, torch.ones_like(spectrum), *loo)

    def times_covariance(self, F: Tensor) -> Tensor:
        """F @ C, where amplitude * C is the covariance of the weights."""
        return torch.addmm(F, (F @ self.factor).mul_(self.signs), self.factor.T, beta=self.prior)

    def variance(self, F: Tensor) -> Tensor:
        """In units of the amplitude."""
        explained = (F @ self.factor).square_() @ self.signs
        return explained.add_(torch.linalg.vecdot(F, F), alpha=self.prior).clamp_min_(TINY)

    def fantasize(self, F: Tensor) -> Self:
        """The layer once these rows have been observed, if they turn out as it predicts."""
        FC = self.times_covariance(F)
        spectrum, basis = torch.linalg.eigh(FC @ F.T)
        floor = self.noise + 1e-13 * float(F.square().sum())
        more = FC.T @ (basis / (spectrum.clamp_min(0) + floor).sqrt())
        signs = torch.cat([self.signs, -torch.ones_like(spectrum)])
        return replace(self, factor=torch.cat([self.factor, more], dim=1), signs=signs)
