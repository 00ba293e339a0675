"""A regressor that retunes its own hyperparameters as data arrives."""

import time
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import train_test_split
from sklearn.utils.validation import check_is_fitted, validate_data
from skopt import space as skopt

from .._sklearn import HasMethods, Interval
from .._types import Array, Seed, draw_seed
from ..optimizers.bandit import BanditOptimizer
from ..optimizers.limits import Limits
from ..optimizers.loop import Loop
from ..space.reading import read_point
from ..space.space import Space
from .holdout import Holdout, configured, rmse

TABLE_1: dict[str, Any] = {
    "lr": skopt.Real(1e-4, 1e-1, prior="log-uniform"),
    "epochs": skopt.Integer(1000, 5000),
    "activation": skopt.Categorical(["relu", "elu", "tanh", "sigmoid"]),
    "optimizer": skopt.Categorical(["sgd", "adam", "rmsprop", "adagrad"]),
    "hidden_layers": skopt.Integer(1, 4),
    "neurons": skopt.Integer(4, 16),
}


class AdaptiveHPO(MetaEstimatorMixin, RegressorMixin, BaseEstimator):
    """Tune `estimator` on `fit`, and again on a schedule as `update` brings more data.

    A round of tuning minimises the RMSE on a held-out share of the data, starting from the last
    round's best. The best setting is then trained on all of it.

    Parameters
    ----------
    estimator : regressor
    search_space : dict or list of str, optional
        Dimensions by parameter name. By default `NNRegressor`'s six from Table 1 of the paper; a
        list of their names tunes those alone.
    every : int or None, default=5
        Retune on every such `update`. ``None`` never does.
    tolerance : float, optional
        Retune also when the RMSE on an update's new points, before training on them, passes this
        many standard deviations of the targets.
    n_trials : int, default=30
        The limit of a round.
    target : float, optional
        End a round early at this RMSE, in the targets' units.
    n_points : int, default=15
        Trials proposed at a time. `NNRegressor` trains them as one stack.
    narrow : bool, default=False
        From the third round on, tune only the hyperparameters that the trials so far show to
        matter, and hold the others at their best.
    optimizer : class, default=BanditOptimizer
        Any of our optimisers, or a ``functools.partial`` of one.
    validation_fraction : float, default=0.2
    random_state : int, RandomState or Generator, optional

    Attributes
    ----------
    estimator_ : regressor
    best_params_ : dict
    hp_history_ : DataFrame
        One row a fit or update: the hyperparameters in use, n_samples, n_tuned (how many were
        searched; 0 without a round), rmse, drift, and the CPU times hpo_seconds and train_seconds.

    Examples
    --------
    >>> from sklearn.svm import SVR
    >>> X = np.linspace(0, 6, 40)[:, None]
    >>> space = {"gamma": (1e-3, 1e3, "log-uniform")}
    >>> model = AdaptiveHPO(SVR(), space, every=2, n_trials=10, random_state=0)
    >>> for n in (30, 35, 40):
    ...     model = model.update(X[:n], np.sin(X[:n, 0]))
    >>> model.hp_history_["n_tuned"].tolist()
    [1, 0, 1]
    """

    _parameter_constraints = {
        "estimator": [HasMethods(["fit", "predict"])],
        "search_space": [dict, list, None],
        "every": [Interval(Integral, 1, None, closed="left"), None],
        "tolerance": [Interval(Real, 0, None, closed="left"), None],
        "n_trials": [Interval(Integral, 1, None, closed="left")],
        "target": [Interval(Real, 0, None, closed="left"), None],
        "n_points": [Interval(Integral, 1, None, closed="left")],
        "narrow": ["boolean"],
        "optimizer": [callable, None],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "random_state": ["random_state", np.random.Generator],
    }

    def __init__(
        self,
        estimator: Any,
        search_space: Any = None,
        every: int | None = 5,
        *,
        tolerance: float | None = None,
        n_trials: int = 30,
        target: float | None = None,
        n_points: int = 15,
        narrow: bool = False,
        optimizer: Any = None,
        validation_fraction: float = 0.2,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.search_space = search_space
        self.every = every
        self.tolerance = tolerance
        self.n_trials = n_trials
        self.target = target
        self.n_points = n_points
        self.narrow = narrow
        self.optimizer = optimizer
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Forget all earlier rounds, tune, and train."""
        self.recall({"fits": [], "trials": []})
        self.__dict__.pop("estimator_", None)
        return self.update(X, y)

    def update(self, X: Any, y: Any) -> Self:
        """Train on this whole data set, after a round of tuning if one is due."""
        self._validate_params()
        if not hasattr(self, "_fits"):
            self.recall({"fits": [], "trials": []})
        trained = hasattr(self, "estimator_")
        X, y = validate_data(self, X, y, y_numeric=True, reset=not trained, ensure_min_samples=2)
        seed = draw_seed(self.random_state) + len(self._fits)
        rows = [hash(tuple(row)) for row in X.tolist()]
        drift = self._drift(X, y, ~np.isin(rows, self._rows)) if trained else np.nan
        record: dict[str, Any] = {"n_samples": len(y), "n_tuned": 0, "rmse": np.nan, "drift": drift}
        began = time.process_time()
        if self._is_due(drift):
            record |= self._tune(X, y, seed)
        else:
            record["params"] = self._fits[-1]["params"]
        tuned = time.process_time()
        self.best_params_ = self._decode(record["params"])
        self.estimator_ = configured(self.estimator, self.best_params_, seed).fit(X, y)
        record["hpo_seconds"] = tuned - began if record["n_tuned"] else 0.0
        self._fits.append(record | {"train_seconds": time.process_time() - tuned})
        self._rows: list[int] = rows
        return self

    def predict(self, X: Any, **params: Any) -> Any:
        """The tuned estimator's prediction; ``return_std`` is passed on to it."""
        check_is_fitted(self, "estimator_")
        return self.estimator_.predict(validate_data(self, X, reset=False), **params)

    @property
    def hp_history_(self) -> pd.DataFrame:
        """One row a fit or update."""
        check_is_fitted(self, "_fits")
        rows = [self._decode(fit["params"]) | fit for fit in self._fits]
        return pd.DataFrame(rows).drop(columns="params")

    def memory(self) -> dict[str, Any]:
        """The tuning history as plain data, for an optimiser's storage."""
        return {"fits": self._fits, "trials": self._trials}

    def recall(self, memory: dict[str, Any]) -> None:
        """Go on from a stored tuning history."""
        self._fits: list[dict[str, Any]] = list(memory["fits"])
        self._trials: list[dict[str, Any]] = list(memory["trials"])

    def _dimensions(self) -> dict[str, Any]:
        wanted = TABLE_1 if self.search_space is None else self.search_space
        if not isinstance(wanted, dict):
            if not all(isinstance(name, str) and name in TABLE_1 for name in wanted):
                raise ValueError(f"A list for search_space takes names from {list(TABLE_1)}.")
            wanted = {name: TABLE_1[name] for name in wanted}
        if unknown := [
            name for name in wanted if name.split("__")[0] not in self.estimator.get_params()
        ]:
            raise ValueError(
                f"{type(self.estimator).__name__} has no parameters {unknown}; give a "
                "search_space with its own."
            )
        return wanted

    def _decode(self, plain: dict[str, Any]) -> dict[str, Any]:
        space = Space(self._dimensions())
        return space.named(space.from_plain([plain])[0][0])

    def _drift(self, X: Array, y: Array, new: Array) -> float:
        if not new.any() or not y.std():
            return 0.0
        return rmse(self.estimator_, X[new], y[new]) / float(y.std())

    def _is_due(self, drift: float) -> bool:
        if not self._fits or (self.tolerance is not None and drift > self.tolerance):
            return True
        return self.every is not None and len(self._fits) % self.every == 0

    def _tune(self, X: Array, y: Array, seed: int) -> dict[str, Any]:
        """One round: equation 4 of the paper."""
        dimensions = self._dimensions()
        space = Space(dimensions)
        last = self._decode(self._fits[-1]["params"]) if self._fits else {}
        names = self._names_that_matter(space) if self.narrow else space.names
        search = (self.optimizer or BanditOptimizer)(
            {name: dimensions[name] for name in names}, random_state=seed
        )
        size = min(max(round(self.validation_fraction * len(y)), 1), len(y) - 1)
        split = train_test_split(X, y, test_size=size, random_state=seed)
        if last:
            search.enqueue({name: last[name] for name in names})
        holdout = Holdout(self.estimator, split, last, seed, self.n_points)
        Loop(search.run_, holdout, Limits(self.n_trials, target=self.target or 0)).drive()
        settings, losses = holdout.settings, holdout.losses
        plain = space.to_plain(np.array([read_point(space, setting) for setting in settings]))
        if self.narrow:
            ranks = pd.Series(losses).rank(pct=True).tolist()
            self._trials += [{"params": p, "rank": r} for p, r in zip(plain, ranks, strict=True)]
        best = int(np.argmin(losses))
        return {"params": plain[best], "rmse": losses[best], "n_tuned": len(names)}

    def _names_that_matter(self, space: Space) -> list[str]:
        """Those with at least an equal share of a forest's account of the trials' ranks."""
        if sum(fit["n_tuned"] > 0 for fit in self._fits) < 2 or not self._trials:
            return space.names
        unit = space.unit(space.from_plain([trial["params"] for trial in self._trials])[0])
        forest = ExtraTreesRegressor(50, min_samples_leaf=3, random_state=0)
        forest.fit(space.features(unit), [trial["rank"] for trial in self._trials])
        shares = np.bincount(space.feature_axis, forest.feature_importances_, space.n_axes)
        return [
            n for n, share in zip(space.names, shares, strict=True) if share >= 0.99 * shares.mean()
        ]
