"""Small processes that act for the driver, the process that runs a loop, when it cannot.

A thread will not do: it stops while an objective holds the GIL, and it dies with the driver.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

POLL_SECONDS = 0.25


class Companion:
    """Runs a module of this package as a script, whose first argument is the driver's id.

    It has a session of its own, so the signals for the driver's process group do not reach it.
    """

    def __init__(self, module: str, *arguments: object) -> None:
        # The package may have been found through a working directory that has since changed.
        paths = [*map(str, sys.path), str(Path(__file__).absolute().parent.parent)]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *map(str, (os.getpid(), *arguments))],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def send(self, message: bytes) -> None:
        """Write to its standard input."""
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(message)

    def dismiss(self) -> None:
        with self._process:
            self._process.kill()


def wait_for_end(pid: int) -> None:
    """Return once that process has ended, whether or not its parent has collected it."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL_SECONDS)
