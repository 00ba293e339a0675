"""Pictures of a history."""

from collections.abc import Mapping, Sequence
from typing import Any

import moocore
import numpy as np

from .._types import Array
from ..optimizers.base import BaseOptimizer
from ..space.axes import Axis, Choice, Range
from ..space.labels import describe
from ..space.space import Space
from ..study.costs import trial_costs
from ..study.observations import Observations
from .canvas import (
    draw_band,
    label_axis,
    legend,
    legend_above,
    mark_recommended,
    new_axes,
    optimizer_of,
    outcome_label,
    write_across,
)

REFERENCE = 1.1  # of the range of all the runs' fronts, as is usual for a hypervolume
# An exact hypervolume takes time exponential in the objectives. Above so many it is estimated.
MAX_EXACT, N_DIRECTIONS = 5, 4096


def plot_convergence(
    runs: Any, *, optimum: float | None = None, x: str = "evaluations", ax: Any = None
) -> Any:
    """The best feasible value after each evaluation; with several objectives, the hypervolume.

    Parameters
    ----------
    runs : optimiser, fitted tuner, list of them, or dict of those by label
        A list is drawn as its median, with a band for the middle half.
    optimum : float, optional
        Draw the distance from this value, on a log scale.
    x : {"evaluations", "seconds", "cost"}, default="evaluations"
        What is summed along the axis. The cost is a `Fidelity`'s, if it has one; else seconds.
    ax : matplotlib Axes, optional
    """
    if x not in ("evaluations", "seconds", "cost"):
        raise ValueError(f"x is {x!r}; choose 'evaluations', 'seconds' or 'cost'.")
    optimizers = [
        [optimizer_of(run) for run in (group if isinstance(group, Sequence) else [group])]
        for group in (runs.values() if isinstance(runs, Mapping) else [runs])
    ]
    groups = [[_finished(optimizer) for optimizer in group] for group in optimizers]
    everyone, ax, lines = [seen for group in groups for seen in group], new_axes(ax), []
    has_one = len(everyone[0].problem.objectives) == 1
    scale = None if has_one else _scale_of_fronts(everyone)
    for group in groups:
        curves = [_hypervolumes(seen, *scale) if scale else best_so_far(seen) for seen in group]
        curves = [curve if optimum is None else abs(curve - optimum) for curve in curves]
        lines.append(
            draw_band(ax, [(_spent(seen, x), c) for seen, c in zip(group, curves, strict=True)])
        )
    name = outcome_label(optimizers[0][0], everyone[0].problem.objectives[0])
    ax.set(xlabel=x, ylabel=f"best {name}" if has_one else "hypervolume")
    if optimum is not None:
        ax.set(yscale="log", ylabel="distance from the optimum")
    if isinstance(runs, Mapping):
        legend(ax, lines, list(runs))
    return ax


def _finished(optimizer: BaseOptimizer) -> Observations:
    seen = optimizer.study_.observations()
    return seen.take(~seen.pending)


def _spent(seen: Observations, x: str) -> Array:
    if x == "evaluations":
        return np.arange(1, len(seen) + 1)
    return np.nancumsum(seen.seconds if x == "seconds" else trial_costs(seen))


def best_so_far(seen: Observations) -> Array:
    """The best feasible value of the first objective, up to each trial."""
    return seen.problem.signs[0] * np.fmin.accumulate(
        np.where(seen.feasible, seen.losses[:, 0], np.nan)
    )


def _scale_of_fronts(runs: Sequence[Observations]) -> tuple[Array, Array]:
    """The fronts' least losses and their spans; where they span nothing, the feasible results'."""
    fronts = np.concatenate([seen.losses[seen.front()] for seen in runs])
    if not len(fronts):
        return np.zeros(1), np.ones(1)
    spans = np.ptp(fronts, axis=0)
    wider = np.ptp(np.concatenate([seen.losses[seen.feasible] for seen in runs]), axis=0)
    return fronts.min(axis=0), np.select([spans > 0, wider > 0], [spans, wider], 1)


