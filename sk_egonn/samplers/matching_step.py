"""The global step of a run with a `Target`, whose search also has Gauss-Newton steps to choose."""

import numpy as np

from .._types import Array
from ..acquisition.climbing import Box
from ..acquisition.least_squares import least_squares_rows
from .global_step import N_ANCHORS, GlobalStep
from .step import Situation


class MatchingStep(GlobalStep):
    def propose(self, now: Situation) -> Array:
        acquisition, anchors, domain = self.acquisition(now), self.anchors(now), now.domain

        def best_of(rows: Array, count: int) -> Array:
            """Those that may be asked. A repair changes a row's value, so they are sorted twice."""
            rows = domain.snap(rows)
            rows = domain.admit(rows[np.argsort(-acquisition(rows), kind="stable")], count)
            return rows[np.argsort(-acquisition(rows), kind="stable")] if len(rows) else rows

        starts = domain.snap(now.rng.permutation(anchors)[:N_ANCHORS].clip(0, 1))
        paths = [least_squares_rows(f, domain, starts) for f in self.tools.models.residuals()]
        steps = best_of(np.vstack(paths), N_ANCHORS)
        box = Box.within(domain, np.r_[steps, anchors])
        found = np.r_[steps, self.tools.search(acquisition, domain, box, now.rng)]
        return best_of(found, len(found)) if len(found) else found
