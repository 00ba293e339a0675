"""The study of Jeong et al.: EGONN with adaptive hyperparameter tuning, on Hartmann-3.

With none of --strategy, --hps and --seeds, it runs a short version: fewer infills and trials.
"""

import argparse
import itertools
import pickle
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sk_egonn import (
    AdaptiveHPO,
    EGONNRegressor,
    EGOOptimizer,
    Kriging,
    NNRegressor,
    plot_convergence,
    plot_hyperparameters,
)

SPACE = [(0.0, 1.0)] * 3
MINIMUM, CONVERGED = -3.862779787332663, -3.855
SCHEDULES = {
    "static": {"every": None},
    "5itr": {"every": 5},
    "1itr": {"every": 1},
    "triggered": {"every": None, "tolerance": 2.0},  # in standard deviations of the targets
}
STRATEGIES = ["ego", *SCHEDULES, "default"]
TUNED = {"full": None, "subset": ["activation", "epochs", "lr"]}
BINS = {
    "neurons": [3, 7, 11, 16],
    "epochs": [999, 2000, 3000, 4000, 5000],
    "lr": [0, 1e-3, 1e-2, 1e-1],
}


def hartmann(x):
    widths = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    bumps = np.exp(-np.sum(widths * (x - 1e-4 * np.array(centres)) ** 2, axis=1))
    return -bumps @ [1.0, 1.2, 3.0, 3.2]


def make_optimizer(strategy, hps, seed, n_trials):
    start = {"initial_design": "plain-halton", "n_initial_points": 10, "random_state": seed}
    published = start | {"search": "differential-evolution", "local_search": False, "warp": False}
    if strategy == "default":
        return EGOOptimizer(SPACE, **start)
    if strategy == "ego":  # Algorithm 1
        return EGOOptimizer(SPACE, Kriging(smoothness=np.inf), **published)
    network = NNRegressor(hidden_layers=3, neurons=13, optimizer="adam", alpha=0)  # Algorithm 2
    tuned = AdaptiveHPO(network, TUNED[hps], n_trials=n_trials, **SCHEDULES[strategy])
    egonn = EGONNRegressor(tuned, tuned, held_out=slice(10, 30))
    return EGOOptimizer(SPACE, egonn, **published | {"n_initial_points": 30})


def run(strategy, hps, seed, n_infills, n_trials):
    optimizer = make_optimizer(strategy, hps, seed, n_trials)
    for _ in range(optimizer.n_initial_points + n_infills):
        x = optimizer.ask()
        optimizer.tell(x, hartmann(x))
    return optimizer


def result_row(strategy, hps, seed, optimizer):
    history = optimizer.history_
    converged = np.flatnonzero(history["value"] <= CONVERGED) + 1 - optimizer.n_initial_points
    hpo, train = 0.0, history["ask_seconds"].sum()  # without tuning: all of the optimiser's time
    if strategy in SCHEDULES:
        fits = pd.concat(network.hp_history_ for network in networks(optimizer).values())
        hpo, train = fits["hpo_seconds"].sum(), fits["train_seconds"].sum()
    return {
        "strategy": strategy,
        "hps": hps,
        "seed": seed,
        "evaluations": len(history),
        "best": optimizer.best_value_,
        "infills_to_converge": max(converged[0], 0) if len(converged) else np.nan,
        "hpo_seconds": round(hpo, 2),
        "train_seconds": round(train, 2),
    }


def networks(optimizer):
    return {"NN_y": optimizer.estimator_.nn_y_, "NN_u": optimizer.estimator_.nn_u_}


def summarize(results):
    """Medians over seeds. A run that never converged counts as infinitely many infills."""
    filled = results.fillna({"infills_to_converge": np.inf}).drop(columns="seed")
    groups = filled.groupby(["strategy", "hps"], sort=False)
    converged = groups["infills_to_converge"].agg(lambda x: f"{np.isfinite(x).sum()}/{len(x)}")
    return groups.median().assign(converged=converged)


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


def report(runs, hps, out):
    """The paper's figures and table of shares, for one set of hyperparameters."""
    groups = {strategy: group for (strategy, h), group in runs.items() if h in (hps, "none")}
    ax = plot_convergence(groups, optimum=MINIMUM)
    ax.axhline(CONVERGED - MINIMUM, color="grey", linestyle=":")
    ax.set(title=f"Hartmann-3, {hps} hyperparameters", ylim=(1e-5, 5))
    ax.figure.savefig(out / f"convergence_{hps}.png")
    tuned = {strategy: group for strategy, group in groups.items() if strategy in SCHEDULES}
    if not tuned:
        return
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
    plt.close("all")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strategy", nargs="+", choices=STRATEGIES)
    parser.add_argument("--hps", nargs="+", choices=TUNED)
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--out", type=Path, default=Path("out/egonn"))
    parser.add_argument("--resume", action="store_true", help="reuse the runs finished in --out")
    args = parser.parse_args()
    short = not (args.strategy or args.hps or args.seeds)
    sizes, sets = ((6, 4), ["subset"]) if short else ((45, 30), args.hps or list(TUNED))
    (args.out / "runs").mkdir(parents=True, exist_ok=True)

    runs, rows = {}, []
    for seed, strategy in itertools.product(range(args.seeds or 1), args.strategy or STRATEGIES):
        for hps in sets if strategy in SCHEDULES else ["none"]:
            file = args.out / "runs" / f"{strategy}_{hps}_{seed}_{sizes[0]}.pickle"
            if not (args.resume and file.exists()):
                file.write_bytes(pickle.dumps(run(strategy, hps, seed, *sizes)))
            optimizer = pickle.loads(file.read_bytes())
            runs.setdefault((strategy, hps), []).append(optimizer)
            rows.append(result_row(strategy, hps, seed, optimizer))
            print(*rows[-1].values(), flush=True)
            pd.DataFrame(rows).to_csv(args.out / "results.csv", index=False)
    summary = summarize(pd.DataFrame(rows))
    summary.to_csv(args.out / "summary.csv")
    print(summary.to_string())
    for hps in sets:
        report(runs, hps, args.out)


if __name__ == "__main__":
    main()
