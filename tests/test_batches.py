"""Shared settings, repeats, and recommendations with values held."""

import pickle

import numpy as np
import pandas as pd
import pytest

import sk_egonn as sk

from .helpers import SQUARE, bowl, drive

GRID = {"oven": [100, 120, 140], "salt": list("abcd")}


def on_grid(p):
    return abs(p["oven"] - 120) / 20 + "abcd".index(p["salt"])


def bake(optimizer, objective, n, shared, **options):
    batch = optimizer.ask(n, shared=shared, **options)
    assert len({tuple(point[name] for name in shared) for point in batch}) == 1
    for point in batch:
        optimizer.tell(point, objective(point))
    return batch


def test_every_optimiser_shares_a_setting_beside_fixed_values(kind):
    run = kind(SQUARE | {"salt": list("abc")}, random_state=0)
    for _ in range(4):
        batch = bake(run, bowl, 4, ["x"], fixed={"salt": "b"})
        assert len({point["y"] for point in batch if point["salt"] == "b"}) == 4
    assert run.history_["x"].nunique() > 1


def test_the_shared_setting_moves_to_its_optimum():
    run = sk.EGOOptimizer(SQUARE, random_state=0)
    settings = [bake(run, bowl, 4, ["x"])[0]["x"] for _ in range(6)]
    assert min(abs(np.subtract(settings, 0.3))) < 0.03
    assert run.best_value_ < 2e-3


def test_a_setting_without_room_for_the_batch_is_passed_over():
    run = sk.EGOOptimizer(GRID, random_state=0)
    for point in [{"oven": 120, "salt": salt} for salt in "bcd"]:
        run.tell(point, on_grid(point))
    batches = [bake(run, on_grid, 4, ["oven"]) for _ in range(3)]
    assert [len(batch) for batch in batches] == [4, 4, 1]
    with pytest.raises(sk.SpaceExhausted):
        run.ask(4, shared=["oven"])


def test_a_sheet_keeps_a_shared_number_one_under_a_cheap_equality(tmp_path):
    total = sk.Constraint("total", equals=1, func=lambda p: sum(p.values()))
    run = sk.EGOOptimizer(SQUARE | {"z": (0.0, 1.0)}, constraints=[total], random_state=0)
    drive(run, bowl, 7)
    asked = run.ask(3, shared="x")
    run.write_sheet(tmp_path / "sheet.csv")
    rows = pd.read_csv(tmp_path / "sheet.csv")[7:]
    assert list(rows["x"]) == [asked[0]["x"]] * 3
    np.testing.assert_allclose(rows[["x", "y", "z"]].sum(axis=1), 1, atol=1e-4)


def test_an_enqueued_point_sets_what_is_shared():
    run = sk.EGOOptimizer(GRID, random_state=0)
    for point in ({"salt": "d"}, {"oven": 140, "salt": "a"}, {"oven": 100, "salt": "c"}):
        run.enqueue(point)
    first, second, third = run.ask(3, shared=["oven"])
    assert (first, second) == ({"oven": 140, "salt": "d"}, {"oven": 140, "salt": "a"})
    assert third["oven"] == 140
    assert run.ask() == {"oven": 100, "salt": "c"}


@pytest.mark.parametrize(
    ("shared", "message"),
    [(["ovne"], "no parameter 'ovne'"), ({"x": 1}, "fixed="), (["x", "oven"], "occur together")],
)
def test_what_cannot_be_shared_is_refused(shared, message):
    run = sk.EGOOptimizer([SQUARE, GRID], random_state=0)
    with pytest.raises((TypeError, ValueError), match=message):
        run.ask(2, shared=shared)
    assert run.history_.empty


def test_repeats_go_to_the_contenders(kind, tmp_path):
    rng, losses = np.random.default_rng(0), {"a": 0, "b": 0.5, "c": 6, "d": 7, "e": 8}
    run = kind({"salt": list(losses)}, allow_repeats=True, random_state=0)
    run.run(lambda p: losses[p["salt"]] + rng.normal(0, 0.5), 20)
    counts = run.history_["salt"].value_counts()
    assert len(counts) == 5
    assert counts["a"] + counts["b"] >= 14
    assert run.recommend() == {"salt": "a"}
    batch = pickle.loads(pickle.dumps(run)).ask(6)
    assert run.ask(6) == batch
    assert {"a", "b"} <= {point["salt"] for point in batch}
    run.write_sheet(path := tmp_path / "sheet.csv")
    pd.read_csv(path).fillna({"value": 0.25}).to_csv(path, index=False)
    assert list(run.read_sheet(path)["trial"]) == list(range(20, 26))


def test_exact_results_are_repeated_only_once_nothing_is_new():
    run = sk.minimize(on_grid, GRID, 14, allow_repeats=True, random_state=0)
    assert list(run.history_["origin"] == "repeat") == [False] * 12 + [True] * 2


