"""The paper's fully connected network, or the user's own module, as a regressor."""

import copy
import math
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from .._sklearn import Interval, StrOptions
from .._threads import one_thread
from .._types import Array, Seed, draw_seed
from ..space.space import MAX_FEATURES
from .adapter import FullBatchNet, ScaledNet
from .data import SAMPLES_A_PASS, counted, spread_sample, training_data
from .dense import ACTIVATIONS, DenseNet, Shape
from .evidence import MAX_DUAL_SAMPLES
from .fourier_regressor import FourierNetRegressor
from .scaling import Scaling
from .skorch_loop import LoopNet, seeded
from .stacked_training import RULES, Job, train

SKORCH_PREFIXES = ("module__", "optimizer__", "callbacks__")
DIVERGED = 1e6  # a mean squared error of standardised targets; predicting their mean gives 1


class NNRegressor(RegressorMixin, BaseEstimator):
    """A fully connected network, trained on standardised inputs and targets.

    Parameters
    ----------
    hidden_layers : int, default=2
    neurons : int, default=16
        The width of every hidden layer.
    activation : {"relu", "elu", "tanh", "sigmoid"}, default="elu"
    optimizer : {"sgd", "adam", "rmsprop", "adagrad"} or torch optimiser class, default="adam"
    lr : float, default=0.01
    epochs : int, default=1000
    tol : float, default=5e-4
        Stop at this mean squared error on the standardised targets.
    alpha : float, default=20
        The precision of a Gaussian prior on the built-in network's weights. The weight decay is
        ``alpha`` times the variance of the noise, which is estimated, over the number of samples.
        So it regularises on noisy data and vanishes on exact data. The paper's network has 0.
    batch_size : int, optional
        By default, all samples at once.
    module : torch.nn.Module or class, optional
        Your own network in place of the first three parameters: an instance, which is copied, or
        a class. It maps (n_samples, n_features) to one number a sample.
    callbacks : list of skorch callbacks, optional
        A fifth of the samples is held out if one of them watches a validation score.
    device : str, default="cpu"
    random_state : int, RandomState or Generator, optional
    **skorch_params
        ``module__*``, ``optimizer__*`` and ``callbacks__*``, as in skorch. These, `module`,
        `callbacks` and `batch_size` each select skorch's own, slower training loop.

    Attributes
    ----------
    net_ : skorch.NeuralNetRegressor
        It takes and gives data in your units.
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
        "optimizer": [StrOptions(set(RULES)), type],
        "alpha": [Interval(Real, 0, None, closed="left")],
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
        optimizer: str | type = "adam",
        lr: float = 0.01,
        epochs: int = 1000,
        *,
        tol: float = 5e-4,
        alpha: float = 20.0,
        batch_size: int | None = None,
        module: Any = None,
        callbacks: list[Any] | None = None,
        device: str = "cpu",
        random_state: Seed = None,
        **skorch_params: Any,
    ) -> None:
        self.hidden_layers = hidden_layers
        self.neurons = neurons
        self.activation = activation
        self.optimizer = optimizer
        self.lr = lr
        self.epochs = epochs
        self.tol = tol
        self.alpha = alpha
        self.batch_size = batch_size
        self.module = module
        self.callbacks = callbacks
        self.device = device
        self.random_state = random_state
        self.__dict__.update(skorch_params)

    def _skorch_params(self, prefix: str | tuple[str, ...] = "") -> dict[str, Any]:
        own = self._parameter_constraints
        return {
            name: value
            for name, value in vars(self).items()
            if name.startswith(prefix) and name not in own and "_" not in (name[0], name[-1])
        }

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, with those of skorch that have been set."""
        return super().get_params(deep) | self._skorch_params()

    def set_params(self, **params: Any) -> Self:
        """Any ``module__*``, ``optimizer__*`` or ``callbacks__*`` may be set too."""
        self.__dict__.update(
            {k: params.pop(k) for k in list(params) if k.startswith(SKORCH_PREFIXES)}
        )
        return super().set_params(**params)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from new random weights."""
        return self._fit(X, y, sample_weight, warm=False)

    def update(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on this whole data set, starting from the present weights."""
        return self._fit(X, y, sample_weight, warm=hasattr(self, "net_"))

    def fit_variants(self, variants: Sequence[Mapping[str, Any]], X: Any, y: Any) -> list[Any]:
        """A fitted clone for each dict of parameters, or ``None`` where training diverged.

        They train as one stack, which is far faster than one by one.
        """
        models = [clone(self).set_params(**variant) for variant in variants]
        self._train_together(models, X, y, None, warm=False)
        return [model if math.isfinite(model.loss_) else None for model in models]

    def _fit(self, X: Any, y: Any, weights: Any, warm: bool) -> Self:
        self._train_together([self], X, y, weights, warm)
        if not math.isfinite(self.loss_):
            warnings.warn(
                f"Training diverged with {self.optimizer} at lr={self.lr}, so the network is "
                "untrained. Lower lr.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self

    def _prepare(self, X: Any, y: Any, weights: Any, warm: bool) -> tuple[Array, Array, Array]:
        self._validate_params()
        if unknown := sorted(self._skorch_params().keys() - self._skorch_params(SKORCH_PREFIXES)):
            raise TypeError(f"NNRegressor has no parameters {unknown}; check their spelling.")
        data = training_data(self, X, y, weights, reset=not warm)
        self._seed = draw_seed(self.random_state)
        if not warm:
            self.net_ = self._new_net()
        X, y, weights = counted(*data) if isinstance(self.net_, FullBatchNet) else data
        self.net_.set_scalings(Scaling.standard(X), Scaling.standard(y))
        self.net_.module_.float()
        return X, y, weights / weights.mean()

    def _new_module(self) -> torch.nn.Module:
        arguments = {
            k.removeprefix("module__"): x for k, x in self._skorch_params("module__").items()
        }
        if self.module is None:
            shape = Shape(self.n_features_in_, self.hidden_layers, self.neurons, self.activation)
            if unknown := arguments.keys() - set(Shape._fields[1:]):
                raise ValueError(
                    f"The built-in network has no {sorted(unknown)}; give your own as module=."
                )
            return DenseNet(shape._replace(**arguments), self._seed)
        is_instance = isinstance(self.module, torch.nn.Module)
        if is_instance and not arguments:
            return copy.deepcopy(self.module)
        with seeded(self._seed, self.device):
            return (type(self.module) if is_instance else self.module)(**arguments)

    def _new_net(self) -> ScaledNet:
        module, params = self._new_module(), self._skorch_params(("optimizer__", "callbacks__"))
        is_named = isinstance(self.optimizer, str)
        shared = {
            "optimizer": RULES[str(self.optimizer)].stock if is_named else self.optimizer,
            "lr": self.lr,
            "max_epochs": self.epochs,
        }
        if is_named and not params and self.module is self.callbacks is self.batch_size is None:
            return FullBatchNet.around(module, self.device, batch_size=-1, **shared)
        return LoopNet.around(
            module,
            self.callbacks or [],
            self.tol,
            self.batch_size,
            self._seed,
            device=self.device,
            **shared,
            **params,
        )

    @staticmethod
    def _train_together(
        models: Sequence["NNRegressor"], X: Any, y: Any, weights: Any, warm: bool
    ) -> None:
        data = [model._prepare(X, y, weights, warm) for model in models]
        starts = [(copy.deepcopy(m.net_.module_.state_dict()), len(m.net_.history)) for m in models]
        alphas = np.array([model.alpha * (model.module is None) for model in models], dtype=float)
        decays = alphas * (_noise_share(*data[0]) / len(data[0][1]) if alphas.any() else 0)
        stacked = [k for k, model in enumerate(models) if isinstance(model.net_, FullBatchNet)]
        size = max(4 * SAMPLES_A_PASS // len(data[0][1]), 1)
        for group in (stacked[i : i + size] for i in range(0, len(stacked), size)):
            _train_stack([models[k] for k in group], decays[group], *data[group[0]])
        for model, arrays, decay, (start, before) in zip(models, data, decays, starts, strict=True):
            net, module = model.net_, model.net_.module_
            if isinstance(net, LoopNet):
                net.train_on(*arrays, decay, model._seed)
            model.n_epochs_, model.loss_ = len(net.history) - before, net.history[-1]["train_loss"]
            if not (
                model.loss_ < DIVERGED and all(p.isfinite().all() for p in module.parameters())
            ):
                model.loss_ = math.inf
                module.load_state_dict(start)
            module.double().eval()  # so that a prediction does not depend on its batch

    def predict(self, X: Any) -> Array:
        """Predictions, of shape (n_samples,)."""
        check_is_fitted(self)
        X = torch.tensor(validate_data(self, X, dtype=np.float64, order="C", reset=False))
        self.net_.module_.eval()
        with one_thread(), torch.no_grad():
            return (
                torch.cat([self.net_.infer(part) for part in X.split(SAMPLES_A_PASS)]).cpu().numpy()
            )


def _noise_share(X: Array, y: Array, weights: Array) -> float:
    """The share of the targets' variance that the default network takes for noise."""
    rows = spread_sample(X, y, MAX_DUAL_SAMPLES)
    X, y = X[rows, :MAX_FEATURES], Scaling.standard(y).apply(y[rows])
    return min(FourierNetRegressor(width=32).fit(X, y, weights[rows]).noise_std_ ** 2, 1)


def _train_stack(
    models: Sequence[NNRegressor], decays: Array, X: Array, y: Array, weights: Array
) -> None:
    inputs, targets = models[0].net_.scalings()
    arrays = inputs.apply(X), targets.apply(y), weights / len(y)
    jobs = [
        Job(m.net_.module_, str(m.optimizer), m.lr, m.epochs, m.tol, decay)
        for m, decay in zip(models, decays, strict=True)
    ]
    with one_thread():
        for model, losses in zip(models, train(jobs, *arrays), strict=True):
            model.net_.record(losses)
