"""Record trainings on every task: ``python -m tests.benchmarks.experience.record ROUNDS``.

A round gives each estimator a little more time on each task, about two CPU minutes in all. So
stopping at any moment leaves the tasks evenly covered, and running again carries on.
"""

import argparse
import time
import warnings
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..field.spaces import Labels, Number
from . import trainings
from .tasks import tasks

RECORDINGS = Path(__file__).with_name("recordings")
LOSSES = ["squared", "absolute", "log", "rank"]
N_RANDOM = 10  # settings on a task, after which every other one is a variation of a good one
AT_DEFAULT = 0.2  # the chance that a setting with a default keeps it


class Plan(NamedTuple):
    space: dict
    defaults: dict  # those at the edge of a range or beyond, which draws would never meet
    seconds: float  # for a round on a task of 1000 rows
    max_rows: int = 50_000
    allowance: float = 0.2  # seconds for one training on such a task


def log(low, high):
    return Number(low, high, log=True, integer=isinstance(low, int))


SAMPLING = {"subsample": Number(0.3, 1.0), "colsample_bytree": Number(0.1, 1.0)}
FOREST = {
    "max_features": log(0.02, 1.0),
    "min_samples_leaf": log(1, 60),
    "min_samples_split": log(2, 60),
    "max_depth": log(2, 40),
    "bootstrap": Labels((True, False)),
    "max_samples": Number(0.2, 1.0),
}
FULL_TREES = {"max_features": 1.0, "max_depth": 1000, "min_samples_leaf": 1}
PLANS = {
    "lightgbm": Plan(
        {
            "learning_rate": log(0.004, 0.8),
            "num_leaves": log(2, 256),
            "max_depth": log(2, 16),
            "min_child_samples": log(1, 200),
            "reg_alpha": log(1e-3, 30.0),
            "reg_lambda": log(1e-3, 300.0),
            "colsample_bynode": Number(0.1, 1.0),
            "extra_trees": Labels((False, False, True)),
            **SAMPLING,
        },
        {"reg_alpha": 0, "reg_lambda": 0, "subsample": 1, "colsample_bytree": 1},
        0.27,
    ),
    "xgboost": Plan(
        {
            "learning_rate": log(0.004, 0.8),
            "max_depth": Number(1, 12, integer=True),
            "min_child_weight": log(0.03, 100.0),
            "gamma": log(1e-4, 20.0),
            "reg_alpha": log(1e-3, 30.0),
            "reg_lambda": log(1e-3, 300.0),
            **SAMPLING,
        },
        {"gamma": 0, "reg_alpha": 0, "subsample": 1, "colsample_bytree": 1},
        0.18,
    ),
    "hist_gradient_boosting": Plan(
        {
            "learning_rate": log(0.01, 1.0),
            "max_leaf_nodes": log(2, 128),
            "min_samples_leaf": log(1, 200),
            "l2_regularization": log(1e-3, 300.0),
            "max_features": Number(0.1, 1.0),
        },
        {"l2_regularization": 0.0, "max_features": 1.0},
        0.05,
    ),
    "random_forest": Plan(FOREST, FULL_TREES, 0.07, 20_000),
    "extra_trees": Plan(FOREST, FULL_TREES, 0.06, 20_000),
    "support_vectors": Plan(
        {
            "C": log(1e-3, 3e3),
            "gamma": log(1e-5, 10.0),
            "epsilon": log(1e-3, 1.5),
            "kernel": Labels(("rbf", "rbf", "rbf", "poly", "sigmoid", "linear")),
            "degree": Labels((2, 3, 3, 4)),
        },
        {},
        0.13,
        2000,
    ),
    "perceptron": Plan(
        {
            "width": log(4, 256),
            "layers": Labels((1, 1, 2, 3)),
            "activation": Labels(("relu", "relu", "tanh", "logistic")),
            "solver": Labels(("adam", "adam", "sgd")),
            "alpha": log(1e-6, 10.0),
            "learning_rate_init": log(1e-4, 0.3),
            "batch_size": log(32, 256),
        },
        {},
        0.17,
        2000,
    ),
}
# Most searches leave these alone, so most recordings do.
SELDOM = {
    "lightgbm": {"max_depth": -1, "colsample_bynode": 1},
    "xgboost": {"reg_alpha": 0},
    "random_forest": {"min_samples_split": 2, "max_samples": 1.0},
    "extra_trees": {"min_samples_split": 2, "max_samples": 1.0},
}


