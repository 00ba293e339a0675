"""The public face of the built-in spaces and of the learned networks."""

import copy
import re
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._types import Array
from ..study.problem import Problem
from ..surrogates.hints import Source
from . import network
from .encoding import Encoder, Encoders, Match, match
from .families import Learned
from .locating import locate, shape_inside
from .shape import Shape
from .source import COST_WEIGHT, HURRIED_COST_WEIGHT, Replay, source_from
from .spaces import Dimensions

N_FREE_VALUES = 7  # stand for all the values of a parameter that is chosen for free
# The recorded metric that is nearest to a scorer, by a pattern in the scorer's name.
METRICS = {
    "squared": "squared|r2|variance|brier",
    "absolute": "absolute|accuracy|f1|matthews|jaccard",
    "log": "log_loss",
    "rank": "roc_auc|average_precision",
}


class Experience:
    """What the package has learned about a kind of estimator on other data sets.

    Give it as ``related=[Experience(estimator)]`` to an optimiser or to `EGOSampler`; a tuner adds
    it itself. It serves any space that shares some of the estimator's parameters, whatever their
    ranges, prefixes or aliases. It is trusted only as far as the results bear it out.

    Parameters
    ----------
    estimator : estimator
        A known one, alone, as the last step of a pipeline, or inside a wrapper. Its own settings
        count for the parameters that are not searched.
    X, y : array-like, optional
        Their shape and scale refine the space and the expectations. The data is not kept.
    scoring : str, optional
        The name of the scikit-learn scorer in use. The log loss, for one, favours other settings
        than accuracy does.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> list(Experience(SVC(class_weight="balanced")).space)
    ['C', 'gamma']
    >>> list(Experience(SVC(gamma=0.1)).space)
    ['C']
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        *,
        scoring: object = None,
    ) -> None:
        located = locate(estimator)
        self._family, self._settings = located.family, located.settings
        self._prefix = located.prefix
        self._shape = shape_inside(located.wrappers, X, y, located.settings.classifies)
        self._metric = _metric_of(scoring)
        own = {self._prefix + name for name in located.estimator.get_params()}
        self._other_names = frozenset(estimator.get_params().keys() - own)
        self._cost_weight = COST_WEIGHT
        self._free: list[dict[str, object]] = [{}]

    def __repr__(self) -> str:
        return f"Experience({type(self._settings.untuned).__name__})"

    @cached_property
    def space(self) -> Dimensions:
        """The built-in space, less the parameters that are set on the estimator. Edit it freely."""
        whole = self._family.space(self._settings, self._shape.possibilities()[0])
        left = [name for name in whole if not self._settings.is_chosen(name)]
        if not left:
            raise ValueError(
                f"Nothing is left to tune: the built-in space has only {list(whole)}, and what is "
                "set on the estimator stays as it is. Leave that unset, or give a space."
            )
        return {self._prefix + name: whole[name] for name in left}

    def with_free(self, name: str, low: int, high: int) -> Self:
        """A copy for a search that scores each candidate at its best value of this parameter.

        That is how a tuner treats the number of boosting rounds, which it takes out of the space.
        """
        other = copy.copy(self)
        values = np.unique(np.geomspace(max(low, 1), high, N_FREE_VALUES).round())
        other._free = [{name.rpartition("__")[2]: int(value)} for value in values]
        return other

    def in_a_hurry(self) -> Self:
        """A copy that starts from quicker settings, for a search whose budget is time."""
        other = copy.copy(self)
        other._cost_weight = HURRIED_COST_WEIGHT
        return other

    def source_for(self, problem: Problem) -> Source:
        """What it knows of this problem; the optimisers call this."""
        space, learned = problem.space, self._family.learned
        nothing = Source(np.empty((0, space.n_axes)), {})
        numbers = range(len(space.branches))
        found = (match(space, i, self._settings, self._prefix, self._other_names) for i in numbers)
        if not learned or not (matches := list(filter(None, found))):
            return nothing
        shapes = self._shape.possibilities()
        encoders = [
            Encoders(space, {m.branch: Encoder.of(space, m, learned, shape) for m in matches})
            for shape in shapes
        ]
        if not any(encoder.terms for encoder in encoders[0].by_branch.values()):
            return nothing
        net, moves = self._network(learned), self._free_moves(matches[0], learned, shapes[0])
        weights = net.tasks_like(self._shape, self._settings.classifies, self._metric)
        return source_from(Replay(net, encoders, moves, *weights), problem, self._cost_weight)

    def _network(self, learned: Learned) -> network.Network:
        return network.load(learned.network)

    def _free_moves(self, found: Match, learned: Learned, shape: Shape) -> Array:
        inputs = [learned.inputs(found.settings.changed(value), shape) for value in self._free]
        return np.subtract(inputs, learned.inputs(found.settings, shape))


def _metric_of(scoring: object) -> str | None:
    name = scoring if isinstance(scoring, str) else ""
    return next((metric for metric, words in METRICS.items() if re.search(words, name)), None)
