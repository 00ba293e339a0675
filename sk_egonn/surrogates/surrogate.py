"""Any regressor with a spread, behind the one interface that a search needs."""

import copy
import inspect
from collections.abc import Sequence
from typing import cast

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import clone

from .._types import Array, Blocks, Estimator, Posterior
from ..networks.data import in_passes, point_numbers, spread_sample
from ..space.domain import MAX_COMPARED
from . import capabilities as can
from .hints import Hint, Results, blocks_of, through_hints, with_hints
from .warps import Chooser, Warp, replicate_means

FIRST_FIT_ROWS = 128  # for the preliminary fit that chooses the first warp


def check_spread(estimator: Estimator) -> None:
    """Refuse a regressor without a spread before any evaluation is spent."""
    last = estimator
    while hasattr(last, "steps") and hasattr(last, "named_steps"):
        last = last.steps[-1][1]
    parameters = inspect.signature(last.predict).parameters if hasattr(last, "predict") else {}
    if not any(p.name == "return_std" or p.kind is p.VAR_KEYWORD for p in parameters.values()):
        raise _no_spread(estimator)


def _no_spread(estimator: Estimator) -> TypeError:
    return TypeError(
        f"{estimator!r} has no predict(X, return_std=True), and the search needs a spread. "
        f"Give it one with EGONNRegressor(nn_y={estimator!r})."
    )


def _hinted_once(X: Array, hints: Sequence[Hint]) -> Array:
    """A hint's last bits depend on a row's place in the batch, and replicates must stay equal."""
    if not hints:
        return X
    points = point_numbers(X)
    return with_hints(X, hints)[np.unique(points, return_index=True)[1][points]]


class Surrogate:
    """The model of one outcome. Its posterior is in warped units, as are its `targets`."""

    results: Results | None = None  # only the model of a computed objective keeps them
    least = -np.inf  # that the outcome can be

    def __init__(self, estimator: Estimator, blocks: Blocks, choose_warp: Chooser) -> None:
        self.estimator, self.blocks, self.choose_warp = estimator, blocks, choose_warp
        self.first_warp = choose_warp  # under which the model that judges the warps is trained
        self.has_posterior = isinstance(estimator, can.HasPosterior)
        self._start(np.empty((0, 0)), ())

    def _start(self, X: Array, hints: Sequence[Hint]) -> None:
        blocks, trust = self.blocks + blocks_of(hints, X), tuple(hint.weight for hint in hints)
        self.model = can.for_blocks(clone(self.estimator), blocks, trust)
        self.hints, self.is_fitted = hints, False

    def fit(
        self, X: Array, y: Array, hints: Sequence[Hint] = (), results: Results | None = None
    ) -> None:
        """The warp with the highest likelihood is chosen: under the last fit, or a normal model."""
        if len(hints) != len(self.hints):
            self._start(X, hints)
        self.X, self.y, self.hints, X = X, y, hints, _hinted_once(X, hints)

        def roughness(columns: Array) -> Array:
            judge = can.roughness_model(self.model) if self.is_fitted else None
            return judge.roughness(X, columns) if judge else columns.std(axis=0)

        if not self.is_fitted and can.roughness_model(self.model):
            rows = spread_sample(X, y, FIRST_FIT_ROWS)
            self._train(X[rows], y[rows], self.first_warp(X, y, roughness))
        self._train(X, y, self.choose_warp(X, y, roughness))

    def _train(self, X: Array, y: Array, warp: Warp) -> None:
        self.warp, self.targets = warp, warp.targets(y, replicate_means(X, y))
        self.model = self.current = can.refitted(self.model, X, self.targets)
        self.is_fitted = True

    def fantasize(self, X: Array) -> None:
        """Until the next call, take these rows as about to be observed."""
        self.current = self.model
        if len(X) and self.is_fitted and isinstance(self.model, can.Fantasizes):
            self.current = self.model.fantasize(with_hints(X, self.hints))

    def achieved(self, X: Array, losses: Array) -> Array:
        """What a new point has to beat, of the results with these features and losses."""
        return self.warp.apply(losses)

    def noise_share(self) -> float:
        """The noise's deviation against the warped values'.

        Of a model that does not say, it is what the model both misses and expects to miss in its
        own data.
        """
        for part in (can.roughness_model(self.model), self.model):
            if hasattr(part, "noise_std_"):
                return float(part.noise_std_)  # type: ignore[union-attr]
        means, stds = self.belief(self.X[-MAX_COMPARED:], noisy=True)
        missed = np.sqrt(np.mean((self.targets[-MAX_COMPARED:] - means) ** 2))
        return float(min(missed, np.median(np.nan_to_num(stds))))

    def noise_for_search(self) -> float:
        """`noise_share`, or 0 if the regressor has no model of noise: it may only fit badly."""
        models_noise = hasattr(self.model, "noise_std_") or can.roughness_model(self.estimator)
        return self.noise_share() if models_noise else 0.0

    def refitted(self, rows: Array) -> "Surrogate":
        """A copy with the same warp, trained afresh on these rows of its data alone."""
        twin = copy.copy(self)
        twin._start(self.X, self.hints)
        twin.X, twin.y = self.X[rows], self.y[rows]
        twin._train(_hinted_once(twin.X, self.hints), twin.y, self.warp)
        return twin

    def posterior(self, X: Array) -> Posterior:
        return (
            through_hints(self._posterior, X, self.hints)[0] if self.hints else self._posterior(X)
        )

    def _posterior(self, X: Array) -> Posterior:
        if self.has_posterior:
            mean, std, pull_back = cast(can.HasPosterior, self.current).posterior(X)
        else:
            (mean, std), pull_back = self._predict(X), None
        if not (std.min() > 0 and std.max() < np.inf):  # without a spread, distance stands in
            gaps = cdist(X[:, : self.X.shape[1]], self.X[-MAX_COMPARED:]).min(axis=1) + 1e-12
            std, pull_back = np.where((std > 0) & (std < np.inf), std, gaps), None
        return Posterior(mean, std, pull_back)

    def belief(self, X: Array, noisy: bool) -> Array | tuple[Array, Array]:
        """The means and the deviations of a new observation, or of the function."""
        return self._predict(with_hints(X, self.hints)) if noisy else in_passes(self.posterior, X)

    def mean(self, X: Array) -> Array:
        """The means alone, which take a fraction of the time of the deviations."""
        return np.ravel(self.model.predict(with_hints(X, self.hints))).astype(float)

    def _predict(self, X: Array) -> tuple[Array, Array]:
        try:
            mean, std = self.model.predict(X, return_std=True)
        except TypeError as error:
            raise _no_spread(self.model) if "return_std" in str(error) else error from None
        return np.ravel(mean).astype(float), np.ravel(std).astype(float)
