"""How often a tuner's `summary` holds its winner's score on new data, on real and shuffled labels.

Each search has 15 candidates and a fresh sample of 100 to 400 rows. The new data is up to 5,000 of
the other rows. ``run`` stores the searches' results, and ``score`` prints their shares.
"""

import argparse
import re
import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedKFold, ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import sk_egonn as sk

from ..records import RESULTS, append, load
from . import models
from .unprompted import rows_of

LOG = "log-uniform"
MODELS = {
    "svc": lambda: (
        make_pipeline(StandardScaler(), SVC()),
        {"svc__C": (1e-2, 1e3, LOG), "svc__gamma": (1e-4, 1.0, LOG)},
    ),
    "tree": lambda: (
        DecisionTreeClassifier(random_state=0),
        {"max_depth": (1, 12), "min_samples_leaf": (1, 40, LOG), "max_features": (0.1, 1.0)},
    ),
    "neighbours": lambda: (
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
        {"kneighborsclassifier__n_neighbors": (1, 50, LOG), "kneighborsclassifier__p": (1, 2)},
    ),
    "lightgbm": lambda: (
        models.lightgbm("Classifier"),
        {"n_estimators": (5, 100), "num_leaves": (2, 16), "colsample_bytree": (0.2, 1.0)},
    ),
}
SPLITTERS = {
    "3 stratified folds": 3,
    "5 stratified folds": 5,
    "3 times 3 folds": RepeatedKFold(n_splits=3, n_repeats=3, random_state=0),
    "6 random splits": ShuffleSplit(6, test_size=0.3, random_state=0),
}
NUMBER = r"(-?[\d.]+(?:e[-+]\d+)?)"


def searched(seed):
    """The fitted search and its new data. Odd seeds shuffle the labels, which are balanced."""
    rng = np.random.default_rng(seed)
    X, y = rows_of(rng.choice(["hotels", "flights", "credit", "churn", "email"]))
    y = (y > np.median(y)).astype(int) if y.dtype.kind == "f" else y
    count = min(np.bincount(y).min(), 2700)
    rows = np.concatenate([rng.permutation(np.flatnonzero(y == k))[:count] for k in (0, 1)])
    rows, size = rng.permutation(rows), rng.choice([100, 200, 400])
    X, y = X[rows], rng.permutation(y[rows]) if seed % 2 else y[rows]
    options = {
        "cv": SPLITTERS[rng.choice(list(SPLITTERS), p=[0.25, 0.55, 0.1, 0.1])],
        "scoring": str(rng.choice(["accuracy", "roc_auc"])),
        "prune": bool(rng.random() < 0.25),
    }
    estimator, space = MODELS[list(MODELS)[seed // 2 % len(MODELS)]]()
    search = sk.EGOSearchCV(estimator, space, n_iter=15, random_state=seed, **options)
    return search.fit(X[:size], y[:size]), (X[size:], y[size:])


def judged(search, new_data):
    text = search.summary()
    found = re.search(rf"about {NUMBER} on new data \(90% interval: {NUMBER} to {NUMBER}\)", text)
    return {
        **dict(zip(["estimate", "low", "high"], map(float, found.groups()), strict=True)),
        "best_score": round(search.best_score_, 4),
        "new_score": round(search.score(*new_data), 4),
        "claims_effects": "What matters" in text,
        "claims_gain": "is more than chance" in text,
    }


def score(table):
    measures = {
        "held": table.new_score.between(table.low, table.high),
        "width": table.high - table.low,
        "bias of the estimate": table.estimate - table.new_score,
        "bias of best_score_": table.best_score - table.new_score,
        "claims effects": table.claims_effects,
        "claims a gain": table.claims_gain,
    }
    groups = pd.DataFrame(measures).groupby(table.problem)
    return groups.mean().assign(searches=groups.size())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verb", choices=["run", "score"])
    parser.add_argument("--seeds", type=int, nargs=2, default=[200, 300], metavar=("FROM", "TO"))
    parser.add_argument("--file", default=RESULTS / "endings.jsonl")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for seed in range(*args.seeds) if args.verb == "run" else ():
        labels = "shuffled" if seed % 2 else "real"
        append(args.file, runner="product", problem=labels, seed=seed, **judged(*searched(seed)))
    print(score(load(args.file)).to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
