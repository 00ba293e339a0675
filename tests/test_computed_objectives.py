"""Telling, storing and reading the outputs from which `Target` and `Formula` compute objectives."""

import pickle
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import sk_egonn as sk

from .helpers import SQUARE

POINT, OTHER = {"x": 0.5, "y": 0.5}, {"x": 0.25, "y": 0.75}
CURVE = {"curve": sk.Target([1.0, 2.0, 3.0])}


def glide(outputs):
    return outputs["lift"] / outputs["drag"]


def new(direction, **options):
    return sk.EGOOptimizer(SQUARE, direction=direction, random_state=0, **options)


@pytest.mark.parametrize(
    ("target", "told", "miss"),
    [
        (sk.Target(7), 6.5, 0.5),
        (sk.Target(7, scale=0.1), 7.5, 5),
        (sk.Target((6, 8)), 7.9, 0),
        (sk.Target((6, 8)), 5, 1),
        (sk.Target((None, 8)), -1e9, 0),
        (sk.Target([6, 8]), [7, 7], 1),
        (sk.Target([1, np.nan, 3], scale=[1, np.nan, 0.25]), [4, np.nan, 4], 12.5**0.5),
        (sk.Target(pd.Series([1, None, 3], dtype="Float64")), pd.Series([3, 99, 5]), 2),
        (sk.Target(([0, 1], [1, 2])), np.array([[0.5], [4]]), 2**0.5),
        (sk.Target([0, 0]), [1e200, -1e200], 1e200),
    ],
)
def test_the_miss(target, told, miss, tmp_path):
    direction = {"out": target}
    optimizer = new(direction, storage=tmp_path / "run.db")
    optimizer.tell(POINT, {"out": told})
    optimizer.tell(OTHER, told)
    assert list(optimizer.history_["out_miss"]) == pytest.approx([miss, miss])
    pd.testing.assert_frame_equal(clone(optimizer).history_, optimizer.history_)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=20), st.floats(0.01, 100))
def test_a_shift_of_a_whole_curve_is_its_miss(values, shift):
    optimizer = new({"curve": sk.Target(values, scale=2)})
    optimizer.tell(POINT, np.add(values, shift))
    assert optimizer.best_value_ == pytest.approx(shift / 2, rel=1e-6)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: sk.Target((8, 6)), "low <= high"),
        (lambda: sk.Target([np.nan, np.nan]), "finite number"),
        (lambda: sk.Target("7"), "give a number"),
        (lambda: sk.Target([1, 2, 3], scale=[1, 2]), r"lengths \[3, 2\]"),
        (lambda: sk.Target(1, scale=0), "above 0"),
        (lambda: sk.Target(np.ones((2, 3))), "ravel"),
        (lambda: sk.Target(np.ones(10_001)), "at most 10000"),
        (lambda: sk.Formula(glide, "max"), "give one of"),
        (lambda: new(sk.Target(7)).ask(), "direction"),
        (lambda: new({"f": sk.Formula(lambda: 1)}).ask(), "reads no output"),
        (lambda: new({"x": sk.Target(7)}).ask(), "'x' is taken"),
        (lambda: new({"lift": sk.Formula(glide)}).ask(), "'lift' is taken"),
        (lambda: new(CURVE, constraints=[sk.Constraint("curve", low=0)]).ask(), "bound a curve"),
    ],
)
def test_a_bad_objective_is_refused(make, words):
    with pytest.raises((TypeError, ValueError), match=words):
        make()


