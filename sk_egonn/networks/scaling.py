"""The affine maps that let a regressor take data in any units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._types import Array


@dataclass(frozen=True)
class Scaling:
    """scikit-learn's scalers spend longer checking their input than our networks do predicting."""

    centre: Array
    unit: Array

    @classmethod
    def to_box(cls, values: Array) -> Self:
        """Each column onto [-1, 1]."""
        low, high = values.min(axis=0) / 2, values.max(axis=0) / 2
        return cls(low + high, np.where(high > low, high - low, 1.0))

    @classmethod
    def standard(cls, values: Array) -> Self:
        """Each column to mean 0 and variance 1; through the box, so that no square overflows."""
        box = cls.to_box(values)
        boxed = box.apply(values)
        spread = np.where(np.ptp(boxed, axis=0) > 0, boxed.std(axis=0), 1.0)
        return cls(box.undo(boxed.mean(axis=0)), box.unit * spread)

    def apply(self, values: Array) -> Array:
        return (values - self.centre) / self.unit

    def undo(self, values: Array) -> Array:
        return values * self.unit + self.centre
