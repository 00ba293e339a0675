"""What the optimisers share: the public calls of a run, as a scikit-learn estimator.

Each call hands its work to the `Run`, to an edit of the study, or to the package `answers`.
"""

import copy
import logging
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from .._signals import Interrupted, stoppable
from .._sklearn import Interval, StrOptions, clone_keeping, validate_params
from .._types import Array, Estimator, Point, Seed, SpaceSpec, draw_seed
from ..samplers.base import Sampler
from ..samplers.stopping import Pruner
from ..space.cheap import measure
from ..space.designs import DESIGNS
from ..space.reading import as_table, read_table
from ..study import amending, edits
from ..study.best import best_trial, why_none_is_feasible
from ..study.objectives import Formula, Target
from ..study.problem import Constraints, Direction, Problem
from ..study.storage.base import Change, StorageError
from ..study.storage.location import Location, open_storage
from ..study.storage.passwords import SecretURL, hiding_password
from ..study.study import Edit, Study
from ..study.trial import State
from ..study.workers import asker
from ..tables import sheets
from ..tables.merging import merge
from ..tables.notebook import summary_html
from ..tables.starting import start_from
from .evaluation import Objective
from .limits import Limits, deadline_in
from .run import Run

if TYPE_CHECKING:  # these load torch, which telling a result or reading a history does not need
    from scipy.optimize import OptimizeResult

    from ..answers.analysis import Analysis
    from ..surrogates.run_model import RunModel

logger = logging.getLogger("sk_egonn")
DEFINING = ("space", "direction", "constraints", "storage", "run_name")


