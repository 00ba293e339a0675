"""A tuner that is given no space, against peers with hand-written ones, by loss on test rows.

Every clock reads the CPU seconds of one thread, the tuners' own work included. Each side's best
settings so far are refitted afterwards, off the clock. Each seed splits the rows anew.
"""

import argparse
import itertools
import time
import warnings
from functools import cache, partial
from unittest import mock

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.base import clone, is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import get_scorer, log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import sk_egonn as sk

from ..records import RESULTS, append, load
from . import models, runners
from .spaces import Number

# None of these is among the recordings behind `Experience`: package, item, target, columns to drop.
DATA = {
    "concrete": ("modeldata", "concrete", "compressive_strength", []),
    "ames": ("modeldata", "ames", "Sale_Price", []),
    "diamonds": ("ggplot2", "diamonds", "price", []),
    "hotels": ("modeldata", "hotel_rates", "avg_price_per_room", ["arrival_date"]),
    "churn": ("modeldata", "mlc_churn", "churn", []),
    "credit": ("modeldata", "credit_data", "Status", []),
    "email": ("openintro", "email", "spam", ["time"]),
    "jobs": ("modeldata", "hpc_data", "class", []),
    "flights": (
        "nycflights13",
        "flights",
        "arr_delay",
        ["arr_time", "air_time", "time_hour", "tailnum", "dep_delay", "dep_time"],
    ),
}
PRICES = ("ames", "diamonds", "hotels")  # their logarithm is predicted
LEAST_DEVIATION = 0.2  # of a column; it drops the dummies of rare categories
MARKS = 2.0 ** np.arange(-2, 8.5, 0.5)  # the seconds at which the best settings are tested
SUPPORT_VECTORS = {"svc__C": Number(1e-3, 1e3, True), "svc__gamma": Number(1e-5, 1.0, True)}


def forest(kind):
    kinds = {"Classifier": RandomForestClassifier, "Regressor": RandomForestRegressor}
    return kinds[kind](random_state=0)


def svc(kind):
    return make_pipeline(StandardScaler(), SVC())


# Each family's estimator, its peers' space, and their first point: the defaults, moved into it.
FAMILIES = {
    "lightgbm": (models.lightgbm, models.LIGHTGBM, [100, 0.1, 31, 20, 1.0, 1.0, 1e-4, 1e-4]),
    "xgboost": (models.xgboost, models.XGBOOST, [100, 0.3, 6, 1.0, 1.0, 1.0, 1e-5, 1.0]),
    "forest": (forest, models.FOREST, [100, 0.25, 1, 30, True]),
    "svc": (svc, SUPPORT_VECTORS, [1.0, 0.05]),
}
# The data sets and training rows of each race.
RACES = {
    "lightgbm": ("lightgbm", list(DATA)[:8], 2500),
    "xgboost": ("xgboost", ["concrete", "diamonds", "churn", "credit"], 2500),
    "forest": ("forest", ["churn", "credit", "jobs"], 1000),
    "svc": ("svc", ["churn", "credit", "email"], 1500),
    "large": ("lightgbm", ["flights"], 100_000),
}


@cache
def rows_of(name):
    package, item, target, drop = DATA[name]
    X, y = models.r_data(package, item, target, 150_000, drop)
    return X[:, X.std(axis=0) > LEAST_DEVIATION], np.log(y) if name in PRICES else y


class Contest:
    """One estimator on one split of one data set."""

    def __init__(self, race, name, seed):
        family, _, n_rows = RACES[race]
        make, space, first = FAMILIES[family]
        X, y = rows_of(name)
        has_classes = y.dtype.kind == "i"
        X, self.X_test, y, self.y_test = train_test_split(
            X,
            y,
            train_size=min(n_rows, int(0.6 * len(y)) if len(y) < 1e5 else n_rows),
            stratify=y if has_classes else None,
            random_state=seed,
        )
        scoring = "neg_log_loss" if has_classes else "neg_root_mean_squared_error"
        estimator = make("Classifier" if has_classes else "Regressor")
        self.task = models.Task(estimator, space, X, y, "roc_auc" if family == "svc" else scoring)
        self.first, self.seed = dict(zip(space, first, strict=True)), seed

    def loss(self, params):
        """On the test rows: the log loss, the root mean squared error, or one minus the AUC."""
        task = self.task
        model = clone(task.estimator).set_params(**params).fit(task.X, task.y)
        score = get_scorer(task.scoring)(model, self.X_test, self.y_test)
        return 1 - score if task.scoring == "roc_auc" else -score


# A runner returns each new best as (its time, a function that gives its loss on the test rows).


def product(contest, seconds, **options):
    task, found, began = contest.task, {}, time.process_time()

    def note(optimizer):
        if optimizer.study_.observations().feasible.any():
            best = optimizer.best_params_
            found.setdefault(repr(best), (time.process_time() - began, partial(contest.loss, best)))

    options |= {"cv": task.folds(), "scoring": task.scoring, "random_state": contest.seed}
    search = sk.EGOSearchCV(task.estimator, max_seconds=seconds, refit=False, **options)
    search.fit(task.X, task.y, callback=note)
    return list(found.values())


