"""Amendments that meet other processes, and enqueued points."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sk_egonn import Constraint, EGOOptimizer, Fidelity, minimize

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
