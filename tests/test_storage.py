import contextlib
import os
import shutil
import sqlite3

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVR

from sk_egonn import AdaptiveHPO, Constraint, EGONNRegressor, EGOOptimizer, minimize

from . import kills
from .helpers import ROOT, SQUARE, bowl, drive
from .test_spaces import ODD_CATEGORIES


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


def execute(path, statement):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(statement)


@pytest.mark.parametrize("told", [3, 14])
def test_reopened_with_the_same_seed_it_goes_on(kind, path, told):
    first = kind(SQUARE, storage=path, random_state=0)
    points = drive(first, bowl, told) + first.ask(1)
    second = kind(SQUARE, storage=path, random_state=0)
    pd.testing.assert_frame_equal(second.history_, first.history_)
    assert not any(point in points for point in drive(second, bowl, 8))
    second.tell(points[-1], 5.0)
    assert first.history_["value"][told] == 5


def test_categories_survive_in_any_order_of_anything(path):
    first = EGOOptimizer({"c": ODD_CATEGORIES, "n": (1, 1)}, storage=path)
    points = drive(first, lambda p: 0.0, len(ODD_CATEGORIES))
    second = EGOOptimizer({"n": (1, 1), "c": ODD_CATEGORIES[::-1]}, storage=path)
    assert list(map(id, second.history_["c"])) == [id(point["c"]) for point in points]


def test_categories_that_storage_cannot_tell_apart_are_refused(path):
    with pytest.raises(ValueError, match="'f' apart"):
        EGOOptimizer({"f": [lambda x: x, lambda x: -x]}, storage=path).ask()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"space": SQUARE | {"y": (0.0, 2.0)}}, "space y"),
        ({"space": SQUARE | {"z": (0, 1)}}, "space z is absent there"),
        ({"direction": "maximize"}, "direction is minimize there, maximize here"),
        ({"constraints": [Constraint("lift", low=0)]}, "constraint lift"),
    ],
)
def test_another_run_is_refused_and_the_file_untouched(path, change, message):
    minimize(bowl, SQUARE, 2, storage=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        EGOOptimizer(**{"space": SQUARE, "storage": path} | change).ask()
    assert path.read_bytes() == before


@pytest.mark.parametrize("content", ["text", "byte", "database", "newer"])
def test_a_file_that_is_not_ours_is_refused_and_untouched(path, content):
    if content == "newer":
        minimize(bowl, SQUARE, 1, storage=path)
        execute(path, "PRAGMA user_version = 2")
    elif content == "database":
        execute(path, "CREATE TABLE customers (name)")
    else:
        path.write_text("x,y\n" * 99 if content == "text" else "x")
    before = path.read_bytes()
    with pytest.raises(
        ValueError, match="newer format" if content == "newer" else "not an sk_egonn"
    ):
        EGOOptimizer(SQUARE, storage=path).ask()
    assert path.read_bytes() == before


def test_a_script_run_again_changes_nothing(path):
    X, y = np.random.default_rng(0).random((4, 2)), [1, 2, None, 4]
    for _ in range(2):
        EGOOptimizer(SQUARE, storage=path).fit(X, y)
        assert len(minimize(bowl, SQUARE, 7, storage=path).history_) == 7
    with pytest.raises(ValueError, match="would discard"):
        EGOOptimizer(SQUARE, storage=path).fit(X[:2], y[:2])


def test_a_live_owners_point_is_not_taken_over(path):
    EGOOptimizer(SQUARE, storage=path).ask()
    assert list(minimize(bowl, SQUARE, 3, storage=path).history_["status"]) == [
        "pending",
        "ok",
        "ok",
    ]


def die_in_mid_write(path):
    EGOOptimizer(SQUARE, storage=path).ask()
    db = sqlite3.connect(path, isolation_level=None)
    db.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE points SET message = zeroblob(999999);")
    os._exit(1)


def test_a_death_in_mid_write_leaves_no_damage_and_its_point_is_evaluated_again(path):
    minimize(bowl, SQUARE, 3, storage=path)
    process = kills.CONTEXT.Process(target=die_in_mid_write, args=[path])
    process.start()
    process.join()
    assert path.with_name("run.db-journal").exists()
    before = EGOOptimizer(SQUARE, storage=path).history_
    after = minimize(bowl, SQUARE, 4, storage=path).history_
    assert (list(before["status"]), list(after["status"])) == (["ok"] * 3 + ["pending"], ["ok"] * 4)
    assert list(after["x"]) == list(before["x"])


def test_random_kills_lose_and_repeat_nothing(tmp_path):
    assert kills.kill_and_check(tmp_path, 6) > 1


def test_four_processes_share_one_file(tmp_path, path):
    processes = [kills.CONTEXT.Process(target=kills.work, args=(tmp_path, 40)) for _ in range(4)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    history = EGOOptimizer(SQUARE, storage=path).history_
    assert [process.exitcode for process in processes] == [0] * 4
    assert list(history["value"]) == [bowl(row) for row in history.to_dict("records")]
    assert (
        len(history.drop_duplicates(["x", "y"]))
        == (tmp_path / "log").read_text().count("begun")
        == 40
    )


def test_a_retuning_schedule_survives_a_restart(path):
    tuned = AdaptiveHPO(SVR(), {"C": (0.1, 10.0)}, every=3, n_trials=3)
    options = {"estimator": EGONNRegressor(tuned, held_out=slice(0, 2)), "local_search": False}
    minimize(bowl, SQUARE, 8, storage=path, **options)
    run = minimize(bowl, SQUARE, 11, storage=path, **options)
    assert list(run.estimator_.nn_y_.hp_history_["n_tuned"]) == [1, 0, 0, 1, 0]


def test_a_file_of_format_1_opens_whole(path):
    shutil.copy(ROOT / "tests" / "data" / "format-1.db", path)
    space = [
        {"rate": (1e-3, 1.0, "log-uniform"), "layers": [(8,), (8, 8), None]},
        {"depth": (1, 9), "model": [SVR(C=2), "tree"]},
    ]
    constraints = [Constraint("cost", high=5)]
    optimizer = EGOOptimizer(space, direction="maximize", constraints=constraints, storage=path)
    history = optimizer.history_
    assert list(history["status"]) == ["ok", "ok", "ok", "failed", "pending"]
    assert list(history["cost"][:3]) == [1, np.inf, 4]
    assert list(history["layers"][:2]) == [(8, 8), None]
    assert optimizer.best_params_ == {"depth": 3, "model": space[1]["model"][0]}
    optimizer.ask(3)
    assert len(optimizer.history_) == 8
