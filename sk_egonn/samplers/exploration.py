"""When the search has stalled, every second step goes where the model is least sure.

Expected improvement with fitted hyperparameters can miss an optimum for ever, because the model
grows sure of a smooth trend. Exploring steps in between mend that (Bull, 2011).
"""

import numpy as np

from .._types import Array
from ..acquisition.building import build
from ..acquisition.climbing import Box
from .global_step import GlobalStep
from .step import Situation, Tools


def log_spread(mean: Array, std: Array, best: float) -> Array:
    return np.log(std)


class ExplorationStep:
    """It heeds constraints, failures and costs as the `global_step` does."""

    origin = "explore"

    def __init__(self, tools: Tools, global_step: GlobalStep) -> None:
        self.tools, self.global_step = tools, global_step

    def propose(self, now: Situation) -> Array:
        models, _, search, settings = self.tools
        seen = now.seen.take(now.seen.full)
        if not seen.feasible.any() or seen.origins[-1] == self.origin:
            return np.empty(0)
        best = seen.ranking()[0]
        # Rows that the user brought along say nothing of how the search is doing.
        is_miss = ~seen.pending & np.isin(seen.origins, ["global", "local"])
        if is_miss[best + 1 :].sum() < settings.patience * (now.domain.free.sum() + 1):
            return np.empty(0)
        now.fit(models)
        acquisition = build(models, now.seen, log_spread, ~models.has_learned(now.seen))
        acquisition.terms.extend(self.global_step.cost_terms(now))
        return search(acquisition, now.domain, Box.within(now.domain, seen.unit[[best]]), now.rng)
