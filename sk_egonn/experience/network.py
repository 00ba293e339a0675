"""A learned network: how the loss and the cost of a training depend on its settings.

With h(x) the last hidden layer at the inputs x, and d a task's descriptors,

    gap(x) = h(x) @ shapes @ coefficients        log seconds(x) = h(x) @ costs @ [1, d].

The *gap* is log(1 + (loss - best) / unit), where the unit is the lower quartile of the task's
distances from its best loss. Each recorded task and metric has its own coefficients, and `effects`
says how they change with the size of the data. tests/benchmarks/experience learns all of these.
"""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._types import Array
from .shape import Shape

METRICS = ("squared", "absolute", "log", "rank")  # the error rate is a classifier's "absolute"
N_SIZES = 3  # the first descriptors


def descriptors(shape: Shape, classifies: bool) -> Array:
    sizes = np.log([shape.rows / 1000, shape.columns / 14, shape.classes / 2])
    return np.r_[sizes, classifies - 0.5]


class Network(NamedTuple):
    first: Array  # (n_inputs + 1, width); the last row of a matrix is its bias
    second: Array  # (width + 1, width)
    shapes: Array  # (width + 1, n_shapes)
    costs: Array  # (width + 1, 1 + n_descriptors)
    effects: Array  # (2, N_SIZES, n_shapes), for regression and for classification
    coefficients: Array  # (n_tasks, n_shapes)
    descriptors: Array  # (n_tasks, n_descriptors)
    metrics: Array  # (n_tasks,): places in METRICS

    def hidden(self, inputs: Array) -> Array:
        """(n, width + 1), of which the last column is 1."""
        for layer in (self.first, self.second):
            sums = inputs @ layer[:-1] + layer[-1]
            inputs = sums * expit(sums)
        return np.c_[inputs, np.ones(len(inputs))]

    def pull_back(self, inputs: Array, d_hidden: Array) -> Array:
        """From derivatives by `hidden` to those by the inputs."""
        slopes = []
        for layer in (self.first, self.second):
            sums = inputs @ layer[:-1] + layer[-1]
            gates = expit(sums)
            inputs = sums * gates
            slopes.append(gates + inputs * (1 - gates))
        d_first = (d_hidden[:, :-1] * slopes[1]) @ self.second[:-1].T
        return (d_first * slopes[0]) @ self.first[:-1].T

    def tasks_like(self, shape: Shape, classifies: bool, metric: str | None) -> tuple[Array, Array]:
        """The recorded tasks of this kind, as they would be with the sizes that are known.

        Returns what turns `hidden` into each one's gaps, and into their mean log seconds.
        """
        is_alike = (self.descriptors[:, -1] > 0) == classifies
        if metric and np.any(same := is_alike & (self.metrics == METRICS.index(metric))):
            is_alike = same
        theirs = self.descriptors[is_alike]
        ours = descriptors(shape, classifies).clip(theirs.min(axis=0), theirs.max(axis=0))
        moves = np.nan_to_num(ours - theirs)
        effects = self.effects[int(classifies)]
        coefficients = self.coefficients[is_alike] + moves[:, :N_SIZES] @ effects
        return self.shapes @ coefficients.T, self.costs @ np.r_[1, (theirs + moves).mean(axis=0)]


@cache
def load(name: str) -> Network:
    path = files(__package__) / "weights" / f"{name}.npz"
    with path.open("rb") as file, np.load(file) as arrays:
        return Network(**{field: arrays[field].astype(float) for field in Network._fields})
