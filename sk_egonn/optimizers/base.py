"""Everything that the optimisers share: all but how they propose."""

import logging
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import OptimizeResult
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_scalar
from sklearn.utils._param_validation import Interval, StrOptions

from .._threads import one_thread
from .._types import Array, Point, draw_seed
from ..acquisition.criteria import Criterion, log_ei
from ..space.designs import DESIGNS
from ..space.reading import find_meant, read_point
from ..space.region import Region, SpaceExhausted
from .beliefs import Beliefs, without_penalties
from .export import summary_html, to_skopt
from .history import History, Row
from .owners import is_alive, this_process
from .results import judge, read_result, read_results, unevaluated
from .storage import StoredHistory
from .study import Observations, Study

logger = logging.getLogger("sk_egonn")


class NoBestYet(NotFittedError):
    """No feasible result has been told."""


class BaseOptimizer(BaseEstimator, ABC):
    """A subclass stores these parameters, and implements `_propose`."""

    space: Any
    direction: str
    constraints: Any
    n_initial_points: int | None
    initial_design: str
    storage: Any
    random_state: Any

    _parameter_constraints: dict[str, Any] = {
        "direction": [StrOptions({"minimize", "maximize"})],
        "n_initial_points": [Interval(Integral, 0, None, closed="left"), None],
        "initial_design": [StrOptions(set(DESIGNS))],
        "storage": [str, os.PathLike, None],
        "random_state": ["random_state", np.random.Generator],
    }

    @abstractmethod
    def _propose(
        self, seen: Observations, region: Region, rng: np.random.Generator
    ) -> Iterable[tuple[Array, str]]:
        """Unit rows, each with the name of its step. The first that may be asked is."""

    @abstractmethod
    def _new_beliefs(self) -> Beliefs:
        """Unfitted models. Whatever else a subclass caches, it resets here."""

    def _criterion(self) -> Criterion:
        return log_ei

    def _forget(self) -> None:
        """Drop whatever was learned from the history; it can be rebuilt."""
        self._plan: Array | None = None
        self._beliefs = self._new_beliefs()
        self._view: Beliefs | None = None

    def _learned(self, seen: Observations) -> Beliefs:
        self._beliefs.learn(seen, np.flatnonzero(~seen.pending), self._history.memory)
        return self._beliefs

    def _current_beliefs(self) -> Beliefs:
        """Models of every result so far; their own, so that looking does not change the run."""
        seen = without_penalties(self._observe())
        if seen.ok.sum() < 2:
            raise NotFittedError("A surrogate needs at least two successful results; tell more.")
        finished = np.flatnonzero(~seen.pending)
        if self._view is None or len(self._view.rows) != len(finished):
            view = replace(self._beliefs, coarse=self._beliefs.warp, thorough=True)
            with one_thread():
                view.learn(seen, finished)
            self._view = view
        return self._view

    def _open(self) -> History:
        """Constructors only store, so a run begins with its first use."""
        if not hasattr(self, "_history"):
            self._validate_params()
            self._study = Study(self.space, self.direction, self.constraints)
            self._seed = draw_seed(self.random_state)
            self._forget()
            definition = self._study.space, self.direction, self._study.constraints
            stored = self.storage is not None
            self._history = StoredHistory(self.storage, *definition) if stored else History()
        return self._history

    def _rows(self) -> list[Row]:
        with self._open().transaction(write=False):
            return self._history.rows

    def _observe(self) -> Observations:
        rows = self._rows()
        return self._study.observe(rows)

    def set_params(self, **params: Any) -> Self:
        """Change settings. Those that define the run are fixed once a point is asked or told."""
        if not hasattr(self, "_history"):
            return super().set_params(**params)
        defining = ("space", "direction", "constraints", "storage")
        changed = [k for k in defining if k in params and params[k] is not getattr(self, k)]
        if changed and any(row.origin != "table" for row in self._history.rows):
            raise ValueError(
                f"{changed} cannot change in mid-run. Make a new optimiser, and pass this one's "
                "history_ to its fit."
            )
        super().set_params(**params)
        self._validate_params()
        if changed:
            del self._history
        if "random_state" in params:
            self._seed = draw_seed(self.random_state)
        self._forget()
        return self

    def fit(self, X: Any, y: Any, constraints: Any = None) -> Self:
        """Start from results that you already have. They count towards the initial design.

        A second call replaces the first table. Once anything has been asked, told or stored,
        the same table changes nothing and another one raises.

        Parameters
        ----------
        X : DataFrame, list of points, or array of shape (n_points, n_parameters)
            A DataFrame's columns are matched by name; other columns and empty rows are ignored.
        y : array-like of shape (n_points,)
            The values. A blank or infinite one is a failure.
        constraints : DataFrame, dict of columns or list of dicts, optional
            The simulated constraints' values. By default, X's columns of those names.
        """
        history = self._open()
        rows = read_results(self._study, X, y, constraints)
        with history.transaction():
            table = [row for row in history.rows if row.origin == "table"]
            if history.rows and (self.storage is not None or len(table) < len(history.rows)):
                if _contents(rows) != _contents(table):
                    raise ValueError(
                        "This run already holds other results, which fit would discard. Add new "
                        "ones with tell, or start a new optimiser (with another storage path)."
                    )
                return self
            history.clear()
            history.memory = {}
            for row in rows:
                history.append(row)
        self._forget()
        return self

    def ask(self, n: int | None = None) -> Any:
        """Propose one point, or a list of `n`. Each is pending until told.

        Raises `SpaceExhausted` when a finite space has no point left. If it has fewer than `n`,
        the list holds those.
        """
        if n is not None:
            check_scalar(n, "n", Integral, min_val=0)
        rows: list[Row] = []
        with self._open().transaction():
            try:
                while len(rows) < (1 if n is None else n):
                    rows.append(self._ask_row())
            except SpaceExhausted:
                if not rows:
                    raise
        points = [self._study.space.point(row.codes) for row in rows]
        return points[0] if n is None else points

    def _ask_row(self) -> Row:
        began, study, history = time.perf_counter(), self._study, self._history
        seen = without_penalties(study.observe(history.rows))
        region = Region(study.space, study.constraints, seen.unit)
        # One stream a row: a run that is reopened or unpickled goes on as it would have.
        rng = np.random.default_rng([self._seed, len(history.rows)])
        with one_thread():
            codes, origin = self._choose(seen, region, rng)
        outcomes = unevaluated(study, codes[None])[0]
        spent = time.perf_counter() - began
        history.append(
            Row(codes, outcomes, "pending", origin, this_process(), time.time(), None, spent)
        )
        return history.rows[-1]

    def _n_initial(self) -> int:
        if self.n_initial_points is not None:
            return self.n_initial_points
        return int(np.clip(2 * self._study.space.varies.sum(), 6, 20))

    def _choose(
        self, seen: Observations, region: Region, rng: np.random.Generator
    ) -> tuple[Array, str]:
        space, count = self._study.space, self._n_initial()
        proposals: Iterable[tuple[Array, str]] = ()
        if len(seen.unit) < count:
            if self._plan is None:
                spare = 20 if region.constraints else 1
                plan = DESIGNS[self.initial_design](space.n_axes, spare * count, self._seed)
                self._plan = Region(space, region.constraints, plan[:0]).admit(plan, count)
            proposals = ((row, "initial") for row in self._plan[region.is_new(self._plan)])
        elif seen.can_teach():
            proposals = self._propose(seen, region, rng)
        for row, origin in proposals:
            if (codes := region.open_codes(space.codes(row))) is not None:
                return codes, origin
        return region.emptiest(rng), "spread"

    def tell(self, x: Point, y: Any, constraints: Any = None) -> None:
        """Record one result. A refused call changes nothing.

        Parameters
        ----------
        x : dict or list
            The point, asked or not. It settles the pending point that equals it, else the only
            one of which it is a rounding.
        y : float or None
            The value. ``None``, NaN or an infinity records a failure.
        constraints : dict, optional
            Each simulated constraint's value, by name. A failure needs none.
        """
        self._tell(x, y, constraints)

    def _tell(self, x: Point, y: Any, constraints: Any, message: str = "") -> None:
        history = self._open()
        study = self._study
        with history.transaction():
            pending = sorted(history.pending)
            meant = find_meant(study.space, x, [history.rows[i].codes for i in pending])
            if len(meant) > 1:
                raise ValueError(
                    f"{x} could be a rounding of any of the pending rows "
                    f"{[pending[i] for i in meant]}; tell it with more digits."
                )
            if meant:
                index = pending[meant[0]]
                row = history.rows[index]
            else:
                index = len(history.rows)
                row = Row(read_point(study.space, x), np.empty(0), "pending", "told")
            outcomes = read_result(study, row.codes, y, constraints)
            row = replace(row, outcomes=outcomes, status=judge(study, outcomes), message=message)
            history.put(index, replace(row, owner=None, told_at=time.time()))
        logger.info("Point %d gave %s: %s", index, y, x)

    def _pending_points(self) -> list[Point]:
        return [self._study.space.point(r.codes) for r in self._rows() if r.status == "pending"]

    def _claim(self, budget: int) -> tuple[int, Point] | None:
        """The next row for this process to evaluate: a dead owner's, else a new one."""
        history = self._open()
        with history.transaction():
            orphans = [i for i in sorted(history.pending) if not is_alive(history.rows[i].owner)]
            if len(history.rows) - len(orphans) >= budget:
                return None
            index = orphans[0] if orphans else len(history.rows)
            row = history.rows[index] if orphans else self._ask_row()
            history.put(index, replace(row, owner=this_process(), asked_at=time.time()))
        return index, self._study.space.point(row.codes)

    def _release(self, indices: Iterable[int]) -> None:
        """Leave these rows for the next run to evaluate, unless they have a value."""
        with self._open().transaction():
            for index in indices:
                if (row := self._history.rows[index]).status != "ok":
                    self._history.put(
                        index, replace(row, status="pending", owner=None, told_at=None, message="")
                    )

    def _best_row(self) -> Row:
        seen = self._observe()
        if not seen.feasible.any():
            raise NoBestYet(
                f"There is no feasible result yet: of {len(seen.unit)} points, "
                f"{seen.pending.sum()} are pending and {seen.ok.sum()} break a constraint; any "
                "others failed. Tell more results, or see history_."
            )
        return self._history.rows[np.where(seen.feasible, seen.losses, np.inf).argmin()]

    @property
    def best_params_(self) -> Point:
        """The best feasible point told. Raises while there is none."""
        row = self._best_row()
        return self._study.space.point(row.codes)

    @property
    def best_value_(self) -> float:
        """The value at `best_params_`."""
        return float(self._best_row().outcomes[0])

    @property
    def history_(self) -> pd.DataFrame:
        """One row a point, in the order asked."""
        rows = self._rows()
        return self._study.frame(rows)

    def recommend(self) -> Point:
        """The feasible evaluated point that a model believes best: the answer under noise."""
        best, seen = self.best_params_, without_penalties(self._observe())
        if seen.feasible.sum() < 3:
            return best
        leaders, _ = self._current_beliefs().believed_best(seen)
        return self._study.space.point(self._history.rows[leaders[0]].codes)

    def to_skopt(self) -> OptimizeResult:
        """The successful evaluations as a result that ``skopt.plots`` accepts."""
        self._best_row()
        return to_skopt(self._study, self._rows())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_history") and len(self._history.rows) > len(self._history.pending)

    def _repr_html_inner(self) -> str:
        diagram = str(super()._repr_html_inner())
        return (
            diagram + summary_html(self._study, self._rows())
            if hasattr(self, "_history")
            else diagram
        )


def _contents(rows: list[Row]) -> list[bytes]:
    """Equal for two tables with the same rows in any order."""
    return sorted(np.nan_to_num(np.r_[r.codes, r.outcomes], nan=np.e).tobytes() for r in rows)
