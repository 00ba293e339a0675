"""The two kinds of extreme value that no warp can handle: cliffs and outliers.

A cliff is a huge gap, such as lies below the penalty of 1e30 that a solver returns. An outlier is a
lone value far from all others, such as a typing error.

Both are still results: they keep their status, and `history_` and `best_params_` count them.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from .._types import Array
from ..networks.fourier_regressor import FourierNetRegressor
from ..study.objectives import stacked
from ..study.observations import Observations
from ..study.trial import State
from .learning_curves import CurveModel
from .warps import size_of

# A gap is a cliff if it is CLIFF times the range of the values below it, and PLATEAU times the
# range of those above. At DIGITS times the range below, it is one whatever lies above.
CLIFF, PLATEAU, DIGITS = 1e4, 1e3, 1e15
RESOLUTION = 1e-13  # of a value's size; less of a difference is rounding

LEAST_FOR_OUTLIERS = 10  # results, of which a tenth may be outliers
OUTLIER_GAP = 1.5  # in ranges of the other results: about nine deviations, among forty normal ones
LEAST_NOISE = 0.05  # of the values' deviation; data that is predicted better comes from a formula
MAX_OUTLIERS, MAX_JUDGED = 100, 2_000  # bound the time on large tables


def beyond_cliff(values: Array) -> Array:
    """Which values lie above a cliff. The search treats those as failures."""
    levels = np.unique(values[np.isfinite(values)]) / 2
    top = len(levels)
    while top > 2:
        gaps, below = np.diff(levels[:top])[1:], levels[1 : top - 1] - levels[0]
        above = levels[top - 1] - levels[2:top]
        steep = (gaps / CLIFF > below) & ((above < gaps / PLATEAU) | (gaps / DIGITS > below))
        cliffs = np.flatnonzero(steep & (below > RESOLUTION * abs(levels[0])))
        if not len(cliffs):
            break
        top = cliffs[-1] + 2
    return values / 2 > levels[top - 1] if top else np.zeros(len(values), dtype=bool)


def _far_above(values: Array) -> Array:
    """The few values that stand apart from the rest, more so the longer the rest's own tail."""
    ordered, few = np.sort(values), len(values) // LEAST_FOR_OUTLIERS
    lowest, middle, tops = ordered[few], np.median(ordered), ordered[-few - 1 :]
    if middle > lowest:
        with np.errstate(over="ignore"):
            skews = np.maximum((tops[:-1] - middle) / (middle - lowest), 1)
            apart = np.diff(tops) > OUTLIER_GAP * skews * (tops[:-1] - lowest)
        if apart.any():
            return values > tops[apart.argmax()]
    return np.zeros(len(values), dtype=bool)


def _has_own_category(X: Array, row: int) -> bool:
    """Whether no other result shares one of its choices, which may then explain any value."""
    return bool(np.any((X[row] == 1) & (np.count_nonzero(X, axis=0) == 1)))


class OutlierFinder:
    """Finds the values that are more likely to be errors of measurement than the function's own.

    Such a value is far from all others, and the nearest result does not confirm it. The other
    results must be noisy too: in noise-free data, an extreme value is taken at its word.
    """

    def __init__(self) -> None:
        self.judge = FourierNetRegressor()

    def __call__(self, X: Array, values: Array) -> Array:
        outliers = np.zeros(len(values), dtype=bool)
        if len(values) < LEAST_FOR_OUTLIERS:
            return outliers
        values = values / size_of(values)
        high, low = _far_above(values), _far_above(-values)
        for far in (high, low):
            for row in np.flatnonzero(far)[:MAX_OUTLIERS]:
                distances = cdist(X[[row]], X)[0]
                distances[row] = np.inf
                is_confirmed = far[distances == distances.min()].mean() >= 0.5
                outliers[row] = not (is_confirmed or _has_own_category(X, row))
        if not outliers.any():
            return outliers
        rest = np.flatnonzero(~high & ~low)[:MAX_JUDGED]
        errors = self.judge.update(X[rest], values[rest]).leave_one_out()[0]
        typical = np.median(abs(values[rest] - np.median(values[rest])))
        return outliers & (np.median(abs(errors)) > LEAST_NOISE * typical)


@dataclass(frozen=True)
class Screened(Observations):
    """A snapshot without its outliers, as a sampler's models see it."""

    @cached_property
    def regular(self) -> Array:
        """The results whose values the search models."""
        return self.survived & self.full

    @cached_property
    def survived(self) -> Array:
        """The results, at any fidelity, that are neither failures nor beyond a cliff."""
        return self.ok & ~np.any([beyond_cliff(column) for column in self.losses.T], axis=0)


def is_usual(values: Array) -> Array:
    """Which values are finite, and beyond no cliff on either side."""
    return np.isfinite(values) & ~beyond_cliff(values) & ~beyond_cliff(-values)


def winsorized(values: Array, bounds: Array) -> Array:
    """Infinite values, and those beyond a cliff, moved to just past the others and the bounds."""
    is_kept = is_usual(values)
    if np.all(is_kept | np.isnan(values)):
        return values
    usual = np.r_[values[is_kept], bounds[np.isfinite(bounds)]]
    margin = np.ptp(usual) or abs(usual[0]) or 1.0
    return values.clip(usual.min() - margin, usual.max() + margin)


def screen(seen: Observations, find_outliers: OutlierFinder) -> tuple[Screened, Array]:
    """Also returns the rows of `seen` that were left out."""
    whole = Screened(*(getattr(seen, field.name) for field in fields(seen)))
    whole = _completed(whole) if seen.stopped.any() else whole
    rows = np.flatnonzero(whole.regular)
    X = seen.problem.space.features(seen.unit[rows])

    def outlying(values: Array) -> Array:
        known, found = ~np.isnan(values), np.zeros(len(values), dtype=bool)
        found[known] = find_outliers(X[known], values[known])
        return found

    is_outlier = np.zeros(len(rows), dtype=bool)
    for name, column in zip(seen.problem.objectives, whole.losses[rows].T, strict=True):
        is_suspect = outlying(column)
        if name in seen.problem.computed and is_suspect.any():
            # A computed value can only be mistyped through one of the numbers that it reads.
            outputs, inputs = whole.outputs[rows], seen.problem.computed[name].inputs
            is_suspect &= np.any([outlying(stacked(outputs, n, ())) for n in inputs], axis=0)
        is_outlier |= is_suspect
    outliers = rows[is_outlier]
    others = np.delete(np.arange(len(seen)), outliers)
    return whole.take(others) if len(outliers) else whole, outliers


def _completed(seen: Screened) -> Screened:
    """Stopped trials count as results, with the value at which they would have ended."""
    model, outcomes = CurveModel(seen), seen.outcomes.copy()
    for row in np.flatnonzero(seen.stopped):
        if seen.progress.get(seen.numbers[row]):
            outcomes[row, 0] = model.sign * model.expected_end(seen.numbers[row])
    states = np.where(seen.stopped & ~np.isnan(outcomes[:, 0]), State.OK, seen.states)
    return replace(seen, outcomes=outcomes, states=states)
