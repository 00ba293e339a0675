"""Many observations ("tables"), and many dimensions ("wide")."""

import argparse
import resource
import warnings

import numpy as np

from sk_egonn import EGOOptimizer

from ..functions import ackley, levy
from . import runners
from .problems import Problem
from .race import run
from .records import Stopwatch


def optuna_cold_ask(X, y):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    box = {f"x{i}": optuna.distributions.FloatDistribution(0, 1) for i in range(X.shape[1])}
    study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=0))
    for x, value in zip(X, y, strict=True):
        params = dict(zip(box, x, strict=True))
        study.add_trial(optuna.trial.create_trial(params=params, distributions=box, value=value))
    stopwatch = Stopwatch()
    study.ask(box)
    return stopwatch.seconds()


def tables():
    """One cold fit and ask on Levy in 10 dimensions, then 19 more proposals."""
    for n in (20, 1_000, 10_000, 100_000):  # the first pays for the imports
        X = np.random.default_rng(n).random((n, 10))
        y, stopwatch = np.array([levy(x) for x in X]), Stopwatch()
        optimizer = EGOOptimizer([(0.0, 1.0)] * 10, random_state=0).fit(X, y)
        x, cold = optimizer.ask(), stopwatch.seconds()
        for _ in range(19):
            optimizer.tell(x, levy(np.array(x)))
            x = optimizer.ask()
        optimizer.tell(x, levy(np.array(x)))
        later, peak = (stopwatch.seconds() - cold) / 19, resource.getrusage(0).ru_maxrss / 2**20
        print(f"n={n}: cold {cold:.2f} s, later {later:.2f} s, peak {peak:.2f} GiB", end=", ")
        print(f"best {y.min():.3g} -> {optimizer.best_value_:.3g}", flush=True)
        if n <= 1_000:
            print(f"  Optuna's GP sampler: {optuna_cold_ask(X, y):.2f} s")


def wide(names, seeds):
    for seed in range(seeds):
        for objective in (ackley, levy):
            for name in names:
                best, seconds = run(getattr(runners, name), Problem(objective, 100, 20, 1000), seed)
                print(
                    objective.__name__,
                    seed,
                    name,
                    f"{best[-1]:.4g}, {seconds / 980:.3f} s a proposal",
                    flush=True,
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["tables", "wide"])
    parser.add_argument("--runners", nargs="+", default=["egonn", "optuna_tpe", "cma_es"])
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    tables() if args.part == "tables" else wide(args.runners, args.seeds)


if __name__ == "__main__":
    main()
