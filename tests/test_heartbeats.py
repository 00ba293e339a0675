import re
import tempfile
import time
from urllib.parse import quote

import psutil
import pytest

from sk_egonn import EGOOptimizer, minimize
from sk_egonn.study import workers

from . import kills
from .helpers import SQUARE, bowl
from .postgres import PASSWORD


def hears_a_beat(optimizer):
    storage, deadline = optimizer.study_.storage, time.monotonic() + 60
    first = storage.beats()
    while storage.beats() == first and time.monotonic() < deadline:
        time.sleep(0.05)
    return storage.beats() != first


def hold_the_gil_on_another_machine(folder, stored, started):
    tempfile.tempdir, workers.BEAT_SECONDS = str(folder), 0.05
    minimize(lambda p: started.set() or re.match("(a+)+b", "a" * 99), SQUARE, 1, **stored)


@pytest.fixture
def busy(stored, tmp_path):
    """Another machine's driver, from which a heartbeat has come since its objective began."""
    started = kills.CONTEXT.Event()
    process = kills.CONTEXT.Process(
        target=hold_the_gil_on_another_machine, args=(tmp_path, stored, started)
    )
    process.start()
    try:
        assert started.wait(120)
        assert hears_a_beat(EGOOptimizer(SQUARE, **stored))
        yield process
    finally:
        process.kill()


def test_an_objective_that_holds_the_gil_keeps_its_trial_until_it_is_suspended(
    stored, busy, monkeypatch
):
    monkeypatch.setattr(workers, "BEAT_SECONDS", 0.1)
    assert list(minimize(bowl, SQUARE, 2, **stored).history_["status"]) == ["pending", "ok"]
    (driver := psutil.Process(busy.pid)).suspend()
    while driver.status() != psutil.STATUS_STOPPED:
        time.sleep(0.01)
    monkeypatch.setattr(workers, "SILENT_SECONDS", 0.5)
    minimize(bowl, SQUARE, 2, **stored)  # it may hear the one beat that was under way
    assert list(minimize(bowl, SQUARE, 2, **stored).history_["status"]) == ["ok", "ok"]


def test_a_run_leaves_no_process_behind(stored):
    before = psutil.Process().children()
    during = []
    minimize(lambda p: during.extend(psutil.Process().children()), SQUARE, 1, **stored)
    assert len(during) > len(before) == len(psutil.Process().children())


def test_heartbeats_reach_a_server_that_wants_a_password(server, monkeypatch):
    monkeypatch.setattr(workers, "BEAT_SECONDS", 0.1)
    url = f"postgresql+psycopg://guarded:{quote(PASSWORD, safe='')}@/postgres?host={server.folder}"
    run = EGOOptimizer(SQUARE, storage=url, run_name="beating")
    assert run.run(lambda p: float(hears_a_beat(run)), 1).best_value_ == 1