def draw(name, earlier, rng):
    """Settings at random, or some of them from the best few that this task has seen."""
    plan = PLANS[name]
    settings = {key: axis.at(rng.random()) for key, axis in plan.space.items()}
    settings |= {key: value for key, value in plan.defaults.items() if rng.random() < AT_DEFAULT}
    settings |= {key: value for key, value in SELDOM.get(name, {}).items() if rng.random() < 0.7}
    settings = {k: float(f"{v:.3g}") if isinstance(v, float) else v for k, v in settings.items()}
    n_fits = len({row["fit"] for row in earlier})
    if n_fits < N_RANDOM or n_fits % 2:
        return settings, True
    loss = "absolute" if name == "support_vectors" else "squared"
    order = sorted(earlier, key=lambda row: np.nan_to_num(row.get(loss, np.inf), nan=np.inf))
    leaders = list({row["fit"]: row for row in order}.values())[:4]
    inherited = {key: leaders[rng.integers(4)][key] for key in settings if rng.random() < 0.6}
    return settings | {
        key: type(settings[key])(value) if isinstance(settings[key], bool) else value
        for key, value in inherited.items()
    }, False


def record(name, task, earlier, n_rounds):
    """More rows for this task, until it has had the time of so many rounds."""
    plan = PLANS[name]
    if len(task.X) > plan.max_rows or name == "support_vectors":
        task = task.cut(plan.max_rows, 1000)
    size = (max(len(task.X), 500) / 1000) ** 0.5
    spent = sum({row["fit"]: row["spent"] for row in earlier}.values())
    facts = {"task": task.name, "rows": len(task.X), "columns": task.X.shape[1]}
    facts |= {"classes": task.n_classes, "target_scale": task.target_scale}
    while spent < n_rounds * plan.seconds * size / 1.3:
        fit, began = len({row["fit"] for row in earlier}), time.process_time()
        rng = np.random.default_rng([zlib.crc32(f"{name} {task.name}".encode()), fit])
        settings, is_random = draw(name, earlier, rng)
        given = dict(settings)
        if settings.get("bootstrap") is False:
            settings["max_samples"], given["max_samples"] = 1.0, None
        stages = list(getattr(trainings, name)(task, given, plan.allowance * size**1.3))
        took = time.process_time() - began
        shared = facts | {"fit": fit, "random": is_random, "spent": took} | settings
        earlier += [shared | {"length": n, "seconds": s} | losses for n, losses, s in stages]
        spent += took


def read(name, folder=RECORDINGS):
    return pd.read_csv(folder / f"{name}.csv.xz")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rounds", type=int)
    parser.add_argument("--only", nargs="+", default=list(PLANS), choices=list(PLANS))
    parser.add_argument("--folder", type=Path, default=RECORDINGS)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    args.folder.mkdir(exist_ok=True)
    all_tasks = tasks()
    for n_rounds in range(1, args.rounds + 1):
        for name in args.only:
            path, rows = args.folder / f"{name}.csv.xz", {task.name: [] for task in all_tasks}
            for row in read(name, args.folder).to_dict("records") if path.exists() else []:
                rows[row["task"]].append(row)
            for task in all_tasks:
                record(name, task, rows[task.name], n_rounds)
            table = pd.DataFrame([row for some in rows.values() for row in some])
            draft = path.with_suffix(".draft")
            table.to_csv(
                draft, index=False, float_format="%.5g", compression={"method": "xz", "preset": 1}
            )
            draft.replace(path)
            n_fits = len(table.drop_duplicates(["task", "fit"]))
            print(
                f"round {n_rounds}, {name}: {n_fits} fits, {time.process_time():.0f} s", flush=True
            )


if __name__ == "__main__":
    main()
