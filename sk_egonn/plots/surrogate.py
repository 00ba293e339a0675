"""Pictures of what a surrogate believes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.model_selection import KFold

from .._threads import one_thread
from .._types import Array
from ..optimizers.beliefs import without_penalties
from ..space.axes import Choice
from ..space.space import Space
from .canvas import label_axis, new_axes, optimizer_of, plain

SHOWN = {"mean": "predicted value", "std": "standard deviation", "criterion": "criterion"}


def plot_surrogate(
    run: Any, params: str | Sequence[str] | None = None, *, show: str = "mean", ax: Any = None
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
    ax : matplotlib Axes, optional
    """
    if show not in SHOWN:
        raise ValueError(f"show is {show!r}; choose from {list(SHOWN)}.")
    optimizer = optimizer_of(run)
    study, seen = optimizer._study, without_penalties(optimizer._observe())
    space, beliefs, ax = study.space, optimizer._current_beliefs(), new_axes(ax)
    centre, columns = _slice(space, space.codes(seen.unit[seen.ranking()]), params)
    ticks = [_ticks(space, column, 200 if len(columns) == 1 else 50) for column in columns]
    grids = np.meshgrid(*ticks)
    codes = np.tile(centre, (grids[0].size, 1))
    codes[:, columns] = np.transpose([grid.ravel() for grid in grids])
    unit = space.unit(codes)
    low, mean, high = study.sign * beliefs.surrogates[0].interval(space.features(unit), 1.96)
    heights = {"mean": mean, "std": abs(high - low) / 3.92}.get(show)
    if heights is None:
        logs = beliefs.worth(seen, optimizer._criterion(), seen.pending)(unit)
        heights = np.exp(logs - logs.max())

    if len(columns) == 2:
        mesh = ax.pcolormesh(*ticks, heights.reshape(grids[0].shape), shading="nearest")
        ax.figure.colorbar(mesh, ax=ax, label=SHOWN[show])
        ax.scatter(
            *space.codes(seen.unit)[:, columns].T, s=12, c="white", edgecolors="black", lw=0.5
        )
        ax.scatter(*centre[columns], marker="*", s=200, c="gold", edgecolors="black")
    else:
        unordered = isinstance(space.axes[columns[0]], Choice)
        ax.plot(ticks[0], heights, "o" if unordered else "-")
        if show == "mean":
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
    if space.levels[column] <= count or isinstance(axis, Choice):
        return axis.low + np.arange(space.levels[column])
    ticks = (np.geomspace if axis.log else np.linspace)(axis.low, axis.high, count)
    return np.unique(ticks.round()) if axis.discrete else ticks


def plot_predictions(run: Any, *, cv: int = 5, ax: Any = None) -> Any:
    """Predicted against observed values, with 95% intervals, by `cv`-fold cross-validation."""
    optimizer = optimizer_of(run)
    study, seen = optimizer._study, without_penalties(optimizer._observe())
    beliefs, ax = optimizer._current_beliefs(), new_axes(ax)
    rows = np.flatnonzero(seen.ok)
    X, losses = study.space.features(seen.unit[rows]), seen.losses[rows]
    predicted = np.empty((3, len(rows)))
    for train, test in KFold(min(cv, len(rows)), shuffle=True, random_state=0).split(rows):
        fold = replace(beliefs)
        with one_thread():
            fold.learn(seen, rows[train])
        predicted[:, test] = study.sign * fold.surrogates[0].interval(X[test], 1.96)
    observed, (low, mean, high) = study.sign * losses, predicted
    ax.plot(observed, mean, "o", markersize=4)
    ax.update_datalim(np.c_[observed, observed])
    ax.autoscale_view()
    ax.set_autoscale_on(False)  # one wide interval would flatten the picture
    ax.vlines(observed, low, high, alpha=0.3)
    ax.axline((observed[0], observed[0]), slope=1, color="grey", linestyle=":")
    ax.set(xlabel="observed", ylabel="predicted out of sample")
    return ax


def plot_importance(run: Any, *, ax: Any = None) -> Any:
    """Each parameter's total Sobol index: the share of the surrogate's variance that needs it.

    Interactions count for each parameter in them, so the shares may add up to more than one.
    """
    optimizer = optimizer_of(run)
    space, surrogate = optimizer._study.space, optimizer._current_beliefs().surrogates[0]
    first, second = np.random.default_rng(0).random((2, 1024, space.n_axes))

    def mean(unit: Array) -> Array:
        return surrogate.interval(space.features(space.snap(unit)), 0)[1]

    base, shares = mean(first), {}
    for name in dict.fromkeys(
        axis.name for axis, v in zip(space.axes, space.varies, strict=True) if v
    ):
        redrawn = np.where([axis.name == name for axis in space.axes], second, first)
        shares[name] = np.mean((mean(redrawn) - base) ** 2) / (2 * base.var() or 1)  # Jansen
    names, ax = sorted(shares, key=shares.__getitem__), new_axes(ax)
    ax.barh(range(len(names)), [shares[name] for name in names], tick_label=list(map(plain, names)))
    ax.set_xlabel("share of the variance")
    return ax
