"""The affine maps that let a regressor take data in any units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._types import Array, Blocks, Kind

LEAST_HINT_SPREAD = 0.3  # so that a hint which hardly varies among the results is not blown up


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
    def of_blocks(cls, X: Array, blocks: Blocks, zoom: bool) -> Self:
        """Ordered columns onto [-1, 1]: their whole range, or with `zoom` what the rows span.

        Any two categories end up √2 apart, which is 70% of an ordered range. A hint and its basis
        are standardised together, so that their sizes keep their ratio.
        """
        kinds, widths = (
            np.repeat(part, [width for _, width in blocks]) for part in zip(*blocks, strict=True)
        )
        box = cls.to_box(
            X if zoom else np.r_[X, np.zeros((1, len(kinds))), np.ones((1, len(kinds)))]
        )
        ordered, category = kinds == Kind.ORDERED, kinds == Kind.CATEGORY
        centre = np.where(ordered, box.centre, category / np.maximum(widths, 2))
        unit = np.where(ordered, box.unit, np.where(category & (widths == 1), 0.5**0.5, 1))
        hinted, owner = np.isin(kinds, [Kind.HINT, Kind.BASIS]), np.cumsum(kinds == Kind.HINT)
        variances = np.bincount(owner, X.var(axis=0) * hinted)[owner]
        spread = np.sqrt(variances + LEAST_HINT_SPREAD**2)
        return cls(np.where(hinted, X.mean(axis=0), centre), np.where(hinted, spread, unit))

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
