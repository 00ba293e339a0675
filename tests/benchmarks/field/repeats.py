"""Forty noisy experiments on ten points. A run scores 1 if it misses the true best, and else 0.

So a mean is the share of wrong answers. Each seed draws the true losses, with a deviation of 1.
"""

import time

import numpy as np

import sk_egonn as sk

N_POINTS, BUDGET = 10, 40


def unrelated(rng):
    return {"catalyst": list("abcdefghij")}, rng.standard_normal(N_POINTS)


def valley(rng):
    levels = np.arange(N_POINTS)
    return {"level": levels.tolist()}, -np.exp(-(((levels - rng.uniform(0, 9)) / 3) ** 2))


def rugged(rng):
    """The levels' order says nothing, though the model expects it to."""
    return {"level": list(range(N_POINTS))}, rng.standard_normal(N_POINTS)


PROBLEMS = {
    "unrelated": lambda: (unrelated, 1.0),
    "valley": lambda: (valley, 0.5),
    "rugged": lambda: (rugged, 1.0),
}  # each with the deviation of its noise


def repeats(f, space, seed):
    optimizer = sk.EGOOptimizer(space, allow_repeats=True, random_state=seed)
    for _ in range(BUDGET):
        optimizer.tell(point := optimizer.ask(), f(point))
    return optimizer.recommend()


def replicates(f, space):
    ((name, values),) = space.items()
    points = [{name: value} for value in values] * (BUDGET // N_POINTS)
    return points, list(map(f, points))


def even(f, space, seed):
    """The best mean of four replicates."""
    points, losses = replicates(f, space)
    return points[np.reshape(losses, (-1, N_POINTS)).mean(axis=0).argmin()]


def even_modelled(f, space, seed):
    """What `recommend` makes of those replicates."""
    return sk.EGOOptimizer(space, random_state=seed).fit(*replicates(f, space)).recommend()


def run(runner, problem, seed):
    """The k-th measurement of a point has the same error for every runner."""
    (draw, noise), rng = problem, np.random.default_rng([seed, 1])
    space, losses = draw(rng)
    ((name, values),) = space.items()
    errors = noise * rng.standard_normal((N_POINTS, BUDGET))
    readings = dict(zip(values, map(iter, losses[:, None] / losses.std() + errors), strict=True))
    began = time.process_time()
    answer = runner(lambda point: next(readings[point[name]]), space, seed)
    return [float(answer[name] != values[losses.argmin()])], time.process_time() - began
