"""Out-of-sample errors by refitting, and a base spread for a regressor without one."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, check_cv, cross_val_predict

from .._types import Array, Posterior
from ..networks.data import canonical_order, point_numbers
from ..networks.scaling import Scaling

Folds = list[tuple[Array, Array]]


def split(cv: Any, X: Array, y: Array, kept: Array, seed: int) -> Folds:
    """The folds, as row numbers of X.

    A splitter or a list of splits refers to the caller's rows, of which `kept` marks those in X.
    An integer `cv` gives folds that keep replicates together and do not depend on the rows' order.
    """
    if not isinstance(cv, Integral):
        places, parts = np.cumsum(kept) - 1, check_cv(cv).split(kept)
        return [(places[train[kept[train]]], places[test[kept[test]]]) for train, test in parts]
    if len(y) < 2:
        raise ValueError("Errors cannot be estimated from 1 sample; give at least two.")
    groups = point_numbers(X)
    if groups.max() < cv:  # too few distinct points, so replicates must be split up
        groups = canonical_order(X, y).argsort()
    return list(
        GroupKFold(min(int(cv), len(y)), shuffle=True, random_state=seed).split(X, y, groups)
    )


def refitted_error_ratios(model: Any, X: Array, y: Array, folds: Folds) -> Array:
    """Each sample's error over the deviation predicted for it, by a model that never saw it."""
    ratios = np.ones(len(y))
    for train, test in folds:
        mean, std = clone(model).fit(X[train], y[train]).predict(X[test], return_std=True)
        ratios[test] = (y[test] - mean) / std
    return ratios.clip(-30, 30)  # a model trained on equal targets predicts almost no deviation


class CrossValidated:
    """The variance grows with the distance to the data, in units of the data's own spacing."""

    noise_std_ = 1.0

    def __init__(self, fitted: Any, X: Array, y: Array, folds: Folds) -> None:
        self.fitted, self.inputs = fitted, Scaling.to_box(X)
        self.errors = y - np.ravel(cross_val_predict(fitted, X, y, cv=folds))
        self.tree = KDTree(self.inputs.apply(X))
        self.gaps = self.tree.query(self.tree.data, k=2)[0][:, 1]
        self.spacing = self.gaps.mean() or 1.0

    def leave_one_out(self) -> tuple[Array, Array]:
        return self.errors, np.hypot(np.sqrt(self.gaps / self.spacing), self.noise_std_)

    def posterior(self, X: Array) -> Posterior:
        gaps = self.tree.query(self.inputs.apply(X))[0]
        return Posterior(np.ravel(self.fitted.predict(X)), np.sqrt(gaps / self.spacing))
