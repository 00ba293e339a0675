"""skorch for modules that bring their own training loop."""

from typing import Self

import torch
from skorch import NeuralNetRegressor


class FullBatchNet(NeuralNetRegressor):
    """skorch's loop costs a millisecond an epoch, which is many times a tiny network's own cost.

    This net initialises, places, saves and runs its module; we train it on the whole batch.
    """

    @classmethod
    def around(cls, module: torch.nn.Module, device: str) -> Self:
        net = cls(module, train_split=None, callbacks="disable", verbose=0, device=device)
        return net.initialize()

    def initialize_optimizer(self) -> Self:
        """We use none of torch's, and creating one imports its compiler, which takes seconds."""
        return self
