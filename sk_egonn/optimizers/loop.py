"""The one ask, evaluate, tell loop: of `run`, the tuners and `AdaptiveHPO`."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from ..samplers.stopping import Pruner
from ..space.domain import SpaceExhausted
from ..study.edits import NEW, settle
from ..study.outputs import read_outputs
from ..study.problem import Problem
from ..study.storage.base import Change, StorageError
from ..study.study import Study
from ..study.trial import Outputs, State, Trial
from ..study.workers import BEAT_SECONDS, Worker
from .evaluation import Evaluator, Job, Result, Unavailable
from .limits import Limits
from .outages import LONGEST_STREAK, N_CHECKS, ErrorLog
from .run import Run

Listener = Callable[[Trial, Result], object]  # it hears each recorded result; True stops the run
BUDGETS = ("n_calls", "max_cost", "exhausted")  # the reasons for which nothing is left to do


class Loop:
    """Keeps an evaluator busy with a run's trials, and records what comes back."""

    def __init__(self, run: Run, evaluator: Evaluator, limits: Limits) -> None:
        self.run, self.evaluator, self.limits = run, evaluator, limits
        self.study = run.study  # a copy in memory, once the storage has failed
        self.reason: str | None = None  # why no more jobs are started
        self._spent = "n_calls"  # why the last claim got nothing
        self._running: dict[int, Job] = {}  # by serial
        self._n_started = 0
        self._log = ErrorLog()
        self._is_bug_ruled_out = False

    def drive(self, *listeners: Listener) -> str:
        """Returns why it ended. However it ends, the results that have arrived are recorded."""
        self.study.sync()
        with Worker(self.study.storage) as self._worker:
            try:
                self._cycle(listeners)
            except BaseException as error:
                if isinstance(error, StorageError):
                    self.study = self.study.in_memory()
                self._salvage()
                raise
        if self._log.failed_checks:
            self._raise_if_bug()
            self._refund()
            self.reason = "outage"
        return self.reason or self._spent

    def raise_if_all_raised(self) -> None:
        """For a run that spent its budget before its errors could make a full streak."""
        if self.reason is None and not self.study.observations().ok.any():
            self._raise_if_bug()

    def _cycle(self, listeners: Sequence[Listener]) -> None:
        """Results are told before each proposal, and waited for only with nothing to start."""
        while True:
            self._collect(listeners, wait=False)
            if len(self._running) < self.evaluator.size and self._start_next():
                continue
            if self._running:
                self._collect(listeners, wait=True)
            elif self._may_be_bug():
                self._raise_if_bug()
                self._is_bug_ruled_out = True
            elif self.reason is None and self._awaits_others():
                time.sleep(BEAT_SECONDS / 10)
            else:
                return

    # Starting jobs

    def _start_next(self) -> bool:
        self.reason = self.reason or self.limits.reached(self.study)
        if self.reason or self._may_be_bug() or any(j.is_check for j in self._running.values()):
            return False
        job = self._check() or self._job()
        if job is None:
            return False
        try:
            self.evaluator.start(job)
        except Unavailable:
            self.reason = "executor"
            return False
        self._running[job.serial] = job
        self._n_started += 1
        return True

    def _job(self) -> Job | None:
        if (trial := self._claim()) is None:
            return None
        stops = Pruner(self.study.observations()).rule(trial.number)
        return Job(self._n_started, trial, self.study.point(trial.number), stops)

    def _claim(self) -> Trial | None:
        """A trial that its worker abandoned, else a new one."""
        name = self._worker.name

        def take_over(study: Study) -> Change:
            abandoned = self._worker.survey(study).abandoned[:1] if self._may_take_over() else []
            trials = (study.trials[number] for number in abandoned)
            return Change([t._replace(worker=name, asked_at=time.time()) for t in trials])

        def has_room(study: Study) -> bool:
            spent = self.limits.spent(study)
            self._spent = spent or self._spent
            return spent is None

        trials = self.study.apply(take_over).trials
        if not trials and has_room(self.study):
            try:
                trials = self.run.ask(1, self.limits.fixed(self.study), name, has_room)
            except SpaceExhausted:
                self._spent = "exhausted"
        return trials[0] if trials else None

    def _may_take_over(self) -> bool:
        """Whether the budget would have room if others' pending trials did not count."""
        finished = self.study.spent() - len(self.study.pending)
        return finished + len(self._running) < self.limits.n_calls

    def _awaits_others(self) -> bool:
        """Whether there is a trial that we could take over, once its worker has fallen silent."""
        return self._may_take_over() and any(self._worker.survey(self.study))

    # Streaks of errors

    def _check(self) -> Job | None:
        """A repeat of a point that worked, if the errors call for one and the budget allows it."""
        is_due = self._log.is_suspicious()
        if self.evaluator.checks_are_trials and self._log.streak() > 1:
            # After the budget's last trial it would be too late, so a short streak takes that one.
            spare = len(self._worker.survey(self.study).abandoned)
            is_last = self.limits.spent(self.study, but_for=spare - 1) is not None
            is_due = (is_due or is_last) and not self.limits.spent(self.study, but_for=spare)
        if not is_due or (worked := self._job_that_worked()) is None:
            return None
        trial = Trial(NEW, worked.trial.params, State.PENDING, "check", {})
        return Job(self._n_started, trial, worked.point, is_check=True)

    def _job_that_worked(self) -> Job | None:
        """The best point that this objective has evaluated. A told one may never have run here."""
        seen = self.study.observations()
        is_proven = seen.ok & seen.allowed & ~np.isin(seen.origins, ["table", "told"])
        if not is_proven.any():
            return self._log.last_returned
        number = next(seen.numbers[row] for row in seen.ranking() if is_proven[row])
        return Job(0, self.study.trials[number], self.study.point(number))

    def _may_be_bug(self) -> bool:
        is_long = self._log.last_returned is None and len(self._log.errors) >= LONGEST_STREAK
        return is_long and not self._is_bug_ruled_out

    def _raise_if_bug(self) -> None:
        errors = self._log.errors
        if errors and self._log.last_returned is None and (bug := self.evaluator.find_bug(errors)):
            self._refund()
            raise bug

    def _refund(self) -> None:
        """The trials that raised are pending again: they cost nothing, and teach nothing."""
        numbers = sorted(result.job.trial.number for result in self._log.errors)

        def reopen(study: Study) -> Change:
            failed = (study.trials[n] for n in numbers if study.trials[n].state == State.FAILED)
            return Change(
                [t._replace(state=State.PENDING, told_at=None, message="") for t in failed]
            )

        self.study.apply(reopen)

    # Recording results

    def _collect(self, listeners: Sequence[Listener], wait: bool) -> None:
        for result in self.evaluator.collect(wait):
            trial = None
            if isinstance(result.error, Unavailable):  # its point did no harm, and stays pending
                self.reason = "executor"
            else:
                trial = self._record(result)
                self._log.note(result, self._n_started)
            del self._running[result.job.serial]
            if self._log.failed_checks >= N_CHECKS:
                self.reason = "outage"
            for listener in listeners:
                if trial is not None and _is_true(listener(trial, result)):
                    self.reason = "callback"

    def _record(self, result: Result) -> Trial | None:
        """The trial as it is stored, or None for a check that leaves no record."""
        job = result.job
        if job.is_check and (result.error or not self.evaluator.checks_are_trials):
            return None
        record = partial(
            settle,
            asked=job.trial,
            outputs=_outputs(self.study.problem, result),
            message=result.message,
            curve=dict(enumerate(result.curve, 1)),
            stopped=result.stopped,
            seconds=result.seconds,
        )
        changed = self.study.apply(record).trials
        return changed[0] if changed else self.study.trials[job.trial.number]

    def _salvage(self) -> None:
        """Keep the results that have arrived. The other trials are left for the next run."""
        self.evaluator.cancel()
        for result in self.evaluator.collect(wait=False):
            if result.error is None and result.job.serial in self._running:
                with suppress(TypeError, ValueError):
                    self._record(result)
        if self._log.failed_checks:
            self._refund()


def _outputs(problem: Problem, result: Result) -> Outputs:
    value, others = result.value, None
    if isinstance(value, tuple) and len(value) == 2:
        value, others = value
    try:
        return read_outputs(problem, value, others)
    except (TypeError, ValueError) as error:
        error.add_note(f"func returned {result.value!r} at {result.job.point}.")
        raise


def _is_true(answer: object) -> bool:
    """A callback that happens to return something, such as a file's name, does not mean "stop"."""
    return isinstance(answer, bool | np.bool_) and bool(answer)
