"""The types that every layer uses."""

from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Seed = int | np.random.RandomState | np.random.Generator | None
Json = dict[str, Any]

Point = dict[str, Any] | list[Any]  # in the user's own values, which may be any objects
Plain = int | float | str  # one value as storage keeps it
Params = dict[str, Plain]  # a point as storage keeps it
SpaceSpec = Mapping[str, object] | Sequence[object]  # a space as the user writes it

# From a score's derivatives by the mean and by the deviation, (n,) each, to those by the rows.
PullBack = Callable[[Array, Array], Array]


def draw_seed(random_state: Seed) -> int:
    """An integer seed. ``None`` takes it from the system, never from a global generator."""
    return int(np.random.default_rng(random_state).integers(2**31))


class Posterior(NamedTuple):
    """A model's posterior of the noise-free function at some rows."""

    mean: Array  # (n,)
    std: Array  # (n,)
    pull_back: PullBack | None = None  # where the model has gradients


class Estimator(Protocol):
    """What we need of a scikit-learn estimator. The regressors that we take also predict."""

    def fit(self, X: Any, y: Any, /) -> Self: ...

    def predict(self, X: Any, /, **options: Any) -> Any: ...

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...

    def set_params(self, **params: Any) -> Self: ...


class Kind(StrEnum):
    """What a block of a model's input columns stands for."""

    ORDERED = "ordered"  # one column in [0, 1]
    CATEGORY = "category"  # one-hot, or one column for two categories
    DESCRIPTORS = "descriptors"  # of a choice: centred, with a total variance of 1
    HINT = "hint"  # another model's standardised prediction
    BASIS = "basis"  # the ways in which the hint before it is expected to be off, in its units


Blocks = tuple[tuple[Kind, int], ...]  # each with its number of columns, from left to right
