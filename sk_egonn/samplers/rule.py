"""A stopping rule in a form that a worker can take along. It imports nothing heavy."""

import math
from typing import NamedTuple


class StoppingRule(NamedTuple):
    sign: int  # times a value gives a loss
    bars: dict[int, float]  # by step, the loss above which a trial is stopped

    def stops(self, step: int, value: float) -> bool:
        return self.sign * value > self.bars.get(step, math.inf)