pruning_product = partial(product, prune=True)


def pruned_tpe(contest, seconds):
    import optuna

    task, found, began = contest.task, {}, time.process_time()

    def objective(trial):
        point, scores = runners.suggest(trial, task.space), []
        for step, fold in enumerate(folds):
            scores.append(task.evaluate(point, fold)[0])
            trial.report(np.mean(scores), step)
            if step < len(folds) - 1 and trial.should_prune():
                raise optuna.TrialPruned
        if np.mean(scores) > max(found, default=-np.inf):
            found[np.mean(scores)] = time.process_time() - began, partial(contest.loss, point)
        return np.mean(scores)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    folds, sampler = task.folds(), optuna.samplers.TPESampler(seed=contest.seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial(contest.first)
    while time.process_time() - began < seconds:
        study.optimize(objective, 1)
    return list(found.values())


def flaml(contest, seconds):
    """On its own LightGBM space, and with its own choice between folds and a holdout."""
    from flaml import AutoML
    from flaml.automl.model import LGBMEstimator

    task, has_classes = contest.task, is_classifier(contest.task.estimator)
    kind = "classification" if has_classes else "regression"

    def loss(config):
        config = {name: x for name, x in config.items() if name != "FLAML_sample_size"}
        model = LGBMEstimator(kind, n_jobs=1, **config)
        model.fit(task.X, task.y)
        if has_classes:
            return log_loss(contest.y_test, model.predict_proba(contest.X_test))
        return root_mean_squared_error(contest.y_test, model.predict(contest.X_test))

    search = AutoML(estimator_list=["lgbm"], retrain_full=False, n_jobs=1, verbose=0)
    metric = "log_loss" if has_classes else "rmse"
    search.fit(task.X, task.y, task=kind, metric=metric, time_budget=seconds, seed=contest.seed)
    return [(at, partial(loss, config)) for _, config, at in search.config_history.values()]


def run(runner, contest, seconds):
    """The loss at each mark, as a share of the untuned estimator's, which stands until a result."""
    with mock.patch.multiple(time, time=time.process_time, monotonic=time.process_time):
        found = runner(contest, seconds)
    untuned = contest.loss({})
    losses = [(0, lambda: untuned), *((at, cache(loss)) for at, loss in found)]
    latest = [[loss for at, loss in losses if at <= mark][-1] for mark in MARKS[seconds >= MARKS]]
    return [round(loss() / untuned, 4) for loss in latest]


def seconds_to_reach(curve, level):
    """The first mark from which the curve stays at or below the level."""
    stays = np.maximum.accumulate(curve[::-1])[::-1] <= level
    return MARKS[stays.argmax()] if stays.any() else np.nan


def score(table, name, peer):
    """Curves are geometric means over the seeds, and in the last row over the data sets too."""
    both = table.pivot(index=["problem", "seed"], columns="runner", values="losses")
    both, rows = both[[name, peer]].dropna(), {}
    for label, runs in [*both.groupby("problem"), ("all", both)]:
        ours, theirs = (gmean(list(runs[side])) for side in (name, peer))
        budget = MARKS[len(theirs) - 1]
        rows[label] = {
            "runs": len(runs),
            "their seconds": budget,
            "their loss": theirs[-1],
            "their worst": runs[peer].str[-1].max(),
            "our seconds": MARKS[len(ours) - 1],
            "our loss": ours[-1],
            "our worst": runs[name].str[-1].max(),
            "we match at": seconds_to_reach(ours, theirs[-1]),
            "they did at": seconds_to_reach(theirs, theirs[-1]),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verb", choices=["run", "score"])
    parser.add_argument("runners", nargs="+", help="score takes the first against the others")
    parser.add_argument("--race", choices=RACES, default="lightgbm")
    parser.add_argument("--only", nargs="+", help="data sets")
    parser.add_argument("--seconds", type=float, default=16, help="a power of two")
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 2], metavar=("FROM", "TO"))
    parser.add_argument("--file", default=RESULTS / "unprompted.jsonl")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.verb == "run":
        names = args.only or RACES[args.race][1]
        for runner in args.runners:  # imports are not to be timed
            globals()[runner](Contest("lightgbm", "concrete", 0), 1)
        for seed, name, runner in itertools.product(range(*args.seeds), names, args.runners):
            losses = run(globals()[runner], Contest(args.race, name, seed), args.seconds)
            append(
                args.file, runner=runner, problem=f"{args.race} {name}", seed=seed, losses=losses
            )
        return
    table = load(args.file)
    for peer in args.runners[1:]:
        scores = score(table[table.problem.str.startswith(args.race)], args.runners[0], peer)
        print(f"\nAgainst {peer}\n{scores.to_string(float_format='{:.3g}'.format, na_rep='')}")


if __name__ == "__main__":
    main()
