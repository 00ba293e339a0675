"""A picture of the trade-off between several objectives."""

import itertools
from typing import Any

import numpy as np

from .canvas import new_axes, new_grid, optimizer_of, plain


def plot_pareto(run: Any, *, ax: Any = None) -> Any:
    """The results, with the Pareto front marked: two objectives as a staircase, more as pairs.

    Parameters
    ----------
    run : optimiser or fitted tuner
    ax : matplotlib Axes, optional
        For m objectives above two, a grid of (m - 1, m - 1), whose lower triangle is used.
    """
    seen = optimizer_of(run).study_.observations()
    names, front = seen.problem.objectives, seen.front()
    if len(names) < 2:
        raise ValueError("A Pareto front needs several objectives; see plot_convergence for one.")
    ax = new_axes(ax) if len(names) == 2 else new_grid(ax, len(names) - 1)
    panels = np.reshape(ax, (len(names) - 1, -1))
    front = front[np.argsort(seen.losses[front, 0])]
    for i, j in itertools.combinations(range(len(names)), 2):
        panel, x, y = panels[j - 1, i], seen.outcomes[:, i], seen.outcomes[:, j]
        if (infeasible := seen.ok & seen.full & ~seen.feasible).any():
            panel.scatter(
                x[infeasible],
                y[infeasible],
                16,
                "none",
                edgecolors="darkorange",
                label="infeasible",
            )
        panel.scatter(x[seen.feasible], y[seen.feasible], 16, "silver", label="dominated")
        style = "o-" if len(names) == 2 else "o"
        panel.plot(
            x[front], y[front], style, drawstyle="steps-post", markersize=5, label="Pareto front"
        )
        panel.set(xlabel=plain(names[i]), ylabel=plain(names[j]))
    for i, j in itertools.combinations(range(len(panels)), 2):
        panels[i, j].set_axis_off()
    panels[0, 0].legend()
    return ax
