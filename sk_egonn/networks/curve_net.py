"""The default network with a whole curve as its output.

All points of the curve share the hidden layer, and so one solve. It learns how each result differs
from a reference result b, usually the best, and so stays exact next to b however near it gets:

    Y[i] - Y[b] = (F[i] - F[b]) @ W + error[i] - error[b].

An error has two parts. *Noise* has the same size everywhere. *Misfit* grows with a result's
distance from Y[b], to the power `focus`, so that very different curves do not distort the model
near the optimum. Both are fitted by the marginal likelihood (the evidence).

Shapes: n results beside the reference, k rows to predict, h features and q output columns.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy import optimize
from torch import Tensor

from .._types import Array, Blocks
from .evidence import RESTART_STEPS
from .fourier import FourierNet
from .fourier_regressor import RESTART_GROWTH, WIDTH
from .output_layer import TINY
from .prior import LOG_NOISE
from .scaling import Scaling

STEPS = 5  # of L-BFGS, from the last weights
# A curve counts in the evidence as so many independent outputs, since its points move together.
# On the `matching` suite, 5 did worse.
INDEPENDENT_OUTPUTS = 2
UNIT_QUANTILE = 0.75  # of the distances, as their unit; it is robust to outliers
LOG_MISFIT = -4.0  # its prior centre at that distance: a misfit of 2%
# An exponential prior on the log noise, in nats for each factor of e. Without it, structure that is
# not yet resolved is explained as noise.
NOISE_COST = 0.15
LOG_EXACT = -20.0  # the least log noise, and the start for a simulator that has none
JITTER = 1e-12  # of each result's own variance


class _Data(NamedTuple):
    X: Tensor  # (1 + n, d), the reference first
    Y: Tensor  # (n, q) differences from the reference
    misfits: Tensor  # (n,) the relative variance of that part


class CurveNet:
    """`weights` are those of `FourierNet`, whose noise is the misfit here, then the log noise."""

    def __init__(self, blocks: Blocks, device: str, focus: float) -> None:
        self.module = FourierNet(blocks, WIDTH, rotate=True, zoom=False).to(device)
        prior = self.module.prior
        prior.centre[prior.noise], self.focus = LOG_MISFIT, focus
        self.weights, self._restarted_at = np.append(prior.centre, LOG_EXACT), 0

    @torch.inference_mode()
    def fit(self, X: Array, differences: Array) -> None:
        """X has the reference first, and `differences` (n, q) are the other results' from it."""
        module = self.module
        self.scaling = Scaling.of_blocks(X, module.blocks, zoom=False)
        distances = np.linalg.norm(differences, axis=1)
        unit = np.quantile(distances, UNIT_QUANTILE, method="lower") or distances.max() or 1.0
        misfits = (distances / unit).clip(max=1e50) ** (2 * self.focus)
        data = _Data(*map(module.tensor, (self.scaling.apply(X), differences / unit, misfits)))
        self._train(data)
        self.layers = module.layers(self.weights[:-1])
        F = module.hidden(data.X, self.layers[0]) * self.layers[1]
        self.reference, self.noise = F[0], math.exp(self.weights[-1])
        self.root = _factorise(F[1:] - F[0], self.weights, module, data)
        self.factor = torch.linalg.solve_triangular(self.root, self._relative(F[1:]), upper=False)
        self.pending_factor = self.factor[:0]

    def _train(self, data: _Data) -> None:
        """The evidence has a noisy and a noise-free mode, so a restart tries the other one."""
        starts = [(self.weights, STEPS if self._restarted_at else RESTART_STEPS)]
        if len(data.X) >= RESTART_GROWTH * self._restarted_at:
            self._restarted_at = len(data.X)
            is_noisy = self.weights[-1] > (LOG_NOISE + LOG_EXACT) / 2
            other = np.append(self.module.prior.centre, LOG_EXACT if is_noisy else LOG_NOISE)
            starts.append((other, RESTART_STEPS))
        low, high = self.module.prior.limits
        limits = optimize.Bounds(np.append(low, LOG_EXACT), np.append(high, 2))

        def descend(start: Array, steps: int) -> optimize.OptimizeResult:
            options = {"maxiter": steps, "maxfun": steps + 3, "ftol": 1e-4}
            return optimize.minimize(
                _loss, start, (self.module, data), "L-BFGS-B", True, bounds=limits, options=options
            )

        self.weights = min((descend(*start) for start in starts), key=lambda end: end.fun).x

    def _relative(self, F: Tensor) -> Tensor:
        """The last feature is the reference's own noise, which every difference shares."""
        return torch.nn.functional.pad(F - self.reference, (0, 1), value=self.noise)

    @torch.inference_mode()
    def features(self, X: Array) -> Tensor:
        A, gains = self.layers
        return self._relative(
            self.module.hidden(self.module.tensor(self.scaling.apply(X)), A) * gains
        )

    @torch.inference_mode()
    def read_out(self, differences: Array) -> tuple[Tensor, Array]:
        """For any columns of the same results: W (h, q), and their whitened values (n, q).

        The columns of a prediction's error vary together as the whitened values do.
        """
        Y = self.module.tensor(np.ascontiguousarray(differences))
        whitened = torch.linalg.solve_triangular(self.root, Y, upper=False)
        return self.factor.T @ whitened, whitened.numpy(force=True) / math.sqrt(len(Y))

    @torch.inference_mode()
    def spread(self, F: Tensor, noisy: bool = False) -> Array:
        """(k,): the deviation of a prediction, in units of the whitened values."""
        explained = sum(
            (F @ part.T).square_().sum(1) for part in (self.factor, self.pending_factor)
        )
        prior = F.square().sum(1)
        variance = torch.maximum(prior - explained, TINY * prior) + noisy * self.noise**2
        return variance.sqrt().numpy(force=True)

    @torch.inference_mode()
    def fantasize(self, X: Array) -> None:
        """Until the next call, reduce the variance as if these rows had been observed."""
        F = self.features(X)
        unexplained = F - (F @ self.factor.T) @ self.factor
        spectrum, basis = torch.linalg.eigh(unexplained @ F.T)
        floor = self.noise**2 + JITTER * float(F.square().sum())
        self.pending_factor = (basis / (spectrum.clamp_min(0) + floor).sqrt()).T @ unexplained