def _hypervolumes(seen: Observations, least: Array, spans: Array) -> Array:
    volumes, scaled = np.zeros(len(seen)), (seen.losses - least) / spans
    front = scaled[:0]
    for row in np.flatnonzero(seen.feasible):
        if not np.all(front <= scaled[row], axis=1).any():
            front = moocore.filter_dominated(np.r_[front, scaled[[row]]])
            volumes[row:] = _hypervolume(front)
    return np.maximum.accumulate(volumes)


def _hypervolume(front: Array) -> float:
    reference = np.full(front.shape[1], REFERENCE)
    if front.shape[1] <= MAX_EXACT:
        return float(moocore.hypervolume(front, ref=reference))
    return float(moocore.hv_approx(front, ref=reference, nsamples=N_DIRECTIONS))


def plot_evaluations(
    run: Any, x: str | None = None, y: str | None = None, *, ax: Any = None
) -> Any:
    """Every evaluation, with infeasible and failed ones marked and the recommended one starred.

    Parameters
    ----------
    run : optimiser or fitted tuner
    x : str, optional
        A parameter; by default, the trial's number.
    y : str, optional
        A second parameter; the value is then shown by colour. By default the value, with failures
        along the top edge.
    ax : matplotlib Axes, optional
    """
    optimizer, ax = optimizer_of(run), new_axes(ax)
    study = optimizer.study_
    label = outcome_label(optimizer, study.problem.objectives[0])
    space, seen = study.problem.space, study.observations()
    values = seen.outcomes[:, 0]
    places = {"x": seen.numbers, "y": values}
    ax.set(xlabel="trial", ylabel=label)
    if x is None:
        ax.locator_params(axis="x", integer=True)
    for side, name in (("x", x), ("y", y)):
        if name is not None:
            axis, places[side] = _merged(space, name, study.table.codes[seen.numbers])
            label_axis(ax, side, axis)

    def mark(kind: str, rows: Array, **style: Any) -> Any:
        return ax.scatter(places["x"][rows], places["y"][rows], label=kind, **style)

    if seen.feasible.any():
        dots = mark("feasible", seen.feasible, c=None if y is None else values[seen.feasible])
        row = seen.numbers == optimizer.run_.recommended()
        mark_recommended(ax, places["x"][row], places["y"][row])
        if y is not None:
            ax.figure.colorbar(dots, ax=ax, label=label)
    if (low_fidelity := seen.low_fidelity).any():
        mark("low fidelity", low_fidelity, marker=".", color="grey", zorder=0.5)
    if (incomplete := seen.counted & ~seen.complete).any():
        mark("incomplete", incomplete, facecolors="none", edgecolors="grey")
    if (infeasible := seen.complete & ~seen.feasible).any():
        mark("infeasible", infeasible, facecolors="none", edgecolors="darkorange")
    if seen.stopped.any():
        mark("stopped", seen.stopped, marker="|", color="grey")
    if (failed := seen.failed).any():
        places["y"] = np.ones(len(values)) if y is None else places["y"]
        frame = ax.get_xaxis_transform() if y is None else ax.transData
        mark("failed", failed, marker="x", color="crimson", transform=frame, clip_on=False)
    if ax.collections:
        legend_above(ax)
    else:
        write_across(ax, "No trial has finished yet.")
    return ax


def _merged(space: Space, name: str, codes: Array) -> tuple[Axis, Array]:
    """One axis for a parameter that sub-spaces may define apart, and the rows' codes on it."""
    columns = space.columns_named(name)
    axes = [space.axes[i] for i in columns]
    if all(isinstance(axis, Range) for axis in axes):
        return axes[0], np.fmax.reduce(codes[:, columns], axis=1)
    used = [
        (axis, column, ~np.isnan(column))
        for axis, column in zip(axes, codes.T[columns], strict=True)
    ]
    values = {
        row: axis.value(column[row]) for axis, column, rows in used for row in np.flatnonzero(rows)
    }
    known = [c for axis in axes if isinstance(axis, Choice) for c in axis.categories]
    merged = Choice(name, list({describe(v): v for v in [*known, *values.values()]}.values()))
    places = np.full(len(codes), np.nan)
    places[list(values)] = merged.codes(list(values.values()))
    return merged, places
