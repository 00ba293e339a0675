"""Problems with cheap levels: the mf2 package's functions, a valley on three meshes, an airfoil.

A problem has the `costs` of its levels, the full one last, and a `budget` in the same units. A
run's curve is the least regret at full fidelity, at each hundredth of that budget.
"""

import time
from functools import partial

import numpy as np
from scipy import optimize
from scipy.stats import qmc

NAMES = ["forrester", "currin", "branin", "six_hump_camelback", "park91a", "hartmann6", "borehole"]
MANY_CALLS = 10_000  # so that the cost alone ends a run


def box(bounds):
    return {f"x{i}": (float(low), float(high)) for i, (low, high) in enumerate(bounds)}


class Function:
    """One of mf2, with its cheap level at a tenth of the cost."""

    costs, constraints = {"cheap": 0.1, "full": 1.0}, []

    def __init__(self, name):
        import mf2

        self.function = function = getattr(mf2, name)
        self.sign = -1 if name == "currin" else 1  # the one that is maximised
        bounds = function.bounds.T.astype(float)
        self.space, self.budget = box(bounds), 10 + 4 * function.ndim
        sample = qmc.scale(qmc.Halton(function.ndim, rng=0).random(4000), *bounds.T)
        values = self.sign * function.high(sample)
        ends = [
            optimize.minimize(self.loss, x, bounds=bounds).fun for x in sample[values.argsort()[:5]]
        ]
        self.best, self.typical = min(ends), np.median(values)

    def loss(self, x, level="full"):
        function = self.function.high if level == "full" else self.function.low
        return self.sign * float(function(np.array([x]))[0])

    def simulate(self, point, level):
        return self.loss([point[name] for name in self.space], level), {}


class Valley:
    """A curved valley in six dimensions. A mesh's error shifts its floor and adds ripples."""

    costs, constraints = {"coarse": 0.03, "middle": 0.15, "full": 1.0}, []
    errors = {"coarse": 0.15, "middle": 0.04, "full": 0.0}
    space, budget = box([(-1.5, 1.5)] * 6), 20
    best, typical = 0.0, 5.0  # at the centre, where every search begins

    def simulate(self, point, level):
        x, error = np.array([point[name] for name in self.space]), self.errors[level]
        z = x + error * np.cos(np.arange(len(x)))
        valley = np.sum(10 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2)
        return float(valley + error * np.sin(9 * x + np.arange(len(x))).sum()), {}


class Airfoil:
    """The example's drag, by NeuralFoil's small and extra large models. The costs are made up."""

    costs, budget = {"cheap": 0.1, "full": 1.0}, 30
    sizes = {"cheap": "small", "full": "xlarge"}
    best, typical = 0.004928, 0.014  # the least drag known, and that of a first feasible design

    def __init__(self):
        from examples import airfoil

        self.analyse, self.space = airfoil.simulate, airfoil.SPACE
        self.constraints = airfoil.CONSTRAINTS

    def simulate(self, point, level):
        return self.analyse(point, self.sizes[level])


MF2 = {name: partial(Function, name) for name in NAMES}
SIMULATORS = {"valley": Valley, "airfoil": Airfoil}


def regret_of(problem, result):
    """Of a result at full fidelity. One that crashed or breaks a constraint has a regret of 1."""
    if result is None:
        return 1
    loss, outputs = result
    bounded = [(c.bounds, outputs[c.name]) for c in problem.constraints if not c.func]
    if not all(low <= value <= high for (low, high), value in bounded):
        return 1
    return (loss - problem.best) / (problem.typical - problem.best)


def run(runner, problem, seed):
    costs, regrets, began = [], [], time.process_time()

    def f(point, level):
        result = problem.simulate(point, level)
        costs.append(problem.costs[level])
        regrets.append(regret_of(problem, result) if level == "full" else 1)
        return result

    runner(f, problem, seed)
    marks = np.linspace(0.01, 1, 100) * problem.budget + 1e-6
    assert sum(costs) <= marks[-1]
    curve = np.minimum.accumulate([1, *regrets])[np.searchsorted(np.cumsum(costs), marks)]
    return curve, time.process_time() - began


def optimizer(problem, seed, more_space=(), **options):
    import sk_egonn as sk

    space = problem.space | dict(more_space)
    return sk.EGOOptimizer(space, constraints=problem.constraints, random_state=seed, **options)


def product(f, problem, seed):
    optimizer(problem, seed).run(partial(f, level="full"), problem.budget)


def all_levels(f, problem, seed):
    import sk_egonn as sk

    level = sk.Fidelity(list(problem.costs), list(problem.costs.values()))
    search = optimizer(problem, seed, {"level": level})
    search.run(lambda point: f(point, point["level"]), MANY_CALLS, max_cost=problem.budget)


def two_stages(f, problem, seed):
    """Half the cost on the dearest cheap level, and the rest at full fidelity from its best point.

    The second search has the first as a related run, and stays within a tenth of each range. That
    did better than the whole space, or than a narrower box.
    """
    level, cost = list(problem.costs.items())[-2]
    first = optimizer(problem, seed).run(partial(f, level=level), int(problem.budget / 2 / cost))
    start, nearby = first.best_params_, {}
    for name, (low, high) in problem.space.items():
        reach = (high - low) / 10
        nearby[name] = max(low, start[name] - reach), min(high, start[name] + reach)
    second = optimizer(problem, seed, nearby, related=[first])
    second.enqueue(start)
    second.run(partial(f, level="full"), problem.budget // 2)


def unrelated_level(f, problem, seed, middle=0.0, height=1.0):
    """The cheap level costs the same, but its loss is a sum of waves."""
    bounds = np.array(list(problem.space.values()))
    waves = np.random.default_rng(seed).normal(0, 4, (5, len(bounds))) / np.ptp(bounds, axis=1)

    def misled(point, level):
        result, x = f(point, level), [point[name] for name in problem.space]
        if level == "full" or result is None:
            return result
        return float(middle + height * np.sin(waves @ x + np.arange(5)).sum()), result[1]

    all_levels(misled, problem, seed)


def plausible_level(f, problem, seed):
    """The same waves, moved into the range of the true losses, which makes them harder to spot."""
    unrelated_level(f, problem, seed, problem.typical, (problem.typical - problem.best) / 3)
