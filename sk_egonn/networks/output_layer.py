"""The Bayesian linear layer that ends the default network, solved exactly.

The model is y = F @ w + e, with w ~ N(0, amplitude) and e ~ N(0, amplitude * noise). So y has the
covariance amplitude * K, where K = F @ F.T + noise.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from .data import SAMPLES_A_PASS

TINY = 1e-14
JITTER = 1e-13  # of K's trace: enough to outweigh the rounding in K


class Batch(NamedTuple):
    """`Samples` on a device."""

    X: Tensor  # (n, d)
    y: Tensor  # (n,)
    roots: Tensor  # (n,) of the weights
    scatter: float
    repeats: float


class DualSolution(NamedTuple):
    root: Tensor  # K = root @ root.T
    inverse: Tensor  # of K
    dual: Tensor  # inverse @ y
    amplitude: float  # the likeliest


def factorise(F: Tensor, noise: float | Tensor) -> Tensor:
    """K's Cholesky factor."""
    K = F @ F.T
    diagonal = K.diagonal()
    diagonal += noise + JITTER * float(diagonal.sum())
    return torch.linalg.cholesky(K)


def solve_dual(
    F: Tensor, y: Tensor, noise: float | Tensor, scatter: float = 0, repeats: float = 0
) -> DualSolution:
    """The n × n form. `scatter` is that of the replicates, over the noise of one."""
    root = factorise(F, noise)
    dual = torch.cholesky_solve(y[:, None], root)[:, 0]
    return DualSolution(
        root,
        torch.cholesky_inverse(root),
        dual,
        max((float(dual @ y) + scatter) / (len(y) + repeats), TINY),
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
    def from_chunks(cls, features: Callable[[Tensor], Tensor], data: Batch) -> Self:
        """The width × width form: time is linear in n, and memory is that of one chunk.

        It picks the noise by the evidence of all samples, since more data shows more misfit.
        """
        y, parts = data.y * data.roots, (data.X, data.roots[:, None], data.y * data.roots)
        chunks = list(zip(*(part.split(SAMPLES_A_PASS) for part in parts), strict=True))
        gram, moments = y.new_zeros(()), y.new_zeros(())
        for part, roots, targets in chunks:
            F = features(part).mul_(roots)
            gram, moments = gram + F.T @ F, moments + targets @ F
        spectrum, basis = torch.linalg.eigh(gram)
        spectrum, moments, n = spectrum.clamp_min(0), moments @ basis, len(y) + data.repeats

        noises = spectrum[-1] * torch.logspace(-11, 1, 60, dtype=y.dtype, device=y.device)
        shifted = spectrum + noises[:, None]
        amplitudes = (y @ y + data.scatter - (moments**2 / shifted).sum(1)).clamp_min(TINY) / (
            n * noises
        )
        costs = n * amplitudes.log() + shifted.log().sum(1) + (n - len(spectrum)) * noises.log()
        best = int(costs.argmin())
        noise, amplitude = float(noises[best]), float(amplitudes[best])
        weights, factor = basis @ (moments / shifted[best]), basis * (noise / shifted[best]).sqrt()

        residuals, leverages = [], []
        for part, roots, targets in chunks:
            F = features(part).mul_(roots)
            residuals.append(targets - F @ weights)
            leverages.append((F @ factor).square().sum(1) / noise)
        rest = (1 - torch.cat(leverages)).clamp_min(TINY)
        loo = torch.cat(residuals) / rest / data.roots, amplitude * noise / rest / data.roots**2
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
        floor = self.noise + JITTER * float(F.square().sum())
        more = FC.T @ (basis / (spectrum.clamp_min(0) + floor).sqrt())
        signs = torch.cat([self.signs, -torch.ones_like(spectrum)])
        return replace(self, factor=torch.cat([self.factor, more], dim=1), signs=signs)
