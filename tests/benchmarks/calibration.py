"""How often 95% intervals cover held-out points of the smooth problems, with and without NN_u."""

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.dummy import DummyRegressor

from sk_egonn import EGONNRegressor

from .problems import RACE

SMOOTH = ["branin", "hartmann3", "hartmann6", "rosenbrock5", "ellipsoid5", "powers5", "airfoil16"]


def sample(problem, n, seed):
    X = np.random.default_rng(seed).random((n, problem.n_dims))
    return X, np.array([problem.objective(x) for x in X])


def main():
    rows = []
    for key in SMOOTH:
        problem = RACE[key]
        X, y = sample(problem, 400, 99)
        for n in (problem.budget // 2, problem.budget, 3 * problem.budget):
            for seed in range(5):
                model = EGONNRegressor(random_state=0).fit(*sample(problem, n, seed))
                flat = EGONNRegressor(nn_u=DummyRegressor(), random_state=0).fit(
                    *sample(problem, n, seed)
                )
                for name, part in {"NN_y": model.nn_y_, "flat NN_u": flat, "NN_u": model}.items():
                    mean, std = part.predict(X, return_std=True)
                    covered = np.mean(abs(y - mean) < 1.96 * std)
                    surprise = -stats.norm.logpdf(y, mean, std).mean() - np.log(y.std())
                    rows.append((key, n, name, covered, surprise))
    table = pd.DataFrame(rows, columns=["problem", "n", "model", "coverage", "log loss"])
    print(
        table.pivot_table(index=["problem", "n"], columns="model", sort=False).round(2).to_string()
    )
    print(table.groupby("model")[["coverage", "log loss"]].agg(["mean", "median"]).round(3))


if __name__ == "__main__":
    main()
