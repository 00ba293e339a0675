"""The default network's hidden layer as a classifier of where evaluations succeed."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from .._types import Array, Blocks, Kind, Posterior
from .evidence import EvidenceNet
from .fourier import FourierNet
from .output_layer import DualSolution, OutputLayer, solve_dual

# (The latent function's deviation against unit noise, the log gain of its linear part.) They run
# from a sharp, nearly flat edge to failures that strike anywhere.
HYPOTHESES = [(10.0, 2.0), (10.0, 0.0), (0.3, 0.0)]
ADDITIVE_GAIN = -2.5  # as a log: failures seldom ripple along one input
SWEEPS = 15


class SuccessModel:
    """A probit model, fitted by expectation propagation. An evaluation succeeds where it is > 0.

    Regression on the labels would blur the boundary of the failures. A classifier narrows it down
    with each label, as bisection does.
    """

    def __init__(self, blocks: Blocks, device: str = "cpu", trust: tuple[float, ...] = ()) -> None:
        self.net = EvidenceNet.around(FourierNet(blocks, 64, rotate=False, trust=trust), device)

    def fit(self, X: Array, succeeded: Array) -> None:
        self.inputs, signs = self.net.input_scaling(X), np.where(succeeded, 1.0, -1.0)
        fits = [self._propagate(self.inputs.apply(X), signs, *guess) for guess in HYPOTHESES]
        _, self.deviation, weights, self.output = max(fits, key=lambda fit: fit[0])
        self.net.load_weights(weights)

    def _propagate(
        self, X: Array, signs: Array, deviation: float, linear: float
    ) -> tuple[float, float, Array, OutputLayer]:
        """Each label becomes a Gaussian site; also returns the leave-one-out log likelihood."""
        module, noise = self.net.module_, deviation**-2
        weights = module.prior.centre.copy()
        gains = {Kind.ORDERED: linear, Kind.CATEGORY: linear, "additive": ADDITIVE_GAIN}
        usual = zip(module.prior.groups, weights[module.prior.gains], strict=True)
        weights[module.prior.gains] = [gains.get(group, gain) for group, gain in usual]
        self.net.load_weights(weights)
        F = self.net.features(module.tensor(X))
        precisions, shifts = np.ones(len(X)), signs.copy()
        for _ in range(SWEEPS):
            solution = solve_dual(
                F, module.tensor(shifts / precisions), module.tensor(1 / precisions)
            )
            mean, variance = _cavities(solution, shifts, precisions)
            total = variance + noise
            z = signs * mean / np.sqrt(total)
            ratio = math.sqrt(2 / math.pi) / special.erfcx(-z / math.sqrt(2))  # pdf over cdf
            slope = signs * ratio / np.sqrt(total)
            curvature = (ratio * (z + ratio)).clip(0, 1) / total
            divisor = 1 - variance * curvature
            precisions += (np.maximum(curvature / divisor, 1e-6) - precisions) / 2  # damped
            shifts += ((slope + mean * curvature) / divisor - shifts) / 2
        output = replace(OutputLayer.from_dual(F, solution, noise), amplitude=1.0)
        return float(special.log_ndtr(z).sum()), deviation, weights, output

    def posterior(self, X: Array) -> Posterior:
        """The chance of success is Φ(mean / std)."""
        mean, latent, pull_back = self.net.posterior(self.inputs.apply(X), self.output)
        std = np.hypot(latent, 1 / self.deviation)
        return Posterior(
            mean,
            std,
            lambda d_mean, d_std: pull_back(d_mean, d_std * latent / std) / self.inputs.unit,  # type: ignore[misc]
        )


def _cavities(solution: DualSolution, shifts: Array, precisions: Array) -> tuple[Array, Array]:
    """The latent function's mean and variance at each sample, without that sample's site."""
    diagonal, dual = solution.inverse.diagonal().numpy(force=True), solution.dual.numpy(force=True)
    return shifts / precisions - dual / diagonal, np.maximum(1 / diagonal - 1 / precisions, 1e-12)
