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
        ("span", "Span", "column named 'span'"),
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
