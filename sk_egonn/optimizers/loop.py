"""The ask, evaluate, tell loop."""

import contextlib
import inspect
import logging
import time
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from .._signals import Interrupted
from .._types import Point
from ..samplers.stopping import stopping_rule
from ..space.domain import SpaceExhausted
from ..study.edits import settle
from ..study.outputs import read_outputs
from ..study.storage.base import Change, StorageError
from ..study.study import Study
from ..study.trial import State, Trial
from ..study.workers import BEAT_SECONDS, Worker
from .evaluation import Objective, Training, evaluate, split
from .executors import Inline, SeparateProcesses
from .limits import Limits
from .run import Run

logger = logging.getLogger("sk_egonn")

# If half of a space crashes, so many first calls all do so in one run of 256.
ERRORS_THAT_MEAN_A_BUG = 8

STOP_REASONS = {
    "n_calls": "the budget is spent; raise n_calls to go on",
    "max_cost": "the cost is spent; raise max_cost to go on",
    "exhausted": "every point of the space has been tried; widen the space to go on",
    "target": "a feasible value reached the target",
    "max_seconds": "the time is up; raise max_seconds to go on",
    "callback": "the callback returned True",
    "interrupted": "Ctrl-C was pressed; unfinished points are still pending",
    "executor": "the executor broke or was shut down; unfinished points are still pending",
}


