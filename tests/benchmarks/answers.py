"""Whether `summary()` can be quoted: noisy constrained runs, against their known functions."""

import argparse
import re

import numpy as np
import pandas as pd

import sk_egonn as sk


def problem(rng):
    """A bowl whose centre one or two curved limits cut off, in two to four dimensions."""
    d, count = rng.integers(2, 5), rng.integers(1, 3)
    centre, normals = rng.uniform(0.25, 0.75, d), rng.normal(size=(count, d))
    normals = (normals + 2 * normals[0]) / np.linalg.norm(normals + 2 * normals[0], axis=1)[:, None]
    cuts = rng.uniform(0.03, 0.2, count)

    def truth(x):
        offset = np.array(x) - centre
        return offset @ offset, normals @ offset + 0.3 * np.sin(3 * offset[0]) ** 2 + cuts

    return d, count, truth


def one_run(seed):
    rng = np.random.default_rng(seed)
    (d, count, truth), noise = problem(rng), rng.choice([0.01, 0.03, 0.1, 0.3])

    def measure(x):
        loss, limits = truth(x)
        readings = limits + 0.3 * noise * rng.normal(size=count)
        return loss + 0.15 * noise * rng.normal(), {f"g{i}": g for i, g in enumerate(readings)}

    constraints = [sk.Constraint(f"g{i}", high=0) for i in range(count)]
    budget = int(rng.choice([15, 25, 40]))
    run = sk.minimize(measure, [(0.0, 1.0)] * d, budget, constraints=constraints, random_state=seed)
    text, (loss, limits) = run.summary(), truth(run.recommend())
    ends = re.search(r"interval: (\S+) to (\S+)\)", text)
    return {
        "noise": noise,
        "stated chance": int(re.findall(r"met is (\d+)%", text)[-1]) / 100,
        "met": np.all(limits <= 0),
        "best_params_ met": np.all(truth(run.best_params_)[1] <= 0),
        "interval held": float(ends[1]) <= loss <= float(ends[2]) if ends else np.nan,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 100], metavar=("FROM", "TO"))
    table = pd.DataFrame(map(one_run, range(*parser.parse_args().seeds))).astype(float)
    print(table.groupby("noise").mean().round(3), table.mean().round(3)[1:].to_string(), sep="\n")


if __name__ == "__main__":
    main()
