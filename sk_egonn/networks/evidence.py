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
from .output_layer import OutputLayer, solve_dual

MAX_DUAL_SAMPLES = 256  # the hidden layer trains on at most so many; the output layer on all


class EvidenceNet(FullBatchNet):
    """Holds a `FourierNet` as `module_`, and its solved output layer as `output_`."""

    module_: FourierNet
    output_: OutputLayer
    cuda_dependent_attributes_ = [*FullBatchNet.cuda_dependent_attributes_, "output_", "layers_"]

    def fit_loop(self, X: Array, y: Array, epochs: int = 0, **fit_params: Any) -> Self:
        """Take `epochs` L-BFGS steps from the present weights, then solve the output layer."""
        module = self.module_
        inputs, targets = module.tensor(X), module.tensor(y)
        weights = module.weights.numpy(force=True)
        if epochs:
            sample = np.linspace(0, len(y) - 1, min(len(y), MAX_DUAL_SAMPLES)).astype(int)
            weights = optimize.minimize(
                _loss,
                weights,
                (module, inputs[sample], targets[sample]),
                "L-BFGS-B",
                jac=True,
                bounds=optimize.Bounds(*module.limits),
                options={"maxiter": epochs, "maxfun": epochs + 3, "ftol": 1e-4},
            ).x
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
