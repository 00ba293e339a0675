"""Training in skorch's own loop: for mini-batches, callbacks and users' modules."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import torch
from skorch.callbacks import Callback
from skorch.dataset import ValidSplit
from torch import Tensor

from .._signals import Interrupted, stoppable
from .._types import Array
from .adapter import ScaledNet

VALIDATION_SHARE = 0.2  # skorch's own default


class LoopNet(ScaledNet):
    decay = 0.0  # the loss is the error plus `decay` times the sum of the squared weights

    @classmethod
    def around(
        cls,
        module: torch.nn.Module,
        callbacks: list[Any],
        tol: float,
        batch_size: int | None,
        seed: int,
        **options: Any,
    ) -> Self:
        net = cls(
            module,
            batch_size=batch_size or -1,
            iterator_train__shuffle=batch_size is not None,
            train_split=None,
            callbacks=[*copy.deepcopy(callbacks), _StopAt(tol)],
            verbose=0,
            **options,
        )
        # torch's first optimiser imports sympy, which would change the caller's warning filters.
        with warnings.catch_warnings():
            net.initialize()
        given = {id(entry[1] if isinstance(entry, tuple) else entry) for entry in net.callbacks}
        if any(
            _watches_validation(callback) for _, callback in net.callbacks_ if id(callback) in given
        ):
            net.train_split = ValidSplit(VALIDATION_SHARE, random_state=seed)
        return net

    def train_on(self, X: Array, y: Array, weights: Array, decay: float, seed: int) -> None:
        self.decay = decay
        data = np.array(X) if np.ptp(weights) == 0 else {"X": np.array(X), "weights": weights}
        with stoppable(), seeded(seed, self.device), torch.enable_grad():
            self.partial_fit(data, y)

    def get_iterator(self, dataset: Any, training: bool = False) -> Any:
        """Drop a last batch of one row, which batch normalisation cannot take.

        Since the rows are shuffled, it is a different row in each epoch.
        """
        if training:
            self.iterator_train__drop_last = (
                len(dataset) > self.batch_size > 1 == len(dataset) % self.batch_size
            )
        return super().get_iterator(dataset, training)

    def get_loss(
        self, y_pred: Tensor, y_true: Any, X: Any = None, training: bool = False
    ) -> Tensor:
        loss = super().get_loss(y_pred, y_true, X, training)
        if not (training and self.decay):
            return loss
        penalty = (
            self.decay * torch.stack([p.square().sum() for p in self.module_.parameters()]).sum()
        )
        # The penalty adds its gradient but not its value, so that `history` shows the error alone.
        return loss + (penalty - penalty.detach())

    def train_step(self, batch: Any, **fit_params: Any) -> Any:
        """skorch takes any KeyboardInterrupt as an early stop, so pass a user's Ctrl-C on."""
        try:
            return super().train_step(batch, **fit_params)
        except KeyboardInterrupt:
            raise Interrupted from None


def _watches_validation(callback: object) -> bool:
    monitor = getattr(callback, "monitor", None)
    return str(monitor).startswith("valid") or getattr(callback, "on_train", True) is False


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """Dropout and shuffling draw from torch's global generators, which are restored after."""
    on_cpu = torch.device(device).type == "cpu"
    with torch.random.fork_rng(devices=[] if on_cpu else None):
        (torch.default_generator if on_cpu else torch).manual_seed(seed)
        yield


class _StopAt(Callback):
    def __init__(self, tol: float) -> None:
        self.tol = tol

    def on_epoch_end(self, net: ScaledNet, **kwargs: Any) -> None:
        if not net.history[-1, "train_loss"] > self.tol:
            raise KeyboardInterrupt  # skorch's way to stop early