@pytest.mark.parametrize(
    ("direction", "told", "words"),
    [
        (CURVE, {"curve": [1, 2]}, "'curve' has a length of 2, but its Target has a length of 3"),
        (CURVE, {"curve": 1.0}, "'curve' has a length of 1"),
        (CURVE, {"curve": ["a", "b", "c"]}, "'curve' is"),
        (CURVE, {"curv": [1, 2, 3]}, r"lacks the outputs \['curve'\]"),
        ({"end": sk.Formula(lambda o: o["curve"][:, -1])}, {"curve": [1, 2]}, "in trial 0 it has"),
        ({"end": sk.Formula(lambda o: o["curve"][:, -1])}, 3.0, "give a dict"),
    ],
)
def test_a_bad_result_is_refused_and_nothing_is_lost(direction, told, words):
    optimizer = new(direction)
    optimizer.tell(POINT, {"curve": [1, 2, 4]})
    point, before = optimizer.ask(), optimizer.history_
    with pytest.raises(ValueError, match=words):
        optimizer.tell(point, told)
    pd.testing.assert_frame_equal(optimizer.history_, before)
    optimizer.tell(point, {"curve": [1, 2, 3]})
    assert list(optimizer.history_["status"]) == ["ok", "ok"]


@pytest.mark.parametrize("func", [lambda o: o["a"].max(), lambda o: max(o["a"], 0)])
def test_a_formula_that_takes_no_batch_is_refused_at_the_first_result(func):
    with pytest.raises(ValueError, match="one value for each row"):
        new({"f": sk.Formula(func)}).tell(POINT, {"a": 1.0})


def test_a_range_given_as_a_list_is_explained():
    with pytest.raises(ValueError, match="For a range, give a tuple"):
        new({"pH": sk.Target([6.8, 7.2])}).tell(POINT, 7.0)


def test_outputs_that_give_no_number_are_a_failure():
    curves, ratios = new(CURVE), new({"glide": sk.Formula(glide, "maximize")})
    for told in (None, [1, np.nan, 3], [1, np.inf, 3], {"curve": None}):
        curves.tell(POINT, told)
    for told in (None, {"lift": 1, "drag": 0}, {"lift": 0, "drag": 0}, {"lift": 1, "drag": None}):
        ratios.tell(POINT, told)
    assert {*curves.history_["status"], *ratios.history_["status"]} == {"failed"}
    assert ratios.history_["glide"].isna().all()


def test_a_formula_waits_for_its_outputs_and_follows_corrections():
    optimizer = new({"glide": sk.Formula(glide, "maximize")})
    optimizer.tell(point := optimizer.ask(), {"lift": 6})
    assert len(optimizer.pending_) == 1
    optimizer.tell(point, {"drag": 2})
    assert optimizer.best_value_ == 3
    optimizer.correct(0, y={"drag": 3})
    assert pickle.loads(pickle.dumps(optimizer)).best_value_ == 2
    optimizer.correct(0, y=None)
    assert optimizer.history_.loc[0, "status"] == "failed"
    assert np.isnan(optimizer.history_.loc[0, "glide"])


def test_storage_knows_a_target_by_its_values(tmp_path):
    new(CURVE, storage=tmp_path / "run.db").tell(POINT, {"curve": [1, 2, 4], "trace": [0.1, 0.2]})
    history = new({"curve": sk.Target(np.arange(1, 4))}, storage=tmp_path / "run.db").history_
    assert [list(history.loc[0, name]) for name in ("curve", "trace")] == [[1, 2, 4], [0.1, 0.2]]
    with pytest.raises(ValueError, match="records another run: direction"):
        new({"curve": sk.Target([1, 2, 3.5])}, storage=tmp_path / "run.db").ask()


def test_curves_in_a_table():
    X, Y = pd.DataFrame([POINT, OTHER]), np.array([[1, 2, 3.0], [3, 4, 5]])
    history = new(CURVE).fit(X, Y).history_
    assert list(history["curve_miss"]) == [0, 2]
    forms = {"curve": Y}, pd.DataFrame(Y), list(Y), [{"curve": y} for y in Y], history["curve"]
    for y in (*forms, history):
        optimizer = new(CURVE).fit(history[["x", "y"]], y).partial_fit(X, y)
        assert list(optimizer.history_["curve_miss"]) == [0, 2]
    with pytest.raises(ValueError, match="Row 1: The output 'curve' has a length of 2"):
        new(CURVE).fit(X, [[1, 2, 3], [1, 2]])


