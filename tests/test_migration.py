"""Files that earlier releases wrote, in tests/data."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from sklearn.svm import SVR

from sk_egonn import Constraint, EGOOptimizer

from . import kills
from .data import format_2
from .data.retuned import OPTIONS, SPACE, simulate
from .helpers import ROOT

DATA = ROOT / "tests" / "data"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


def test_a_file_of_format_1_opens_whole(path):
    shutil.copy(DATA / "format-1.db", path)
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


def assert_whole(path):
    """Against the history that the release itself wrote out."""
    expected = pd.read_csv(DATA / "format-1-retuned.csv").fillna({"message": ""})
    history = EGOOptimizer(SPACE, storage=path, **OPTIONS).history_
    pd.testing.assert_frame_equal(
        history[list(expected)], expected, check_names=False, check_dtype=False
    )


def test_a_retuned_run_of_format_1_goes_on(path):
    shutil.copy(DATA / "format-1-retuned.db", path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="another run"):
        EGOOptimizer([(0, 1)], storage=path).ask()
    assert path.read_bytes() == before
    assert_whole(path)
    run = EGOOptimizer(SPACE, storage=path, **OPTIONS).run(simulate, 13)
    assert run.pending_.empty
    assert list(run.estimator_.nn_y_.hp_history_["n_tuned"]) == [1, 0, 0, 1, 0, 0]


@pytest.mark.parametrize("is_numbered", [False, True])
def test_an_old_sheet_of_format_1_undoes_nothing(path, is_numbered):
    shutil.copy(DATA / "format-1-retuned.db", path)
    run, file = EGOOptimizer(SPACE, storage=path, **OPTIONS), path.with_suffix(".csv")
    pd.read_csv(DATA / "format-1-retuned.csv").rename_axis("trial").to_csv(file, index=is_numbered)
    assert run.read_sheet(file).empty
    assert_whole(path)
    run.correct(0, y=-5)
    assert run.read_sheet(file).empty


def die_in_migration(path, statements):
    count = iter(range(statements, -1, -1))
    sa.event.listen(
        sa.Engine,
        "after_cursor_execute",
        lambda db, cursor, *_: (
            cursor.connection.execute("PRAGMA cache_size = 1") if next(count) else os._exit(1)
        ),
    )
    EGOOptimizer(SPACE, storage=path, **OPTIONS).history_  # noqa: B018


def test_a_kill_at_any_statement_of_the_migration_loses_nothing(path):
    for statements in range(12, 99, 2):
        shutil.copy(DATA / "format-1-retuned.db", path)
        process = kills.CONTEXT.Process(target=die_in_migration, args=(path, statements))
        process.start()
        process.join()
        assert_whole(path)
        if process.exitcode == 0:
            break
    assert 30 < statements < 90


def open_format_2(path, name):
    shutil.copy(DATA / "format-2.db", path)
    return EGOOptimizer(**format_2.PROBLEMS[name], storage=path, run_name=name, random_state=0)


@pytest.mark.parametrize("name", format_2.PROBLEMS)
def test_a_run_of_format_2_opens_whole_and_goes_on(path, name):
    expected = json.loads((DATA / "format-2.json").read_text())[name]
    run = open_format_2(path, name)
    assert format_2.as_plain(run.history_[list(expected)]) == expected
    run.ask()
    assert len(run.history_) == len(expected["status"]) + 1


def test_format_2_keeps_its_queue_and_what_its_sheet_last_showed(path):
    run, sheet = open_format_2(path, "lab"), format_2.SHEET.assign(stirred=False)
    before = run.history_
    run.partial_fit(sheet, sheet["yield"], sheet[["purity"]], outside="learn")
    pd.testing.assert_frame_equal(run.history_, before)
    assert run.best_params_ == {"temperature": 45, "solvent": "éthanol", "stirred": False}
    for asked, enqueued in zip(run.ask(2), format_2.QUEUE, strict=True):
        assert asked.items() >= enqueued.items()


def test_an_old_sheet_of_format_2_undoes_nothing_and_goes_on(path):
    run, file = open_format_2(path, "lab"), path.with_suffix(".csv")
    format_2.SHEET.assign(stirred=False).to_csv(file, index=False)
    before = run.history_
    assert run.read_sheet(file).empty
    pd.testing.assert_frame_equal(run.history_, before)
    file.write_text(file.read_text("utf-8").replace(",41,", ",14,"), "utf-8")
    run.write_sheet(file)
    assert run.read_sheet(file).values.tolist() == [[0, "yield", 41, 14]]


def test_format_2_keeps_its_reports(path):
    run = open_format_2(path, "default")
    *finished, pending = run.history_.itertuples()
    assert run.study_.progress[pending.Index] == format_2.LAST_CURVE
    for row in finished:
        curve = {step: row.x0 + row.x1 + 1 / step for step in range(1, row.step + 1)}
        assert run.study_.progress[row.Index] == curve


def test_format_2_keeps_its_retuning_schedule(path):
    run = open_format_2(path, "retuned").run(lambda p: (p["x"] - 0.3) ** 2, 11)
    assert list(run.estimator_.nn_y_.hp_history_["n_tuned"]) == [1, 0, 0, 1, 0]
