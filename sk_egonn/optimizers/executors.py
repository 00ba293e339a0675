"""Where a loop evaluates: here, in processes of its own, or on the user's executor."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from typing import Any

import joblib
import loky

from .._watchdog import kill_group, watchdog

THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class Inline(Executor):
    """Runs each call at once, so that a sequential run is a parallel one with one worker."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


def _warm_up(*imported: object) -> int:
    """Unpickling the arguments does the imports. A process group holds all that it starts."""
    if hasattr(os, "setpgid"):
        os.setpgid(0, 0)
    return os.getpid()


class _Process:
    """A pool of one, because one death breaks a pool and everything running in it."""

    def __init__(self, env: dict[str, str]) -> None:
        self.pool = loky.ProcessPoolExecutor(max_workers=1, env=env)
        self.timeout: float | None = None
        self.group, self.is_dead = 0, False
        self.future: Future[Any] = Future()

    def start(self, timeout: float | None, *call: Any) -> Future[Any]:
        """The caller's future is our own, so that a timeout can settle it."""
        self.timeout = timeout
        self.future = future = Future[Any]()
        future.set_running_or_notify_cancel()
        warm = None if self.timeout is None else self.pool.submit(_warm_up, *call)
        threading.Thread(
            target=self._watch, args=(warm, self.pool.submit(*call)), daemon=True
        ).start()
        return future

    def _watch(self, warm: Future[int] | None, work: Future[Any]) -> None:
        try:
            self.group = warm.result() if warm else 0
            self.future.set_result(work.result(self.timeout))
        except BaseException as error:
            if not work.done() and isinstance(error, TimeoutError):
                error = TimeoutError(f"It took more than the timeout of {self.timeout} s.")
                self.end()
            self.is_dead |= isinstance(error, loky.BrokenProcessPool)
            self.future.set_exception(error)

    def end(self) -> None:
        self.is_dead = True
        self.pool.shutdown(kill_workers=not self.future.done())
        if self.group:
            kill_group(self.group)


class SeparateProcesses(Executor):
    """They share the cores between their numerical libraries, unless the user has set those."""

    def __init__(self, count: int, timeout: float | None) -> None:
        share = str(max(joblib.cpu_count() // count, 1))
        self.env = {name: os.environ.get(name, share) for name in THREAD_LIMITS}
        self.timeout = timeout
        self.processes: list[_Process] = []

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self.submit_within(self.timeout, fn, *args)

    def submit_within(self, timeout: float | None, *call: Any) -> Future[Any]:
        """`call` is a function and its arguments, which has a timeout of its own."""
        for process in [process for process in self.processes if process.future.done()]:
            if not process.is_dead:
                with contextlib.suppress(loky.BrokenProcessPool):
                    return process.start(timeout, *call)
            self.processes.remove(process)
            process.end()
        self.processes.append(_Process(self.env))
        return self.processes[-1].start(timeout, *call)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for process in self.processes:
            process.end()


@contextlib.contextmanager
def workers(
    n_jobs: int | None, executor: Executor | None, timeout: float | None
) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many evaluations to keep running on it."""
    if n_jobs == 0:
        raise ValueError("n_jobs must be a number of workers, or -1 for one a core.")
    if executor is not None and timeout is not None:
        raise ValueError("timeout cannot end work on your own executor; use n_jobs, or drop it.")
    if executor is not None and n_jobs is None:
        n_jobs = getattr(executor, "_max_workers", -1)
    count = n_jobs or 1
    if count < 0:
        count = max(joblib.cpu_count() + 1 + count, 1)
    if executor is not None:
        yield executor, count
    elif count == 1 and timeout is None:
        yield Inline(), count
    else:
        with watchdog(), SeparateProcesses(count, timeout) as own:
            yield own, count
