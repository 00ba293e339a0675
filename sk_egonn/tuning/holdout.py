"""The error on held-out data as the loop's evaluator, for a round of `AdaptiveHPO`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone

from .._types import Array, Estimator, Json
from ..optimizers.evaluation import Evaluator, Job, Result
from ..surrogates.capabilities import FitsVariants, seeded_clone


def configured(estimator: Estimator, params: Json, seed: int) -> Any:
    return seeded_clone(clone(estimator).set_params(**clone(params, safe=False)), seed)


def rmse(model: Any, X: Array, y: Array) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        error = float(np.sqrt(np.mean((np.ravel(model.predict(X)) - y) ** 2)))
    return error if np.isfinite(error) else np.inf


@dataclass
class Holdout(Evaluator):
    """Trains a batch of trials at a time: as one stack, if the estimator can."""

    estimator: Estimator
    split: list[Array]  # as `train_test_split` gives it
    held: Json  # the values of the hyperparameters that this round does not search
    seed: int
    size: int
    settings: list[Json] = field(default_factory=list)  # of each trial so far
    losses: list[float] = field(default_factory=list)
    _batch: list[Job] = field(default_factory=list)

    def start(self, job: Job) -> None:
        self._batch.append(job)

    def collect(self, wait: bool) -> Iterator[Result]:
        if wait:
            batch, self._batch = self._batch, []
            settings = [self.held | dict(job.point) for job in batch]
            losses = self._losses(settings)
            self.settings += settings
            self.losses += losses
            yield from map(Result, batch, losses)

    def cancel(self) -> None:
        self._batch = []

    def _losses(self, settings: list[Json]) -> list[float]:
        """A trial that diverges or raises is a bad one; a bug shows in the final training."""
        X, X_held, y, y_held = self.split
        if isinstance(base := configured(self.estimator, {}, self.seed), FitsVariants):
            models = base.fit_variants(settings, X, y)
            return [np.inf if model is None else rmse(model, X_held, y_held) for model in models]
        losses = []
        for setting in settings:
            try:
                model = configured(self.estimator, setting, self.seed).fit(X, y)
                losses.append(rmse(model, X_held, y_held))
            except (ValueError, ArithmeticError):
                losses.append(np.inf)
        return losses
