"""The study of Jeong et al.: EGONN with adaptive hyperparameter tuning, on Hartmann-3.

Without --seeds, it runs a short version: one seed, with fewer infills and trials.
"""

import argparse
import itertools
import pickle
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sk_egonn import (
    AdaptiveHPO,
    BanditOptimizer,
    EGONNRegressor,
    EGOOptimizer,
    Kriging,
    NNRegressor,
    plot_convergence,
    plot_hyperparameters,
)

SPACE = [(0.0, 1.0)] * 3
MINIMUM = -3.862779787332663
# The paper does not define convergence, so there are two levels. A run ends at the stricter one,
# which rounds to the paper's -3.86.
NEAR, CONVERGED = 0.99 * MINIMUM, -3.855
N_INFILLS, PAPERS_MOST = 45, 28  # the paper's budget, and the most that its adaptive runs needed
N_TRIALS = 20
SCHEDULES = {"static": None, "5itr": 5, "1itr": 1}
STRATEGIES = ["ego", *SCHEDULES, "default"]
TUNED = {"full": None, "subset": ["activation", "epochs", "lr"]}
BINS = {
    "neurons": [3, 7, 11, 16],
    "epochs": [999, 2000, 3000, 4000, 5000],
    "lr": [0, 1e-3, 1e-2, 1e-1],
}


class ColdBandit(BanditOptimizer):
    """Ignores the last round's best setting, which `AdaptiveHPO` enqueues."""

    def enqueue(self, x):
        pass


# Each changes one argument of `make_optimizer`.
ABLATIONS = {
    "one-by-one": {"batch": 1},
    "cold-rounds": {"tuner": ColdBandit},
    "5-held-out": {"n_held_out": 5},
}


def hartmann(x):
    widths = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    bumps = np.exp(-np.sum(widths * (x - 1e-4 * np.array(centres)) ** 2, axis=1))
    return -bumps @ [1.0, 1.2, 3.0, 3.2]


def make_optimizer(strategy, hps, seed, n_trials=N_TRIALS, batch=10, tuner=None, n_held_out=20):
    start = {"initial_design": "plain-halton", "n_initial_points": 10, "random_state": seed}
    published = start | {"search": "differential-evolution", "local_search": False, "warp": False}
    if strategy == "default":
        return EGOOptimizer(SPACE, **start)
    if strategy == "ego":  # Algorithm 1
        return EGOOptimizer(SPACE, Kriging(smoothness=np.inf), **published)
    network = NNRegressor(hidden_layers=3, neurons=13, alpha=0)  # Algorithm 2
    rounds = {"n_trials": n_trials, "n_points": batch, "optimizer": tuner}
    tuned = AdaptiveHPO(network, TUNED[hps], SCHEDULES[strategy], **rounds)
    egonn = EGONNRegressor(tuned, tuned, held_out=slice(10, 10 + n_held_out))
    return EGOOptimizer(SPACE, egonn, **published | {"n_initial_points": 10 + n_held_out})


def run(optimizer, n_infills):
    """The finished optimiser, and the CPU seconds that it took."""
    began = time.process_time()
    for _ in range(optimizer.n_initial_points + n_infills):
        x = optimizer.ask()
        optimizer.tell(x, hartmann(x))
        if optimizer.best_value_ <= CONVERGED:
            break
    return optimizer, time.process_time() - began


def networks(optimizer):
    return {"NN_y": optimizer.estimator_.nn_y_, "NN_u": optimizer.estimator_.nn_u_}


def measures(optimizer, seconds):
    best = optimizer.history_["value"].cummin().to_numpy()[optimizer.n_initial_points :]
    row = {"infills": len(best), "best": best[-1], "best_at_28": best[:PAPERS_MOST][-1]}
    for name, level in {"to_near": NEAR, "to_converged": CONVERGED}.items():
        row[name] = np.argmax(best <= level) + 1 if best[-1] <= level else np.inf
    row |= {"seconds": seconds, "tuning_seconds": 0, "adam": np.nan, "high_lr": np.nan}
    if isinstance(getattr(optimizer.estimator, "nn_y", None), AdaptiveHPO):
        fits_y, fits_u = (network.hp_history_ for network in networks(optimizer).values())
        row["tuning_seconds"] = fits_y["hpo_seconds"].sum() + fits_u["hpo_seconds"].sum()
        row["adam"] = np.mean(fits_y.get("optimizer", "adam") == "adam")
        row["high_lr"] = np.mean(fits_y["lr"] > 0.01)
    return row


def summarize(results):
    """The median infills to each level with how many runs reached it, and means over the seeds."""

    def infills(counts):
        median = f"{counts.median():g}".replace("inf", "never")
        return f"{median} ({np.isfinite(counts).sum()}/{len(counts)})"

    def mean_and_worst(values):
        return f"{values.mean():.3f} ({values.max():.3f})"

    groups = results.groupby(["strategy", "hps", "ablation"], sort=False)
    seconds = groups[["seconds", "tuning_seconds"]].sum().div(groups["infills"].sum(), axis=0)
    parts = [
        groups[["to_near", "to_converged"]].agg(infills),
        groups[["best_at_28", "best"]].agg(mean_and_worst),
        seconds.add_suffix("_an_infill").round(2),
        groups[["adam", "high_lr"]].mean().round(2),
    ]
    return pd.concat(parts, axis=1)


