"""Batches of eight on the reaction grids, in which some conditions are the same for all."""

from dataclasses import replace
from functools import partial

import sk_egonn as sk

from . import scoring
from .problems import FIELD
from .runners import dimensions

SIZE, BUDGET = 8, 48
SHARED = {
    "arylation": [["temperature"], ["solvent"], ["temperature", "solvent"]],
    "suzuki": [["solvent"], ["base"]],
    "amination_a": [["base"], ["ligand"]],
    "amination_b": [["base"], ["ligand"]],
}


def case(grid, names):
    return replace(FIELD[grid](), budget=BUDGET), names


PROBLEMS = {
    "-".join([grid, *names]): partial(case, grid, names)
    for grid, choices in SHARED.items()
    for names in choices
}


def shared(optimizer, names):
    return optimizer.ask(SIZE, shared=names)


def first_point(optimizer, names):
    """The setting of one asked point is held for the others."""
    first = optimizer.ask()
    return [first, *optimizer.ask(SIZE - 1, fixed={name: first[name] for name in names})]


def run(ask, case, seed):
    problem, names = case

    def campaign(f, space, budget, seed):
        optimizer = sk.EGOOptimizer(dimensions(space), random_state=seed)
        for _ in range(budget // SIZE):
            for point in ask(optimizer, names):
                optimizer.tell(point, f(point))

    return scoring.run(campaign, problem, seed)
