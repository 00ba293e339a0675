"""A search space, and the three forms that a point takes in it.

codes
    One float an axis, in the user's units: exact, and NaN outside the point's sub-space.
unit
    The codes scaled to [0, 1], with an equal bin a category. Searches move here. Results from
    outside the space lie beyond those ends.
features
    The unit row with categories one-hot and constants dropped. Surrogates see this.
"""

import copy
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from .._types import Array, Blocks, Json, Kind, Params, Point, SpaceSpec
from .axes import Axis, Choice
from .catalog import DescribedChoice
from .dimensions import parse_axis
from .fidelity import Fidelity
from .labels import describe

MAX_FEATURES = 1_000


class Space:
    """Axes side by side. With sub-spaces, a last axis says which one a point is in."""

    def __init__(self, spec: SpaceSpec) -> None:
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
        self._find_fidelity(subspaces)
        self._lay_out()

    def _find_fidelity(self, subspaces: list[Mapping[str, Any]]) -> None:
        """`rungs` are the codes of the levels in use, on the axis `level_column`."""
        found = [
            {n: d for n, d in subspace.items() if isinstance(d, Fidelity)} for subspace in subspaces
        ]
        self.fidelity: Fidelity | None = None
        self.level_column, self.rungs = -1, np.zeros(1)
        if any(found):
            columns = {
                branch[name]
                for branch, some in zip(self.branches, found, strict=True)
                for name in some
            }
            if len(columns) > 1 or not all(found):
                raise ValueError("A space takes one Fidelity, the same in all its sub-spaces.")
            (self.level_column,), (self.fidelity,) = columns, found[0].values()
            self.rungs = self.fidelity.rungs(self.axes[self.level_column])

    def _column(self, axis: Axis) -> int:
        """Sub-spaces share a column where they agree on a parameter, and so learn together."""
        column = self._shared.setdefault((axis.name, repr(axis.identity())), len(self.axes))
        if column == len(self.axes):
            self.axes.append(axis)
        return column

    def _lay_out(self) -> None:
        self.low, self.high = np.array([(a.low, a.high) for a in self.axes], dtype=float).T
        self.discrete = np.array([axis.discrete for axis in self.axes])
        is_level = np.arange(self.n_axes) == self.level_column
        self.varies = (self.high > self.low) & ~is_level
        self.continuous = self.varies & ~self.discrete
        self.ordered = self.varies & [axis.ordered for axis in self.axes]
        self.levels = np.where(self.continuous, np.inf, self.high - self.low + 1)
        self._log = np.array([axis.log and not axis.prior for axis in self.axes])
        self._priors = {i: axis.prior for i, axis in enumerate(self.axes) if axis.prior}
        self._origin = self._scaled(self.low - self.discrete / 2)
        self._length = self._scaled(self.high + self.discrete / 2) - self._origin
        self._length[self._length == 0] = 1
        rungs = np.where(is_level, self.rungs[:, None], self.low)
        self.rung_units = self.unit(rungs)[:, self.level_column]
        self.catalogs = {
            i: a
            for i, a in enumerate(self.axes)
            if isinstance(a, DescribedChoice) and self.varies[i]
        }
        for axis in self.catalogs.values():
            axis.is_pool = self.varies.sum() == 1
        self._lay_out_features(is_level)

    def _lay_out_features(self, is_level: Array) -> None:
        blocks: list[Blocks] = []
        for i, axis in enumerate(self.axes):
            count = 0 if axis.ordered else axis.high + 1 + len(getattr(axis, "retired", ()))
            if i in self.catalogs:
                blocks.append(self.catalogs[i].blocks)
            elif self.varies[i] or (axis.once_varied and not is_level[i]):
                # Two categories need one column; more get one each.
                kind = Kind.ORDERED if axis.ordered else Kind.CATEGORY
                blocks.append(((kind, int(count) if count > 2 else 1),))
            else:
                blocks.append(())
        widths = np.array([sum(width for _, width in some) for some in blocks])
        one_hot = (widths > 1) & ~np.isin(np.arange(self.n_axes), list(self.catalogs))
        if widths.sum() > MAX_FEATURES:
            raise ValueError(
                f"The space has {widths.sum()} dimensions, counting one a category; the limit is "
                f"{MAX_FEATURES}. Fix some parameters, or drop some categories."
            )
        widths[0] += not widths.any()
        self.feature_axis = np.repeat(np.arange(self.n_axes), widths)
        self.blocks: Blocks = sum(blocks, ()) or ((Kind.ORDERED, 1),)
        self.ordered_features = self.ordered[self.feature_axis]
        self._hot = np.flatnonzero(one_hot[self.feature_axis])
        self._hot_level = np.concatenate([np.arange(0), *map(np.arange, widths[one_hot])])

    def _scaled(self, codes: Array) -> Array:
        scaled = codes.copy()
        np.log(codes, out=scaled, where=self._log & (codes > 0))
        for column, prior in self._priors.items():
            scaled[..., column] = prior.cdf(codes[..., column])
        return scaled

    def unit(self, codes: Array) -> Array:
        unit = (self._scaled(codes) - self._origin) / self._length
        inside = (codes >= self.low) & (codes <= self.high)
        unit = np.where(inside, unit.clip(0, 1), np.where(self._log & (codes <= 0), -1.0, unit))
        return np.where(np.isnan(unit), 0.5, unit)

    def codes(self, unit: Array) -> Array:
        codes = self._origin + unit * self._length
        np.exp(codes, out=codes, where=self._log)
        for column, prior in self._priors.items():
            codes[..., column] = prior.ppf(codes[..., column].clip(0, 1))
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
            levels = (features[:, self._hot] * self.levels[self.feature_axis[self._hot]]).astype(
                int
            )
            features[:, self._hot] = levels == self._hot_level
        for column, axis in self.catalogs.items():
            rows = (unit[:, column] * self.levels[column]).astype(int).clip(max=axis.high + 1)
            features[:, self.feature_axis == column] = axis.features[rows]
        return features

    def usual_features(self) -> Array:
        """(n_features,): their means over the space, which stand in for values that are unknown."""
        usual = np.full(len(self.feature_axis), 0.5)
        usual[self._hot] = 1 / self.levels[self.feature_axis[self._hot]]
        for column, axis in self.catalogs.items():
            usual[self.feature_axis == column] = axis.features[-1]
        return usual

    @property
    def full_fidelity(self) -> dict[str, Any]:
        """The level that counts, by the name of the `Fidelity`; empty without one."""
        axis = self.axes[self.level_column]
        return {axis.name: axis.value(self.rungs[-1])} if self.fidelity else {}

    def is_full(self, codes: Array) -> Array:
        """Which rows are at full fidelity."""
        if self.fidelity is None:
            return np.ones(len(codes), dtype=bool)
        return codes[:, self.level_column] == self.rungs[-1]

    def rung_of(self, unit: Array) -> Array:
        """Each row's place among the `rungs`. Any other level counts as the nearest cheap one."""
        if self.fidelity is None:
            return np.zeros(len(unit), dtype=int)
        places, top = unit[:, self.level_column], len(self.rungs) - 1
        nearest = abs(places[:, None] - self.rung_units[:-1]).argmin(axis=1) if top else -1
        return np.where(places == self.rung_units[-1], top, nearest)

    @property
    def level_name(self) -> str | None:
        return self.axes[self.level_column].name if self.fidelity else None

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

    def to_plain(self, codes: Array) -> list[Params]:
        """Points for storage: each category is its description, so its position does not matter."""
        points: list[Params] = [{}] * len(codes)
        for number, branch in enumerate(self.branches):
            rows = np.flatnonzero(
                codes[:, -1] == number if len(self.branches) > 1 else np.ones(len(codes))
            )
            columns = [self.axes[i].to_plain(codes[rows, i]) for i in branch.values()]
            for row, values in zip(rows.tolist(), zip(*columns, strict=True), strict=True):
                points[row] = dict(zip(branch, values, strict=True))
        return points

    def from_plain(self, points: Sequence[Params]) -> tuple[Array, Array]:
        """Each point's codes in the sub-space that fits it best, and whether it lies inside.

        The codes are all NaN if no sub-space has its names.
        """
        codes, misfits = np.full((len(points), self.n_axes), np.nan), np.full(len(points), np.inf)
        for number, branch in enumerate(self.branches):
            rows = np.flatnonzero([point.keys() == branch.keys() for point in points])
            here, misfit = np.tile(self.blank(number), (len(rows), 1)), np.zeros(len(rows))
            chosen = [points[row] for row in rows.tolist()]
            for name, i in branch.items():
                here[:, i] = self.axes[i].from_plain([point[name] for point in chosen])
                misfit += ~self.axes[i].holds(here[:, i])
            better = misfit < misfits[rows]
            codes[rows[better]], misfits[rows[better]] = here[better], misfit[better]
        return codes, misfits == 0

    def values_of(self, params: Params) -> dict[str, Any] | None:
        """The values of some parameters in plain form, if a sub-space has them all."""
        for branch in self.branches:
            if branch.keys() >= params.keys():
                axes = [self.axes[branch[name]] for name in params]
                codes = [(axis, axis.from_plain([params[axis.name]])) for axis in axes]
                if all(axis.holds(code)[0] for axis, code in codes):
                    return {axis.name: axis.value(code[0]) for axis, code in codes}
        return None

    def covering(self, points: Sequence[Params]) -> Self:
        """A space that asks the same points, and whose features also describe these outer ones."""
        wider = copy.copy(self)
        wider.axes = list(self.axes)
        for name, i in {(name, i) for branch in self.branches for name, i in branch.items()}:
            axis, plains = self.axes[i], [point[name] for point in points if name in point]
            wider.axes[i] = axis.covering(
                list(itertools.compress(plains, ~axis.holds(axis.from_plain(plains))))
            )
        wider._lay_out()
        return wider

    def blank(self, branch: int) -> Array:
        """Codes that hold nothing but the number of a sub-space."""
        codes = np.full(self.n_axes, np.nan)
        if len(self.branches) > 1:
            codes[-1] = branch
        return codes

    def grid(self, free: Array, limit: int) -> Array:
        """The codes of the first `limit` combinations of the `free` axes, which must be finite."""
        parts = []
        for number, branch in enumerate(self.branches):
            levels = {i: int(self.levels[i]) if free[i] else 1 for i in branch.values()}
            index = np.arange(min(math.prod(levels.values()), limit))
            parts.append(np.tile(self.blank(number), (len(index), 1)))
            for column, count in levels.items():
                index, level = np.divmod(index, count)
                parts[-1][:, column] = self.low[column] + level
            limit -= len(index)
        return np.concatenate(parts)

    def check_storable(self) -> None:
        for axis in self.axes:
            if isinstance(axis, Choice) and len(axis.namesakes) < len(axis.labels):
                raise ValueError(
                    f"Storage cannot tell the categories of {axis.name!r} apart: {axis.labels}. "
                    "Use named functions, or strings that stand for them."
                )

    def description(self) -> list[Json]:
        truth = {"truth": describe(self.fidelity.truth)} if self.fidelity else {}
        return [
            {
                name: self.axes[i].description() | (truth if i == self.level_column else {})
                for name, i in branch.items()
            }
            for branch in self.branches
        ]


def _split(spec: Any) -> tuple[bool, list[Mapping[str, Any]]]:
    """Whether points are dicts, and the sub-spaces."""
    if isinstance(spec, Mapping):
        spec = [spec]
    spec = getattr(spec, "dimensions", spec)  # scikit-optimize's own Space
    spec = list(spec) if isinstance(spec, np.ndarray) else spec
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
