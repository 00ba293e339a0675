"""One call of the user's function. Workers import this file, so it imports nothing heavy."""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, NamedTuple

from ..samplers.rule import StoppingRule

Objective = Callable[[Any], Any]


class Training(NamedTuple):
    """What a function that yields has done."""

    curve: list[float]
    result: Any  # what it returned, else the last thing that it yielded
    stopped: bool


def split(result: Any) -> tuple[Any, Any]:
    """A result's value, and its other outputs."""
    return result if isinstance(result, tuple) and len(result) == 2 else (result, None)


def evaluate(func: Objective, point: Any, rule: StoppingRule | None) -> Any:
    steps = func(point)
    if not isinstance(steps, Generator):
        return steps
    curve: list[float] = []
    last = None
    with closing(steps):
        while True:
            try:
                last = next(steps)
            except StopIteration as end:
                return Training(curve, last if end.value is None else end.value, False)
            value = split(last)[0]
            if value is None or not abs(value := float(value)) < float("inf"):
                return Training(curve, None, False)
            curve.append(value)
            if rule is not None and rule.stops(len(curve), value):
                return Training(curve, last, True)
