"""Which process is evaluating a pending point, and whether it still lives."""

import psutil


def this_process() -> str:
    """Our id and start time, since ids are reused."""
    process = psutil.Process()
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
