"""Pausing a booster's training, so that the whole estimator round it can be scored.

At each pause the booster predicts as an ordinary fit of that many rounds would.
"""

import functools
import inspect
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from ..experience import libraries

Train = Callable[..., object]  # the booster's own `fit`, with its data
Pause = Callable[[int], bool]  # it is told the rounds done, and True ends the training

# With one of these the user watches, stops or continues the training, so we keep out of it.
USERS_HOOKS = (
    "eval_set",
    "eval_X",
    "X_val",
    "callbacks",
    "monitor",
    "init_model",
    "xgb_model",
)


def _train_lightgbm(booster: Any, train: Train, stages: Sequence[int], pause: Pause) -> None:
    from lightgbm.callback import EarlyStopException

    def after_round(env: Any) -> None:
        if env.iteration + 1 in stages:
            # `fit` sets these only when it ends.
            booster._Booster, booster._n_features = env.model, env.model.num_feature()
            booster.fitted_, booster._fitted_with_feature_names = True, False
            if pause(env.iteration + 1):
                raise EarlyStopException(env.iteration, [])

    train(callbacks=[after_round])


def _train_xgboost(booster: Any, train: Train, stages: Sequence[int], pause: Pause) -> None:
    from xgboost.callback import TrainingCallback

    class Callback(TrainingCallback):
        def after_iteration(self, model: Any, epoch: int, evals_log: object) -> bool:
            booster._Booster, booster.callbacks = model, None  # the training has its own list
            return epoch + 1 in stages and pause(epoch + 1)

    booster.callbacks = [Callback()]
    train()


def _train_histograms(booster: Any, train: Train, stages: Sequence[int], pause: Pause) -> None:
    """It has no callback, but a warm start grows the very trees that one long fit would."""
    for rounds in [*stages, booster.max_iter]:
        booster.set_params(max_iter=rounds, warm_start=True)
        train()
        scores = booster.validation_score_
        scores = list(scores if len(scores) else booster.train_score_)
        has_stopped = booster.do_early_stopping_ and booster._should_stop(scores)
        if has_stopped or (rounds in stages and pause(rounds)):
            return


def _train_classic(booster: Any, train: Train, stages: Sequence[int], pause: Pause) -> None:
    def monitor(round_number: int, *_: object) -> bool:
        if round_number + 1 not in stages:
            return False
        trees = booster.estimators_  # it has an empty row for each round to come
        booster.estimators_ = trees[: round_number + 1]
        try:
            return pause(round_number + 1)
        finally:
            booster.estimators_ = trees

    train(monitor=monitor)


class Library(NamedTuple):
    package: str
    rounds: str  # the parameter's name
    train: Callable[[Any, Train, Sequence[int], Pause], None]
    hook: str | None = None  # the parameter of `fit` that `train` needs


LIBRARIES = [
    Library("lightgbm", "n_estimators", _train_lightgbm, "callbacks"),
    Library("xgboost", "n_estimators", _train_xgboost),
    Library("sklearn.ensemble._hist_gradient_boosting", "max_iter", _train_histograms),
    Library("sklearn.ensemble._gb", "n_estimators", _train_classic, "monitor"),
]


def _library_of(booster: object) -> Library | None:
    return next((x for x in LIBRARIES if libraries.is_from(booster, x.package)), None)


def passes_through(wrapper: object, step: str) -> bool:
    """Whether the wrapper's fit ends with that step's, so that it can predict at a pause."""
    if isinstance(wrapper, Pipeline):
        return bool(wrapper.steps[-1][0] == step)
    return isinstance(wrapper, TransformedTargetRegressor) and step == "regressor"


def counts_rounds(booster: Any, name: str, fit_params: Collection[str]) -> bool:
    """Whether this parameter alone sets how long a booster trains, and we can pause it."""
    library = _library_of(booster)
    if library is None or name not in (names := libraries.aliases(booster, library.rounds)):
        return False
    own = booster.get_params(deep=False)
    is_overruled = any(alias in own for alias in set(names) - {name, library.rounds})
    given = {key.rpartition("__")[2] for key in fit_params}
    is_watched = own.get("callbacks") or given.intersection(USERS_HOOKS)
    is_forest = type(booster).__name__.startswith("XGBRF")  # it grows all its trees in one round
    return _takes(booster.fit, library.hook) and not (is_overruled or is_watched or is_forest)


def _takes(fit: Train, name: str | None) -> bool:
    """A subclass may leave it out."""
    parameters = inspect.signature(fit).parameters.values()
    return name is None or any(p.name == name or p.kind is p.VAR_KEYWORD for p in parameters)


def add_pauses(booster: Any, stages: Sequence[int], pause: Pause) -> None:
    """Make the next fit of this booster, or of a clone, pause after these numbers of rounds.

    The instance is changed and not wrapped, so that scorers and routing find what they expect.
    """
    kind, library = type(booster), _library_of(booster)
    copies: list[Any] = []
    assert library is not None

    def patched(copy: Any) -> Any:
        @functools.wraps(copy.fit)
        def fit(*args: object, **params: object) -> object:
            for each in copies:
                del each.fit, each.__sklearn_clone__
            library.train(copy, functools.partial(copy.fit, *args, **params), stages, pause)
            return copy

        copy.fit, copy.__sklearn_clone__ = fit, lambda: patched(kind.__sklearn_clone__(copy))
        copies.append(copy)
        return copy

    patched(booster)
