"""Thompson sampling for the discrete parameters, expected improvement for the rest."""

import numpy as np
from scipy import special, stats

from .._types import Array
from ..acquisition.building import build
from ..acquisition.climbing import Box
from ..acquisition.criteria import log_ei
from ..acquisition.function import AcquisitionFunction
from ..acquisition.search import multistart
from ..space.domain import Domain
from ..study.observations import Observations
from ..study.problem import Problem
from ..surrogates.extremes import Screened
from ..surrogates.kriging import Kriging
from ..surrogates.model_list import best_and_latest
from ..surrogates.run_model import RunModel
from .base import Proposals, Sampler
from .context import in_context

MAX_ARMS = 16  # an integer with more levels counts as continuous; the paper's largest has 13
N_DRAWS = 5  # the arms are drawn again if they have no unevaluated point left


class BanditSampler(Sampler):
    def __init__(self, problem: Problem, seed: int) -> None:
        self.models = RunModel(problem, Kriging(smoothness=np.inf), seed)

    def acquisition(
        self, seen: Observations, domain: Domain, rng: np.random.Generator
    ) -> AcquisitionFunction:
        return self._acquisition(self.models.observe(seen, self.related), domain)

    def _acquisition(self, seen: Screened, domain: Domain) -> AcquisitionFunction:
        self.models.fit(seen, best_and_latest(seen), hints=self.models.hints)
        seen, attainable = in_context(seen, domain)
        return build(self.models, seen, log_ei, seen.pending, attainable=attainable)

    def propose(self, seen: Observations, domain: Domain, rng: np.random.Generator) -> Proposals:
        seen = self.models.observe(seen, self.related)
        space, ranking, acquisition = domain.space, seen.ranking(), self._acquisition(seen, domain)
        codes = space.codes(seen.unit[ranking])
        rewards = _rewards(seen, ranking)
        bandits = domain.free & (~space.ordered | (space.levels <= MAX_ARMS)) & ~space.in_mixture
        for _ in range(N_DRAWS):
            arms = space.low.copy()
            for i in np.flatnonzero(bandits):
                pulled = ~np.isnan(codes[:, i])
                pulls = np.rint((codes[pulled, i] - space.low[i]) / space.spacing[i]).astype(int)
                arm = _thompson(pulls, rewards[pulled], int(space.levels[i]), rng)
                arms[i] += arm * space.spacing[i]
            low, high = (np.where(bandits, space.unit(arms), end) for end in (0, 1))
            box = Box.within(domain, seen.unit[ranking[:3]], low, high)
            yield from ((row, "bandit") for row in multistart(acquisition, domain, box, rng))


def _rewards(seen: Observations, ranking: Array) -> Array:
    """Normal scores of the ranks, so that units and outliers do not matter. Ties share one."""
    keys = np.where(seen.ok, seen.losses[:, 0], np.inf)[ranking]
    ranks = stats.rankdata(np.cumsum(np.append(True, keys[1:] != keys[:-1])))
    return -special.ndtri((ranks - 0.5) / len(ranks))


def _thompson(pulls: Array, rewards: Array, n_arms: int, rng: np.random.Generator) -> int:
    """The best arm in one draw from their posteriors, under a unit prior and unit noise."""
    precision = 1 + np.bincount(pulls, minlength=n_arms)
    mean = np.bincount(pulls, rewards, n_arms) / precision
    return int(rng.normal(mean, precision**-0.5).argmax())
