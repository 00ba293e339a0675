"""Seconds for what must stay quick at a large size, or beside other processes."""

import multiprocessing
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import sk_egonn as sk

from ..functions import levy

SPACE = {f"x{i}": (0.0, 1.0) for i in range(6)}
RNG = np.random.default_rng(0)


def timed(call, *args, **options):
    began = time.perf_counter()
    call(*args, **options)
    return time.perf_counter() - began


def table(n):
    X = RNG.random((n, len(SPACE)))
    return pd.DataFrame(X, columns=list(SPACE)).assign(value=[levy(x) for x in X])


def later_asks(optimizer, f):
    """The mean of ten, after ten."""
    optimizer.run(f, len(optimizer.history_) + 20)
    return optimizer.history_["ask_seconds"][-10:].mean()


def tells(path):
    optimizer = sk.EGOOptimizer(SPACE, storage=path)
    return [
        timed(optimizer.tell, x := optimizer.ask(), levy(np.array([*x.values()])))
        for _ in range(50)
    ]


def storage(folder):
    with multiprocessing.get_context("spawn").Pool(4) as pool:
        yield (
            "tell while four processes ask, 99th percentile",
            np.quantile(pool.map(tells, [folder / "shared.db"] * 4), 0.99),
        )
    rows, path = table(100_000), folder / "long.db"
    sk.EGOOptimizer(SPACE, storage=path).fit(rows, rows["value"])
    yield (
        "opening 100,000 stored rows",
        timed(lambda: sk.EGOOptimizer(SPACE, storage=path).history_),
    )
    opened = f"sk_egonn.EGOOptimizer({SPACE}, storage={str(folder / 'shared.db')!r})"
    for name, code in {"import": "", "import and tell": f"{opened}.tell([0.5] * 6, 1)"}.items():
        command = [sys.executable, "-c", f"import sk_egonn; {code}"]
        yield (
            f"{name}, in a fresh process",
            min(timed(subprocess.run, command, check=True) for _ in range(3)),
        )


def asks():
    pool = pd.DataFrame(RNG.random((100_000, 20)))
    optimizer = sk.EGOOptimizer({"row": sk.Catalog(pool)})
    yield (
        "ask in a pool of 100,000 rows and 20 columns",
        later_asks(optimizer, lambda p: levy(pool.loc[p["row"]].to_numpy())),
    )
    optimizer = sk.EGOOptimizer(SPACE, related=[table(200) for _ in range(20)])
    yield "first ask with 20 related runs of 200 rows", timed(optimizer.ask)
    yield "later asks", later_asks(optimizer, lambda p: levy(np.array([*p.values()])))

    def distances(point):
        return {
            f"f{i}": np.sum((np.array([*point.values()]) - np.eye(6)[i]) ** 2) for i in range(4)
        }

    rows = table(190)[list(SPACE)]
    optimizer = sk.EGOOptimizer(SPACE, direction={f"f{i}": "minimize" for i in range(4)})
    optimizer.fit(rows, list(map(distances, rows.to_dict("records"))))
    yield "ask with four objectives and 200 results", later_asks(optimizer, distances)
    rows = table(48)
    yield "ask(96) after 48 results", timed(sk.EGOOptimizer(SPACE).fit(rows, rows["value"]).ask, 96)


def main():
    with tempfile.TemporaryDirectory() as folder:
        for name, seconds in [*asks(), *storage(Path(folder))]:
            print(f"{seconds:8.3f}  {name}")


if __name__ == "__main__":
    main()
