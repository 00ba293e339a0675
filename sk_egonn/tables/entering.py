"""A row's cells, entered into a trial. Its state follows from its objectives."""

import time

from ..study.problem import Problem
from ..study.trial import State, Trial
from .cells import CANCELLED, FAILED, Cells
from .rows import Row


def new_trial(problem: Problem, number: int, row: Row, blank: State = State.PENDING) -> Trial:
    """A row without a result is `blank`, unless it is known to be still to come."""
    trial = with_cells(problem, Trial(number, {}, State.PENDING, "table", {}), row, row.cells)
    state = trial.state
    if row.status in (State.CANCELLED, State.STOPPED):
        state = row.status
    elif state == State.PENDING and row.status != State.PENDING and not row.sheet_id:
        state = blank
    return trial._replace(state=state, told_at=None)


def with_cells(problem: Problem, trial: Trial, row: Row, taken: Cells) -> Trial:
    params, outputs, note = dict(trial.params), dict(trial.outputs), trial.note
    for name, cell in taken.items():
        if name in row.params:
            params[name] = cell
        elif name in params:  # the row is in another sub-space
            del params[name]
        elif name not in row.results:
            note = str(cell)
        elif not (isinstance(cell, str) and name in problem.result_columns):
            outputs[name] = cell
        elif cell != CANCELLED:
            outputs.pop(name, None)
    trial = trial._replace(params=params, outputs=outputs, note=note)
    if taken.keys().isdisjoint(problem.objective_columns):
        return trial
    told_at = time.time() if trial.state == State.PENDING else trial.told_at
    state = _state(problem, trial, row)
    return trial._replace(
        state=state, worker=None, told_at=None if state == State.PENDING else told_at
    )


def _state(problem: Problem, trial: Trial, row: Row) -> State:
    lacking = [name for name in problem.objective_columns if name not in trial.outputs]
    if row.status == State.CANCELLED:
        return State.CANCELLED
    if any(row.results.get(name) == FAILED for name in lacking):
        return State.FAILED
    return State.OK if len(lacking) < len(problem.objective_columns) else State.PENDING
