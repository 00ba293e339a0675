"""One page that shows a whole run."""

import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..answers.importance import importances
from ..answers.recommendation import LEAST_RESULTS
from ..optimizers.base import BaseOptimizer
from .canvas import legend_above, mark_recommended, new_page, optimizer_of, outcome_label, plain
from .fronts import plot_pareto
from .matching import plot_match
from .runs import best_so_far, plot_evaluations
from .surrogate import plot_importance, plot_predictions, plot_surrogate

N_COLUMNS = 4
MAX_OBJECTIVES, MAX_CONSTRAINTS, MAX_BARS = 3, 8, 6  # that get a panel or a bar of their own
MAX_SETTINGS, MAX_LINES = 24, 45  # that are written out
# In inches: the page's width, and the heights of its first row, of a later one and of a line.
WIDTH, FIRST_ROW, ROW, LINE = 13, 3.8, 3.0, 0.175
LETTERS_A_LINE, BOLD_LETTERS = 86, 70

Panel = Callable[..., Any]  # it draws on the Axes that it gets as `ax`


class Row(NamedTuple):
    heading: str
    panels: list[Panel]


def plot_summary(run: Any) -> Any:
    """One page to show a colleague, as a matplotlib Figure.

    It has the progress or the Pareto front, the recommendation with what `summary` says of it, the
    effects of the parameters that matter most, the measured constraints, and how well the model
    predicts. A part that the results cannot support yet is left out.

    Parameters
    ----------
    run : optimiser or fitted tuner
    """
    optimizer = optimizer_of(run)
    text = _lines(run.summary() if hasattr(run, "summary") else optimizer.summary())
    settings, rows = _settings(optimizer), _rows(optimizer)
    heights = [max(FIRST_ROW, LINE * (len(settings) + len(text) + 5)), *[ROW] * len(rows)]
    figure = new_page(WIDTH, sum(heights))
    top, *strips = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    picture, words = top.subfigures(1, 2)
    _draw_progress(optimizer, picture)
    _write(words, settings, text)
    for strip, (heading, panels) in zip(strips, rows, strict=True):
        _head(strip, heading)
        grid = strip.add_gridspec(1, N_COLUMNS)
        for column, panel in enumerate(panels):
            panel(ax=strip.add_subplot(grid[column]))
    return figure


def _head(part: Any, heading: str) -> None:
    part.suptitle(heading, x=0.01, ha="left", fontweight="bold")


def _draw_progress(optimizer: BaseOptimizer, part: Any) -> None:
    ax, study = part.subplots(), optimizer.study_
    if len(study.problem.objectives) > 1:
        _head(part, "Trade-off")
        plot_pareto(optimizer, ax=ax)
        return
    _head(part, "Progress")
    plot_evaluations(optimizer, ax=ax)
    seen = study.observations()
    if seen.feasible.any():
        finished = seen.take(~seen.pending)
        ax.step(finished.numbers, best_so_far(finished), where="post", label="best so far")
        legend_above(ax)


def _lines(text: str) -> list[str]:
    """The settings have a table of their own, so their sentence is cut short."""
    lines: list[str] = []
    for sentence in text.splitlines():
        if sentence.startswith(("Recommended: ", "Best: ")):
            sentence = sentence.partition(", with ")[0] + "."
        lines += textwrap.wrap(sentence, LETTERS_A_LINE, subsequent_indent="   ")
    return _at_most(lines, MAX_LINES, "summary()")


def _settings(optimizer: BaseOptimizer) -> list[str]:
    study = optimizer.study_
    if not study.observations().feasible.any():
        return []
    point = study.problem.space.named(study.table.codes[optimizer.run_.recommended()])
    pairs = [f"{n} = {x:.4g}" if isinstance(x, float) else f"{n} = {x}" for n, x in point.items()]
    lines = [line for pair in pairs for line in textwrap.wrap(pair, BOLD_LETTERS, max_lines=2)]
    return _at_most(lines, MAX_SETTINGS, "recommend()")


def _at_most(lines: list[str], count: int, source: str) -> list[str]:
    return lines if len(lines) <= count else [*lines[: count - 1], f"… {source} has the rest."]


def _write(part: Any, settings: list[str], text: list[str]) -> None:
    _head(part, "Recommendation")
    ax = part.subplots()
    ax.set_axis_off()
    style = {"va": "top", "parse_math": False, "in_layout": False, "fontsize": 9}
    above = ax.text(0, 1, "\n".join(settings), color="C0", fontweight="bold", **style)
    ax.annotate(
        "\n".join(text), (0, 0), (0, -8), above, "offset points", annotation_clip=False, **style
    )


