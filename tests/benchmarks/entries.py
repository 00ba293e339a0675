"""Milliseconds for every public entry, at 100 and 1,000 observations in 10 dimensions."""

import tempfile
import time
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor

import sk_egonn as sk

from ..functions import levy

SPACE = [(0.0, 1.0)] * 10


def timed(call, *args, **options):
    began = time.perf_counter()
    call(*args, **options)
    return 1e3 * (time.perf_counter() - began)


def measure(n, folder):
    X = np.random.default_rng(0).random((n, 10))
    y, times = np.array([levy(x) for x in X]), {}
    for model in (sk.NNRegressor(), sk.FourierNetRegressor(), sk.EGONNRegressor(), sk.Kriging()):
        times[f"{model!r}.fit"] = timed(model.fit, X, y)
        times[f"{model!r}.predict"] = timed(model.predict, X)
    for label, storage in ((" with storage", folder / f"{n}.db"), ("", None)):
        run = sk.EGOOptimizer(SPACE, storage=storage, random_state=0)
        times[f"fit{label}"] = timed(run.fit, X, y)
        asks, tells = [], []
        for _ in range(10):
            asks.append(timed(run.ask))
            x = run.history_.iloc[-1, :10].tolist()
            tells.append(timed(run.tell, x, levy(np.array(x))))
        times |= {f"ask{label}": np.mean(asks), f"tell{label}": np.mean(tells)}
    times["history_"] = timed(getattr, run, "history_")
    times["recommend"] = timed(run.recommend)
    times["summary"] = timed(run.summary)
    times["ask(8)"] = timed(run.ask, 8)
    sheet = run.history_.reset_index().fillna({"value": 9.0})
    times["partial_fit of the whole history"] = timed(run.partial_fit, sheet, sheet["value"])
    times["correct"] = timed(run.correct, 0, y=y[0] + 1)
    times["amend"] = timed(run.amend, [(0.0, 1.1)] * 10)
    run.recommend()
    for name in ("convergence", "evaluations", "surrogate", "importance", "predictions"):
        times[f"plot_{name}"] = timed(getattr(sk, f"plot_{name}"), run)
    for tuner in (sk.EGOSearchCV, sk.GABOSearchCV):
        space = {"constant": (-50.0, 150.0), "quantile": (0.0, 1.0)}
        search = tuner(DummyRegressor(strategy="constant"), space, n_iter=3 * n // 10, cv=2)
        times[f"{tuner.__name__}, 0.3 n candidates"] = timed(search.fit, X, y)
    return times


def main():
    matplotlib.use("Agg")
    with tempfile.TemporaryDirectory() as folder:
        table = pd.DataFrame({n: measure(n, Path(folder)) for n in (20, 100, 1000)})
    print(table.drop(columns=20).round(1).to_string())  # the first size pays for the imports


if __name__ == "__main__":
    main()
