"""The study "Sample Efficient Hyperparameter Optimization": GA, BO and GA+BO on two tasks.

It runs a short version unless given --full: 100 evaluations and 10 repeats.
"""

import argparse
import functools
from pathlib import Path

import gabo_cnn
import gabo_fault
import matplotlib.pyplot as plt
import pandas as pd
from scipy import stats

from sk_egonn import EGOOptimizer, GABOOptimizer, Kriging, minimize

METHODS = {
    "GA": {"optimizer": GABOOptimizer, "guide": None},
    "BO": {
        "optimizer": EGOOptimizer,
        "estimator": Kriging(),
        "acquisition": "pi",
        "local_search": False,
        "warp": False,
        "n_initial_points": 10,
        "initial_design": "random",
    },
    "GA+BO": {"optimizer": GABOOptimizer, "brood": 1, "warp": False},
    "GA+BO, brood 20": {"optimizer": GABOOptimizer, "brood": 20, "warp": True},
}
EARLY = 30  # evaluations, after which the best validation score is also recorded


def prepare(args):
    """The space, and a function from a repeat's number to its score function."""
    if args.task == "cnn":
        data = gabo_cnn.load(args.data)
        print(f"Training on {args.train} of {len(data[1])} images for {args.epochs} epochs.")
        return gabo_cnn.SPACE, lambda seed: gabo_cnn.make_score(data, seed, args.train, args.epochs)
    if args.data is None:
        print("No --data given, so the faults are simulated coverage spectra.")
    faults = gabo_fault.read_fluccs(args.data) if args.data else gabo_fault.simulate_faults()
    return gabo_fault.SPACE, functools.partial(gabo_fault.make_score, faults)


def with_interval(values):
    half = stats.t.ppf(0.975, len(values) - 1) * values.sem()
    return f"{values.mean():.4f} ± {half:.4f}"


def summarize(results):
    """Means with 95% intervals. A repeat's methods share data and seed, so they are paired."""
    columns = {}
    for part in ("early", "validation", "test"):
        scores = results.pivot(index="repeat", columns="method", values=part)[list(METHODS)]
        columns[part] = scores.apply(with_interval)
        columns[f"{part}, worst"] = scores.min().round(4)
        columns[f"{part}, less GA+BO"] = scores.sub(scores["GA+BO"], axis=0).apply(with_interval)
    return pd.DataFrame(columns)


def draw(results, task, file):
    figure, panels = plt.subplots(1, 2, figsize=(11.5, 3.5), layout="constrained")
    titles = {
        "validation": "best score found (the paper's measure)",
        "test": "that setting on held-out data",
    }
    for ax, (part, title) in zip(panels, titles.items(), strict=True):
        ax.boxplot(
            [results.loc[results["method"] == m, part] for m in METHODS], tick_labels=list(METHODS)
        )
        ax.set(title=title, ylabel="accuracy" if task == "cnn" else "1 - mean normalised rank")
    figure.savefig(file)


def run_study(args):
    n_calls, n_repeats = (100, args.repeats) if args.full else (13, 2)
    (space, make_score), rows = prepare(args), []
    for repeat in range(n_repeats):
        score = make_score(repeat)
        validate = functools.partial(score, part="validation")
        for method, options in METHODS.items():
            run = minimize(
                validate, space, n_calls, direction="maximize", random_state=repeat, **options
            )
            early = run.history_["value"][:EARLY].max()
            rows.append((method, repeat, early, run.best_value_, score(run.best_params_, "test")))
            print(*rows[-1], flush=True)
            results = pd.DataFrame(
                rows, columns=["method", "repeat", "early", "validation", "test"]
            )
            results.to_csv(args.out / f"{args.task}.csv", index=False, float_format="%.6f")
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=["cnn", "fault"], required=True)
    parser.add_argument("--out", type=Path, default=Path("out/gabo"))
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--repeats", type=int, default=10, help="with --full")
    parser.add_argument("--data", type=Path, help="a folder of FLUCCS tables, or of MNIST's files")
    parser.add_argument("--train", type=int, default=500, help="the CNN's training images")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--score", type=Path, help="report the runs in this CSV file instead")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    results = pd.read_csv(args.score) if args.score else run_study(args)
    print(summarize(results).to_string())
    draw(results, args.task, args.out / f"{args.task}.png")


if __name__ == "__main__":
    main()
