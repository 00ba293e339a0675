"""What an experimenter relies on: recommendations, summaries, widened bounds and batches.

Each part has a function that yields the rows of one seed, and one that prints the stored rows.
"""

import argparse
import itertools
import re
import warnings
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

import sk_egonn as sk

from ..records import RESULTS, append, load
from . import runners, scoring, tables
from .problems import FIELD
from .spaces import Levels, Number, draw

GRIDS = ["arylation", "suzuki", "amination_a", "amination_b"]
CHECKPOINTS = [10, 20, 30, 50]  # numbers of experiments


@cache
def problem_named(key):
    return FIELD[key]()


def campaign(problem, space, budget, seed):
    """A finished run on noisy measurements."""
    rng = np.random.default_rng([seed, 2])

    def measure(point):
        return problem.truth([point])[0] + problem.noise * rng.standard_normal()

    return sk.minimize(measure, runners.dimensions(space), budget, random_state=seed)


def answers(seed):
    """The true regret of the two answers, and whether the summary's interval has the true value."""
    for key in FIELD:
        problem = problem_named(key)
        run = campaign(problem, problem.space, problem.budget, seed)
        losses = problem.truth([run.best_params_, run.recommend()])
        regrets = ((losses - problem.best) / (problem.typical - problem.best)).round(5)
        ends = re.search(r"interval: (\S+) to (\S+)\)", run.summary())
        row = dict(zip(["best_params_", "recommend"], regrets, strict=True))
        row["covered"] = ends and bool(float(ends[1]) <= losses[1] <= float(ends[2]))
        yield "product", key, row | {"noisy": bool(problem.noise)}


def print_answers(table):
    print(table.groupby("noisy")[["best_params_", "recommend"]].agg(["mean", "max"]).round(3))
    for is_noisy, runs in table.groupby("noisy"):
        covered = runs["covered"].dropna()
        print(
            f"{'Noisy' if is_noisy else 'Exact'}: {len(covered)} of {len(runs)} runs give an "
            f"interval, and {covered.sum()} of those have the true value."
        )


@cache
def narrowed(key):
    """The space without the half of one ordered axis that costs most to lose, if there is one."""
    problem, rng = problem_named(key), np.random.default_rng(0)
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


def after_narrow_start(key, f, space, budget, seed):
    run = campaign(problem_named(key), narrowed(key), 25, seed)
    runners.loop(run.amend(runners.dimensions(space)), f, budget)


def widened(seed):
    """30 evaluations in the whole space: after 25 in the narrowed one, or from a fresh start."""
    for key in filter(narrowed, FIELD):
        sides = {"amended": partial(after_narrow_start, key), "fresh": runners.product}
        for name, side in sides.items():
            regrets, seconds = scoring.run(side, replace(problem_named(key), budget=30), seed)
            yield name, key, scoring.to_steps(regrets) | {"seconds": round(seconds, 3)}


def print_widened(table):
    scores = scoring.score(table, "amended", "fresh", FIELD).drop(columns="time")
    print(scores.to_string(float_format="{:.3g}".format, na_rep=""))


def best_yields(runner, problem, seed):
    """After each experiment."""
    regrets = np.minimum.accumulate(scoring.run(runner, problem, seed)[0])
    return -(problem.best + regrets * (problem.typical - problem.best)).round(2)


def batches(seed):
    """The best yield after 48 experiments."""
    sides = {
        "singly": runners.product,
        "in eights": partial(runners.product, size=8),
        "Optuna GP in eights": partial(runners.optuna_gp, size=8),
    }
    for key, (name, side) in itertools.product(GRIDS, sides.items()):
        problem = replace(problem_named(key), budget=48)
        yield name, key, {"yield": best_yields(side, problem, seed)[-1]}


def print_batches(table):
    print(table.pivot_table("yield", "problem", "runner", ["mean", "min"]).round(1).to_string())
    print(table.groupby("runner")["yield"].mean().round(1))


def arylation(seed):
    """The best yield at each checkpoint. The published runs are taken in turn, one a seed."""
    published = tables.read("published_edbo_runs").cummax(axis=1).to_numpy()
    sides = {
        "singly": best_yields(runners.product, problem_named("arylation"), seed),
        "published": published[seed % len(published)],
    }
    for name, yields in sides.items():
        yield name, "arylation", {str(count): yields[count - 1] for count in CHECKPOINTS}


def print_arylation(table):
    print(table.groupby("runner")[list(map(str, CHECKPOINTS))].agg(["mean", "min"]).round(1))


PARTS = {
    "answers": (answers, print_answers),
    "widened": (widened, print_widened),
    "batches": (batches, print_batches),
    "arylation": (arylation, print_arylation),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verb", choices=["run", "score"])
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--tables", type=Path, help="the folder of measured tables")
    parser.add_argument("--seeds", type=int, nargs=2, default=[100, 110], metavar=("FROM", "TO"))
    args = parser.parse_args()
    (rows_of, show), file = PARTS[args.part], RESULTS / f"campaigns-{args.part}.jsonl"
    tables.FOLDERS += [args.tables] if args.tables else []
    if args.verb == "run":
        warnings.simplefilter("ignore")
        for seed in range(*args.seeds):
            for runner, problem, row in rows_of(seed):
                append(file, runner=runner, problem=problem, seed=seed, **row)
    show(load(file))


if __name__ == "__main__":
    main()
