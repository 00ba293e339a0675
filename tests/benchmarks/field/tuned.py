"""Tuning well-known estimators with 30 candidates. Every runner tries the defaults first.

`experienced` is told the estimator alone, and nothing of the data or the scorer.
"""

from dataclasses import replace
from functools import partial

import numpy as np

import sk_egonn as sk
from sk_egonn.experience import network

from ..experience.left_out import LEFT_OUT
from . import models, runners
from .problems import emulated, recorded
from .spaces import Number
from .tables import read

BUDGET = 30
# What the libraries use where `get_params` gives None, or a word, for a searched parameter.
UNSTATED = {
    "XGB": {
        "n_estimators": 100,
        "learning_rate": 0.3,
        "max_depth": 6,
        "min_child_weight": 1,
        "subsample": 1,
        "colsample_bytree": 1,
        "gamma": 0,
        "reg_lambda": 1,
    },
    "RandomForest": {"max_depth": 1000},
    "ExtraTrees": {"max_features": 0.2},
}


class Space(dict):
    estimator: object
    defaults: dict


def defaults(estimator, space):
    """The estimator's own settings, moved into the space; the centre where none fits."""
    own = estimator.get_params()
    for stem, values in UNSTATED.items():
        own |= values if type(estimator).__name__.startswith(stem) else {}

    def nearest(axis, value):
        if isinstance(axis, Number) and isinstance(value, int | float):
            return (int if axis.integer else float)(min(max(value, axis.low), axis.high))
        return value if not isinstance(axis, Number) and value in axis.values else axis.at(0.5)

    return {name: nearest(axis, own.get(name)) for name, axis in space.items()}


def knowing(problem, estimator):
    space = Space(problem.space)
    space.estimator, space.defaults = estimator, defaults(estimator, space)
    return replace(problem, space=space, budget=BUDGET)


def tuned(name):
    return knowing(recorded(name), getattr(models, name)().estimator)


def left_out(name):
    """LightGBM on a data set that the weights never saw, with a forest between its trainings."""
    table = read("left_out").query("task == @name")
    losses = table["loss"].clip(upper=table["loss"].quantile(0.97))
    problem = emulated(table[list(models.LIGHTGBM)], losses, models.LIGHTGBM)
    kind = "Classifier" if LEFT_OUT[name]["kind"] == "classes" else "Regressor"
    return knowing(problem, models.lightgbm(kind))


def _named(names):
    return {name: partial(tuned, name) for name in names.split()}


PROBLEMS = _named("lgbm_concrete xgb_churn svc_cells mlp_digits forest_ames")
OTHERS = _named(
    "lgbm_attrition xgb_diamonds xgb_houses hgb_credit trees_jobs svc_juice svr_boston "
    "mlp_college mlp_concrete"
)
LEFT_OUT_PROBLEMS = {name: partial(left_out, name) for name in LEFT_OUT}


class Misleading(sk.Experience):
    def _network(self, learned):
        return another_familys(learned.network)


def another_familys(name):
    """The next family's weights, whose inputs are dealt out to ours in order."""
    names = ["boosting", "forest", "support_vectors", "perceptron"]
    ours, theirs = network.load(name), network.load(names[(names.index(name) + 1) % len(names)])
    first = np.zeros_like(ours.first)
    shared = min(len(first), len(theirs.first)) - 1
    skipped = 2 if name == "boosting" else 0  # the inputs that name the library never vary
    first[skipped : skipped + shared], first[-1] = theirs.first[:shared], theirs.first[-1]
    return theirs._replace(first=first)


def product(f, space, budget, seed, **options):
    optimizer = sk.EGOOptimizer(runners.dimensions(space), random_state=seed, **options)
    optimizer.enqueue(space.defaults)
    runners.loop(optimizer, f, budget)


def experienced(f, space, budget, seed):
    product(f, space, budget, seed, related=[sk.Experience(space.estimator)])


def misled(f, space, budget, seed):
    product(f, space, budget, seed, related=[Misleading(space.estimator)])


def optuna_gp(f, space, budget, seed):
    runners.optuna_gp(f, space, budget, seed, first=[space.defaults])


def optuna_tpe(f, space, budget, seed):
    runners.optuna_tpe(f, space, budget, seed, first=[space.defaults])
