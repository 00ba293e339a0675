import numpy as np
import pytest
from scipy import stats

from sk_egonn import Categorical, Constraint, EGOOptimizer, minimize

from .helpers import SQUARE, bowl
from .textbook import TEXTBOOK


@pytest.mark.parametrize("optimum", [0.38, 1 / 3], ids=["just outside", "on the border"])
def test_failures_are_avoided_and_their_edge_is_approached(optimum):
    def objective(p):
        return np.nan if p["x"] < 1 / 3 else (p["x"] - optimum) ** 2 + (p["y"] - 0.6) ** 2

    for seed in range(4):
        run = minimize(objective, SQUARE, 30, random_state=seed)
        assert np.mean(run.history_["status"][10:] == "failed") < 0.25
        assert run.best_value_ < 1e-3


def test_the_search_creeps_up_to_an_edge_that_blocks_its_way():
    runs = [
        minimize(
            lambda p: None if p["x"] < 1 / 3 else p["x"] + (p["y"] - 0.6) ** 2,
            SQUARE,
            40,
            random_state=s,
        )
        for s in range(5)
    ]
    assert np.mean([run.history_["status"][10:] == "failed" for run in runs]) < 0.25
    assert np.median([run.best_value_ for run in runs]) < 1 / 3 + 0.02


def test_it_recovers_when_the_whole_initial_design_fails():
    optimizer = EGOOptimizer(SQUARE, random_state=0)
    for x, y in np.random.default_rng(0).random((10, 2)):
        optimizer.tell({"x": 0.67 + x / 3.1, "y": y}, None)
    for _ in range(20):
        point = optimizer.ask()
        optimizer.tell(point, None if point["x"] > 2 / 3 else bowl(point))
    assert np.mean(optimizer.history_["status"][10:] == "failed") < 0.25
    assert optimizer.best_value_ < 1e-3


@pytest.mark.parametrize("penalty", [np.inf, 1e30, 1e308, 1e6])
def test_penalties_do_not_wreck_the_surrogate(penalty):
    for seed in range(3):
        run = minimize(
            lambda p: penalty if p["x"] > 2 / 3 else bowl(p), SQUARE, 30, random_state=seed
        )
        assert run.best_value_ < 1e-3


def test_failures_that_strike_at_random_do_not_stop_the_search():
    luck = np.random.default_rng(0)
    run = minimize(lambda p: None if luck.random() < 0.25 else bowl(p), SQUARE, 40, random_state=0)
    assert run.best_value_ < 1e-3


@pytest.mark.parametrize("name", ["gramacy", "g11"])
def test_textbook_optima_are_reached(name):
    task = TEXTBOOK[name]
    options = {"constraints": task.constraints, "n_initial_points": task.n_initial}
    runs = [
        minimize(task.simulate, task.space, task.budget, random_state=s, **options)
        for s in range(3)
    ]
    assert np.median([run.best_value_ for run in runs]) == pytest.approx(task.optimum, rel=1e-3)


@pytest.mark.parametrize(
    "measure", [lambda g: 1e-9 * g, lambda g: 1e9 + g, lambda g: np.exp(20 * g)]
)
def test_the_scale_of_a_constraint_does_not_matter(measure):
    run = minimize(
        lambda p: (bowl(p), {"g": measure(p["x"])}),
        SQUARE,
        30,
        constraints=[Constraint("g", low=measure(0.5))],
        random_state=0,
    )
    assert run.best_value_ == pytest.approx(0.04, abs=1e-3)


def test_a_small_feasible_region_is_sought_and_nothing_else_is_called_best():
    optimizer = EGOOptimizer(SQUARE, constraints=[Constraint("g", high=0.03)], random_state=0)
    for step in range(30):
        point = optimizer.ask()
        optimizer.tell(point, bowl(point), {"g": np.hypot(point["x"] - 0.9, point["y"] - 0.1)})
        if step == 5:
            with pytest.raises(ValueError, match=r"6 breaking a constraint of \['g'\]"):
                optimizer.recommend()
    for best in (optimizer.best_params_, optimizer.recommend()):
        assert np.hypot(best["x"] - 0.9, best["y"] - 0.1) <= 0.03


def test_every_optimiser_heeds_both_kinds_of_constraint(kind):
    constraints = [
        Constraint("g", low=0.5),
        Constraint("sum", high=1, func=lambda p: p["x"] + p["y"]),
    ]
    run = minimize(
        lambda p: (bowl(p), {"g": p["x"]}),
        SQUARE,
        30,
        optimizer=kind,
        constraints=constraints,
        random_state=0,
    )
    history = run.history_
    assert (history["x"] + history["y"] <= 1).all()
    assert list(history["feasible"]) == list(history["x"] >= 0.5)
    assert run.best_value_ == history["value"][history["x"] >= 0.5].min() < 0.15


def test_fractions_that_sum_to_one():
    total = Constraint("total", equals=1, func=sum)
    target = np.array([0.5, 0.3, 0.2, 0.0])
    run = minimize(
        lambda x: np.sum((x - target) ** 2),
        [(0.0, 1.0)] * 4,
        30,
        constraints=[total],
        random_state=0,
    )
    assert np.allclose(run.history_.iloc[:, :4].sum(axis=1), 1, atol=1e-8, rtol=0)
    assert run.best_value_ < 1e-4


def test_cheap_constraints_on_a_grid_leave_exactly_the_points_that_meet_them():
    run = minimize(
        np.prod, [(0, 4)] * 3, 99, constraints=[Constraint("n", equals=4, func=sum)], random_state=0
    )
    assert len(run.history_) == 15
    assert set(run.history_["n"]) == {4}


