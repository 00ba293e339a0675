"""Trainings that can be stopped early, raced on steps trained. Forests stand in for real curves.

A runner gets (train, space, seed), where `train(point)` yields a loss after each of 50 steps, and
goes on until `Spent` stops it. A run's curve is the least loss, at each hundredth of the budget.
"""

import contextlib
import time

import numpy as np

from . import runners
from .folds import Spent
from .problems import adam_settings, forest
from .spaces import draw
from .tables import read

BUDGET = 30 * 50


class Problem:
    def __init__(self, table):
        inputs, self.space = adam_settings(table)
        curves = (
            table.filter(regex=r"^loss_").iloc[:, 1:].fillna(0.7).clip(upper=0.7).cummin(axis=1)
        )
        self.curves = forest(self.space, inputs, curves.to_numpy())[1]
        rng = np.random.default_rng(0)
        ends = self.curves(
            [draw(self.space, rng) for _ in range(5000)] + inputs.to_dict("records")
        )[:, -1]
        self.best, self.typical = ends.min(), np.median(ends)


def run(runner, problem, seed):
    seen, began = [], time.process_time()

    def train(point):
        for loss in problem.curves([point])[0]:
            if len(seen) == BUDGET:
                raise Spent
            seen.append(loss)
            yield float(loss)

    with contextlib.suppress(Spent):
        runner(train, problem.space, seed)
    least = np.minimum.accumulate(seen + [np.inf] * (BUDGET - len(seen)))[
        BUDGET // 100 - 1 :: BUDGET // 100
    ]
    regrets = (least - problem.best) / (problem.typical - problem.best)
    return regrets, time.process_time() - began


PROBLEMS = {
    name: lambda name=name: Problem(read(f"curves_{name}")) for name in ("gru", "lstm", "vrnn")
}


def product(train, space, seed):
    """Every training runs to its end."""
    import sk_egonn as sk

    runners.loop(
        sk.EGOOptimizer(runners.dimensions(space), random_state=seed),
        lambda p: list(train(p))[-1],
        400,
    )


def stopping_product(train, space, seed):
    import sk_egonn as sk

    optimizer = sk.EGOOptimizer(runners.dimensions(space), random_state=seed)
    for _ in range(400):
        point = optimizer.ask()
        for step, loss in enumerate(train(point), 1):
            if not optimizer.report(point, step, loss):
                break
        else:
            optimizer.tell(point, loss)


def _optuna(pruner, train, space, seed):
    import optuna

    def objective(trial):
        for step, loss in enumerate(train(runners.suggest(trial, space)), 1):
            trial.report(loss, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler, pruner = optuna.samplers.TPESampler(seed=seed), getattr(optuna.pruners, pruner)()
    optuna.create_study(sampler=sampler, pruner=pruner, study_name=f"run{seed}").optimize(
        objective, 400
    )


def median_tpe(train, space, seed):
    _optuna("MedianPruner", train, space, seed)


def hyperband_tpe(train, space, seed):
    _optuna("HyperbandPruner", train, space, seed)
