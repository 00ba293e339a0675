"""Any regressor with a spread, behind the one interface that a search needs."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from .._threads import one_thread
from .._types import Array, Posterior
from . import capabilities as can
from .warps import Roughness, Warp


def check_spread(estimator: Any) -> None:
    """Refuse a regressor without a spread before any evaluation is spent."""
    last = estimator
    while hasattr(last, "steps") and hasattr(last, "named_steps"):
        last = last.steps[-1][1]
    parameters = inspect.signature(last.predict).parameters if hasattr(last, "predict") else {}
    if not any(p.name == "return_std" or p.kind is p.VAR_KEYWORD for p in parameters.values()):
        raise _no_spread(estimator)


def _no_spread(estimator: Any) -> TypeError:
    return TypeError(
        f"{estimator!r} has no predict(X, return_std=True), and the search needs a spread. "
        f"Give it one with EGONNRegressor(nn_y={estimator!r})."
    )


class Surrogate:
    """The model of one outcome. Its posterior is in warped units.

    A `thorough` one always trains afresh, which is slower and gives better intervals.
    """

    def __init__(self, estimator: Any, thorough: bool = False) -> None:
        self.model, self.thorough, self.judges = estimator, thorough, False
        self.has_posterior = isinstance(estimator, can.HasPosterior)

    def fit(self, X: Array, y: Array, choose_warp: Callable[[Array, Roughness], Warp]) -> None:
        """The last fit judges the warps, if it can; else the most nearly normal wins."""

        def roughness(columns: Array) -> Array:
            judged = self.model.roughness(X, columns) if self.judges else None
            return columns.std(axis=0) if judged is None else judged

        if not self.judges and isinstance(self.model, can.JudgesTargets):
            stride = len(y) // 128 or 1  # a first look needs few rows
            self._train(X[::stride], y[::stride], choose_warp(y, roughness))
            self.judges = True
            if stride == 1 and choose_warp(y, roughness).knee == self.warp.knee:
                return
        self._train(X, y, choose_warp(y, roughness))

    def _train(self, X: Array, y: Array, warp: Warp) -> None:
        self.X, self.warp, targets = X, warp, warp.apply(y)
        fitted = (
            self.model.fit(X, targets) if self.thorough else can.refitted(self.model, X, targets)
        )
        self.model = self.current = fitted

    def expect(self, X: Array) -> None:
        """Until the next call, take these rows as about to be observed."""
        can_expect = len(X) and isinstance(self.model, can.Expects)
        self.current = self.model.expecting(X) if can_expect else self.model

    def posterior(self, X: Array) -> Posterior:
        if self.has_posterior:
            mean, std, pull_back = self.current.posterior(X)
        else:
            (mean, std), pull_back = self.predict(X), None
        if not (std.min() > 0 and std.max() < np.inf):  # without a spread, distance stands in
            gaps = cdist(X, self.X[-2000:]).min(axis=1) + 1e-12
            std, pull_back = np.where((std > 0) & (std < np.inf), std, gaps), None
        return Posterior(mean, std, pull_back)

    def interval(self, X: Array, z: float) -> Array:
        """Three rows in the outcome's own units: an observation's median, between its ±z points."""
        with one_thread():
            mean, std = self.predict(X)
        return self.warp.undo(np.array([mean - z * std, mean, mean + z * std]))

    def predict(self, X: Array) -> tuple[Array, Array]:
        try:
            mean, std = self.model.predict(X, return_std=True)
        except TypeError as error:
            raise _no_spread(self.model) if "return_std" in str(error) else error from None
        return np.ravel(mean).astype(float), np.ravel(std).astype(float)
