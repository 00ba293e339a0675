"""Measured formulations, whose shares sum to 1, and the ways to tell an optimiser so.

A problem scales any amounts to shares, so `optuna_gp` searches a box of amounts.
"""

from . import problems, runners

PROBLEMS = {
    name: (problems.DEVELOP | problems.REPORT)[name]
    for name in ("oer_3496", "conductivity", "photostability", "oer_3851")
}

optuna_gp = runners.optuna_gp


def product(f, space, budget, seed):
    import sk_egonn as sk

    recipe = sk.Mixture(dict.fromkeys(space, (0, 1)))
    runners.loop(sk.EGOOptimizer({"recipe": recipe}, random_state=seed), f, budget)


def equality(f, space, budget, seed):
    """The sum as a cheap constraint."""
    import sk_egonn as sk

    total = sk.Constraint("total", equals=1, func=lambda point: sum(point.values()))
    runners.product(f, space, budget, seed, constraints=[total])
