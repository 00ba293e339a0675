"""The posterior of a `Formula`, from its outputs' models and from a model of its own values.

A formula may be harder to model than its outputs, as a sum of squares is, or easier, as a ratio is
where a common factor cancels. So the two posteriors are weighted by their precisions, as a
generalised product of experts (Cao and Fleet, 2014).
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from .._types import Array, Blocks, Estimator
from ..study.objectives import Expression
from .composite import LEAST_STD, CompositeSurrogate, Part
from .hints import Hint, Results
from .output_models import CurveOutput, NumberOutput
from .surrogate import Surrogate
from .warps import Chooser, output_warp


class FormulaSurrogate(CompositeSurrogate):
    def __init__(
        self, formula: Expression, sign: int, estimator: Estimator, blocks: Blocks, warp: Chooser
    ) -> None:
        super().__init__(formula, sign, estimator, blocks, warp)
        self.direct = Surrogate(estimator, blocks, warp)

    def new_part(self, blocks: Blocks, is_curve: bool) -> Part:
        if is_curve:
            return CurveOutput(blocks, self.device)
        return NumberOutput(self.estimator, blocks, output_warp)

    def fit(
        self, X: Array, y: Array, hints: Sequence[Hint] = (), results: Results | None = None
    ) -> None:
        """A source without the outputs can only inform the direct model."""
        self.direct.first_warp = self.first_warp
        self.direct.fit(X, y, [hint for hint in hints if not hint.results])
        self.warp = self.direct.warp
        super().fit(X, y, hints, results)

    def refitted(self, rows: Array) -> Self:
        twin = super().refitted(rows)
        twin.direct = self.direct.refitted(rows)
        return twin

    def fantasize(self, X: Array) -> None:
        super().fantasize(X)
        self.direct.fantasize(X)

    def belief(self, X: Array, noisy: bool) -> tuple[Array, Array]:
        """Both experts learn from the same results, so their precisions are halved."""
        mean, std = super().belief(X, noisy)
        direct_mean, direct_std = self.direct.belief(X, noisy)
        share = 1 / (1 + (std / direct_std.clip(LEAST_STD)) ** 2)
        return share * mean + (1 - share) * direct_mean, np.sqrt(2 * share) * std

    def noise_share(self) -> float:
        return self.direct.noise_share()
