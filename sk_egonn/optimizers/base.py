"""What the optimisers share: a scikit-learn estimator round a study and a sampler."""

import math
import os
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils import check_scalar

from .._signals import stoppable
from .._sklearn import Interval, StrOptions, validate_params
from .._types import Seed, SpaceSpec
from ..samplers.base import Sampler
from ..samplers.design import DesignSampler
from ..space.designs import DESIGNS
from ..study.problem import Constraints, Direction, Problem
from ..study.storage.base import StorageError
from ..study.storage.location import Location
from ..study.workers import asker
from .answers import Answerer
from .evaluation import Objective
from .limits import Limits

if TYPE_CHECKING:  # these load torch, which telling a result or reading a history does not need
    from .asking import Asker


class BaseOptimizer(Answerer, ABC):
    """A subclass implements `make_sampler`. The parameters are those of `EGOOptimizer`."""

    _parameter_constraints: dict[str, Any] = {
        "direction": [StrOptions({"minimize", "maximize"}), Mapping],
        "n_initial_points": [Interval(Integral, 0, None, closed="left"), None],
        "initial_design": [StrOptions(set(DESIGNS))],
        "storage": [str, os.PathLike, None],
        "run_name": [str],
        "random_state": ["random_state", np.random.Generator],
    }

    def __init__(
        self,
        space: SpaceSpec,
        *,
        direction: Direction = "minimize",
        constraints: Constraints = None,
        related: Any = None,
        n_initial_points: int | None = None,
        initial_design: str = "halton",
        storage: Location = None,
        run_name: str = "default",
        random_state: Seed = None,
    ) -> None:
        self.space = space
        self.direction = direction
        self.constraints = constraints
        self.related = related
        self.n_initial_points = n_initial_points
        self.initial_design = initial_design
        self.storage = storage
        self.run_name = run_name
        self.random_state = random_state

    @abstractmethod
    def make_sampler(self, problem: Problem, seed: int) -> Sampler:
        """What proposes the points after the initial design."""

    def design_size(self, problem: Problem) -> int:
        """The default of ``n_initial_points``."""
        return int(np.clip(2 * problem.space.varies.sum(), 6, 20))

    def _samplers(self, problem: Problem) -> tuple[DesignSampler, Sampler]:
        size = self.design_size(problem) if self.n_initial_points is None else self.n_initial_points
        sampler, earlier = self.make_sampler(problem, self._seed), self._earlier_runs(problem)
        sampler.related = earlier.hints
        return DesignSampler(self.initial_design, size, self._seed, earlier), sampler

    def _asker(self) -> "Asker":
        from .asking import Asker

        self._open()
        if "_asking" not in vars(self):
            self._asking = Asker(self._seed, self._samplers)
        return self._asking

    def ask(self, n: int | None = None, fixed: Mapping[str, object] | None = None) -> Any:
        """Propose one point, or a list of `n`. Each is pending until told.

        `fixed` holds some parameters, by name, at these values for this call. Raises
        `SpaceExhausted` when a finite space has no point left. If it has fewer than `n`, the list
        holds those.
        """
        count = 1 if n is None else check_scalar(n, "n", Integral, min_val=0)
        with self._using_storage() as study:
            trials = self._asker().ask(study, count, dict(fixed or {}), asker(study.storage))
        points = [study.point(trial.number) for trial in trials]
        return points[0] if n is None else points

    @validate_params(
        {
            "func": [callable],
            "n_calls": [Interval(Integral, 1, None, closed="left")],
            "n_jobs": [Integral, None],
            "callback": [callable, None],
            "target": [Real, None],
            "max_seconds": [Interval(Real, 0, None, closed="left"), None],
            "max_cost": [Interval(Real, 0, None, closed="neither"), None],
            "timeout": [Interval(Real, 0, None, closed="neither"), None],
        },
        prefer_skip_nested_validation=False,
    )
    def run(
        self,
        func: Objective,
        n_calls: int,
        *,
        n_jobs: int | None = None,
        executor: Executor | None = None,
        progress: bool | None = None,
        callback: Callable[[Any], object] | None = None,
        target: float | None = None,
        max_seconds: float | None = None,
        max_cost: float | None = None,
        timeout: float | None = None,
    ) -> Self:
        """Evaluate `func` at the points that this optimiser asks for.

        An exception from `func` is recorded as a failure, with a warning. If the first eight calls
        all raise, the last error is raised and those calls cost no budget. Ctrl-C returns the
        results so far, and any error carries them as its attribute ``optimizer``.
        ``stop_reason_`` says why the run ended.

        Parameters
        ----------
        func : callable
            ``func(point)`` returns ``y``, ``(y, {output: value})``, or ``None`` for a failure. If
            it yields a value after each step of a training, a hopeless one is stopped early.
        n_calls : int
            The budget. The trials that the run has count, so a script run again finishes its run.
        n_jobs : int, optional
            Evaluations at a time; -1 is one a core. By default 1, or the executor's size.
        executor : concurrent.futures.Executor, optional
            Where to evaluate, instead of in processes of our own. It is left running.
        progress : bool, optional
            Whether to show a progress bar. By default, in terminals and notebooks.
        callback : callable, optional
            Called with the optimiser after each result. True, and nothing else, stops the run.
        target : float, optional
            Stop at a feasible value this good.
        max_seconds : float, optional
            Start no evaluation after this long. Running ones finish.
        max_cost : float, optional
            A bound on the trials' total cost: in the units of a `Fidelity`'s ``cost``, else in
            seconds of evaluation.
        timeout : float, optional
            Seconds after which one evaluation is ended, with any process that it started, as a
            failure. `func` then runs in a process of its own.
        """
        from .executors import workers
        from .loop import STOP_REASONS, Loop

        study = self._open()
        deadline = time.monotonic() + (math.inf if max_seconds is None else max_seconds)
        limits = Limits(n_calls, target, deadline, max_cost)
        limits.check(study.problem)
        with stoppable(), workers(n_jobs, executor, timeout) as pool:
            loop = Loop(
                study, self._asker(), func, limits, lambda: callback and callback(self), *pool
            )
            try:
                reason = loop.drive(progress)
            except (Exception, SystemExit) as error:
                is_cut_off = isinstance(error, StorageError)
                self._attach(error, loop.study.in_memory() if is_cut_off else study)
                raise
        self.stop_reason_ = f"{reason}: {STOP_REASONS[reason]}"
        if reason in ("interrupted", "executor"):
            warnings.warn(f"The run stopped early: {STOP_REASONS[reason]}.", stacklevel=3)
        return self
