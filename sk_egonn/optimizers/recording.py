"""The calls that change a run's record. Each hands an edit to the study."""

import copy
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator

from .._types import Point, Seed, SpaceSpec, draw_seed
from ..study import amending, edits, merging
from ..study.problem import Constraints, Direction, Problem
from ..study.sheets import read_sheet
from ..study.storage.base import Change, StorageError
from ..study.storage.location import Location, hiding_password, open_storage
from ..study.study import Edit, Study
from ..study.trial import State

logger = logging.getLogger("sk_egonn")
DEFINING = ("space", "direction", "constraints", "storage", "run_name")


class Recorder(BaseEstimator):
    """The part of an optimiser that opens a study and writes to it."""

    space: SpaceSpec
    direction: Direction
    constraints: Constraints
    storage: Location
    run_name: str
    random_state: Seed

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, hiding_password(value) if name == "storage" else value)

    def _open(self, amending: tuple[str, ...] = ()) -> Study:
        """Constructors only store, so a run begins with its first use."""
        if not hasattr(self, "_study"):
            self._validate_params()
            problem = Problem(self.space, self.direction, self.constraints)
            self._seed = draw_seed(self.random_state)
            self._study = Study(problem, open_storage(self.storage, self.run_name), amending)
        return self._study

    def _forget(self, *names: str) -> None:
        for name in ("_asking", "_analysis", "_earlier", *names):
            self.__dict__.pop(name, None)

    def _attach(self, error: BaseException, study: Study) -> None:
        """Let an error carry the results so far."""
        holder = self
        if study is not self._study:
            holder = copy.copy(self)
            holder._forget()
            holder.storage, holder._study = None, study
        error.optimizer = holder  # type: ignore[attr-defined]
        error.add_note("The results so far are in this error's attribute `optimizer`.")

    @contextmanager
    def _using_storage(self, edit: Edit | None = None) -> Iterator[Study]:
        study = self._open()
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
    def study_(self) -> Study:
        """The record of the run, with what other processes have added."""
        with self._using_storage() as study:
            study.sync()
        return study

    @property
    def history_(self) -> pd.DataFrame:
        """One row a trial, in the order asked. Its index is the trials' numbers."""
        return self.study_.frame()

    @property
    def pending_(self) -> pd.DataFrame:
        """The pending rows of `history_`: the sheet to take to the lab."""
        history = self.history_
        return history[history["status"] == State.PENDING].copy()

    def set_params(self, **params: Any) -> Self:
        """Change settings. To change the space or the constraints in mid-run, call `amend`."""
        if not hasattr(self, "_study"):
            return super().set_params(**params)
        changed = [k for k in DEFINING if k in params and params[k] is not getattr(self, k)]
        if changed and self._study.trials:
            raise ValueError(
                f"{changed} cannot be set once a run has results or pending points. Call amend for "
                "the space and the constraints, or make a new optimiser and fit it to this one's "
                "history_."
            )
        super().set_params(**params)
        self._validate_params()
        if "random_state" in params:
            self._seed = draw_seed(self.random_state)
        self._forget(*["_study"] * bool(changed))
        return self

    def fit(self, X: Any, y: Any, constraints: Any = None, *, outside: str = "raise") -> Self:
        """Start from results that you already have. They count towards the initial design.

        A second call replaces the first table. Once anything has been asked, told or stored,
        the same table changes nothing and another one raises; `partial_fit` adds to a run.

        Parameters
        ----------
        X : DataFrame, list of points, or array of shape (n_points, n_parameters)
            A DataFrame's columns are matched by name; other columns and empty rows are ignored.
        y : array-like of shape (n_points,), or a column for each objective
            The values. A blank or infinite one is a failure. A Series goes by its index.
        constraints : DataFrame, dict of columns or list of dicts, optional
            The simulated constraints' values. By default, X's columns of those names.
        outside : {"raise", "learn"}, default="raise"
            With "learn", rows outside the space teach the model, but are never best.
        """
        study = self._open()
        arguments = read_sheet(study.problem, X, y, constraints), _learns(outside)
        if self.storage is None and study.trials and all(t.origin == "table" for t in study.trials):
            study = Study(
                Problem(self.space, self.direction, self.constraints), open_storage(None, "")
            )
            study.apply(lambda study: merging.start_from(study, *arguments))
            self._forget()
            self._study = study
        else:
            self._apply(merging.start_from, *arguments)
        return self

    def partial_fit(
        self, X: Any, y: Any, constraints: Any = None, *, outside: str = "raise"
    ) -> Self:
        """Add a table to the run. Rows that it already holds change nothing.

        A row settles the trial in its ``trial`` column, else the pending trial at its point. A
        blank result stays pending, and "failed" is a failure. Beside a trial's number, a cell
        that has changed since it was last read corrects the trial. The parameters are `fit`'s.
        """
        sheet = read_sheet(self.study_.problem, X, y, constraints)
        self._apply(merging.merge, sheet, _learns(outside))
        return self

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
            The value, or each objective's by name. ``None``, NaN or an infinity is a failure.
        constraints : dict, optional
            Other outputs, by name. Those that no constraint names are kept as columns. A result
            that lacks a simulated constraint is learned from, but is not feasible.
        trial : int, optional
            The trial to settle: its label in ``history_``. Telling it again fills in blanks.
        note : str, optional
        """
        change = self._apply(edits.tell, x, y, constraints, trial, note)
        logger.info("Trial %d gave %s: %s", change.trials[0].number, y, x)

    def correct(self, trial: int, *, x: Any = ..., y: Any = ..., constraints: Any = ...) -> None:
        """Mend a trial's point, value or other outputs. A dict need name only what changes."""
        self._apply(edits.correct, trial, x, y, constraints)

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
    ) -> Self:
        """Change the run's space or constraints, in its storage too. No result is lost.

        Results that fall outside the new space still teach the model, but are never best.

        Parameters
        ----------
        space : dict or list, optional
            The whole new space.
        constraints : list of Constraint, optional
            All the new constraints; ``[]`` removes them.
        fill : dict, optional
            For each new parameter, the value that it had in the trials so far.
        """
        given = {
            k: v for k, v in {"space": space, "constraints": constraints}.items() if v is not None
        }
        was_open = hasattr(self, "_study")
        try:
            study = self._open(tuple(name.removesuffix("s") for name in given))
            study.sync()
            problem = study.problem.amended(space, constraints)
            self._apply(amending.amend, problem, dict(fill or {}))
        except BaseException:
            self._forget(*["_study"] * (not was_open))
            raise
        study.adopt(problem)
        self.__dict__.update(given)
        return self

    def report(self, x: Point, step: int, value: float) -> bool:
        """Record a training's value after `step` steps, and say whether it is worth going on.

        Steps count from 1. After False the trial is over, with the status "stopped", and needs no
        `tell`. A value that is not finite ends it as a failure.
        """
        from ..samplers.stopping import is_worth_going_on

        reports = self._apply(edits.report, x, step, value).reports
        if not reports or (number := reports[0].number) not in self._study.pending:
            return False
        if not (worth_it := is_worth_going_on(self._study.observations(), number)):
            self._apply(edits.stop, number)
        return worth_it

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_study") and len(self._study.trials) > len(self._study.pending)


def _learns(outside: str) -> bool:
    if outside not in ("raise", "learn"):
        raise ValueError(f"outside is {outside!r}; it must be 'raise' or 'learn'.")
    return outside == "learn"
