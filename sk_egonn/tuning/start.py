"""A space against its estimator: which names it knows, and where a search starts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..experience import libraries
from ..experience.libraries import Data, Measurable
from ..experience.locating import shape_inside, wrappers_of
from ..space.axes import Axis, Choice, Range
from ..space.labels import describe, is_number
from ..space.space import Space

Axes = Mapping[str, Axis]  # of one sub-space, by name


def sub_spaces(space: Space) -> list[Axes]:
    return [
        {name: space.axes[i] for name, i in branch.items() if i != space.level_column}
        for branch in space.branches
    ]


def owners(estimator: Any, name: str, axes: Axes) -> list[Any]:
    """The estimators that a name such as "model__C" may reach; the space may choose the step."""
    path = name.rpartition("__")[0]
    if not path:
        return [estimator]
    if isinstance(axis := axes.get(path), Choice):
        parts = axis.categories
    else:
        step = path.rpartition("__")[2]
        parts = [owner.get_params().get(step) for owner in owners(estimator, path, axes)]
    return [part for part in parts if hasattr(part, "get_params") and not isinstance(part, type)]


def check_names(estimator: Any, space: Space, ours: tuple[str, ...]) -> None:
    """Refuse a parameter that its estimator does not know, before any candidate is fitted."""
    for axes in sub_spaces(space):
        for path in (name for name in axes if name not in ours):
            for owner in owners(estimator, path, axes):
                if (name := path.rpartition("__")[2]) not in owner.get_params():
                    libraries.check_known(owner, name, path)


@dataclass
class DataAt:
    """The data as it reaches the owner of a parameter. Steps are fitted only if a setting needs it.

    Where that cannot be found out, a pipeline is taken to standardise the columns and keep them.
    """

    estimator: Any
    path: str  # of the parameter
    X: Any
    y: Any

    @cached_property
    def _data(self) -> Measurable:
        prefix = "".join(self.path.rpartition("__")[:2])
        if wrappers := wrappers_of(self.estimator, prefix):
            shape = shape_inside(wrappers, self.X, self.y, is_classifier(self.estimator))
            if not math.isnan(shape.columns):
                return shape
        return Data(self.X, is_direct=not prefix)

    @property
    def is_direct(self) -> bool:
        return self._data.is_direct

    def size(self, axis: int) -> float:
        return self._data.size(axis) if axis else Data(self.X, is_direct=True).size(0)

    def variance(self) -> float:
        return self._data.variance()


def own_settings(estimator: Any, space: Space, X: Any, y: Any) -> dict[str, object]:
    """The nearest point to the estimator as given, less the parameters that it says nothing of."""
    own, points = estimator.get_params(), []
    # The estimator's own values of a mixture's ingredients need not sum to its total.
    mixed = {name for mixture in space.mixtures for name in mixture.names}
    for axes in sub_spaces(space):
        constants = {name: a.value(a.low) for name, a in axes.items() if a.low == a.high}
        point: dict[str, object] = {}
        # A step is chosen before its parameters, which then come from the one that was chosen.
        for name in sorted(
            axes.keys() - constants.keys() - mixed, key=lambda name: name.count("__")
        ):
            chosen = {step: Choice(step, [x]) for step, x in (constants | point).items()}
            for owner in owners(estimator, name, chosen):
                point |= _nearest(owner, axes[name], DataAt(estimator, name, X, y))
        changes = sum(not _is_kept(value, own.get(name)) for name, value in constants.items())
        points.append((-changes, len(point), constants | point))
    _, count, point = max(points, key=lambda entry: entry[:2])
    return point if count else {}


def moved(estimator: Any, point: Mapping[str, object], X: Any, y: Any) -> list[str]:
    """The names whose values in this point do not mean what the estimator's own do."""

    def is_own(path: str, value: object) -> bool:
        name = path.rpartition("__")[2]
        if _is_kept(value, estimator.get_params().get(path, math.nan)):
            return True
        for owner in owners(estimator, path, {}):
            own, data = libraries.setting(owner, name), DataAt(estimator, path, X, y)
            amounts = (libraries.magnitude(owner, name, x, data) for x in (own, value))
            if _is_kept(value, own) or math.isclose(*amounts):
                return True
        return False

    return [path for path, value in point.items() if not is_own(path, value)]


def _is_kept(value: object, own: object) -> bool:
    return type(value) is type(own) and (hasattr(value, "get_params") or (value == own) is True)


def _nearest(owner: Any, axis: Axis, data: Measurable) -> dict[str, object]:
    """The axis's name with its nearest value to the owner's, or nothing if there is no telling."""
    name = axis.name.rpartition("__")[2]
    value = owner.get_params().get(name)
    if value is None:
        value = libraries.setting(owner, name)
    if isinstance(axis, Range):
        code = _nearest_number(owner, name, value, axis, data)
    else:
        code = _nearest_category(owner, name, value, axis, data)
    return {axis.name: axis.value(code)} if math.isfinite(code) else {}


def _nearest_number(owner: Any, name: str, value: Any, axis: Range, data: Measurable) -> float:
    amount = libraries.magnitude(owner, name, value, data)
    if not libraries.is_count_or_share(owner, name):
        if is_number(value) and axis.low <= value <= axis.high:  # even if it stands for "no limit"
            amount = value
    elif isinstance(axis.value(axis.low), float):
        whole = data.size(libraries.COUNT_OR_SHARE[name])
        amount = value if isinstance(value, float) else amount / whole
    return float(axis.nearest(np.array(float(amount))))


def _nearest_category(owner: Any, name: str, value: Any, axis: Choice, data: Measurable) -> float:
    amount = libraries.magnitude(owner, name, value, data)
    if math.isnan(amount) or describe(value) in axis.codes_by_description:
        return math.nan if value is math.nan else float(axis.codes([value])[0])
    amounts = np.array([libraries.magnitude(owner, name, x, data) for x in axis.categories])
    misses = -amounts if amount == math.inf else abs(amounts - amount)
    return math.nan if np.isnan(misses).all() else float(np.nanargmin(misses))
