"""Which parameters a matched curve pins down: their practical identifiability.

The intervals are those of linearised least squares (Bates and Watts, 1988), with the surrogate's
Jacobian in place of the simulator's. Shapes: f free parameters.
"""

from collections.abc import Iterator
from typing import cast

import numpy as np
from scipy import stats

from .._threads import one_thread
from .._types import Array
from ..acquisition.least_squares import linearise, projectors
from ..space.domain import Domain
from ..study.objectives import Miss, Target, stacked
from ..surrogates.miss import MissSurrogate
from ..surrogates.output_models import CurveOutput
from .analysis import Analysis

PINNED = 0.15  # of its range: the largest half-width of a pinned-down parameter's interval
PROBE = 0.02  # of a range: the step over which the standard error of a slope is estimated
UNIFORM_VARIANCE = 1 / 12  # of a value that could be anywhere in its range


def identifiability(analysis: Analysis, miss: Miss, row: int, level: float) -> Iterator[str]:
    """Sentences on this miss. `row` is the recommended one of `analysis.screened`."""
    if miss.target.low.ndim and len(analysis.problem.objectives) > 1:
        # A compromise may match badly on purpose, which says nothing about the data.
        misses = np.where(analysis.screened.feasible, analysis.measured(miss.name), np.nan)
        if misses[closest := int(np.nan_to_num(misses, nan=np.inf).argmin())] < misses[row]:
            row, number = closest, analysis.screened.numbers[closest]
            yield f"The closest match is trial {number}, with a miss of {misses[row]:.4g}."
    yield from _identifiability(analysis, miss, row, level)


def _identifiability(analysis: Analysis, miss: Miss, row: int, level: float) -> Iterator[str]:
    (output,), target = miss.inputs, miss.target
    space, here = analysis.problem.space, analysis.screened.unit[row]
    domain, codes = Domain(space, [], here[None]), space.codes(here[None])[0]
    free = domain.free & space.ordered & ~np.isnan(codes)
    if not (target.is_exact and free.any()):
        return
    if target.counts.sum() < free.sum():
        yield "The target has fewer values than there are parameters, so other settings may match."
    if target.counts.sum() <= free.sum():  # no degree of freedom is left for the scatter
        return
    told = stacked(analysis.screened.outputs[[row]], output, target.low.shape)
    surrogate = analysis.posterior(miss.name).surrogate
    assert isinstance(surrogate, MissSurrogate)
    with one_thread():
        low, high = _intervals(surrogate, domain, here, free, _scatter(target, told, free), level)

    pinned, loose = [], []
    for column, *ends in zip(np.flatnonzero(free), low, high, strict=True):
        axis = space.axes[column]
        if ends[1] - ends[0] > 2 * PINNED:
            loose.append(axis.name)
            continue
        rows = np.where(np.arange(space.n_axes) == column, np.clip(ends, 0, 1)[:, None], here)
        first, last = map(axis.value, space.unmixed(rows)[:, column])
        pinned.append(f"{axis.name} ({_span(first, last)})")
    if pinned:
        yield f"The data pin down, with {level:.0%} intervals: {', '.join(pinned)}."
    if loose:
        yield f"The data do not pin down: {', '.join(loose)}. Other values may match as well."


def _scatter(target: Target, told: Array, free: Array) -> tuple[float, float]:
    """The residuals' standard deviation, and its degrees of freedom.

    Correlated residuals say less than independent ones, so it is inflated as for a first-order
    autoregression.
    """
    residuals, miss = target.residuals(told)[0], target.miss(told)[0]
    freedom, unit = len(residuals) - free.sum(), residuals / (miss or 1)
    rho = np.clip(unit[1:] @ unit[:-1] / len(unit), 0, 1 - 2 / len(unit))  # the autocorrelation
    return miss * np.sqrt(len(unit) / freedom * (1 + rho) / (1 - rho)), freedom


def _intervals(
    surrogate: MissSurrogate,
    domain: Domain,
    here: Array,
    free: Array,
    scatter: tuple[float, float],
    level: float,
) -> tuple[Array, Array]:
    """Their ends (f,), in unit coordinates. They cover this point and its Gauss-Newton step."""
    (residuals,), (slopes,) = linearise(surrogate.residuals, domain, here[None], free)
    (allowed,) = projectors(domain, free, np.ones((1, free.sum())))
    left, singular, _ = np.linalg.svd(allowed @ slopes)
    singular = np.pad(singular, (0, len(left) - len(singular)))

    probes = np.tile(here, (2 * len(left), 1))
    probes[:, free] += PROBE / 2 * np.r_[left.T, -left.T]
    ends = np.split(surrogate.as_own(domain.space.features(probes)), 2)
    errors = cast(CurveOutput, surrogate.exact_curve).change_errors(*ends) / PROBE
    errors *= np.linalg.norm(allowed @ left, axis=0)  # no step leaves a mixture's sum
    deviation = max(scatter[0], 1e-12 * singular[0], 1e-300)
    z = stats.t.ppf((1 + level) / 2, scatter[1])
    singular, errors = singular / deviation, errors / deviation

    # Each singular value is replaced by its lower confidence bound, and a prior of one whole range
    # bounds the directions that are left without any. A slope that the surrogate has missed along
    # such a direction would act on the others as extra noise.
    lower = (singular - z * errors.diagonal()).clip(0)
    extra_noise = errors**2 @ np.minimum(1 / (lower**2 + 1), UNIFORM_VARIANCE)
    radii = z * np.sqrt((allowed @ left) ** 2 @ (1 / (lower**2 / (1 + extra_noise) + 1)))

    gradient = left.T @ allowed @ (slopes / deviation) @ (residuals / deviation)
    step = -left @ (gradient / (singular**2 + 1 / UNIFORM_VARIANCE))
    return here[free] + np.minimum(step - radii, 0), here[free] + np.maximum(step + radii, 0)


def _span(first: object, last: object) -> str:
    """With enough digits to tell the ends apart."""
    if not (isinstance(first, float) and isinstance(last, float)):
        return f"{first!r}" if first == last else f"{first!r} to {last!r}"
    width = abs(last - first) / (max(abs(first), abs(last)) or 1)
    digits = int(np.clip(2 - np.log10(width + 1e-12), 3, 8))
    return f"{first:.{digits}g} to {last:.{digits}g}"
