"""One contract for every storage, and all the verbs against a plain model of the table."""

import itertools
import uuid

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from sk_egonn import EGOOptimizer
from sk_egonn.study.storage.base import BEGINNING, Change
from sk_egonn.study.storage.location import open_storage
from sk_egonn.study.storage.passwords import hiding_password
from sk_egonn.study.trial import Report, State, Trial


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("server").url
    return tmp_path / "runs.db" if request.param == "sqlite" else None


@pytest.fixture
def storage(location):
    return open_storage(hiding_password(location), uuid.uuid4().hex)


def test_a_change_comes_back_as_it_was_stored(storage):
    outputs = {"value": 0.1 + 0.2, "g": -np.inf, "word": "'; drop table trials; --"}
    trial = Trial(0, {"x": 1e-300, "c": "'é'"}, State.OK, "told", outputs, "a\nnote", told_at=1.5)
    change = Change([trial], [Report(0, 1, 0.5)], {"queue": [{"x": 1}]})
    revision = storage.append(BEGINNING, change)
    assert storage.read(BEGINNING) == (revision, change)
    assert not storage.read(revision)[1]


def test_a_writer_that_is_behind_is_refused_and_a_reader_gets_the_net_change(storage):
    asked = Trial(0, {"x": 1}, State.PENDING, "initial", {})
    told = asked._replace(state=State.OK, outputs={"value": 2.0})
    first = storage.append(BEGINNING, Change([asked]))
    assert storage.append(BEGINNING, Change([told])) is None
    assert storage.read(BEGINNING)[1].trials == [asked]
    storage.append(first, Change([told]))
    assert storage.read(BEGINNING)[1].trials == storage.read(first)[1].trials == [told]


def test_the_log_has_each_version_of_a_trial(storage):
    versions = [Trial(0, {"x": x}, State.PENDING, "initial", {}) for x in range(3)]
    revision = BEGINNING
    for trial in versions:
        revision = storage.append(revision, Change([trial]))
    assert storage.log(0, 3) == list(enumerate(versions, 1))
    assert storage.log(1, 2) == [(2, versions[1])]


def test_heartbeats_count_until_a_worker_signs_off(storage):
    for worker in "aba":
        storage.beat(worker)
    assert storage.beats() == {"a": 2, "b": 1}
    storage.sign_off("a")
    assert storage.beats() == {"b": 1}


VALUES = st.none() | st.integers(-9, 9).map(float)
PICKS = st.integers(0, 99)


class Campaign(RuleBasedStateMachine):
    """`rows` is the plain model. Two optimisers on one storage take turns."""

    def __init__(self, location):
        super().__init__()
        self.options = {"storage": location, "run_name": uuid.uuid4().hex, "n_initial_points": 99}
        self.rows, self.queue, self.high = [], [], 4.0
        self.fresh = (n / 997 for n in itertools.count(1))
        self.ours = self.open()
        self.other = self.open() if location else self.ours

    def open(self):
        return EGOOptimizer({"x": (0.0, self.high)}, random_state=0, **self.options)

    def among(self, pick, *states):
        numbers = [n for n, row in enumerate(self.rows) if row["status"] in states]
        return numbers[pick % len(numbers)] if numbers else None

    def add(self, x, status="pending", value=None):
        self.rows.append({"x": x, "value": value, "status": status, "note": ""})

    def settle(self, number, value):
        self.rows[number] |= {"value": value, "status": "failed" if value is None else "ok"}

    @rule()
    def reopen_and_swap(self):
        if self.options["storage"]:
            self.ours, self.other = self.other, self.open()

    @rule()
    def ask(self):
        x = self.ours.ask()["x"]
        assert x == self.queue.pop(0) if self.queue else 0 <= x <= self.high
        self.add(x)

    @rule()
    def enqueue(self):
        self.queue.append(next(self.fresh))
        self.ours.enqueue({"x": self.queue[-1]})

    @rule(value=VALUES)
    def tell_a_new_point(self, value):
        self.add(x := next(self.fresh))
        self.ours.tell({"x": x}, value)
        self.settle(-1, value)

    @rule(pick=PICKS, value=VALUES, moved=st.booleans(), note=st.text("a'\n%", max_size=3))
    def tell_a_trial(self, pick, value, moved, note):
        if (number := self.among(pick, "pending")) is not None:
            x = next(self.fresh) if moved else self.rows[number]["x"]
            self.ours.tell({"x": x} if moved else None, value, trial=number, note=note)
            self.rows[number] |= {"x": x, "note": note}
            self.settle(number, value)

    @rule(pick=PICKS, value=VALUES)
    def correct(self, pick, value):
        if (number := self.among(pick, "ok", "failed")) is not None:
            self.ours.correct(number, y=value)
            self.settle(number, value)

    @rule(pick=PICKS)
    def cancel(self, pick):
        if (number := self.among(pick, "pending", "ok", "failed")) is not None:
            self.ours.cancel(number)
            self.rows[number]["status"] = "cancelled"

    @rule(pick=PICKS)
    def refused_calls(self, pick):
        with pytest.raises(ValueError, match="no trial"):
            self.ours.correct(len(self.rows), y=1)
        if (number := self.among(pick, "ok")) is not None:
            with pytest.raises(ValueError, match="correct"):
                self.ours.tell(None, 99, trial=number)

    @rule(value=st.integers(-9, 9), times=st.integers(1, 2))
    def read_a_sheet(self, value, times):
        sheet = self.ours.pending_.reset_index()[["trial", "x", "value"]]
        if len(sheet):
            sheet.loc[0, "value"] = value
            self.settle(sheet.trial[0], value)
        sheet.loc[len(sheet)] = np.nan, (x := 1 + 100 * next(self.fresh) % 1), value
        self.add(x, "ok", value)
        for _ in range(times):
            self.ours.partial_fit(sheet[::-1], sheet["value"][::-1])

    @precondition(lambda self: not self.queue)
    @rule(high=st.sampled_from([2.0, 4.0, 8.0]))
    def amend(self, high):
        self.other.history_  # noqa: B018  it opens the run, and must then follow
        self.ours.amend({"x": (0.0, high)})
        self.high = high

    @invariant()
    def both_show_the_model(self):
        expected = pd.DataFrame(self.rows, columns=["x", "value", "status", "note"])
        best = expected.query("status == 'ok' and x <= @self.high")["value"]
        for optimizer in (self.ours, self.other):
            history = optimizer.history_
            assert list(history.index) == list(expected.index)
            assert (
                history[["x", "status", "note"]].values.tolist()
                == expected[["x", "status", "note"]].values.tolist()
            )
            np.testing.assert_array_equal(history["value"], expected["value"].astype(float))
            assert not len(best) or optimizer.best_value_ == best.min()


def test_every_verb_agrees_with_a_plain_table(location):
    quick = settings(max_examples=10, stateful_step_count=25)
    run_state_machine_as_test(lambda: Campaign(location), settings=quick)


def test_a_step_may_count_tokens(storage):
    change = Change(reports=[Report(0, 3 * 10**9, 0.5), Report(0, 2**63 - 1, 0.25)])
    storage.append(BEGINNING, change)
    assert storage.read(BEGINNING)[1].reports == change.reports
