"""Constrained problems, one of which crashes, beside Optuna's GP sampler and egobox."""

import argparse
import contextlib
import warnings

import numpy as np
import pandas as pd
from scipy.stats import qmc

from examples import airfoil
from sk_egonn import EGOOptimizer

from ..textbook import TEXTBOOK, Task
from .race import infills, median_curve
from .records import RESULTS, OutOfTime, Stopwatch, append, load

CAP = 20  # seconds a run; egobox swallows the stopwatch's exception, so it is told directly
TASKS = {
    "airfoil": Task(airfoil.simulate, airfoil.SPACE, airfoil.CONSTRAINTS, 120, 20, 0.004928),
    **TEXTBOOK,
}


def excesses(task, point, reported):
    """One number a finite bound, at most zero where it is met."""
    values = [c.func(point) if c.func else reported[c.name] for c in task.constraints]
    pairs = [
        (c.bounds[0] - v, v - c.bounds[1]) for c, v in zip(task.constraints, values, strict=True)
    ]
    return [excess for pair in pairs for excess in pair if excess != -np.inf]


def egonn(f, task, start, seed):
    optimizer = EGOOptimizer(
        task.space, constraints=task.constraints, n_initial_points=len(start), random_state=seed
    )
    for step in range(task.budget):
        point = start[step] if step < len(start) else optimizer.ask()
        optimizer.tell(point, *f(point) or [None])


def optuna_gp(f, task, start, seed):
    """Helped by hand: a crash is told as the worst of everything seen so far."""
    import optuna

    seen = []

    def objective(trial):
        point = {name: trial.suggest_float(name, *bounds) for name, bounds in task.space.items()}
        if result := f(point):
            seen.append([result[0], *excesses(task, point, result[1])])
        if not seen:
            return np.nan
        value, *rest = map(float, seen[-1] if result else np.max(seen, axis=0))
        trial.set_user_attr("excesses", rest)
        return value

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.GPSampler(
        seed=seed,
        n_startup_trials=len(start),
        deterministic_objective=True,
        constraints_func=lambda trial: trial.user_attrs["excesses"],
    )
    study = optuna.create_study(sampler=sampler)
    for point in start:
        study.enqueue_trial(point)
    study.optimize(objective, task.budget)


def egobox(f, task, start, seed):
    """A crash is told as NaN, and left out of the initial design."""
    import egobox as egx

    count = len(excesses(task, start[0], {c.name: 0 for c in task.constraints}))

    def rows(X):
        points = [dict(zip(task.space, x, strict=True)) for x in X]
        results = [(point, f(point)) for point in points]
        return np.array(
            [[r[0], *excesses(task, p, r[1])] if r else [np.nan] * (count + 1) for p, r in results]
        )

    X = np.array([list(point.values()) for point in start])
    y = rows(X)
    ok = ~np.isnan(y[:, 0])
    box = [list(bounds) for bounds in task.space.values()]
    egor = egx.Egor(box, n_cstr=count, x_doe=X[ok], y_doe=y[ok])
    egor.minimize(rows, max_iters=task.budget - len(start), seed=seed, timeout=CAP)


def run(runner, task, seed):
    values, stopwatch = [], Stopwatch(CAP)

    def f(point):
        with stopwatch:
            result = task.simulate(point)
            feasible = result and max(excesses(task, point, result[1])) <= 0
            values.append(result[0] if feasible else np.inf if result else np.nan)
        return result

    unit = qmc.Halton(len(task.space), scramble=True, seed=seed).random(task.n_initial)
    rows = qmc.scale(unit, *np.transpose(list(task.space.values()))).tolist()
    with contextlib.suppress(OutOfTime):
        runner(f, task, [dict(zip(task.space, row, strict=True)) for row in rows], seed)
    return {
        "seconds": round(stopwatch.seconds(), 2),
        "crashes": int(np.isnan(values[task.n_initial :]).sum()),
        "best": [float(f"{v:.8g}") for v in np.fmin.accumulate([1e9, *values])[1:]],
    }


def score(table):
    rows = {}
    for (key, runner), runs in table.groupby(["problem", "runner"]):
        task, lengths = TASKS[key], runs.best.map(len)
        curve = median_curve(runs.best, task.budget)
        rows[key, runner] = {
            "feasible": f"{sum(best[-1] < 1e9 for best in runs.best)}/{len(runs)}",
            "evaluations": lengths.median(),
            "best": curve[-1],
            "excess %": 100 * (curve[-1] / task.optimum - 1),
            "to 0.0072": infills(curve, 0.0072, 0) if key == "airfoil" else "",
            "crashes": runs.crashes.median(),
            "s/proposal": (runs.seconds / (lengths - task.n_initial)).median(),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runners", nargs="*", help="egonn, optuna_gp, egobox; none to only score")
    parser.add_argument("--only", nargs="+", default=list(TASKS))
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 5], metavar=("FROM", "TO"))
    parser.add_argument("--file", default=RESULTS / "constrained.jsonl")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.runners:
        run(globals()[name], TASKS["gramacy"]._replace(budget=12), 0)  # imports
        for key in args.only:
            for seed in range(*args.seeds):
                row = run(globals()[name], TASKS[key], seed)
                append(args.file, runner=name, problem=key, seed=seed, **row)
                print(name, key, seed, row["seconds"], row["crashes"], row["best"][-1], flush=True)
    print(score(load(args.file)).to_string(float_format="{:.6g}".format))


if __name__ == "__main__":
    main()
