"""The second task of paper_gabo.py: a genetic program that ranks methods by suspicion."""

import operator
import random

import numpy as np
import pandas as pd
from deap import algorithms, base, gp, tools

SPACE = {"depth": (2, 15), "elites": (1, 5), "crossover": (0.0, 1.0), "mutation": (0.0, 1.0)}
POPULATION, GENERATIONS = 20, 10
CORRECT_METHODS = 60  # sampled for each fault; the faulty methods are ranked among them


def read_fluccs(folder):
    """A (features, is_faulty) pair for each CSV file, whose columns are method, features, fault."""
    tables = [pd.read_csv(file) for file in sorted(folder.rglob("*.csv"))]
    faults = [
        (t.drop(columns=["method", "fault"]).to_numpy(), t["fault"].to_numpy() == 1) for t in tables
    ]
    faults = [
        (features, faulty) for features, faulty in faults if faulty.any() and not faulty.all()
    ]
    if len(faults) < 4:
        raise SystemExit(f"{folder} needs at least four FLUCCS tables, and has {len(faults)}.")
    return faults


def simulate_faults(count=60, n_methods=200, n_tests=80):
    """Coverage spectra in which a test may fail only if it runs the faulty method."""
    rng, faults = np.random.default_rng(0), []
    for _ in range(count):
        runs = rng.random((n_methods, n_tests)) < rng.uniform(0.1, 0.9, (n_methods, 1))
        fails = runs[0] & (rng.random(n_tests) < 0.05)
        fails[runs[0].argmax()] = True
        spectra = [
            (ran & outcome).sum(axis=1) for ran in (runs, ~runs) for outcome in (fails, ~fails)
        ]
        faults.append((np.transpose(spectra) / n_tests, np.arange(n_methods) == 0))
    return faults


class Faults:
    """Several faults in one array, so that a program runs once for all of them."""

    def __init__(self, faults, rng):
        correct = [rng.choice(rows[~is_faulty], CORRECT_METHODS) for rows, is_faulty in faults]
        faulty = [rows[is_faulty] for rows, is_faulty in faults]
        self.columns = np.vstack(correct + faulty).T.astype(np.float32, order="C")
        self.fault_of = np.repeat(range(len(faults)), list(map(len, faulty)))

    def score(self, program, primitives):
        """One minus the mean normalised rank of the faulty methods; ties count half."""
        with np.errstate(all="ignore"):
            suspicion = gp.compile(program, primitives)(*self.columns)
        correct, faulty = np.split(np.fmax(suspicion, -np.inf), [-len(self.fault_of)])
        correct, faulty = correct.reshape(-1, CORRECT_METHODS)[self.fault_of], faulty[:, None]
        return (np.mean(faulty > correct) + np.mean(faulty >= correct)) / 2


class Score(base.Fitness):
    weights = (1.0,)


class Program(gp.PrimitiveTree):
    def __init__(self, nodes):
        super().__init__(nodes)
        self.fitness = Score()


def make_primitives(n_features):
    primitives = gp.PrimitiveSet("suspicion", n_features)
    for function in (operator.add, operator.sub, operator.mul):
        primitives.addPrimitive(function, 2)
    primitives.addPrimitive(lambda a, b: np.where(b == 0, 1, a / b), 2, "divide")
    primitives.addPrimitive(operator.neg, 1)
    primitives.addPrimitive(lambda a: np.sqrt(abs(a)), 1, "root")
    return primitives


def evolve(faults, primitives, depth, elites, crossover, mutation):
    def grow(pset=primitives, type_=None):
        return gp.genHalfAndHalf(pset, 1, min(depth, 4))

    limited = gp.staticLimit(operator.attrgetter("height"), depth)
    toolbox = base.Toolbox()
    toolbox.register("mate", limited(gp.cxOnePoint))
    toolbox.register("mutate", limited(lambda tree: gp.mutUniform(tree, grow, primitives)))
    population = [Program(grow()) for _ in range(POPULATION)]
    for generation in range(GENERATIONS):
        if generation:
            parents = tools.selTournament(population, POPULATION - elites, 3)
            children = algorithms.varAnd(parents, toolbox, crossover, mutation)
            population = tools.selBest(population, elites) + children
        for program in population:
            if not program.fitness.valid:
                program.fitness.values = (faults.score(program, primitives),)
    return tools.selBest(population, 1)[0]


def make_score(faults, seed):
    """Programs evolve on half of the faults; the rest are split for "validation" and "test"."""
    rng = np.random.default_rng(seed)
    groups = np.split(rng.permutation(len(faults)), [len(faults) // 2, 3 * len(faults) // 4])
    training, validation, test = (Faults([faults[i] for i in group], rng) for group in groups)
    primitives = make_primitives(len(training.columns))

    def score(params, part):
        random.seed(seed)
        best = evolve(training, primitives, **params)
        return {"validation": validation, "test": test}[part].score(best, primitives)

    return score
