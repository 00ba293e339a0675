"""Sheets, second thoughts and summaries."""

import io
import re
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest

from sk_egonn import Constraint, EGOOptimizer, minimize

from .helpers import ROOT, SQUARE, bowl, drive

LAB = {"heat": (40.0, 120.0), "solvent": ["water", "None", "ethanol"]}


def through_csv(sheet):
    return pd.read_csv(io.StringIO(sheet.to_csv(float_format="%.4g")))


def through_excel(sheet):
    sheet.to_excel(file := io.BytesIO())
    return pd.read_excel(file)


@pytest.fixture
def lab(kind):
    optimizer = kind(LAB, direction="maximize", random_state=0)
    optimizer.ask(5)
    return optimizer


@pytest.mark.parametrize("save", [through_csv, through_excel])
def test_a_sheet_survives_the_lab(lab, save):
    asked = lab.history_["heat"]
    sheet = save(lab.pending_.assign(value=[61, "failed", None, 70, "n/a"], bench="B"))
    sheet = sheet.sort_values("heat").rename(columns=str.upper).reindex([*sheet.index, 9])
    for _ in range(2):
        history = lab.partial_fit(sheet, sheet["VALUE"]).history_
        assert list(history["status"]) == ["ok", "failed", "pending", "ok", "pending"]
        assert history["heat"].equals(asked)
    sheet = sheet.astype(object)
    sheet.loc[sheet["TRIAL"] == 0, ["VALUE", "HEAT"]] = 71, 41.5
    lab.partial_fit(sheet, sheet["VALUE"])
    assert (lab.best_value_, lab.best_params_["heat"], len(lab.history_)) == (71, 41.5, 5)


def test_an_old_sheet_does_not_undo_a_correction(lab):
    sheet = through_csv(lab.pending_.assign(value=[610, 50, 40, 70, 30]))
    lab.partial_fit(sheet, sheet["value"]).correct(0, y=61)
    assert lab.partial_fit(sheet, sheet["value"]).best_value_ == 70


@pytest.mark.parametrize(
    ("column", "cell", "named"),
    [
        ("value", "6o", "'6o'"),
        ("trial", 17, "no such trial"),
        ("trial", 0, "as in row 0"),
        ("heat", 400, "'heat' is 400"),
    ],
)
def test_an_unclear_cell_is_named_and_changes_nothing(lab, column, cell, named):
    sheet = through_csv(lab.pending_.assign(value=range(5))).astype(object)
    sheet.loc[3, column] = cell
    with pytest.raises(ValueError, match=named):
        lab.partial_fit(sheet, sheet["value"])
    assert len(lab.pending_) == 5


def test_a_later_tell_fills_in_blanks():
    optimizer = EGOOptimizer(SQUARE, constraints=[Constraint("purity", low=95)])
    optimizer.tell(optimizer.ask(), 3.0, {"colour": "amber"})
    assert not optimizer.history_["feasible"][0]
    optimizer.tell(None, None, {"purity": 97}, trial=0)
    assert (optimizer.best_value_, optimizer.history_["colour"][0]) == (3, "amber")


def test_a_cancelled_trial_costs_no_budget_and_is_never_best(kind):
    optimizer = kind(SQUARE, random_state=0)
    optimizer.tell(optimizer.ask(), -1)
    optimizer.cancel(0)
    assert len(optimizer.run(bowl, 4).history_) == 5
    assert optimizer.best_value_ >= 0


@pytest.mark.parametrize("told", [0, 12])
def test_fixed_and_enqueued_values_are_held(kind, told):
    optimizer = kind(SQUARE, random_state=0)
    drive(optimizer, bowl, told)
    optimizer.enqueue({"y": 0.25})
    assert optimizer.ask()["y"] == 0.25
    batch = optimizer.ask(3, fixed={"x": 0.9})
    assert [p["x"] for p in batch] == [0.9] * 3
    assert len({p["y"] for p in batch}) == 3


def test_rows_outside_the_space_teach_but_are_never_best():
    X = np.random.default_rng(0).uniform(-1, 2, (30, 2))
    X, y = np.r_[X, [[0.9, 0.1]]], np.append(np.sum((X - [0.3, 1.2]) ** 2, axis=1), 1.57)
    with pytest.raises(ValueError, match='outside="learn"'):
        EGOOptimizer(SQUARE).fit(X, y)
    optimizer = EGOOptimizer(SQUARE, random_state=0).fit(X, y, outside="learn")
    assert 0 <= optimizer.best_params_["y"] <= 1
    assert optimizer.ask() == pytest.approx({"x": 0.3, "y": 1}, abs=0.1)


