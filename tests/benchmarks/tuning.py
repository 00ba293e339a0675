"""Tuners on real tasks, 40 candidates each. A runner returns its candidates' mean scores."""

import argparse
import contextlib
import functools
import itertools
import warnings
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.model_selection import (
    KFold,
    RandomizedSearchCV,
    StratifiedKFold,
    _search,
    _validation,
    cross_val_score,
)

from sk_egonn import Categorical, EGOSearchCV, GABOSearchCV, Integer
from sk_egonn.tuning import fitting

from .race import spent
from .records import RESULTS, Stopwatch, append, load
from .tuning_tasks import TASKS

N_CANDIDATES = 40


def searched(kind, task, space, seed, n_iter=N_CANDIDATES, **options):
    options |= {"cv": folds(task), "scoring": task.scoring, "refit": False, "random_state": seed}
    tuner = kind(task.estimator, space, n_iter=n_iter, **options).fit(task.X, task.y)
    return list(tuner.cv_results_["mean_test_score"])


def folds(task):
    return (StratifiedKFold if is_classifier(task.estimator) else KFold)(
        3, shuffle=True, random_state=0
    )


def subspaces(task):
    return task.space if isinstance(task.space, list) else [task.space]


def ego(task, seed):
    return searched(EGOSearchCV, task, task.space, seed)


def gabo(task, seed):
    return searched(GABOSearchCV, task, task.space, seed)


def gabo_published(task, seed):
    return searched(GABOSearchCV, task, task.space, seed, brood=1)


class Draws:
    """A dimension as `RandomizedSearchCV` wants it."""

    def __init__(self, dimension):
        self.dimension = dimension

    def rvs(self, random_state):
        if isinstance(self.dimension, Categorical):
            return self.dimension.categories[random_state.randint(len(self.dimension.categories))]
        return np.asarray(self.dimension.rvs(random_state=random_state)).item()


def random(task, seed):
    spaces = [{name: Draws(d) for name, d in space.items()} for space in subspaces(task)]
    return searched(RandomizedSearchCV, task, spaces, seed)


def bayes(task, seed):
    """It has a budget a sub-space, so they share the 40 evenly."""
    from skopt import BayesSearchCV

    shares = map(len, np.array_split(range(N_CANDIDATES), len(subspaces(task))))
    return searched(BayesSearchCV, task, list(zip(subspaces(task), shares, strict=True)), seed)


def with_optuna(sampler, task, seed):
    import optuna

    def suggest(trial, name, dimension):
        if isinstance(dimension, Categorical):
            options = dimension.categories
            return options[
                trial.suggest_categorical(name, range(len(options))) if options[1:] else 0
            ]
        draw = trial.suggest_int if isinstance(dimension, Integer) else trial.suggest_float
        return draw(name, dimension.low, dimension.high, log=dimension.prior == "log-uniform")

    def objective(trial):
        space = suggest(trial, "sub-space", Categorical(range(len(subspaces(task)))))
        params = {name: suggest(trial, name, d) for name, d in subspaces(task)[space].items()}
        model = clone(task.estimator).set_params(**clone(params, safe=False))
        return cross_val_score(model, task.X, task.y, cv=folds(task), scoring=task.scoring).mean()

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        sampler=getattr(optuna.samplers, sampler)(seed=seed), direction="maximize"
    )
    study.optimize(objective, N_CANDIDATES, catch=ValueError)
    return [np.nan if trial.value is None else trial.value for trial in study.trials]


optuna_gp = functools.partial(with_optuna, "GPSampler")
optuna_tpe = functools.partial(with_optuna, "TPESampler")


def run(runner, task, seed):
    """The stopwatch pauses while scikit-learn fits and scores a candidate."""
    stopwatch = Stopwatch()

    def paused(*args, **kwargs):
        with stopwatch:
            return original(*args, **kwargs)

    original = _validation._fit_and_score
    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.object(fitting, "fit_and_score", paused))
        for module in (_validation, _search):
            patches.enter_context(mock.patch.object(module, "_fit_and_score", paused))
        scores = runner(task, seed)
    best = np.fmax.accumulate([-1e9, *scores])[1:]
    return {"seconds": round(stopwatch.seconds(), 2), "best": best.round(6).tolist()}


def score(table):
    table = table.assign(final=table.best.str[-1])
    finals = table.pivot_table("final", "problem", "runner", "mean")
    worst = table.pivot_table("final", "problem", "runner", "min")
    curves = table.groupby(["problem", "runner"]).best.apply(lambda c: np.mean(list(c), axis=0))
    needed = pd.Series(
        {key: spent(-curve, 1e-9 - finals.loc[key[0], "random"]) for key, curve in curves.items()}
    ).unstack()
    by_seed = table.pivot_table("final", ["problem", "seed"], "runner")
    summary = {
        "mean rank of the means": finals.rank(axis=1, ascending=False).mean(),
        "mean rank, seed by seed": by_seed.drop(columns="bayes", errors="ignore")
        .rank(axis=1, ascending=False)
        .mean(),
        "candidates to match random": needed.median(),
        "own CPU seconds": table.groupby("runner").seconds.mean(),
    }
    return finals, worst, needed, pd.DataFrame(summary).T


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runners", nargs="*", help="functions of this file; none to only score")
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 5], metavar=("FROM", "TO"))
    parser.add_argument("--file", default=RESULTS / "tuning.jsonl")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for make in TASKS:
        task = make()
        for seed, name in itertools.product(range(*args.seeds), args.runners):
            row = run(globals()[name], task, seed)
            append(args.file, runner=name, problem=make.__name__, seed=seed, **row)
            print(name, make.__name__, seed, row["seconds"], row["best"][-1], flush=True)
    for part in score(load(args.file)):
        print(part.to_string(float_format="{:.4g}".format), end="\n\n")


if __name__ == "__main__":
    main()
