"""How many evaluations two optimisers need to reach the same true regret."""

import time

import numpy as np
import pandas as pd
from scipy.stats import gmean


def run(runner, problem, seed):
    """Each evaluation's true regret (0 is the best, 1 a typical point), and the runner's time."""
    rng, regrets, inside = np.random.default_rng([seed, 1]), [], 0.0

    def f(point):
        nonlocal inside
        began, truth = time.process_time(), problem.truth([point])[0]
        regrets.append((truth - problem.best) / (problem.typical - problem.best))
        inside += time.process_time() - began
        return float(truth + problem.noise * rng.standard_normal())

    began = time.process_time()
    runner(f, problem.space, problem.budget, seed)
    assert len(regrets) == problem.budget
    return regrets, time.process_time() - began - inside


def to_steps(regrets):
    """The least regret so far, as its levels and how long each lasts."""
    levels, lengths = np.unique(np.minimum.accumulate(regrets).round(5), return_counts=True)
    return {"levels": levels[::-1].tolist(), "lengths": lengths[::-1].tolist()}


def curves(runs):
    return np.array([np.repeat(run.levels, run.lengths) for run in runs.itertuples()]).clip(0)


def speed_up(ours, theirs):
    """Their cost over ours to reach what either has at 40% to 100% of the budget.

    A level that only one side reaches is lowered to the other's last, so swapping sides inverts
    the ratio.
    """
    marks = [round(share * len(ours)) - 1 for share in (0.4, 0.6, 0.8, 1.0)]
    levels = np.maximum(np.r_[ours[marks], theirs[marks]], max(ours[-1], theirs[-1])) + 0.002
    return gmean([(np.argmax(theirs <= x) + 1) / (np.argmax(ours <= x) + 1) for x in levels])


def score(table, name, peer, keys):
    """One row a problem, on the seeds that both have. Curves are means, so a bad run counts."""
    rows = {}
    for key in keys:
        sides = [table[(table.runner == r) & (table.problem == key)] for r in (name, peer)]
        if not (seeds := set(sides[0].seed) & set(sides[1].seed)):
            continue
        sides = [side[side.seed.isin(seeds)] for side in sides]
        ours, theirs = map(curves, sides)
        rows[key] = {
            "seeds": len(seeds),
            "our mean": ours[:, -1].mean(),
            "our worst": ours[:, -1].max(),
            "their mean": theirs[:, -1].mean(),
            "their worst": theirs[:, -1].max(),
            "cost": speed_up(ours.mean(axis=0), theirs.mean(axis=0)),
            "time": (sides[1].seconds.mean() + 1e-3) / (sides[0].seconds.mean() + 1e-3),
        }
    scores = pd.DataFrame.from_dict(rows, orient="index")
    if rows:
        scores.loc["geometric mean"] = scores[["cost", "time"]].apply(gmean)
    return scores
