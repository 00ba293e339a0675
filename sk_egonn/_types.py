"""The types that every layer uses."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Point = dict[str, Any] | list[Any]
Seed = int | np.random.RandomState | np.random.Generator | None


def draw_seed(random_state: Seed) -> int:
    """An integer seed. ``None`` takes it from the system, never from a global generator."""
    return int(np.random.default_rng(random_state).integers(2**31))


class Posterior(NamedTuple):
    """A model's belief about the noise-free function at some rows.

    `pull_back`, where the model has gradients, turns a score's derivatives by `mean` and by `std`
    into its derivatives by the rows.
    """

    mean: Array
    std: Array
    pull_back: Any = None  # Callable[[Array, Array], Array], or None
