"""A problem and its trials in a storage: the only writer."""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from .._types import Json, Point
from .observations import Observations
from .problem import Problem
from .revisions import CannotFollow, check_same, follow, to_document
from .storage.base import BEGINNING, Change, Logged, Revision, Storage
from .storage.memory import MemoryStorage
from .table import Table
from .trial import State, Trial
from .unmet import UNMET, stored_unmet, unmet_among

Edit = Callable[["Study"], Change]  # what to change in a study as it stands; it may raise
SHEETS = "sheets"  # the document that has each written sheet's revision and columns, by its id
REPORTED = "reported"  # the objective of each trial's reports, where an amendment has changed it


class Study:
    """A replica of the stored run. Every change is an `Edit`, given to `apply`.

    `amending` names the parts of the problem that may differ from the stored one.
    """

    def __init__(self, problem: Problem, storage: Storage, amending: Collection[str] = ()) -> None:
        self.storage, self.revision, self._problem = storage, BEGINNING, problem
        self.trials: list[Trial] = []
        self.pending: set[int] = set()
        self.progress: dict[int, dict[int, float]] = {}
        self.documents: Json = {}  # "problem", "queue", "sheets", and the samplers' "memory"
        self.epoch = 0  # rises when what a model may have learned is no longer so
        self._followed: Json | None = None  # the stored problem that `_problem` is known to be
        self._table: Table | None = None
        self._stale: set[int] = set()
        self._versions: dict[int, list[Logged]] = {}
        self._versions_until = 0  # the revision
        if storage.is_shared:
            problem.space.check_storable()
        if not storage.definitions():
            document = to_document(problem, storage.is_shared)
            storage.append(BEGINNING, Change(documents={"problem": document}))
        check_same(problem, storage.definitions(), str(storage), amending)
        self._catch_up()

    def sync(self) -> bool:
        """Catch up with other processes; return whether they had changed anything."""
        has_changed = self._catch_up()
        self._follow()
        return has_changed

    def apply(self, edit: Edit) -> Change:
        """Store an edit's change, unless another got in first; then make the edit again.

        So no lock is held while an edit runs. A refusal or an empty change may come from being
        out of date, and stands only once that is ruled out.
        """
        while True:
            try:
                change = edit(self)
            except ValueError:
                if self._catch_up():
                    continue
                raise
            if self._starts_trials(change):
                self._follow()
            change = self._noting_unmet(change)
            if change and (revision := self.storage.append(self.revision, change)):
                self._absorb(revision, change)
                return change
            if not self._catch_up() and not change:
                return change

    def _noting_unmet(self, change: Change) -> Change:
        """With the verdict of the cheap constraints on the points that it adds or moves."""
        problem = self._problem
        has_funcs = problem.cheap or problem.lacking_funcs
        if not (has_funcs and self.storage.is_shared) or "problem" in change.documents:
            return change
        known = {
            t.number: self.trials[t.number] for t in change.trials if t.number < len(self.trials)
        }
        moved = [
            t for t in change.trials if t.number not in known or t.params != known[t.number].params
        ]
        if not moved:
            return change
        others = set(stored_unmet(self.documents, self.trials)) - {t.number for t in moved}
        unmet = sorted([*others, *unmet_among(problem, moved)])
        is_news = unmet != self.documents.get(UNMET)
        return replace(change, documents=change.documents | {UNMET: unmet}) if is_news else change

    def _catch_up(self) -> bool:
        """An amendment that cannot be followed is no reason to lose the results still to come.

        It is raised only by `sync`, and by a change that starts a trial.
        """
        revision, change = self.storage.read(self.revision)
        if revision == self.revision:
            return False
        self._absorb(revision, change)
        with suppress(CannotFollow):
            self._follow()
        return True

    def _starts_trials(self, change: Change) -> bool:
        return "problem" not in change.documents and any(
            trial.state == State.PENDING or trial.number >= len(self.trials)
            for trial in change.trials
        )

    def _follow(self) -> None:
        """Take on the stored problem, if it has been amended."""
        if self._followed is not self.documents["problem"]:
            if (problem := self.amended({})) is not self._problem:
                self.adopt(problem)
            self._followed = self.documents["problem"]

    def amended(self, parts: Json) -> Problem:
        """The stored problem, with these parts, such as a space, in place of its own."""
        ours = self._problem.amended(**parts) if parts else self._problem
        return follow(ours, self.documents["problem"], str(self.storage), but=parts)

    def adopt(self, problem: Problem) -> None:
        """See the trials through an amended problem."""
        self._problem, self._table = problem, None
        self.epoch += 1

    def _absorb(self, revision: Revision, change: Change) -> None:
        """A Ctrl-C in here is harmless: the revision moves last, and a repeat changes nothing."""
        self._stale.update(trial.number for trial in change.trials)
        for trial in change.trials:
            if trial.number < len(self.trials):
                settled = trial.number in self.pending and trial.state != State.CANCELLED
                self.epoch += not settled
            self.trials[trial.number : trial.number + 1] = [trial]
            (self.pending.add if trial.state == State.PENDING else self.pending.discard)(
                trial.number
            )
        for number, step, value in change.reports:
            self.progress.setdefault(number, {})[step] = value
        self.documents |= change.documents
        self.revision = revision

    @property
    def table(self) -> Table:
        if self._table is not None and self._stale:
            numbers = sorted(self._stale)
            rows = Table.of(self._problem, [self.trials[number] for number in numbers])
            news = ~rows.inside & [
                n >= len(self._table.codes) or self._table.inside[n] for n in numbers
            ]
            self._table = None if news.any() else self._table.updated(numbers, rows)
        if self._table is None:
            self._table = self._whole_table()
        self._stale.clear()
        return self._table

    def _whole_table(self) -> Table:
        table = Table.of(self._problem, self.trials)
        if table.inside.all():
            return table
        outer = [self.trials[number].params for number in np.flatnonzero(~table.inside)]
        self.adopt(self._problem.with_space(self._problem.space.covering(outer)))
        return Table.of(self._problem, self.trials)

    @property
    def problem(self) -> Problem:
        """Its space has codes for the trials outside it too."""
        _ = self.table
        return self._problem

    def trial(self, number: object) -> Trial:
        if isinstance(number, bool) or number not in range(len(self.trials)):
            raise ValueError(
                f"There is no trial {number!r} among the {len(self.trials)} of this run; a trial's "
                "number is its label in history_.index."
            )
        return self.trials[int(number)]  # type: ignore[call-overload]

    def versions(self) -> Mapping[int, Sequence[Logged]]:
        """Every version of each trial, oldest first. They are fetched only when they are needed."""
        if self._versions_until < self.revision.number:
            for logged in self.storage.log(self._versions_until, self.revision.number):
                earlier = self._versions.setdefault(logged.trial.number, [])
                if not earlier or earlier[-1].revision < logged.revision:  # as after a Ctrl-C
                    earlier.append(logged)
            self._versions_until = self.revision.number
        return self._versions

    def point(self, number: int) -> Point:
        """A trial's point, in the user's own values."""
        return self.problem.space.point(self.table.codes[number])

    def spent(self) -> int:
        """The trials that count against a budget."""
        return int(np.sum(self.table.states != State.CANCELLED))

    def observations(self) -> Observations:
        """A report, and a stop for it, count only while theirs is the one objective."""
        seen = self._judged_table().observations(self.problem, self.progress)
        reported = self.documents.get(REPORTED, {})
        if outdated := {
            int(n) for n, name in reported.items() if [name] != seen.problem.objectives
        }:
            progress = {n: curve for n, curve in self.progress.items() if n not in outdated}
            is_void = seen.stopped & np.isin(seen.numbers, list(outdated))
            seen = replace(seen, progress=progress).take(~is_void)
        return seen

    def _judged_table(self) -> Table:
        """Where a cheap constraint's function is lacking, its stored verdicts stand in."""
        table = self.table
        if not self._problem.lacking_funcs:
            return table
        is_unmet = np.isin(np.arange(len(self.trials)), stored_unmet(self.documents, self.trials))
        return table._replace(inside=table.inside & ~is_unmet)

    def frame(self) -> pd.DataFrame:
        return self._judged_table().frame(self.problem, self.trials, self.progress)

    def in_memory(self) -> Self:
        """A copy that no longer needs the storage."""
        other = copy.copy(self)
        other.storage = MemoryStorage()
        other.trials = list(self.trials)
        other.pending = set(self.pending)
        other.progress, other.documents = copy.deepcopy(self.progress), dict(self.documents)
        other.revision, other._table, other._stale = BEGINNING, None, set()
        # Its log begins here, so it no longer knows what the written sheets showed.
        other._versions = {trial.number: [Logged(0, trial)] for trial in self.trials}
        other._versions_until = 0
        other.documents.pop(SHEETS, None)
        return other
