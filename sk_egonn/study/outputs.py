"""Reads and checks what a user tells about one evaluation, as a trial's outputs."""

import difflib
import math
import reprlib
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..space.labels import folded
from .objectives import Expression, shape_of
from .problem import Problem
from .trial import MAX_CURVE, Curve, Output, Outputs, State, Trial, storable


def number(value: Any, what: str) -> float:
    """`None`, a blank and a masked value give NaN. Text is refused, even if it spells a number."""
    if value is None or value is pd.NA or (np.ma.is_masked(value) and value.size == 1):
        return math.nan
    try:
        if not isinstance(value, str | bytes):
            return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, RuntimeError):
        pass
    raise ValueError(f"{what} is {value!r}; it must be one number, or None for a failure.")


def state_of(problem: Problem, outputs: Outputs, blank: State = State.FAILED) -> State:
    """A trial is `blank` if no objective has a value, and has failed if one is infinite."""
    state = blank
    for name in problem.objectives:
        if math.isinf(value := problem.value(name, outputs)):
            return State.FAILED
        if not math.isnan(value):
            state = State.OK
    return state


def kept(problem: Problem, outputs: Outputs) -> dict[str, Output]:
    """The outputs that a trial stores: all but blanks and infinite objectives.

    It also stores each formula's value, for a reader that lacks the function.
    """
    formulas = [name for name, o in problem.computed.items() if isinstance(o, Expression)]
    outputs = {**outputs, **{name: problem.value(name, outputs) for name in formulas}}
    return {
        name: x
        for name, x in filled(outputs).items()
        if not (name in problem.objectives and isinstance(x, float) and math.isinf(x))
    }


def read_outputs(
    problem: Problem, y: object, others: object, whole: bool = True
) -> dict[str, Output]:
    """The outputs in `y` and in `others`, by name; NaN for those told as blank.

    Unless `whole`, those that the objectives need may be left out, though not beside a name that
    could be a typing error for one.
    """
    if not isinstance(others, Mapping | pd.Series | None):
        names = [constraint.name for constraint in problem.simulated]
        raise TypeError(f"constraints must be a dict with the keys {names}; got {others!r}.")
    in_y = _named(problem, y)
    told = _by_name(problem, {} if others is None else others) | in_y
    outputs = {name: _output(problem, name, value) for name, value in told.items()}
    needed = problem.needs(outputs)
    for name in (name for name in needed if isinstance(outputs.get(name), str)):
        read_input(problem, name, told[name])  # it raises for what was kept as text
    # An objective that is told as it is must be in `y`. What a formula reads may be anywhere.
    missing = [n for n in needed if n not in (in_y if n in problem.objectives else told)]
    if missing and (whole or in_y.keys() - {*needed, *problem.result_columns}):
        what = "outputs" if problem.computed else "objectives"
        raise ValueError(
            f"The result lacks the {what} {missing}, and has {list(in_y)}. Check the "
            f"names, and give each of {needed}; None stands for no value."
        )
    _warn_of_misspellings(problem, outputs)
    return outputs


def _named(problem: Problem, y: object) -> dict[str, object]:
    """Where one output is needed, `y` may be its bare value."""
    names = problem.objective_columns
    if (
        isinstance(y, pd.Series)
        and problem.computed
        and not any(isinstance(i, str) for i in y.index)
    ):
        y = y.to_numpy()  # a curve, by time or by position
    if isinstance(y, Mapping) or (isinstance(y, pd.Series) and len(y) > 1):
        return _by_name(problem, y)
    if len(names) == 1 and not problem.computed:
        return {names[0]: number(y, "The value y")}
    if y is None or (isinstance(y, float) and not math.isfinite(y)):
        return dict.fromkeys(names, math.nan)
    if len(names) == 1 and problem.targets:
        return {names[0]: y}
    raise ValueError(f"The value y is {reprlib.repr(y)}; give a dict with the keys {names}.")


def _by_name(problem: Problem, told: Any) -> dict[str, object]:
    """A name that differs from a result column's only in case is that column's."""
    told, known = {str(name): value for name, value in told.items()}, problem.result_columns
    meant = {folded(name): name for name in known if name not in told}
    return {n if n in known else meant.get(folded(n), n): x for n, x in told.items()}


def _output(problem: Problem, name: str, value: object) -> Output:
    if name in problem.outcomes:
        kind = "objective" if name in problem.objectives else "constraint"
        return number(value, f"The {kind} {name!r}")
    if name in problem.result_columns:
        return read_input(problem, name, value)
    return read_other(value)


def read_other(value: object) -> Output:
    """What is neither a number nor a curve is kept as text."""
    try:
        return _number_or_curve(value, "It")
    except ValueError:
        return storable(value)


def read_input(problem: Problem, name: str, value: object) -> float | Curve:
    """Read an output from which an objective is computed."""
    output = _number_or_curve(value, f"The output {name!r}")
    is_failure = isinstance(output, float) and not math.isfinite(output)
    if name in problem.targets and not is_failure:
        length = problem.targets[name].low.size
        if length == 2 and isinstance(output, float):
            raise ValueError(
                f"The output {name!r} is one number, but its Target is a curve of two points. For "
                "a range, give a tuple: Target((low, high))."
            )
        _check_length(name, output, length, "its Target has")
    return output


def _number_or_curve(value: object, what: str) -> float | Curve:
    with suppress(ValueError):
        return number(value, what)
    try:
        values = Curve.numbers_in(value)
    except (TypeError, ValueError):
        raise ValueError(
            f"{what} is {reprlib.repr(value)}; it must be a number, an array of numbers, or None "
            "for a failure."
        ) from None
    if values.ndim > 1 or not 0 < values.size <= MAX_CURVE:
        raise ValueError(
            f"{what} has the shape {values.shape}; a curve has one axis, and from 1 to "
            f"{MAX_CURVE} points."
        )
    if np.isnan(values).all():
        return math.nan
    return Curve.of(values) if values.ndim else float(values)


def check_lengths(problem: Problem, trials: Iterable[Trial], told: Outputs) -> None:
    """A curve that a formula reads must be as long as in the first of these results to have it."""
    for name in set(problem.needs(told)) - {*problem.targets, *problem.outcomes}:
        earlier = (t for t in trials if t.state == State.OK and name in t.outputs)
        if name in filled(told) and (first := next(earlier, None)):
            expected = math.prod(shape_of(first.outputs[name]))
            _check_length(name, told[name], expected, f"in trial {first.number} it has")


def _check_length(name: str, output: Output, expected: int, source: str) -> None:
    length = math.prod(shape_of(output))
    if length != expected:
        raise ValueError(
            f"The output {name!r} has a length of {length}, but {source} a length of {expected}. "
            "Give its values at the same points every time, or None for a failure."
        )


def _warn_of_misspellings(problem: Problem, outputs: Outputs) -> None:
    extra = [name for name in outputs if name not in {*problem.result_columns, *problem.computed}]
    for name in problem.result_columns if extra else ():
        if name not in outputs and (close := difflib.get_close_matches(name, extra, 1, 0.7)):
            warnings.warn(
                f"The result has {close[0]!r} but not {name!r}, so it cannot be feasible. If that "
                "is a typing error, tell the trial again with the right name.",
                stacklevel=6,
            )


def filled(outputs: Outputs) -> dict[str, Output]:
    return {n: x for n, x in outputs.items() if isinstance(x, str | Curve) or not math.isnan(x)}
