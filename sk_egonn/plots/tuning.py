"""Pictures of retuning, and of a comparison of tuners."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ..space.space import Space
from ..tuning.adaptive import AdaptiveHPO
from ..tuning.compare import summarize_comparison
from .canvas import draw_band, label_axis, labels, legend, new_axes, plain


def plot_hyperparameters(model: AdaptiveHPO, *, label: str | None = None, ax: Any = None) -> Any:
    """An `AdaptiveHPO`'s hyperparameters at each fit, with a dot at each round of tuning.

    `ax` is a sequence of Axes, one a hyperparameter. Pass it again to draw another model over it.
    """
    check_is_fitted(model, "estimator_")
    space, history = Space(model._dimensions()), model.hp_history_
    panels, tuned = new_axes(ax, space.n_axes), history["n_tuned"] > 0
    for panel, axis in zip(np.ravel(panels), space.axes, strict=True):
        codes = axis.codes(history[axis.name].tolist())
        panel.step(
            history["n_samples"], codes, ".-", where="post", markevery=list(tuned), label=label
        )
        label_axis(panel, "y", axis)
    panel.set_xlabel("training samples")
    return panels


def _score_name(table: pd.DataFrame) -> str:
    return plain(table["scoring"].iloc[0]) if "scoring" in table else "score"


def plot_comparison(table: pd.DataFrame, *, ax: Any = None) -> Any:
    """The outer scores in `compare_tuners`'s table, with each tuner's mean and 95% interval."""
    summary, ax = summarize_comparison(table), new_axes(ax)
    places, mean = np.arange(len(summary)), summary["outer_score"]
    scores = [table.loc[table["tuner"] == name, "outer_score"] for name in summary.index]
    ax.boxplot(scores, positions=places, widths=0.4, tick_labels=labels(summary.index))
    ax.errorbar(places + 0.3, mean, summary["high"] - mean, fmt="o", label="mean, 95% interval")
    ax.set_ylabel(f"outer {_score_name(table)}")
    ax.legend()
    return ax


def plot_comparison_curves(table: pd.DataFrame, *, x: str = "candidates", ax: Any = None) -> Any:
    """Each tuner's best inner score so far in `compare_tuners`'s table: median and middle half.

    `x` is "candidates", or "seconds" of fitting and scoring.
    """
    if x not in ("candidates", "seconds"):
        raise ValueError(f"x is {x!r}; choose 'candidates' or 'seconds'.")

    def curve(row: Any) -> tuple[Any, Any]:
        spent = row.seconds_so_far if x == "seconds" else np.arange(1, row.evaluations + 1)
        return spent, row.best_so_far

    tuners = dict(iter(table.dropna(subset="inner_score").groupby("tuner", sort=False)))
    ax = new_axes(ax)
    legend(
        ax,
        [draw_band(ax, list(map(curve, rows.itertuples()))) for rows in tuners.values()],
        list(tuners),
    )
    ax.set(xlabel=x, ylabel="best inner score")
    return ax