def test_one_replicate_tells_noise_from_a_rough_grid():
    rng = np.random.default_rng(0)
    table, space = rng.standard_normal((7, 7)), [(0, 6), (0, 6)]

    def count_repeats(func):
        run = sk.minimize(func, space, 25, allow_repeats=True, random_state=0)
        return np.sum(run.history_["origin"] == "repeat")

    assert count_repeats(lambda p: table[*p]) == 1
    assert count_repeats(lambda p: np.hypot(p[0] - 3, p[1] - 2) + rng.normal()) > 3


def test_replicates_outweigh_a_smooth_trend():
    run = sk.EGOOptimizer([(0, 9)], random_state=0)
    for level, loss in enumerate([0, 0.2, 0.4, 0.6, 0.8, 1, -0.5, 1.4, 1.6, 1.8]):
        for error in (-1, 1) * 4:
            run.tell([level], loss + error)
    assert run.recommend() == [6]


def test_a_mixture_is_shared_and_held_like_any_parameter():
    recipe = sk.Mixture(dict.fromkeys("abc", (0, 80)), total=100, step=5)
    run = sk.EGOOptimizer({"recipe": recipe, "oven": sk.Steps(60, 120, 5)}, random_state=0)
    for shared in (["oven"], ["a"], ["oven"], ["b"]):
        bake(run, lambda p: (p["a"] - 40) ** 2 + (p["b"] - 30) ** 2 + p["oven"], 4, shared)
    assert len({(p["a"], p["b"], p["c"]) for p in run.ask(3, shared="recipe")}) == 1
    run.tell(as_run := {"a": 41, "b": 30, "c": 29.5, "oven": 82}, 83)
    assert run.recommend(fixed={"c": 29.5}) == as_run
    assert run.recommend(fixed={"oven": 83}) == {"a": 40, "b": 30, "c": 30, "oven": 83}


def test_without_results_points_take_turns_and_failures_are_left_alone():
    run = sk.EGOOptimizer({"salt": list("abc")}, allow_repeats=True, random_state=0)
    run.tell({"salt": "c"}, None)
    assert sorted(point["salt"] for point in run.ask(6)) == list("aaabbb")


def test_a_doubtful_constraint_is_worth_repeats():
    rng, loads = np.random.default_rng(0), {"a": 1.0, "b": -3, "c": -4, "d": 5}
    limit = [sk.Constraint("load", high=1)]
    run = sk.EGOOptimizer({"salt": list(loads)}, constraints=limit, allow_repeats=True)
    for salt in list(loads) * 3:
        run.tell({"salt": salt}, "abcd".index(salt), {"load": loads[salt] + rng.normal(0, 0.5)})
    assert run.ask() == {"salt": "a"}


@pytest.fixture(scope="module")
def days():
    """The best dose is 0.2 + 0.6 * humidity, and the load is the dose."""
    table = pd.DataFrame(np.random.default_rng(0).random((30, 2)), columns=["humidity", "dose"])
    table.loc[:2] = [[0.25, 0.1], [0.25, 0.4], [0.25, 0.9]]
    loss = (table["dose"] - 0.2 - 0.6 * table["humidity"]) ** 2 + table["humidity"]
    return table.assign(value=loss, load=table["dose"])


def fitted(days, objectives="value", **options):
    run = sk.EGOOptimizer({"humidity": (0.0, 1.0), "dose": (0.0, 1.0)}, random_state=0, **options)
    return run.fit(days, days[objectives])


def test_held_values_give_their_best_result_or_else_the_predicted_optimum(days):
    run = fitted(days)
    assert run.recommend(fixed={"humidity": 0.25}) == {"humidity": 0.25, "dose": 0.4}
    point = run.recommend(fixed={"humidity": 0.7})
    assert point == {"humidity": 0.7, "dose": pytest.approx(0.62, abs=0.02)}
    assert run.recommend(fixed={}) == run.recommend()
    assert len(run.history_) == len(days)
    for fixed, message in (({"humidity": 2}, "must be"), ({"wet": 1}, "no parameter")):
        with pytest.raises(ValueError, match=message):
            run.recommend(fixed=fixed)


@pytest.mark.parametrize("func", [None, lambda p: p["dose"]], ids=["measured", "cheap"])
def test_the_predicted_optimum_meets_the_constraints(days, func):
    run = fitted(days, constraints=[sk.Constraint("load", high=0.5, func=func)])
    assert 0.47 < run.recommend(fixed={"humidity": 0.7})["dose"] <= 0.5


def test_the_predicted_optimum_follows_the_weights(days):
    run = fitted(days, ["value", "load"], direction={"value": "minimize", "load": "minimize"})
    doses = [run.recommend(w, fixed={"humidity": 0.7})["dose"] for w in ([0, 1], None, [1, 0])]
    # At equal weights, the shortfalls (1 - dose / 0.62)² and dose / 0.62 are equal.
    assert doses == pytest.approx([0, 0.237, 0.62], abs=0.04)
