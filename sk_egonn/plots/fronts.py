"""A picture of the trade-off between several objectives."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from .._types import Array
from .canvas import (
    labels,
    legend_above,
    mark_recommended,
    new_axes,
    new_grid,
    new_wide_axes,
    optimizer_of,
    write_across,
)

MAX_PAIRED = 4  # objectives; the pairs of more are too many to read
HEIGHTS = (-0.05, 1.05)  # of a parallel axis, where its results span 0 to 1


class _Results(NamedTuple):
    """One row a trial, and masks of those rows."""

    names: list[str]
    signs: Array
    values: Array
    estimated: Array  # (k, m) the front's estimated true values, sorted by the first objective
    feasible: Array
    infeasible: Array
    front: Array
    recommended: Array


def plot_pareto(run: Any, *, ax: Any = None) -> Any:
    """The results, with the Pareto front and the recommended trial marked.

    Two objectives are drawn as a staircase, three or four as pairs, and more as parallel axes.

    Parameters
    ----------
    run : optimiser or fitted tuner
    ax : matplotlib Axes, optional
        For m objectives above two, a grid of (m - 1, m - 1) gives pairs in its lower triangle,
        and one Axes gives parallel axes. Without it, parallel axes come back as a (1, m) array.
    """
    owner = optimizer_of(run).run_
    seen, front = owner.study.observations(), owner.front()
    count, signs = len(seen.problem.objectives), seen.problem.signs
    if count < 2:
        raise ValueError("A Pareto front needs several objectives; see plot_convergence for one.")
    results = _Results(
        labels(owner.labels.get(name, name) for name in seen.problem.objectives),
        signs,
        seen.outcomes[:, :count],
        np.unique(front.losses, axis=0) * signs,
        seen.feasible,
        seen.complete & ~seen.feasible,
        np.isin(seen.numbers, front.numbers),
        seen.numbers == (owner.recommended() if len(front.numbers) else -1),
    )
    if count > 2 and (count > MAX_PAIRED if ax is None else np.size(ax) == 1):
        scales = _draw_parallel(new_wide_axes(ax, count), results)
        return np.array([scales]) if ax is None else ax
    _draw_pairs(ax := new_axes(ax) if count == 2 else new_grid(ax, count - 1), results)
    return ax


def _draw_pairs(ax: Any, results: _Results) -> None:
    names, values = results.names, results.values
    panels = np.reshape(ax, (len(names) - 1, -1))
    for i, j in itertools.combinations(range(len(names)), 2):
        panel, pair = panels[j - 1, i], values[:, [i, j]]
        for label, rows, style in (
            ("infeasible", results.infeasible, {"s": 16, "c": "none", "edgecolors": "darkorange"}),
            ("other feasible", results.feasible & ~results.front, {"s": 16, "c": "silver"}),
            ("Pareto front", results.front, {"s": 25, "c": "C0"}),
        ):
            if rows.any():
                panel.scatter(*pair[rows].T, label=label, **style)
        if len(names) == 2:
            is_measured = np.isin(results.estimated, values[results.front]).all()
            name = None if is_measured else "estimated front"
            panel.step(*results.estimated.T, where="post", color="C0", label=name)
        if results.recommended.any():
            mark_recommended(panel, *pair[results.recommended].T)
        panel.set(xlabel=names[i], ylabel=names[j])
    for i, j in itertools.combinations(range(len(panels)), 2):
        panels[i, j].set_axis_off()
    if results.feasible.any() or results.infeasible.any():
        legend_above(panels[0, 0])
    else:
        write_across(panels[0, 0], "No result has every objective yet.")


def _draw_parallel(ax: Any, results: _Results) -> list[Any]:
    """Each objective gets an upright Axes of its own, with its best result at the top."""
    places, gains = np.arange(len(results.names)), -results.signs * results.values
    shown = gains[results.feasible | results.infeasible]
    worst, best = (shown.min(axis=0), shown.max(axis=0)) if len(shown) else (0 * places,) * 2
    spans = np.where(best > worst, best - worst, 1)
    heights = (gains - worst) / spans
    for label, rows, style in (
        ("infeasible", results.infeasible, {"color": "darkorange", "alpha": 0.3, "lw": 0.8}),
        ("other feasible", results.feasible & ~results.front, {"color": "silver", "lw": 0.8}),
        ("Pareto front", results.front, {"color": "C0", "alpha": 0.4, "lw": 1}),
        ("recommended", results.recommended, {"color": "black", "marker": "*", "markersize": 10}),
    ):
        if rows.any():  # one line with gaps is far quicker to draw than many
            lines = np.c_[heights[rows], np.full(rows.sum(), np.nan)]
            ax.plot(np.tile([*places, np.nan], len(lines)), lines.ravel(), label=label, **style)
    scales = []
    for place, sign, low, span in zip(places, results.signs, worst, spans, strict=True):
        scales.append(scale := ax.twinx())
        scale.set_ylim(-sign * (low + span * np.array(HEIGHTS)))
        scale.set_frame_on(False)
        scale.spines.right.set_position(("data", place))
        scale.locator_params(axis="y", nbins=4)
        scale.yaxis.set_major_formatter("{x:.4g}")
        scale.tick_params(labelsize="small")
    ax.vlines(places, *HEIGHTS, color="grey", lw=0.8)
    ax.set_xticks(places, results.names, rotation=30, ha="right")
    ax.set_yticks([0, 1], ["worst", "best"])
    ax.set_ylim(HEIGHTS)
    if ax.lines:
        legend_above(ax)
    return scales
