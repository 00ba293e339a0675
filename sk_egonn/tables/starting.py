"""A table as the first trials of a run."""

from contextlib import suppress

from ..space.reading import read_table
from ..study.storage.base import Change
from ..study.study import SHEETS, Study
from ..study.trial import State
from .entering import new_trial
from .merging import merge
from .numbering import whole_number
from .rows import Sheet


def start_from(study: Study, sheet: Sheet, outside: bool) -> Change:
    """If the run's rows from tables are this table already, nothing changes."""
    problem, sheet = study.problem, _in_order(sheet)
    if study.trials:
        _check_same(study, sheet)
        return Change()
    if not outside:
        read_table(problem.space, sheet.points[~sheet.inside])  # it raises for these
    trials = [new_trial(problem, i, row, blank=State.FAILED) for i, row in enumerate(sheet.rows)]
    # A sheet that another run wrote is this run's from now on.
    written = {"revision": study.revision.number + 1, "columns": problem.sheet_columns}
    adopted = {row.sheet_id: written for row in sheet.rows if row.sheet_id}
    sheets = study.documents.get(SHEETS, {}) | adopted
    return Change(trials, documents={SHEETS: sheets} if adopted else {})


def _in_order(sheet: Sheet) -> Sheet:
    """With each numbered row at its number, and the others after them."""
    if not sheet.numbered_by:
        return sheet
    numbered = [row for row in sheet.rows if row.trial is not None]
    by_number = {whole_number(row): row for row in numbered}
    if by_number.keys() == set(range(len(numbered))):
        others = [row for row in sheet.rows if row.trial is None]
        return sheet._replace(rows=[by_number[n] for n in range(len(numbered))] + others)
    if sheet.numbered_by == "index":  # a part of a `history_`
        return sheet.without_numbers()
    raise ValueError(
        f"The column 'trial' has {[row.trial for row in numbered[:20]]}, but a run's trials are "
        f"numbered from 0 to {len(numbered) - 1}, each once. Renumber, rename or drop the column."
    )


def _check_same(study: Study, sheet: Sheet) -> None:
    from_tables = {trial.number for trial in study.trials if trial.origin == "table"}
    with suppress(ValueError):
        merged = merge(study, sheet, outside=True)
        if not merged.unread and set(merged.numbers) == from_tables:
            return
    raise ValueError(
        "This run already holds other results, which fit would discard. Add new ones with "
        "partial_fit or tell, or start a new optimiser (with another storage or run_name)."
    )
