"""Training the default network by its evidence (marginal likelihood), and predicting with it."""

import math
from typing import Any, Self

import numpy as np
import torch
from scipy import optimize
from torch import Tensor

from .._types import Array, Posterior
from .adapter import FullBatchNet
from .data import counted, point_numbers, spread_sample
from .fourier import FourierNet
from .output_layer import Batch, DualSolution, OutputLayer, factorise, solve_dual
from .prior import LOG_LOW_NOISE, LOG_NOISE
from .samples import Samples
from .scaling import Scaling

MAX_DUAL_SAMPLES = 256  # the hidden layer trains on at most so many; the output layer on all
RESTART_STEPS = 20


class EvidenceNet(FullBatchNet):
    """Holds a `FourierNet` as `module_`, and its solved output layer as `output_`."""

    module_: FourierNet
    output_: OutputLayer
    cuda_dependent_attributes_ = [*FullBatchNet.cuda_dependent_attributes_, "output_", "layers_"]

    def fit_loop(
        self,
        X: Any,
        y: Any,
        epochs: int | None = None,
        weights: Array | None = None,
        restart: bool = True,
        **_: Any,
    ) -> Self:
        """An epoch is one L-BFGS step, and `history` gets one row, of the leave-one-out error."""
        module, X, y = self.module_, np.asarray(X, dtype=float), np.asarray(y, dtype=float).ravel()
        X, y, weights = counted(X, y, np.ones(len(y)) if weights is None else weights)
        inputs, targets = self.input_scaling(X), Scaling.standard(y)
        self.set_scalings(inputs, targets)
        X = inputs.apply(X)
        samples = Samples.pooling(X, targets.apply(y) - X @ module.trust.numpy(force=True), weights)
        self._train(samples, self.max_epochs if epochs is None else epochs, restart)
        module.read_out.copy_(self.output_.weights)
        self.record([float(self.output_.loo_errors.square().mean())])
        return self

    def input_scaling(self, X: Array) -> Scaling:
        return Scaling.of_blocks(X, self.module_.blocks, self.module_.zoom)

    def _train(self, samples: Samples, steps: int, restart: bool) -> None:
        """Take L-BFGS steps from the present weights, then solve the output layer.

        The evidence often has two modes: one interpolates the samples, and one calls them noisy.
        `restart` also trains from the other mode, and keeps the more probable result.
        """
        module, prior = self.module_, self.module_.prior
        weights = module.weights.numpy(force=True)
        few, starts = self._batch(samples.spread(MAX_DUAL_SAMPLES)), [(weights, steps)]
        if restart:
            other = prior.centre.copy()
            if weights[prior.noise] > (LOG_NOISE + LOG_LOW_NOISE) / 2:
                other[prior.noise] = LOG_LOW_NOISE
            starts.append((other, RESTART_STEPS))
        if steps:
            weights = min(
                (_descend(module, *start, few) for start in starts), key=lambda end: end.fun
            ).x
        self.load_weights(weights)
        if len(samples.y) > MAX_DUAL_SAMPLES:
            self.output_ = OutputLayer.from_chunks(self.features, self._batch(samples))
        else:
            F, noise = self.features(few.X), math.exp(2 * weights[prior.noise])
            self.output_ = OutputLayer.from_dual(F, _solve(F, few, noise), noise)

    def _batch(self, samples: Samples) -> Batch:
        X, y, roots = map(self.module_.tensor, (samples.X, samples.y, np.sqrt(samples.weights)))
        return Batch(X, y, roots, float(samples.scatter.sum()), float(samples.repeats.sum()))

    def load_weights(self, weights: Array) -> None:
        self.module_.weights.copy_(self.module_.tensor(weights))
        self.layers_ = self.module_.layers(weights)

    def features(self, X: Tensor) -> Tensor:
        A, gains = self.layers_
        return self.module_.hidden(X, A).mul_(gains)

    def roughness(self, X: Array, targets: Array) -> Array:
        """The root of the amplitude that each column of `targets` would need."""
        distinct = np.unique(np.c_[point_numbers(X), targets[:, 0]], True, axis=0)[1]
        X, targets = self.input_scaling(X).apply(X[distinct]), targets[distinct]
        sample, module = spread_sample(X, targets[:, 0], MAX_DUAL_SAMPLES), self.module_
        F, columns = self.features(module.tensor(X[sample])), module.tensor(targets[sample])
        root = factorise(F, math.exp(2 * float(module.weights[module.prior.noise])))
        whitened = torch.linalg.solve_triangular(root, columns - columns.mean(0), upper=False)
        return whitened.square().mean(0).sqrt().numpy(force=True)

    @torch.inference_mode()
    def mean(self, X: Array) -> Posterior:
        """Without the spread, which is most of the cost."""
        module, (A, gains) = self.module_, self.layers_
        H, weights = module.hidden(module.tensor(X), A), gains * self.output_.weights

        @torch.inference_mode()
        def pull_back(d_mean: Array, d_std: Array) -> Array:
            return module.input_gradient(A, H, module.tensor(d_mean).outer(weights)).numpy(
                force=True
            )

        return Posterior((H @ weights).numpy(force=True), np.zeros(len(X)), pull_back)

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


def _solve(F: Tensor, data: Batch, noise: float) -> DualSolution:
    return solve_dual(F, data.y, noise / data.roots**2, data.scatter / noise, data.repeats)


def _descend(module: FourierNet, start: Array, steps: int, data: Batch) -> optimize.OptimizeResult:
    options = {"maxiter": steps, "maxfun": steps + 3, "ftol": 1e-4}
    limits = optimize.Bounds(*module.prior.limits)
    return optimize.minimize(
        loss, start, (module, data), "L-BFGS-B", True, bounds=limits, options=options
    )


@torch.inference_mode()
def loss(weights: Array, module: FourierNet, data: Batch) -> tuple[float, Array]:
    """Minus the log of evidence times prior, and its gradient."""
    at = module.prior.noise
    (A, gains), noise = module.layers(weights), math.exp(2 * weights[at])
    H = module.hidden(data.X, A)
    F = H * gains
    root, inverse, dual, amplitude = _solve(F, data, noise)
    misfit = (len(F) + data.repeats) / 2 * math.log(amplitude) + float(root.diagonal().log().sum())
    twice_dK = inverse.addr_(dual, dual, alpha=-1 / amplitude)
    gradient = module.weight_gradient(weights, data.X, A, H, (twice_dK @ F).mul_(gains))
    gradient[at] = float(twice_dK.diagonal() @ data.roots**-2) * noise
    gradient[at] += data.repeats - data.scatter / noise / amplitude
    cost, slope = module.prior.cost(weights)
    return misfit + data.repeats * weights[at] + cost, gradient + slope
