"""A search space, and the three forms that a point takes in it.

codes
    One float an axis, in the user's units: exact, and NaN outside the point's sub-space. Each
    ingredient of a mixture is an axis.
unit
    The codes scaled to [0, 1], with an equal bin a category. Searches move here. Results from
    outside the space lie beyond those ends.
features
    The unit row with categories one-hot and constants dropped. Surrogates see this.
"""

import copy
import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from .._types import Array, Blocks, Json, Kind, Params, Point, SpaceSpec
from .axes import Axis, Choice
from .catalog import DescribedChoice
from .dimensions import parse_axes
from .fidelity import Fidelity
from .labels import describe
from .mixture import Ingredient, Mixture, simplex_of
from .simplex import Simplex
from .steps import SteppedRange

MAX_FEATURES = 1_000


class Space:
    """Axes side by side. With sub-spaces, a last axis says which one a point is in."""

    def __init__(self, spec: SpaceSpec) -> None:
        self.gives_dicts, subspaces = _split(spec)
        self.axes: list[Axis] = []
        self._shared: dict[tuple[str, str], int] = {}
        self.mixtures: list[Simplex] = []
        self.branches = [self._columns(parse_axes(subspace)) for subspace in subspaces]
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

    def _columns(self, axes: list[Axis]) -> dict[str, int]:
        """Give the axes of one sub-space their columns, and note its mixtures."""
        mixtures: dict[str, list[Ingredient]] = defaultdict(list)
        for axis in axes:
            if isinstance(axis, Ingredient):
                mixtures[axis.mixture].append(axis)
        # An ingredient's range depends on the others, so sub-spaces must agree on them all.
        wholes = {key: repr(sorted(some, key=repr)) for key, some in mixtures.items()}
        n_known, columns = len(self.axes), {}
        for axis in axes:
            identity = wholes[axis.mixture] if isinstance(axis, Ingredient) else axis.identity()
            columns[axis.name] = self._column(axis, identity)
        for ingredients in mixtures.values():
            if columns[ingredients[0].name] >= n_known:
                self.mixtures.append(
                    simplex_of(ingredients, [columns[a.name] for a in ingredients])
                )
        return columns

    def _column(self, axis: Axis, identity: object) -> int:
        """Sub-spaces share a column where they agree on a parameter, and so learn together."""
        column = self._shared.setdefault((axis.name, repr(identity)), len(self.axes))
        if column == len(self.axes):
            self.axes.append(axis)
        return column

    def _lay_out(self) -> None:
        self.low, self.high = np.array([(a.low, a.high) for a in self.axes], dtype=float).T
        self._find_limits()
        self.spacing = np.array([axis.spacing for axis in self.axes], dtype=float)
        self.discrete = self.spacing > 0
        self._whole = np.array([axis.discrete for axis in self.axes])
        is_level = np.arange(self.n_axes) == self.level_column
        self.varies = (self.most > self.least) & ~is_level
        self.real = self.varies & ~self._whole
        # Along these, a result may lie where no point is asked: off the grid, or off the total.
        self.told_off_grid = self.real & (self.discrete | self.in_mixture)
        self.continuous = self.varies & ~self.discrete
        self.ordered = self.varies & [axis.ordered for axis in self.axes]
        n_steps = np.rint((self.most - self.least) / np.where(self.discrete, self.spacing, 1))
        self.levels = np.where(self.continuous, np.inf, n_steps + 1)
        self._log = np.array([axis.log and not axis.prior for axis in self.axes])
        self._priors = {i: axis.prior for i, axis in enumerate(self.axes) if axis.prior}
        self._origin = self._scaled(self.least - self.spacing / 2)
        self._length = self._scaled(self.most + self.spacing / 2) - self._origin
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

    def _find_limits(self) -> None:
        """`least` and `most` bound what is asked, and `floor` and `ceiling` what can be told.

        Both pairs are the user's `low` and `high`, except for steps and ingredients.
        """
        self.least, self.most = self.low.copy(), self.high.copy()
        self.floor, self.ceiling = self.low.copy(), self.high.copy()
        self.in_mixture = np.zeros(self.n_axes, dtype=bool)
        self._stepped: dict[int, SteppedRange] = {}
        for column, axis in enumerate(self.axes):
            if isinstance(axis, SteppedRange):
                self.floor[column], self.ceiling[column] = axis.told_bounds
            if isinstance(axis, Ingredient):
                self.in_mixture[column] = True
            elif isinstance(axis, SteppedRange):
                self._stepped[column], self.most[column] = axis, axis.last
        for mixture in self.mixtures:
            self.least[mixture.columns], self.most[mixture.columns] = mixture.low, mixture.high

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
        inside = (codes >= self.least) & (codes <= self.most)
        unit = np.where(inside, unit.clip(0, 1), np.where(self._log & (codes <= 0), -1.0, unit))
        return np.where(np.isnan(unit), 0.5, unit)

    def codes(self, unit: Array) -> Array:
        codes = self.unmixed(unit)
        for mixture in self.mixtures:
            rows = np.atleast_2d(codes)  # a view
            cells = np.ix_(~np.isnan(rows[:, mixture.columns[0]]), mixture.columns)
            rows[cells] = mixture.nearest(rows[cells])
        return codes

    def unmixed(self, unit: Array) -> Array:
        """The codes of each axis on its own, so ingredients need not make a recipe."""
        codes = self._origin + unit * self._length
        np.exp(codes, out=codes, where=self._log)
        for column, prior in self._priors.items():
            codes[..., column] = prior.ppf(codes[..., column].clip(0, 1))
        np.rint(codes, out=codes, where=self._whole)
        for column, axis in self._stepped.items():
            codes[..., column] = axis.nearest(codes[..., column])
        codes = codes.clip(self.least, self.most)
        if len(self.branches) > 1:
            codes[~self._active[codes[..., -1].astype(int)]] = np.nan
        return codes

    def snap(self, unit: Array) -> Array:
        """The nearest rows that are points of the space."""
        return self.unit(self.codes(unit))

    def evenly(self, draws: Array) -> Array:
        """Unit rows that cover the space as these draws cover the cube. Only ingredients move."""
        if not self.mixtures:
            return draws
        codes = self.unmixed(draws)
        for mixture in self.mixtures:
            codes[:, mixture.columns] = mixture.evenly(draws[:, mixture.columns])
        return np.where(self.in_mixture, self.unit(codes), draws)

    @property
    def centre(self) -> Array:
        """The unit row in the middle of each range and each mixture."""
        codes = np.full(self.n_axes, np.nan)
        for mixture in self.mixtures:
            codes[mixture.columns] = mixture.centre
        return self.unit(codes)

    def sum_gradients(self, axes: Array) -> Array:
        """The gradient of each mixture's sum along the unit axes of this mask, unless it is 0."""
        gradients = np.zeros((len(self.mixtures), self.n_axes))
        for gradient, mixture in zip(gradients, self.mixtures, strict=True):
            gradient[mixture.columns] = self._length[mixture.columns] / mixture.total
        gradients = gradients[:, axes]
        return gradients[gradients.any(axis=1)]

    def excluded_ingredients(self, row: Array) -> Array:
        """The unused ingredients of a unit row's recipes that already use `max_used` others."""
        excluded = np.zeros(self.n_axes, dtype=bool)
        for mixture in (mixture for mixture in self.mixtures if mixture.is_sparse):
            unused = self.codes(row)[mixture.columns] == 0
            excluded[mixture.columns] = unused & (np.sum(~unused) >= mixture.max_used)
        return excluded

    def mixture_of(self, column: int) -> Simplex | None:
        return next((mixture for mixture in self.mixtures if column in mixture.columns), None)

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
        usual = self.centre[self.feature_axis]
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

    def mixtures_in(self, branch: Mapping[str, int]) -> list[Simplex]:
        return [mixture for mixture in self.mixtures if mixture.columns[0] in branch.values()]

    def columns_named(self, name: str) -> list[int]:
        """Several, where sub-spaces define a parameter differently."""
        if name not in self.names:
            for mixture in (mixture for mixture in self.mixtures if mixture.name == name):
                raise ValueError(f"{name!r} is a mixture; name one of {mixture.names} here.")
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
            for mixture in self.mixtures_in(branch):
                misfit += ~mixture.holds(here[:, mixture.columns])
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

    def with_mixtures(self, mixtures: list[Simplex]) -> Self:
        """The same axes, with narrower mixtures in place of its own."""
        narrower = copy.copy(self)
        narrower.mixtures = mixtures
        return narrower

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
            stepped = [mixture for mixture in self.mixtures_in(branch) if mixture.step]
            recipes = [mixture.listed(limit) for mixture in stepped]
            alone = free & ~self.in_mixture
            levels = {i: int(self.levels[i]) if alone[i] else 1 for i in branch.values()}
            index = np.arange(min(math.prod([*levels.values(), *map(len, recipes)]), limit))
            parts.append(np.tile(self.blank(number), (len(index), 1)))
            for column, count in levels.items():
                index, level = np.divmod(index, count)
                parts[-1][:, column] = self.least[column] + level * self.spacing[column]
            for mixture, listed in zip(stepped, recipes, strict=True):
                index, rows = np.divmod(index, len(listed))
                parts[-1][:, mixture.columns] = listed[rows]
            limit -= len(index)
        return np.concatenate(parts)

    def check_storable(self) -> None:
        for axis in self.axes:
            if isinstance(axis, Choice) and len(axis.codes_by_description) < len(axis.labels):
                raise ValueError(
                    f"Storage cannot tell the categories of {axis.name!r} apart: {axis.labels}. "
                    "Use named functions, or strings that stand for them."
                )

    def description(self) -> list[Json]:
        full = {"truth": describe(self.fidelity.truth)} if self.fidelity else {}
        return [
            {
                name: self.axes[i].description() | (full if i == self.level_column else {})
                for name, i in branch.items()
            }
            for branch in self.branches
        ]


def _split(spec: Any) -> tuple[bool, list[Mapping[str, Any]]]:
    """Whether points are dicts, and the sub-spaces."""
    if isinstance(spec, Mixture):
        spec = {"mixture": spec}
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
    widths = [len(entry.bounds) if isinstance(entry, Mixture) else 1 for entry in spec]
    places = itertools.accumulate(widths, initial=0)  # in a point, where the ingredients stand too
    names = [getattr(x, "name", None) or f"x{i}" for x, i in zip(spec, places, strict=False)]
    if len(set(names)) < len(names):
        raise ValueError(f"Two dimensions share a name in {names}; rename one.")
    return False, [dict(zip(names, spec, strict=True))]
