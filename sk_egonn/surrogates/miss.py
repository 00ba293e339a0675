"""The posterior of the miss from a `Target`. Shapes: k rows to predict, and s draws."""

from collections.abc import Sequence

import numpy as np

from .._types import Array, Blocks, Estimator
from ..study.objectives import Miss
from .composite import LEAST_STD, MAX_SPANS, SCORES, CompositeSurrogate, Part
from .hints import Hint, Results
from .output_models import CurveOutput, NumberOutput
from .warps import linear_warp, quantity_warp

N_NOISE_POINTS = 16  # best results, at which the noise is estimated


class MissSurrogate(CompositeSurrogate):
    """The search leaves the miss unwarped, which lets it converge to the last digits."""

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
        """The curve's model, if the target has no range, so that the miss is a distance."""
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

    def normal_fit(self, draws: Array) -> tuple[Array, Array]:
        """A miss piles up at 0, where the better half of its draws can mislead.

        Under a logarithmic warp that half is very wide, so the worst draw bounds the deviation. At
        the edge of a range it is all 0, so the expected miss and the worst draw take its place.
        """
        mean, std = super().normal_fit(draws)
        if not self.target.is_exact:
            mean, std = np.fmax(mean, self.warped(draws.mean(axis=1))), np.full_like(std, np.inf)
        widest = (self.warped(draws.max(axis=1)) - mean) / SCORES[-1]
        return mean, np.fmin(std, widest).clip(LEAST_STD, MAX_SPANS)

    def achieved(self, X: Array, losses: Array) -> Array:
        """The incumbent is a posterior mean, since a measured miss can be near 0 by luck."""
        return np.where(np.isnan(losses), np.nan, self.belief(X, noisy=False)[0])

    def noise_share(self) -> float:
        """The root of the variance that noise adds to the miss."""
        X = self.results.best(N_NOISE_POINTS).X
        std, noisy_std = (self.belief(X, noisy)[1] for noisy in (False, True))
        return float(np.sqrt(np.median((noisy_std**2 - std**2).clip(0))))
