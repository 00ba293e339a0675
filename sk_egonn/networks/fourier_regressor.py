"""The fast default NN_y."""

import copy
import math
from numbers import Integral
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from .._sklearn import Interval
from .._threads import one_thread
from .._types import Array, Posterior, Seed
from ..space.space import MAX_FEATURES
from .data import in_passes, training_data
from .evidence import EvidenceNet
from .fourier import FourierNet
from .scaling import Scaling


class FourierNetRegressor(RegressorMixin, BaseEstimator):
    """A wide fixed sine layer with a quadratic skip, under a Bayesian output layer.

    The output layer is solved exactly. The input scales, the gains of the groups of hidden units
    and the noise are trained on the evidence, so the network retunes itself on every fit. It is a
    finite-width relative of a Matérn Gaussian process, with a cost linear in the samples.

    Parameters
    ----------
    width : int, optional
        The number of frequencies that mix all inputs. By default 128, and 256 above 2,000 samples.
    rotate : bool, default=False
        Learn a rotation of the inputs too (up to 10 of them). It suits a single valley.
    steps : int, default=6
        L-BFGS steps in an `update`; `fit` takes four times as many.
    device : str, default="cpu"
    random_state : int, optional
        Unused: the network is deterministic.

    Attributes
    ----------
    net_ : skorch.NeuralNetRegressor
    noise_std_ : float
        The part of the targets that the network does not explain, in their units.

    Examples
    --------
    >>> X = np.linspace(0, 6, 15)[:, None]
    >>> mean, std = FourierNetRegressor().fit(X, np.sin(X[:, 0])).predict([[1.5]], return_std=True)
    >>> bool(abs(mean[0] - np.sin(1.5)) < 0.01 > std[0])
    True
    """

    net_: EvidenceNet

    _parameter_constraints = {
        "width": [Interval(Integral, 1, None, closed="left"), None],
        "rotate": ["boolean"],
        "steps": [Interval(Integral, 0, None, closed="left")],
        "device": [str, torch.device],
        "random_state": ["random_state", np.random.Generator],
    }

    def __init__(
        self,
        width: int | None = None,
        *,
        rotate: bool = False,
        steps: int = 6,
        device: str = "cpu",
        random_state: Seed = None,
    ) -> None:
        self.width = width
        self.rotate = rotate
        self.steps = steps
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Train from the prior."""
        self.__dict__.pop("net_", None)
        return self.update(X, y)

    def update(self, X: Any, y: Any) -> Self:
        """Train on this whole data set, starting from the present weights."""
        warm = hasattr(self, "net_")
        if not warm:
            self._validate_params()
        X, y = training_data(self, X, y, reset=not warm)
        if X.shape[1] > MAX_FEATURES:
            raise ValueError(f"X has {X.shape[1]} columns; select at most {MAX_FEATURES}.")
        self._inputs, self._targets = Scaling.to_box(X), Scaling.standard(y)
        width = self.width or (128 if len(y) <= 2000 else 256)
        with one_thread():
            if not warm or width != self.net_.module_.width:
                module = FourierNet(X.shape[1], width, self.rotate)
                self.net_, warm = EvidenceNet.around(module, self.device), False
            steps = self.steps if warm else 4 * self.steps
            if restart := not warm or len(y) >= 1.25 * self._restarted_at:
                self._restarted_at: int = len(y)
            self.net_.fit_loop(self._inputs.apply(X), self._targets.apply(y), steps, restart)
        self._output = output = self.net_.output_
        self.noise_std_ = math.sqrt(output.amplitude * output.noise) * float(self._targets.unit)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean and, if asked, the standard deviation of a new observation, noise included."""
        check_is_fitted(self)
        mean, std = in_passes(self.posterior, validate_data(self, X, dtype=float, reset=False))
        return (mean, np.hypot(std, self.noise_std_)) if return_std else mean

    def posterior(self, X: Array) -> Posterior:
        """The belief about the noise-free function, with gradients. `X` is not checked."""
        mean, std, pull_back = self.net_.posterior(self._inputs.apply(X), self._output)
        unit, slope = self._targets.unit, self._targets.unit / self._inputs.unit
        return Posterior(self._targets.undo(mean), std * unit, lambda *d: pull_back(*d) * slope)

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each sample's error when the output layer is solved without it, and its deviation."""
        errors, variances = self._output.loo_errors, self._output.loo_variances
        unit = self._targets.unit
        return errors.numpy(force=True) * unit, np.sqrt(variances.numpy(force=True)) * unit

    def roughness(self, X: Array, targets: Array) -> Array:
        """How hard the present hidden layer finds each column of `targets`, in their units."""
        return self.net_.roughness(Scaling.to_box(X).apply(X), targets)

    def fantasize(self, X: Array) -> Self:
        """A copy that is as sure at these rows as if they had been observed."""
        sure, net = copy.copy(self), self.net_
        sure._output = self._output.fantasize(
            net.features(net.module_.tensor(self._inputs.apply(X)))
        )
        return sure

    def for_neighbourhood(self) -> Self:
        """An unfitted version for the few points around one optimum."""
        return clone(self).set_params(rotate=True, width=self.width or 64)
