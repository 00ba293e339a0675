"""Why a cell cannot be merged, and how the user says what they meant."""

from ..study.problem import Problem
from ..study.trial import State, Trial
from .cells import CANCELLED, ERASE, FAILED, as_given, cells_of
from .rows import Row


def earlier_value(problem: Problem, trial: Trial, row: Row, name: str) -> ValueError:
    cause = "That is an earlier value: if this is an old copy of the sheet, read the newer one."
    return _unclear(problem, trial, row, name, cause)


def conflict(problem: Problem, trial: Trial, row: Row, name: str) -> ValueError:
    return _unclear(problem, trial, row, name, "Both have changed since the sheet was made.")


def older_file(problem: Problem, trial: Trial, row: Row, name: str) -> ValueError:
    cause = "This file was saved before the one that was last read, so it may be an old copy."
    return _unclear(problem, trial, row, name, cause)


def blank(problem: Problem, trial: Trial, row: Row, name: str) -> ValueError:
    return ValueError(
        f"{_both(problem, trial, row, name)} If this is an old copy of the sheet, read the newer "
        "one. If it is another bench's, or the cell was emptied by mistake, type that value there. "
        f"To take the value back, type {ERASE!r}."
    )


def cancelled(problem: Problem, trial: Trial, row: Row, name: str) -> ValueError:
    return ValueError(
        f"{_cell(problem, row, name)}, but trial {trial.number} is cancelled. Put the cell back "
        f"as it was, and type {CANCELLED!r} as the row's result. If the experiment was run after "
        "all, give it to tell, without trial=."
    )


def other_subspace(trial: Trial, row: Row) -> ValueError:
    return ValueError(
        f"Row {row.label} has changed, but trial {trial.number} has since moved to another "
        f"sub-space. Type its new settings, or give the row's to correct({trial.number}, x=...)."
    )


def _cell(problem: Problem, row: Row, name: str) -> str:
    cell = repr(as_given(problem, name, row.cells[name])) if name in row.cells else "blank"
    return f"Row {row.label}: {name!r} is {cell}"


def _both(problem: Problem, trial: Trial, row: Row, name: str) -> str:
    held = cells_of(problem, trial)
    value = repr(as_given(problem, name, held[name])) if name in held else "none"
    return f"{_cell(problem, row, name)}, but trial {trial.number} has {value}."


def _unclear(problem: Problem, trial: Trial, row: Row, name: str, cause: str) -> ValueError:
    if trial.state == State.CANCELLED and name in problem.objective_columns:
        return cancelled(problem, trial, row, name)
    return ValueError(
        f"{_both(problem, trial, row, name)} {cause} To keep the run's value, put it in the cell. "
        f"To use the sheet's, {_remedy(problem, trial, row, name)}."
    )


def _remedy(problem: Problem, trial: Trial, row: Row, name: str) -> str:
    """What makes the run agree with the cell."""
    number, value = trial.number, as_given(problem, name, row.cells.get(name))
    is_objective = name in problem.objective_columns
    if name in row.params:
        return f"call correct({number}, x={ {name: value} })"
    if name not in row.cells or value == ERASE:
        return "do that, then write_sheet, and make the change again"
    if name not in row.results:
        return f"call correct({number}, note={value!r})"
    if not is_objective:
        return f"call correct({number}, constraints={ {name: value} })"
    if value == CANCELLED:
        return f"call cancel({number})"
    if value == FAILED and (trial.outputs.keys() - {name}) & {*problem.objective_columns}:
        # A value of None would take back the other objectives too.
        return f"call correct({number}, y={{{name!r}: float('inf')}})"
    y = {name: value} if len(problem.objective_columns) > 1 else value
    y = None if value == FAILED else y
    if trial.state == State.PENDING:
        return f"call tell(None, {y}, trial={number})"
    return f"call correct({number}, y={y})"
