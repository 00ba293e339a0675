"""Pictures of what a surrogate believes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._types import Array
from ..space.axes import Choice
from ..space.cheap import measure
from ..space.constraints import bounds_of, within
from ..space.space import Space
from .canvas import label_axis, labels, new_axes, optimizer_of

Z_95 = 1.96
SHOWN = {"mean": "predicted value", "std": "standard deviation", "criterion": "criterion"}


def plot_surrogate(
    run: Any,
    params: str | Sequence[str] | None = None,
    *,
    show: str = "mean",
    outcome: str | None = None,
    ax: Any = None,
) -> Any:
    """A slice of the surrogate along one or two parameters, through the best point with them.

    Parameters
    ----------
    run : optimiser or fitted tuner
    params : str or pair of str, optional
        By default the first one or two that vary.
    show : {"mean", "std", "criterion"}, default="mean"
        Along one parameter, the mean comes with its 95% band. The criterion, which includes the
        chances of feasibility and success, is shown relative to its peak on the slice.
        What the cheap constraints forbid is left blank.
    outcome : str, optional
        As in the optimiser's ``predict``.
    ax : matplotlib Axes, optional
    """
    if show not in SHOWN:
        raise ValueError(f"show is {show!r}; choose from {list(SHOWN)}.")
    optimizer = optimizer_of(run)
    analysis, ax = optimizer.analysis_, new_axes(ax)
    problem, seen = analysis.problem, analysis.seen
    space, evaluated = problem.space, optimizer.study_.table.codes[seen.numbers]
    centre, columns = _slice(space, space.codes(seen.unit[seen.ranking()].clip(0, 1)), params)
    ticks = [_ticks(space, column, 200 if len(columns) == 1 else 50) for column in columns]
    grids = np.meshgrid(*ticks)
    codes = np.tile(centre, (grids[0].size, 1))
    codes[:, columns] = np.transpose([grid.ravel() for grid in grids])
    unit = space.unit(codes)
    allowed = within(measure(space, problem.cheap, codes), bounds_of(problem.cheap))
    if show == "criterion":
        logs = analysis.promise(unit, optimizer.criterion())
        heights = np.exp(np.minimum(logs - logs.max(where=allowed, initial=logs.min()), 0))
    else:
        heights = analysis.predict(unit, outcome)[show == "std"]
    heights = np.where(allowed, heights, np.nan)

    if len(columns) == 2:
        mesh = ax.pcolormesh(*ticks, heights.reshape(grids[0].shape), shading="nearest")
        ax.figure.colorbar(mesh, ax=ax, label=SHOWN[show])
        ax.scatter(*evaluated[:, columns].T, s=12, c="white", edgecolors="black", lw=0.5)
        ax.scatter(*centre[columns], marker="*", s=200, c="gold", edgecolors="black")
    else:
        unordered = isinstance(space.axes[columns[0]], Choice)
        ax.plot(ticks[0], heights, "o" if unordered else "-")
        if show == "mean":
            low, high = np.where(allowed, analysis.interval(unit, Z_95, outcome), np.nan)
            (ax.vlines if unordered else ax.fill_between)(ticks[0], low, high, alpha=0.3)
        ax.axvline(centre[columns[0]], color="grey", linestyle=":")
        ax.set_ylabel(SHOWN[show])
    for side, column in zip("xy", columns, strict=False):
        label_axis(ax, side, space.axes[column])
    return ax


def _slice(space: Space, ranked: Array, params: Any) -> tuple[Array, list[int]]:
    """The best codes whose sub-space has these parameters, and the parameters' columns."""
    if params is None:
        params = [name for name, i in space.branch(ranked[0]).items() if space.varies[i]][:2]
    names = [params] if isinstance(params, str) else list(params)
    for name in names:
        space.columns_named(name)
    for codes in ranked if len(names) in (1, 2) else ():
        if space.branch(codes).keys() >= set(names):
            return codes, [space.branch(codes)[name] for name in names]
    raise ValueError(f"params is {names}; give one or two parameters that occur together.")


def _ticks(space: Space, column: int, count: int) -> Array:
    axis = space.axes[column]
    if space.levels[column] <= count or not axis.ordered:
        return axis.low + np.arange(space.levels[column])
    ticks = (np.geomspace if axis.log else np.linspace)(axis.low, axis.high, count)
    return np.unique(ticks.round()) if axis.discrete else ticks


def plot_predictions(run: Any, *, cv: int = 5, outcome: str | None = None, ax: Any = None) -> Any:
    """Predicted against observed values, with 95% intervals, by `cv`-fold cross-validation."""
    analysis, ax = optimizer_of(run).analysis_, new_axes(ax)
    observed = analysis.results(outcome)[1]
    (mean, low, high) = analysis.cross_validated(cv, Z_95, outcome)
    ax.plot(observed, mean, "o", markersize=4)
    ax.update_datalim(np.c_[observed, observed])
    ax.autoscale_view()
    ax.set_autoscale_on(False)  # one wide interval would flatten the picture
    ax.vlines(observed, low, high, alpha=0.3)
    ax.axline((observed[0], observed[0]), slope=1, color="grey", linestyle=":")
    ax.set(xlabel="observed", ylabel="predicted out of sample")
    return ax


def plot_importance(run: Any, *, outcome: str | None = None, ax: Any = None) -> Any:
    """Each parameter's total Sobol index: the share of the surrogate's variance that needs it.

    Interactions count for each parameter in them, so the shares may add up to more than one.
    """
    optimizer, ax = optimizer_of(run), new_axes(ax)
    shares = optimizer.importances_ if outcome is None else optimizer.analysis_.importances(outcome)
    ax.barh(range(len(shares)), shares.to_numpy()[::-1], tick_label=labels(shares.index[::-1]))
    ax.set_xlabel("share of the variance")
    return ax
