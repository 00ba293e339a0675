import io

import numpy as np
import pandas as pd
import pytest

from sk_egonn import Constraint, EGOOptimizer

from .helpers import SQUARE, bowl, drive

SPACE = {"span": (8.0, 14.0), "ribs": (2, 9), "alloy": ["2024", "7075"]}
CLEAN = "span,ribs,alloy,mass,lift\n9.5,3,2024,41.2,0.9\n12,8,7075,,\n13.25,5,7075,38,0.7\n"
KEPT = ["span", "ribs", "alloy", "value", "lift", "status", "feasible"]


def fitted(text):
    table = pd.read_csv(io.StringIO(text))
    optimizer = EGOOptimizer(SPACE, constraints=[Constraint("lift", low=0.8)])
    return optimizer.fit(table, table["mass"])


def test_a_table_is_read_by_name():
    optimizer = fitted(CLEAN)
    assert optimizer.best_params_ == {"span": 9.5, "ribs": 3, "alloy": "2024"}
    assert list(optimizer.history_["status"]) == ["ok", "failed", "ok"]


@pytest.mark.parametrize(
    "text",
    [
        "note,lift,mass,alloy,ribs,span\na,0.9,41.2,2024,3,9.5\nb,,,7075,8,12\nc,0.7,38,7075,5,13.25",
        CLEAN.replace("\n12", "\n,,,,\n12") + ",,,,\n",
        CLEAN.replace(",ribs,", ", ribs ,"),
        CLEAN.replace("span,ribs", "Span, RIBS").replace("lift", "Lift"),
        CLEAN.replace("7075,,", "7075,failed,"),
    ],
)
def test_untidy_tables_give_the_same_history(text):
    pd.testing.assert_frame_equal(fitted(text).history_[KEPT], fitted(CLEAN).history_[KEPT])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("13.25", "15", r"Rows \[2\].*'span' is 15"),
        ("9.5,3", "9.5,", r"Rows \[0\].*'ribs' is nan"),
        ("41.2", '"41,2"', r"'mass'.*rows \[0\].*'41,2'"),
        ("0.7", "low", r"'lift'.*rows \[2\]"),
        ("span", "spam", "column named 'span'"),
    ],
)
def test_a_bad_cell_is_named_by_row_and_column(old, new, message):
    with pytest.raises(ValueError, match=message):
        fitted(CLEAN.replace(old, new))


def test_arrays_and_lists_count_towards_the_initial_design(kind):
    X = np.random.default_rng(0).random((10, 2))
    for table in (X, X.tolist(), [{"y": y, "x": x} for x, y in X]):
        optimizer = kind(SQUARE).fit(table, X.sum(axis=1))
        optimizer.ask()
        assert np.array_equal(optimizer.history_[["x", "y"]][:10], X)
        assert optimizer.history_["origin"][10] not in ("initial", "spread")


def test_a_second_fit_replaces_a_table_but_never_a_told_result(kind):
    X, y = np.random.default_rng(0).random((6, 2)), np.arange(6)
    optimizer = kind(SQUARE).fit(X[:2], y[:2]).fit(X, y)
    drive(optimizer, bowl, 2)
    optimizer.fit(X[::-1], y[::-1])
    with pytest.raises(ValueError, match="would discard"):
        optimizer.fit(X, y + 1)
    assert list(optimizer.history_["value"][:6]) == list(y)
    assert len(optimizer.history_) == 8


def test_a_large_table_is_used_whole():
    X = np.random.default_rng(0).random((5000, 4))
    y = ((X - 0.4) ** 2).sum(axis=1)
    optimizer = EGOOptimizer([(0.0, 1.0)] * 4, random_state=0).fit(X, y)
    drive(optimizer, lambda x: np.sum((np.array(x) - 0.4) ** 2), 4)
    assert optimizer.best_value_ < y.min() / 100


def test_a_masked_value_is_a_failure():
    optimizer = EGOOptimizer(SQUARE).fit([[0, 0], [1, 1]], np.ma.array([-9.0, 2.0], mask=[1, 0]))
    for hidden in (np.ma.masked, np.ma.array(-9.0, mask=True), np.ma.array([-9.0], mask=[True])):
        optimizer.tell(optimizer.ask(), hidden)
    assert list(optimizer.history_["status"]) == ["failed", "ok", "failed", "failed", "failed"]
    assert optimizer.best_value_ == 2


def test_labelled_values_go_to_the_rows_with_their_labels():
    table = pd.DataFrame(np.random.default_rng(0).random((8, 4)), columns=["x", "y", "loss", "g"])
    optimizer = EGOOptimizer(SQUARE, constraints=[Constraint("g", low=0)])
    history = optimizer.fit(table.sort_values("loss"), table["loss"], table[["g"]]).history_
    assert np.array_equal(history[["x", "y", "value", "g"]], table.sort_values("loss"))
    with pytest.raises(ValueError, match="index"):
        optimizer.fit(table[:5], table["loss"][3:])


def test_a_history_read_back_keeps_its_pending_rows(kind):
    old = kind(SQUARE, random_state=0)
    drive(old, lambda p: None if p["x"] > 0.7 else bowl(p), 6)
    asked = old.ask(3)
    new = kind(SQUARE).fit(old.history_, old.history_["value"])
    assert list(new.history_["status"]) == list(old.history_["status"])
    new.tell(asked[1], 1.0)
    assert list(new.pending_.index) == [6, 8]
    with pytest.raises(ValueError, match="amend"):
        new.set_params(space=SQUARE | {"x": (0.0, 2.0)})
    assert len(new.history_) == 9


@pytest.mark.parametrize(
    ("categories", "cells", "meant"),
    [
        (["None", "some"], "None\nSOME", ["None", "some"]),
        ([None, "l2"], "None\n L2 ", [None, "l2"]),
        (["true", "false"], "true\nfalse", ["true", "false"]),
        ([True, False], "1\n0", [True, False]),
        ([True, False, "auto"], "TRUE\nfalse\nAuto", [True, False, "auto"]),
        ([1.0, 2.5, "all"], "1\n2.50\nall", [1.0, 2.5, "all"]),
        ([1 / 3, 2 / 3, 1.0], "0.33\n0.667\n1", [1 / 3, 2 / 3, 1.0]),
        (["a", "A"], "A\na", ["A", "a"]),
        ([0.331, 0.334, 1.0], "0.33", None),
        (["Ab", "aB"], "ab", None),
        ([0.4, 7.0, 9.0], "0", None),
    ],
)
def test_categories_come_back_through_a_csv_where_one_can_be_meant(categories, cells, meant):
    table = pd.read_csv(io.StringIO("c,y\n" + "".join(f"{cell},1\n" for cell in cells.split("\n"))))
    optimizer = EGOOptimizer({"c": categories})
    if meant is None:
        with pytest.raises(ValueError, match="row 0: 'c'"):
            optimizer.fit(table, table["y"])
    else:
        assert list(map(repr, optimizer.fit(table, table["y"]).history_["c"])) == list(
            map(repr, meant)
        )


@pytest.mark.parametrize("cell", ["Water.", "ｗａｔｅｒ"])
def test_a_choice_typed_another_way_is_not_taken_for_one_outside_the_space(cell):
    optimizer = EGOOptimizer({"solvent": ["water", "oil"]})
    optimizer.fit(pd.DataFrame({"solvent": [cell]}), [1], outside="learn")
    assert optimizer.best_params_ == {"solvent": "water"}
