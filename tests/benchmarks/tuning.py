"""The tuners' own computing time on real tasks, with 40 candidates each.

Our two tuners both start from the estimator's own settings, so their scores are compared too.
`BayesSearchCV` cannot be given a first point, so only its time is.
"""

import argparse
import contextlib
import itertools
import warnings
from unittest import mock

import numpy as np
from scipy.stats import gmean
from sklearn.base import is_classifier
from sklearn.model_selection import KFold, StratifiedKFold, _search

from sk_egonn import EGOSearchCV, GABOSearchCV
from sk_egonn.tuning import fitting

from .records import RESULTS, Stopwatch, append, load
from .tuning_tasks import TASKS

N_CANDIDATES = 40


def searched(kind, task, space, seed, **options):
    """The candidates' mean scores."""
    splitter = StratifiedKFold if is_classifier(task.estimator) else KFold
    options |= {"cv": splitter(3, shuffle=True, random_state=0), "scoring": task.scoring}
    options |= {"n_iter": N_CANDIDATES, "refit": False, "random_state": seed}
    tuner = kind(task.estimator, space, **options).fit(task.X, task.y)
    return list(tuner.cv_results_["mean_test_score"])


def ego(task, seed):
    return searched(EGOSearchCV, task, task.space, seed)


def gabo(task, seed):
    return searched(GABOSearchCV, task, task.space, seed)


def bayes(task, seed):
    """It has a budget for each sub-space, so they share the candidates evenly."""
    from skopt import BayesSearchCV

    spaces = task.space if isinstance(task.space, list) else [task.space]
    shares = map(len, np.array_split(range(N_CANDIDATES), len(spaces)))
    return searched(BayesSearchCV, task, list(zip(spaces, shares, strict=True)), seed)


def run(runner, task, seed):
    """The stopwatch pauses while a candidate is fitted and scored."""
    stopwatch = Stopwatch()

    def paused(function):
        def call(*args, **kwargs):
            with stopwatch:
                return function(*args, **kwargs)

        return call

    fits = (
        (fitting, "fit_and_score"),
        (fitting, "fit_and_score_stages"),
        (_search, "_fit_and_score"),
    )
    with contextlib.ExitStack() as patches:
        for module, name in fits:
            patches.enter_context(mock.patch.object(module, name, paused(getattr(module, name))))
        scores = runner(task, seed)
    return {"seconds": round(stopwatch.seconds(), 2), "best": round(np.nanmax(scores), 6)}


def score(table):
    seconds = table.pivot_table("seconds", "problem", "runner")
    if "bayes" in seconds:
        seconds["bayes / ego"] = seconds["bayes"] / seconds["ego"]
    seconds.loc["geometric mean"] = seconds.dropna().apply(gmean)
    ours = table[table.runner != "bayes"]
    return seconds, ours.pivot_table("best", "problem", "runner", ["mean", "min"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runners", nargs="*", help="functions of this file; none to only score")
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 1], metavar=("FROM", "TO"))
    parser.add_argument("--only", nargs="+", help="functions of tuning_tasks.py")
    parser.add_argument("--file", default=RESULTS / "tuning.jsonl")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.runners:  # imports are not to be timed
        task = TASKS[0]()
        EGOSearchCV(task.estimator, task.space, n_iter=6, cv=2).fit(task.X, task.y)
    tasks = [make for make in TASKS if not args.only or make.__name__ in args.only]
    for make, seed, name in itertools.product(tasks, range(*args.seeds), args.runners):
        row = run(globals()[name], make(), seed)
        append(args.file, runner=name, problem=make.__name__, seed=seed, **row)
    for part in score(load(args.file)):
        print(part.to_string(float_format="{:.4g}".format), end="\n\n")


if __name__ == "__main__":
    main()
