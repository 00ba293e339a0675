"""Full-batch training of many dense networks at once, each with its own optimiser and stop."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from .._types import Array
from .dense import DenseNet
from .stack import Stack


class Rule(NamedTuple):
    """One of torch's optimisers, at its defaults, as a case of a single update:

    m = keep[0] * m + gain[0] * g;  v = keep[1] * v + gain[1] * g**2;  w -= lr * m / (sqrt(v) + eps)

    With `debias`, m and v are first divided by the same running sums of the constant 1, which are
    Adam's 1 - beta**t.
    """

    keep: tuple[float, float]
    gain: tuple[float, float]
    eps: float
    debias: bool
    stock: type[torch.optim.Optimizer]

    def coefficients(self) -> tuple[float, ...]:
        """The keeps of m, v and their two divisors, then their four gains, then eps."""
        keep, gain = (self.keep, self.gain) if self.debias else ((0, 0), (1, 1))
        return *self.keep, *keep, *self.gain, *gain, self.eps


RULES = {
    "sgd": Rule((0, 0), (1, 0), 1, False, torch.optim.SGD),
    "adam": Rule((0.9, 0.999), (0.1, 0.001), 1e-8, True, torch.optim.Adam),
    "rmsprop": Rule((0, 0.99), (1, 0.01), 1e-8, False, torch.optim.RMSprop),
    "adagrad": Rule((0, 1), (1, 1), 1e-10, False, torch.optim.Adagrad),
}


class Job(NamedTuple):
    net: DenseNet
    optimizer: str
    lr: float
    epochs: int
    tol: float  # the mean squared error at which to stop
    decay: float  # the loss is that error plus `decay` times the sum of the squared weights


def array_library(device: torch.device) -> Any:
    """NumPy where it can be used, since its calls take a fraction of the time of torch's."""
    return np if device.type == "cpu" else torch


@np.errstate(all="ignore")  # a network that diverges shows it in its loss
def train(jobs: Sequence[Job], X: Array, y: Array, shares: Array) -> list[list[float]]:
    """Train the networks in place, on their device; return each one's loss at every epoch it ran.

    `shares` are the samples' weights, with a sum of 1. A network leaves the stack at its last
    epoch, at its tolerance, or when its loss is NaN.
    """
    device = jobs[0].net.weights.device
    xp = array_library(device)
    data = [xp.asarray(part.astype(np.float32), device=str(device)) for part in (X, y, shares)]
    starts = [xp.asarray(job.net.weights.detach()) for job in jobs]
    states = [xp.stack([weights, *[xp.zeros_like(weights)] * 4]) for weights in starts]
    curves: list[list[float]] = [[] for _ in jobs]
    active = sorted(range(len(jobs)), key=lambda k: jobs[k].net.shape.activation)
    while active:
        state = xp.concat([states[k] for k in active], axis=1)
        n_epochs = min(jobs[k].epochs - len(curves[k]) for k in active)
        losses = _until_one_stops(xp, [jobs[k] for k in active], state, n_epochs, *data)
        end = 0
        for k, curve in zip(active, zip(*losses, strict=True), strict=True):
            states[k] = state[:, end : (end := end + len(starts[k]))]
            curves[k] += curve
        active = [
            k for k in active if len(curves[k]) < jobs[k].epochs and curves[k][-1] > jobs[k].tol
        ]
    for weights, state in zip(starts, states, strict=True):
        weights[...] = state[0]  # it shares its memory with the network's parameter
    return curves


def _until_one_stops(
    xp: Any, jobs: Sequence[Job], state: Any, n_epochs: int, X: Any, y: Any, shares: Any
) -> list[list[float]]:
    """Each epoch's losses. The rows of `state`, updated in place, are w, m, v and the divisors."""
    stack = Stack(xp, [job.net.shape for job in jobs], X)
    settings = [(job.lr, 2 * job.decay, *RULES[job.optimizer].coefficients()) for job in jobs]
    sizes = [len(job.net.weights) for job in jobs]
    table = xp.asarray(np.array(settings, np.float32).T.repeat(sizes, axis=1), device=X.device)
    lr, decays, keep, gain, eps = table[0], table[1], table[2:6], table[6:10], table[10]
    weights, sums, moments, divisors = state[0], state[1:], state[1:3], state[3:]
    terms, corrected = gain + 0, moments + 0
    (gain_m, gain_v), (term_m, term_v), (step, root) = gain[:2], terms[:2], corrected
    tolerances, has_decay = [job.tol for job in jobs], any(job.decay for job in jobs)
    slopes, losses = 2 * shares, []
    for _ in range(n_epochs):
        error = stack.forward(weights) - y
        losses.append(((error * error) @ shares).tolist())
        gradient = stack.backward(error * slopes)
        if has_decay:
            gradient += decays * weights
        xp.multiply(gain_m, gradient, out=term_m)
        xp.multiply(gain_v, gradient, out=term_v)
        term_v *= gradient
        sums *= keep
        sums += terms
        xp.divide(moments, divisors, out=corrected)
        xp.sqrt(root, out=root)
        root += eps
        step /= root
        step *= lr
        weights -= step
        if not all(map(operator.gt, losses[-1], tolerances)):
            break
    return losses
