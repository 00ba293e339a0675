"""Training the default network on its evidence, and running it."""

import math
from typing import Any, Self

import numpy as np
import torch
from scipy import optimize
from torch import Tensor

from .._types import Array, Posterior
from .adapter import FullBatchNet
from .data import SAMPLES_A_PASS
from .fourier import FourierNet
from .output_layer import OutputLayer, factorise, solve_dual

MAX_DUAL_SAMPLES = 256  # the hidden layer trains on at most so many; the output layer on all
RESTART_STEPS = 20


class EvidenceNet(FullBatchNet):
    """Holds a `FourierNet` as `module_`, and its solved output layer as `output_`."""

    module_: FourierNet
    output_: OutputLayer
    cuda_dependent_attributes_ = [*FullBatchNet.cuda_dependent_attributes_, "output_", "layers_"]

    def fit_loop(
        self, X: Array, y: Array, epochs: int = 0, restart: bool = False, **_: Any
    ) -> Self:
        """Take `epochs` L-BFGS steps from the present weights, then solve the output layer.

        A network that threads every sample sees no slope towards calling them noisy. `restart`
        also trains from the prior with much noise, and keeps the more probable of the two.
        """
        module = self.module_
        inputs, targets, sample = module.tensor(X), module.tensor(y), _spread_sample(len(y))
        weights = module.weights.numpy(force=True)
        starts = [(weights, epochs)]
        if restart:
            starts.append((module.prior_mean.copy(), RESTART_STEPS))
            starts[1][0][module.noise] = -1.5
        if epochs:
            ends = [_descend(module, *start, inputs[sample], targets[sample]) for start in starts]
            weights = min(ends, key=lambda end: end.fun).x
        self.load_weights(weights)
        if len(y) > MAX_DUAL_SAMPLES:
            output = OutputLayer.from_chunks(self.features, inputs.split(SAMPLES_A_PASS), targets)
        else:
            F, noise = self.features(inputs), math.exp(2 * weights[module.noise])
            output = OutputLayer.from_dual(F, solve_dual(F, targets, noise), noise)
        self.output_ = output
        return self

    def load_weights(self, weights: Array) -> None:
        self.module_.weights.copy_(self.module_.tensor(weights))
        self.layers_ = self.module_.layers(weights)

    def features(self, X: Tensor) -> Tensor:
        A, gains = self.layers_
        return self.module_.hidden(X, A).mul_(gains)

    def roughness(self, X: Array, targets: Array) -> Array:
        """The root of the amplitude that each column of `targets` would need."""
        sample, module = _spread_sample(len(X)), self.module_
        F, columns = self.features(module.tensor(X[sample])), module.tensor(targets[sample])
        root = factorise(F, math.exp(2 * float(module.weights[module.noise])))
        whitened = torch.linalg.solve_triangular(root, columns - columns.mean(0), upper=False)
        return whitened.square().mean(0).sqrt().numpy(force=True)

    @torch.inference_mode()
    def posterior(self, X: Array, output: OutputLayer) -> Posterior:
        module, (A, gains) = self.module_, self.layers_
        H = module.hidden(module.tensor(X), A)
        F = H * gains
        variance = output.variance(F).numpy(force=True)
        std = np.sqrt(output.amplitude * variance)

        @torch.inference_mode()
        def pull_back(d_mean: Array, d_std: Array) -> Array:
            dF = output.times_covariance(F).mul_(module.tensor((d_std * std / variance)[:, None]))
            dF.addr_(module.tensor(d_mean), output.weights)
            return module.input_gradient(A, H, dF.mul_(gains)).numpy(force=True)

        return Posterior((F @ output.weights).numpy(force=True), std, pull_back)


def _spread_sample(n: int) -> Array:
    return np.linspace(0, n - 1, min(n, MAX_DUAL_SAMPLES)).astype(int)


def _descend(module: FourierNet, start: Array, steps: int, X: Tensor, y: Tensor) -> Any:
    options = {"maxiter": steps, "maxfun": steps + 3, "ftol": 1e-4}
    limits = optimize.Bounds(*module.limits)
    return optimize.minimize(
        _loss, start, (module, X, y), "L-BFGS-B", True, bounds=limits, options=options
    )


@torch.inference_mode()
def _loss(weights: Array, module: FourierNet, X: Tensor, y: Tensor) -> tuple[float, Array]:
    """Minus the log of evidence times prior, and its gradient."""
    (A, gains), noise = module.layers(weights), math.exp(2 * weights[module.noise])
    H = module.hidden(X, A)
    F = H * gains
    root, inverse, dual, amplitude = solve_dual(F, y, noise)
    misfit = len(y) / 2 * math.log(amplitude) + float(root.diagonal().log().sum())
    twice_dK = inverse.addr_(dual, dual, alpha=-1 / amplitude)
    gradient = module.weight_gradient(weights, X, A, H, (twice_dK @ F).mul_(gains))
    gradient[module.noise] = float(twice_dK.trace()) * noise

    z = (weights - module.prior_mean) / module.prior_sd
    # A heavy-tailed pull of the input scales towards each other: few data cannot tell them apart.
    apart = weights[module.scales] - weights[module.scales].mean()
    pull = apart / (0.09 + apart**2)
    gradient[module.scales] += pull - pull.mean()
    prior = z @ z / 2 + np.log1p(apart**2 / 0.09).sum() / 2
    return misfit + prior, gradient + z / module.prior_sd
