"""How well a surrogate predicts results that it has not seen."""

from functools import cached_property

import numpy as np
from scipy import stats
from scipy.spatial import KDTree

from .._threads import one_thread
from .._types import Array
from ..networks.data import point_numbers, spread_sample
from ..surrogates.cross_validated import split
from ..surrogates.egonn import UNSEEN_ERRORS
from ..surrogates.surrogate import Surrogate
from ..surrogates.warps import CLUSTER, MAX_COUNTED

N_FOLDS = 5
LEAST_POINTS = 4  # distinct ones, for a fold to leave enough to train on
MOST_RATIO = 30  # of an error to its forecast, since a fold of equal values is sure of them
# To be believed, held-out predictions must rank the results better than chance does once in a
# hundred times, and explain a tenth of their variance.
MOST_CHANCE, LEAST_EXPLAINED = 0.01, 0.1


def widening_for(X: Array, values: Array, ratios: Array) -> float:
    """From the ratio of each result's held-out error to its forecast.

    A crowd of results counts once, since they predict each other with ease.
    """
    landmarks = KDTree(X[spread_sample(X, values, MAX_COUNTED)])
    crowds = landmarks.query_ball_point(X, CLUSTER, return_length=True).clip(1)
    size = np.sqrt(np.average(ratios.clip(-MOST_RATIO, MOST_RATIO) ** 2, weights=1 / crowds))
    return float((size or 1) * np.sqrt(1 + UNSEEN_ERRORS / (point_numbers(X).max() + 1)))


class Validation:
    """Cross-validation of a fitted surrogate, in its warped units. Replicates share a fold."""

    def __init__(self, surrogate: Surrogate, n_folds: int = N_FOLDS) -> None:
        X, self.targets = surrogate.X, surrogate.targets
        self.surrogate, self.points = surrogate, point_numbers(X)
        self.mean, self.std = np.zeros(len(X)), np.ones(len(X))  # all that is known without data
        self.folds: list[tuple[Surrogate, Array]] = []  # a model, and the rows held out from it
        n_points = self.points.max() + 1
        if n_points >= LEAST_POINTS:
            everything = np.ones(len(X), dtype=bool)
            with one_thread():
                for train, test in split(
                    min(n_folds, n_points - 1), X, self.targets, everything, 0
                ):
                    self.folds.append((surrogate.refitted(train), test))
                    self.mean[test], self.std[test] = self.folds[-1][0].belief(X[test], noisy=True)

    @cached_property
    def widening(self) -> float:
        """The factor that makes the surrogate's deviations as large as its errors."""
        ratios = (self.targets - self.mean) / self.std if self.folds else np.ones(len(self.mean))
        return widening_for(self.surrogate.X, self.targets, ratios)

    @cached_property
    def predictions(self) -> Array:
        """Of each result from all the others, its own replicates included."""
        others = np.bincount(self.points)[self.points] - 1
        totals = np.bincount(self.points, self.targets)[self.points] - self.targets
        noise = self.surrogate.noise_share() ** 2
        prior = noise / np.maximum(self.std**2 - noise, noise) + 1e-12  # as a count of replicates
        return (prior * self.mean + totals) / (prior + others)

    @cached_property
    def explained(self) -> float:
        """The share of the variance that is predicted, or 0 if that could be chance."""
        predictions = self.predictions.clip(self.targets.min(), self.targets.max())
        if not (np.ptp(self.targets) and np.ptp(predictions)):
            return 0.0
        share = 1 - np.mean((self.targets - predictions) ** 2) / self.targets.var()
        chance = min(
            test(self.targets, predictions, alternative="greater").pvalue
            for test in (stats.spearmanr, stats.pearsonr)
        )
        return float(share) if share >= LEAST_EXPLAINED and chance < MOST_CHANCE else 0.0
