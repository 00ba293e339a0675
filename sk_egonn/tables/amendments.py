"""The columns that `amend` has added to a run since its sheet was written."""

from collections.abc import Hashable, Mapping

import pandas as pd

from ..space.labels import as_number, canonical, folded, is_blank
from ..study.study import SHEETS, Study
from .cells import Cells, cells_of
from .spelling import Spelling


def added_since(
    study: Study, spelling: Spelling, columns: Mapping[str, pd.Series]
) -> dict[str, pd.Series]:
    """The added columns, with each trial's values; for a row without a number, the `fill`."""
    problem, written = study.problem, study.documents.get(SHEETS, {})
    numbers, ids = (columns[problem.spare_column(name)] for name in ("trial", "sheet_id"))
    shown = [set(written[i]["columns"]) for i in written.keys() & set(map(folded, set(ids)))]
    expected = set.intersection(*shown) if shown else problem.sheet_columns
    added = [name for name in problem.sheet_columns if name not in columns and name not in expected]
    if not added:
        return {}
    held: dict[float, Cells] = {trial.number: cells_of(problem, trial) for trial in study.trials}
    fills = _Fills(study, spelling, added)
    rows = [
        held.get(as_number(number)) or fills.of({n: cells[label] for n, cells in columns.items()})
        for label, number in numbers.items()
    ]

    def column(name: str) -> pd.Series:
        values = [spelling.written(name, row[name]) if name in row else "" for row in rows]
        return pd.Series(values, numbers.index, dtype=object)

    return {name: column(name) for name in added}


class _Fills:
    """What the added parameters were said to have been so far, in each sub-space."""

    def __init__(self, study: Study, spelling: Spelling, added: list[str]) -> None:
        space = study.problem.space
        self.settings = [name for name in space.names if name not in added]
        self.constants = {
            n for n in self.settings if not space.varies[space.columns_named(n)].any()
        }
        self.by_subspace: dict[Hashable, Cells] = {}
        for first, *later in study.versions().values():
            for _, trial in later:
                shown = {name: spelling.written(name, x) for name, x in trial.params.items()}
                fill = self.by_subspace.setdefault(self._subspace(shown), {})
                for name in (trial.params.keys() - first.trial.params.keys()) & set(added):
                    fill.setdefault(name, trial.params[name])

    def of(self, row: Mapping[str, object]) -> Cells:
        return self.by_subspace.get(self._subspace(row), {})

    def _subspace(self, row: Mapping[str, object]) -> Hashable:
        """A key for a row's sub-space: the names of its settings, and its constants' values."""
        names = [name for name in self.settings if not is_blank(row.get(name))]
        return tuple(names), tuple(canonical(row[name]) for name in names if name in self.constants)
