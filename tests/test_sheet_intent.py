"""A user at work on a sheet and on the run at once, against a record of what they last meant."""

import itertools
import tempfile
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from sk_egonn import Constraint, EGOOptimizer

from .sheets import hand_out

COLUMNS = ["heat", "yield", "purity"]
PICKS = st.integers(0, 11)


def shown(run):
    """Each trial's cells, by (trial, column)."""
    history = run.history_.astype(object)
    history["yield"] = history["yield"].mask(
        history["status"].isin(["failed", "cancelled"]), history["status"]
    )
    return {key: cell for key, cell in history[COLUMNS].stack().items() if pd.notna(cell)}


def value_of(cell):
    if cell in ("", None, "erase"):
        return None
    return cell if cell in ("failed", "cancelled") else float(cell)


class Lab(RuleBasedStateMachine):
    """An *experiment* is a row, known by a column of the user's own.

    A sheet's `entries` and the run's `meant` both map (experiment, column) to (when, value). A read
    must leave the run with the later of the two.
    """

    def __init__(self, route, outcomes):
        super().__init__()
        self.route, self.outcomes = route, outcomes
        self.folder = tempfile.TemporaryDirectory()
        self.run = EGOOptimizer(
            {"heat": (0.0, 100.0), "dose": (0.0, 1.0)},
            direction={"yield": "maximize"},
            constraints=[Constraint("purity", low=5)],
            n_initial_points=99,
            random_state=0,
        )
        self.run.ask(3)
        self.clock, self.copies, self.trials = itertools.count(1), [], {}
        self.sheet = hand_out(self.run, Path(self.folder.name), route)
        self.sheet.entries, self.sheet.settled, self.meant = {}, {}, {}
        self.name_new_rows()

    def teardown(self):
        self.folder.cleanup()

    def name_new_rows(self):
        cells = shown(self.run)
        for row in self.sheet.rows:
            if not row.get("experiment"):
                row["experiment"] = name = f"e{next(self.clock)}"
                self.trials[name] = number = int(row["trial"])
                self.meant[name, "heat"] = 0, cells[number, "heat"]

    def fresh(self):
        """A number that nothing has had, often very near one that something has."""
        return round(7 + next(self.clock) * 0.0003 + 1e-5, 5)

    def enter(self, row, column, cell):
        """Typing back what stood there when the sheet was last read or written is an undo."""
        key, sheet = (row["experiment"], column), self.sheet
        is_cancelled = self.meant.get((key[0], "yield"), (0, None))[1] == "cancelled"
        if is_cancelled and column == "heat" and not row["trial"]:
            return  # without its number or its settings, that row is another experiment
        was, entry = sheet.settled.setdefault(
            key, (value_of(row.get(column)), sheet.entries.get(key))
        )
        row[column] = cell
        sheet.entries[key] = entry if value_of(cell) == was else (next(self.clock), value_of(cell))

    def row(self, pick):
        return self.sheet.rows[pick % len(self.sheet.rows)]

    @rule(pick=PICKS, column=st.sampled_from(COLUMNS))
    def type_a_number(self, pick, column):
        self.enter(self.row(pick), column, self.fresh())

    @rule(pick=PICKS, word=st.sampled_from(["failed", "cancelled", "erase", ""]))
    def type_a_word(self, pick, word):
        if word or self.route == "csv":  # in a DataFrame, a blank says nothing
            self.enter(self.row(pick), "yield", word)

    @precondition(lambda self: self.copies)
    @rule(pick=PICKS, copy=PICKS, column=st.sampled_from(COLUMNS))
    def type_an_old_value_again(self, pick, copy, column):
        row = self.row(pick)
        for old in self.copies[copy % len(self.copies)].rows:
            if old["experiment"] == row["experiment"] and value_of(old.get(column)) is not None:
                self.enter(row, column, old[column])

    @rule(pick=PICKS)
    def sort(self, pick):
        self.sheet.rows.sort(key=lambda row: str(row.get(COLUMNS[pick % 3])), reverse=pick % 2)

    @rule(pick=PICKS)
    def copy_a_row_for_a_replicate(self, pick):
        row = self.row(pick) | {"trial": "", "experiment": f"e{next(self.clock)}"}
        self.sheet.rows.append(row)
        self.sheet.entries[row["experiment"], "heat"] = next(self.clock), float(row["heat"])
        row |= {"yield": "", "purity": ""}
        self.enter(row, "yield", self.fresh())

    @rule()
    def keep_a_copy(self):
        """A DataFrame has no date, so an old one with unread entries looks like a mended one."""
        if self.route == "csv" or self.read(self.sheet):
            self.copies.append(copy := self.sheet.copy(f"copy{len(self.copies)}"))
            copy.save()
            for row in copy.rows:  # in another bench's copy, a blank says nothing
                if row["yield"] == "":
                    copy.entries.pop((row["experiment"], "yield"), None)

    @rule(pick=PICKS, call=st.sampled_from(["result", "failure", "heat", "purity", "cancel"]))
    def call(self, pick, call):
        name = list(self.trials)[pick % len(self.trials)]
        number, value = self.trials[name], self.fresh()
        status = self.run.history_["status"][number]
        if status == "cancelled" or (status, call) == ("failed", "failure"):
            return
        y = value if call == "result" else None
        if call == "heat":
            self.run.correct(number, x={"heat": value})
        elif call == "purity":
            self.run.correct(number, constraints={"purity": value})
        elif call == "cancel":
            self.run.cancel(number)
        elif status == "pending":
            self.run.tell(None, y, trial=number)
        else:
            self.run.correct(number, y=y)
        column = call if call in COLUMNS else "yield"
        meant = {"failure": "failed", "cancel": "cancelled"}.get(call, value)
        self.meant[name, column] = next(self.clock), meant

    @precondition(lambda self: self.route == "csv")
    @rule(n=st.integers(0, 1))
    def ask_and_write(self, n):
        if self.read(self.sheet):
            self.run.ask(n)
            self.sheet = hand_out(self.run, Path(self.folder.name))
            self.sheet.entries, self.sheet.settled = {}, {}
            self.name_new_rows()

    @rule()
    def read_the_sheet(self):
        self.read(self.sheet)

    @precondition(lambda self: self.copies)
    @rule(pick=PICKS)
    def read_an_old_copy(self, pick):
        self.read(self.copies[pick % len(self.copies)])

    def read(self, sheet):
        history, before = self.run.history_, shown(self.run)
        try:
            changes = sheet.read(self.run, save=sheet is self.sheet)
        except ValueError as error:
            assert str(error).startswith("Row")
            pd.testing.assert_frame_equal(self.run.history_, history)
            self.outcomes["refused"] += 1
            return False
        sheet.settled = {}
        for row in sheet.rows:
            self.trials.setdefault(row["experiment"], len(self.trials))
        for key, entry in sheet.entries.items():
            when, known = self.meant.get(key, (-1, None))
            # A cancelled trial has no result, so a blank agrees with it.
            if entry and entry[0] > when and (known, entry[1]) != ("cancelled", None):
                self.meant[key] = entry
        after = shown(self.run)
        meant = {(self.trials[name], column): x for (name, column), (_, x) in self.meant.items()}
        assert after == {key: x for key, x in meant.items() if x is not None}, sheet.rows
        if changes is not None:
            listed = {(n, c): (old, new) for n, c, old, new in changes.values if c != "dose"}
            pairs = {key: (before.get(key), after.get(key)) for key in before | after}
            assert listed == {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
        self.outcomes["changed" if after != before else "same"] += 1
        return True


@pytest.mark.parametrize("route", ["csv", "column"])
def test_a_read_gives_the_latest_intent_or_is_refused(route):
    outcomes = Counter()
    quick = settings(max_examples=50, stateful_step_count=25)
    run_state_machine_as_test(lambda: Lab(route, outcomes), settings=quick)
    assert outcomes["changed"] > 15 and outcomes["refused"] > 5
