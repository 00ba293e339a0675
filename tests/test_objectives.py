"""Several objectives."""

import moocore
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

import sk_egonn as sk
from sk_egonn.acquisition.hypervolume import LogHypervolumeGain, reference_point
from sk_egonn.surrogates.warps import linear_warp

from .helpers import SQUARE, bowl, drive

WAYS = {"yield": "maximize", "cost": "minimize"}


def trade_off(p):
    """The front is y = 0.6."""
    return {"yield": p["x"] - 3 * (p["y"] - 0.6) ** 2, "cost": 1e4 * p["x"] ** 2}


CELL = st.sampled_from([0.0, 1.0, 2.0, 3.0, 4.0, np.nan])


@given(st.lists(st.tuples(CELL, CELL, CELL, CELL), min_size=1, max_size=5))
def test_the_front_equals_a_brute_force_filter(rows):
    """With more rows, a model may find a trend with noise in them, and allow for that."""
    table = pd.DataFrame(rows, columns=["yield", "cost", "time", "g"])
    table = table.assign(x=np.random.default_rng(0).random(len(table)), y=0.5)
    ways = WAYS | {"time": "minimize"}
    optimizer = sk.EGOOptimizer(SQUARE, direction=ways, constraints=[sk.Constraint("g", high=3)])
    losses = dict((table.dropna().query("g <= 3")[list(ways)] * [-1, 1, 1]).iterrows())
    front = [
        i for i, a in losses.items() if not any(all(b <= a) and any(b < a) for b in losses.values())
    ]
    assert list(optimizer.fit(table, table[list(ways)]).pareto_.index) == front


@pytest.mark.parametrize("m", [2, 4])
def test_the_expected_gain_equals_sampled_hypervolumes(m):
    rng = np.random.default_rng(0)
    losses, means = rng.uniform(0.2, 1, (12, m)), rng.uniform(0, 0.3, (2, m))
    reference = reference_point(moocore.filter_dominated(losses), losses)
    warps = [linear_warp(losses, column, np.std) for column in losses.T]

    def warped(rows):
        return np.array([warp.apply(side) for warp, side in zip(warps, rows.T, strict=True)])

    def sampled(mean):
        volumes = [
            moocore.hypervolume(np.r_[losses, [y]], ref=reference)
            for y in rng.normal(mean, 0.1, (4000, m))
        ]
        return np.mean(volumes) - moocore.hypervolume(losses, ref=reference)

    logs = LogHypervolumeGain(warped(losses).T, warps)(
        warped(means), warped(means + 0.1) - warped(means)
    )
    assert np.exp(logs[0] - logs[1]) == pytest.approx(
        sampled(means[0]) / sampled(means[1]), rel=0.1
    )


def test_the_front_is_found_in_any_units_and_weights_pick_from_it():
    run = sk.minimize(trade_off, SQUARE, 25, direction=WAYS, random_state=0)
    assert np.sum(abs(run.pareto_["y"] - 0.6) < 0.05) >= 12
    cheap, even, rich = (run.recommend(w)["x"] for w in ({"cost": 1}, None, [9, 1]))
    assert cheap < 0.1 < 0.4 < even < 0.8 < rich
    assert "Pareto front" in run.summary()
    with pytest.raises(ValueError, match=r"pareto_.*recommend"):
        run.best_params_  # noqa: B018
    assert len(sk.plot_pareto(run).collections)
    assert np.all(np.diff(sk.plot_convergence(run).lines[0].get_ydata()) >= 0)


@pytest.mark.parametrize("kind", [sk.EGOOptimizer, sk.GABOOptimizer])
def test_they_work_with_constraints_failures_batches_storage_and_related_runs(kind, stored):
    earlier = sk.minimize(trade_off, SQUARE, 6, direction=WAYS, random_state=1)
    options = {"direction": WAYS, "constraints": [sk.Constraint("g", high=0.8)], **stored}
    optimizer = kind(SQUARE, related=[earlier], random_state=0, **options)
    for _ in range(4):
        for p in optimizer.ask(4):
            optimizer.tell(p, None if p["y"] < 0.2 else trade_off(p), {"g": p["x"]})
    optimizer.correct(number := optimizer.pareto_.index[0], y={"yield": 9, "cost": -1})
    front = kind(SQUARE, related=[earlier], random_state=0, **options).pareto_
    assert front.loc[number, "yield"] == 9
    assert list(front.index) == list(optimizer.pareto_.index)


def test_one_named_objective_asks_the_same_points():
    plain, named = (
        sk.EGOOptimizer(SQUARE, direction=d, random_state=0)
        for d in ("minimize", {"f": "minimize"})
    )
    assert drive(plain, bowl, 12) == drive(named, lambda p: {"f": bowl(p)}, 12)


def test_eight_objectives_are_taken_and_what_cannot_be_is_named():
    ways = dict.fromkeys("abcdefgh", "minimize")
    run = sk.minimize(
        lambda p: {n: (p["x"] - i / 8) ** 2 + p["y"] for i, n in enumerate(ways)},
        SQUARE,
        9,
        direction=ways,
        random_state=0,
    )
    assert run.pareto_["y"].min() < 0.05
    assert np.size(sk.plot_pareto(run)) > 1
    with pytest.raises(ValueError, match=r"lacks the objectives \['cost'\].*'cots'"):
        sk.EGOOptimizer(SQUARE, direction=WAYS).tell({"x": 0, "y": 0}, {"yield": 1, "cots": 2})
    with pytest.raises(ValueError, match="one objective"):
        sk.BanditOptimizer(SQUARE, direction=WAYS).ask()


def test_a_tuner_gives_a_front_or_the_best_within_a_constraint(tuner):
    X, y = load_iris(return_X_y=True)
    scoring = {"accuracy": "accuracy", "leaves": lambda tree, X, y: tree.get_n_leaves()}
    search = tuner(
        DecisionTreeClassifier(random_state=0), {"max_leaf_nodes": (2, 8)}, scoring=scoring
    )
    search.set_params(objectives={"accuracy": "maximize", "leaves": "minimize"})
    with pytest.raises(ValueError, match="refit"):
        search.fit(X, y)
    front = search.set_params(refit="leaves").fit(X, y).pareto_.sort_values("mean_test_leaves")
    assert search.best_params_ == {"max_leaf_nodes": 2}
    assert front["mean_test_accuracy"].is_monotonic_increasing
    limits = [sk.Constraint("leaves", high=3), sk.Constraint("score_time", high=60)]
    search.set_params(objectives=None, refit="accuracy", constraints=limits)
    assert search.fit(X, y).best_params_ == {"max_leaf_nodes": 3}
