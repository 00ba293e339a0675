"""Amendments that meet other processes, and enqueued points."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from sk_egonn import Constraint, EGOOptimizer, Fidelity, Formula, Target, load_run, minimize

from .helpers import SQUARE, bowl

WIDE = SQUARE | {"x": (0.0, 2.0)}
LIMIT = [Constraint("g", high=1)]
LEFT = [Constraint("left", high=0.5, func=lambda p: p["x"])]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_an_amendment_keeps_what_another_process_has_amended(path, is_open, order):
    minimize(bowl, SQUARE, 2, storage=path)
    optimizers = [EGOOptimizer(SQUARE, storage=path) for _ in range(2)]
    for optimizer in optimizers if is_open else ():
        optimizer.ask()
    parts = [{"space": WIDE | {"z": (0, 1)}, "fill": {"z": 1}}, {"constraints": LIMIT}]
    for optimizer, part in zip(optimizers, parts[::order], strict=True):
        optimizer.amend(**part)
    for optimizer in [
        *optimizers,
        EGOOptimizer(parts[0]["space"], constraints=LIMIT, storage=path),
    ]:
        assert optimizer.ask(fixed={"x": 1.5}).keys() == {"x", "y", "z"}
        assert "g" in optimizer.history_
        assert list(optimizer.history_["z"][:2]) == [1, 1]


def test_amendments_at_the_same_moment_both_hold(stored):
    def amend(optimizer, part):
        together.wait()
        optimizer.amend(**part)

    together = threading.Barrier(2)
    pair = [minimize(bowl, SQUARE, 1, **stored) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        for n in range(2, 22):
            space, constraints = SQUARE | {"x": (0.0, float(n))}, [Constraint("g", high=n)]
            list(pool.map(amend, pair, [{"space": space}, {"constraints": constraints}]))
            assert len(EGOOptimizer(space, constraints=constraints, **stored).history_) == 1


def test_another_problem_cannot_amend_a_run(path):
    minimize(bowl, SQUARE, 1, storage=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="another run"):
        EGOOptimizer({"z": (0, 1)}, storage=path).amend(constraints=LIMIT)
    assert path.read_bytes() == before


def test_an_outdated_script_is_told_of_the_amendment(path):
    minimize(bowl, SQUARE, 1, storage=path).amend(WIDE)
    with pytest.raises(ValueError, match="has been amended since"):
        EGOOptimizer(SQUARE, storage=path).ask()


@pytest.mark.parametrize(
    "amendment",
    [
        {"constraints": LEFT},
        {"space": SQUARE | {"layers": [(8,), (8, 8)]}, "fill": {"layers": (8,)}},
        {"space": SQUARE | {"mesh": Fidelity(["coarse", "fine"])}, "fill": {"mesh": "fine"}},
    ],
)
def test_a_worker_that_cannot_follow_stores_its_result_and_stops(path, amendment):
    def objective(point):
        other.amend(**amendment)
        return 7.0

    worker, other = EGOOptimizer(SQUARE, storage=path), EGOOptimizer(SQUARE, storage=path)
    for call in lambda: worker.run(objective, 3), worker.ask, lambda: worker.best_params_:
        with pytest.raises(ValueError, match="Another process has amended"):
            call()
    assert list(other.history_["value"]) == [7]
    worker.amend(**amendment).ask()
    assert len(other.history_) == 2


def test_a_point_is_not_asked_past_a_constraint_that_arrived_meanwhile(path):
    def meddling(mean, std, best):
        other.amend(constraints=LEFT)
        return std - mean

    other = minimize(bowl, SQUARE, 7, storage=path, random_state=0)
    with pytest.raises(ValueError, match="Another process has amended"):
        EGOOptimizer(SQUARE, acquisition=meddling, local_search=False, storage=path).ask()
    assert len(other.history_) == 7


def test_a_constraint_that_raises_is_refused_and_changes_nothing(path):
    run = minimize(bowl, SQUARE, 2, storage=path)
    with pytest.raises(ValueError, match="KeyError"):
        run.amend(constraints=[Constraint("c", high=1, func=lambda p: p["typo"])])
    assert len(run.history_) == len(EGOOptimizer(SQUARE, storage=path).history_) == 2


MIXED = SQUARE | {"solvent": ["water", "toluene"]}


@pytest.mark.parametrize(
    "amendment",
    [
        {"space": MIXED | {"x": (0.0, 0.5)}},
        {"space": MIXED | {"x": (0.25, 0.25)}},
        {"space": MIXED | {"x": [0.125, 0.25, 0.5]}},
        {"space": MIXED | {"solvent": ["water", "ethanol"]}},
        {"space": [MIXED | {"solvent": ["water"]}, MIXED | {"x": (0.0, 0.5)}]},
        {"constraints": LEFT},
    ],
)
@pytest.mark.parametrize("rest", [{}, {"y": 0.5}])
def test_an_enqueued_point_that_is_ruled_out_is_dropped_aloud_and_once(
    kind, amendment, rest, recwarn
):
    optimizer = kind(MIXED, random_state=0)
    optimizer.enqueue({"x": 0.9, "solvent": "toluene"} | rest)
    optimizer.enqueue({"x": 0.25})
    optimizer.amend(**amendment)
    assert optimizer.ask()["x"] == 0.25
    optimizer.ask(2)
    assert list(optimizer.history_["origin"] == "enqueued") == [True, False, False]
    (warning,) = recwarn
    assert str({"x": 0.9, "solvent": "toluene"} | rest) + " was dropped" in str(warning.message)
    assert warning.filename == __file__


def test_a_run_drops_a_point_that_another_process_ruled_out(path):
    run = minimize(bowl, WIDE, 1, storage=path)
    run.enqueue({"x": 1.5})
    EGOOptimizer(WIDE, storage=path).amend(SQUARE)
    with pytest.warns(UserWarning, match="dropped"):
        assert run.run(bowl, 3).history_["x"].max() <= 1


def test_an_enqueued_point_waits_only_for_fixed_values_that_it_disagrees_with():
    optimizer = EGOOptimizer([{"model": ["svm"], "c": (0, 9)}, {"model": ["tree"], "n": (1, 9)}])
    optimizer.enqueue({"model": "tree", "n": 7})
    assert optimizer.ask(fixed={"model": "svm"})["model"] == "svm"
    optimizer.ask(fixed={"model": "tree"})
    assert list(optimizer.history_["origin"] == "enqueued") == [False, True]


def with_extras(p):
    return bowl(p), {"mass": p["x"], "curve": p["y"] * np.arange(3)}


@pytest.mark.parametrize(
    ("direction", "loss"),
    [
        ("maximize", lambda h: -h["value"]),
        ({"mass": "maximize"}, lambda h: -h["x"]),
        ({"curve": Target([0, 0.2, 0.4])}, lambda h: abs(h["y"] - 0.2)),
        ({"sum": Formula(lambda o: o["value"] + o["mass"])}, lambda h: h["value"] + h["x"]),
    ],
)
def test_recorded_outputs_count_for_new_objectives(path, direction, loss):
    run = minimize(with_extras, SQUARE, 7, storage=path, random_state=0)
    before = run.history_
    best = before.loc[loss(before).idxmin(), ["x", "y"]].to_dict()
    assert run.amend(direction=direction).best_params_ == load_run(path).best_params_ == best
    assert run.recommend() == best
    assert list(run.history_["value"]) == list(before["value"])
    run.ask()
    run.amend(direction={"value": "minimize"})
    pd.testing.assert_frame_equal(run.history_[:7], before)


def test_another_process_follows_new_objectives_unless_they_need_a_function(path):
    run = minimize(with_extras, SQUARE, 3, storage=path)
    load_run(path).amend(direction={"mass": "minimize"}).amend(direction="maximize")
    assert run.best_value_ == run.history_["x"].max()
    point = run.ask()
    load_run(path).amend(direction={"double": Formula(lambda o: 2 * o["mass"])})
    run.tell(point, 0.25)
    with pytest.raises(ValueError, match="'double'"):
        run.ask()
    assert load_run(path).history_["mass"][3] == 0.25


@pytest.mark.parametrize(
    ("direction", "message"),
    [
        ({"mas": "minimize"}, r"No result gives.*'mass'"),
        ({"curve": Target([1, 2])}, "No result gives"),
        ({"mass": Formula(lambda o: 2 * o["value"])}, "another name"),
        ({"x": "minimize"}, "is taken"),
        ("up", "direction is"),
    ],
)
def test_objectives_that_would_lose_results_are_refused(direction, message):
    run = minimize(with_extras, SQUARE, 3)
    before = run.history_
    with pytest.raises(ValueError, match=message):
        run.amend(direction=direction)
    assert run.direction == "minimize"
    pd.testing.assert_frame_equal(run.history_, before)


def test_a_sheet_takes_the_values_that_a_new_objective_lacks(tmp_path):
    run, sheet = minimize(bowl, SQUARE, 3, random_state=0), tmp_path / "sheet.csv"
    run.tell(None, None, {"mass": 5}, trial=0)
    run.tell(run.ask(), None, {"mass": 0})  # a failure, which stays one
    run.write_sheet(sheet)
    run.amend(direction={"mass": "minimize"})
    assert run.read_sheet(sheet).empty
    run.ask()
    run.write_sheet(sheet)
    table = pd.read_csv(sheet)
    table.loc[[1, 4], "mass"] = [2, 3]
    table.to_csv(sheet, index=False)
    assert list(run.read_sheet(sheet)["new"]) == [2, 3]
    assert list(run.history_["feasible"]) == [True, True, False, False, True]
    assert run.best_value_ == 2


def test_reports_of_a_former_objective_stop_no_trial():
    def train(p):
        for step in range(1, 5):
            yield 100 * bowl(p) + 1 / step, {"mass": 1000 + p["x"]}

    run = minimize(train, SQUARE, 12, n_initial_points=12, random_state=0)
    assert (run.history_["status"] == "stopped").any()
    point = run.amend(direction={"mass": "minimize"}).ask()
    assert all(run.report(point, step, 1000 + point["x"]) for step in (1, 2, 3))
    assert 1000 < run.predict([point])[0] < 1001
