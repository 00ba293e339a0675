"""A server whose defaults are unusual, and workers that stop at bad moments."""

import os
import signal
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import sqlalchemy as sa

from sk_egonn import EGOOptimizer, minimize
from sk_egonn.study.storage import postgres

from . import kills
from .helpers import SQUARE, bowl


def tell_and_be_suspended(stored, statement):
    def suspend(db, cursor, text, *_):
        if statement in text and not suspended:
            suspended.append(True)
            os.kill(os.getpid(), signal.SIGSTOP)

    # It is suspended for longer than it would wait for a server.
    postgres.IDLE_SECONDS, postgres.PATIENCE, suspended = 1, 0.9, []
    sa.event.listen(sa.Engine, "after_cursor_execute", suspend)
    EGOOptimizer(SQUARE, **stored).tell([0.1, 0.1], 1.0)


@pytest.mark.parametrize("statement", ["INSERT INTO egonn_trials", "CREATE TABLE"])
def test_a_suspended_worker_lets_the_others_go_on_and_loses_nothing(server, statement, monkeypatch):
    assert postgres.IDLE_SECONDS + postgres.LOCK_SECONDS < 60
    monkeypatch.setattr(postgres, "LOCK_SECONDS", 0.1)
    monkeypatch.setattr(postgres, "PATIENCE", 60)
    stored = {"storage": server.new_database()[1]}
    process = kills.CONTEXT.Process(target=tell_and_be_suspended, args=(stored, statement))
    process.start()
    try:
        while psutil.Process(process.pid).status() != psutil.STATUS_STOPPED:
            time.sleep(0.01)
        other = EGOOptimizer(SQUARE, **stored)
        other.tell([0.2, 0.2], 2.0)
        os.kill(process.pid, signal.SIGCONT)
        process.join()
    finally:
        process.kill()
    assert list(other.history_["value"]) == [2, 1]


def test_no_rows_go_through_a_pipeline_where_the_server_would_miss_a_suspension(
    server, monkeypatch
):
    monkeypatch.delattr("psycopg.Cursor.executemany")
    stored = {"storage": server.url, "run_name": uuid.uuid4().hex}
    EGOOptimizer(SQUARE, **stored).fit([[n / 250, 0.5] for n in range(250)], range(250))
    assert list(EGOOptimizer(SQUARE, **stored).history_["value"]) == list(range(250))


def test_workers_share_a_serializable_database_from_its_creation_on(server):
    _, url = server.new_database(default_transaction_isolation="serializable")

    def work(worker):
        optimizer = EGOOptimizer(SQUARE, storage=url)
        for n in range(10):
            optimizer.tell([worker / 4, n / 10], 10 * worker + n)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert sorted(EGOOptimizer(SQUARE, storage=url).history_["value"]) == list(range(40))


@pytest.mark.filterwarnings("ignore:The evaluation")
@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1", "WIN1252", "EUC_JP", "UTF8"])
def test_any_text_is_kept_in_any_encoding(server, encoding):
    def objective(point):
        if point["溶媒"] == "水":
            raise OSError("ΔT ≥ 5 °C")
        return 1.0, {"色": "青"}

    name, url = server.new_database(encoding)
    space, stored = {"溶媒": ["水", "éthanol"]}, {"storage": url, "run_name": "Łódź 🧪"}
    run = minimize(objective, space, 2, **stored)
    notes = ["café", "温度 🧪", '\x1a"a"', "¥ ‾ \\u00e9"]
    for note in notes:
        run.tell({"溶媒": "水"}, 2.0, note=note)
    history = EGOOptimizer(space, **stored).history_
    assert list(history["note"][2:]) == notes
    assert set(history["message"]) == {"", "OSError: ΔT ≥ 5 °C"}
    assert set(history["色"].dropna()) == {"青"}
    assert ("café",) in server.execute("SELECT note FROM egonn_trials", name)


def test_steps_outgrow_the_column_that_the_last_release_made(server):
    name, url = server.new_database()
    minimize(bowl, SQUARE, 1, storage=url)
    server.execute("ALTER TABLE egonn_reports ALTER COLUMN step TYPE integer", name)
    run, reader = EGOOptimizer(SQUARE, storage=url), EGOOptimizer(SQUARE, storage=url)
    point = run.ask()
    for step in [*range(1, 9), 3e9]:  # psycopg prepares a statement at its sixth use
        run.report(point, step, 1.0)
        assert reader.history_["step"][1] == step
