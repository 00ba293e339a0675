"""A number of samples, or one of the estimator's parameters, as a fidelity."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.multiclass import type_of_target

from .._types import Array, Json
from ..space.fidelity import Fidelity

SAMPLES = "n_samples"
ROWS_PER_CLASS = 20  # at least; on fewer rows, settings rank differently than at full size
Fold = tuple[Array, Array]


@dataclass(frozen=True)
class Resource:
    name: str
    least: int
    most: int
    n_samples: int
    order: Array  # (n_samples,): a fold's subsample is its rows that are lowest in this

    @classmethod
    def of(cls, search: Any, n_samples: int, y: Any, seed: int) -> Self:
        name, least, most = search.resource, search.min_resources, search.max_resources
        if name != SAMPLES and name not in search.estimator.get_params():
            raise ValueError(
                f"resource is {name!r}; give 'n_samples' or a parameter of the estimator."
            )
        if most == "auto" and name != SAMPLES:
            raise ValueError(f"With resource={name!r}, give max_resources: its value at full size.")
        most = n_samples if most == "auto" else most
        has_classes = (
            is_classifier(search.estimator)
            and y is not None
            and type_of_target(y) in ("binary", "multiclass")
        )
        classes = (
            np.unique(y, return_inverse=True)[1].ravel()
            if has_classes
            else np.zeros(n_samples, dtype=int)
        )
        if isinstance(least, str):
            least = min(ROWS_PER_CLASS * max(classes.max() + 1, 2), most) if name == SAMPLES else 1
        if least > most or (name == SAMPLES and most > n_samples):
            raise ValueError(
                f"min_resources is {least} and max_resources {most}; the first must not exceed the "
                f"second, nor a number of samples the {n_samples} that there are."
            )
        # Each class's rows are spread evenly in the order, and three come first, so that every
        # subsample is stratified and has all the classes.
        order, rng = np.empty(n_samples), np.random.default_rng(seed)
        for label in range(classes.max() + 1):
            rows = rng.permutation(np.flatnonzero(classes == label))
            order[rows] = (np.arange(len(rows)) - 2).clip(0) / len(rows)
        return cls(name, int(least), int(most), n_samples, order)

    def added_to(self, space: dict[str, object]) -> dict[str, object]:
        if self.name in space:
            raise ValueError(
                f"{self.name!r} is the resource, so it cannot be searched too; drop it."
            )
        # A cost that was learned from timings would keep a seeded search from repeating.
        return space | {self.name: Fidelity((self.least, self.most), cost=float)}

    def fold(self, point: Json, fold: Fold) -> Fold:
        """The test rows shrink less than the training rows, since they are cheaper."""
        share = point[self.name] / self.n_samples
        if self.name != SAMPLES or share == 1:
            return fold
        train, test = (
            rows[
                np.sort(
                    np.argsort(self.order[rows], kind="stable")[: max(round(part * len(rows)), 2)]
                )
            ]
            for rows, part in zip(map(np.asarray, fold), (share, share**0.5), strict=True)
        )
        return train, test
