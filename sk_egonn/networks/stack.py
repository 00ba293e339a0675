"""The forward and backward passes of many dense networks at once, as batched matrix products.

Each network is padded with zeros to the widest and deepest. Every layer also has two linear units
that copy themselves to the next: a constant 1, whose weights are the biases, and the output, which
a network writes after its own last hidden layer. So all shapes run the same operations.

At these sizes a call costs more than its arithmetic. All buffers and views are therefore made once,
and the code uses only functions that NumPy and torch share, as `xp`.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._types import Array
from .dense import Shape

ONE, OUTPUT = -2, -1  # the places of the two linear units, after the neurons


class _Activation:
    """One activation function, in place on the (layer, network, neuron, sample) signals `h`."""

    def __init__(self, xp: Any, name: str, h: Any, slopes: Any) -> None:
        self.xp, self.name, self.h, self.slopes, self.layers = xp, name, h, slopes, list(h)
        self.zeros, self.ones, self.scratch = (xp.full_like(h[0], x) for x in (0, 1, 0))

    def apply(self, layer: int) -> None:
        xp, z, scratch = self.xp, self.layers[layer], self.scratch
        if self.name == "relu":
            xp.maximum(z, self.zeros, out=z)
        elif self.name == "tanh":
            xp.tanh(z, out=z)
        elif self.name == "elu":
            xp.exp(xp.minimum(z, self.zeros, out=scratch), out=scratch)
            scratch -= self.ones
            xp.maximum(z, scratch, out=z)
        else:
            xp.exp(xp.negative(z, out=scratch), out=scratch)
            scratch += self.ones
            xp.divide(self.ones, scratch, out=z)

    def differentiate(self) -> None:
        """Write the derivatives of all layers into `slopes`. Each is a function of the output."""
        xp, h, out = self.xp, self.h, self.slopes
        if self.name == "relu":
            xp.greater(h, self.zeros, out=out)
        elif self.name == "tanh":
            xp.subtract(self.ones, xp.multiply(h, h, out=out), out=out)
        elif self.name == "elu":
            xp.add(self.ones, xp.minimum(h, self.zeros, out=out), out=out)
        else:
            xp.subtract(h, xp.multiply(h, h, out=out), out=out)


class Stack:
    """Some networks on the fixed inputs X. Those with the same activation should be neighbours."""

    def __init__(self, xp: Any, shapes: Sequence[Shape], X: Any) -> None:
        def zeros(*shape: int) -> Any:
            return xp.zeros(shape, dtype=X.dtype, device=X.device)

        (n_samples, n_inputs), count, self.xp = X.shape, len(shapes), xp
        depth, width = max(s.hidden_layers for s in shapes), max(s.neurons for s in shapes) + 2
        blocks = [(count, width, n_inputs + 2), (depth, count, width, width)]
        size = sum(np.prod(block) for block in blocks)
        self.slots = xp.asarray(_slots(shapes, *_split(np.arange(size), blocks)), device=X.device)
        self.padded, self.padded_gradient = zeros(size), zeros(size)
        (first, later), (d_first, d_later) = (
            _split(flat, blocks) for flat in (self.padded, self.padded_gradient)
        )
        first[:, ONE, ONE] = later[..., ONE, ONE] = later[..., OUTPUT, OUTPUT] = 1

        inputs = zeros(n_inputs + 2, n_samples)
        inputs[:n_inputs], inputs[ONE] = X.T, 1
        h, slopes = zeros(depth, count, width, n_samples), zeros(depth, count, width, n_samples) + 1
        dh = zeros(depth + 1, count, width, n_samples)  # the last layer is only its output unit
        self.activations, end = [], 0
        for name, group in itertools.groupby(shape.activation for shape in shapes):
            neurons = np.s_[:, end : (end := end + len(list(group))), :ONE]
            self.activations.append(_Activation(xp, name, h[neurons], slopes[neurons]))

        # Each entry holds the two factors of a matrix product, and the buffer for it.
        self.up = list(zip([first, *later], [inputs, *h], h, strict=False))
        self.read_out = later[-1, :, OUTPUT:], h[-1], zeros(count, 1, n_samples)
        self.down = list(zip(later.mT, dh[1:], dh, slopes, strict=False))[::-1]
        self.to_weights = (dh[0], inputs.T, d_first), (dh[1:], h.mT, d_later)
        self.output, self.d_output = self.read_out[2][:, 0], dh[-1, :, OUTPUT]

    def forward(self, weights: Any) -> Any:
        """The predictions, of shape (network, sample), from all networks' weights end to end."""
        self.padded[self.slots] = weights
        for layer, (matrix, below, signals) in enumerate(self.up):
            self.xp.matmul(matrix, below, out=signals)
            for activation in self.activations:
                activation.apply(layer)
        self.xp.matmul(*self.read_out[:2], out=self.read_out[2])
        return self.output

    def backward(self, d_output: Any) -> Any:
        """A loss's gradient by the weights, given its gradient by the last predictions."""
        self.d_output[...] = d_output
        for activation in self.activations:
            activation.differentiate()
        for transposed, above, below, slopes in self.down:
            self.xp.matmul(transposed, above, out=below)
            below *= slopes
        for errors, signals, gradient in self.to_weights:
            self.xp.matmul(errors, signals, out=gradient)
        return self.xp.take(self.padded_gradient, self.slots)


def _split(flat: Any, blocks: Sequence[tuple[int, ...]]) -> tuple[Any, Any]:
    """Views of a padded vector: the first layer's matrices, and those of the later layers."""
    cut = np.prod(blocks[0])
    return flat[:cut].reshape(blocks[0]), flat[cut:].reshape(blocks[1])


def _slots(shapes: Sequence[Shape], first: Array, later: Array) -> Array:
    """Where the networks' own weights, end to end, lie in the padded vector."""
    slots = []
    for k, shape in enumerate(shapes):
        for layer, (n_in, n_out) in enumerate(shape.layers()):
            matrix = later[layer - 1, k] if layer else first[k]
            rows = matrix[:n_out] if layer < shape.hidden_layers else matrix[OUTPUT:]
            slots += [rows[:, :n_in].ravel(), rows[:, ONE]]
    return np.concatenate(slots)
