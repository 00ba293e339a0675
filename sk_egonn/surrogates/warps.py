"""Monotone maps that make an outcome easier to model, whatever its units and tails."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._types import Array
from ..networks.scaling import Scaling

Roughness = Callable[[Array], Array]  # how hard each column of values is to model, in their units

_UNSCALED = Scaling(np.zeros(()), np.ones(()))


@dataclass(frozen=True)
class Warp:
    """Linear within `knee` of `centre` and logarithmic beyond, then standardised."""

    centre: float
    knee: float
    scaling: Scaling = _UNSCALED

    def apply(self, values: Array) -> Array:
        offsets = (values - self.centre) / self.knee
        return self.scaling.apply(np.sign(offsets) * np.log1p(abs(offsets)))

    def undo(self, warped: Array) -> Array:
        logs = self.scaling.undo(warped)
        return self.centre + self.knee * np.sign(logs) * np.expm1(abs(logs).clip(max=300))

    def standardising(self, values: Array) -> Self:
        return replace(self, scaling=Scaling.standard(self.apply(values)))


def linear_warp(values: Array, roughness: Roughness | None = None) -> Warp:
    """As good as no warp."""
    span = float(np.ptp(values)) or abs(values[0]) or 1.0
    return Warp(values.min(), min(1e6 * float(span), 1e308)).standardising(values)


def loss_warp(losses: Array, roughness: Roughness) -> Warp:
    """Compress the tail of bad values, as far as makes them easier to model."""
    return _likeliest(losses, [losses.min()], [3, 1, 0.3, 0.1], roughness, 0)


def quantity_warp(X: Array, values: Array) -> Warp:
    """Compress either tail, if that makes a constrained quantity clearly more linear in X."""
    columns = np.c_[np.ones(len(X)), X - X.mean(axis=0)]
    basis = np.linalg.qr(columns if len(X) > X.shape[1] + 4 else columns[:, :1])[0]

    def misfit(warped: Array) -> Array:
        return (warped - basis @ (basis.T @ warped)).std(axis=0) + 1e-9 * warped.std(axis=0)

    knees = [3, 1, 0.3, 0.1, 0.01, 1e-3, 1e-4]
    return _likeliest(values, [values.min(), values.max()], knees, misfit, 0.3)


def _likeliest(
    values: Array, centres: list[float], knees: list[float], roughness: Roughness, handicap: float
) -> Warp:
    """Knees count in median gaps. A warp must beat no warp by `handicap` nats a sample."""
    options = [linear_warp(values)]
    if not np.ptp(values):
        return options[0]
    for centre in centres:
        gap = float(np.median(abs(values - centre)[values != centre]))
        options += [Warp(centre, knee * gap) for knee in knees]
    options[0] = replace(options[0], scaling=_UNSCALED)
    stretch = [np.log(warp.knee + abs(values - warp.centre)).mean() for warp in options]
    costs = (
        np.log(roughness(np.transpose([warp.apply(values) for warp in options])) + 1e-300) + stretch
    )
    costs[0] -= handicap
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
