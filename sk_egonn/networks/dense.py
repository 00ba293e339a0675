"""Fully connected networks of different shapes, run side by side as one padded stack.

Each network is padded with zeros to the widest and deepest. Every hidden layer has a read-out, and
only a network's last one is not zero, so that all depths run the same operations. A single network
is a stack of one.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor


class Activation(NamedTuple):
    apply_: Callable[[Tensor], Tensor]
    slope: Callable[[Tensor, Tensor], Tensor]  # from its output h, into `out`


def _tanh_(z: Tensor) -> Tensor:
    """Several times faster than torch's own at these sizes."""
    return z.add_(z).sigmoid_().add_(z).sub_(1)


ACTIVATIONS = {
    "relu": Activation(torch.relu_, lambda h, out: torch.sign(h, out=out)),
    "elu": Activation(torch.nn.functional.elu_, lambda h, out: out.copy_(h).clamp_max_(0).add_(1)),
    "tanh": Activation(_tanh_, lambda h, out: out.fill_(1).addcmul_(h, h, value=-1)),
    "sigmoid": Activation(torch.sigmoid_, lambda h, out: torch.addcmul(h, h, h, value=-1, out=out)),
}


class Shape(NamedTuple):
    n_inputs: int
    hidden_layers: int
    neurons: int
    activation: str

    def layers(self) -> list[tuple[int, int]]:
        """Each linear layer's numbers of inputs and outputs."""
        return list(itertools.pairwise([self.n_inputs, *[self.neurons] * self.hidden_layers, 1]))


class DenseNet(torch.nn.Module):
    """`weights` holds each layer's matrix and then its bias, drawn as ``torch.nn.Linear`` does."""

    def __init__(self, shape: Shape, seed: int) -> None:
        super().__init__()
        self.shape = shape
        limit = torch.cat(
            [torch.full([(i + 1) * o], i**-0.5, dtype=torch.float32) for i, o in shape.layers()]
        )
        draws = torch.empty_like(limit).uniform_(
            -1, 1, generator=torch.Generator().manual_seed(seed)
        )
        self.weights = torch.nn.Parameter(draws * limit)

    def forward(self, X: Tensor) -> Tensor:
        return _OneNetwork.apply(self.weights, self.shape, X)


class _OneNetwork(torch.autograd.Function):
    """Lets autograd, and so skorch's own loop, train a stack of one."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, shape: Shape, X: Tensor) -> Tensor:
        ctx.stack = Stack([shape], X)
        return ctx.stack.forward(weights).T

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return ctx.stack.backward(gradients[0].T), None, None


class _Padded:
    """Named views of one vector, which holds a stack's padded weights or their gradients."""

    def __init__(self, shapes: Sequence[Shape], make: Callable[[int], Tensor]) -> None:
        count, width = len(shapes), max(shape.neurons for shape in shapes)
        depth = max(shape.hidden_layers for shape in shapes)
        blocks = [(count * width, shapes[0].n_inputs), (depth - 1, count, width, width)]
        blocks += [(depth, count, width, 1), (depth, count, width, 1), (count, 1)]
        sizes = [math.prod(block) for block in blocks]
        self.flat = make(sum(sizes))
        self.first, self.inner, self.biases, self.read_outs, self.offsets = (
            part.view(block) for part, block in zip(self.flat.split(sizes), blocks, strict=True)
        )


def _slots(shapes: Sequence[Shape]) -> Tensor:
    """Where the networks' own weights, end to end, lie in the padded vector."""
    at, slots = _Padded(shapes, torch.arange), []
    matrices = [at.first.unflatten(0, (len(shapes), -1)), *at.inner]
    for k, shape in enumerate(shapes):
        for layer, (i, o) in enumerate(shape.layers()[:-1]):
            slots += [matrices[layer][k, :o, :i].flatten(), at.biases[layer, k, :o, 0]]
        slots += [at.read_outs[shape.hidden_layers - 1, k, : shape.neurons, 0], at.offsets[k]]
    return torch.cat(slots)


class Stack:
    """The forward and backward passes of some networks on fixed inputs.

    At these sizes, making a view costs as much as a matrix product, so all buffers and views are
    made once. Signals have the shape (layer, network, neuron, sample). Networks with the same
    activation should be neighbours.
    """

    def __init__(self, shapes: Sequence[Shape], X: Tensor) -> None:
        self.X, self.Xt, self.slots = X, X.T.contiguous(), _slots(shapes).to(X.device)
        self.w, self.dw = _Padded(shapes, X.new_zeros), _Padded(shapes, X.new_zeros)
        self.h, self.dh, self.slopes = X.new_empty((3, *self.w.biases.shape[:3], len(X)))
        runs = [
            (ACTIVATIONS[name], len(list(run)))
            for name, run in itertools.groupby(s.activation for s in shapes)
        ]
        activations, lengths = zip(*runs, strict=True)
        self.by_activation = list(
            zip(activations, self.h.split(lengths, 1), self.slopes.split(lengths, 1), strict=True)
        )
        self.activate = [
            [(activation.apply_, h[layer]) for activation, h, _ in self.by_activation]
            for layer in range(len(self.h))
        ]
        self.first = (
            self.w.biases[0].flatten(0, 1),
            self.h[0].flatten(0, 1),
            self.dh[0].flatten(0, 1),
        )
        self.up = list(zip(self.w.biases[1:], self.w.inner, self.h, self.h[1:], strict=False))
        self.down = list(zip(self.dh, self.w.inner.mT, self.dh[1:], self.slopes[1:], strict=False))
        self.read = self.w.read_outs.flatten(0, 1).mT, self.h.flatten(0, 1)
        self.inner = (
            self.dh[1:].flatten(0, 1),
            self.h[:-1].flatten(0, 1).mT,
            self.dw.inner.flatten(0, 1),
        )

    def forward(self, weights: Tensor) -> Tensor:
        """Predictions, of shape (network, sample)."""
        self.w.flat.scatter_(0, self.slots, weights)
        bias, output, _ = self.first
        torch.addmm(bias, self.w.first, self.Xt, out=output)
        for layer, parts in enumerate(self.activate):
            if layer:
                bias, matrix, below, output = self.up[layer - 1]
                torch.baddbmm(bias, matrix, below, out=output)
            for apply_, part in parts:
                apply_(part)
        return torch.bmm(*self.read).view(len(self.h), -1, len(self.X)).sum(0).add_(self.w.offsets)

    def backward(self, error: Tensor) -> Tensor:
        """The weights' gradient, given that of the last predictions."""
        torch.sum(error, 1, keepdim=True, out=self.dw.offsets)
        error = error[:, None]
        torch.sum(torch.mul(self.h, error, out=self.dh), 3, keepdim=True, out=self.dw.read_outs)
        torch.mul(self.w.read_outs, error, out=self.dh)
        for activation, h, slopes in self.by_activation:
            activation.slope(h, slopes)
        for below, transposed, above, slopes in reversed(self.down):
            below.baddbmm_(transposed, above.mul_(slopes))
        self.dh[0].mul_(self.slopes[0])
        torch.mm(self.first[2], self.X, out=self.dw.first)
        torch.bmm(*self.inner[:2], out=self.inner[2])
        torch.sum(self.dh, 3, keepdim=True, out=self.dw.biases)
        return self.dw.flat.gather(0, self.slots)
