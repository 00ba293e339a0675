"""Earlier runs on similar problems, matched to this run's space."""

import difflib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._types import Array
from ..space.labels import folded
from ..space.reading import find_column, read_loosely
from ..study.problem import Problem
from ..study.trial import State
from .cells import read_numbers

MISSPELT = 0.85  # difflib's likeness of two headers, from which one is taken for a slip


class Source(NamedTuple):
    """One earlier run."""

    unit: Array  # (n, n_axes)
    known: Array  # (n, n_axes): false for a parameter that it lacks, or a choice that we do
    losses: Array  # (n, n_objectives); infinite for a failure


def read_related(problem: Problem, related: Any) -> list[Source]:
    runs = [] if related is None else related if isinstance(related, Sequence) else [related]
    sources = []
    for number, run in enumerate(runs):
        try:
            sources.append(_source(problem, *_table(problem, run)))
        except (TypeError, ValueError) as error:
            raise type(error)(f"related[{number}]: {error}") from None
    return sources


def _table(problem: Problem, run: Any) -> tuple[pd.DataFrame, list[str], Array]:
    """The table, its objectives' columns, and their signs."""
    if hasattr(type(run), "study_"):
        study = run.study_
        table, theirs, seen = study.frame(), study.problem, study.observations()
        table = table.loc[seen.numbers[seen.full]]
        if len(theirs.objectives) == 1 == len(problem.objectives):
            return table, theirs.objectives, theirs.signs
    elif isinstance(run, pd.DataFrame):
        table = run
    else:
        raise TypeError(f"it is a {type(run).__name__}; give a DataFrame or one of our optimisers.")
    names = problem.objectives
    return (
        table,
        ["value"] if len(names) == 1 and find_column(table, names[0]) is None else names,
        problem.signs,
    )


def _source(problem: Problem, table: pd.DataFrame, objectives: list[str], signs: Array) -> Source:
    space = problem.space
    if "status" in table:
        table = table[~table["status"].isin([State.PENDING, State.CANCELLED, State.STOPPED])]
    table = table.dropna(how="all")
    found = {name: find_column(table, name) for name in [*space.names, *objectives]}
    others = {
        folded(label): label for i, label in enumerate(table.columns) if i not in found.values()
    }
    for name in [name for name, position in found.items() if position is None]:
        close = [
            c
            for c in difflib.get_close_matches(folded(name), others, 1, MISSPELT)
            if not c[-1:].isdigit()
        ]
        if close or name in objectives or all(found[other] is None for other in space.names):
            hint = f" Is {others[close[0]]!r} meant?" if close else ""
            raise ValueError(
                f"The table has no column {name!r}; its columns are {list(table.columns)}.{hint} "
                f"It needs {objectives} and some of {space.names}."
            )
    values = [
        read_numbers(repr(name), table.iloc[:, found[name]], table.index)[0] for name in objectives
    ]
    losses = np.transpose(values) * signs
    if np.isfinite(losses).all(axis=1).sum() < 2:
        raise ValueError(f"The table has fewer than two values of {objectives}; leave it out.")
    cells = {
        name: table.iloc[:, i].tolist() for name in space.names if (i := found[name]) is not None
    }
    unit, known = read_loosely(space, cells, table.index)
    return Source(unit, known, np.where(np.isfinite(losses), losses, np.inf))
