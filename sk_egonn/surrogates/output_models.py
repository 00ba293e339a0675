"""The model of one output from which an objective is computed: a number, or a curve.

Shapes: n results, k rows to predict, s draws and p points of a curve. `normals` is (s, n_normals).
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import linalg
from torch import Tensor

from .._types import Array, Blocks, Estimator
from ..networks.curve_net import CurveNet
from ..networks.evidence import MAX_DUAL_SAMPLES
from ..study.objectives import Target
from .capabilities import LeavesOneOut, roughness_model
from .extremes import winsorized
from .surrogate import Surrogate
from .warps import Chooser, size_of

MAX_DIRECTIONS = 32  # in which the draws of a curve vary


class NumberOutput:
    """An output that is one number, with a surrogate and a warp of its own."""

    n_normals = 1

    def __init__(self, estimator: Estimator, blocks: Blocks, choose_warp: Chooser) -> None:
        self.surrogate = Surrogate(estimator, blocks, choose_warp)

    @property
    def model(self) -> Estimator:
        return self.surrogate.model

    def fit(self, X: Array, values: Array, ranks: Array) -> None:
        self.surrogate.fit(X, winsorized(values, np.empty(0)))
        self.is_smooth = self.surrogate.posterior(X[:1]).pull_back is not None

        # A warp's inverse bends at its ends. A ratio would turn that bend into a false optimum, so
        # they are moved out, to twice their distance from the warp's centre.
        warp = self.surrogate.warp
        ends = np.r_[warp.ends, 2 * np.array(warp.ends) - warp.centre]
        self.warp = replace(warp, ends=(ends.min(), ends.max()))

    def fantasize(self, X: Array) -> None:
        self.surrogate.fantasize(X)

    def held_out_scores(self) -> Array | None:
        """(n,): the standardised leave-one-out errors, if the model has them in closed form."""
        model = roughness_model(self.model)
        return np.divide(*model.leave_one_out()) if isinstance(model, LeavesOneOut) else None

    def mean(self, X: Array) -> Array:
        return self.warp.undo(self.surrogate.belief(X, noisy=False)[0])

    def draws(self, X: Array, normals: Array, noisy: bool) -> Array:
        """(k, s)"""
        mean, std = self.surrogate.belief(X, noisy)
        return self.warp.undo(mean[:, None] + std[:, None] * normals.T)


class CurveOutput:
    """An output that is a curve. The points that `target` skips do not train the network.

    `focus` is that of `CurveNet`. With the default of 2, the misfit grows like the remainder of a
    first-order Taylor series, which suits a search.
    """

    n_normals, is_smooth = MAX_DIRECTIONS, True

    def __init__(
        self, blocks: Blocks, device: str, target: Target | None = None, focus: float = 2
    ) -> None:
        self.model, self.target = CurveNet(blocks, device, focus), target

    def fit(self, X: Array, curves: Array, ranks: Array) -> None:
        """The result with the least rank is the reference."""
        rows = _best_and_spread(ranks)
        curves = _filled(curves[rows])
        self.reference, self.differences = curves[0], curves[1:] - curves[0]
        self.__dict__.pop("_whole", None)

        # The differences span at most n directions, however long the curve is.
        columns = self._columns(curves)
        self.size = size_of(columns[0]) if columns[0].any() else 1.0
        columns = (columns / self.size).clip(-1e100, 1e100)
        vectors = np.r_[columns[1:] - columns[0], columns[:1]]
        triangle = linalg.qr(vectors.T, mode="raw", check_finite=False)[1].T
        self.offset, reduced = triangle[-1], np.ascontiguousarray(triangle[:-1])
        self.model.fit(X[rows], reduced)
        self.weights, self.whitened = self.model.read_out(reduced)
        self.directions = np.linalg.svd(self.whitened, full_matrices=False)[0].T[:MAX_DIRECTIONS]

    def _columns(self, curves: Array) -> Array:
        """What the network learns: with a target, the scaled residuals; else the curves."""
        if self.target is None:
            return curves[:, ~np.isnan(curves[0])]
        target = self.target
        return ((curves - curves[0].clip(target.low, target.high)) / target.scale)[:, target.counts]

    def fantasize(self, X: Array) -> None:
        self.model.fantasize(X)

    @cached_property
    def _whole(self) -> tuple[Tensor, Array]:
        return self.model.read_out(np.nan_to_num(self.differences))

    def mean(self, X: Array) -> Array:
        """(k, p)"""
        return self.reference + (self.model.features(X) @ self._whole[0]).numpy(force=True)

    def std(self, X: Array) -> Array:
        """(k, p): the standard deviation of a new observation."""
        spread = self.model.spread(self.model.features(X), noisy=True)
        return np.outer(spread, np.hypot.reduce(self._whole[1], axis=0)) + 0 * self.reference

    def draws(self, X: Array, normals: Array, noisy: bool) -> Array:
        """(k, s, p)"""
        spread = self.model.spread(self.model.features(X), noisy)
        return self.mean(X)[:, None] + spread[:, None, None] * self._errors(normals, self._whole[1])

    def _errors(self, normals: Array, whitened: Array) -> Array:
        return normals[:, : len(self.directions)] @ self.directions @ whitened

    def residuals(self, X: Array) -> Array:
        """The residuals from an exact target, rotated into at most n + 1 coordinates."""
        return self.size * self._residuals(self.model.features(X))

    def change_errors(self, starts: Array, ends: Array) -> Array:
        """(k, k): the standard error of the j-th change in the residuals, along the i-th."""
        step = self.model.features(ends) - self.model.features(starts)
        changes = (step @ self.weights).numpy(force=True)
        along = changes / np.linalg.norm(changes, axis=1, keepdims=True).clip(1e-300)
        sizes = self.size * np.linalg.norm(along @ self.whitened.T, axis=1)
        return np.outer(sizes, self.model.spread(step))

    def _residuals(self, F: Tensor) -> Array:
        return self.offset + (F @ self.weights).numpy(force=True)

    def distances(self, X: Array, normals: Array, noisy: bool) -> Array:
        """(k, s): each draw's distance from an exact target, without building its curve."""
        F, errors = self.model.features(X), self._errors(normals, self.whitened)
        means, spread = self._residuals(F), self.model.spread(F, noisy)[:, None]
        squares = np.sum(means**2, axis=1, keepdims=True) + 2 * spread * (means @ errors.T)
        return self.size * np.sqrt((squares + spread**2 * np.sum(errors**2, axis=1)).clip(0))


def _best_and_spread(ranks: Array) -> Array:
    """As many rows as one solve takes, best first: half are the best, and half span the rest."""
    order, half = np.argsort(ranks, kind="stable"), MAX_DUAL_SAMPLES // 2
    if len(order) <= MAX_DUAL_SAMPLES:
        return order
    return np.r_[order[:half], order[np.linspace(half, len(order) - 1, half).astype(int)]]


def _filled(curves: Array) -> Array:
    """Each value that is not finite is replaced by the first finite one at that point."""
    is_known = np.isfinite(curves)
    if is_known.all():
        return curves
    first = curves[is_known.argmax(axis=0), np.arange(curves.shape[1])]
    return np.where(is_known, curves, np.where(is_known.any(axis=0), first, np.nan))