def _rows(optimizer: BaseOptimizer) -> list[Row]:
    seen = optimizer.study_.observations()
    problem, rows, names = seen.problem, [], []
    if seen.counted.sum() >= LEAST_RESULTS:
        names = list(filter(optimizer.analysis_.is_modelled, problem.objectives))[:MAX_OBJECTIVES]
    for name in names:
        label = outcome_label(optimizer, name).replace("\n", " ")
        if importances(optimizer.analysis_, name).any():
            heading = f"What changes {label}, with the other settings held (95% bands)"
            rows.append(Row(heading, _effects(optimizer, name)))
    count = min(len(problem.simulated), MAX_CONSTRAINTS)
    targets = list(problem.targets)[:MAX_OBJECTIVES] if seen.feasible.any() else []
    checks: list[Panel] = [partial(_draw_match, optimizer, output) for output in targets]
    checks += [partial(_draw_accuracy, optimizer, name) for name in names]
    checks += [partial(_draw_constraint, optimizer, number) for number in range(count)]
    parts = {"targets": targets, "model accuracy": names, "constraints": count}
    heading = _as_heading([part for part, is_shown in parts.items() if is_shown])
    for start in range(0, len(checks), N_COLUMNS):
        rows.append(Row("" if start else heading, checks[start : start + N_COLUMNS]))
    return rows


def _as_heading(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]])).capitalize()


def _effects(optimizer: BaseOptimizer, outcome: str) -> list[Panel]:
    """The importances, and a slice along each of the leading parameters, on one scale.

    For a number's `Target`, the slices show that number, so that it is clear which way to go.
    """
    shares, seen = importances(optimizer.analysis_, outcome), optimizer.analysis_.seen
    space, slices = seen.problem.space, []
    tried = {name for codes in space.codes(seen.unit.clip(0, 1)) for name in space.branch(codes)}
    miss, shown, target = seen.problem.misses.get(outcome), outcome, None
    if miss and outcome not in seen.problem.curve_misses:
        shown, target = miss.inputs[0], miss.target

    def draw_shares(ax: Any) -> None:
        plot_importance(optimizer, outcome=outcome, ax=ax)
        ax.set_ylim(max(len(ax.patches) - MAX_BARS, 0) - 0.5, len(ax.patches) - 0.5)

    def draw_slice(name: str, ax: Any) -> None:
        slices.append(plot_surrogate(optimizer, name, outcome=shown, ax=ax))
        if target:
            ax.axhspan(*np.clip(ax.get_ylim(), target.low, target.high), color="C2", alpha=0.3)
        ends = [end for other in slices for end in other.get_ylim()]
        for other in slices:
            other.set_ylim(min(ends), max(ends))

    leading = [name for name in shares.index[shares > 0] if name in tried][: N_COLUMNS - 1]
    return [draw_shares, *(partial(draw_slice, name) for name in leading)]


def _draw_match(optimizer: BaseOptimizer, output: str, ax: Any) -> None:
    legend_above(plot_match(optimizer, output, ax=ax))


def _draw_accuracy(optimizer: BaseOptimizer, outcome: str, ax: Any) -> None:
    plot_predictions(optimizer, outcome=outcome, ax=ax)
    explained = optimizer.analysis_.posterior(outcome).validation.explained
    title = f"{explained:.0%} of the variance is predicted"
    ax.set_title(title if explained else "No better than chance", fontsize="medium")


def _draw_constraint(optimizer: BaseOptimizer, number: int, ax: Any) -> None:
    """Each result's measurement, with the values beyond the limits shaded."""
    seen = optimizer.study_.observations()
    constraint = seen.problem.simulated[number]
    values = np.where(seen.counted, seen.quantities[:, number], np.nan)
    is_met = (values >= constraint.bounds[0]) & (values <= constraint.bounds[1])
    ax.scatter(seen.numbers[is_met], values[is_met], s=16)
    ax.scatter(seen.numbers[~is_met], values[~is_met], s=16, c="none", edgecolors="darkorange")
    if seen.feasible.any():
        row = seen.numbers == optimizer.run_.recommended()
        mark_recommended(ax, seen.numbers[row], values[row])
    for bound in filter(np.isfinite, constraint.bounds):
        ax.axhline(bound, color="darkorange", lw=1)
    for bound, edge in zip(constraint.bounds, limits := ax.get_ylim(), strict=True):
        if np.isfinite(bound):
            ax.axhspan(bound, edge, color="darkorange", alpha=0.12, lw=0)
    ax.set(xlabel="trial", ylabel=plain(constraint.name), ylim=limits)
    ax.set_title(f"Met by {is_met.sum()} of {np.sum(~np.isnan(values))}", fontsize="medium")
    ax.locator_params(axis="x", integer=True)
