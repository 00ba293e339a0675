"""Models of the cheap fidelities. Each is a hint for those above it, as in recursive co-kriging."""

import numpy as np

from .._types import Estimator
from ..study.problem import Problem
from .extremes import Screened
from .hints import Hint, Hints
from .model_list import ModelList

LEAST_RESULTS = 3  # the fewest from which a level is modelled


class LevelModels:
    def __init__(self, problem: Problem, estimator: Estimator, seed: int) -> None:
        self.problem, self.estimator, self.seed = problem, estimator, seed
        self.models: dict[int, ModelList] = {}  # by rung, of those that have results

    def fit(self, seen: Screened, related: Hints) -> Hints:
        """Returns the hints for full fidelity: those `related`, then one for each rung modelled."""
        count = len(self.problem.objectives) + len(self.problem.simulated) + 1  # and success
        hints = [list(related[i]) if i < len(related) else [] for i in range(count)]
        for rung in range(len(self.problem.space.rungs) - 1):
            level = seen.on_rung(rung)
            if level.regular.sum() < LEAST_RESULTS:
                continue
            if rung not in self.models:
                self.models[rung] = ModelList(self.problem, self.estimator, self.seed)
            models = self.models[rung]
            models.fit(level, np.flatnonzero(level.regular), hints=[list(part) for part in hints])
            for part, surrogate in zip(
                hints[:-1], (*models.objectives, *models.constraints), strict=True
            ):
                if surrogate.is_fitted:
                    surrogate.fantasize(self.problem.space.features(level.unit[level.pending]))
                    part.append(Hint(surrogate.posterior, True, results=surrogate.results))
        return hints
