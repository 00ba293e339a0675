"""Simulated wall time for 8 workers to reach the sequential run's final value.

Evaluations last a log-normal time (sigma 0.5). As in the race, curves are medians over seeds, and
reaching a value means getting 99.9% of the way to it from the start.
"""

import argparse
import heapq

import numpy as np

from sk_egonn import EGOOptimizer

from .problems import RACE
from .records import RESULTS, load

WORKERS = 8


def durations(seed, count):
    return np.random.default_rng(seed).lognormal(0, 0.5, count)


def time_to_reach(problem, seed, level, limit):
    """Each worker asks as soon as it frees. Infinite if the level is not reached by `limit`."""
    space = [(0.0, 1.0)] * problem.n_dims
    optimizer = EGOOptimizer(space, n_initial_points=problem.n_initial, random_state=seed)
    start, lengths = problem.start(seed).tolist(), iter(durations(seed, 10**4))
    running, clock = [], 0.0
    while clock <= limit:
        while len(running) < WORKERS:
            # The shared start was not asked, so asking waits until all of it has been told.
            if not start and any(shared for *_, shared in running):
                break
            shared = bool(start)
            heapq.heappush(
                running, (clock + next(lengths), start.pop(0) if start else optimizer.ask(), shared)
            )
        clock, x, _ = heapq.heappop(running)
        optimizer.tell(x, problem.objective(np.array(x)))
        if optimizer.best_value_ <= level:
            return clock
    return np.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--file", default=RESULTS / "race.jsonl", help="the sequential runs")
    parser.add_argument("--only", nargs="+", default=[k for k, p in RACE.items() if p.n_dims >= 5])
    args = parser.parse_args()
    runs, shares = load(args.file).query("runner == 'egonn' and seed < @args.seeds"), {}
    for key in args.only:
        problem, curve = RACE[key], np.median(list(runs[runs.problem == key].best), axis=0)
        level = curve[-1] + 1e-3 * (curve[problem.n_initial - 1] - curve[-1])
        totals = [durations(seed, problem.budget).sum() for seed in range(args.seeds)]
        times = [
            time_to_reach(problem, s, level, 0.35 * total) / total for s, total in enumerate(totals)
        ]
        shares[key] = np.median(times)
        print(f"{key:14}{shares[key]:6.2f}   seeds: {np.round(times, 2)}", flush=True)
    print(f"median: {np.median(list(shares.values())):.2f}")


if __name__ == "__main__":
    main()
