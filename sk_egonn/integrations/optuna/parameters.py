"""Optuna's distributions as axes of a space."""

import math

from optuna.distributions import (
    BaseDistribution,
    CategoricalChoiceType,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from ...space.axes import MAX_INTEGER, Axis, Choice, Range

Value = CategoricalChoiceType  # None, a bool, a number or a string
Numeric = FloatDistribution | IntDistribution


class Parameter:
    """Translates between a distribution's values and the codes of its `axis`.

    A category's code is its position, as in Optuna. The subclasses are for numbers.
    """

    def __init__(self, axis: Axis, distribution: BaseDistribution) -> None:
        self.axis, self.distribution = axis, distribution

    def code(self, value: Value) -> float:
        """NaN for a value of another kind. A number may lie outside the range."""
        try:
            return self.distribution.to_internal_repr(value)
        except ValueError:
            return math.nan

    def value(self, code: float) -> Value:
        return self.distribution.to_external_repr(code)

    def own_axis(self, name: str) -> Axis:
        """An axis of the values themselves, on which each has the place of its code."""
        assert isinstance(self.distribution, CategoricalDistribution)
        return Choice(name, self.distribution.choices)


class Number(Parameter):
    """A number is its own code."""

    distribution: Numeric

    def value(self, code: float) -> Value:
        """Optuna keeps integers as floats, and the nearest float to 2**63 - 1 is beyond it."""
        low, high = self.distribution.low, self.distribution.high
        lowest = float(low) if float(low) >= low else math.nextafter(low, math.inf)
        highest = float(high) if float(high) <= high else math.nextafter(high, -math.inf)
        return super().value(min(max(code, lowest), highest))

    def own_axis(self, name: str) -> Axis:
        return Range(name, self.axis.low, self.axis.high, self.axis.log, self.axis.discrete)


class SteppedNumber(Number):
    """A number's code is its count of steps from the lower bound."""

    def __init__(self, axis: Axis, distribution: Numeric, step: float) -> None:
        super().__init__(axis, distribution)
        self.step = step

    def code(self, value: Value) -> float:
        steps = (super().code(value) - self.distribution.low) / self.step
        return round(steps, 6)  # 0.3 / 0.1 is not quite 3

    def value(self, code: float) -> Value:
        return super().value(self.distribution.low + round(code) * self.step)

    def own_axis(self, name: str) -> Axis:
        margin = self.step / 2  # each value is the middle of its bin
        return Range(name, self.distribution.low - margin, self.distribution.high + margin)


def parameter(name: str, distribution: BaseDistribution) -> Parameter:
    """More integers than an axis can keep apart are searched as real numbers, and then rounded."""
    if isinstance(distribution, CategoricalDistribution):
        return Parameter(Choice(name, range(len(distribution.choices))), distribution)
    assert isinstance(distribution, Numeric)
    low, high, step = distribution.low, distribution.high, distribution.step
    if step is None or distribution.log:
        is_discrete = step is not None and high <= MAX_INTEGER
        return Number(Range(name, low, high, distribution.log, is_discrete), distribution)
    count = round((high - low) / step)
    return SteppedNumber(Range(name, 0, count, discrete=count <= MAX_INTEGER), distribution, step)
