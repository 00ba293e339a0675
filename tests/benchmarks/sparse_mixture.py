"""Four of twenty ingredients in steps of 0.5%: are the recipes valid, and how long is an ask?"""

import argparse
import time
from decimal import Decimal

import numpy as np

import sk_egonn as sk

from .records import RESULTS, append, load

FILE = RESULTS / "sparse-mixture.jsonl"
NAMES = [f"x{i}" for i in range(20)]
BUDGET = 100


def is_valid(point):
    amounts = [Decimal(str(amount)) for amount in point.values()]
    is_on_grid = all(amount >= 0 and amount % Decimal("0.5") == 0 for amount in amounts)
    return is_on_grid and sum(amounts) == 100 and np.count_nonzero(amounts) <= 4


def run(seed):
    """The loss is the distance to a hidden recipe of four, in percentage points."""
    rng, hidden = np.random.default_rng(seed), np.zeros(len(NAMES))
    hidden[rng.choice(len(NAMES), 4, replace=False)] = 40, 30, 20, 10
    mixture = sk.Mixture(dict.fromkeys(NAMES, (0, 100)), total=100, step=0.5, max_used=4)
    optimizer, seconds, n_valid = sk.EGOOptimizer(mixture, random_state=seed), [], 0
    for _ in range(BUDGET):
        began = time.process_time()
        point = optimizer.ask()
        seconds.append(time.process_time() - began)
        n_valid += is_valid(point)
        optimizer.tell(point, float(np.linalg.norm([*point.values()] - hidden)))
    return {
        "valid": n_valid / BUDGET,
        "mean ask": round(np.mean(seconds), 3),
        "slowest ask": round(max(seconds), 3),
        "distance": round(optimizer.best_value_, 2),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verb", choices=["run", "score"])
    parser.add_argument("--seeds", type=int, nargs=2, default=[100, 105], metavar=("FROM", "TO"))
    args = parser.parse_args()
    if args.verb == "run":
        sk.minimize(sum, [(0.0, 1.0)], 8)  # imports are not to be timed
        for seed in range(*args.seeds):
            append(FILE, runner="product", problem="4 of 20", seed=seed, **run(seed))
    print(load(FILE).drop(columns=["runner", "problem"]).to_string(index=False))


if __name__ == "__main__":
    main()