@dataclass
class Loop:
    study: Study
    run: Run
    func: Objective
    limits: Limits
    after_each: Callable[[], object]  # True stops the run
    pool: Executor
    size: int
    reason: str | None = None
    _spent: str | None = None  # why the last claim got nothing
    running: dict[Future[Any], tuple[Trial, Point]] = field(default_factory=dict)
    arrivals: SimpleQueue[Future[Any]] = field(default_factory=SimpleQueue)
    # The errors of the first calls, by trial; None once a call has returned.
    errors: dict[int, BaseException] | None = field(default_factory=dict)

    def drive(self, progress: bool | None) -> str:
        """Returns a key of `STOP_REASONS`. If the storage fails, `study` moves to memory."""
        self.study.sync()
        done, total = self.study.spent() - len(self.study.pending), self.limits.n_calls
        hidden = None if progress is None else not progress
        with (
            Worker(self.study.storage) as self.worker,
            tqdm(total=total, initial=min(done, total), disable=hidden, unit="eval") as self.bar,
        ):
            try:
                self._cycle()
            except (KeyboardInterrupt, Interrupted):
                self.reason = "interrupted"
            except StorageError:
                self.study = self.study.in_memory()
                raise
            finally:
                self._salvage()
        return self.reason or "n_calls"

    def _cycle(self) -> None:
        """Results are told before each proposal, and waited for only with nothing to start."""
        while True:
            while not self.arrivals.empty():
                self._finish(self.arrivals.get())
            looks_like_a_bug = len(self.errors or ()) >= ERRORS_THAT_MEAN_A_BUG
            if len(self.running) < self.size and not looks_like_a_bug and self._start():
                continue
            if self.running:
                self._finish(self.arrivals.get())
            elif looks_like_a_bug or (
                self.errors and self.reason is None and not self.study.observations().ok.any()
            ):
                self._raise_errors()
            elif self.reason is None and any(others := self.worker.survey(self.study)):
                time.sleep(0 if others[0] else BEAT_SECONDS / 10)  # they answer, or fall silent
            else:
                self.reason = self.reason or self._spent
                return

    def _start(self) -> bool:
        self.reason = self.reason or self.limits.reached(self.study)
        if self.reason or (trial := self._claim()) is None:
            return False
        point = self.study.point(trial.number)
        call: tuple[Any, ...] = (self.func, point.copy())
        # Another's workers need not have this package, so they get our wrapper only if they must.
        if isinstance(self.pool, Inline | SeparateProcesses) or inspect.isgeneratorfunction(
            self.func
        ):
            rule = (
                stopping_rule(self.study.observations(), trial.number)
                if self.study.progress
                else None
            )
            call = (evaluate, *call, rule)
        try:
            future = self.pool.submit(*call)
        except RuntimeError:  # it is broken or shut down
            self.reason = "executor"
            return False
        self.running[future] = trial, point
        future.add_done_callback(self.arrivals.put)  # `wait` would miss a cancelled one
        return True

    def _claim(self) -> Trial | None:
        """A trial that its worker abandoned, else a new one."""

        def take_over(study: Study) -> Change:
            abandoned = [study.trials[number] for number in self.worker.survey(study)[0][:1]]
            if study.spent() - len(study.pending) + len(self.running) >= self.limits.n_calls:
                return Change()
            return Change(
                [t._replace(worker=self.worker.name, asked_at=time.time()) for t in abandoned]
            )

        def has_room(study: Study) -> bool:
            self._spent = self.limits.spent(study)
            return self._spent is None

        try:
            trials = self.study.apply(take_over).trials or self.run.ask(
                1, self.limits.fixed(self.study), self.worker.name, has_room
            )
        except SpaceExhausted:
            self._spent, trials = "exhausted", []
        return trials[0] if trials else None

    def _finish(self, future: Future[Any]) -> None:
        error = CancelledError() if future.cancelled() else future.exception()
        trial, point = self.running[future]
        # Most of a lost executor's points did no harm, so none is called a failure.
        is_lost = isinstance(error, CancelledError) or (
            isinstance(error, BrokenExecutor) and not isinstance(self.pool, SeparateProcesses)
        )
        if is_lost:
            self.reason = "executor"
        elif error is None:
            self._record(trial, point, future.result())
        elif isinstance(error, Exception):
            self._record_error(trial, point, error)
        else:
            raise error
        del self.running[future]  # only now, so that a Ctrl-C above cannot lose the result
        if not is_lost:
            self._show_progress()
            if isinstance(answer := self.after_each(), bool | np.bool_) and answer:
                self.reason = "callback"

    def _show_progress(self) -> None:
        self.bar.update()
        if not self.bar.disable and (seen := self.study.observations()).feasible.any():
            bests = seen.losses[seen.feasible].min(axis=0) * seen.problem.signs
            self.bar.set_postfix(best=", ".join(f"{best:.6g}" for best in bests), refresh=False)

    def _record(self, trial: Trial, point: Point, result: Any) -> None:
        self.errors = None
        training = result if isinstance(result, Training) else Training([], result, False)
        try:
            outputs = read_outputs(self.study.problem, *split(training.result))
        except (TypeError, ValueError) as error:
            error.add_note(f"func returned {training.result!r} at {point}.")
            raise
        self.study.apply(
            partial(
                settle,
                asked=trial,
                outputs=outputs,
                curve=dict(enumerate(training.curve, 1)),
                stopped=training.stopped,
            )
        )
        logger.info("Trial %d gave %s: %s", trial.number, training.result, point)

    def _record_error(self, trial: Trial, point: Point, error: Exception) -> None:
        message = f"{type(error).__name__}: {error}"
        self.study.apply(partial(settle, asked=trial, outputs={}, message=message))
        if self.errors is not None and not (
            isinstance(error, TimeoutError) and getattr(self.pool, "timeout", None)
        ):
            self.errors[trial.number] = error
        warnings.warn(f"The evaluation at {point} failed with {message}", stacklevel=8)

    def _raise_errors(self) -> None:
        errors = self.errors or {}

        def unsettle(study: Study) -> Change:
            trials = (study.trials[number] for number in sorted(errors))
            return Change(
                [t._replace(state=State.PENDING, told_at=None, message="") for t in trials]
            )

        self.study.apply(unsettle)
        error = list(errors.values())[-1]
        error.add_note(
            f"All {len(errors)} calls of func raised, which looks like a bug in it. They cost no "
            "budget. For designs that are expected to crash, return None."
        )
        raise error

    def _salvage(self) -> None:
        """Keep the results that have arrived. The other trials are left for the next run."""
        for future, (trial, point) in self.running.items():
            if not future.cancel() and future.done() and future.exception() is None:
                with contextlib.suppress(TypeError, ValueError):
                    self._record(trial, point, future.result())
