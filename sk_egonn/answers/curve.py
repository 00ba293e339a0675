"""The posterior of an output that is a curve. Shapes: n results, k rows and p points."""

from functools import cached_property

import numpy as np

from .._threads import one_thread
from .._types import Array, Blocks
from ..surrogates.output_models import CurveOutput
from .validation import LEAST_POINTS, N_FOLDS, widening_for

FOCUS = 1  # the misfit is proportional to the distance, which predicts best over the whole space


class CurvePosterior:
    """`curves` is (n, p), with the best result first."""

    def __init__(self, X: Array, curves: Array, blocks: Blocks, device: str) -> None:
        self.X, self.curves, self.blocks, self.device = X, curves, blocks, device
        self.model = self._fitted(np.arange(len(X)))

    def _fitted(self, rows: Array) -> CurveOutput:
        model = CurveOutput(self.blocks, self.device, focus=FOCUS)
        with one_thread():
            model.fit(self.X[rows], self.curves[rows], ranks=rows)
        return model

    @cached_property
    def _widening(self) -> float:
        """The factor by which cross-validation inflates the standard deviations; at least 1."""
        rows, ratios = np.arange(len(self.X)), np.ones(len(self.X))
        for fold in range(min(N_FOLDS, len(rows))) if len(rows) >= LEAST_POINTS else ():
            held_out = rows % N_FOLDS == fold
            model, X = self._fitted(rows[~held_out]), self.X[held_out]
            errors, stds = self.curves[held_out] - model.mean(X), model.std(X)
            is_known = np.isfinite(errors) & (stds > 0)
            scores = np.divide(errors, stds, out=np.zeros_like(errors), where=is_known)
            ratios[held_out] = np.hypot.reduce(scores, axis=1) / is_known.sum(axis=1).clip(1) ** 0.5
        return max(widening_for(self.X, rows, ratios), 1)

    def mean(self, X: Array) -> Array:
        """(k, p)"""
        return self.model.mean(X)

    def std(self, X: Array) -> Array:
        """(k, p): the standard deviation of a new observation."""
        return self._widening * self.model.std(X)
