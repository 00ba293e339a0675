"""What a regressor may offer beyond `fit` and `predict`. Each is optional."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self, runtime_checkable

from sklearn.base import clone

from .._types import Array, Blocks, Estimator, Json, Posterior


@runtime_checkable
class Updates(Protocol):
    def update(self, X: Array, y: Array) -> Self:
        """Refit on this whole data set, starting from what was learned last time."""


@runtime_checkable
class HasPosterior(Protocol):
    def posterior(self, X: Array) -> Posterior:
        """The posterior of the noise-free function, with gradients if it has them."""


@runtime_checkable
class LeavesOneOut(HasPosterior, Protocol):
    def leave_one_out(self) -> tuple[Array, Array]:
        """Each training sample's out-of-sample error, and the deviation expected of it."""


@runtime_checkable
class Fantasizes(Protocol):
    def fantasize(self, X: Array) -> Self:
        """A copy with the variance that it would have if these rows had been observed."""


@runtime_checkable
class HasRoughness(Protocol):
    def roughness(self, X: Array, targets: Array) -> Array:
        """How poorly the fitted model explains each column of `targets`, in their units."""


@runtime_checkable
class HasMeanModel(Protocol):
    def mean_model(self) -> Estimator:
        """The part that predicts the mean: fitted, if the whole is."""


@runtime_checkable
class Zooms(Protocol):
    def for_neighbourhood(self) -> Self:
        """An unfitted version for the few points around one optimum."""


@runtime_checkable
class ReadsBlocks(Protocol):
    def for_blocks(self, blocks: Blocks, trust: tuple[float, ...] = ()) -> Self:
        """An unfitted version that knows what its columns stand for, and each hint's weight."""


@runtime_checkable
class HasCovariance(Protocol):
    def sample_y(self, X: Array) -> Array:
        """A regressor with this also has ``predict(X, return_cov=True)``."""


@runtime_checkable
class FitsVariants(Protocol):
    def fit_variants(self, variants: Sequence[Mapping[str, Any]], X: Array, y: Array) -> list[Any]:
        """A fitted clone for each dict of parameters, or None where training diverged."""


@runtime_checkable
class Remembers(Protocol):
    def memory(self) -> Json:
        """Plain data that a refit cannot rebuild, for an optimiser's storage."""

    def recall(self, memory: Json) -> None:
        """Take that data back, before the next `update`."""


def params_named(estimator: Estimator, name: str) -> Json:
    """The parameters with this name, at any depth."""
    return {k: value for k, value in estimator.get_params().items() if k.split("__")[-1] == name}


def seeded_clone(estimator: Estimator, seed: int) -> Estimator:
    """A clone in which no `random_state` is left to the global generator."""
    unseeded = [k for k, value in params_named(estimator, "random_state").items() if value is None]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed))


def refitted(model: Estimator, X: Array, y: Array, **weights: Array) -> Estimator:
    return (model.update if isinstance(model, Updates) else clone(model).fit)(X, y, **weights)


def roughness_model(model: Estimator) -> HasRoughness | None:
    part = model.mean_model() if isinstance(model, HasMeanModel) else model
    return part if isinstance(part, HasRoughness) else None


def for_blocks(estimator: Estimator, blocks: Blocks, trust: tuple[float, ...] = ()) -> Estimator:
    return estimator.for_blocks(blocks, trust) if isinstance(estimator, ReadsBlocks) else estimator


def zoomed(estimator: Estimator) -> Estimator:
    return estimator.for_neighbourhood() if isinstance(estimator, Zooms) else clone(estimator)


def memory_of(parts: Mapping[str, Estimator]) -> Json:
    return {name: part.memory() for name, part in parts.items() if isinstance(part, Remembers)}


def with_memory(part: Estimator, memory: Json | None) -> Estimator:
    if memory and isinstance(part, Remembers):
        part.recall(memory)
    return part
