"""The ask, evaluate, tell loop."""

import contextlib
import time
import warnings
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from sklearn.utils._param_validation import Interval, validate_params
from tqdm.auto import tqdm

from .._types import Point
from ..space.region import SpaceExhausted
from .base import BaseOptimizer
from .ego import EGOOptimizer
from .workers import SeparateProcesses, workers

ERRORS_THAT_MEAN_A_BUG = 8

STOP_REASONS = {
    "n_calls": "the budget is spent; raise n_calls to go on",
    "exhausted": "every point of the space has been tried; widen the space to go on",
    "target": "a feasible value reached the target",
    "max_seconds": "the time is up; raise max_seconds to go on",
    "callback": "the callback returned True",
    "interrupted": "Ctrl-C was pressed; unfinished points are still pending",
    "executor": "the executor broke; unfinished points are still pending",
}


@validate_params(
    {
        "func": [callable],
        "n_calls": [Interval(Integral, 1, None, closed="left")],
        "n_jobs": [Integral, None],
        "callback": [callable, None],
        "target": [Real, None],
        "max_seconds": [Interval(Real, 0, None, closed="left"), None],
    },
    prefer_skip_nested_validation=False,
)
def minimize(
    func: Callable[[Any], Any],
    space: Any,
    n_calls: int,
    *,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    callback: Callable[[Any], Any] | None = None,
    target: float | None = None,
    max_seconds: float | None = None,
    optimizer: Callable[..., BaseOptimizer] = EGOOptimizer,
    **optimizer_params: Any,
) -> Any:
    """Evaluate `func` at the points that an optimiser asks for, and return the optimiser.

    An exception from `func` is recorded as a failure, with a warning. If the first eight calls
    all raise, the last error is raised and those calls cost no budget. Ctrl-C returns the
    results so far, and any error carries them as its attribute ``optimizer``. The optimiser's
    ``stop_reason_`` says why the run ended.

    Parameters
    ----------
    func : callable
        ``func(point)`` returns ``y``, ``(y, {constraint: value})``, or ``None`` for a failure.
    space : dict or list
        As for `EGOOptimizer`.
    n_calls : int
        The budget. Stored evaluations count, so running a script again finishes its run.
    n_jobs : int, optional
        Evaluations at a time; -1 is one a core. By default 1, or the executor's size.
    executor : concurrent.futures.Executor, optional
        Where to evaluate, instead of in processes of our own. It is left running.
    progress : bool, optional
        Whether to show a progress bar. By default, in terminals and notebooks.
    callback : callable, optional
        Called with the optimiser after each result; returning True stops the run.
    target : float, optional
        Stop at a feasible value this good.
    max_seconds : float, optional
        Start no evaluation after this long. Running ones finish.
    optimizer : class, default=EGOOptimizer
        `GABOOptimizer` and `BanditOptimizer` serve too.
    **optimizer_params
        Passed to the optimiser: ``direction``, ``constraints``, ``storage``, ``random_state``...

    Examples
    --------
    >>> run = minimize(lambda p: (p["x"] - 1) ** 2, {"x": (-3.0, 3.0)}, 15, random_state=0)
    >>> round(run.best_params_["x"], 2)
    1.0
    """
    run = optimizer(space, **optimizer_params)
    finished = sum(row.status != "pending" for row in run._rows())
    hidden = None if progress is None else not progress
    with (
        workers(n_jobs, executor) as (pool, size),
        tqdm(total=n_calls, initial=min(finished, n_calls), disable=hidden, unit="eval") as bar,
    ):
        deadline = None if max_seconds is None else time.monotonic() + max_seconds
        reason = _Loop(run, func, n_calls, callback, target, deadline, bar).drive(pool, size)
    run.stop_reason_ = f"{reason}: {STOP_REASONS[reason]}"
    if reason in ("interrupted", "executor"):
        warnings.warn(f"minimize stopped early: {STOP_REASONS[reason]}.", stacklevel=3)
    return run


