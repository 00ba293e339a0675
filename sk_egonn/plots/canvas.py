"""What all the plots share. matplotlib is imported only when one is drawn."""

import os
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..optimizers.base import BaseOptimizer
from ..space.axes import Axis, Choice

LABEL_LENGTH = 60  # characters, on two lines
MAX_TICKS = 30  # categories that are named along one side
PANEL_CHARACTERS = 40  # characters that fit across a panel; tick labels that need more are rotated
LEGEND_COLUMN = 1.1  # inches that an entry of a legend takes, about


def _pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            'Plots need matplotlib, the "plot" extra: in the project, run pip install ".[plot]".'
        ) from error
    return pyplot


def new_axes(ax: Any, n_rows: int | None = None) -> Any:
    """`ax` itself, else one new Axes, or a column of `n_rows`."""
    if ax is not None:
        return ax
    if n_rows is None:
        return _pyplot().subplots(layout="constrained")[1]
    figure = _pyplot().figure(figsize=(6.4, 1 + 1.3 * n_rows), layout="constrained")
    return figure.subplots(n_rows, sharex=True, squeeze=False)[:, 0]


def new_wide_axes(ax: Any, n_columns: int) -> Any:
    """`ax` itself, else one new Axes with room for so many columns."""
    size = (max(6.4, 1.1 * n_columns), 4.8)
    return _pyplot().subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def new_grid(ax: Any, size: int) -> Any:
    """`ax` itself, else a square of new Axes."""
    options = {"figsize": (3.2 * size, 2.8 * size), "layout": "constrained"}
    return _pyplot().subplots(size, size, **options)[1] if ax is None else ax


def new_page(width: float, height: float) -> Any:
    """A new Figure of this size in inches."""
    figure = _pyplot().figure(figsize=(width, height), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.1, h_pad=0.08)
    return figure


def optimizer_of(run: Any) -> BaseOptimizer:
    optimizer = getattr(run, "optimizer_", run)
    if not isinstance(optimizer, BaseOptimizer):
        raise TypeError(f"Give one of our optimisers or a fitted tuner; got {run!r}.")
    if not optimizer.study_.trials:
        raise ValueError("The run has no results to plot yet; tell it some.")
    return optimizer


def plain(text: object, start: int = 0) -> str:
    """Users' text, kept from being read as mathematics. A long one keeps both its ends."""
    text = str(text)
    text = f"…{text[start:]}" if start else text
    if len(text) > LABEL_LENGTH:
        text = f"{text[: LABEL_LENGTH // 2]}…{text[1 - LABEL_LENGTH // 2 :]}"
    return textwrap.fill(text, LABEL_LENGTH // 2).replace("$", r"\$")


def outcome_label(optimizer: BaseOptimizer, outcome: str) -> str:
    """An outcome's name; for a tuner, the name of its scorer."""
    return plain(optimizer.run_.labels.get(outcome, outcome))


def mark_recommended(ax: Any, x: Any, y: Any) -> None:
    style = {"marker": "*", "s": 260, "facecolors": "none", "edgecolors": "black", "zorder": 3}
    ax.scatter(x, y, label="recommended", **style)


def write_across(ax: Any, note: str) -> None:
    """Say why a panel is empty."""
    ax.text(
        0.5,
        0.5,
        textwrap.fill(note, PANEL_CHARACTERS),
        ha="center",
        va="center",
        transform=ax.transAxes,
    )


def labels(texts: Iterable[object]) -> list[str]:
    """Long texts that would look alike are shown from just before they differ."""
    whole = list(map(str, texts))
    shown = list(map(plain, whole))
    for label in {label for label in shown if shown.count(label) > 1}:
        alike = [i for i, other in enumerate(shown) if other == label]
        shared = len(os.path.commonprefix([whole[i] for i in alike]))  # noqa: RUF071  not paths
        for i in alike if len({whole[i] for i in alike}) > 1 else ():
            shown[i] = plain(whole[i], max(shared - LABEL_LENGTH // 6, 0))
    return shown


def legend(ax: Any, handles: Sequence[Any], names: Sequence[Any]) -> None:
    ax.legend(handles, labels(names))


def legend_above(ax: Any) -> None:
    """The legend in rows above the Axes, where it covers no point."""
    n_columns = max(int(ax.bbox.width / ax.figure.dpi / LEGEND_COLUMN), 2)
    spacing = {"columnspacing": 1, "handlelength": 1.5, "handletextpad": 0.4, "borderaxespad": 0.2}
    place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": n_columns}
    ax.legend(frameon=False, fontsize="small", **place, **spacing)


def label_axis(ax: Any, side: str, axis: Axis) -> None:
    """Set up the "x" or "y" side for a parameter's codes, in the user's terms."""
    mpl_axis = getattr(ax, f"{side}axis")
    mpl_axis.set_label_text(plain(axis.name))
    if isinstance(axis, Choice):
        stride = -(-len(axis.categories) // MAX_TICKS)
        mpl_axis.set_ticks(
            range(0, len(axis.categories), stride), labels(axis.categories[::stride])
        )
        if (
            side == "x"
            and sum(len(label.get_text()) + 2 for label in mpl_axis.get_ticklabels())
            > PANEL_CHARACTERS
        ):
            ax.tick_params(axis="x", labelrotation=90)
        ax.set(**{f"{side}lim": (-0.5, axis.high + 0.5)})
    elif axis.log:
        ax.set(**{f"{side}scale": "log"})
    elif axis.discrete:
        mpl_axis.get_major_locator().set_params(integer=True)


def draw_band(ax: Any, curves: Sequence[tuple[Array, Array]]) -> Any:
    """The median and middle half of best-so-far curves, each as its places and its values.

    A curve keeps its last value up to the next place, and past its end.
    """
    series = [pd.Series(y, x, dtype=float).groupby(level=0).last() for x, y in curves]
    table = pd.concat(series, axis=1).sort_index().ffill()
    low, median, high = np.quantile(table, [0.25, 0.5, 0.75], axis=1)
    (line,) = ax.step(table.index, median, where="post")
    if len(curves) > 1:
        ax.fill_between(
            table.index, low, high, step="post", color=line.get_color(), alpha=0.2, lw=0
        )
    ax.xaxis.get_major_locator().set_params(integer=pd.api.types.is_integer_dtype(table.index))
    return line
