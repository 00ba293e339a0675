"""From a run's results to its models. Every sampler and every answer goes this one way."""

import numpy as np

from .._types import Estimator
from ..study.observations import Observations
from ..study.problem import Problem
from .extremes import OutlierFinder, Screened, screen
from .hints import Hints
from .levels import LevelModels
from .model_list import ModelList


class RunModel(ModelList):
    """The surrogates, with the screening of their data and the models that they lean on."""

    def __init__(
        self, problem: Problem, estimator: Estimator, seed: int, warp: bool = True
    ) -> None:
        super().__init__(problem, estimator, seed, warp)
        self.levels, self._find_outliers = LevelModels(problem, estimator, seed), OutlierFinder()
        self.outliers = np.arange(0)  # the rows of the last snapshot that were left out
        self.hints: Hints = ()

    def observe(self, seen: Observations, related: Hints) -> Screened:
        """The snapshot as the models are to see it. This also sets `outliers` and `hints`.

        Trials at a low fidelity are left out: they are hints, and their failures are their own.
        """
        screened, self.outliers = screen(seen, self._find_outliers)
        self.hints = self.levels.fit(screened, related)
        return screened if screened.full.all() else screened.take(screened.full)
