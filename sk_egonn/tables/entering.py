"""A row's cells, entered into a trial. Its state follows from its objectives."""

import time

from ..study.outputs import kept, state_of
from ..study.problem import Problem
from ..study.trial import Output, Outputs, State, Trial
from .cells import CANCELLED, ERASE, FAILED, Cells
from .rows import Row


def new_trial(problem: Problem, number: int, row: Row, blank: State = State.PENDING) -> Trial:
    """A row without a result is `blank`, unless it is known to be still to come."""
    outputs = row.results
    if str in map(type, outputs.values()):  # few rows have text, and there may be a million
        outputs = {name: x for name, x in outputs.items() if not _is_word(problem, name, x)}
    outputs = kept(problem, outputs) if problem.computed else outputs
    state = _state(problem, outputs, row)
    if row.status == State.STOPPED:
        state = State.STOPPED
    elif state == State.PENDING and row.status != State.PENDING and not row.sheet_id:
        state = blank
    return Trial(number, row.params, state, "table", outputs, row.note)


def with_cells(problem: Problem, trial: Trial, row: Row, taken: Cells) -> Trial:
    params, outputs, note = dict(trial.params), dict(trial.outputs), trial.note
    for name, cell in taken.items():
        if name in row.params:
            params[name] = row.params[name]
        elif name in params:  # the row is in another sub-space
            del params[name]
        elif name not in row.results:
            note = "" if cell == ERASE else str(cell)
        elif not _is_word(problem, name, cell):
            outputs[name] = cell
        elif cell != CANCELLED:
            outputs.pop(name, None)
    trial = trial._replace(params=params, outputs=kept(problem, outputs), note=note)
    if taken.keys().isdisjoint(problem.objective_columns):
        return trial
    told_at = time.time() if trial.state == State.PENDING else trial.told_at
    state = _state(problem, outputs, row)
    return trial._replace(
        state=state, worker=None, told_at=None if state == State.PENDING else told_at
    )


def _is_word(problem: Problem, name: str, cell: Output) -> bool:
    return isinstance(cell, str) and name in problem.result_columns


def _state(problem: Problem, outputs: Outputs, row: Row) -> State:
    if row.status == State.CANCELLED:
        return State.CANCELLED
    for name in problem.objective_columns:
        if name not in outputs and row.results.get(name) == FAILED:
            return State.FAILED
    return state_of(problem, outputs, blank=State.PENDING)
