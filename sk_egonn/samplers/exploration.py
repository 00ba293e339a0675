"""When the search has stalled, every second step goes where the model is least sure.

Expected improvement with fitted hyperparameters can miss an optimum for ever, because the model
grows sure of a smooth trend. Exploring steps in between mend that (Bull, 2011).
"""

import numpy as np

from .._types import Array
from .global_step import GlobalStep
from .step import Situation, Tools


class ExplorationStep:
    origin = "explore"

    def __init__(self, tools: Tools, global_step: GlobalStep) -> None:
        self.tools, self.global_step = tools, global_step

    def propose(self, now: Situation) -> Array:
        seen = now.seen.take(now.seen.full)
        last = seen.origins[seen.origins != "local"][-1:]  # so that global steps keep their turn
        if not seen.feasible.any() or self.origin in last:
            return np.empty(0)
        best = seen.ranking()[0]
        # Rows that the user brought along say nothing of how the search is doing.
        is_miss = ~seen.pending & np.isin(seen.origins, ["global", "local"])
        patience = self.tools.settings.patience * (now.domain.free.sum() + 1)
        if is_miss[best + 1 :].sum() < patience:
            return np.empty(0)
        return self.global_step.least_certain(now)
