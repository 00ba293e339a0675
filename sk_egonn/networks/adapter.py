"""The skorch nets that wrap our modules. They take and give data in the user's units."""

from typing import Any, Self

import numpy as np
import torch
from skorch import NeuralNetRegressor
from torch import Tensor

from .._types import Array
from .scaling import Scaling


class ScaledNet(NeuralNetRegressor):
    """A net whose module works on standardised data.

    The module holds the scalings, so that they are saved with its weights. X may be a dict of "X"
    and the samples' "weights".
    """

    def __setstate__(self, state: dict[str, Any]) -> None:
        """skorch unpickles tensors with `weights_only`, which torch 2.16 refuses for their format.

        That setting protects nothing inside a pickle, so it is lifted here. `load_params` keeps it.
        """
        options = state.get("torch_load_kwargs")
        super().__setstate__(state | {"torch_load_kwargs": {"weights_only": False}})
        self.__dict__["torch_load_kwargs"] = options

    def initialize_module(self) -> Self:
        super().initialize_module()
        if not hasattr(self.module_, "scalings"):
            self.set_scalings(*[Scaling(np.zeros(1), np.ones(1))] * 2)
        return self

    def set_scalings(self, inputs: Scaling, targets: Scaling) -> None:
        """Store them as int64 bit patterns, so that casting the module to float32 keeps them."""
        table = np.array(
            [np.append(inputs.centre, targets.centre), np.append(inputs.unit, targets.unit)]
        )
        self.module_.register_buffer(
            "scalings", torch.tensor(table.view(np.int64), device=self.device)
        )

    def scalings(self) -> tuple[Scaling, Scaling]:
        """The scaling of the inputs, and that of the target."""
        centres, units = self.module_.scalings.numpy(force=True).view(float)
        return Scaling(centres[:-1], units[:-1]), Scaling(centres[-1], units[-1])

    def infer(self, x: Any, **fit_params: Any) -> Tensor:
        centres, units = self.module_.scalings.view(torch.float64)
        X = torch.as_tensor(x["X"] if isinstance(x, dict) else x).to(centres)
        standard = ((X - centres[:-1]) / units[:-1]).to(next(self.module_.parameters()).dtype)
        return self.module_(standard).reshape(len(X)).double() * units[-1] + centres[-1]

    def get_loss(
        self, y_pred: Tensor, y_true: Any, X: Any = None, training: bool = False
    ) -> Tensor:
        """The mean squared error of the standardised targets."""
        errors = (
            y_pred - torch.as_tensor(y_true).to(y_pred).view_as(y_pred)
        ) / self.module_.scalings.view(torch.float64)[1, -1]
        return (errors**2 * (X["weights"].to(errors) if isinstance(X, dict) else 1)).mean()


class FullBatchNet(ScaledNet):
    """A net whose module we train ourselves, on the whole batch.

    skorch's loop costs a millisecond an epoch, which is many times a tiny network's own cost.
    """

    @classmethod
    def around(cls, module: torch.nn.Module, device: str, **options: Any) -> Self:
        net = cls(
            module, train_split=None, callbacks="disable", verbose=0, device=device, **options
        )
        return net.initialize()

    def initialize_optimizer(self) -> Self:
        self.__dict__.pop("optimizer_", None)
        return self

    def __getattr__(self, name: str) -> Any:
        """The optimiser is made on first use, since making one imports torch's compiler."""
        if name != "optimizer_" or not vars(self).get("initialized_"):
            raise AttributeError(name)
        with self._current_init_context("optimizer"):
            return super().initialize_optimizer().optimizer_

    def record(self, losses: Array | list[float]) -> None:
        """Add an epoch to `history` for each loss."""
        epochs = enumerate(map(float, losses), len(self.history_) + 1)
        self.history_.extend({"batches": [], "epoch": n, "train_loss": loss} for n, loss in epochs)
