"""Thompson sampling for the discrete parameters, expected improvement for the rest."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special, stats

from .._types import Array, Seed
from ..acquisition.climbing import Box
from ..acquisition.search import multistart
from ..space.region import Region
from ..surrogates.kriging import Kriging
from .base import BaseOptimizer
from .beliefs import Beliefs
from .study import Observations

MAX_ARMS = 16  # an integer with more levels counts as continuous


class BanditOptimizer(BaseOptimizer):
    """The paper's tuner of hyperparameters.

    Each category, and each integer with at most 16 levels, is a bandit whose arm is drawn by
    Thompson sampling. Given those arms, the other parameters maximise the expected improvement
    under a Gaussian process with an RBF kernel. The parameters are those of `EGOOptimizer`.

    Examples
    --------
    >>> optimizer = BanditOptimizer({"x": (0.0, 1.0), "kind": ["a", "b", "c"]}, random_state=0)
    >>> for _ in range(20):
    ...     point = optimizer.ask()
    ...     optimizer.tell(point, (point["x"] - 0.3) ** 2 + (point["kind"] != "b"))
    >>> optimizer.best_params_["kind"]
    'b'
    """

    def __init__(
        self,
        space: Any,
        *,
        direction: str = "minimize",
        constraints: Any = None,
        n_initial_points: int | None = None,
        initial_design: str = "sobol",
        storage: Any = None,
        random_state: Seed = None,
    ) -> None:
        self.space = space
        self.direction = direction
        self.constraints = constraints
        self.n_initial_points = n_initial_points
        self.initial_design = initial_design
        self.storage = storage
        self.random_state = random_state

    def _new_beliefs(self) -> Beliefs:
        return Beliefs(self._study.space, Kriging(smoothness=np.inf), self._seed)

    def _propose(
        self, seen: Observations, region: Region, rng: np.random.Generator
    ) -> Iterator[tuple[Array, str]]:
        space, ranking = region.space, seen.ranking()
        worth = self._learned(seen).worth(seen, self._criterion(), self._beliefs.unseen(seen))
        codes = space.codes(seen.unit[ranking])
        rewards = _rewards(seen, ranking)
        bandits = space.varies & (~space.ordered | (space.levels <= MAX_ARMS))
        for _ in range(5):  # the arms drawn may have no new point left
            arms = space.low.copy()
            for i in np.flatnonzero(bandits):
                pulled = ~np.isnan(codes[:, i])
                pulls = (codes[pulled, i] - space.low[i]).astype(int)
                arms[i] += _thompson(pulls, rewards[pulled], int(space.levels[i]), rng)
            low, high = (np.where(bandits, space.unit(arms), end) for end in (0, 1))
            box = Box(low, high, seen.unit[ranking[:3]].clip(low, high))
            yield from ((row, "bandit") for row in multistart(worth, region, box, rng))


def _rewards(seen: Observations, ranking: Array) -> Array:
    """Normal scores of the ranks, so that units and outliers do not matter. Ties share one."""
    keys = np.where(seen.ok, seen.losses, np.inf)[ranking]
    ranks = stats.rankdata(np.cumsum(np.append(True, keys[1:] != keys[:-1])))
    return -special.ndtri((ranks - 0.5) / len(ranks))


def _thompson(pulls: Array, rewards: Array, n_arms: int, rng: np.random.Generator) -> int:
    """The best arm in one draw from their posteriors, under a unit prior and unit noise."""
    precision = 1 + np.bincount(pulls, minlength=n_arms)
    mean = np.bincount(pulls, rewards, n_arms) / precision
    return int(rng.normal(mean, precision**-0.5).argmax())
