"""Calls of the user's function as the loop's evaluator, wherever they run."""

import logging
import math
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import contextmanager
from typing import Any

import cloudpickle
from tqdm.auto import tqdm

from .._types import Point
from ..samplers.stopping import StoppingRule
from ..study.problem import Problem
from ..study.study import Study
from ..study.trial import Trial
from .evaluation import Evaluator, Job, Objective, Result, Unavailable
from .executors import SeparateProcesses

logger = logging.getLogger("sk_egonn")

STOP_REASONS = {
    "n_calls": "the budget is spent; raise n_calls to go on",
    "max_cost": "the cost is spent; raise max_cost to go on",
    "exhausted": "every point of the space has been tried; widen the space to go on",
    "target": "a feasible value reached the target",
    "max_seconds": "the time is up; raise max_seconds to go on",
    "patience": "the latest evaluations brought no real gain; raise patience to go on",
    "callback": "the callback returned True",
    "interrupted": "Ctrl-C was pressed; unfinished points are still pending",
    "executor": "the executor broke or was shut down; unfinished points are still pending",
    "outage": (
        "func keeps raising, even at a point that worked before. Those calls cost no budget, and "
        "their points are pending; run again once the cause is mended"
    ),
}

Returned = tuple[object, list[float], bool, float]  # the fields of a `Result` after its job
Caller = Callable[[Objective, Point], Returned]


def _caller(objectives: list[str], stops: StoppingRule | None) -> Caller:
    """What a worker runs: one call of the function, followed step by step if it yields.

    It is a closure over the standard library alone, so it travels to workers without this package.
    """

    def step_value(yielded: Any) -> float | None:
        """None if it holds no one number to judge by. Such a training is run to its end."""
        try:
            (objective,) = objectives
            value = yielded[0] if isinstance(yielded, tuple) else yielded
            value = value[objective] if isinstance(value, Mapping) else value
            return math.nan if value is None else float(value)
        except (LookupError, TypeError, ValueError, RuntimeError):
            return None

    def follow(steps: Iterator[object]) -> tuple[object, list[float], bool]:
        curve: list[float] = []
        last = None
        while True:
            try:
                last = next(steps)
            except StopIteration as end:
                return last if end.value is None else end.value, curve, False
            if (value := step_value(last)) is None:
                continue
            if not math.isfinite(value):  # it has diverged
                return last, curve, False
            curve.append(value)
            if stops is not None and stops(len(curve), value):
                return last, curve, True

    def call(func: Objective, point: Point) -> Returned:
        began, returned = time.perf_counter(), func(point)
        if not isinstance(returned, Iterator):
            return returned, [], False, time.perf_counter() - began
        try:
            return *follow(returned), time.perf_counter() - began
        finally:
            if hasattr(returned, "close"):
                returned.close()

    return call


class _ByValue:
    """A closure that any executor can pickle, not only those that use cloudpickle."""

    def __init__(self, caller: Caller) -> None:
        self.caller = caller

    def __call__(self, func: Objective, point: Point) -> Returned:
        return self.caller(func, point)

    def __reduce__(self) -> tuple[Callable[[bytes], object], tuple[bytes]]:
        return pickle.loads, (cloudpickle.dumps(self.caller),)


class Calls(Evaluator):
    """Each job is one call on an executor, and begins at once."""

    checks_are_trials = True

    def __init__(self, func: Objective, problem: Problem, pool: Executor, size: int) -> None:
        self.func, self.pool, self.size = func, pool, size
        self.objectives = [] if problem.computed else problem.objectives  # that a step may yield
        self._jobs: dict[Future[Returned], Job] = {}
        self._news = threading.Event()  # `concurrent.futures.wait` would miss a cancelled future

    def start(self, job: Job) -> None:
        caller = _ByValue(_caller(self.objectives, job.stops))
        try:
            future = self.pool.submit(caller, self.func, job.point.copy())
        except RuntimeError as error:  # it is broken or shut down
            raise Unavailable from error
        self._jobs[future] = job
        future.add_done_callback(lambda _: self._news.set())

    def collect(self, wait: bool) -> Iterator[Result]:
        while not (done := [future for future in self._jobs if future.done()]) and wait:
            self._news.wait()
            self._news.clear()
        for future in done:
            yield self._result(future)
            del self._jobs[future]

    def _result(self, future: Future[Returned]) -> Result:
        job, error = (
            self._jobs[future],
            CancelledError() if future.cancelled() else future.exception(),
        )
        if error is None:
            return Result(job, *future.result())
        # Each of our own processes is a pool, so there a broken one is that job's doing.
        is_broken = isinstance(error, BrokenExecutor) and not isinstance(
            self.pool, SeparateProcesses
        )
        if is_broken or isinstance(error, CancelledError):
            return Result(job, error=Unavailable())
        if not isinstance(error, Exception):  # such as SystemExit
            raise error
        return Result(job, error=error)

    def cancel(self) -> None:
        for future in list(self._jobs):
            if future.cancel() or not future.done() or future.exception():
                del self._jobs[future]

    def find_bug(self, errors: Sequence[Result]) -> Exception | None:
        """Evaluations that are too slow are no sign of one."""
        slow = TimeoutError if getattr(self.pool, "timeout", None) else ()
        raised = [r.error for r in errors if r.error and not isinstance(r.error, slow)]
        if not raised:
            return None
        raised[-1].add_note(
            "Every call of func raised, which looks like a bug in it. They cost no budget. For "
            "designs that are expected to crash, return None."
        )
        return raised[-1]


@contextmanager
def reporting(
    study: Study, n_calls: int, progress: bool | None
) -> Iterator[Callable[[Trial, Result], None]]:
    """A listener that logs each result, warns of each error, and moves a progress bar."""

    def show(trial: Trial, result: Result) -> None:
        job = result.job
        bar.update()
        if not bar.disable and (seen := study.observations()).feasible.any():
            bests = seen.losses[seen.feasible].min(axis=0) * seen.problem.signs
            bar.set_postfix(best=", ".join(f"{best:.6g}" for best in bests), refresh=False)
        if result.error is None:
            logger.info("Trial %d gave %s: %s", trial.number, result.value, job.point)
        else:
            warnings.warn(
                f"The evaluation at {job.point} failed with {result.message}", stacklevel=7
            )

    study.sync()
    done = min(study.spent() - len(study.pending), n_calls)
    hidden = None if progress is None else not progress
    with tqdm(total=n_calls, initial=done, disable=hidden, unit="eval") as bar:
        yield show
