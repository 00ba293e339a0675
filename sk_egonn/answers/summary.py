"""A short text on what a run has learned. It says only what the data supports."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import stats

from .._types import Array
from ..study.study import Study
from .analysis import Analysis

Z_90 = float(stats.norm.ppf(0.95))
WIDENING = 1.1  # for its being picked as the best; without, it held 85% on the development suite
LEAST_RESULTS = 6  # to cross-validate on
# To be believed, held-out predictions must rank the results better than chance does once in a
# hundred times, and explain a tenth of their variance.
MOST_CHANCE, LEAST_EXPLAINED = 0.01, 0.1
LEAST_SHARE = 0.05  # of the variance, for a parameter to be said to matter
AT_BOUND, INWARD = 0.01, 0.15  # of a range: how near counts as on a bound; how far in to compare
SUSPECT = 4.0  # half-widths of its 90% interval, by which a result must be missed
N_PROBED = 512  # points at which the gain of another evaluation is judged


def summarize(study: Study, analysis: Analysis | None, number: int | None) -> str:
    """`number` is the recommended trial's, if any is feasible."""
    seen = study.observations()
    counts = {
        "results": seen.ok,
        "failed": seen.failed,
        "stopped early": seen.stopped,
        "pending": seen.pending,
    }
    lines = [
        ", ".join(
            f"{rows.sum()} {kind}"
            for kind, rows in counts.items()
            if rows.any() or kind == "results"
        )
        + "."
    ]
    if number is None:
        return "\n".join([*lines, "No result is feasible yet, so there is nothing to recommend."])
    objectives = study.problem.objectives
    if len(objectives) > 1:
        lines.append(f"{len(seen.front())} results are on the Pareto front; this is a compromise.")
    point = study.problem.space.named(study.table.codes[number])
    shown = ", ".join(
        f"{name} = {x:.4g}" if isinstance(x, float) else f"{name} = {x!r}"
        for name, x in point.items()
    )
    lines.append(f"Recommended: trial {number}, with {shown}.")
    if analysis is None or (seen.ok & seen.full).sum() < LEAST_RESULTS:
        return "\n".join([*lines, "With so few results, the model has learned nothing yet."])
    row = int(np.searchsorted(seen.numbers, number))
    for name in objectives:
        lines += [f"{name}:"] * (len(objectives) > 1) + list(_about(analysis, name, row))
    return "\n".join(lines)


def _about(analysis: Analysis, name: str, row: int) -> Iterator[str]:
    rows, values = analysis.results(name)
    held_out, low, high = analysis.cross_validated(5, Z_90, name)
    believed = ~analysis.model(name).slips
    explained = _explained(values[believed], held_out[believed])
    here, measured = analysis.seen.unit[[row]], values[rows == row][0]
    if explained:
        centre = analysis.predict(here, name)[0][0]
        ends = analysis.interval(here, WIDENING * Z_90, name, noisy=False)[:, 0]
    else:  # its lead may be all luck, or none of it
        centre, error = values[believed].mean(), Z_90 * stats.sem(values[believed])
        ends = np.array([min(centre - error, measured), max(centre + error, measured)])
    digits = int(np.clip(2 - math.log10(np.ptp(ends) / (abs(ends).max() or 1) + 1e-12), 3, 10))
    yield (
        f"It measured {measured:.{digits}g}. Its true {name} is about {centre:.{digits}g} "
        f"(90% interval: {ends[0]:.{digits}g} to {ends[1]:.{digits}g})."
    )
    if explained:
        yield f"The model explains {explained:.0%} of the variance in results that it has not seen."
        shares = analysis.importances(name)
        if len(matter := shares[shares >= LEAST_SHARE]):
            listed = ", ".join(f"{n} ({min(share, 1):.0%})" for n, share in matter.items())
            yield f"What matters: {listed}."
        yield from _bounds_that_bind(analysis, name, here, list(matter.index))
        yield _outlook(analysis, name, centre)
    else:
        yield (
            "The model has learned nothing: it predicts results that it has not seen no better "
            "than their mean does. Their differences may be noise, so nothing can be said of what "
            "matters or of what more evaluations would gain."
        )
    missed = abs(values - held_out) > SUSPECT * np.maximum(
        abs(high - low) / 2, 0.05 * np.std(values[believed])
    )
    if len(suspects := rows[~believed | (missed & bool(explained))]):
        numbers = ", ".join(map(str, analysis.seen.numbers[suspects[:10]]))
        yield f"Suspect, as far from what the others predict: trial {numbers}. Check for a slip."


def _explained(values: Array, held_out: Array) -> float:
    """The share of the variance, or 0 if it could be chance. A far miss counts as a large one."""
    if not (np.ptp(values) and np.ptp(held_out)):
        return 0
    low, high = values.min(), values.max()
    values = (values - low) / (high - low)
    held_out = (held_out.clip(low, high) - low) / (high - low)
    share = 1 - np.mean((values - held_out) ** 2) / values.var()
    chance = (
        stats.spearmanr(values, held_out, alternative="greater").pvalue if np.ptp(held_out) else 1
    )
    return float(share) if share >= LEAST_EXPLAINED and chance < MOST_CHANCE else 0


def _bounds_that_bind(
    analysis: Analysis, name: str, here: Array, matter: list[str]
) -> Iterator[str]:
    space, sign = analysis.problem.space, analysis.sign(name)
    codes = space.codes(here)[0]
    for parameter, column in space.branch(codes).items():
        axis, place = space.axes[column], here[0, column]
        edge = max(AT_BOUND, 1 / space.levels[column])
        if (
            parameter in matter
            and axis.ordered
            and (min(place, 1 - place) <= edge or codes[column] in (axis.low, axis.high))
        ):
            inside = here.copy()
            inside[0, column] += max(INWARD, edge) * np.sign(0.5 - place)
            at, within = sign * analysis.predict(np.r_[here, inside], name)[0]
            if at < within:
                side, bound = ("lower", axis.low) if place < 0.5 else ("upper", axis.high)
                yield (
                    f"{parameter} is at its {side} bound, {axis.value(bound)!r}, and is still "
                    "improving there. If it can go further, widen it with amend."
                )


def _outlook(analysis: Analysis, name: str, centre: float) -> str:
    gain, spread = analysis.expected_gain(name, centre, N_PROBED), np.std(analysis.results(name)[1])
    verdict = "so going on is likely to pay" if gain > LEAST_SHARE * spread else "which is little"
    return f"The most promising next evaluation is expected to gain about {gain:.2g}, {verdict}."
