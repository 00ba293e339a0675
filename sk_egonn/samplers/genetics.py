"""The genetic operators, on DEAP. A genome is a unit row; a population is sorted best first."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

import moocore
import numpy as np
from deap import base, tools

from .._types import Array

SORTED_PER_MEMBER = 20  # rows that NSGA-II sorts for each one wanted, since its cost is quadratic


class _Fitness(base.Fitness):
    """Declared here because ``deap.creator``'s classes do not unpickle in another process."""

    weights = (1.0,)


class _Member:
    def __init__(self, rank: int, fitness: float) -> None:
        self.rank, self.fitness = rank, _Fitness((fitness,))


@contextmanager
def _seeded_random(rng: np.random.Generator) -> Iterator[None]:
    """DEAP draws from Python's global generator, so seed it and then put it back."""
    state = random.getstate()
    random.seed(int(rng.integers(2**63)))
    try:
        yield
    finally:
        random.setstate(state)


def select(size: int, count: int, pressure: float, rng: np.random.Generator) -> Array:
    """`count` ranks, shuffled, by linear ranking and stochastic universal sampling.

    The best is expected `pressure` times as often as the average, the worst 2 - `pressure` times.
    """
    members = [_Member(*pair) for pair in enumerate(np.linspace(pressure, 2 - pressure, size))]
    with _seeded_random(rng):
        chosen = tools.selStochasticUniversalSampling(members, count)
    return rng.permutation([member.rank for member in chosen])


def cross(parents: Array, rng: np.random.Generator) -> Array:
    """One-point crossover of each pair of neighbours."""
    children = parents.tolist()
    if parents.shape[1] > 1:
        with _seeded_random(rng):
            for pair in zip(children[::2], children[1::2], strict=False):
                tools.cxOnePoint(*pair)
    return np.array(children)


def mutate(genomes: Array, rate: float, rng: np.random.Generator) -> Array:
    """Each gene is drawn afresh with this probability."""
    return np.where(rng.random(genomes.shape) < rate, rng.random(genomes.shape), genomes)


def by_front_and_crowding(losses: Array, count: int) -> Array:
    """An order of the rows whose first `count` are NSGA-II's choice, by front and then crowding.

    `losses` has the shape (row, objective), and is already sorted by front.
    """
    fitness = type("Losses", (base.Fitness,), {"weights": (-1.0,) * losses.shape[1]})
    head = losses[: SORTED_PER_MEMBER * count]
    members = [SimpleNamespace(row=row, fitness=fitness(tuple(x))) for row, x in enumerate(head)]
    chosen = tools.selNSGA2(members, min(count, len(members))) if members else []
    fronts = moocore.pareto_rank(head) if members else []
    rows = [m.row for m in sorted(chosen, key=lambda m: (fronts[m.row], -m.fitness.crowding_dist))]
    return np.r_[rows, np.setdiff1d(np.arange(len(losses)), rows)].astype(int)
