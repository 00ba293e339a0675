"""Pictures of a surrogate's predictions."""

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
from ..space.effects import in_proportion
from ..space.simplex import Simplex
from ..space.space import Space
from ..study.problem import Problem
from .canvas import label_axis, labels, new_axes, optimizer_of, outcome_label, write_across
from .ternary import Triangle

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
    params : str or list of str, optional
        One or two parameters. Along an ingredient, the others of its mixture keep their
        proportions. Three ingredients are drawn as a triangle, and a mixture's name stands for its
        main three. By default that triangle, else the first one or two parameters that vary.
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
    rows = seen.ranking()
    if seen.feasible.any():
        rows = np.r_[np.flatnonzero(seen.numbers == optimizer.run_.recommended()), rows]
    ranked = space.codes(seen.unit[rows].clip(0, 1))
    as_told = space.told_off_grid & seen.allowed[rows, None]
    centre, columns = _slice(space, np.where(as_told, evaluated[rows], ranked), params)
    if len(columns) == 3:
        triangle = Triangle(space, centre, columns)
        codes = triangle.codes
    else:
        ticks = [_ticks(space, column, 200 if len(columns) == 1 else 50) for column in columns]
        codes = _lattice(space, centre, columns, ticks)
    unit, allowed = space.unit(codes), _is_allowed(problem, codes, columns)
    if show == "criterion":
        logs = optimizer.run_.acquisition()(unit)
        heights = np.exp(np.minimum(logs - logs.max(where=allowed, initial=logs.min()), 0))
        title = SHOWN[show]
    else:
        posterior, X = analysis.posterior(outcome), space.features(unit)
        heights = posterior.mean(X) if show == "mean" else posterior.std(X)
        title = SHOWN[show].format(outcome_label(optimizer, analysis.name(outcome)))
    heights = np.where(allowed, heights, np.nan)

    if len(columns) == 3:
        ax.figure.colorbar(triangle.draw(ax, heights), ax=ax, label=title)
        _mark_points(ax, triangle.places(evaluated), triangle.places(centre))
        return ax
    if len(columns) == 2:
        mesh = ax.pcolormesh(*ticks, heights.reshape(len(ticks[1]), -1), shading="nearest")
        ax.figure.colorbar(mesh, ax=ax, label=title)
        _mark_points(ax, evaluated[:, columns].T, centre[columns])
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
    if space.in_mixture[columns].any():
        ax.set_title("other ingredients in proportion", fontsize="small")
    return ax


def _mark_points(ax: Any, evaluated: Array, centre: Array) -> None:
    ax.scatter(*evaluated, s=12, c="white", edgecolors="black", lw=0.5, zorder=3)
    ax.scatter(*centre, marker="*", s=200, c="gold", edgecolors="black", zorder=3)


def _slice(space: Space, ranked: Array, params: Any) -> tuple[Array, list[int]]:
    """The best codes whose sub-space has these parameters, and the parameters' columns."""
    if params is None:
        return ranked[0], _usual_columns(space, ranked[0])
    is_mixture = params in [m.name for m in space.mixtures] if isinstance(params, str) else False
    if is_mixture and params not in space.names:
        for codes in ranked:
            for mixture in space.mixtures_in(space.branch(codes)):
                if mixture.name == params:
                    return codes, _main_ingredients(space, mixture, codes)
    names = [params] if isinstance(params, str) else list(params)
    for name in names:
        space.columns_named(name)
    for codes in ranked:
        if space.branch(codes).keys() >= set(names):
            columns = [space.branch(codes)[name] for name in names]
            if _can_vary_together(space, columns):
                return codes, columns
    raise ValueError(
        f"params is {names}; give one or two parameters that occur together, or three ingredients "
        "of one mixture. Of a mixture of two, give one."
    )


def _can_vary_together(space: Space, columns: list[int]) -> bool:
    mixtures = {space.mixture_of(column) for column in columns}
    if len(mixtures) != 1 or (mixture := mixtures.pop()) is None:
        return len(columns) in (1, 2)
    if len(columns) == 2:
        return space.varies[mixture.columns].sum() > 2
    return len(columns) == 1 or len(set(columns)) == len(columns) == 3


def _usual_columns(space: Space, codes: Array) -> list[int]:
    """A mixture's triangle, else the first two that vary on their own."""
    columns = [column for column in space.branch(codes).values() if space.varies[column]]
    for mixture in space.mixtures_in(space.branch(codes)):
        if len(main := _main_ingredients(space, mixture, codes)) == 3:
            return main
        columns = [column for column in columns if column in main or column not in mixture.columns]
    if not columns:
        raise ValueError("No parameter varies here; give one as params.")
    return columns[:2]


def _main_ingredients(space: Space, mixture: Simplex, codes: Array) -> list[int]:
    """The columns of the three that are furthest above their least; of only two, the first."""
    columns = mixture.columns[space.varies[mixture.columns]]
    if len(columns) < 3:
        return columns[:1].tolist()
    largest_first = np.argsort((space.least - codes)[columns], kind="stable")
    return sorted(columns[largest_first[:3]].tolist())


def _ticks(space: Space, column: int, count: int) -> Array:
    axis, least, most = space.axes[column], space.least[column], space.most[column]
    if not space.real[column] and (space.levels[column] <= count or not axis.ordered):
        return least + np.arange(space.levels[column])
    ticks = (np.geomspace if axis.log else np.linspace)(least, most, count)
    return np.unique(ticks.round()) if axis.discrete else ticks


def _lattice(space: Space, centre: Array, columns: list[int], ticks: list[Array]) -> Array:
    """The codes of a slice. Ingredients that it does not show keep their proportions."""
    grids = np.meshgrid(*ticks)
    codes = np.tile(centre, (grids[0].size, 1))
    codes[:, columns] = np.transpose([grid.ravel() for grid in grids])
    return in_proportion(space, codes, np.isin(np.arange(space.n_axes), columns))


def _is_allowed(problem: Problem, codes: Array, columns: list[int]) -> Array:
    """Which rows of a slice are within its ingredients' bounds and the cheap constraints."""
    space = problem.space
    allowed = np.isclose(codes.clip(space.low, space.high), codes)[:, columns].all(axis=1)
    quantities = measure(space, problem.cheap, codes[allowed])
    allowed[allowed] = within(quantities, bounds_of(problem.cheap))
    return allowed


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

    Interactions count for each parameter in them, so the shares may add up to more than one. As an
    ingredient changes, the others of its mixture follow in proportion.
    """
    analysis, ax = optimizer_of(run).analysis_, new_axes(ax)
    shares = mean_importances(analysis) if outcome is None else importances(analysis, outcome)
    ax.barh(range(len(shares)), shares.to_numpy()[::-1], tick_label=labels(shares.index[::-1]))
    ax.set_xlabel("share of the variance")
    if not shares.any():
        ax.set_xlim(0, 1)
        write_across(ax, NOTHING_LEARNED)
    return ax
