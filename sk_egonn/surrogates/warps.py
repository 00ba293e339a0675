"""Monotone maps that make an outcome easier to model, whatever its units and tails."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._types import Array
from ..networks.scaling import Scaling


@dataclass(frozen=True)
class Warp:
    """Linear within `knee` of `centre` and logarithmic beyond, then standardised."""

    centre: float
    knee: float
    scaling: Scaling = Scaling(np.float64(0), np.float64(1))  # type: ignore[arg-type]

    def apply(self, values: Array) -> Array:
        offsets = (values - self.centre) / self.knee
        return self.scaling.apply(np.sign(offsets) * np.log1p(abs(offsets)))

    def undo(self, warped: Array) -> Array:
        logs = self.scaling.undo(warped)
        return self.centre + self.knee * np.sign(logs) * np.expm1(abs(logs).clip(max=300))

    def cost(self, values: Array, basis: Array) -> float:
        """Minus the log likelihood that the warped values are `basis` @ w plus Gaussian noise."""
        warped = self.apply(values)
        misfit = np.sqrt(np.mean((warped - basis @ (warped @ basis)) ** 2)) + 1e-9 * np.ptp(warped)
        stretch = np.log(self.knee + abs(values - self.centre)).mean()
        return float(np.log(misfit + 1e-300) + stretch)

    def standardising(self, values: Array) -> Self:
        return replace(self, scaling=Scaling.standard(self.apply(values)))


def _candidates(values: Array, centre: float, knees: list[float]) -> list[Warp]:
    gaps = abs(values - centre)
    return [Warp(centre, knee * float(np.median(gaps[gaps > 0]))) for knee in knees if gaps.any()]


def linear_warp(values: Array) -> Warp:
    """As good as no warp."""
    return Warp(float(values.min()), 1e6 * float(np.ptp(values)) or 1.0).standardising(values)


def loss_warp(losses: Array) -> Warp:
    """Compress the bad tail just enough to make the losses most nearly normal."""
    options = _candidates(losses, float(losses.min()), [1e3, 3, 1, 0.3, 0.1]) or [
        Warp(losses[0], 1)
    ]
    constant = np.full((len(losses), 1), len(losses) ** -0.5)
    return min(options, key=lambda warp: warp.cost(losses, constant)).standardising(losses)


def quantity_warp(X: Array, values: Array) -> Warp:
    """Compress either tail, if that makes a constrained quantity clearly more linear in X."""
    columns = np.c_[np.ones(len(X)), X - X.mean(axis=0)]
    basis = np.linalg.qr(columns if len(X) > X.shape[1] + 4 else columns[:, :1])[0]
    knees = [1e3, 3, 1, 0.3, 0.1, 0.01, 1e-3, 1e-4]
    options = [w for end in (values.min(), values.max()) for w in _candidates(values, end, knees)]
    if not options:
        return Warp(values[0], abs(values[0]) or 1.0)
    costs = np.array([warp.cost(values, basis) for warp in options])
    costs[0] -= 0.3
    return options[costs.argmin()].standardising(values)


def is_penalty(values: Array) -> Array:
    """Which values stand on a plateau so far above the rest that they can only mean "failed"."""
    levels = np.unique(values[np.isfinite(values)]) / 2
    top = len(levels)
    while top > 2:
        gaps, below = np.diff(levels[:top])[1:], levels[1 : top - 1] - levels[0]
        above = levels[top - 1] - levels[2:top]
        cliffs = np.flatnonzero(
            (gaps / 1e4 > below) & ((above < gaps / 1e3) | (gaps / 1e15 > below))
        )
        if not len(cliffs):
            break
        top = cliffs[-1] + 2
    return values / 2 > levels[top - 1] if top else np.zeros(len(values), dtype=bool)
