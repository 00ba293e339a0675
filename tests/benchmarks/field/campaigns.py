"""What an experimenter relies on: recommendations, summaries, widened bounds and batches."""

import argparse
import re
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

import sk_egonn as sk

from . import runners, scoring, tables
from .problems import FIELD
from .spaces import Levels, Number, draw

GRIDS = ["arylation", "suzuki", "amination_a", "amination_b"]


def regret(problem, points):
    return (problem.truth(points) - problem.best) / (problem.typical - problem.best)


def noisy(problem, seed):
    rng = np.random.default_rng([seed, 1])
    return lambda point: problem.truth([point])[0] + problem.noise * rng.standard_normal()


def answers(seeds):
    """The true regret of the two answers, and whether the summary's interval holds the truth."""
    rows = []
    for key, make in FIELD.items():
        problem = make()
        for seed in seeds:
            run = sk.minimize(
                noisy(problem, seed),
                runners.dimensions(problem.space),
                problem.budget,
                random_state=seed,
            )
            ends = re.search(r"interval: (\S+) to (\S+)\)", run.summary())
            truth = problem.truth([run.recommend()])[0]
            holds = float(float(ends[1]) <= truth <= float(ends[2])) if ends else np.nan
            rows.append(
                (
                    key,
                    problem.noise > 0,
                    *regret(problem, [run.best_params_, run.recommend()]),
                    holds,
                )
            )
    table = pd.DataFrame(rows, columns=["problem", "noisy", "best_params_", "recommend", "holds"])
    print(
        table.groupby(["noisy", "problem"]).mean(),
        table.groupby("noisy").mean(numeric_only=True),
        sep="\n",
    )
    holds = table["holds"].dropna()
    print(f"{len(holds)} of {len(table)} runs give an interval; it holds in {holds.mean():.1%}.")


def narrowed(problem):
    """The space without the half of one ordered axis that costs most to lose, if there is one."""
    rng = np.random.default_rng(0)
    points = [draw(problem.space, rng) for _ in range(3000)]
    losses, halves = problem.truth(points), []
    for name, axis in problem.space.items():
        values = np.array([point[name] for point in points])
        for low, high in (
            [(axis.at(0), axis.at(0.5)), (axis.at(0.5), axis.at(1))]
            if type(axis) in (Number, Levels)
            else ()
        ):
            half = (
                replace(axis, low=low, high=high)
                if type(axis) is Number
                else Levels(tuple(v for v in axis.values if low <= v <= high))
            )
            halves.append((losses[(values >= low) & (values <= high)].min(), {name: half}))
    return halves and problem.space | max(halves, key=lambda pair: pair[0])[1]


def widened(seeds):
    """Evaluations to the same regret: afresh, over those after 25 in the narrowed space."""
    ratios = {}
    for key, make in FIELD.items():
        if not (narrow := narrowed(problem := make())):
            continue
        problem, curves = replace(problem, budget=30), []
        for seed in seeds:
            run = sk.minimize(
                noisy(problem, seed + 1000), runners.dimensions(narrow), 25, random_state=seed
            )
            run.amend(runners.dimensions(problem.space))
            sides = (
                (lambda f, space, budget, seed, run=run: runners.loop(run, f, budget)),
                runners.product,
            )
            curves.append([scoring.run(side, problem, seed)[0] for side in sides])
        ratios[key] = scoring.speed_up(*np.minimum.accumulate(curves, axis=2).clip(0).mean(axis=0))
    print(
        pd.Series(ratios).round(2), f"Geometric mean: {gmean(list(ratios.values())):.2f}", sep="\n"
    )


def best_yields(runner, problem, seeds):
    """The mean after each experiment."""
    regrets = np.minimum.accumulate(
        [scoring.run(runner, problem, seed)[0] for seed in seeds], axis=1
    )
    return -(problem.best + regrets.mean(axis=0) * (problem.typical - problem.best))


def batches(seeds):
    """The mean best yield after 48 experiments."""
    sides = {
        "singly": runners.product,
        "in eights": partial(runners.product, size=8),
        "Optuna GP in eights": partial(runners.optuna_gp, size=8),
    }
    table = pd.DataFrame(
        {
            key: {
                name: best_yields(side, replace(FIELD[key](), budget=48), seeds)[-1]
                for name, side in sides.items()
            }
            for key in GRIDS
        }
    )
    print(table.assign(mean=table.mean(axis=1)).round(1))


def arylation(seeds):
    """The mean best yield after 10, 20, 30 and 50 experiments."""
    print(best_yields(runners.product, FIELD["arylation"](), seeds)[[9, 19, 29, 49]].round(1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["answers", "widened", "batches", "arylation"])
    parser.add_argument("--tables", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs=2, default=[100, 110], metavar=("FROM", "TO"))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    tables.FOLDERS.append(args.tables)
    globals()[args.part](range(*args.seeds))


if __name__ == "__main__":
    main()