@dataclass
class _Loop:
    run: BaseOptimizer
    func: Callable[[Any], Any]
    n_calls: int
    callback: Callable[[Any], Any] | None
    target: float | None
    deadline: float | None
    bar: Any
    reason: str | None = None
    running: dict[Future[Any], tuple[int, Point]] = field(default_factory=dict)
    unfinished: set[int] = field(default_factory=set)
    # The errors of the first calls; None once a call has returned.
    errors: dict[int, BaseException] | None = field(default_factory=dict)

    def drive(self, pool: Executor, size: int) -> str:
        try:
            while True:
                # Results are told before each proposal, and waited for only with no free worker.
                started = len(self.running) < size and self._start(pool)
                if not self.running:
                    break
                done, _ = wait(self.running, 0 if started else None, FIRST_COMPLETED)
                for future in [future for future in self.running if future in done]:
                    self._finish(future, pool)
            if not any(row.status == "ok" for row in self.run._rows()) and self.reason == "n_calls":
                self._raise_errors()
        except KeyboardInterrupt:
            self.reason = "interrupted"
        except Exception as error:
            error.optimizer = self.run  # type: ignore[attr-defined]
            error.add_note("The results so far are in this error's attribute `optimizer`.")
            raise
        finally:
            self._salvage()
        return self.reason or "n_calls"

    def _start(self, pool: Executor) -> bool:
        self.reason = self.reason or self._reason_to_stop()
        if self.reason:
            return False
        try:
            claim = self.run._claim(self.n_calls)
            if claim is None:
                self.reason = "n_calls"
                return False
            index, point = claim
            self.unfinished.add(index)
            self.running[pool.submit(self.func, point.copy())] = claim
        except SpaceExhausted:
            self.reason = "exhausted"
        except BrokenExecutor:
            self.reason = "executor"
        return self.reason is None

    def _reason_to_stop(self) -> str | None:
        if self.deadline is not None and time.monotonic() >= self.deadline:
            return "max_seconds"
        best = getattr(self.run, "best_value_", None) if self.target is not None else None
        if best is not None and self.run._study.sign * (best - self.target) <= 0:
            return "target"
        return None

    def _finish(self, future: Future[Any], pool: Executor) -> None:
        error = future.exception()
        if isinstance(error, KeyboardInterrupt):
            raise error
        index, point = self.running[future]
        if isinstance(error, BrokenExecutor) and not isinstance(pool, SeparateProcesses):
            self.reason = "executor"  # most of its points did no harm, so none is called a failure
        elif error is None:
            self._record(index, point, future.result())
        else:
            self._record_error(index, point, error)
        del self.running[future]  # only now, so that a Ctrl-C above cannot lose the result
        if index in self.unfinished:
            return
        self.bar.update()
        if not self.bar.disable and hasattr(self.run, "best_value_"):
            self.bar.set_postfix(best=f"{self.run.best_value_:.6g}", refresh=False)
        if self.callback is not None and self.callback(self.run):
            self.reason = "callback"

    def _record(self, index: int, point: Point, result: Any) -> None:
        self.errors = None
        y, reported = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        try:
            self.run._tell(point, y, reported)
        except (TypeError, ValueError) as error:
            error.add_note(f"func returned {result!r} at {point}.")
            raise
        self.unfinished.discard(index)

    def _record_error(self, index: int, point: Point, error: BaseException) -> None:
        message = f"{type(error).__name__}: {error}"
        self.run._tell(point, None, None, message)
        self.unfinished.discard(index)
        if self.errors is not None:
            self.errors[index] = error
            if len(self.errors) == ERRORS_THAT_MEAN_A_BUG:
                self._raise_errors()
        warnings.warn(f"The evaluation at {point} failed with {message}", stacklevel=6)

    def _raise_errors(self) -> None:
        if self.errors:
            self.unfinished |= self.errors.keys()
            error = list(self.errors.values())[-1]
            error.add_note(
                f"All {len(self.errors)} calls of func raised, which looks like a bug in it. They "
                "cost no budget. For designs that are expected to crash, return None."
            )
            raise error

    def _salvage(self) -> None:
        """Keep the results that have arrived, and leave the other points for the next run."""
        for future, (index, point) in self.running.items():
            arrived = not future.cancel() and future.done() and future.exception() is None
            if arrived and self.run._rows()[index].status == "pending":
                with contextlib.suppress(TypeError, ValueError):
                    self._record(index, point, future.result())
        self.run._release(self.unfinished)
