"""Milliseconds of CPU time for every public entry, at 100 and 1,000 results in 10 dimensions.

With the argument ``sheets``, the same for sheets of up to 20,000 rows.
"""

import sys
import tempfile
import time
from pathlib import Path

import matplotlib.pyplot
import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor

import sk_egonn as sk

from ..functions import levy

SPACE = [(0.0, 1.0)] * 10


def timed(call, *args, **options):
    began = time.process_time()
    call(*args, **options)
    return 1e3 * (time.process_time() - began)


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
    times["load_run"] = timed(sk.load_run, folder / f"{n}.db")
    times["summary, with its fits"] = timed(run.summary)
    run.tell(X[0] / 2, levy(X[0] / 2))
    times["recommend, with its fit"] = timed(run.recommend)
    times["predict"] = timed(run.predict, X)
    times["recommend(fixed=)"] = timed(run.recommend, fixed={"x0": 0.5})
    times["ask(8, shared=)"] = timed(run.ask, 8, shared=["x0"])
    times["ask(8)"] = timed(run.ask, 8)
    sheet = run.history_.reset_index().fillna({"value": 9.0})
    times["partial_fit of the whole history"] = timed(run.partial_fit, sheet, sheet["value"])
    times["correct"] = timed(run.correct, 0, y=y[0] + 1)
    times["amend"] = timed(run.amend, [(0.0, 1.1)] * 10)
    run.recommend()
    for name in ("convergence", "evaluations", "surrogate", "importance", "predictions", "summary"):
        times[f"plot_{name}"] = timed(getattr(sk, f"plot_{name}"), run)
    matplotlib.pyplot.close("all")
    for kind in (sk.GABOOptimizer, sk.BanditOptimizer):
        times[f"{kind.__name__}, first ask"] = timed(kind(SPACE, random_state=0).fit(X, y).ask)
    for tuner in (sk.EGOSearchCV, sk.GABOSearchCV):
        space = {"constant": (-50.0, 150.0), "quantile": (0.0, 1.0)}
        search = tuner(DummyRegressor(strategy="constant"), space, n_iter=3 * n // 10, cv=2)
        times[f"{tuner.__name__}, 0.3 n candidates"] = timed(search.fit, X, y)
    return times


def measure_sheets(n, folder):
    """Each call opens the stored run anew, outside the timing, as a day's script would."""
    rng, times = np.random.default_rng(0), {}
    points = pd.DataFrame(rng.random((n, 10))).add_prefix("x")
    for suffix in (".csv", ".xlsx"):
        path = folder / f"{n}{suffix}"

        def reopened(path=path):
            run = sk.EGOOptimizer(SPACE, storage=f"{path}.db")
            assert run.history_ is not None
            return run

        reopened().fit(points.assign(status="pending"), np.full(n, np.nan))
        times[f"write_sheet, new {suffix}"] = timed(reopened().write_sheet, path)
        sheet = pd.read_csv(path) if suffix == ".csv" else pd.read_excel(path, engine="calamine")
        sheet["value"] = rng.normal(50, 10, n).round(2)
        (sheet.to_csv if suffix == ".csv" else sheet.to_excel)(path, index=False)
        times[f"read_sheet, every result new, {suffix}"] = timed(reopened().read_sheet, path)
        times[f"read_sheet, nothing new, {suffix}"] = timed(reopened().read_sheet, path)
        times[f"write_sheet, again, {suffix}"] = timed(reopened().write_sheet, path)
    replicates = np.full((n, 10), 0.5), rng.normal(50, 10, n)
    run = sk.EGOOptimizer(SPACE)
    times["partial_fit of replicates"] = timed(run.partial_fit, *replicates)
    times["partial_fit of them again"] = timed(run.partial_fit, *replicates)
    return times


def main():
    matplotlib.use("Agg")
    is_sheets = sys.argv[1:] == ["sheets"]
    timings, sizes = (measure_sheets, (200, 2000, 20_000)) if is_sheets else (measure, (100, 1000))
    with tempfile.TemporaryDirectory() as folder:
        table = pd.DataFrame({n: timings(n, Path(folder)) for n in (20, *sizes)})
    print(table.drop(columns=20).round(1).to_string())  # the first size pays for the imports


if __name__ == "__main__":
    main()
