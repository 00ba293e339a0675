"""The fast default NN_y."""

import copy
import math
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, RegressorMixin, clone

from .._sklearn import Interval
from .._threads import one_thread
from .._types import Array, Blocks, Kind, Posterior, Seed
from ..space.space import MAX_FEATURES
from .data import in_passes, point_numbers, training_data
from .evidence import EvidenceNet
from .fourier import FourierNet
from .gaussian import GaussianMixin
from .output_layer import OutputLayer

WIDTH, MANY_SAMPLES = 128, 2000  # twice the width gains nothing on fewer samples
RESTART_GROWTH = 1.6  # of the data, between trainings that also start afresh


class FourierNetRegressor(GaussianMixin, RegressorMixin, BaseEstimator):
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
    blocks : tuple, optional
        What the columns stand for. An optimiser sets it, so that a category is one factor.
    trust : tuple of float, default=()
        The prior weight of each hint among the `blocks`. An optimiser sets it too.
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
    _fantasy: OutputLayer | None

    _parameter_constraints = {
        "width": [Interval(Integral, 1, None, closed="left"), None],
        "rotate": ["boolean"],
        "steps": [Interval(Integral, 0, None, closed="left")],
        "blocks": [tuple, None],
        "trust": [tuple],
        "device": [str, torch.device],
        "random_state": ["random_state", np.random.Generator],
    }

    def __init__(
        self,
        width: int | None = None,
        *,
        rotate: bool = False,
        steps: int = 6,
        blocks: Blocks | None = None,
        trust: tuple[float, ...] = (),
        device: str = "cpu",
        random_state: Seed = None,
    ) -> None:
        self.width = width
        self.rotate = rotate
        self.steps = steps
        self.blocks = blocks
        self.trust = trust
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from the prior. A sample's weight counts as that many replicates."""
        self.__dict__.pop("net_", None)
        return self.update(X, y, sample_weight)

    def update(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on this whole data set, starting from the present weights."""
        warm = hasattr(self, "net_")
        if not warm:
            self._validate_params()
        X, y, weights = training_data(self, X, y, sample_weight, reset=not warm)
        if X.shape[1] > MAX_FEATURES and self.blocks is None:
            raise ValueError(f"X has {X.shape[1]} columns; select at most {MAX_FEATURES}.")
        width = self.width or (WIDTH if len(y) <= MANY_SAMPLES else 2 * WIDTH)
        with one_thread():
            if not warm or width != self.net_.module_.width:
                blocks = self.blocks or ((Kind.ORDERED, 1),) * X.shape[1]
                zoom = self.rotate or self.blocks is None
                module = FourierNet(blocks, width, self.rotate, zoom, self.trust)
                self.net_, warm = EvidenceNet.around(module, self.device), False
            if restart := not warm or len(y) >= RESTART_GROWTH * self._restarted_at:
                self._restarted_at: int = len(y)
            self.net_.fit_loop(X, y, self.steps if warm else 4 * self.steps, weights, restart)
        self._places, self._fantasy = point_numbers(self.net_.scalings()[0].apply(X)), None
        return self

    @property
    def noise_std_(self) -> float:
        output = self.net_.output_
        return math.sqrt(output.amplitude * output.noise) * float(self.net_.scalings()[1].unit)

    def _mean(self, X: Array) -> Array:
        return in_passes(self.posterior_mean, X)[0]

    def _mean_and_std(self, X: Array) -> tuple[Array, Array]:
        mean, std = in_passes(self.posterior, X)
        return mean, np.hypot(std, self.noise_std_)

    def _covariance(self, X: Array) -> Array:
        F, output = self._features(X), self.net_.output_
        shared = (output.times_covariance(F) @ F.T).numpy(force=True) * output.amplitude
        unit = self.net_.scalings()[1].unit
        return (shared + shared.T) / 2 * unit**2 + self.noise_std_**2 * np.eye(len(X))

    def _features(self, X: Array) -> torch.Tensor:
        return self.net_.features(self.net_.module_.tensor(self.net_.scalings()[0].apply(X)))

    def posterior(self, X: Array) -> Posterior:
        """The posterior of the noise-free function, with gradients. `X` is not checked."""
        output = self._fantasy or self.net_.output_
        return self._in_own_units(partial(self.net_.posterior, output=output), X)

    def posterior_mean(self, X: Array) -> Posterior:
        """The same with a spread of zero, which is quicker."""
        return self._in_own_units(self.net_.mean, X)

    def _in_own_units(self, belief: Callable[[Array], Posterior], X: Array) -> Posterior:
        (inputs, targets), trust = self.net_.scalings(), self.net_.module_.trust.numpy(force=True)
        X = inputs.apply(X)
        mean, std, inner = belief(X)

        def pull_back(d_mean: Array, d_std: Array) -> Array:
            gradient = inner(d_mean, d_std) + d_mean[:, None] * trust  # type: ignore[misc]
            return gradient * (targets.unit / inputs.unit)

        return Posterior(targets.undo(mean + X @ trust), std * targets.unit, pull_back)

    def leave_one_out(self) -> tuple[Array, Array]:
        """The error at each sample's point when the output layer is solved without that point,
        and its deviation."""
        output, unit = self.net_.output_, self.net_.scalings()[1].unit
        errors, variances = (
            part.numpy(force=True)[self._places]
            for part in (output.loo_errors, output.loo_variances)
        )
        return errors * unit, np.sqrt(variances) * unit

    def roughness(self, X: Array, targets: Array) -> Array:
        """How hard the present hidden layer finds each column of `targets`, in their units."""
        return self.net_.roughness(X, targets)

    def fantasize(self, X: Array) -> Self:
        """A copy with the variance that it would have if these rows had been observed."""
        sure = copy.copy(self)
        sure._fantasy = self.net_.output_.fantasize(self._features(X))
        return sure

    def for_neighbourhood(self) -> Self:
        """An unfitted version for the few points around one optimum."""
        return clone(self).set_params(rotate=True, width=self.width or 64)

    def for_blocks(self, blocks: Blocks, trust: tuple[float, ...] = ()) -> Self:
        """An unfitted version that knows what its columns stand for, and each hint's weight."""
        return clone(self).set_params(blocks=blocks, trust=trust)
