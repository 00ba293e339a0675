"""The default sampler: a short list of steps, of which the first that has a proposal is taken."""

from dataclasses import replace

import numpy as np

from .._types import Estimator
from ..acquisition.criteria import CRITERIA, Criterion
from ..acquisition.function import AcquisitionFunction
from ..acquisition.search import Search
from ..space.domain import Domain
from ..study.observations import Observations
from ..study.problem import Problem
from ..surrogates.capabilities import zoomed
from ..surrogates.model_list import ModelList
from ..surrogates.run_model import RunModel
from ..surrogates.surrogate import check_spread
from .base import Proposals, Sampler
from .context import in_context
from .exploration import ExplorationStep
from .global_step import GlobalStep
from .matching_step import MatchingStep
from .outlier_check import OutlierCheck
from .settings import Settings
from .step import Situation, Step, Tools
from .trust_region import TrustRegionStep


class ModelBasedSampler(Sampler):
    """Without `local`, or with a user's own criterion, there is no margin and no widening."""

    def __init__(
        self,
        problem: Problem,
        estimator: Estimator,
        seed: int,
        criterion: Criterion,
        search: Search,
        local: bool,
        warp: bool,
        cost_aware: bool = False,
        settings: Settings = Settings(),  # noqa: B008  it is frozen
    ) -> None:
        check_spread(estimator)
        # A target's miss cannot fall below 0, so a margin could rule out every improvement.
        is_plain = problem.targets or not local or criterion not in CRITERIA.values()
        if is_plain:
            settings = replace(settings, noise_margin=0, least_margin=0, widening=1)
        if is_plain or len(problem.objectives) > 1:
            settings = replace(settings, least_log_improvement=-np.inf)
        self.models = RunModel(problem, estimator, seed, warp)
        tools = Tools(self.models, criterion, search, settings)
        self._global = (MatchingStep if problem.targets else GlobalStep)(tools, cost_aware)
        self.steps: list[Step] = [OutlierCheck(tools), self._global]
        if local and len(problem.objectives) == 1 and not problem.targets:
            nearby = ModelList(problem, zoomed(estimator), seed, warp=False)
            self.steps[1:1] = TrustRegionStep(tools, nearby), ExplorationStep(tools, self._global)

    def propose(self, seen: Observations, domain: Domain, rng: np.random.Generator) -> Proposals:
        now = self._situation(seen, domain, rng)
        for step in self.steps:
            yield from ((row, step.origin) for row in step.propose(now))

    def acquisition(
        self, seen: Observations, domain: Domain, rng: np.random.Generator
    ) -> AcquisitionFunction:
        return self._global.acquisition(self._situation(seen, domain, rng))

    def _situation(self, seen: Observations, domain: Domain, rng: np.random.Generator) -> Situation:
        screened, attainable = in_context(self.models.observe(seen, self.related), domain)
        return Situation(seen, screened, attainable, domain, rng, self.memory, self.related_costs)
