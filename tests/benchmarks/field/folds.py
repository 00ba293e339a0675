"""Tuners raced on training seconds. A stand-in estimator replays a task's scores and fit times.

A runner gets (estimator, space, seed), tries the estimator's own settings first, and tunes until
`Spent` stops it. A run's curve is the true regret of the best candidate that has all five folds, at
each hundredth of the budget. No side is told the kind of estimator, so none has experience.
"""

import contextlib
import time
from dataclasses import dataclass, field

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import KFold

from . import models, runners, tuned
from .problems import forest, tuning
from .spaces import Number
from .tables import read

X, Y = np.arange(10.0)[:, None], np.arange(10.0)


class Spent(BaseException):
    """The budget of training seconds is used up."""


class Problem:
    def __init__(self, table, task):
        plain = {name: name.replace("__", "_") for name in task.space}
        table = table.rename(columns=plain)
        self.space = {plain[k]: axis for k, axis in task.space.items()}
        own = tuned.defaults(task.estimator, task.space)
        self.defaults = {plain[name]: value for name, value in own.items()}
        self.landscape = tuning(table, self.space)
        self.log_seconds = forest(self.space, table[list(self.space)], np.log(table["seconds"]))[1]
        scores = table.filter(regex=r"^score\d")
        good = scores.mean(axis=1) >= scores.mean(axis=1).quantile(0.75)
        self.offsets = (scores[good].mean() - scores[good].mean().mean()).to_numpy()
        self.typical_fit = table["seconds"][good].median()
        self.budget = 40 * 5 * self.typical_fit


@dataclass
class Account:
    problem: Problem
    rng: np.random.Generator
    spent: float = 0.0
    inside: float = 0.0
    candidates: dict = field(default_factory=dict)
    finished: list = field(default_factory=list)  # (seconds spent, mean score, true loss)

    def candidate(self, params):
        key, p, began = repr(sorted(params.items())), self.problem, time.process_time()
        if key not in self.candidates:
            for name, axis in p.space.items():
                if not (
                    axis.low <= params[name] <= axis.high
                    if isinstance(axis, Number)
                    else params[name] in axis.values
                ):
                    raise ValueError(f"{name}={params[name]!r} is outside the recorded space")
            loss = p.landscape.truth([params])[0]
            scores = p.offsets - loss + p.landscape.noise * np.sqrt(5) * self.rng.standard_normal(5)
            self.candidates[key] = np.exp(p.log_seconds([params])[0]), scores, loss, set()
        self.inside += time.process_time() - began
        return self.candidates[key]


class Replay(RegressorMixin, BaseEstimator):
    """Sleeps 10 ms for a typical fit, so that a tuner can time it. It needs X, Y and KFold(5)."""

    account: Account

    def __init__(self, **params):
        vars(self).update(params)

    def get_params(self, deep=True):
        return {name: getattr(self, name) for name in self.account.problem.space}

    def fit(self, X, y):
        seconds = self.account.candidate(self.get_params())[0]
        self.account.spent += seconds
        if self.account.spent > self.account.problem.budget:
            raise Spent
        time.sleep(0.01 * seconds / self.account.problem.typical_fit)
        self.fitted_ = True
        return self

    def score(self, X, y):
        _, scores, loss, seen = self.account.candidate(self.get_params())
        seen.add(fold := int(X[0, 0]) // 2)
        if len(seen) == 5:
            self.account.finished.append((self.account.spent, scores.mean(), loss))
        return scores[fold]


def run(runner, problem, seed):
    account = Replay.account = Account(problem, np.random.default_rng([seed, 1]))
    began, scale = time.process_time(), problem.landscape.typical - problem.landscape.best
    with contextlib.suppress(Spent):
        runner(Replay(**problem.defaults), problem.space, seed)
    regrets = []
    for mark in np.linspace(0.01, 1, 100) * problem.budget:
        done = [(score, loss) for spent, score, loss in account.finished if spent <= mark]
        regrets.append(
            round(float((max(done)[1] - problem.landscape.best) / scale), 5) if done else 1.0
        )
    return regrets, time.process_time() - began - account.inside


NAMES = ["lgbm_concrete", "xgb_churn", "svc_cells", "mlp_digits", "forest_ames"]
PROBLEMS = {name: lambda name=name: Problem(read(name), getattr(models, name)()) for name in NAMES}


def product(estimator, space, seed, **options):
    import sk_egonn as sk

    sk.EGOSearchCV(
        estimator,
        runners.dimensions(space),
        n_iter=400,
        cv=KFold(5),
        refit=False,
        random_state=seed,
        **options,
    ).fit(X, Y)


def pruning_product(estimator, space, seed):
    product(estimator, space, seed, prune=True)


def _optuna(sampler, pruned, estimator, space, seed):
    import optuna

    def objective(trial):
        model, scores = estimator.set_params(**runners.suggest(trial, space)), []
        for step, (train, test) in enumerate(KFold(5).split(X)):
            scores.append(model.fit(X[train], Y[train]).score(X[test], Y[test]))
            trial.report(np.mean(scores), step)
            if pruned and step < 4 and trial.should_prune():
                raise optuna.TrialPruned
        return np.mean(scores)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = getattr(optuna.samplers, sampler)(seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial(estimator.get_params())
    study.optimize(objective, 400)


def optuna_gp(estimator, space, seed):
    _optuna("GPSampler", False, estimator, space, seed)


def optuna_tpe(estimator, space, seed):
    _optuna("TPESampler", False, estimator, space, seed)


def pruned_tpe(estimator, space, seed):
    """Optuna's default sampler with its default pruner, a fold a step."""
    _optuna("TPESampler", True, estimator, space, seed)
