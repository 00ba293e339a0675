"""What all the plots share. matplotlib is imported only when one is drawn."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..optimizers.base import BaseOptimizer
from ..space.axes import Axis, Choice


def new_axes(ax: Any, n_rows: int | None = None) -> Any:
    """`ax` itself, else one new Axes, or a column of `n_rows`."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            'Plots need matplotlib, the "plot" extra: in the project, run pip install ".[plot]".'
        ) from error
    if n_rows is None:
        return pyplot.subplots(layout="constrained")[1]
    figure = pyplot.figure(figsize=(6.4, 1 + 1.3 * n_rows), layout="constrained")
    return figure.subplots(n_rows, sharex=True, squeeze=False)[:, 0]


def optimizer_of(run: Any) -> BaseOptimizer:
    optimizer = getattr(run, "optimizer_", run)
    if not isinstance(optimizer, BaseOptimizer):
        raise TypeError(f"Give one of our optimisers or a fitted tuner; got {run!r}.")
    if not optimizer._rows():
        raise ValueError("The run has no results to plot yet; tell it some.")
    return optimizer


def plain(text: Any) -> str:
    """Users' text, kept from being read as mathematics, and short enough for a label."""
    return textwrap.fill(str(text)[:60], 30).replace("$", r"\$")


def legend(ax: Any, handles: Sequence[Any], names: Sequence[Any]) -> None:
    ax.legend(handles, [plain(name) for name in names])


def label_axis(ax: Any, side: str, axis: Axis) -> None:
    """Set up the "x" or "y" side for a parameter's codes, in the user's terms."""
    ruler = getattr(ax, f"{side}axis")
    ruler.set_label_text(plain(axis.name))
    if isinstance(axis, Choice):
        ruler.set_ticks(range(len(axis.categories)), [plain(c) for c in axis.categories])
        ax.set(**{f"{side}lim": (-0.5, axis.high + 0.5)})
    elif axis.log:
        ax.set(**{f"{side}scale": "log"})
    elif axis.discrete:
        ruler.get_major_locator().set_params(integer=True)


def draw_band(ax: Any, curves: Sequence[Array]) -> Any:
    """The median and middle half of best-so-far curves; one that ended keeps its last value."""
    table = pd.DataFrame(list(curves)).ffill(axis=1).to_numpy(dtype=float)
    steps: Array = np.arange(1, table.shape[1] + 1)
    low, median, high = np.quantile(table, [0.25, 0.5, 0.75], axis=0)
    (line,) = ax.step(steps, median, where="post")
    if len(table) > 1:
        ax.fill_between(steps, low, high, step="post", color=line.get_color(), alpha=0.2, lw=0)
    ax.xaxis.get_major_locator().set_params(integer=True)
    return line