def shares(optimizers):
    """The percentage of NN_y's fits that used each choice."""
    fits = pd.concat(o.estimator_.nn_y_.hp_history_ for o in optimizers)
    parts = {
        name: (pd.cut(fits[name], BINS[name]) if name in BINS else fits[name])
        .value_counts(normalize=True, sort=False)
        .sort_index()
        .rename(str)
        for name in optimizers[0].estimator_.nn_y_.best_params_
    }
    return 100 * pd.concat(parts, names=["hyperparameter", "choice"])


def draw_convergence(runs, sets, file):
    figure, panels = plt.subplots(
        1, len(sets), figsize=(5.5 * len(sets), 4), layout="constrained", squeeze=False
    )
    for ax, hps in zip(panels[0], sets, strict=True):
        groups = {strategy: group for (strategy, h), group in runs.items() if h in (hps, "none")}
        plot_convergence(groups, optimum=MINIMUM, ax=ax)
        for level in (NEAR, CONVERGED):
            ax.axhline(level - MINIMUM, color="grey", linestyle=":")
        ax.set(title=f"Hartmann-3, {hps} hyperparameters", ylim=(0.005, 5))
    figure.savefig(file)


def report_tuning(tuned, hps, out):
    """The paper's table of shares and its histories, for one set of hyperparameters."""
    table = pd.DataFrame({strategy: shares(group) for strategy, group in tuned.items()})
    table.fillna(0).round(1).to_csv(out / f"shares_{hps}.csv")
    for name in ("NN_y", "NN_u"):
        panels = None
        for strategy, group in tuned.items():
            panels = plot_hyperparameters(networks(group[0])[name], label=strategy, ax=panels)
        handles = panels[0].get_legend_handles_labels()
        panels[0].figure.legend(
            *handles, loc="outside upper center", ncols=4, title=f"{name}, seed 0"
        )
        panels[0].figure.savefig(out / f"hyperparameters_{hps}_{name}.png")


def run_study(args):
    n_infills, n_trials = (N_INFILLS, N_TRIALS) if args.seeds else (3, 3)
    sets = args.hps if args.seeds else ["subset"]
    cases = [
        (strategy, hps, "none")
        for strategy in args.strategy
        for hps in (sets if strategy in SCHEDULES else ["none"])
    ] + [("5itr", "subset", name) for name in args.ablate]
    (args.out / "runs").mkdir(parents=True, exist_ok=True)

    runs, rows = {}, []
    for seed, (strategy, hps, ablation) in itertools.product(range(args.seeds or 1), cases):
        if strategy == "1itr" and seed >= (args.seeds_1itr or np.inf):
            continue
        changes = ABLATIONS.get(ablation, {})
        budget = min(n_infills, PAPERS_MOST) if changes else n_infills
        file = args.out / "runs" / f"{strategy}_{hps}_{ablation}_{seed}_{budget}.pickle"
        if not (args.resume and file.exists()):
            optimizer = make_optimizer(strategy, hps, seed, n_trials, **changes)
            file.write_bytes(pickle.dumps(run(optimizer, budget)))
        optimizer, seconds = pickle.loads(file.read_bytes())
        if not changes:
            runs.setdefault((strategy, hps), []).append(optimizer)
        case = {"strategy": strategy, "hps": hps, "ablation": ablation, "seed": seed}
        rows.append(case | measures(optimizer, seconds))
        print(*rows[-1].values(), flush=True)
        pd.DataFrame(rows).round(5).to_csv(args.out / "results.csv", index=False)

    draw_convergence(runs, sets, args.out / "convergence.png")
    for hps in sets:
        if tuned := {strategy: group for (strategy, h), group in runs.items() if h == hps}:
            report_tuning(tuned, hps, args.out)
    plt.close("all")
    return args.out / "results.csv"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--seeds-1itr", type=int, help="fewer seeds for the slowest strategy")
    parser.add_argument("--strategy", nargs="+", choices=STRATEGIES, default=STRATEGIES)
    parser.add_argument("--hps", nargs="+", choices=TUNED, default=list(TUNED))
    parser.add_argument(
        "--ablate", nargs="+", choices=ABLATIONS, default=[], help="also run 5itr with each change"
    )
    parser.add_argument("--out", type=Path, default=Path("out/egonn"))
    parser.add_argument("--resume", action="store_true", help="reuse the runs finished in --out")
    parser.add_argument("--score", type=Path, help="report the runs in this CSV file instead")
    args = parser.parse_args()
    results = pd.read_csv(args.score or run_study(args))
    print(summarize(results).to_string(na_rep=""))


if __name__ == "__main__":
    main()
