"""Constrained problems, one of which crashes, beside Optuna's GP sampler and egobox."""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy import optimize
from scipy.stats import qmc

from examples import airfoil
from sk_egonn import EGOOptimizer

from ..textbook import TEXTBOOK, Task
from .race import median_curve, spent
from .records import RESULTS, Stopwatch, append, load

TASKS = {
    "airfoil": Task(airfoil.simulate, airfoil.SPACE, airfoil.CONSTRAINTS, 120, 20, 0.004928),
    **TEXTBOOK,
}


def excesses(constraints, point, reported):
    """One number a finite bound, at most zero where it is met."""
    values = [c.func(point) if c.func else reported[c.name] for c in constraints]
    pairs = [(c.bounds[0] - v, v - c.bounds[1]) for c, v in zip(constraints, values, strict=True)]
    return [excess for pair in pairs for excess in pair if excess != -np.inf]


def cheap_excesses(task, x):
    point = dict(zip(task.space, x, strict=True))
    return np.array(excesses([c for c in task.constraints if c.func], point, {}))


def repaired(task, point):
    """The nearest point that meets the cheap constraints."""
    x, box = np.array(list(point.values())), list(task.space.values())
    if np.all(cheap_excesses(task, x) <= 0):
        return point
    found = optimize.minimize(
        lambda z: np.sum(((z - x) / np.ptp(box, axis=1)) ** 2),
        x,
        bounds=box,
        constraints={"type": "ineq", "fun": lambda z: -cheap_excesses(task, z) - 1e-6},
    )
    return dict(zip(task.space, found.x.clip(*np.transpose(box)).tolist(), strict=True))


def egonn(f, task, start, seed):
    optimizer = EGOOptimizer(
        task.space, constraints=task.constraints, n_initial_points=len(start), random_state=seed
    )
    for step in range(task.budget):
        point = start[step] if step < len(start) else optimizer.ask()
        optimizer.tell(point, *f(point) or [None])


def optuna_gp(f, task, start, seed, **options):
    """It knows neither crashes nor cheap constraints, so it is helped as a user would help it.

    A crash is told as the worst of everything seen. A proposal is moved to meet the cheap
    constraints before it is simulated.
    """
    import optuna

    def suggest(trial):
        return {name: trial.suggest_float(name, *bounds) for name, bounds in task.space.items()}

    def objective(trial):
        if result := f(point := suggest(trial)):
            seen.append([result[0], *excesses(task.constraints, point, result[1])])
        if not seen:
            return np.nan
        value, *rest = map(float, seen[-1] if result else np.max(seen, axis=0))
        trial.set_user_attr("excesses", rest)
        return value

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.GPSampler(
        seed=seed,
        n_startup_trials=len(start),
        constraints_func=lambda trial: trial.user_attrs["excesses"],
        **options,
    )
    study, seen = optuna.create_study(sampler=sampler), []
    for step in range(task.budget):
        if step >= len(start):
            proposal = repaired(task, suggest(trial := study.ask()))
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
        study.enqueue_trial(start[step] if step < len(start) else proposal)
        study.optimize(objective, 1)


def optuna_gp_exact(f, task, start, seed):
    optuna_gp(f, task, start, seed, deterministic_objective=True)


def egobox(f, task, start, seed):
    """With its cheap constraints, and its model of where simulations crash.

    It takes violations up to 1e-4 for feasible, so its bounds are tightened by that much.
    """
    import egobox as egx

    simulated = [c for c in task.constraints if not c.func]
    count = len(excesses(simulated, start[0], {c.name: 0 for c in simulated}))

    def row(x):
        result = f(point := dict(zip(task.space, x, strict=True)))
        if not result:
            return np.full(count + 1, np.nan)
        return np.r_[result[0], np.add(excesses(simulated, point, result[1]), 1e-4)]

    def cheap(i):
        def excess(x):
            return cheap_excesses(task, x)[i] + 1e-4

        return excess, lambda x: optimize.approx_fprime(x, excess)

    def rows(X):
        return np.array([row(x) for x in X])

    X = np.array([list(point.values()) for point in start])
    y = rows(X)
    crashes = np.isnan(y).any()
    egor = egx.Egor(
        [list(bounds) for bounds in task.space.values()],
        n_cstr=count,
        x_doe=X,
        y_doe=y,
        **{"failsafe_strategy": egx.FailsafeStrategy.VIABILITY} if crashes else {},
    )
    fcstrs = [cheap(i) for i in range(len(cheap_excesses(task, X[0])))]
    egor.minimize(rows, fcstrs=fcstrs, max_iters=task.budget - len(start), seed=seed)


def run(runner, task, seed):
    values, stopwatch = [], Stopwatch()

    def f(point):
        with stopwatch:
            result = task.simulate(point)
            feasible = result and max(excesses(task.constraints, point, result[1])) <= 0
            values.append(result[0] if feasible else np.inf if result else np.nan)
        return result

    unit = qmc.Halton(len(task.space), scramble=True, seed=seed).random(task.n_initial)
    rows = qmc.scale(unit, *np.transpose(list(task.space.values()))).tolist()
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
        ends = runs.best.str[-1].where(lambda best: best < 1e9)
        rows[key, runner] = {
            "feasible": f"{ends.count()}/{len(runs)}",
            "evaluations": lengths.median(),
            "median": curve[-1],
            "mean": ends.mean(),
            "worst": ends.max(),
            "to 0.0072": spent(curve, 0.0072) if key == "airfoil" else "",
            "crashes": runs.crashes.median(),
            "s/proposal": (runs.seconds / (lengths - task.n_initial)).median(),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runners", nargs="*", help="functions of this file; none to only score")
    parser.add_argument("--only", nargs="+", default=list(TASKS))
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 10], metavar=("FROM", "TO"))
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
