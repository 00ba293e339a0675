"""The hidden layer of the default network, and its derivatives.

Notation: X is the input in about [-1, 1], Z = X @ A its scaled and rotated form, H the hidden
units, and F = H * gains the features that the output layer sees. A leading d marks a derivative.
The derivatives are written out because autograd triples the cost of matrices this small.
"""

import functools
import math

import numpy as np
import torch
from scipy import special
from scipy.stats import qmc
from torch import Tensor

from .._types import Array

MAX_PAIRED_INPUTS = 10  # above this, products of inputs and a rotation are too many to learn

# The groups of hidden units whose gains are trained, and the gains' prior logs.
LOG_GAINS = {"linear": -1.5, "square": -1.5, "product": -2.5, "bowl": 0.5, "additive": -2.5}


@functools.lru_cache(maxsize=32)
def joint_frequencies(d: int, width: int) -> Array:
    """Evenly spread Student-t vectors: the spectrum of a Matérn 9/2 kernel."""
    draws = qmc.Sobol(d + 1, rng=1).random_base2(width.bit_length())[:width].clip(1e-9, 1 - 1e-9)
    return special.ndtri(draws[:, :d]) * np.sqrt(9 / special.chdtri(9, draws[:, d:]))


def axis_frequencies(d: int, count: int) -> Array:
    """`count` frequencies along each axis, for the part of a function that is a sum over inputs."""
    quantiles = 0.5 + (np.arange(count) + 0.5) / (2 * count or 1)
    return np.kron(np.eye(d), 2 * math.sqrt(d) * special.stdtrit(2, quantiles)[:, None])


class FourierNet(torch.nn.Module):
    """Input scales, then a wide fixed sine layer beside a quadratic skip connection.

    `weights` holds d log scales, the groups' log gains, the log noise and, with `rotate`, a d × d
    mixing matrix. Their Gaussian prior is (`prior_mean`, `prior_sd`).
    """

    frequencies: Tensor
    pairs: Tensor

    def __init__(self, d: int, width: int, rotate: bool) -> None:
        super().__init__()
        self.d, self.width, self.rotate = d, width, rotate
        along_axes = axis_frequencies(d, min(12, 2 * width // d))
        frequencies = np.r_[joint_frequencies(d, width), along_axes].T.copy()
        pairs = np.triu_indices(d if d <= MAX_PAIRED_INPUTS else 0, 1)
        self.register_buffer("frequencies", torch.tensor(frequencies))
        self.register_buffer("pairs", torch.tensor(np.eye(d)[:, np.ravel(pairs)]))
        n_additive, n_pairs = frequencies.shape[1] - width, len(pairs[0])
        self.sizes = [width + n_additive] * 2 + [d, d, n_pairs, 1, 1]

        # Each unit's group (5: none), and the factor that gives each group a variance near 1.
        sines = [(5, width, width**-0.5), (4, n_additive, max(n_additive, 1) ** -0.5)]
        skip = [(0, d, d**-0.5), (1, d, d**-0.5), (2, n_pairs, 1 / d), (3, 1, d**-0.5), (5, 1, 2)]
        groups, counts, norms = zip(*sines, *sines, *skip, strict=True)
        self.group, self.norm = np.repeat(groups, counts), np.repeat(norms, counts)

        self.usual_scale = 1.5 / math.sqrt(d)
        n_mixing = d * d * (rotate and d <= MAX_PAIRED_INPUTS)
        self.scales, self.gains, self.noise = slice(d), slice(d, d + 5), d + 5
        self.mixing = slice(d + 6, None)
        counts = (d, 5, 1, n_mixing)
        self.prior_mean = np.repeat([math.log(self.usual_scale), 0, -7, 0], counts)
        self.prior_mean[self.gains] = list(LOG_GAINS.values())
        self.prior_sd = np.repeat([1.3, 2.5, 3, 0.3], counts)
        self.limits = np.repeat([[-7, -7, -11, -5], [4, 7, 2, 5]], counts, axis=1).astype(float)
        self.weights = torch.nn.Parameter(torch.tensor(self.prior_mean), requires_grad=False)

    def layers(self, weights: Array) -> tuple[Tensor, Tensor]:
        """The input matrix A, and each hidden unit's gain."""
        mixing = weights[self.mixing].reshape(self.d, self.d) if len(weights) > self.d + 6 else 0
        A = np.exp(weights[self.scales])[:, None] * (np.eye(self.d) + mixing)
        gains = np.exp(np.append(weights[self.gains], 0))[self.group] * self.norm
        return self.tensor(A), self.tensor(gains)

    def tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(values).to(self.frequencies.device)

    def hidden(self, X: Tensor, A: Tensor) -> Tensor:
        """With `rotate`, the skip sees Z too, so its bowl can become any ellipsoid."""
        Z = X @ A
        angles, Q = Z @ self.frequencies, Z / self.usual_scale if self.rotate else X
        squares, (left, right) = Q * Q, (Q @ self.pairs).tensor_split(2, dim=1)
        bowl = squares.sum(1, keepdim=True)
        units = [angles.sin(), angles.cos(), Q, squares, left * right, bowl, torch.ones_like(bowl)]
        return torch.cat(units, dim=1)

    def forward(self, X: Tensor) -> Tensor:
        A, gains = self.layers(self.weights.numpy(force=True))
        return self.hidden(X, A) * gains

    def _pull_back_sines(self, H: Tensor, dH: Tensor) -> Tensor:
        n = self.sizes[0]
        d_angles = (dH[:, :n] * H[:, n : 2 * n]).addcmul_(dH[:, n : 2 * n], H[:, :n], value=-1)
        return d_angles @ self.frequencies.T

    def _pull_back_skip(self, H: Tensor, dH: Tensor) -> Tensor:
        start = 2 * self.sizes[0]
        Q = H[:, start : start + self.d]
        dQ, d_squares, d_products, d_bowl, _ = dH[:, start:].split_with_sizes(self.sizes[2:], 1)
        left, right = (Q @ self.pairs).tensor_split(2, dim=1)
        d_sides = torch.cat([d_products * right, d_products * left], dim=1)
        return dQ.addcmul(Q, d_squares + d_bowl, value=2).addmm_(d_sides, self.pairs.T)

    def _pull_back_to_z(self, H: Tensor, dH: Tensor) -> Tensor:
        dZ = self._pull_back_sines(H, dH)
        return (
            dZ.add_(self._pull_back_skip(H, dH), alpha=1 / self.usual_scale) if self.rotate else dZ
        )

    def input_gradient(self, A: Tensor, H: Tensor, dH: Tensor) -> Tensor:
        dX = self._pull_back_to_z(H, dH) @ A.T
        return dX if self.rotate else dX.add_(self._pull_back_skip(H, dH))

    def weight_gradient(self, weights: Array, X: Tensor, A: Tensor, H: Tensor, dH: Tensor) -> Array:
        """The noise's entry is left at zero; it belongs to the output layer."""
        dA = (X.T @ self._pull_back_to_z(H, dH)).numpy(force=True)
        gradient = np.zeros_like(weights)
        gradient[self.scales] = (dA * A.numpy(force=True)).sum(axis=1)
        gradient[self.gains] = np.bincount(self.group, (dH * H).sum(0).numpy(force=True))[:5]
        if len(weights) > self.d + 6:
            gradient[self.mixing] = (dA * np.exp(weights[self.scales])[:, None]).ravel()
        return gradient
