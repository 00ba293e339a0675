"""From the features of a user's space to the inputs of a learned network."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from .._types import Array
from ..space.space import Space
from .families import Learned, recognise
from .settings import Settings
from .shape import Shape

N_KNOTS = 25  # along an axis. Most inputs are straight lines in it, up to the recorded range's end


class Match(NamedTuple):
    """The estimator in one sub-space."""

    branch: int
    settings: Settings  # with that sub-space's constants
    searched: dict[int, str]  # its parameters, by their columns


def match(
    space: Space, number: int, settings: Settings, prefix: str, others: frozenset[str]
) -> Match | None:
    """The names have the estimator's own `prefix`, or else whichever fits most of its parameters.

    `others` are the names that are known to belong to other steps or to a wrapper.
    """
    branch = space.branches[number]
    paths = [_split(name) for name in branch if name not in others]
    counts = Counter(start for start, last in paths if last in settings)
    if not counts:
        return None
    prefix = prefix if prefix in counts else counts.most_common(1)[0][0]
    for name, column in branch.items():
        if prefix.startswith(f"{name}__"):  # the space puts other estimators in its place
            known = recognise(space.axes[column].value(space.low[column]))
            if space.varies[column] or not known:
                return None
            if type(known[1].untuned) is not type(settings.untuned):
                return None
            settings = known[1]
    own = {branch[start + last]: last for start, last in paths if start == prefix}
    held = np.where(np.arange(space.n_axes) == space.level_column, space.rungs[-1], space.low)
    constants = {
        name: space.axes[i].value(held[i]) for i, name in own.items() if not space.varies[i]
    }
    searched = {i: name for i, name in own.items() if space.varies[i] and i not in space.catalogs}
    return Match(number, settings.changed(constants), searched)


def _split(name: str) -> tuple[str, str]:
    """Its prefix, and the rest."""
    path, mark, last = name.rpartition("__")
    return path + mark, last


class Term(NamedTuple):
    """What one feature adds to one input: straight lines between knots."""

    feature: int
    input: int
    knots: Array
    values: Array

    def slopes(self, X: Array) -> Array:
        inner = np.diff(self.values) / np.diff(self.knots)
        return np.r_[0, inner, 0][np.searchsorted(self.knots, X[:, self.feature])]


class Encoder(NamedTuple):
    """For one sub-space: the inputs at the estimator's own settings, and a term for each change."""

    base: Array
    terms: list[Term]

    @classmethod
    def of(cls, space: Space, found: Match, learned: Learned, shape: Shape) -> "Encoder":
        base, terms = np.array(learned.inputs(found.settings, shape)), []
        for column, name in found.searched.items():
            codes = _probes(space, found.branch, column)
            changes = (found.settings.changed({name: v}) for v in space.axes[column].values(codes))
            moves = np.array([learned.inputs(changed, shape) for changed in changes]) - base
            features = np.flatnonzero(space.feature_axis == column).tolist()
            rows = np.where(np.arange(space.n_axes) == column, codes[:, None], space.low)
            knots = space.features(space.unit(rows))[:, features[0]]
            for moved in np.flatnonzero(moves.any(axis=0)).tolist():
                if len(features) == 1:
                    terms.append(Term(features[0], moved, knots, moves[:, moved]))
                else:  # one for each category
                    pairs = zip(features, moves[:, moved], strict=False)
                    terms += [Term(f, moved, np.r_[0, 1], np.r_[0, move]) for f, move in pairs]
        return cls(base, terms)

    def inputs(self, X: Array) -> Array:
        inputs = np.tile(self.base, (len(X), 1))
        for term in self.terms:
            inputs[:, term.input] += np.interp(X[:, term.feature], term.knots, term.values)
        return inputs

    def pull_back(self, X: Array, d_inputs: Array) -> Array:
        gradient = np.zeros(X.shape)
        for term in self.terms:
            gradient[:, term.feature] += d_inputs[:, term.input] * term.slopes(X)
        return gradient


def _probes(space: Space, branch: int, column: int) -> Array:
    """The codes of an axis at which to read the inputs: its levels, or some of them."""
    levels = space.levels[column]
    is_few = levels <= N_KNOTS or not space.ordered[column]
    places = (np.arange(levels) + 0.5) / levels if is_few else np.linspace(0, 1, N_KNOTS)
    unit = np.tile(space.unit(space.blank(branch)[None]), (len(places), 1))
    unit[:, column] = places
    return np.unique(space.codes(unit)[:, column])


class Encoders(NamedTuple):
    """For a whole space. Rows in a sub-space without the estimator have no inputs."""

    space: Space
    by_branch: dict[int, Encoder]

    def split(self, X: Array) -> list[tuple[Array, Encoder]]:
        """Each encoder, with the numbers of the rows that are its own."""
        n_branches = len(self.space.branches)
        marks = X[:, self.space.feature_axis == self.space.n_axes - 1]
        if n_branches > 2:
            branches = marks.argmax(axis=1)
        else:
            branches = (marks[:, 0] > 0.5) if n_branches == 2 else np.zeros(len(X))
        return [(np.flatnonzero(branches == i), one) for i, one in self.by_branch.items()]

    def inputs(self, X: Array) -> Array:
        """For rows that all have an encoder."""
        parts = self.split(X)
        inputs = np.empty((len(X), len(parts[0][1].base)))
        for rows, encoder in parts:
            inputs[rows] = encoder.inputs(X[rows])
        return inputs