@pytest.mark.parametrize("space", [[(0.0, 1.0)] * 2, [(0, 1)] * 2, [(-(10**6), 1)] * 3])
def test_impossible_cheap_constraints_raise(space):
    with pytest.raises(ValueError, match=r"no point that meets.*'total'"):
        EGOOptimizer(space, constraints=[Constraint("total", low=5, func=sum)]).ask()


@pytest.mark.parametrize(
    ("reported", "message"),
    [({"g": "x"}, "'g' is 'x'"), ({"g": [1, 2]}, r"'g' is \[1, 2\]")],
)
def test_bad_constraint_values_are_refused(reported, message):
    optimizer = EGOOptimizer(SQUARE, constraints=[Constraint("g", low=0)])
    with pytest.raises(ValueError, match=message):
        optimizer.tell(optimizer.ask(), 1.0, reported)
    assert list(optimizer.history_["status"]) == ["pending"]


def test_an_infinite_constraint_value_counts_by_its_side():
    def simulate(p):
        return bowl(p), {"safety": np.inf if p["y"] > 0.5 else -np.inf if p["y"] < 0.2 else p["y"]}

    run = minimize(
        simulate, SQUARE, 30, constraints=[Constraint("safety", low=0.3)], random_state=0
    )
    assert run.best_value_ < 1e-3


@pytest.mark.parametrize(
    "bounds", [{}, {"low": 2, "high": 1}, {"low": 0, "equals": 1}, {"equals": 1, "tol": 0}]
)
def test_senseless_bounds_are_refused(bounds):
    with pytest.raises(ValueError, match="'g'"):
        Constraint("g", **bounds)


def test_failures_are_learned_even_when_all_values_are_equal():
    run = minimize(lambda p: None if p["x"] < 0.5 else 1.0, SQUARE, 30, random_state=0)
    assert np.mean(run.history_["status"][10:] == "failed") < 0.25


def test_rows_that_all_break_a_new_cheap_constraint_are_learned_from(kind):
    X = np.random.default_rng(0).random((14, 2)) * [0.6, 1]
    rule = Constraint("far", low=0.7, func=lambda p: p["x"])
    optimizer = kind(SQUARE, constraints=[rule], random_state=0).fit(X, (X[:, 1] - 0.6) ** 2)
    points = optimizer.ask(2)
    assert min(point["x"] for point in points) >= 0.7
    assert abs(points[0]["y"] - 0.6) < 0.15


def test_the_search_leaves_the_face_of_a_simplex():
    options = {"constraints": [Constraint("total", high=1, func=sum)], "random_state": 0}
    run = minimize(lambda x: np.sum((np.array(x) - 0.04) ** 2), [(0.0, 1.0)] * 12, 60, **options)
    assert run.best_value_ < 0.01


@pytest.mark.parametrize(
    ("share", "scale"),
    [
        ((0.0, 1.0), 1),
        ((0, 999), 999),
        (list(range(0, 1000, 5)), 995),
        (Categorical(range(200)), 199),
    ],
)
@pytest.mark.parametrize("bound", ["high", "equals"])
def test_a_design_is_spread_evenly_over_what_cheap_constraints_allow(share, scale, bound):
    """On a simplex each share is Beta(1, d), or Beta(1, d - 1) on its face."""
    d = 4 if isinstance(share, Categorical) else 8
    total = Constraint("total", func=sum, **{bound: scale})
    optimizer = EGOOptimizer([share] * d, constraints=[total], n_initial_points=40, random_state=0)
    shares = np.array(optimizer.ask(40)) / scale
    assert set(optimizer.history_["origin"]) == {"initial"}
    assert stats.kstest(shares.ravel(), stats.beta(1, d - (bound == "equals")).cdf).statistic < 0.08


def test_a_space_is_not_called_exhausted_while_a_point_may_be_left():
    def scattered(x):
        return int(np.dot(x, 11 ** np.arange(6)) * 7919 % 29_527 == 77)

    optimizer = EGOOptimizer(
        [(0, 10)] * 6, constraints=[Constraint("rule", low=1, func=scattered)], n_initial_points=0
    )
    optimizer.tell([0] * 6, None)
    with pytest.raises(ValueError, match=r"Found no point.*Categorical"):
        optimizer.ask(60)


def test_an_error_in_a_constraints_func_names_it_and_the_point():
    space = [{"wall": (1.0, 2.0)}, {"flange": (1.0, 2.0)}]
    optimizer = EGOOptimizer(
        space, constraints=[Constraint("thin", high=2, func=lambda p: p["wall"])]
    )
    with pytest.raises(ValueError, match=r"'thin' failed at \{'flange'.*KeyError"):
        optimizer.ask(6)


def test_no_output_that_was_paid_for_is_lost():
    def simulate(p):
        outputs = {"mesh": "fine", "cells": 7, "status": 3}
        return bowl(p), outputs | (
            {"g": 1} if p["x"] > 0.5 else {"g": None} if p["y"] > 0.5 else {}
        )

    run = minimize(simulate, SQUARE, 14, constraints=[Constraint("g", low=0)], random_state=0)
    history = run.history_
    assert list(history["value"]) == [bowl(p) for p in history.to_dict("records")]
    assert list(history["feasible"]) == list(history["x"] > 0.5)
    assert history.loc[0, ["status", "mesh", "cells", "status_"]].tolist() == ["ok", "fine", 7, 3]
    assert run.predict([{"x": 0.3, "y": 0.6}])[0] == pytest.approx(0, abs=0.02)
    with pytest.warns(UserWarning, match="'lfit' but not 'lift'"):
        EGOOptimizer(SQUARE, constraints=[Constraint("lift", low=0)]).tell([0, 0], 1, {"lfit": 2})
