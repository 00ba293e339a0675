"""A stored run killed at random moments: ``python -m tests.kills 100``."""

import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from sk_egonn import EGOOptimizer, minimize

from .helpers import SQUARE, bowl

# Forking from a server that has done the imports makes each start quick.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["sk_egonn"])


def work(folder, n_calls, started=None):
    """Logs each evaluation as it begins, and each result once `tell` has returned."""

    def log(event, x):
        with open(folder / "log", "a") as file:
            file.write(f"{event} {x!r}\n")

    def objective(point):
        log("begun", point["x"] + 2 * point["y"])
        last.append(point["x"] + 2 * point["y"])
        if started:
            started.set()
        return bowl(point)

    last = []
    options = {"storage": folder / "run.db", "random_state": 0, "progress": False}
    minimize(objective, SQUARE, n_calls, callback=lambda run: log("told", last[-1]), **options)


def kill_and_check(folder, n_kills):
    """Returns the number of results."""
    rng, stored = np.random.default_rng(0), set()
    for _ in range(n_kills):
        (folder / "log").write_text("")
        process = CONTEXT.Process(target=work, args=(folder, 10**6, started := CONTEXT.Event()))
        process.start()
        assert started.wait(120)
        time.sleep(rng.exponential(0.02))
        process.kill()
        process.join()
        events = [line.split() for line in (folder / "log").read_text().splitlines()]
        assert not stored & {float(x) for event, x in events if event == "begun"}
        history = EGOOptimizer(SQUARE, storage=folder / "run.db").history_
        done = history.query("status == 'ok'")
        now = set(done["x"] + 2 * done["y"])
        assert now >= stored | {float(x) for event, x in events if event == "told"}
        assert len(history) - len(done) <= 1
        stored = now
    work(folder, len(history) + 1)
    final = EGOOptimizer(SQUARE, storage=folder / "run.db").history_
    assert list(final["status"]) == ["ok"] * (len(history) + 1)
    assert not final.duplicated(["x", "y"]).any()
    return len(final)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(kill_and_check(Path(folder), int(sys.argv[1])), "results; none lost or repeated")
