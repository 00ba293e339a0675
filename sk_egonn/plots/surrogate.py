"""Pictures of what a surrogate believes."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._types import Array
from ..answers.importance import NOTHING_LEARNED, importances, mean_importances
from ..answers.validation import N_FOLDS, Validation
from ..space.axes import Choice
from ..space.cheap import measure
from ..space.constraints import bounds_of, within
from ..space.space import Space
from .canvas import label_axis, labels, new_axes, optimizer_of, outcome_label, write_across

Z_95 = 1.96
SHOWN = {"mean": "predicted {}", "std": "standard deviation of {}", "criterion": "criterion"}


def plot_surrogate(
    run: Any,
    params: str | Sequence[str] | None = None,
    *,
    show: str = "mean",
    outcome: str | None = None,
    ax: Any = None,
) -> Any:
    """A slice of the surrogate along one or two parameters, through the recommended point.

    Parameters
    ----------
    run : optimiser or fitted tuner
    params : str or pair of str, optional
        By default the first one or two that vary.
    show : {"mean", "std", "criterion"}, default="mean"
        Along one parameter, the mean comes with its 95% band. The criterion is what the next global
        step maximises, relative to its peak on the slice.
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
    ranked = seen.unit[seen.ranking()]
    if seen.feasible.any():
        ranked = np.r_[seen.unit[seen.numbers == optimizer.run_.recommended()], ranked]
    centre, columns = _slice(space, space.codes(ranked.clip(0, 1)), params)
    ticks = [_ticks(space, column, 200 if len(columns) == 1 else 50) for column in columns]
    grids = np.meshgrid(*ticks)
    codes = np.tile(centre, (grids[0].size, 1))
    codes[:, columns] = np.transpose([grid.ravel() for grid in grids])
    unit = space.unit(codes)
    allowed = within(measure(space, problem.cheap, codes), bounds_of(problem.cheap))
    if show == "criterion":
        logs = optimizer.run_.acquisition()(unit)
        heights = np.exp(np.minimum(logs - logs.max(where=allowed, initial=logs.min()), 0))
        title = SHOWN[show]
    else:
        posterior, X = analysis.posterior(outcome), space.features(unit)
        heights = posterior.mean(X) if show == "mean" else posterior.std(X)
        title = SHOWN[show].format(outcome_label(optimizer, analysis.name(outcome)))
    heights = np.where(allowed, heights, np.nan)

    if len(columns) == 2:
        mesh = ax.pcolormesh(*ticks, heights.reshape(grids[0].shape), shading="nearest")
        ax.figure.colorbar(mesh, ax=ax, label=title)
        ax.scatter(*evaluated[:, columns].T, s=12, c="white", edgecolors="black", lw=0.5)
        ax.scatter(*centre[columns], marker="*", s=200, c="gold", edgecolors="black")
    else:
        unordered = isinstance(space.axes[columns[0]], Choice)
        ax.plot(ticks[0], heights, "o" if unordered else "-")
        if show == "mean":
            low, high = np.where(allowed, posterior.quantiles(X, np.array([-Z_95, Z_95])), np.nan)
            (ax.vlines if unordered else ax.fill_between)(ticks[0], low, high, alpha=0.3)
        ax.axvline(centre[columns[0]], color="grey", linestyle=":")
        ax.set_ylabel(title)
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
    check_scalar(cv, "cv", Integral, min_val=2)
    optimizer = optimizer_of(run)
    analysis, ax = optimizer.analysis_, new_axes(ax)
    finished = analysis.seen.numbers[analysis.seen.ok]  # a stopped trial's value is a forecast
    parts = []
    for posterior in analysis.posterior(outcome).sides or [analysis.posterior(outcome)]:
        check = posterior.validation if cv == N_FOLDS else Validation(posterior.surrogate, cv)
        ends = check.mean + np.array([[0], [-Z_95], [Z_95]]) * check.widening * check.std
        part = np.array([posterior.sign * posterior.surrogate.y, *posterior.in_own_units(ends)])
        parts.append(part[:, np.isin(analysis.screened.numbers[posterior.rows], finished)])
    observed, mean, low, high = np.hstack(parts)
    ax.plot(observed, mean, "o", markersize=4)
    ax.update_datalim(np.c_[observed, observed])
    ax.autoscale_view()
    ax.set_autoscale_on(False)  # one wide interval would flatten the picture
    ax.vlines(observed, low, high, alpha=0.3)
    ax.axline((observed[0], observed[0]), slope=1, color="grey", linestyle=":")
    label = outcome_label(optimizer, analysis.name(outcome))
    ax.set(xlabel=f"observed {label}", ylabel="predicted out of sample")
    return ax


def plot_importance(run: Any, *, outcome: str | None = None, ax: Any = None) -> Any:
    """Each parameter's total Sobol index: the share of the surrogate's variance that needs it.

    Interactions count for each parameter in them, so the shares may add up to more than one.
    """
    analysis, ax = optimizer_of(run).analysis_, new_axes(ax)
    shares = mean_importances(analysis) if outcome is None else importances(analysis, outcome)
    ax.barh(range(len(shares)), shares.to_numpy()[::-1], tick_label=labels(shares.index[::-1]))
    ax.set_xlabel("share of the variance")
    if not shares.any():
        ax.set_xlim(0, 1)
        write_across(ax, NOTHING_LEARNED)
    return ax
