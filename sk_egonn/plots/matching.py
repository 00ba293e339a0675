"""The picture of a calibration."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..study.objectives import Target, stacked
from .canvas import new_axes, optimizer_of, plain

N_OTHERS = 20  # the next best curves, which are drawn faintly
MAX_DOTTED = 200  # points; a longer target is drawn as a line


def plot_match(
    run: Any, output: str | None = None, *, x: ArrayLike | None = None, ax: Any = None
) -> Any:
    """The recommended trial's curve against its `Target`, with the next best ones behind it.

    For a target that is a number, it shows that output in every trial.

    Parameters
    ----------
    run : optimiser
    output : str, optional
        The name of an output with a target. By default the first.
    x : array-like, optional
        The place of each point of the curve, such as its time. By default its position.
    ax : matplotlib Axes, optional
    """
    optimizer = optimizer_of(run)
    seen, targets = optimizer.study_.observations(), optimizer.study_.problem.targets
    output = next(iter(targets), "") if output is None else output
    if output not in targets:
        raise ValueError(f"plot_match needs an output with a Target; this run has {list(targets)}.")
    target, number = targets[output], optimizer.run_.recommended()
    misses = seen.losses[:, seen.problem.objectives.index(f"{output}_miss")]
    rows = np.argsort(misses)[: np.isfinite(misses).sum()]
    values = stacked(seen.outputs[rows], output, target.low.shape)
    told = dict(zip(seen.numbers[rows].tolist(), values, strict=True))
    label = f"trial {number}, miss {misses[seen.numbers == number][0]:.3g}"

    if target.low.ndim:
        places = np.arange(target.low.size) if x is None else np.asarray(x)
        if places.shape != target.low.shape:
            raise ValueError(f"x has the shape {places.shape}; give {target.low.size} places.")
        ax = new_axes(ax)
        _draw_target(ax, places, target)
        ax.plot(places, told.pop(number), color="C1", zorder=3, label=label)
        _keep_view(ax)
        others = np.transpose(list(told.values())[:N_OTHERS]).reshape(len(places), -1)
        for line in ax.plot(places, others, color="grey", alpha=0.25, lw=0.7, zorder=1)[:1]:
            line.set_label("next best trials")
        ax.set_xlabel("point" if x is None else plain(getattr(x, "name", None) or ""))
    else:
        ax = new_axes(ax)
        ax.plot(list(told), list(told.values()), "o", color="grey", markersize=4)
        ax.plot(number, told[number], "o", color="C1", zorder=3, label=label)
        low, high = np.clip(ax.get_ylim(), target.low, target.high)
        ax.axhspan(low, high, fc="#1f77b433", ec="C0", label="target")
        ax.set_xlabel("trial")
        ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set_ylabel(plain(output))
    ax.legend()
    return ax


def _draw_target(ax: Any, places: Any, target: Target) -> None:
    low, high = (np.where(np.isfinite(end), end, np.nan) for end in (target.low, target.high))
    if target.is_exact:
        style = {"marker": "o", "ms": 4, "ls": ""} if len(places) <= MAX_DOTTED else {"lw": 1}
        ax.plot(places, low, color="C0", label="target", **style)
    else:
        ax.plot(places, low, "--", color="C0", label="target")
        ax.plot(places, high, "--", color="C0")
        ax.fill_between(places, low, high, color="C0", alpha=0.2, lw=0)


def _keep_view(ax: Any) -> None:
    """Fix the vertical limits, since one extreme curve would flatten the picture."""
    ax.autoscale_view()
    ax.set_autoscaley_on(False)
