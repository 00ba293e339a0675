"""The fully connected network of the EGONN paper, with all its weights in one vector."""

import itertools
from typing import NamedTuple

import torch
from torch import Tensor

ACTIVATIONS = {
    "relu": torch.relu,
    "elu": torch.nn.functional.elu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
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
        parts = self.weights.split([n for i, o in self.shape.layers() for n in (i * o, o)])
        for layer, (matrix, bias) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
            inputs = ACTIVATIONS[self.shape.activation](X) if layer else X
            X = torch.nn.functional.linear(inputs, matrix.view(len(bias), -1), bias)
        return X
