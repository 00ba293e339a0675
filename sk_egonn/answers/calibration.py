"""Which parameters a matched curve pins down, by the linear theory of least squares.

The slopes are the model's, at the recommended point. A parameter's standard error is the scatter of
the residuals over the part of its slope that no other parameter can make up for (Bates and Watts,
1988). Shapes: p points of the curve that count, and f parameters.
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

PINNED = 0.15  # of its range: the most that a parameter's interval may reach to either side
PROBE = 0.02  # of a range: the step over which the model's own error of a slope is judged
EVEN_VARIANCE = 1 / 12  # of a value that could be anywhere in its range


def what_is_pinned(analysis: Analysis, miss: Miss, row: int, level: float) -> Iterator[str]:
    """Sentences on this miss, at this row of `analysis.screened`."""
    problem, (output,), target = analysis.problem, miss.inputs, miss.target
    space, here = problem.space, analysis.screened.unit[row]
    domain, codes = Domain(space, [], here[None]), space.codes(here[None])[0]
    free = domain.free & space.ordered & ~np.isnan(codes)
    if not (target.is_exact and free.any()):
        return
    if target.counts.sum() < free.sum():
        yield f"{output} has too few values to pin the parameters down; others may match too."
    if target.counts.sum() <= free.sum():  # no residual is left to tell the scatter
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
    """The residuals' deviation, and its degrees of freedom.

    Where neighbouring points miss alike, they say less than independent ones would, and the
    deviation is raised as for a first-order autoregression.
    """
    residuals, miss = target.residuals(told)[0], target.miss(told)[0]
    freedom, unit = len(residuals) - free.sum(), residuals / (miss or 1)
    alike = np.clip(unit[1:] @ unit[:-1] / len(unit), 0, 1 - 2 / len(unit))
    return miss * np.sqrt(len(unit) / freedom * (1 + alike) / (1 - alike)), freedom


def _intervals(
    surrogate: MissSurrogate,
    domain: Domain,
    here: Array,
    free: Array,
    scatter: tuple[float, float],
    level: float,
) -> tuple[Array, Array]:
    """(f,) each, in shares of the ranges. They hold the point, and the step to the model's best."""
    (residuals,), (slopes,) = linearise(surrogate.residuals, domain, here[None], free)
    (allowed,) = projectors(domain, free, np.ones((1, free.sum())))
    left, strengths, _ = np.linalg.svd(allowed @ slopes)
    strengths = np.pad(strengths, (0, len(left) - len(strengths)))

    probes = np.tile(here, (2 * len(left), 1))
    probes[:, free] += PROBE / 2 * np.r_[left.T, -left.T]
    ends = np.split(surrogate.as_own(domain.space.features(probes)), 2)
    errors = cast(CurveOutput, surrogate.exact_curve).change_errors(*ends) / PROBE
    errors *= np.linalg.norm(allowed @ left, axis=0)  # no step leaves a mixture's sum
    deviation = max(scatter[0], 1e-12 * strengths[0], 1e-300)
    z = stats.t.ppf((1 + level) / 2, scatter[1])
    strengths, errors = strengths / deviation, errors / deviation

    # A slope counts only as far as it exceeds the model's own error. A direction without one has a
    # deviation of a whole range, and what it may do unseen adds to the scatter of the others.
    sure = (strengths - z * errors.diagonal()).clip(0)
    unseen = errors**2 @ np.minimum(1 / (sure**2 + 1), EVEN_VARIANCE)
    reach = z * np.sqrt((allowed @ left) ** 2 @ (1 / (sure**2 / (1 + unseen) + 1)))

    pull = left.T @ allowed @ (slopes / deviation) @ (residuals / deviation)
    step = -left @ (pull / (strengths**2 + 1 / EVEN_VARIANCE))
    return here[free] + np.minimum(step - reach, 0), here[free] + np.maximum(step + reach, 0)


def _span(first: object, last: object) -> str:
    """With enough digits to tell the ends apart."""
    if not (isinstance(first, float) and isinstance(last, float)):
        return f"{first!r}" if first == last else f"{first!r} to {last!r}"
    width = abs(last - first) / (max(abs(first), abs(last)) or 1)
    digits = int(np.clip(2 - np.log10(width + 1e-12), 3, 8))
    return f"{first:.{digits}g} to {last:.{digits}g}"
