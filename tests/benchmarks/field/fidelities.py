"""The mf2 package's functions, with the cheap level at a tenth of the cost.

A run's curve is the least regret at full fidelity, at each hundredth of the cost.
"""

import time
from functools import partial

import numpy as np
from scipy import optimize
from scipy.stats import qmc

COSTS = {"cheap": 0.1, "full": 1.0}
NAMES = ["forrester", "currin", "branin", "six_hump_camelback", "park91a", "hartmann6", "borehole"]


class Problem:
    def __init__(self, name):
        import mf2

        self.function = function = getattr(mf2, name)
        self.sign = -1 if name == "currin" else 1  # the one that is maximised
        self.bounds = function.bounds.T.astype(float)
        self.budget = 10 + 4 * function.ndim
        sample = qmc.scale(qmc.Halton(function.ndim, rng=0).random(4000), *self.bounds.T)
        values = self.sign * function.high(sample)
        ends = [
            optimize.minimize(self.loss, x, bounds=self.bounds).fun
            for x in sample[values.argsort()[:5]]
        ]
        self.best, self.typical = min(ends), np.median(values)

    def loss(self, x, level="full"):
        return self.sign * float(
            (self.function.high if level == "full" else self.function.low)(np.array([x]))[0]
        )


PROBLEMS = {name: partial(Problem, name) for name in NAMES}


def run(runner, problem, seed):
    costs, regrets, began = [], [], time.process_time()

    def f(x, level):
        loss = problem.loss(x, level)
        costs.append(COSTS[level])
        regrets.append(
            (loss - problem.best) / (problem.typical - problem.best) if level == "full" else 1
        )
        return loss

    runner(f, list(map(tuple, problem.bounds.tolist())), problem.budget, seed)
    marks = np.linspace(0.01, 1, 100) * problem.budget + 1e-6
    curve = np.minimum.accumulate([1, *regrets])[np.searchsorted(np.cumsum(costs), marks)]
    return curve, time.process_time() - began


def product(f, box, budget, seed):
    import sk_egonn as sk

    sk.minimize(lambda x: f(x, "full"), box, budget, random_state=seed)


def two_levels(f, box, budget, seed):
    import sk_egonn as sk

    space = [*box, sk.Fidelity(list(COSTS), list(COSTS.values()))]
    sk.minimize(lambda x: f(x[:-1], x[-1]), space, 10 * budget, max_cost=budget, random_state=seed)


def unrelated_level(f, box, budget, seed):
    """The cheap level costs the same, but gives a sum of waves."""
    waves = np.random.default_rng(seed).normal(0, 4, (5, len(box))) / np.ptp(box, axis=1)

    def misled(x, level):
        loss = f(x, level)
        return loss if level == "full" else float(np.sin(waves @ x + np.arange(5)).sum())

    two_levels(misled, box, budget, seed)
