"""Which process is evaluating a pending point, and whether it still lives."""

import functools
import os

import psutil


def this_process() -> str:
    return _name(os.getpid())


@functools.cache
def _name(pid: int) -> str:
    """A process's id and start time, since ids are reused."""
    process = psutil.Process(pid)
    return f"{process.pid} {process.create_time():.2f}"


def is_alive(name: str | None) -> bool:
    if name is None:
        return False
    pid, started = name.split()
    try:
        process = psutil.Process(int(pid))
        # Start times are derived from the boot time, which moves when the clock is corrected.
        same = abs(process.create_time() - float(started)) < 5
        return bool(same and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