def _factorise(F: Tensor, weights: Array, module: FourierNet, data: _Data) -> Tensor:
    """The Cholesky factor of the covariance of the differences, whose features are F."""
    misfit, noise = np.exp(2 * weights[[module.prior.noise, -1]])
    K = F @ F.T + noise
    K.diagonal().mul_(1 + JITTER).add_(noise + misfit * data.misfits)
    return torch.linalg.cholesky(K)


def _loss(weights: Array, module: FourierNet, data: _Data) -> tuple[float, Array]:
    """The negative log posterior, and its gradient. The amplitude is profiled out."""
    hidden, at = weights[:-1], module.prior.noise
    A, gains = module.layers(hidden)
    H = module.hidden(data.X, A)
    F = (H[1:] - H[0]) * gains
    root = _factorise(F, weights, module, data)
    dual = torch.cholesky_solve(data.Y, root)
    amplitude = max(float((dual * data.Y).sum()) / len(F), TINY)
    cost = len(F) / 2 * math.log(amplitude) + float(root.diagonal().log().sum())

    twice_dK = torch.cholesky_inverse(root).addmm_(dual, dual.T, alpha=-1 / amplitude)
    dH = (twice_dK @ F).mul_(gains)
    dH = torch.cat([-dH.sum(0, keepdim=True), dH])
    gradient = module.weight_gradient(hidden, data.X, A, H, dH)
    gradient[at] = float(twice_dK.diagonal() @ data.misfits) * math.exp(2 * hidden[at])
    by_noise = float(twice_dK.trace() + twice_dK.sum()) * math.exp(2 * weights[-1])

    prior_cost, slope = module.prior.cost(hidden)
    prior_cost += NOISE_COST * (weights[-1] - LOG_EXACT)
    gradient = INDEPENDENT_OUTPUTS * np.append(gradient, by_noise) + np.append(slope, NOISE_COST)
    return INDEPENDENT_OUTPUTS * cost + prior_cost, gradient
