"""The hidden layer of the default network, and its derivatives.

Symbols: n samples and d input columns, in b blocks. X is the input (n, d) in about [-1, 1],
Z = X @ A its scaled and rotated form, H the hidden units (n, h), and F = H * gains the features
that the output layer sees. A leading d marks a derivative. The derivatives are written out because
autograd triples the cost of matrices this small.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy import special
from scipy.stats import qmc
from torch import Tensor

from .._types import Array, Blocks, Kind
from .prior import TRUST, Prior, shared_weights

MAX_PAIRED_INPUTS = 10  # above this, products of inputs and a rotation are too many to learn
MAX_ADDITIVE = 12  # frequencies along one input
ADDITIVE_SCALE = 2.0  # of those against the joint ones: along one input, finer detail is learned
SMOOTHNESS = 9  # degrees of freedom of the joint frequencies: the spectrum of a Matérn 9/2 kernel
OFFSET_GAIN = 2.0  # of the constant unit, so that the mean of clustered samples may be far off


@functools.lru_cache(maxsize=32)
def joint_frequencies(d: int, width: int) -> Array:
    """(width, d): evenly spread Student-t vectors."""
    draws = qmc.Sobol(d + 1, rng=1).random_base2(width.bit_length())[:width].clip(1e-9, 1 - 1e-9)
    return special.ndtri(draws[:, :d]) * np.sqrt(
        SMOOTHNESS / special.chdtri(SMOOTHNESS, draws[:, d:])
    )


def axis_frequencies(ordered: Array, n_factors: int, width: int) -> Array:
    """Frequencies along each ordered input, for the part of a function that is a sum over them."""
    count = min(MAX_ADDITIVE, 2 * width // n_factors)
    quantiles = 0.5 + (np.arange(count) + 0.5) / (2 * count or 1)
    along = ADDITIVE_SCALE * math.sqrt(n_factors) * special.stdtrit(2, quantiles)[:, None]
    return np.kron(np.eye(len(ordered))[ordered], along)


class FourierNet(torch.nn.Module):
    """Input scales, then a wide fixed sine layer beside a quadratic skip connection.

    `weights` holds a log scale for each block, a log gain for each group of hidden units, the log
    noise and, with `rotate`, a mixing matrix of the ordered inputs. `prior` is theirs.
    """

    frequencies: Tensor  # (d, number of sines)
    pairs: Tensor  # (d, 2 * number of products): picks the left factors, then the right ones
    in_bowl: Tensor  # (d, 1)
    read_out: Tensor  # (h,) the output layer's mean weights
    trust: Tensor  # (d,) fixed weights straight from the hints to the output

    def __init__(
        self,
        blocks: Blocks,
        width: int,
        rotate: bool,
        zoom: bool = True,
        trust: Sequence[float] = (),
    ) -> None:
        super().__init__()
        kinds, widths = (np.array(part) for part in zip(*blocks, strict=True))
        self.blocks, self.width, self.rotate, self.zoom = blocks, width, rotate, zoom
        self.block = np.repeat(np.arange(len(blocks)), widths)  # of each column
        self.d = d = len(self.block)
        ordered = kinds[self.block] == Kind.ORDERED
        n_factors = max(np.isin(kinds, [Kind.ORDERED, Kind.CATEGORY]).sum(), 1)
        paired = np.flatnonzero(ordered) if ordered.sum() <= MAX_PAIRED_INPUTS else np.arange(0)
        pairs = paired[np.array(np.triu_indices(len(paired), 1))]
        in_sines = kinds[self.block] != Kind.BASIS  # basis functions are hidden units as they are
        joint = joint_frequencies(int(in_sines.sum()), width) @ np.eye(d)[in_sines]
        frequencies = np.r_[joint, axis_frequencies(ordered, n_factors, width)]
        self.register_buffer("frequencies", torch.tensor(frequencies.T.copy()))
        self.register_buffer("pairs", torch.tensor(np.eye(d)[:, pairs.ravel()]))
        self.register_buffer("in_bowl", torch.tensor(ordered[:, None].astype(float)))
        self.sizes = [len(frequencies)] * 2 + [d, d, pairs.shape[1], 1, 1]

        # Each unit's group, and the factor that gives each group a variance near 1.
        n_additive, share = len(frequencies) - width, n_factors**-0.5
        additive = (ordered.sum() / n_factors / max(n_additive, 1)) ** 0.5
        sines = [("", width**-0.5)] * width + [("additive", additive)] * n_additive
        linear = [
            (kind, share)
            if kind in (Kind.ORDERED, Kind.CATEGORY)
            else (f"{kind} {block}", share if kind == Kind.DESCRIPTORS else 1)
            for block, kind in zip(self.block, kinds[self.block], strict=True)
        ]
        squares = [("square", share * is_ordered) for is_ordered in ordered]
        rest = [*[("product", share**2)] * pairs.shape[1], ("bowl", share), ("", OFFSET_GAIN)]
        names, norms = zip(*sines, *sines, *linear, *squares, *rest, strict=True)
        groups, self.group = np.unique(names, return_inverse=True)  # group 0 has no gain
        self.norm = np.array(norms)

        is_hint, direct = kinds[self.block] == Kind.HINT, np.zeros(d)
        weights = np.array(trust) if len(trust) else np.full(is_hint.sum(), TRUST)
        direct[is_hint] = shared_weights(weights)
        self.register_buffer("trust", torch.tensor(direct))
        self.register_buffer("read_out", torch.zeros(len(norms), dtype=torch.float64))

        self.mixed = paired if rotate else np.arange(0)
        self.prior = Prior(kinds, groups[1:].tolist(), len(self.mixed) ** 2)
        self.weights = torch.nn.Parameter(torch.tensor(self.prior.centre), requires_grad=False)

    def layers(self, weights: Array) -> tuple[Tensor, Tensor]:
        """The input matrix A (d, d), and each hidden unit's gain (h,)."""
        prior, mixing = self.prior, np.eye(self.d)
        if len(mixed := self.mixed):
            mixing[mixed[:, None], mixed] += weights[prior.mixing].reshape(len(mixed), -1)
        A = np.exp(weights[prior.scales])[self.block, None] * mixing
        gains = np.exp(np.append(0, weights[prior.gains]))[self.group] * self.norm
        return self.tensor(A), self.tensor(gains)

    def tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(values).to(self.frequencies.device)

    def hidden(self, X: Tensor, A: Tensor) -> Tensor:
        """With `rotate`, the skip sees Z too, so its bowl can become any ellipsoid."""
        Z = X @ A
        angles, Q = Z @ self.frequencies, Z / self.prior.usual_scale if self.rotate else X
        squares, (left, right) = Q * Q, (Q @ self.pairs).tensor_split(2, dim=1)
        bowl = squares @ self.in_bowl
        units = [angles.sin(), angles.cos(), Q, squares, left * right, bowl, torch.ones_like(bowl)]
        return torch.cat(units, dim=1)

    def forward(self, X: Tensor) -> Tensor:
        A, gains = self.layers(self.weights.numpy(force=True))
        return (self.hidden(X, A) * gains) @ self.read_out + X @ self.trust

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
        return dQ.addcmul(Q, d_squares.addcmul(d_bowl, self.in_bowl.T), value=2).addmm_(
            d_sides, self.pairs.T
        )

    def _pull_back_to_z(self, H: Tensor, dH: Tensor) -> Tensor:
        dZ = self._pull_back_sines(H, dH)
        return (
            dZ.add_(self._pull_back_skip(H, dH), alpha=1 / self.prior.usual_scale)
            if self.rotate
            else dZ
        )

    def input_gradient(self, A: Tensor, H: Tensor, dH: Tensor) -> Tensor:
        dX = self._pull_back_to_z(H, dH) @ A.T
        return dX if self.rotate else dX.add_(self._pull_back_skip(H, dH))

    def weight_gradient(self, weights: Array, X: Tensor, A: Tensor, H: Tensor, dH: Tensor) -> Array:
        """The noise's entry is left at zero; it belongs to the output layer."""
        dA = (X.T @ self._pull_back_to_z(H, dH)).numpy(force=True)
        prior, gradient, mixed = self.prior, np.zeros_like(weights), self.mixed
        gradient[prior.scales] = np.bincount(self.block, (dA * A.numpy(force=True)).sum(axis=1))
        gradient[prior.gains] = np.bincount(self.group, (dH * H).sum(0).numpy(force=True))[1:]
        if len(mixed):
            scales = np.exp(weights[prior.scales])[self.block[mixed], None]
            gradient[prior.mixing] = (dA[mixed[:, None], mixed] * scales).ravel()
        return gradient
