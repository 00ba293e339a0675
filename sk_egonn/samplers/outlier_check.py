"""A value that is too good to believe may be a narrow optimum, so its neighbour is tried once."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from .._types import Array
from .step import Situation, Tools

NEXT_TO = 1e-4  # of a range: as good as a repeat of the point, without being one


class OutlierCheck:
    origin = "check"

    def __init__(self, tools: Tools) -> None:
        self.models = tools.models

    def propose(self, now: Situation) -> Iterator[Array]:
        told, domain, space = now.told, now.domain, now.domain.space
        for row in self.models.outliers:
            here = told.unit[[row]]
            is_good = np.any(told.losses[row] < np.nanmedian(told.losses, axis=0))
            if not (told.feasible[row] and is_good and np.allclose(domain.snap(here), here)):
                continue
            steps = np.maximum(NEXT_TO, 1 / space.levels) * np.where(here[0] > 0.5, -1, 1)
            beside = domain.admit(here + np.diag(steps)[domain.free], space.n_axes)
            others = np.delete(told.unit, row, axis=0)
            gaps, taken = (
                cdist(space.features(here), space.features(x))[0] for x in (beside, others)
            )
            if len(beside) and 1.01 * gaps.min() < taken.min():  # else it has been checked
                yield beside[gaps.argmin()]
