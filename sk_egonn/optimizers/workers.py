"""Where `minimize` evaluates: here, in processes of its own, or on the user's executor."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Any

import joblib
import loky


class Inline(Executor):
    """Runs each call at once, so that a sequential run is a parallel one with one worker."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class SeparateProcesses(Executor):
    """A pool a worker, because one death breaks a pool and everything running in it."""

    def __init__(self) -> None:
        self.latest: dict[loky.ProcessPoolExecutor, Future[Any]] = {}

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        for pool in [pool for pool, future in self.latest.items() if future.done()]:
            try:
                self.latest[pool] = pool.submit(fn, *args, **kwargs)
                return self.latest[pool]
            except loky.BrokenProcessPool:
                del self.latest[pool]
                pool.shutdown()
        pool = loky.ProcessPoolExecutor(max_workers=1)
        self.latest[pool] = pool.submit(fn, *args, **kwargs)
        return self.latest[pool]

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for pool, future in self.latest.items():
            pool.shutdown(kill_workers=not future.done())


@contextmanager
def workers(n_jobs: int | None, executor: Executor | None) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many evaluations to keep running on it."""
    if n_jobs == 0:
        raise ValueError("n_jobs must be a number of workers, or -1 for one a core.")
    if executor is not None and n_jobs is None:
        n_jobs = getattr(executor, "_max_workers", -1)
    count = n_jobs or 1
    if count < 0:
        count = max(joblib.cpu_count() + 1 + count, 1)
    if executor is not None:
        yield executor, count
    else:
        with Inline() if count == 1 else SeparateProcesses() as own:
            yield own, count
