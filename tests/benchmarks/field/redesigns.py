"""Constrained designs, after a finished run on a variant of the same simulator.

Each seed draws its variant: every input is shifted by about a twentieth of its range, and every
limit by about a twentieth of what it allows. So the earlier optimum is seldom feasible now.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ...textbook import gramacy
from . import designs
from .designs import product, run  # noqa: F401  the runner without the earlier run
from .spaces import Number

SHIFT, BUDGET = 0.05, 60


def wavy_corner(x):
    loss, limits = gramacy({"a": x[0], "b": x[1]})
    return loss, list(limits.values())


def redesign(make):
    problem = make()
    problem.space.simulate = problem.simulate
    return replace(problem, budget=min(problem.budget, BUDGET))


PROBLEMS = {
    name: partial(redesign, designs.PROBLEMS[name])
    for name in ("airfoil", "ten_bars", "beam", "wing")
} | {
    "gramacy": partial(
        redesign, partial(designs.problem, wavy_corner, [Number(0, 1)] * 2, 0.599788, 30)
    )
}


def earlier_run(space, budget, seed):
    rng = np.random.default_rng([seed, 2])
    low, high = np.transpose([(axis.low, axis.high) for axis in space.values()])
    shifts = SHIFT * (high - low) * rng.standard_normal(len(space))
    margins = SHIFT * rng.standard_normal(space.n_limits)

    def variant(point):
        result = space.simulate(np.clip([point[name] for name in space] + shifts, low, high))
        return result and (result[0], result[1] + margins)

    return product(variant, space, budget, seed + 1000)


def informed(f, space, budget, seed):
    """Its seconds include those of the earlier run."""
    import sk_egonn as sk

    optimizer = partial(sk.EGOOptimizer, related=[earlier_run(space, budget, seed)])
    product(f, space, budget, seed, optimizer)
