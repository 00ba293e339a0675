"""The few facts about the data on which good settings depend."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._sklearn import num_samples
from .libraries import Data


class Shape(NamedTuple):
    """Of the data as it reaches the estimator. NaN stands for what is not known."""

    rows: float = math.nan
    columns: float = math.nan
    entry_variance: float = math.nan  # of all the entries of X together
    classes: float = math.nan  # 2 in a regression, which also has one output
    target_scale: float = math.nan  # the deviation of y; 1 in a classification

    @property
    def is_direct(self) -> bool:
        return True

    @classmethod
    def of(cls, X: ArrayLike | None, y: ArrayLike | None, classifies: bool) -> "Shape":
        shape = cls(target_scale=1) if classifies else cls(classes=2)
        if X is not None:
            data = Data(X, is_direct=True)
            shape = shape._replace(
                rows=num_samples(X), columns=data.size(1), entry_variance=data.variance()
            )
        if y is not None:
            dense = y.toarray() if hasattr(y, "toarray") else np.asarray(y)
            targets = pd.DataFrame(dense.reshape(len(dense), -1))
            if classifies:
                shape = shape._replace(classes=max(targets.nunique().max(), targets.shape[1], 2))
            else:
                numbers = targets.apply(pd.to_numeric, errors="coerce")
                shape = shape._replace(target_scale=abs(numbers.std(ddof=0).mean()))
        return cls(*(float(fact) if 0 < fact < math.inf else math.nan for fact in shape))

    def size(self, axis: int) -> float:
        return self.columns if axis else self.rows

    def variance(self) -> float:
        return self.entry_variance

    def filled_from(self, other: "Shape") -> "Shape":
        pairs = zip(self, other, strict=True)
        return Shape(*(theirs if math.isnan(ours) else ours for ours, theirs in pairs))

    def possibilities(self) -> list["Shape"]:
        """Complete shapes that agree with this one, the most typical first."""
        return list(dict.fromkeys(self.filled_from(other) for other in PLAUSIBLE))


# About the middle, the lowest sixth and the highest sixth of the recorded tasks.
PLAUSIBLE = [Shape(1000, 14, 1, 2, 2), Shape(400, 7, 1, 2, 0.4), Shape(5000, 30, 1, 2, 30)]