def test_a_table_gives_all_that_a_formula_of_a_curve_reads():
    X, Y = [POINT, OTHER], {"curve": [[1, 2, 3], [3, 4, 5]], "mass": [1, 2]}
    direction = {"f": sk.Formula(lambda o: np.sum(o["curve"] - [1, 2, 3], axis=1) / o["mass"])}
    assert list(new(direction).fit(X, Y).history_["f"]) == [0, 3]

    opaque = {"f": sk.Formula(lambda o: np.array([c[-1] for c in o["curve"]]) / o["mass"])}
    with pytest.raises(ValueError, match=r"also reads \['mass'\]"):
        new(opaque).fit(X, Y)
    assert list(new(opaque).fit(X, Y, {"mass": Y["mass"]}).history_["f"]) == [3, 2.5]
    with pytest.raises(ValueError, match="'mass' is 'heavy'"):
        new(opaque).tell(POINT, {"curve": [1, 2], "mass": "heavy"})


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_lab_types_outputs_and_not_objectives(suffix, tmp_path):
    path = tmp_path / f"sheet.{suffix}"
    optimizer = new({"pH": sk.Target(7), "glide": sk.Formula(glide), **CURVE})
    optimizer.tell(POINT, {"pH": 7, "lift": 1, "drag": 1, "curve": [1, 2, 3]})
    optimizer.ask(3)
    optimizer.write_sheet(path)
    read = pd.read_csv if suffix == "csv" else partial(pd.read_excel, engine="openpyxl")
    table = read(path).astype(object)
    assert list(table)[3:7] == ["pH", "lift", "drag", "curve"]
    table.loc[1, ["pH", "lift", "drag"]] = 6.5, 3, 2
    table.loc[2, "pH"] = "failed"
    (table.to_csv if suffix == "csv" else table.to_excel)(path, index=False)
    optimizer.read_sheet(path)
    optimizer.tell(None, {"curve": [2, 3, 4]}, trial=1)
    optimizer.write_sheet(path)
    assert optimizer.read_sheet(path).empty
    history = optimizer.history_
    assert list(history["status"]) == ["ok", "ok", "failed", "pending"]
    assert list(history.loc[1, ["pH_miss", "glide", "curve_miss"]]) == [0.5, 1.5, 1]


def test_a_yielded_output_is_never_taken_for_the_objective():
    optimizer = new({"pH": sk.Target(7)}, n_initial_points=12)
    optimizer.run(lambda p: (14 * p["x"] for _ in range(5)), 12)
    assert set(optimizer.history_["status"]) == {"ok"}
    with pytest.raises(ValueError, match="tell the final outputs"):
        optimizer.report(optimizer.ask(), 1, 7.0)


def test_an_extreme_formula_of_ordinary_outputs_is_no_outlier():
    rng = np.random.default_rng(0)
    X = np.r_[rng.uniform(0.2, 1, (19, 2)), [[0.01, 0.6]]]
    outputs = pd.DataFrame({"lift": X[:, 1] + rng.normal(0, 0.1, 20), "drag": X[:, 0]})
    run = new({"glide": sk.Formula(glide, "maximize")}).fit(X, outputs)
    assert "the model leaves it out" not in run.summary()
    assert run.predict(X[-1:])[0] > 20


def test_the_summary_gives_the_true_value_of_a_noisy_set_point():
    rng = np.random.default_rng(0)
    X = rng.random((20, 2))
    run = new({"pH": sk.Target(7)}).fit(X, 4 + 6 * X[:, 0] + rng.normal(0, 0.2, 20))
    told = float(re.search(r"Its true pH is about ([\d.]+)", run.summary())[1])
    assert told == pytest.approx(4 + 6 * run.recommend()["x"], abs=0.15)


def test_a_target_without_a_name_is_told_to_give_one():
    with pytest.raises(ValueError, match=r"give \{'name': Target"):
        new(sk.Target(7)).ask()
