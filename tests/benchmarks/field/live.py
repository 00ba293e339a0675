"""Tuning with real trainings in place of emulators."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import HalvingRandomSearchCV

import sk_egonn as sk

from . import models, runners, scoring, tables
from .problems import recorded


def regrets(name, scores):
    """On the scale of the task's recording, from the best score that any run found."""
    return (np.max(scores) - np.array(scores)) / (np.max(scores) + recorded(name).typical)


def ratio(ours, theirs):
    return scoring.speed_up(
        *(np.minimum.accumulate(side, axis=1).mean(axis=0) for side in (ours, theirs))
    )


def evaluations(name, seeds):
    """Optuna's GP sampler's evaluations over ours, with 40 candidates each."""
    task, scores = getattr(models, name)(), []

    def f(point):
        scores.append(np.mean([task.evaluate(point, fold)[0] for fold in task.folds()]))
        return -scores[-1]

    for runner in (runners.product, runners.optuna_gp):
        for seed in seeds:
            runner(f, task.space, 40, seed)
    print(name, f"{ratio(*regrets(name, scores).reshape(2, len(seeds), -1)):.2f}x")


def pruning(name, seeds, seconds=15):
    """The peers' wall time over that of prune=True, the tuners' own included."""
    task, curves = getattr(models, name)(), []

    def ours(seed):
        def note(optimizer):
            if (seen := optimizer.study_.observations()).feasible.any():
                found.append((time.perf_counter() - began, seen.outcomes[seen.feasible].max()))

        options = {
            "cv": task.folds(),
            "scoring": task.scoring,
            "refit": False,
            "random_state": seed,
        }
        search = sk.EGOSearchCV(
            task.estimator,
            runners.dimensions(task.space),
            n_iter=999,
            prune=True,
            max_seconds=seconds,
            **options,
        )
        search.fit(task.X, task.y, callback=note)

    def theirs(sampler, pruned, seed):
        import optuna

        def objective(trial):
            point, scores = runners.suggest(trial, task.space), []
            for step, fold in enumerate(task.folds()):
                scores.append(task.evaluate(point, fold)[0])
                trial.report(np.mean(scores), step)
                if pruned and step < 4 and trial.should_prune():
                    raise optuna.TrialPruned
            found.append((time.perf_counter() - began, np.mean(scores)))
            return np.mean(scores)

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(
            direction="maximize", sampler=getattr(optuna.samplers, sampler)(seed=seed)
        )
        study.optimize(objective, timeout=seconds)

    typical = -recorded(name).typical
    for runner in (
        ours,
        lambda s: theirs("TPESampler", True, s),
        lambda s: theirs("GPSampler", False, s),
    ):
        for seed in seeds:
            found, began = [(0, typical)], time.perf_counter()
            runner(seed)
            curves.append(
                [
                    max(x for at, x in found if at <= mark)
                    for mark in np.linspace(0.01, 1, 100) * seconds
                ]
            )
    we, tpe, gp = regrets(name, curves).reshape(3, len(seeds), -1)
    print(name, f"pruned TPE {ratio(we, tpe):.2f}x, GP {ratio(we, gp):.2f}x")


def samples(seeds):
    """Seconds and held-out AUC of boosted trees tuned on 100,000 made-up rows."""
    from flaml import AutoML

    X, y = make_classification(
        130_000, 12, n_informative=8, n_clusters_per_class=6, flip_y=0.05, random_state=0
    )
    train, test = (X[:100_000], y[:100_000]), (X[100_000:], y[100_000:])
    model = HistGradientBoostingClassifier(
        max_iter=30, max_bins=63, early_stopping=False, random_state=0
    )
    space = {
        "learning_rate": stats.loguniform(0.01, 1),
        "max_leaf_nodes": [4, 8, 16, 32, 64, 128, 256],
        "min_samples_leaf": [2, 5, 10, 20, 50, 100, 200],
        "max_features": stats.uniform(0.2, 0.8),
    }
    for seed in seeds:
        options = {
            "param_distributions": space,
            "resource": "n_samples",
            "scoring": "roc_auc",
            "cv": 3,
            "random_state": seed,
        }
        searches = {
            "EGOSearchCV": sk.EGOSearchCV(model, **options),
            "HalvingRandomSearchCV": HalvingRandomSearchCV(model, min_resources=1000, **options),
        }
        for name, search in searches.items():
            began = time.perf_counter()
            search.fit(*train)
            took = time.perf_counter() - began
            print(f"{name}: {search.score(*test):.4f} in {took:.0f} s")
        flaml = AutoML()
        flaml.fit(
            *train,
            task="classification",
            metric="roc_auc",
            estimator_list=["lgbm"],
            time_budget=took / 2,
            n_jobs=1,
            seed=seed,
            verbose=0,
        )
        score = roc_auc_score(test[1], flaml.predict_proba(test[0])[:, 1])
        print(f"FLAML, on its own LightGBM space: {score:.4f} in {took / 2:.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["evaluations", "pruning", "samples"])
    parser.add_argument("tasks", nargs="*", help="functions of models.py")
    parser.add_argument("--seeds", type=int, nargs=2, default=[100, 103], metavar=("FROM", "TO"))
    parser.add_argument("--tables", type=Path, default=tables.RECORDINGS)
    args = parser.parse_args()
    tables.FOLDERS.append(args.tables)
    warnings.simplefilter("ignore")
    if args.part == "samples":
        samples(range(*args.seeds))
    for name in args.tasks:
        globals()[args.part](name, range(*args.seeds))


if __name__ == "__main__":
    main()
