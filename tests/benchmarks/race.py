"""Run optimisers on a suite of problems, and score the first against the others."""

import argparse
import contextlib
import warnings

import numpy as np
import pandas as pd
from scipy.stats import gmean

from ..functions import branin
from . import runners
from .problems import SUITES, Problem
from .records import RESULTS, OutOfTime, Stopwatch, append, load


def run(runner, problem, seed, cap=float("inf")):
    """The best true value after each evaluation, and the CPU seconds outside the objective."""
    values, noise, stopwatch = [], np.random.default_rng(seed), Stopwatch(cap)

    def f(u):
        with stopwatch:
            values.append(problem.objective(np.clip(np.asarray(u, dtype=float), 0, 1)))
        return values[-1] + problem.noise * noise.standard_normal()

    with contextlib.suppress(OutOfTime):
        runner(f, problem, seed)
    best = np.minimum.accumulate(values[: problem.budget])
    return [float(f"{value:.10g}") for value in best], round(stopwatch.seconds(), 3)


def median_curve(curves, budget):
    """A run that stopped early keeps its last best."""
    return np.median([curve + curve[-1:] * (budget - len(curve)) for curve in curves], axis=0)


def spent(curve, level, n_initial=0):
    """The evaluations to reach a level. A shared start is paid for whole."""
    reached = np.flatnonzero(np.asarray(curve) <= level)
    return max(reached[0] + 1, n_initial) if len(reached) else np.inf


def evaluation_ratio(ours, theirs, n_initial):
    """Their evaluations over ours, to get 99.9% of the way from the start to their final value.

    If we never get there, the ratio is the share of the budget in which they reached our final
    value, so that stalling early cannot score as a win.
    """
    level = theirs[-1] + 1e-3 * (theirs[n_initial - 1] - theirs[-1])
    if ours[-1] <= level:
        return spent(theirs, level, n_initial) / spent(ours, level, n_initial)
    return spent(theirs, ours[-1], n_initial) / len(ours)


def compare(runs, name, peer, problem):
    """On the seeds that both runners have; None if there are none."""
    sides = [runs[runs.runner == runner] for runner in (name, peer)]
    if not (seeds := set(sides[0].seed) & set(sides[1].seed)):
        return None
    sides = [side[side.seed.isin(seeds)] for side in sides]
    ours, theirs = (median_curve(side.best, problem.budget) for side in sides)
    ends = [side.best.str[-1] - problem.minimum for side in sides]
    cost = [(side.seconds / side.best.map(len)).sum() for side in sides]
    return {
        "peer": peer,
        "seeds": len(seeds),
        "our mean": ends[0].mean(),
        "our worst": ends[0].max(),
        "their mean": ends[1].mean(),
        "their worst": ends[1].max(),
        "evaluations": evaluation_ratio(ours, theirs, problem.n_initial),
        "time": cost[1] / cost[0],
    }


def score(table, name, peers, problems):
    """One row a problem, against whichever of `peers` does best on it."""
    rows = {}
    for key, problem in problems.items():
        found = [compare(table[table.problem == key], name, peer, problem) for peer in peers]
        if any(found):
            rows[key] = min(filter(None, found), key=lambda row: row["evaluations"])
    scores = pd.DataFrame.from_dict(rows, orient="index")
    scores.loc["geometric mean"] = scores[["evaluations", "time"]].apply(gmean)
    return scores


def plot(table, names, problems, file):
    """Median curves, as distances from the best known value."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 2.3 * -(-len(problems) // 5)), layout="constrained")
    for place, (key, problem) in enumerate(problems.items(), 1):
        ax, runs = figure.add_subplot(-(-len(problems) // 5), 5, place), table[table.problem == key]
        lowest = min(problem.minimum, runs.best.map(min).min())
        for colour, name in enumerate(names):
            if len(curves := runs.best[runs.runner == name]):
                gaps = median_curve(curves, problem.budget) - lowest
                ax.plot(np.arange(1, len(gaps) + 1), gaps.clip(1e-7), f"C{colour}", label=name)
        ax.set(title=key, yscale="log")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.supxlabel("evaluations")
    figure.supylabel("regret")
    figure.savefig(file, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verb", choices=["run", "score", "plot"])
    parser.add_argument(
        "runners", nargs="+", help="names in runners.py; a+b scores against the better of two"
    )
    parser.add_argument("--suite", choices=SUITES, default="race")
    parser.add_argument("--only", nargs="+", help="problem names")
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 10], metavar=("FROM", "TO"))
    parser.add_argument("--cap", type=float, default=np.inf, help="CPU seconds a run")
    parser.add_argument("--file", default=RESULTS / "race.jsonl")
    args = parser.parse_args()
    problems = {key: SUITES[args.suite][key] for key in args.only or SUITES[args.suite]}
    if args.verb == "plot":
        plot(load(args.file), args.runners, problems, f"docs/images/{args.suite}.png")
        return
    if args.verb == "score":
        table = load(args.file)
        table = table[table.seed.isin(range(*args.seeds))]
        for peer in args.runners[1:]:
            scores = score(table, args.runners[0], peer.split("+"), problems)
            print(f"\nAgainst {peer}\n{scores.to_string(float_format='{:.3g}'.format, na_rep='')}")
        return
    warnings.simplefilter("ignore")
    for name in args.runners:  # pays for the imports, so that they are not timed
        run(getattr(runners, name), Problem(branin, 2, 10, 12), 0)
    for seed in range(*args.seeds):
        for key, problem in problems.items():
            for name in args.runners:
                best, seconds = run(getattr(runners, name), problem, seed, args.cap)
                append(args.file, runner=name, problem=key, seed=seed, seconds=seconds, best=best)
                print(name, key, seed, seconds, best[-1] - problem.minimum, flush=True)


if __name__ == "__main__":
    main()
