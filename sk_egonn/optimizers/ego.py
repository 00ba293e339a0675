"""Efficient global optimisation: model the outcomes, and ask where the criterion is highest."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import StrOptions

from .._types import Array, Seed
from ..acquisition.climbing import Box
from ..acquisition.criteria import CRITERIA, Criterion, log_pi, log_spread
from ..acquisition.search import SEARCHES
from ..space.reading import as_table, read_table
from ..space.region import Region
from ..surrogates.capabilities import zoomed
from ..surrogates.egonn import EGONNRegressor
from ..surrogates.surrogate import check_spread
from .base import BaseOptimizer
from .beliefs import Beliefs
from .local import is_local_turn, neighbourhood
from .study import Observations

# Where even the best step has a log chance of improving below this, test the model instead.
HOPELESS = -12


class EGOOptimizer(BaseOptimizer):
    """Propose the point where a surrogate expects the most improvement.

    Parameters
    ----------
    space : dict, list of dimensions, or list of dicts
        A dict gives dict points and a list gives list points. A list of dicts is a choice
        between sub-spaces.
    estimator : regressor, optional
        Anything with ``predict(X, return_std=True)``. By default `EGONNRegressor`.
    direction : {"minimize", "maximize"}, default="minimize"
    constraints : list of Constraint, optional
    acquisition : {"ei", "pi", "lcb"} or callable, default="ei"
        A callable takes arrays ``(mean, std, best)`` of a standardised loss and returns scores,
        higher being better. The log chance of feasibility is added to them.
    local_search : bool, default=True
        Alternate with steps that model only the best point's neighbours.
    n_initial_points : int, optional
        By default twice the number of dimensions, from 6 to 20.
    initial_design : {"halton", "plain-halton", "sobol", "lhs", "random"}, default="halton"
    search : {"multistart", "differential-evolution"}, default="multistart"
        How the criterion is maximised.
    warp : bool, default=True
        Compress the tail of bad values before the global model sees them.
    storage : path, optional
        A SQLite file that records every ask and tell, and from which a run resumes.
    random_state : int, RandomState or Generator, optional

    Examples
    --------
    >>> optimizer = EGOOptimizer({"x": (-2.0, 2.0), "n": (1, 9)}, random_state=0)
    >>> for _ in range(25):
    ...     point = optimizer.ask()
    ...     optimizer.tell(point, (point["x"] - 1) ** 2 + (point["n"] - 4) ** 2)
    >>> round(optimizer.best_params_["x"], 2), optimizer.best_params_["n"]
    (1.0, 4)
    """

    _parameter_constraints = {
        **BaseOptimizer._parameter_constraints,
        "acquisition": [StrOptions(set(CRITERIA)), callable],
        "local_search": ["boolean"],
        "search": [StrOptions(set(SEARCHES))],
        "warp": ["boolean"],
    }

    def __init__(
        self,
        space: Any,
        estimator: Any = None,
        *,
        direction: str = "minimize",
        constraints: Any = None,
        acquisition: Any = "ei",
        local_search: bool = True,
        n_initial_points: int | None = None,
        initial_design: str = "halton",
        search: str = "multistart",
        warp: bool = True,
        storage: Any = None,
        random_state: Seed = None,
    ) -> None:
        self.space = space
        self.estimator = estimator
        self.direction = direction
        self.constraints = constraints
        self.acquisition = acquisition
        self.local_search = local_search
        self.n_initial_points = n_initial_points
        self.initial_design = initial_design
        self.search = search
        self.warp = warp
        self.storage = storage
        self.random_state = random_state

    def _new_beliefs(self) -> Beliefs:
        estimator = EGONNRegressor() if self.estimator is None else self.estimator
        check_spread(estimator)
        self._nearby = Beliefs(self._study.space, zoomed(estimator), self._seed, warp=False)
        return Beliefs(
            self._study.space, estimator, self._seed, self.warp, coarse=self.local_search
        )

    def _criterion(self) -> Criterion:
        return CRITERIA[self.acquisition] if isinstance(self.acquisition, str) else self.acquisition

    def _propose(
        self, seen: Observations, region: Region, rng: np.random.Generator
    ) -> Iterator[tuple[Array, str]]:
        space, search = region.space, SEARCHES[self.search]
        if self.local_search and space.ordered.any() and is_local_turn(seen, space.varies.sum()):
            rows, box = neighbourhood(space, seen, seen.ranking()[0])
            if seen.ok[rows].sum() > 2:
                self._nearby.learn(seen, rows)
                worth = self._nearby.worth(seen, self._criterion(), seen.pending)
                yield from ((row, "local") for row in search(worth, region, box, rng))
        beliefs = self._learned(seen)
        worth_by = partial(beliefs.worth, seen, unseen=beliefs.unseen(seen))
        box = Box(np.zeros(space.n_axes), np.ones(space.n_axes), seen.unit[seen.ranking()[:3]])
        rows = search(worth_by(self._criterion()), region, box, rng)
        if self.local_search and len(rows) and worth_by(log_pi)(rows[:1])[0] < HOPELESS:
            rows = search(worth_by(log_spread), region, box, rng)
        yield from ((row, "global") for row in rows)

    @property
    def estimator_(self) -> Any:
        """The objective's surrogate, as the last global step left it."""
        self._open()
        if not len(self._beliefs.rows):
            raise NotFittedError("No surrogate has been fitted yet; ask past the initial design.")
        return self._beliefs.surrogates[0].model

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The surrogate's view of the objective at these points, in your units.

        It does not change what the optimiser will ask.

        Parameters
        ----------
        X : DataFrame, list of points, or array of shape (n_points, n_parameters)
        return_std : bool, default=False
            Also return the standard deviation of an observation.
        """
        surrogate, study = self._current_beliefs().surrogates[0], self._study
        unit = study.space.unit(read_table(study.space, as_table(study.space, X)))
        low, middle, high = surrogate.interval(study.space.features(unit), 1)
        return (study.sign * middle, (high - low) / 2) if return_std else study.sign * middle