class BaseOptimizer(BaseEstimator, ABC):
    """A subclass implements `make_sampler`. The parameters are those of `EGOOptimizer`."""

    uses_cheap_levels = False  # whether the sampler is also run on a `Fidelity`'s cheap levels
    covers_gaps = False  # whether the initial design returns to a wide part that has no trial
    _parameter_constraints: dict[str, Any] = {
        "direction": [StrOptions({"minimize", "maximize"}), Mapping],
        "n_initial_points": [Interval(Integral, 0, None, closed="left"), None],
        "initial_design": [StrOptions(set(DESIGNS))],
        "allow_repeats": ["boolean"],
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
        allow_repeats: bool = False,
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
        self.allow_repeats = allow_repeats
        self.storage = storage
        self.run_name = run_name
        self.random_state = random_state

    @abstractmethod
    def make_sampler(self, problem: Problem, seed: int) -> Sampler:
        """What proposes the points after the initial design."""

    def design_size(self, problem: Problem) -> int:
        """The default of ``n_initial_points``."""
        return int(np.clip(2 * problem.space.varies.sum(), 6, 20))

    def surrogate(self) -> Estimator:
        """The unfitted model of each outcome."""
        from ..surrogates.egonn import EGONNRegressor

        return EGONNRegressor()

    def models(self, problem: Problem, seed: int) -> "RunModel":
        """The unfitted models behind `predict`, `recommend`, `summary` and the plots."""
        from ..surrogates.run_model import RunModel

        return RunModel(problem, self.surrogate(), seed)

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, hiding_password(value) if name == "storage" else value)

    def __sklearn_clone__(self) -> Self:
        return clone_keeping(self, "related")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_run") and len(self._run.study.trials) > len(self._run.study.pending)

    def _open(self, amending: tuple[str, ...] = ()) -> Run:
        """Constructors only store, so a run begins with its first use."""
        if not hasattr(self, "_run"):
            if isinstance(self.direction, Target | Formula):
                kind = type(self.direction).__name__
                raise ValueError(f"direction needs a name for it: give {{'name': {kind}(...)}}.")
            self._validate_params()
            problem = Problem(self.space, self.direction, self.constraints)
            study = Study(problem, open_storage(self.storage, self.run_name), amending)
            self._run: Run = Run(study, self, draw_seed(self.random_state))
        return self._run

    def _attach(self, error: BaseException, study: Study) -> None:
        """Let an error carry the results so far."""
        holder = self
        if study is not self._run.study:
            holder = copy.copy(self)
            holder.storage, holder._run = None, Run(study, holder, self._run.seed)
        error.optimizer = holder  # type: ignore[attr-defined]
        error.add_note("The results so far are in this error's attribute `optimizer`.")

    @contextmanager
    def _using_storage(self, edit: Edit | None = None) -> Iterator[Study]:
        study = self._open().study
        try:
            yield study
        except StorageError as error:
            rescued = study.in_memory()
            with suppress(ValueError):
                rescued.apply(edit or (lambda study: Change()))
            self._attach(error, rescued)
            raise

    def _apply(self, edit: Callable[..., Change], *args: object) -> Change:
        with self._using_storage(bound := lambda study: edit(study, *args)) as study:
            return study.apply(bound)

    @property
    def run_(self) -> Run:
        """The owner of the study and its models, with what other processes have added."""
        with self._using_storage() as study:
            study.sync()
        return self._run

    @property
    def study_(self) -> Study:
        """The record of the run."""
        return self.run_.study

    @property
    def analysis_(self) -> "Analysis":
        """The posterior behind every answer."""
        return self.run_.analysis

    def set_params(self, **params: Any) -> Self:
        """Change settings. To change the problem in mid-run, call `amend`."""
        if not hasattr(self, "_run"):
            return super().set_params(**params)
        changed = [k for k in DEFINING if k in params and params[k] is not getattr(self, k)]
        url = hiding_password(params.get("storage"))
        if isinstance(url, SecretURL) and url == self.storage and "storage" in changed:
            changed.remove("storage")  # only the password is new, as it must be after a pickle
            self._run.study.storage = open_storage(url, self.run_name)
        if changed and self._run.study.trials:
            raise ValueError(
                f"{changed} cannot be set once a run has results or pending points. Call amend for "
                "the space, the constraints and the direction, or make a new optimiser and fit it "
                "to this one's history_."
            )
        super().set_params(**params)
        self._validate_params()
        if changed:
            del self._run
        else:
            seed = draw_seed(self.random_state) if "random_state" in params else self._run.seed
            self._run = Run(self._run.study, self, seed)
        return self

    def ask(
        self,
        n: int | None = None,
        fixed: Mapping[str, object] | None = None,
        *,
        shared: str | Iterable[str] | None = None,
    ) -> Any:
        """Propose one point, or a list of `n`. Each is pending until told.

        Raises `SpaceExhausted` when a finite space has no point left. If it has fewer than `n`, the
        list holds those.

        Parameters
        ----------
        n : int, optional
        fixed : dict, optional
            Some parameters, by name, to hold at these values for this call.
        shared : list of str, optional
            Parameters that have one value in all `n` points, as an oven's temperature does. It is
            chosen for the batch as a whole. A `Mixture`'s name stands for all its ingredients.
        """
        count = 1 if n is None else check_scalar(n, "n", Integral, min_val=0)
        if isinstance(shared, Mapping) or not isinstance(shared, Iterable | None):
            raise TypeError(f"shared is {shared!r}; give a list of names, or values as fixed=.")
        names = [shared] if isinstance(shared, str) else list(() if shared is None else shared)
        with self._using_storage() as study:
            trials = self._run.ask(count, dict(fixed or {}), asker(study.storage), shared=names)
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
            "patience": [Interval(Integral, 1, None, closed="left"), None],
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
        patience: int | None = None,
    ) -> Self:
        """Evaluate `func` at the points that this optimiser asks for.

        An exception from `func` is recorded as a failure, with a warning. If the first eight calls
        all raise, the last error is raised. After a later streak of errors, a point that worked
        before is evaluated again; if that keeps raising too, it is an outage and the run stops.
        In both cases those calls cost no budget. Ctrl-C returns the results so far, and any error
        carries them as its attribute ``optimizer``. ``stop_reason_`` says why the run ended.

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
        patience : int, optional
            Stop after this many evaluations without a real gain: one of more than a thousandth of
            the distance from the median result to the best.
        """
        from .calls import STOP_REASONS, Calls, reporting
        from .executors import workers
        from .loop import Loop

        run = self._open()
        limits = Limits(n_calls, target, deadline_in(max_seconds), max_cost, patience=patience)
        limits.check(run.study.problem)
        run.study.problem.check_whole()
        with stoppable(), workers(n_jobs, executor, timeout) as pool:
            loop = Loop(run, Calls(func, run.study.problem, *pool), limits)
            try:
                with reporting(run.study, n_calls, progress) as show:
                    reason = loop.drive(show, lambda *_: callback and callback(self))
                loop.raise_if_all_raised()
            except (KeyboardInterrupt, Interrupted):
                reason = "interrupted"
            except (Exception, SystemExit) as error:
                is_cut_off = isinstance(error, StorageError)
                self._attach(error, loop.study.in_memory() if is_cut_off else run.study)
                raise
        self.stop_reason_ = f"{reason}: {STOP_REASONS[reason]}"
        if reason in ("interrupted", "executor", "outage"):
            warnings.warn(f"The run stopped early: {STOP_REASONS[reason]}.", stacklevel=3)
        return self

    def fit(self, X: Any, y: Any, constraints: Any = None, *, outside: str = "raise") -> Self:
        """Start from results that you already have. They count towards the initial design.

        A second call replaces the first table. Once anything has been asked, told or stored,
        the same table changes nothing and another one raises; `partial_fit` adds to a run.

        Parameters
        ----------
        X : DataFrame, list of points, or array of shape (n_points, n_parameters)
            A DataFrame's columns are matched by name; other columns and empty rows are ignored.
            A column ``trial`` gives the trials' numbers, so it must count from 0.
        y : array-like of shape (n_points,), or a column for each objective
            The values. A blank or infinite one is a failure. A Series goes by its index.
        constraints : DataFrame, dict of columns or list of dicts, optional
            The simulated constraints' values. By default, X's columns of those names.
        outside : {"raise", "learn"}, default="raise"
            With "learn", rows outside the space teach the model, but are never best.
        """
        study = self._open().study
        arguments = sheets.read_arguments(study.problem, X, y, constraints), _learns(outside)
        holds_only_a_table = study.trials and all(t.origin == "table" for t in study.trials)
        if holds_only_a_table and not study.storage.is_shared:
            study = Study(
                Problem(self.space, self.direction, self.constraints), open_storage(None, "")
            )
            study.apply(lambda study: start_from(study, *arguments))
            self._run = Run(study, self, self._run.seed)
        else:
            self._apply(start_from, *arguments)
        return self

    def partial_fit(
        self, X: Any, y: Any, constraints: Any = None, *, outside: str = "raise"
    ) -> Self:
        """Add a table to the run. Rows that it already holds change nothing.

        A row settles the trial in its ``trial`` column, else the pending trial at its point. A
        blank result stays pending, and "failed" is a failure. Beside a trial's number, a cell
        that has changed corrects the trial, by the rules of `read_sheet`. The parameters are
        `fit`'s.
        """
        sheet = sheets.read_arguments(self.study_.problem, X, y, constraints)
        self._apply(lambda study: merge(study, sheet, _learns(outside)).change)
        return self

    def write_sheet(self, path: str | os.PathLike[str]) -> None:
        """Write the run as a sheet for the lab, or bring that sheet up to date.

        Pending points are first rounded to digits that a lab can use. A sheet that exists keeps
        its order, your own columns, and any entries that `read_sheet` has yet to read.

        Parameters
        ----------
        path : str or path
            An Excel workbook if it ends in ``.xlsx``, and otherwise a CSV file.
        """
        with self._using_storage():
            sheets.write_sheet(self.study_, path)

    def read_sheet(self, path: str | os.PathLike[str], *, outside: str = "raise") -> pd.DataFrame:
        """Take in what has been typed in a sheet since it was written or last read.

        If the meaning of a cell is unclear, the error names it, and nothing is changed.

        Parameters
        ----------
        path : str or path
            A CSV file or a workbook.
        outside : {"raise", "learn"}, default="raise"
            With "learn", rows outside the space teach the model, but are never best.

        Returns
        -------
        DataFrame
            One row for each cell of the run that changed, with the columns ``trial``, ``column``,
            ``old`` and ``new``. A blank is None.
        """
        with self._using_storage():
            return sheets.read_sheet(self.study_, path, _learns(outside))

    def tell(
        self,
        x: Point | None,
        y: Any,
        constraints: Any = None,
        *,
        trial: int | None = None,
        note: str | None = None,
    ) -> None:
        """Record one result. A refused call changes nothing.

        Parameters
        ----------
        x : dict or list
            The point, asked or not. It settles the pending point that equals it, else the only
            one of which it is a rounding. With `trial`, it is the point as it was really run, or
            None for "as asked".
        y : float, dict or None
            The value, or each objective's by name. ``None``, NaN or an infinity is a failure. Of
            several objectives, one that is left out or blank can be told later.
        constraints : dict, optional
            Other outputs, by name. Those that no constraint names are kept as columns. A result
            that lacks a simulated constraint is learned from, but is not feasible.
        trial : int, optional
            The trial to settle: its label in ``history_``. Telling it again fills in blanks.
        note : str, optional
        """
        change = self._apply(edits.tell, x, y, constraints, trial, note)
        logger.info("Trial %d gave %s: %s", change.trials[0].number, y, x)

    def correct(
        self,
        trial: int,
        *,
        x: Any = ...,
        y: Any = ...,
        constraints: Any = ...,
        note: str | None = None,
    ) -> None:
        """Mend a trial's point, value, outputs or note. A dict need name only what changes."""
        self._apply(edits.correct, trial, x, y, constraints, note)

    def cancel(self, trial: int) -> None:
        """Withdraw a pending or finished trial: it is then no failure, no data and no budget."""
        self._apply(edits.cancel, trial)

    def enqueue(self, x: Point) -> None:
        """Have the next `ask` give this point. Parameters left out are chosen as usual."""
        self._apply(edits.enqueue, x)

    def amend(
        self,
        space: SpaceSpec | None = None,
        constraints: Constraints = None,
        fill: Mapping[str, object] | None = None,
        *,
        direction: Direction | None = None,
    ) -> Self:
        """Change the run's space, constraints or objectives, in its storage too. No result is lost.

        Results that fall outside the new space still teach the model, but are never best.

        Parameters
        ----------
        space : dict or list, optional
            The whole new space.
        constraints : list of Constraint, optional
            All the new constraints; ``[]`` removes them.
        fill : dict, optional
            For each new parameter, the value that it had in the trials so far.
        direction : {"minimize", "maximize"} or dict, optional
            All the new objectives. Outputs that have been recorded count for them.
        """
        parts = {"space": space, "constraints": constraints, "direction": direction}
        given = {name: part for name, part in parts.items() if part is not None}
        was_open = hasattr(self, "_run")
        try:
            self._open(amending=tuple(given))
            with self._using_storage() as study:
                if direction is not None:
                    given["direction"] = amending.with_name(study, direction)
                amending.amend(study, given, dict(fill or {}))
        except BaseException:
            if not was_open:  # it was opened without the check that it matches the stored run
                self.__dict__.pop("_run", None)
            raise
        self.__dict__.update(given)
        return self

    def report(self, x: Point, step: int, value: float) -> bool:
        """Record a training's value after `step` steps, and say whether it is worth going on.

        Steps count from 1. After False the trial is over, with the status "stopped", and needs no
        `tell`. A value that is not finite ends it as a failure.
        """
        reports = self._apply(edits.report, x, step, value).reports
        if not reports or (number := reports[0].number) not in self._run.study.pending:
            return False
        if is_hopeless := Pruner(self._run.study.observations()).stops(number):
            self._apply(edits.stop, number)
        return not is_hopeless

    @property
    def history_(self) -> pd.DataFrame:
        """One row a trial, in the order asked. Its index is the trials' numbers."""
        return self.study_.frame()

    @property
    def pending_(self) -> pd.DataFrame:
        """The pending rows of `history_`."""
        history = self.history_
        return history[history["status"] == State.PENDING].copy()

    @property
    def best_params_(self) -> Point:
        """The best feasible point told. Raises while there is none."""
        study = self.study_
        return study.point(best_trial(study))

    @property
    def best_value_(self) -> float:
        """The value at `best_params_`."""
        study = self.study_
        return float(study.table.outcomes[best_trial(study), 0])

    @property
    def pareto_(self) -> pd.DataFrame:
        """The feasible rows of `history_` that no other is believed to dominate.

        Under noise, replicates count by their mean, and a row must be likely to meet its
        constraints.
        """
        return self.history_.loc[np.sort(self._run.front().numbers)]

    @property
    def related_weights_(self) -> Array:
        """How far each `related` run is trusted: about 1 if it predicts this one, 0 if it says
        nothing, and below 0 if it is the other way round."""
        if not self.run_.earlier.sources or not self._run.can_model:
            return self._run.earlier.prior_weights()
        return self.analysis_.related_weights()

    def recommend(
        self,
        weights: Mapping[str, float] | Sequence[float] | None = None,
        *,
        fixed: Mapping[str, object] | None = None,
    ) -> Point:
        """The feasible evaluated point that a model believes best: the answer under noise.

        Where constraints are noisy, it is among those that are likely to meet them.
        With several objectives it is a point of `pareto_`, the nearer to the best in an objective
        the larger that one's weight. Units do not matter, and by default all weigh the same.

        `fixed` holds some parameters, by name, at these values. If no feasible result has them,
        the answer is the model's optimum there, which has not been evaluated.
        """
        if fixed is not None and len(fixed):
            return self.run_.recommended_at(dict(fixed), weights)
        number = self.run_.recommended(weights)
        return self._run.study.point(number)

    def summary(self) -> str:
        """A short text: the recommendation with its interval and its constraints' margins, what
        matters, what binds, suspect results, and what another evaluation may gain."""
        from ..answers.summary import counts, summarize

        run = self.run_
        if not (seen := run.study.observations()).feasible.any():
            return f"{counts(seen)}\n{why_none_is_feasible(seen)}"
        analysis = run.analysis if run.can_model else None
        return summarize(run.study, analysis, run.front(), run.recommended(), run.labels)

    def predict(self, X: Any, return_std: bool = False, outcome: str | None = None) -> Any:
        """A model's view of an outcome at these points, in your units.

        It does not change what the optimiser will ask.

        Parameters
        ----------
        X : DataFrame, list of points, or array of shape (n_points, n_parameters)
        return_std : bool, default=False
            Also return the standard deviation of an observation.
        outcome : str, optional
            An objective, a constraint or another numeric output. By default the objective. A curve
            gives arrays of the shape (n_points, length).
        """
        if isinstance(X, Mapping):
            raise TypeError("X is a dict; give a list of points, as [point], or a DataFrame.")
        analysis = self.analysis_
        space = analysis.problem.space
        cheap = [c for c in analysis.problem.cheap if c.name == outcome]
        codes = read_table(space, as_table(space, X))
        if cheap:
            mean = measure(space, cheap, codes)[:, 0]
            return (mean, np.zeros(len(codes))) if return_std else mean
        posterior = analysis.curve(outcome) or analysis.posterior(outcome)
        X = space.features(space.unit(codes))
        return (posterior.mean(X), posterior.std(X)) if return_std else posterior.mean(X)

    @property
    def importances_(self) -> pd.Series:
        """Each parameter's total effect: the share of the predicted variance that needs it.

        With several objectives, it is the mean of their shares. If the model predicts no better
        than chance, all are 0, and a warning says so.
        """
        from ..answers.importance import NOTHING_LEARNED, mean_importances

        shares = mean_importances(self.analysis_)
        if not shares.any():
            warnings.warn(NOTHING_LEARNED, stacklevel=2)
        return shares

    def to_skopt(self) -> "OptimizeResult":
        """The feasible evaluations as a result that ``skopt.plots`` accepts."""
        from .export import to_skopt

        best_trial(self.study_)
        return to_skopt(self._run.study)

    def __dir__(self) -> list[str]:
        """scikit-learn's own reads every property, which here would fit models."""
        return list(object.__dir__(self))

    def _get_fitted_attr_html(self, doc_link: str = "") -> dict[str, object]:
        """So would its table of fitted attributes; the best rows are shown in its place."""
        return {}

    def _repr_html_inner(self) -> str:
        diagram = str(super()._repr_html_inner())
        return diagram + summary_html(self.study_) if hasattr(self, "_run") else diagram


def _learns(outside: str) -> bool:
    if outside not in ("raise", "learn"):
        raise ValueError(f"outside is {outside!r}; it must be 'raise' or 'learn'.")
    return outside == "learn"
