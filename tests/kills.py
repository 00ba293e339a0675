"""Workers on one stored run, killed at random moments.

``python -m tests.kills 16 100`` kills one of sixteen 100 times: on SQLite, and then on a
PostgreSQL server that is crashed and restarted halfway.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from sk_egonn import EGOOptimizer, minimize

from .helpers import SQUARE, bowl
from .postgres import Server

# Forking from a server that has done the imports makes each start quick.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    ["sk_egonn.optimizers.loop", "sk_egonn.samplers.ego", "sk_egonn.study.storage.sqlite"]
)


def key(point):
    return point["x"] + np.pi * point["y"]


def work(folder, stored, n_calls, started=None):
    """Logs each evaluation as it begins, and each result once it is stored."""

    def log(event):
        with open(folder / "log", "a") as file:
            file.write(f"{event} {keys[-1]!r} {os.getpid()}\n")

    def objective(point):
        keys.append(key(point))
        log("begun")
        if started:
            started.release()
            time.sleep(0.05)
        return bowl(point), {"pid": os.getpid()}

    keys = []
    minimize(
        objective,
        SQUARE,
        n_calls,
        callback=lambda run: log("told"),
        random_state=0,
        progress=False,
        **stored,
    )


def kill_and_check(folder, stored, n_workers, n_kills, server=None):
    """Returns the number of results."""
    rng, begun, killed = np.random.default_rng(0), CONTEXT.Semaphore(0), set()

    def start():
        process = CONTEXT.Process(target=work, args=(folder, stored, 10**6, begun))
        process.start()
        return process

    def kill(process):
        assert process.is_alive()
        killed.add(process.pid)
        process.kill()
        process.join()

    processes = [start() for _ in range(n_workers)]
    try:
        for number in range(n_kills):
            assert all(begun.acquire(timeout=120) for _ in range(3))
            time.sleep(rng.exponential(0.02))
            kill(processes.pop(rng.integers(n_workers)))
            if server and number == n_kills // 2:
                server.crash_and_restart()
            processes.append(start())
        while processes:
            kill(processes.pop())
    finally:
        for process in processes:
            process.kill()
    work(folder, stored, len(EGOOptimizer(SQUARE, **stored).history_))

    history = EGOOptimizer(SQUARE, **stored).history_
    assert set(history["status"]) == {"ok"}
    assert not history.duplicated(["x", "y"]).any()
    events = [line.split() for line in (folder / "log").read_text().splitlines()]
    author = dict(zip(key(history), history["pid"], strict=True))
    assert all(author[float(x)] == int(pid) for event, x, pid in events if event == "told")
    # The last to begin a point stored it, and any earlier one was killed while evaluating it.
    starts = [(float(x), int(pid)) for event, x, pid in events if event == "begun"]
    assert dict(starts) == author
    last = {pid: x for x, pid in starts}
    assert all(pid in killed and last[pid] == x for x, pid in starts if author[x] != pid)
    assert max(Counter(starts).values()) == 1
    return len(history)


if __name__ == "__main__":
    with Server() as server:
        for restarted in (None, server):
            with tempfile.TemporaryDirectory() as name:
                stored = {"storage": server.url if restarted else Path(name) / "run.db"}
                count = kill_and_check(Path(name), stored, *map(int, sys.argv[1:]), restarted)
                print(
                    "PostgreSQL:" if restarted else "SQLite:",
                    count,
                    "results; none lost or repeated",
                )
