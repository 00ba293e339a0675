"""Runs that are opened by their name alone."""

import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.svm import SVR

import sk_egonn as sk
from sk_egonn.space.labels import describe
from sk_egonn.study.rebuilding import category

from .data import format_2
from .features import PARTS
from .helpers import ROOT, SQUARE, bowl

DATA = ROOT / "tests" / "data"
LEFT = sk.Constraint("left", high=0.5, func=lambda p: p["x"])
RECIPE = sk.Mixture({"a": (0, 80), "b": (10, 90), "c": (0, 50)}, total=100, step=5, max_used=2)
WHOLE = {
    "numbers": {"rate": (1e-3, 1.0, "log-uniform"), "n": (1, 9), "oven": sk.Steps(60, 90, 5)},
    "choices": {
        "layers": [(8,), (), [1, {"a": None}], None, "8", float("inf")],
        "size": sk.Ordinal(["s", "m", "l"]),
        "code": sk.Categorical([3, 1, 2]),
    },
    "list": [(0.0, 1.0), ["a", "b"], RECIPE],
    "named list": [sk.Real(0, 1, name="p"), sk.Catalog(PARTS, name="part")],
    "like a list": {"x0": (0.0, 1.0)},
    "sub-spaces": [SQUARE | {"kind": ["rod"]}, SQUARE | {"kind": ["tube"], "fill": RECIPE}],
    "catalog": SQUARE | {"part": sk.Catalog(PARTS)},
    "meshes": SQUARE | {"mesh": sk.Fidelity(["coarse", "fine"], cost=[1, 9])},
    "tolerances": SQUARE | {"tol": sk.Fidelity((0.1, 1e-3), cost=lambda tol: tol**-0.7)},
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


@pytest.mark.parametrize("space", WHOLE.values(), ids=WHOLE)
def test_a_loaded_run_goes_on_as_a_retyped_one(space, path):
    rng, options = np.random.default_rng(0), {"direction": "maximize", "random_state": 0}
    sk.minimize(lambda p: rng.random(), space, 6, storage=path, **options)
    retyped = sk.EGOOptimizer(space, storage=shutil.copy(path, f"{path}2"), **options)
    loaded = pickle.loads(pickle.dumps(sk.load_run(path, random_state=0)))
    pd.testing.assert_frame_equal(loaded.history_, retyped.history_)
    assert loaded.ask() == retyped.ask()


def test_another_optimiser_can_be_named(path):
    sk.minimize(bowl, SQUARE, 12, optimizer=sk.GABOOptimizer, storage=path, random_state=0)
    run = sk.load_run(path, optimizer=sk.GABOOptimizer, random_state=0).run(bowl, 13)
    assert run.history_["origin"].iloc[-1] == "child"


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text("a(,)'\\\né")


def containers(inner):
    return st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(SCALARS, inner)


@given(st.recursive(SCALARS, containers, max_leaves=6))
def test_a_plain_category_comes_back_from_its_description(value):
    assert category(describe(value)) == value


def test_what_storage_cannot_hold_is_named_and_can_be_given(stored):
    objects = {"model": [SVR(C=2), "tree"], "z": stats.norm()}
    direction = {"ratio": sk.Formula(lambda o: o["a"] / 2), "b": sk.Target(1)}
    limits = [LEFT, sk.Constraint("a", high=9)]
    run = sk.EGOOptimizer(SQUARE | objects, direction=direction, constraints=limits, **stored)
    run.run(lambda p: {"a": bowl(p), "b": p["y"]}, 5)
    bare, columns = sk.load_run(**stored), ["x", "z", "ratio", "b_miss", "feasible"]
    pd.testing.assert_frame_equal(bare.history_[columns], run.history_[columns])
    assert list(bare.pareto_.index) == list(run.pareto_.index)
    for call in (bare.ask, lambda: bare.run(bowl, 9)):
        with pytest.raises(ValueError, match=r"'model'.*'z'.*'left'.*'ratio'"):
            call()
    parts = {"space": objects, "constraints": LEFT, "direction": {"ratio": direction["ratio"]}}
    point = sk.load_run(**stored, **parts).ask()
    assert point["x"] <= 0.5
    assert point["model"] in objects["model"]


def test_a_point_that_breaks_a_lacking_constraint_is_not_the_best(path):
    run = sk.EGOOptimizer(SQUARE, constraints=[LEFT], storage=path)
    for x in (0.2, 0.4, 0.9, 0.8):
        run.tell({"x": x, "y": 0.5}, -x)
    assert sk.load_run(path).best_value_ == -0.4
    run.correct(3, x={"x": 0.5})
    sk.load_run(path).tell({"x": 1.0, "y": 0.0}, -1)
    assert sk.load_run(path).best_value_ == -0.8
    run.amend(constraints=[sk.Constraint("left", high=0.95, func=LEFT.func)])
    assert sk.load_run(path).best_value_ == run.best_value_ == -0.9


def test_a_run_that_is_not_there_is_named_and_not_made(path):
    with pytest.raises(FileNotFoundError, match=r"run\.db"):
        sk.load_run(path)
    assert not path.exists()
    sk.EGOOptimizer(SQUARE, storage=path, run_name="monday").ask()
    before = path.read_bytes()
    with pytest.raises(ValueError, match=r"no run 'default'.*\['monday'\]"):
        sk.load_run(path)
    with pytest.raises(ValueError, match="another run"):
        sk.load_run(path, "monday", space={"x": (0.0, 2.0)})
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "lacking"),
    [("lab", None), ("front", "'model'"), ("mesh", "'sum'"), ("default", None), ("retuned", None)],
)
def test_a_run_of_format_2(path, name, lacking):
    shutil.copy(DATA / "format-2.db", path)
    expected = json.loads((DATA / "format-2.json").read_text())[name]
    expected.pop("sum", None)
    run = sk.load_run(path, name)
    history = format_2.as_plain(run.history_[list(expected)])
    if name == "front":
        expected["model"] = [text.replace("C=2", "'C': 2") for text in expected["model"]]
    assert history == expected
    assert sk.plot_summary(run).axes[0].has_data()
    if lacking:
        with pytest.raises(ValueError, match=lacking):
            run.ask()
    else:
        assert type(run.ask()) is (list if name == "default" else dict)


def test_the_runs_of_format_1(path):
    shutil.copy(DATA / "format-1.db", path)
    run = sk.load_run(path)
    assert list(run.history_["status"]) == ["ok", "ok", "ok", "failed", "pending"]
    assert list(run.history_["layers"][:2]) == [(8, 8), None]
    assert sk.plot_summary(run).axes[0].has_data()
    with pytest.raises(ValueError, match="'model'"):
        run.ask()
    run = sk.load_run(path, space={"model": [model := SVR(C=2), "tree"]})
    assert run.best_params_ == {"depth": 3, "model": model}

    run = sk.load_run(shutil.copy(DATA / "format-1-retuned.db", path))
    expected = pd.read_csv(DATA / "format-1-retuned.csv")
    np.testing.assert_allclose(run.history_["value"], expected["value"])
    assert list(run.history_["feasible"]) == list(expected["feasible"])
