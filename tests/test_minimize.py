import contextlib
import logging
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import cloudpickle
import psutil
import pytest

from sk_egonn import EGOOptimizer, minimize

from .helpers import ROOT, SQUARE, bowl, drive


def failing_at(calls, error):
    count = iter(range(1000))

    def objective(point):
        if next(count) in calls:
            raise error
        return bowl(point)

    return objective


def test_it_is_the_ask_and_tell_loop(capsys, caplog):
    with caplog.at_level(logging.INFO, "sk_egonn"):
        run = minimize(bowl, SQUARE, 12, random_state=0, progress=True)
    assert len(caplog.records) == 12
    assert run.history_[["x", "y"]].to_dict("records") == drive(
        EGOOptimizer(SQUARE, random_state=0), bowl, 12
    )
    assert "12/12" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "count", "reason"),
    [
        ({}, 9, "n_calls"),
        ({"target": 5}, 1, "target"),
        ({"target": 5, "direction": "maximize"}, 9, "n_calls"),
        ({"max_seconds": 0}, 0, "max_seconds"),
        ({"callback": lambda run: len(run.history_) == 3}, 3, "callback"),
        ({"callback": lambda run: ["a file that it wrote"]}, 9, "n_calls"),
    ],
)
def test_it_says_why_it_stopped(options, count, reason):
    run = minimize(bowl, SQUARE, 9, **options)
    assert (len(run.history_), run.stop_reason_.split(":")[0]) == (count, reason)


def test_an_exception_is_a_failure_with_its_message():
    with pytest.warns(UserWarning, match="mesh"):
        history = minimize(failing_at({0, 7}, OSError("mesh")), SQUARE, 12).history_
    assert history.query("status == 'failed'")["message"].to_dict() == dict.fromkeys(
        [0, 7], "OSError: mesh"
    )
    assert len(history) == 12


@pytest.mark.filterwarnings("ignore:The evaluation")
@pytest.mark.parametrize("n_calls", [3, 20])
def test_a_bug_is_raised_and_costs_no_budget(tmp_path, n_calls):
    with pytest.raises(KeyError, match="typo"):
        minimize(lambda p: p["typo"], SQUARE, n_calls, storage=tmp_path / "run.db")
    history = minimize(bowl, SQUARE, n_calls, storage=tmp_path / "run.db").history_
    assert list(history["status"]) == ["ok"] * n_calls
    assert set(history["message"]) == {""}


def test_ctrl_c_returns_the_results_and_the_run_can_be_finished(tmp_path):
    with pytest.warns(UserWarning, match="Ctrl-C"):
        run = minimize(failing_at({4}, KeyboardInterrupt), SQUARE, 9, storage=tmp_path / "run.db")
    before = run.history_
    assert list(before["status"]) == ["ok"] * 4 + ["pending"]
    after = minimize(bowl, SQUARE, 9, storage=tmp_path / "run.db").history_
    assert list(after["status"]) == ["ok"] * 9
    assert after["x"][4] == before["x"][4]


def test_any_other_error_carries_the_results():
    answers = iter([1.0, 2.0, "three"])
    with pytest.raises(ValueError, match="three") as caught:
        minimize(lambda p: next(answers), SQUARE, 9)
    assert list(caught.value.optimizer.history_["value"][:2]) == [1, 2]


def test_a_closure_runs_in_processes_and_the_result_pickles():
    centre = 0.4
    run = minimize(lambda p: (p["x"] - centre) ** 2, SQUARE, 20, n_jobs=2, random_state=0)
    assert pickle.loads(pickle.dumps(run)).best_value_ < 1e-4


def test_each_worker_is_refilled_as_it_frees():
    calls, others_done = iter(range(99)), threading.Event()

    def objective(point):
        call = next(calls)
        if call == 11:
            others_done.set()
        return bowl(point) if call or others_done.wait(60) else None

    with ThreadPoolExecutor(2) as pool:
        assert (
            list(minimize(objective, SQUARE, 12, executor=pool).history_["status"]) == ["ok"] * 12
        )


def dies_once(folder):
    def objective(point):
        time.sleep(0.05)
        try:
            (folder / "died").touch(exist_ok=False)
        except FileExistsError:
            return point["x"]
        os._exit(1)

    return objective


def test_a_worker_that_dies_costs_one_evaluation(tmp_path):
    with pytest.warns(UserWarning, match="TerminatedWorkerError"):
        history = minimize(dies_once(tmp_path), SQUARE, 10, n_jobs=3).history_
    assert history["status"].value_counts().to_dict() == {"ok": 9, "failed": 1}


def test_a_broken_executor_leaves_its_points_pending():
    with ProcessPoolExecutor(2) as pool, pytest.warns(UserWarning, match="executor broke"):
        pool.submit(os._exit, 1).exception()
        assert set(minimize(bowl, SQUARE, 5, executor=pool).history_["status"]) == {"pending"}


