"""Earlier runs on similar problems, matched to this run's space and outcomes.

Shapes: n rows, a axes of the space, m objectives, c simulated constraints.
"""

import difflib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._types import Array
from ..space.labels import as_number, folded
from ..space.reading import find_column, read_related
from ..study.labelling import FULL_FIDELITY, OBJECTIVES, direction_of
from ..study.objectives import SIGNS
from ..study.outputs import read_other
from ..study.problem import Problem
from ..study.trial import State
from .cells import read_numbers
from .runs import run_table, unnamed_objectives

MISSPELT = 0.85  # difflib's similarity of two headers, from which one is taken for a typing error


class EarlierResults(NamedTuple):
    """One earlier run. NaN is a missing value; a row that failed has no values at all."""

    unit: Array  # (n, a)
    known: Array  # (n, a): false for a parameter that it lacks, or a choice that we do
    losses: Array  # (n, m)
    quantities: Array  # (n, c)
    failed: Array  # (n,)
    was_feasible: Array  # (n,) under its own constraints
    outputs: Mapping[int, Array] = {}  # (n,) by name, for each objective that is computed from them
    cheap_levels: Sequence["EarlierResults"] = ()  # its results at each low fidelity


def read_run(problem: Problem, run: object) -> EarlierResults:
    """Its results at full fidelity, which carry those of its other levels."""
    tables = _by_level(problem, _finished(run_table(run)))
    results, *cheap_levels = (_read(problem, table) for table in tables)
    if np.sum(~results.failed) < 2:
        raise ValueError(
            f"The table has fewer than two values of {problem.objectives}; leave it out."
        )
    return results._replace(cheap_levels=cheap_levels)


def _read(problem: Problem, table: pd.DataFrame) -> EarlierResults:
    space, (table, outputs) = problem.space, _with_computed(problem, table)
    objectives = _objective_columns(problem, table)
    found = _find_columns(table, space.names, objectives)

    losses = np.transpose(
        [
            _losses(table, found[name], sign)
            for name, sign in zip(objectives, problem.signs, strict=True)
        ]
    )
    failed = np.isnan(losses).all(axis=1) | np.isinf(losses).any(axis=1)
    if "status" in table and "status" not in space.names:
        failed |= table["status"].isin([State.FAILED]).to_numpy()
    quantities = np.full((len(table), len(problem.simulated)), np.nan)
    renamed = dict(zip(problem.objectives, objectives, strict=True))
    for column, constraint in zip(quantities.T, problem.simulated, strict=True):
        position = find_column(table, renamed.get(constraint.name, constraint.name))
        if position is not None:
            column[:] = _numbers(table, position)
    losses[failed] = quantities[failed] = np.nan

    cells = {
        name: table.iloc[:, i].tolist() for name in space.names if (i := found[name]) is not None
    }
    unit, known = read_related(space, cells, table.index)
    was_feasible = np.ones(len(table), dtype=bool)
    if "feasible" in table:
        was_feasible = ~table["feasible"].isin([False]).to_numpy()
    return EarlierResults(unit, known, losses, quantities, failed, was_feasible, outputs)


def _with_computed(problem: Problem, table: pd.DataFrame) -> tuple[pd.DataFrame, dict[int, Array]]:
    """Where it has the outputs, our objectives are computed from them: its target may differ."""
    if not problem.computed:
        return table, {}
    outputs = np.array(
        [
            {str(n): as_number(x) if isinstance(x, str) else read_other(x) for n, x in row.items()}
            for row in table.drop(columns=problem.space.names, errors="ignore").to_dict("records")
        ]
    )
    labels, found = dict(table.attrs.get(OBJECTIVES, {})), {}
    for name in problem.computed:
        if np.isfinite(values := [problem.value(name, row) for row in outputs]).sum() > 1:
            table, found[problem.objectives.index(name)] = table.assign(**{name: values}), outputs
            labels.pop(name, None)
            table.attrs[OBJECTIVES] = labels
    return table, found


def _finished(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that ran to their end."""
    if "status" in table:
        table = table[~table["status"].isin([State.PENDING, State.CANCELLED, State.STOPPED])]
    return table.dropna(how="all")


def _by_level(problem: Problem, table: pd.DataFrame) -> list[pd.DataFrame]:
    """The rows at full fidelity, and then those of each other level that has several.

    All are relabelled as full fidelity, so that a point reads the same at every level.
    """
    for name, full in (table.attrs.get(FULL_FIDELITY) or problem.space.full_fidelity).items():
        if name in table and (is_full := table[name].isin([full])).any():
            others = table[~is_full]
            levels = (rows for _, rows in others.groupby(others[name].map(str)) if len(rows) > 1)
            return [table[is_full], *(rows.assign(**{name: [full] * len(rows)}) for rows in levels)]
    return [table]


def _objective_columns(problem: Problem, table: pd.DataFrame) -> list[str]:
    """Those with our objectives' names; else its own objectives, if their order must be ours."""
    ours, theirs = problem.objectives, list(table.attrs.get(OBJECTIVES, ()))
    if all(find_column(table, name) is not None for name in ours):
        return ours
    is_whole = len(theirs) == len(ours) and all(name in table for name in theirs)
    if is_whole and (len(ours) == 1 or unnamed_objectives(len(ours)) in (ours, theirs)):
        return theirs
    return ["value"] if len(ours) == 1 and find_column(table, "value") is not None else ours


def _find_columns(
    table: pd.DataFrame, parameters: list[str], objectives: list[str]
) -> dict[str, int | None]:
    """Each name's position. Only a parameter may be absent, and not through a typing error."""
    found = {name: find_column(table, name) for name in [*parameters, *objectives]}
    others = {
        folded(label): label for i, label in enumerate(table.columns) if i not in found.values()
    }
    shares_none = all(found[name] is None for name in parameters)
    for name in [name for name, position in found.items() if position is None]:
        close = difflib.get_close_matches(folded(name), others, 1, MISSPELT)
        close = [label for label in close if not label[-1:].isdigit()]
        if close or name in objectives or shares_none:
            hint = f" Is {others[close[0]]!r} meant?" if close else ""
            raise ValueError(
                f"The table has no column {name!r}; its columns are {list(table.columns)}.{hint} "
                f"It needs {objectives} and some of {parameters}."
            )
    return found


def _numbers(table: pd.DataFrame, position: int | None) -> Array:
    column = table.iloc[:, position]
    return read_numbers(repr(column.name), column, table.index)[0]


def _losses(table: pd.DataFrame, position: int | None, our_sign: int) -> Array:
    """In the run's own direction, if the table tells it."""
    values = _numbers(table, position)
    direction = direction_of(table, table.columns[position], values)
    return values * (our_sign if direction is None else SIGNS[direction])
