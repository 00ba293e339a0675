"""The paper's fully connected network, or the user's own module, as a regressor."""

import copy
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data
from skorch import NeuralNetRegressor
from skorch.callbacks import Callback

from .._signals import Interrupted, stoppable
from .._sklearn import Interval, StrOptions
from .._threads import one_thread
from .._types import Array, Seed, draw_seed
from .adapter import FullBatchNet
from .data import SAMPLES_A_PASS, training_data
from .dense import ACTIVATIONS, DenseNet, Shape
from .scaling import Scaling
from .stacked_training import RULES, Job, train


class NNRegressor(RegressorMixin, BaseEstimator):
    """A fully connected network, trained on standardised inputs and targets.

    Parameters
    ----------
    hidden_layers : int, default=2
    neurons : int, default=16
        The width of every hidden layer.
    activation : {"relu", "elu", "tanh", "sigmoid"}, default="elu"
    optimizer : {"sgd", "adam", "rmsprop", "adagrad"}, default="adam"
    lr : float, default=0.01
    epochs : int, default=1000
    tol : float, default=5e-4
        Stop at this mean squared error on the standardised targets.
    batch_size : int, optional
        By default, all samples at once.
    module : torch.nn.Module or class, optional
        Your own network in place of the first three parameters: an instance, which is copied, or
        a class that needs no arguments. It maps (n_samples, n_features) to one number a sample.
    callbacks : list of skorch callbacks, optional
        These, `module` and `batch_size` each select skorch's own, slower training loop.
    device : str, default="cpu"
    random_state : int, RandomState or Generator, optional

    Attributes
    ----------
    net_ : skorch.NeuralNetRegressor
    n_epochs_ : int
        The epochs that the last training ran.
    loss_ : float
        Its last mean squared error. If that is not finite, training diverged, and the network
        keeps the weights that it began with.

    Examples
    --------
    >>> X = np.linspace(-1, 1, 30)[:, None]
    >>> NNRegressor(random_state=0).fit(X, X[:, 0] ** 2).score(X, X[:, 0] ** 2) > 0.99
    True
    """

    _parameter_constraints = {
        "hidden_layers": [Interval(Integral, 1, None, closed="left")],
        "neurons": [Interval(Integral, 1, None, closed="left")],
        "activation": [StrOptions(set(ACTIVATIONS))],
        "optimizer": [StrOptions(set(RULES))],
        "lr": [Interval(Real, 0, None, closed="neither")],
        "epochs": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "batch_size": [Interval(Integral, 1, None, closed="left"), None],
        "module": [callable, None],
        "callbacks": [list, None],
        "device": [str, torch.device],
        "random_state": ["random_state", np.random.Generator],
    }

    def __init__(
        self,
        hidden_layers: int = 2,
        neurons: int = 16,
        activation: str = "elu",
        optimizer: str = "adam",
        lr: float = 0.01,
        epochs: int = 1000,
        *,
        tol: float = 5e-4,
        batch_size: int | None = None,
        module: Any = None,
        callbacks: list[Any] | None = None,
        device: str = "cpu",
        random_state: Seed = None,
    ) -> None:
        self.hidden_layers = hidden_layers
        self.neurons = neurons
        self.activation = activation
        self.optimizer = optimizer
        self.lr = lr
        self.epochs = epochs
        self.tol = tol
        self.batch_size = batch_size
        self.module = module
        self.callbacks = callbacks
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Train from new random weights."""
        return self._fit(X, y, warm=False)

    def update(self, X: Any, y: Any) -> Self:
        """Train on this whole data set, starting from the present weights."""
        return self._fit(X, y, warm=hasattr(self, "net_"))

    def fit_variants(self, variants: Sequence[Mapping[str, Any]], X: Any, y: Any) -> list[Any]:
        """A fitted clone for each dict of parameters, or ``None`` where training diverged.

        They train as one stack, which is far faster than one by one.
        """
        models = [clone(self).set_params(**variant) for variant in variants]
        _train_together(models, X, y, warm=False)
        return [model if math.isfinite(model.loss_) else None for model in models]

    def _fit(self, X: Any, y: Any, warm: bool) -> Self:
        _train_together([self], X, y, warm)
        if not math.isfinite(self.loss_):
            warnings.warn(
                f"Training diverged with {self.optimizer} at lr={self.lr}, so the network is "
                "untrained. Lower lr.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self

    def _prepare(self, X: Any, y: Any, warm: bool) -> tuple[torch.Tensor, torch.Tensor]:
        self._validate_params()
        X, y = training_data(self, X, y, reset=not warm)
        self._inputs, self._targets = Scaling.standard(X), Scaling.standard(y)
        self._seed = draw_seed(self.random_state)
        if not warm:
            self.net_ = self._new_net()
        self.net_.module_.float()
        inputs, targets = self._inputs.apply(X), self._targets.apply(y)
        return _single(inputs, self.device), _single(targets, self.device)

    def _new_net(self) -> NeuralNetRegressor:
        if self.module is None:
            shape = Shape(self.n_features_in_, self.hidden_layers, self.neurons, self.activation)
            module: torch.nn.Module = DenseNet(shape, self._seed)
        elif isinstance(self.module, torch.nn.Module):
            module = copy.deepcopy(self.module)
        else:
            with _seeded(self._seed, self.device):
                module = self.module()
        if self.module is None and self.callbacks is None and self.batch_size is None:
            return FullBatchNet.around(module, self.device)
        net = _InterruptibleNet(
            module,
            criterion=_FlatMSE,
            optimizer=RULES[self.optimizer].stock,
            lr=self.lr,
            batch_size=self.batch_size or -1,
            iterator_train__shuffle=self.batch_size is not None,
            train_split=None,
            callbacks=[*copy.deepcopy(self.callbacks or []), _StopAt(self.tol)],
            verbose=0,
            device=self.device,
        )
        with (
            warnings.catch_warnings()
        ):  # torch's first optimiser imports sympy, which adds a filter
            return net.initialize()

    def _train_with_skorch(self, X: torch.Tensor, y: torch.Tensor) -> tuple[int, float]:
        before, size = len(self.net_.history), self.batch_size or len(y)
        # Batch normalisation cannot take one row, and after shuffling another is left each time.
        self.net_.iterator_train__drop_last = len(y) > size and len(y) % size == 1
        with stoppable(), _seeded(self._seed, self.device), torch.enable_grad():
            self.net_.partial_fit(X, y[:, None], epochs=self.epochs)
        return len(self.net_.history) - before, self.net_.history[-1, "train_loss"]

    def predict(self, X: Any) -> Array:
        """Predictions, of shape (n_samples,)."""
        check_is_fitted(self)
        X = self._inputs.apply(validate_data(self, X, dtype=np.float64, reset=False))
        with one_thread(), torch.no_grad():
            parts = torch.tensor(X, device=self.device).split(SAMPLES_A_PASS)
            outputs = torch.cat([self.net_.module_(part).flatten() for part in parts])
        return self._targets.undo(outputs.cpu().numpy())


def _single(values: Array, device: str) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float32, device=device)


def _train_together(models: Sequence[NNRegressor], X: Any, y: Any, warm: bool) -> None:
    data = [model._prepare(X, y, warm) for model in models]
    starts = [copy.deepcopy(model.net_.module_.state_dict()) for model in models]
    stacked = [model for model in models if isinstance(model.net_, FullBatchNet)]
    size = max(4 * SAMPLES_A_PASS // len(data[0][1]), 1)
    for group in (stacked[i : i + size] for i in range(0, len(stacked), size)):
        with one_thread():
            jobs = [Job(m.net_.module_, m.optimizer, m.lr, m.epochs, m.tol) for m in group]
            for model, end in zip(group, train(jobs, *data[0]), strict=True):
                model.n_epochs_, model.loss_ = end
    for model, tensors, start in zip(models, data, starts, strict=True):
        module = model.net_.module_
        if model not in stacked:
            model.n_epochs_, model.loss_ = model._train_with_skorch(*tensors)
        if not (model.loss_ < 1e6 and all(p.isfinite().all() for p in module.parameters())):
            model.loss_ = math.inf
            module.load_state_dict(start)
        module.double().eval()  # so that a prediction does not depend on its batch


@contextmanager
def _seeded(seed: int, device: str) -> Iterator[None]:
    """Dropout and shuffling draw from torch's global generators, which are restored after."""
    on_cpu = torch.device(device).type == "cpu"
    with torch.random.fork_rng(devices=[] if on_cpu else None):
        (torch.default_generator if on_cpu else torch).manual_seed(seed)
        yield


class _InterruptibleNet(NeuralNetRegressor):
    """Only a callback's KeyboardInterrupt means "stop early"."""

    def train_step(self, batch: Any, **fit_params: Any) -> Any:
        try:
            return super().train_step(batch, **fit_params)
        except KeyboardInterrupt:
            raise Interrupted from None


class _FlatMSE(torch.nn.MSELoss):
    def forward(self, input: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        return super().forward(input.view_as(target), target)


class _StopAt(Callback):
    def __init__(self, tol: float) -> None:
        self.tol = tol

    def on_epoch_end(self, net: NeuralNetRegressor, **kwargs: Any) -> None:
        if not net.history[-1, "train_loss"] > self.tol:
            raise KeyboardInterrupt  # skorch's way to stop early