def test_a_stored_run_is_amended_and_keeps_its_results(kind, stored):
    narrow, wide = {"x": (0.5, 1.0), "y": (0.0, 1.0)}, SQUARE | {"stir": ["off", "on"]}
    before = minimize(bowl, narrow, 12, optimizer=kind, random_state=0, **stored).history_
    optimizer = kind(wide, random_state=0, **stored)
    with pytest.raises(ValueError, match=r"amend\(space=optimizer.space, fill="):
        optimizer.ask()
    with pytest.raises(ValueError, match="fill="):
        optimizer.amend(wide)
    optimizer.amend(wide, fill={"stir": "off"}).run(bowl, 14)
    after = kind(wide, **stored).history_
    assert after[["x", "y", "value"]][:12].equals(before[["x", "y", "value"]])
    assert set(after["stir"][:12]) == {"off"}


def test_a_widened_bound_is_searched_at_once():
    run = minimize(bowl, {"x": (0.5, 1.0), "y": (0.0, 1.0)}, 15, random_state=0)
    assert re.search("x is at its lower bound, 0.5", run.summary())
    assert run.amend(SQUARE).run(bowl, 19).best_value_ < 1e-3


def test_a_new_part_of_the_space_is_tried_where_a_new_run_would_begin():
    def two_wells(p):
        return min(1 + p["y"], 100 * ((p["x"] - 0.75) ** 2 + (p["y"] - 0.5) ** 2))

    run = minimize(two_wells, {"x": (0.0, 0.5), "y": (0.0, 1.0)}, 15, random_state=0)
    assert run.best_value_ >= 1
    history = run.amend(SQUARE).run(two_wells, 19).history_
    assert history["value"][15] < 0.5
    assert list(history["origin"]).count("spread") == 1


def test_any_outcome_is_predicted_and_importances_are_shares_of_the_variance():
    X = np.random.default_rng(0).random((40, 3))
    run = EGOOptimizer(dict.fromkeys("abc", (0.0, 1.0)))
    run.fit(X, 2 * X[:, 0] + X[:, 1], {"mass": 10 * X[:, 2]})
    assert run.predict([[0.5, 0.5, 0.3]], outcome="mass") == pytest.approx(3, abs=0.05)
    assert run.importances_.to_dict() == pytest.approx({"a": 0.8, "b": 0.2, "c": 0}, abs=0.03)


def test_a_summary_of_noise_says_that_nothing_was_learned():
    """The test of significance errs now and then, so one run in four may pass it."""
    rng = np.random.default_rng(1)
    texts = [minimize(lambda p: rng.normal(), SQUARE, 25).summary() for _ in range(4)]
    assert sum("learned nothing" in text and "What matters" not in text for text in texts) >= 3


def test_a_summary_names_what_matters_and_an_outlier():
    rng = np.random.default_rng(0)
    X = rng.random((30, 2))
    y = 70 + 20 * X[:, 0] + rng.normal(0, 2, 30)
    y[7] *= 10
    text = EGOOptimizer(SQUARE, direction="maximize").fit(X, y).summary()
    assert re.search(r"What matters: x \(\d+%\)\.", text)
    assert re.search(r"Suspect.*trial 7\.", text)
    low, high = map(float, re.search(r"interval: (\S+) to (\S+)\)", text).groups())
    assert low < 70 + 20 * X[int(re.search(r"trial (\d+),", text)[1]), 0] < high < low + 12


def test_a_timeout_ends_what_hangs_and_its_children(tmp_path):
    def hang(point):
        if point["how"] == "child":
            child = subprocess.Popen(["sleep", "600"])
            (tmp_path / "pid").write_text(str(child.pid))
            child.wait()
        time.sleep(600 * (point["how"] == "python"))
        return 1.0

    with pytest.warns(UserWarning, match="timeout"):
        run = minimize(hang, {"how": ["child", "python", "not"]}, 3, timeout=1.5)
    statuses = dict(run.history_[["how", "status"]].values)
    assert statuses == {"child": "failed", "python": "failed", "not": "ok"}
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_telling_a_result_and_reading_the_history_or_a_sheet_load_no_torch(tmp_path):
    EGOOptimizer(SQUARE, storage=tmp_path / "run.db").ask(2)
    script = f"""
import sys, sk_egonn
assert "numpy" not in sys.modules
optimizer = sk_egonn.EGOOptimizer({SQUARE}, storage=sys.argv[1])
optimizer.tell(None, 2.0, trial=0)
assert len(optimizer.history_) == 2 and optimizer.best_value_ == 2
for suffix in 2 * (".csv", ".xlsx"):
    optimizer.write_sheet(sys.argv[1] + suffix)
    assert optimizer.read_sheet(sys.argv[1] + suffix).empty
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "run.db"], check=True, cwd=ROOT)
