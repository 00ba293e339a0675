"""The belief about the miss from a `Target`. Shapes: k rows to predict, and s draws."""

from collections.abc import Sequence

import numpy as np

from .._types import Array, Blocks, Estimator
from ..study.objectives import Miss
from .composite import CompositeSurrogate, Part
from .hints import Hint, Results
from .output_models import CurveOutput, NumberOutput
from .warps import linear_warp, quantity_warp

N_JUDGED = 16  # best results, at which the noise is judged


class MissSurrogate(CompositeSurrogate):
    """The miss is not warped, since a search would then give up on its last digits."""

    least = 0

    def __init__(self, miss: Miss, estimator: Estimator, blocks: Blocks) -> None:
        super().__init__(miss, 1, estimator, blocks, linear_warp)
        (self.output,), self.target = miss.inputs, miss.target

    def new_part(self, blocks: Blocks, is_curve: bool) -> Part:
        if is_curve:
            return CurveOutput(blocks, self.device, self.target)
        return NumberOutput(self.estimator, blocks, quantity_warp)

    def fit(
        self, X: Array, y: Array, hints: Sequence[Hint] = (), results: Results | None = None
    ) -> None:
        self.warp = self.choose_warp(X, y, lambda columns: columns.std(axis=0))
        super().fit(X, y, hints, results)

    @property
    def exact_curve(self) -> CurveOutput | None:
        """The part, if it is a curve whose target has no range. Its miss is then a distance."""
        part = self.parts[self.output]
        return part if isinstance(part, CurveOutput) and self.target.is_exact else None

    def residuals(self, X: Array) -> Array:
        """(k, any): their sum of squares is that of the predicted output's residuals."""
        if curve := self.exact_curve:
            return curve.residuals(self.as_own(X))
        return self.target.residuals(self.parts[self.output].mean(self.as_own(X)))

    def draws(self, X: Array, noisy: bool) -> Array:
        if curve := self.exact_curve:
            distances = curve.distances(self.as_own(X), self.normals[self.output], noisy)
            return distances / np.sqrt(self.target.counts.sum())
        return super().draws(X, noisy)

    def achieved(self, X: Array, losses: Array) -> Array:
        """A measured miss can be near 0 by luck, and then nothing would seem to beat it."""
        return np.where(np.isnan(losses), np.nan, self.belief(X, noisy=False)[0])

    def noise_share(self) -> float:
        """From what noise adds to the variance of the miss."""
        X = self.results.best(N_JUDGED).X
        std, noisy_std = (self.belief(X, noisy)[1] for noisy in (False, True))
        return float(np.sqrt(np.median((noisy_std**2 - std**2).clip(0))))
