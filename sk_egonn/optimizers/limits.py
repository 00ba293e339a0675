"""What ends a run, and how it makes sure to end on results at full fidelity."""

import math
import sys
import time
from dataclasses import dataclass

import numpy as np

from ..study.costs import rung_costs, trial_costs
from ..study.problem import Problem
from ..study.study import Study
from .patience import Errors, trials_since_gain

SLACK = 1e-9  # of max_cost, for the rounding in a sum of costs
# Of n_calls. The sampler weighs costs and not calls, so these are kept for full fidelity.
FINAL_SHARE = 0.1
UNLIMITED = sys.maxsize  # as `n_calls`


def deadline_in(seconds: float | None) -> float:
    return math.inf if seconds is None else time.monotonic() + seconds


@dataclass(frozen=True)
class Limits:
    n_calls: int
    target: float | None = None
    deadline: float = math.inf  # on the monotonic clock
    max_cost: float | None = None
    least_tries: int = 0  # the deadline waits for a result, or else for so many failures
    patience: int | None = None
    errors: Errors | None = None  # where they are known, a real gain exceeds them

    def check(self, problem: Problem) -> None:
        if self.target is not None and len(problem.objectives) > 1:
            raise ValueError("target takes one objective; with several, stop from a callback.")
        fidelity = problem.space.fidelity
        if (
            self.max_cost
            and fidelity
            and fidelity.cost is not None
            and self.max_cost < fidelity.cost_of(fidelity.truth)
        ):
            raise ValueError(
                f"max_cost is {self.max_cost}, less than one evaluation at full fidelity; raise it."
            )

    def reached(self, study: Study) -> str | None:
        """Those that end a run whatever is left to do."""
        if time.monotonic() >= self.deadline:
            seen = study.observations()
            if seen.ok.any() or seen.failed.sum() >= self.least_tries:
                return "max_seconds"
        if self.target is not None:
            seen = study.observations()
            if np.any(seen.losses[seen.feasible] <= seen.problem.signs * self.target):
                return "target"
        if self.patience and trials_since_gain(study.observations(), self.errors) >= self.patience:
            return "patience"
        return None

    def spent(self, study: Study, but_for: int = 0) -> str | None:
        """The budget that has no room for another trial, if any; so many trials do not count."""
        if study.spent() - but_for >= self.n_calls:
            return "n_calls"
        return "max_cost" if self._room(study, [-1]) < 0 else None

    def fixed(self, study: Study) -> dict[str, object]:
        """The last calls, and the last trial that `max_cost` allows, are at full fidelity."""
        space = study.problem.space
        if space.fidelity is None:
            return {}
        has_calls = study.spent() + 1 <= (1 - FINAL_SHARE) * self.n_calls
        if has_calls and self._room(study, [-1, -min(2, len(space.rungs))]) >= 0:
            return {}
        return {space.axes[space.level_column].name: space.fidelity.truth}

    def _room(self, study: Study, rungs: list[int]) -> float:
        """The cost left after one more trial on each of these rungs."""
        if self.max_cost is None:
            return math.inf
        seen = study.observations()
        return (
            self.max_cost * (1 + SLACK)
            - trial_costs(seen).sum()
            - np.nansum(rung_costs(seen)[rungs])
        )
