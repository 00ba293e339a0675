import configparser
import contextlib
import importlib.metadata
import os
import re
import resource
import shutil
import signal
import sqlite3
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVR

from sk_egonn import AdaptiveHPO, Constraint, EGONNRegressor, EGOOptimizer, minimize
from sk_egonn.study import workers

from . import kills
from .helpers import ROOT, SQUARE, bowl, drive
from .test_spaces import ODD_CATEGORIES

NOBODY = 65534


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


def execute(path, statement):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(statement)


@pytest.mark.parametrize("told", [3, 14])
def test_reopened_with_the_same_seed_it_goes_on(kind, stored, told):
    first = kind(SQUARE, **stored, random_state=0)
    points = drive(first, bowl, told) + first.ask(1)
    second = kind(SQUARE, **stored, random_state=0)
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
        execute(path, "PRAGMA user_version = 3")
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
    db.executescript(
        "PRAGMA cache_size = 1; BEGIN; UPDATE egonn_trials SET message = zeroblob(999999);"
    )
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


def test_killed_workers_lose_and_repeat_nothing(stored, tmp_path, request):
    server = request.getfixturevalue("server") if "run_name" in stored else None
    assert kills.kill_and_check(tmp_path, stored, 3, 6, server) > 6


def test_four_processes_share_one_run(tmp_path, stored):
    processes = [
        kills.CONTEXT.Process(target=kills.work, args=(tmp_path, stored, 40)) for _ in range(4)
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    history = EGOOptimizer(SQUARE, **stored).history_
    assert [process.exitcode for process in processes] == [0] * 4
    assert list(history["value"]) == [bowl(row) for row in history.to_dict("records")]
    assert (
        len(history.drop_duplicates(["x", "y"]))
        == (tmp_path / "log").read_text().count("begun")
        == 40
    )


def ask_and_end(stored):
    EGOOptimizer(SQUARE, **stored).ask()


def test_a_script_that_asks_and_ends_is_no_dead_worker(stored):
    process = kills.CONTEXT.Process(target=ask_and_end, args=[stored])
    process.start()
    process.join()
    assert list(minimize(bowl, SQUARE, 3, **stored).history_["status"]) == ["pending", "ok", "ok"]


def work_on_another_machine(folder, stored, started):
    """Another machine has its own temporary folder, so only the heartbeats can be seen."""
    tempfile.tempdir, workers.BEAT_SECONDS = str(folder), 0.05
    minimize(lambda p: started.set() or time.sleep(600), SQUARE, 1, **stored)


def test_a_trial_on_another_machine_is_taken_over_once_its_heartbeats_stop(
    stored, tmp_path, monkeypatch
):
    monkeypatch.setattr(workers, "BEAT_SECONDS", 0.2)
    process = kills.CONTEXT.Process(
        target=work_on_another_machine, args=(tmp_path, stored, started := kills.CONTEXT.Event())
    )
    process.start()
    try:
        assert started.wait(120)
        assert list(minimize(bowl, SQUARE, 2, **stored).history_["status"]) == ["pending", "ok"]
    finally:
        process.kill()
        process.join()
    monkeypatch.setattr(workers, "SILENT_SECONDS", 0.5)
    minimize(bowl, SQUARE, 2, **stored)  # it may hear the one beat that was under way
    assert list(minimize(bowl, SQUARE, 2, **stored).history_["status"]) == ["ok", "ok"]


def test_one_database_holds_several_runs(stored):
    minimize(bowl, SQUARE, 3, **stored)
    other = stored | {"run_name": f"{stored.get('run_name')}'; DROP TABLE egonn_trials; --"}
    assert len(minimize(sum, [(0, 9)], 2, **other).history_) == 2
    assert len(EGOOptimizer(SQUARE, **stored).history_) == 3


@pytest.mark.filterwarnings("ignore:The evaluation")
def test_any_message_is_stored(stored):
    def objective(point):
        if not calls:
            calls.append(1)
            raise OSError(os.fsdecode(b"caf\xe9 \0"))
        return 1.0

    calls = []
    minimize(objective, SQUARE, 2, **stored)
    assert EGOOptimizer(SQUARE, **stored).history_["message"][0] == r"OSError: caf\udce9 \x00"


def test_feasibility_follows_a_cheap_function_as_it_is_now(stored):
    first = EGOOptimizer(
        SQUARE, constraints=[Constraint("c", high=0.5, func=lambda p: p["x"])], **stored
    )
    first.fit([[0.1, 0.9], [0.9, 0.1]], [1, 2])
    second = EGOOptimizer(
        SQUARE, constraints=[Constraint("c", high=0.5, func=lambda p: p["y"])], **stored
    )
    assert (first.best_value_, second.best_value_) == (1, 2)


@pytest.mark.parametrize(
    "accident", ["moved", "emptied", "restored", "restored and continued", "full"]
)
def test_a_result_that_cannot_be_stored_is_carried_by_the_error(path, accident):
    optimizer, backup = EGOOptimizer(SQUARE, storage=path), path.with_name("backup")
    drive(optimizer, bowl, 2)
    shutil.copy(path, backup)
    drive(optimizer, bowl, 1)
    point, limits = optimizer.ask(), resource.getrlimit(resource.RLIMIT_FSIZE)
    if accident == "moved":
        path.rename(backup)
    elif accident == "emptied":
        path.write_bytes(b"")
    elif accident == "full":
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    else:
        shutil.copy(backup, path)
        drive(EGOOptimizer(SQUARE, storage=path), bowl, 4 * accident.endswith("continued"))
    try:
        with pytest.raises(OSError, match=re.escape(str(path))) as caught:
            optimizer.tell(point, 7.0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(caught.value.optimizer.history_["status"]) == ["ok"] * 4
    assert path.exists() == (accident != "moved")
    if accident == "full":
        optimizer.tell(point, 7.0)
        assert EGOOptimizer(SQUARE, storage=path).history_["value"][3] == 7


def test_a_run_whose_file_is_removed_carries_every_result(path):
    def objective(point):
        values.append(bowl(point))
        if len(values) == 3:
            path.unlink()
        return values[-1]

    values = []
    with pytest.raises(OSError, match=r"run\.db.*gone") as caught:
        minimize(objective, SQUARE, 9, storage=path)
    assert list(caught.value.optimizer.history_["value"]) == values


@pytest.mark.parametrize("cut", [100, 2000, 4096])
def test_a_file_that_was_cut_short_is_named(path, cut):
    minimize(bowl, SQUARE, 5, storage=path)
    os.truncate(path, path.stat().st_size - cut)
    with pytest.raises(OSError, match=r"run\.db"):
        EGOOptimizer(SQUARE, storage=path).ask()


def test_ctrl_c_ends_a_wait_for_the_lock(path):
    optimizer = minimize(bowl, SQUARE, 1, storage=path)
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            optimizer.ask()


def test_others_go_on_while_one_models_and_it_does_not_repeat_their_point(stored):
    def meddling(mean, std, best):
        if not theirs:
            other.tell([0.5, 0.5], 1.0)
            theirs.extend(other.ask(2))
        return std - mean

    other, theirs = (
        EGOOptimizer(SQUARE, acquisition=lambda m, s, b: s - m, random_state=0, **stored),
        [],
    )
    drive(other, bowl, 8)
    assert EGOOptimizer(SQUARE, acquisition=meddling, random_state=0, **stored).ask() not in theirs
    assert list(other.pending_.index) == [9, 10, 11]


@pytest.mark.parametrize(
    "location", ["sqlite:///:memory:", ":memory:", "sqlite:///file::memory:?uri=true"]
)
def test_sqlites_name_for_memory_makes_no_file(location, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n_calls in (3, 2):
        assert len(minimize(bowl, SQUARE, n_calls, storage=location).history_) == n_calls
    assert not list(tmp_path.iterdir())


def test_a_folder_is_no_file(tmp_path):
    with pytest.raises(OSError, match="is a folder"):
        EGOOptimizer(SQUARE, storage=tmp_path).ask()


@contextlib.contextmanager
def as_an_ordinary_user():
    """Permissions do not bind root."""
    is_root = os.geteuid() == 0
    if is_root:
        os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)


@pytest.mark.parametrize(
    ("kind", "name"), [("folder", "new.db"), ("folder", "run.db"), ("file", "run.db")]
)
def test_what_is_read_only_is_called_that_and_can_be_read(kind, name):
    with tempfile.TemporaryDirectory() as folder:  # unlike tmp_path, any user can reach it
        path = Path(folder, "run.db")
        minimize(bowl, SQUARE, 2, storage=path)
        path.chmod(0o444 if kind == "file" else 0o666)
        path.parent.chmod(0o555 if kind == "folder" else 0o777)
        with as_an_ordinary_user():
            assert len(EGOOptimizer(SQUARE, storage=path).history_) == 2
            with pytest.raises(OSError, match=f"the {kind} {folder}.* is read-only"):
                EGOOptimizer(SQUARE, storage=path.with_name(name)).tell([0.1, 0.1], 1.0)


def test_a_lock_that_is_never_released_is_called_that(path, monkeypatch):
    optimizer = minimize(bowl, SQUARE, 1, storage=path)
    monkeypatch.setattr("sk_egonn.study.storage.sqlite.LOCK_SECONDS", 0)
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        with pytest.raises(OSError, match=r"has been locked.*suspended"):
            optimizer.ask()


def test_windows_gets_what_a_shared_lock_needs():
    """portalocker takes one there through pywin32, which its extra installs."""
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    assert "portalocker[win32]" in setup["options"]["install_requires"]
    assert "win32" in importlib.metadata.metadata("portalocker").get_all("Provides-Extra")


def test_a_retuning_schedule_survives_a_restart(path):
    tuned = AdaptiveHPO(SVR(), {"C": (0.1, 10.0)}, every=3, n_trials=3)
    options = {"estimator": EGONNRegressor(tuned, held_out=slice(0, 2)), "n_initial_points": 6}
    options["local_search"] = False
    minimize(bowl, SQUARE, 8, storage=path, **options)
    run = minimize(bowl, SQUARE, 11, storage=path, **options)
    assert list(run.estimator_.nn_y_.hp_history_["n_tuned"]) == [1, 0, 0, 1, 0]


@pytest.mark.parametrize("step", [2**63, 2.5, float("nan")])
def test_a_step_that_storage_cannot_hold_is_refused(path, step):
    optimizer = EGOOptimizer(SQUARE, storage=path)
    with pytest.raises(ValueError, match="whole numbers"):
        optimizer.report(optimizer.ask(), step, 1.0)
