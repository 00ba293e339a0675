"""What a user tells about one evaluation, to a trial's outputs."""

import difflib
import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..space.labels import folded
from .problem import Problem
from .trial import Outputs, State, storable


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


def state_of(problem: Problem, outputs: Outputs) -> State:
    """Of a finished trial. It failed if no objective has a value, or if one is infinite."""
    values = [float(outputs[name]) for name in problem.objectives if name in filled(outputs)]
    return State.OK if values and all(map(math.isfinite, values)) else State.FAILED


def kept(problem: Problem, outputs: Outputs) -> dict[str, float | str]:
    """What a trial holds of these: no blanks, and no infinite objective."""
    return {
        name: x
        for name, x in filled(outputs).items()
        if name not in problem.objectives or math.isfinite(float(x))
    }


def read_outputs(
    problem: Problem, y: object, others: object, whole: bool = True
) -> dict[str, float | str]:
    """The objectives in `y` and the other outputs, by name; NaN for those told as blank.

    Unless `whole`, objectives may be left out, though not beside a name that could be a typing
    error for one.
    """
    if not isinstance(others, Mapping | pd.Series | None):
        names = [constraint.name for constraint in problem.simulated]
        raise TypeError(f"constraints must be a dict with the keys {names}; got {others!r}.")
    objectives = problem.objectives
    if isinstance(y, Mapping) or (isinstance(y, pd.Series) and len(y) > 1):
        told = _by_name(problem, y)
        missing = [name for name in objectives if name not in told]
        if missing and (whole or told.keys() - set(problem.outcomes)):
            raise ValueError(
                f"The result lacks the objectives {missing}, and has {list(told)}. Check the "
                f"names, and give each of {objectives}; None stands for no value."
            )
    elif len(objectives) == 1:
        told = {objectives[0]: number(y, "The value y")}
    elif y is None or (isinstance(y, float) and not math.isfinite(y)):
        told = dict.fromkeys(objectives, math.nan)
    else:
        raise ValueError(f"The value y is {y!r}; give a dict with the keys {objectives}.")
    told = _by_name(problem, {} if others is None else others) | told
    outputs = {name: _output(problem, name, value) for name, value in told.items()}
    _warn_of_misspellings(problem, outputs)
    return outputs


def _by_name(problem: Problem, told: Any) -> dict[str, object]:
    """A name that differs from an outcome's only in case is that outcome."""
    told = {str(name): value for name, value in told.items()}
    meant = {folded(name): name for name in problem.outcomes if name not in told}
    return {n if n in problem.outcomes else meant.get(folded(n), n): x for n, x in told.items()}


def _output(problem: Problem, name: str, value: object) -> float | str:
    if name in problem.objectives:
        return number(value, f"The objective {name!r}")
    try:
        return number(value, f"The constraint {name!r}")
    except ValueError:
        if name in problem.outcomes:
            raise
        return storable(value)


def _warn_of_misspellings(problem: Problem, outputs: Outputs) -> None:
    extra = [name for name in outputs if name not in problem.outcomes]
    for name in problem.outcomes if extra else ():
        if name not in outputs and (close := difflib.get_close_matches(name, extra, 1, 0.7)):
            warnings.warn(
                f"The result has {close[0]!r} but not {name!r}, so it cannot be feasible. If that "
                "is a typing error, tell the trial again with the right name.",
                stacklevel=6,
            )


def filled(outputs: Outputs) -> dict[str, float | str]:
    return {name: x for name, x in outputs.items() if isinstance(x, str) or not math.isnan(x)}