def test_on_a_dask_cluster_that_loses_a_worker(tmp_path):
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        run = minimize(
            dies_once(tmp_path),
            SQUARE,
            14,
            executor=client.get_executor(),
            n_jobs=2,
            random_state=0,
        )
    assert list(run.history_["status"]) == ["ok"] * 14
    assert list(run.history_["value"]) == list(run.history_["x"])


@pytest.mark.filterwarnings("ignore:The evaluation")
def test_quick_errors_are_no_bug_while_good_evaluations_are_running():
    calls, enough_errors = iter(range(99)), threading.Event()

    def objective(point):
        call = next(calls)
        if call == 10:
            enough_errors.set()
        if 3 <= call <= 10:
            raise OSError("mesh")
        time.sleep(0.3 * (call < 3 and enough_errors.wait(60)))
        return bowl(point)

    with ThreadPoolExecutor(4) as pool:
        history = minimize(objective, SQUARE, 16, executor=pool).history_
    assert history["status"].value_counts().to_dict() == {"ok": 8, "failed": 8}


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("how", ["exit", "SIGTERM"])
def test_an_exit_or_a_sigterm_ends_the_run_and_its_workers(tmp_path, how):
    parent = os.getpid()

    def objective(point):
        (tmp_path / f"{os.getpid()} {point['x']}").touch()
        if len(list(tmp_path.iterdir())) > 4:
            sys.exit(3) if how == "exit" else os.kill(parent, signal.SIGTERM)
            time.sleep(600)
        return float(os.environ["OMP_NUM_THREADS"])

    with pytest.raises(SystemExit) as caught:
        minimize(objective, SQUARE, 20, n_jobs=2)
    assert caught.value.optimizer.best_value_ <= max(os.cpu_count() // 2, 1)
    assert all(is_gone(int(file.name.split()[0])) for file in tmp_path.iterdir())
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_second_sigterm_does_not_cut_the_winding_down_short():
    calls, tidied = iter(range(99)), []

    def objective(point):
        try:
            if next(calls) == 3:
                signal.raise_signal(signal.SIGTERM)
        finally:
            if sys.exception():
                signal.raise_signal(signal.SIGTERM)
                tidied.append(point)
        return bowl(point)

    with pytest.raises(SystemExit) as caught:
        minimize(objective, SQUARE, 20)
    assert len(tidied) == 1
    assert list(caught.value.optimizer.history_["status"]) == ["ok", "ok", "ok", "pending"]


def test_an_executor_that_is_shut_down_ends_the_run():
    calls = iter(range(99))

    def objective(point):
        if next(calls) == 3:
            time.sleep(0.2)
            pool.shutdown(wait=False, cancel_futures=True)
        return bowl(point)

    with ThreadPoolExecutor(1) as pool, pytest.warns(UserWarning, match="shut down"):
        history = minimize(objective, SQUARE, 20, executor=pool, n_jobs=3).history_
    assert list(history["status"][:4]) == ["ok"] * 4
    assert set(history["status"][4:]) == {"pending"}


def test_an_objective_that_swallows_ctrl_c_gives_no_half_trained_result():
    def objective(point):
        with contextlib.suppress(KeyboardInterrupt):  # as skorch does
            signal.raise_signal(signal.SIGINT)
        return 0.0

    with pytest.warns(UserWarning, match="Ctrl-C"):
        assert list(minimize(objective, SQUARE, 5).history_["status"]) == ["pending"]


@pytest.mark.parametrize("hang", ["python", "child", "daemon"])
def test_a_timeout_ends_an_evaluation_with_all_that_it_started(tmp_path, hang):
    def objective(point):
        if not (file := tmp_path / "pid").exists():
            file.write_text(str(os.getpid()))
            if hang != "python":
                subprocess.run(
                    f"sleep 600 & echo $! > {file}; {'wait' * (hang == 'child')}", shell=True
                )
            re.match("(a+)+b", "a" * 99)  # it holds the GIL
        return point["x"]

    with pytest.warns(UserWarning, match="timeout of 1"):
        history = minimize(objective, SQUARE, 4, timeout=1).history_
    assert list(history["status"]) == ["failed", "ok", "ok", "ok"]
    assert is_gone(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize("n_calls", [3, 4])
def test_a_pending_trial_beyond_the_budget_is_not_waited_for(tmp_path, n_calls):
    with pytest.warns(UserWarning, match="Ctrl-C"):
        minimize(failing_at({4}, KeyboardInterrupt), SQUARE, 9, storage=tmp_path / "run.db")
    run = minimize(lambda p: 1 / 0, SQUARE, n_calls, storage=tmp_path / "run.db")
    assert list(run.history_["status"]) == ["ok"] * 4 + ["pending"]
    assert run.stop_reason_.startswith("n_calls")


@pytest.mark.filterwarnings("ignore:The evaluation")
@pytest.mark.parametrize(("n_calls", "n_jobs"), [(20, 1), (11, 1), (20, 3)])
def test_an_outage_stops_the_run_and_costs_nothing(tmp_path, n_calls, n_jobs):
    def objective(point):
        calls.append(point)
        if len(calls) > 8:
            raise ConnectionError("no licence")
        return bowl(point)

    calls, stored = [], {"storage": tmp_path / "run.db", "random_state": 0}
    with ThreadPoolExecutor(n_jobs) as pool, pytest.warns(UserWarning, match="worked before"):
        run = minimize(objective, SQUARE, n_calls, executor=pool, **stored)
    assert run.stop_reason_.startswith("outage")
    assert len(calls) <= 8 + 8 + (n_jobs - 1)
    assert set(run.history_["status"]) == {"ok", "pending"}
    with pytest.raises(ConnectionError):  # it has not ended yet
        minimize(objective, SQUARE, n_calls, **stored)
    history = minimize(bowl, SQUARE, n_calls, **stored).history_
    assert list(history["status"]) == ["ok"] * n_calls


@pytest.mark.filterwarnings("ignore:The evaluation")
def test_a_region_that_raises_is_no_outage_and_its_checks_are_counted():
    def objective(point):
        calls.append(point)
        if point["x"] > 0.55:
            raise ConnectionError("the solver has gone")
        return bowl(point)

    calls, run = [], EGOOptimizer(SQUARE, random_state=0)
    for x in (0.5, 0.6, 0.7, 0.8, 0.9, 0.65, 0.75, 0.85, 0.95):
        run.enqueue({"x": x})
    history = run.run(objective, 30).history_
    assert history[["x", "y"]].to_dict("records") == calls
    assert len(calls) == 30
    assert list(history.index[history["origin"] == "check"]) == [5]
    assert calls[5] == calls[0]
    assert list(history["status"] == "failed") == list(history["x"] > 0.55)
    assert (history["status"][10:] == "failed").mean() < 0.3
    assert run.best_value_ < 1e-3


@pytest.mark.filterwarnings("ignore:The evaluation")
def test_a_brief_outage_does_not_end_the_run():
    run = minimize(failing_at(range(3, 9), OSError()), SQUARE, 12)
    assert run.stop_reason_.startswith("n_calls")
    assert run.history_["status"].value_counts().to_dict() == {"ok": 8, "failed": 4}


@pytest.mark.parametrize("blank", [None, float("nan"), float("inf")])
def test_an_objective_without_a_value_fails_the_evaluation(blank):
    direction = {"a": "minimize", "b": "minimize"}
    run = minimize(lambda p: {"a": 1.0, "b": blank}, SQUARE, 2, direction=direction)
    assert list(run.history_["status"]) == ["failed"] * 2


HANGING_DRIVER = """
import os, re, subprocess, sys
from sklearn.dummy import DummyRegressor
from sk_egonn import EGOSearchCV, minimize

def hang(*arguments, folder=sys.argv[1]):
    child = subprocess.Popen(["sleep", "600"])
    open(f"{folder}/{os.getpid()} {child.pid}", "w").close()
    re.match("(a+)+b", "a" * 99)  # it holds the GIL

if sys.argv[2] == "minimize":
    minimize(hang, [(0.0, 1.0)], 9, n_jobs=2)
else:
    search = EGOSearchCV(DummyRegressor(), {"quantile": (0.0, 1.0)}, scoring=hang, n_jobs=2, cv=2)
    search.fit([[0]] * 4, [0] * 4)
"""


def comes_true(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.mark.parametrize("entry", ["minimize", "tuner"])
def test_no_process_outlives_a_driver_that_is_killed(tmp_path, entry):
    command = [sys.executable, "-c", HANGING_DRIVER, tmp_path, entry]
    family = []
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL) as driver:
        try:
            assert comes_true(lambda: len(list(tmp_path.iterdir())) == 2)
            family = psutil.Process(driver.pid).children(recursive=True)
            driver.kill()
            assert len(family) >= 4
            assert comes_true(lambda: all(is_gone(process.pid) for process in family))
        finally:
            driver.kill()
            for process in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()


def test_an_executors_workers_need_not_have_the_package():
    class Remote(ThreadPoolExecutor):
        def submit(self, *call):
            code = (
                "import pickle, sys; sys.modules['sk_egonn'] = None;"
                "f, *args = pickle.load(sys.stdin.buffer); pickle.dump(f(*args), sys.stdout.buffer)"
            )
            options = {"input": cloudpickle.dumps(call), "stdout": subprocess.PIPE, "check": True}
            done = subprocess.run([sys.executable, "-c", code], **options)
            return super().submit(pickle.loads, done.stdout)

    def train(x):
        yield from (x[0] + 1 / step for step in range(1, 11))

    with Remote(1) as pool:
        run = minimize(lambda x: train(x), [(0.0, 1.0)], 8, executor=pool, random_state=0)
    assert set(run.history_["status"]) == {"ok", "stopped"}
