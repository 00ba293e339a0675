"""Ending the worker processes of a driver that was killed before it could end them itself."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from ._companion import Companion, wait_for_end

CENSUS_SECONDS = 0.05  # less than a worker needs to start


@contextmanager
def watchdog() -> Iterator[None]:
    """If this process is killed inside the block, so are its loky workers and all they started.

    Those are our own workers and joblib's, which come and go without telling us.
    """
    leaving = threading.Event()
    thread = threading.Thread(target=_report_workers, args=[leaving], daemon=True)
    thread.start()
    try:
        yield
    finally:
        leaving.set()
        thread.join()


def _report_workers(leaving: threading.Event) -> None:
    companion: Companion | None = None
    reported = set()
    while not leaving.wait(CENSUS_SECONDS):
        for child in multiprocessing.active_children():
            if "loky" in type(child).__module__ and child.pid not in reported:
                companion = companion or Companion(__name__)
                companion.send(f"{child.pid}\n".encode())
                reported.add(child.pid)
    if companion is not None:
        companion.dismiss()


def kill_group(leader: int) -> None:
    """Kill the process group that this process leads, if it leads one."""
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError):
            os.killpg(leader, signal.SIGKILL)


def _watch(driver: int) -> None:
    workers: list[psutil.Process] = []

    def listen() -> None:
        while line := pipe.readline():
            with suppress(psutil.NoSuchProcess):
                workers.append(psutil.Process(int(line)))

    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as pipe:
        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        wait_for_end(driver)
        listener.join(1)  # a fork of the driver may keep the pipe open
    for worker in filter(psutil.Process.is_running, workers):  # an id may have been reused
        with suppress(psutil.NoSuchProcess):
            for process in [worker, *worker.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        kill_group(worker.pid)


if __name__ == "__main__":
    _watch(int(sys.argv[1]))
