"""A search space, and the three forms that a point takes in it.

codes
    One float an axis, in the user's units: exact, and NaN outside the point's sub-space.
unit
    The codes scaled to [0, 1], with an equal bin a category. Searches move here.
features
    The unit row with categories one-hot and constants dropped. Surrogates see this.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._types import Array, Point
from .axes import Axis, Choice, Range, parse_axis

MAX_FEATURES = 1_000


class Space:
    """Axes side by side. With sub-spaces, a last axis says which one a point is in."""

    def __init__(self, spec: Any) -> None:
        self.gives_dicts, subspaces = _split(spec)
        self.axes: list[Axis] = []
        self._shared: dict[tuple[str, str], int] = {}
        self.branches = [
            {name: self._column(parse_axis(name, entry)) for name, entry in subspace.items()}
            for subspace in subspaces
        ]
        self.names = list(dict.fromkeys(axis.name for axis in self.axes))
        if len(self.branches) > 1:
            self.axes.append(Choice("sub-space", range(len(self.branches))))
        self.n_axes = len(self.axes)
        self._active = np.array(
            [np.isin(np.arange(self.n_axes), list(branch.values())) for branch in self.branches]
        )
        self._active[:, -1] |= len(self.branches) > 1
        self._lay_out()

    def _column(self, axis: Axis) -> int:
        """Sub-spaces share a column where they agree on a parameter, and so learn together."""
        identity: Any = axis
        if isinstance(axis, Choice):  # equal objects stay apart, since each must come back itself
            identity = [c if isinstance(c, str | int | float) else id(c) for c in axis.categories]
        column = self._shared.setdefault((axis.name, repr(identity)), len(self.axes))
        if column == len(self.axes):
            self.axes.append(axis)
        return column

    def _lay_out(self) -> None:
        self.low, self.high = np.array([(a.low, a.high) for a in self.axes], dtype=float).T
        self.discrete = np.array([axis.discrete for axis in self.axes])
        self.varies = self.high > self.low
        self.continuous = self.varies & ~self.discrete
        self.ordered = self.varies & [isinstance(axis, Range) for axis in self.axes]
        self.levels = np.where(self.continuous, np.inf, self.high - self.low + 1)
        self._log = np.array([axis.log for axis in self.axes])
        self._origin = self._scaled(self.low - self.discrete / 2)
        self._length = self._scaled(self.high + self.discrete / 2) - self._origin
        self._length[self._length == 0] = 1

        # Two categories need one column; more get one each.
        one_hot = ~self.ordered & (self.levels > 2)
        widths = np.where(one_hot, self.levels, self.varies).astype(int)
        if widths.sum() > MAX_FEATURES:
            raise ValueError(
                f"The space has {widths.sum()} dimensions, counting one a category; the limit is "
                f"{MAX_FEATURES}. Fix some parameters, or drop some categories."
            )
        widths[0] += not widths.any()
        self.feature_axis = np.repeat(np.arange(self.n_axes), widths)
        self.ordered_features = self.ordered[self.feature_axis]
        self._hot = np.flatnonzero(one_hot[self.feature_axis])
        self._hot_level = np.concatenate([np.arange(0), *map(np.arange, widths[one_hot])])

    def _scaled(self, codes: Array) -> Array:
        return np.log(codes, out=codes.copy(), where=self._log)

    def unit(self, codes: Array) -> Array:
        unit = (self._scaled(codes) - self._origin) / self._length
        return np.where(np.isnan(unit), 0.5, unit.clip(0, 1))

    def codes(self, unit: Array) -> Array:
        codes = self._origin + unit * self._length
        np.exp(codes, out=codes, where=self._log)
        np.rint(codes, out=codes, where=self.discrete)
        codes = codes.clip(self.low, self.high)
        if len(self.branches) > 1:
            codes[~self._active[codes[..., -1].astype(int)]] = np.nan
        return codes

    def snap(self, unit: Array) -> Array:
        """The nearest rows that are points of the space."""
        return self.unit(self.codes(unit))

    def features(self, unit: Array) -> Array:
        features = unit[:, self.feature_axis]
        if len(self._hot):
            levels = self.levels[self.feature_axis[self._hot]]
            features[:, self._hot] = (features[:, self._hot] * levels).astype(
                int
            ) == self._hot_level
        return features

    def branch(self, codes: Array) -> dict[str, int]:
        """The columns of the sub-space that a point is in, by name."""
        return self.branches[int(codes[-1]) if len(self.branches) > 1 else 0]

    def columns_named(self, name: str) -> list[int]:
        """Several, where sub-spaces define a parameter differently."""
        if name not in self.names:
            raise ValueError(f"There is no parameter {name!r}; the names are {self.names}.")
        return sorted({branch[name] for branch in self.branches if name in branch})

    def named(self, codes: Array) -> dict[str, Any]:
        row = codes.tolist()
        return {name: self.axes[i].value(row[i]) for name, i in self.branch(codes).items()}

    def point(self, codes: Array) -> Point:
        named = self.named(codes)
        return named if self.gives_dicts else list(named.values())

    def to_plain(self, codes: Array) -> dict[str, Any]:
        """A point for JSON: each category is its description, so its position does not matter."""
        return {name: self.axes[i].to_plain(codes[i]) for name, i in self.branch(codes).items()}

    def from_plain(self, plain: dict[str, Any]) -> Array:
        for number, branch in enumerate(self.branches):
            if branch.keys() == plain.keys():
                codes, columns = self.blank(number), list(branch.values())
                codes[columns] = [
                    self.axes[i].from_plain(plain[name]) for name, i in branch.items()
                ]
                if not np.isnan(codes[columns]).any():
                    return codes
        raise ValueError(f"The stored point {plain} is outside the space; restore the space.")

    def blank(self, branch: int) -> Array:
        """Codes that hold nothing but the number of a sub-space."""
        codes = np.full(self.n_axes, np.nan)
        if len(self.branches) > 1:
            codes[-1] = branch
        return codes

    def grid(self) -> Iterator[Array]:
        """The codes of every point of a finite space, lazily."""
        for number, branch in enumerate(self.branches):
            columns = list(branch.values())
            levels = [int(self.levels[i]) for i in columns]
            for index in range(math.prod(levels)):
                codes = self.blank(number)
                for column, count in zip(columns, levels, strict=True):
                    index, level = divmod(index, count)
                    codes[column] = self.low[column] + level
                yield codes

    def description(self) -> list[dict[str, Any]]:
        return [
            {name: self.axes[i].description() for name, i in branch.items()}
            for branch in self.branches
        ]


def _split(spec: Any) -> tuple[bool, list[Mapping[str, Any]]]:
    """Whether points are dicts, and the sub-spaces."""
    if isinstance(spec, Mapping):
        spec = [spec]
    spec = getattr(spec, "dimensions", spec)  # scikit-optimize's own Space
    if not isinstance(spec, list | tuple) or all(isinstance(s, Mapping) and not s for s in spec):
        raise ValueError(
            f"The space is {spec!r}; give a dict of dimensions by name, a list of dimensions, or "
            "a list of dicts, with at least one dimension."
        )
    if all(isinstance(entry, Mapping) for entry in spec):
        for name in itertools.chain(*spec):
            if not isinstance(name, str):
                raise TypeError(f"The parameter name {name!r} must be a string.")
        return True, list(spec)
    names = [getattr(entry, "name", None) or f"x{i}" for i, entry in enumerate(spec)]
    if len(set(names)) < len(names):
        raise ValueError(f"Two dimensions share a name in {names}; rename one.")
    return False, [dict(zip(names, spec, strict=True))]
