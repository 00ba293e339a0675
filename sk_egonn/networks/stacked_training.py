"""Full-batch training of many dense networks at once, each with its own optimiser and stop."""

import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .dense import DenseNet, Stack


class Rule(NamedTuple):
    """One of torch's optimisers, at its defaults, as a case of a single update:

    m += blend * (g - m);  v = keep * v + gain * g**2;  w -= lr * m / (sqrt(v) + eps)
    """

    blend: float
    keep: float
    gain: float
    eps: float
    debias: float
    stock: type[torch.optim.Optimizer]


RULES = {
    "sgd": Rule(1, 0, 0, 1, 0, torch.optim.SGD),
    "adam": Rule(0.1, 0.999, 0.001, 1e-8, 1, torch.optim.Adam),
    "rmsprop": Rule(1, 0.99, 0.01, 1e-8, 0, torch.optim.RMSprop),
    "adagrad": Rule(1, 1, 1, 1e-10, 0, torch.optim.Adagrad),
}


class Job(NamedTuple):
    net: DenseNet
    optimizer: str
    lr: float
    epochs: int
    tol: float  # the mean squared error at which to stop
    decay: float  # times the sum of its squared weights, this is added to that error


@torch.inference_mode()
def train(jobs: Sequence[Job], X: Tensor, y: Tensor, shares: Tensor) -> list[list[float]]:
    """Train the networks in place; return each one's loss at every epoch that it ran.

    `shares` are the samples' weights, with a sum of 1. A network leaves the stack at its last
    epoch, at its tolerance, or when its loss is NaN.
    """
    ends: set[int] = set()
    curves: list[list[float]] = [[] for _ in jobs]
    active = sorted(range(len(jobs)), key=lambda k: jobs[k].net.shape.activation)
    states = [torch.stack([w := job.net.weights, 0 * w, 0 * w]) for job in jobs]
    epoch = 0
    while active:
        state = torch.cat([states[k] for k in active], dim=1)
        epoch, losses = _until_one_stops([jobs[k] for k in active], state, epoch, X, y, shares)
        parts = state.split([len(jobs[k].net.weights) for k in active], dim=1)
        for k, part, curve in zip(active, parts, losses, strict=True):
            states[k], loss = part, curve[-1]
            curves[k] += curve
            if epoch == jobs[k].epochs or not loss > jobs[k].tol * (1 + 1e-6):
                jobs[k].net.weights.copy_(part[0])
                ends.add(k)
        active = [k for k in active if k not in ends]
    return curves


def _until_one_stops(
    jobs: Sequence[Job], state: Tensor, done: int, X: Tensor, y: Tensor, shares: Tensor
) -> tuple[int, list[list[float]]]:
    """`state` holds the weights and the two moments, and is updated in place."""
    stack, (weights, m, v) = Stack([job.net.shape for job in jobs], X), state
    sizes = torch.tensor([len(job.net.weights) for job in jobs], device=X.device)
    settings = X.new_tensor([(job.lr, *RULES[job.optimizer][:5]) for job in jobs])
    lr, blend, keep, gain, eps, debias = settings.T.repeat_interleave(sizes, dim=1)
    adam_lr, adam_eps, slopes, losses = lr * debias, eps * debias, 2 * shares, []
    enough, has_decay = [job.tol for job in jobs], any(job.decay for job in jobs)
    decays = X.new_tensor([2 * job.decay for job in jobs]).repeat_interleave(sizes)
    for epoch in range(done + 1, min(job.epochs for job in jobs) + 1):
        error = stack.forward(weights).sub_(y)
        misfit = error.square() @ shares
        gradient = stack.backward(error.mul_(slopes))
        if has_decay:
            gradient.addcmul_(decays, weights)
        losses.append(misfit.tolist())
        m.lerp_(gradient, blend)
        v.mul_(keep).addcmul_(gain, gradient.square_())
        root = math.sqrt(1 - 0.999**epoch)  # Adam's bias corrections, folded into lr and eps
        divisor = v.rsqrt().reciprocal_()  # faster than sqrt
        divisor.add_(eps).add_(adam_eps, alpha=root - 1)
        step = lr.add(adam_lr, alpha=root / (1 - 0.9**epoch) - 1).mul_(m)
        weights.addcdiv_(step, divisor, value=-1)
        if not all(map(operator.gt, losses[-1], enough)):
            break
    return epoch, [list(curve) for curve in zip(*losses, strict=True)]
