"""The first points of a run, before there is anything to model."""

import numpy as np

from .._types import Array
from ..space.designs import DESIGNS
from ..space.domain import Domain
from ..study.observations import Observations
from .base import Proposals, Sampler

SPARE_DRAWS = 20  # for each point, of which cheap constraints may refuse most


class DesignSampler(Sampler):
    def __init__(self, design: str, size: int, seed: int) -> None:
        self.design, self.size, self.seed = design, size, seed
        self._plan: tuple[str, Array] | None = None

    def propose(self, seen: Observations, domain: Domain, rng: np.random.Generator) -> Proposals:
        if self._plan is None or self._plan[0] != repr(domain.fixed):
            count = self.size * (SPARE_DRAWS if domain.cheap else 1)
            draws = DESIGNS[self.design](domain.space.n_axes, count, self.seed)
            self._plan = (
                repr(domain.fixed),
                domain.spread(draws, self.size, np.random.default_rng(self.seed)),
            )
        # A point that was asked with other values fixed has had its turn.
        plan = np.roll(
            self._plan[1], -np.sum(seen.origins == "initial") if domain.fixed else 0, axis=0
        )
        return ((row, "initial") for row in plan[domain.is_new(plan)])
