"""Tuning well-known estimators with 30 candidates. Every runner tries the defaults first.

`experienced` is told the estimator alone, and nothing of the data or the scorer.
"""

from dataclasses import replace
from functools import cache, partial

import numpy as np

import sk_egonn as sk
from sk_egonn.experience import network

from . import models, runners
from .problems import emulated, recorded
from .spaces import Number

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
LEFT_OUT = 5  # one recorded task in so many


class Space(dict):
    estimator: object
    defaults: dict
    weights = staticmethod(network.load)  # from a network's name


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


def knowing(problem, estimator, **more):
    space = Space(problem.space)
    vars(space).update(more, estimator=estimator, defaults=defaults(estimator, space))
    return replace(problem, space=space, budget=BUDGET)


def tuned(name):
    return knowing(recorded(name), getattr(models, name)().estimator)


@cache
def _without_left_out(name):
    """The weights learned again, without the tasks that `left_out` races on."""
    from ..experience import learn

    table = learn.examples(name)
    return learn.learn(table[~table["task"].isin(_left_out_tasks())])


@cache
def _left_out_tasks():
    from ..experience.record import read

    return read("lightgbm")["task"].unique()[2::LEFT_OUT].tolist()


def left_out(number):
    """LightGBM on a recorded task, with a forest standing in between its recorded trainings."""
    from ..experience.record import read

    table = read("lightgbm").rename(columns={"length": "n_estimators"})
    table = table[table["task"] == _left_out_tasks()[number]]
    lows = {name: axis.low for name, axis in models.LIGHTGBM.items()}
    inputs = table[list(lows)].clip(lower=list(lows.values()), axis=1)
    inputs, losses = inputs[table["n_estimators"].between(8, 512)], table["squared"]
    losses = losses[inputs.index].clip(upper=losses.quantile(0.97))
    estimator = models.lightgbm("Classifier" if table["classes"].any() else "Regressor")
    return knowing(emulated(inputs, losses, models.LIGHTGBM), estimator, weights=_without_left_out)


def _named(names):
    return {name: partial(tuned, name) for name in names.split()}


PROBLEMS = _named("lgbm_concrete xgb_churn svc_cells mlp_digits forest_ames")
OTHERS = _named(
    "lgbm_attrition xgb_diamonds xgb_houses hgb_credit trees_jobs svc_juice svr_boston "
    "mlp_college mlp_concrete"
)
LEFT_OUT_PROBLEMS = {f"left_out_{number}": partial(left_out, number) for number in range(23)}


class Relearned(sk.Experience):
    def __init__(self, estimator, weights):
        super().__init__(estimator)
        self.weights = weights

    def _network(self, learned):
        return self.weights(learned.network)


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
    product(f, space, budget, seed, related=[Relearned(space.estimator, space.weights)])


def misled(f, space, budget, seed):
    product(f, space, budget, seed, related=[Relearned(space.estimator, another_familys)])


def optuna_gp(f, space, budget, seed):
    runners.optuna_gp(f, space, budget, seed, first=[space.defaults])


def optuna_tpe(f, space, budget, seed):
    runners.optuna_tpe(f, space, budget, seed, first=[space.defaults])
