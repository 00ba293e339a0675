"""Cheap fidelity levels, and the tuners' `resource`."""

import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits, load_iris
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from sk_egonn import (
    BaseOptimizer,
    Constraint,
    EGOOptimizer,
    EGOSearchCV,
    Fidelity,
    Sampler,
    minimize,
    plot_convergence,
)
from sk_egonn.surrogates.discrepancy import Discrepancy

from .benchmarks.field import fidelities
from .helpers import SQUARE, bowl

X, Y = load_iris(return_X_y=True)
WIDE = {"C": (1e-3, 1e3, "log-uniform"), "gamma": (1e-4, 1e2, "log-uniform")}
MESHES = SQUARE | {"mesh": Fidelity(["coarse", "fine"], [0.1, 1])}


def on_meshes(coarse, fine, cost, space=MESHES, **options):
    def simulate(p):
        return fine(p) if p["mesh"] == "fine" else coarse(p)

    return minimize(simulate, space, 1000, max_cost=cost, random_state=0, **options)


def ripples(p):
    return bowl(p) + 0.1 * np.sin(9 * p["x"]) * np.cos(7 * p["y"])


@pytest.mark.parametrize(
    "fidelity", [Fidelity(["coarse", "fine"], [1, 10]), Fidelity((1, 100), lambda n: n / 10)]
)
def test_a_cheap_level_is_used_and_only_full_fidelity_is_best(fidelity):
    def simulate(p):
        return ripples(p) - (p["mesh"] != fidelity.truth)

    run = minimize(simulate, SQUARE | {"mesh": fidelity}, 200, max_cost=60, random_state=0)
    meshes, grid = run.history_["mesh"], np.random.default_rng(0).random((2, 10_000))
    assert 50 < sum(map(fidelity.cost_of, meshes)) <= 60 + 1e-6
    assert np.mean(meshes != fidelity.truth) > 0.5
    assert run.best_params_["mesh"] == fidelity.truth
    assert run.best_value_ == pytest.approx(ripples({"x": grid[0], "y": grid[1]}).min(), abs=0.01)
    assert plot_convergence(run, x="cost").lines[0].get_xdata().max() > 50


@pytest.mark.parametrize("n_calls", [1, 4])
def test_even_a_short_run_ends_at_full_fidelity(kind, n_calls):
    run = minimize(bowl, SQUARE | {"n": Fidelity([1, 9])}, n_calls, optimizer=kind)
    assert run.best_params_["n"] == 9


@pytest.mark.parametrize(
    "coarse",
    [lambda p: np.sin(11 * p["x"] + 13 * p["y"]), lambda p: -bowl(p), lambda p: 1, lambda p: None],
    ids=["unrelated", "reversed", "constant", "crashing"],
)
def test_a_useless_level_is_set_aside(coarse):
    run = on_meshes(coarse, bowl, 18)
    assert np.sum(run.history_["mesh"] == "fine") >= 15
    assert run.best_value_ < 1e-3


@pytest.mark.parametrize("unit", [1, 1e-6])
def test_the_cheap_search_converges_on_the_corrected_optimum(unit):
    """The coarse mesh's own optimum is 0.02 short, and its values may be in other units."""
    run = on_meshes(lambda p: unit * (0.7 * bowl(p) + 0.2 * p["x"]), bowl, 11)
    assert run.history_.query("origin == 'promoted'")["value"].min() < 1e-3


def test_the_optimum_is_found_where_the_cheap_level_fails():
    run = on_meshes(lambda p: None if p["x"] < 0.5 else bowl(p) + 0.05, bowl, 18)
    assert run.best_value_ < 1e-3
    assert np.sum(run.history_["status"] == "failed") * 0.1 < 0.15 * 18


def test_promotions_learn_where_only_full_fidelity_fails():
    run = on_meshes(bowl, lambda p: None if p["x"] < 0.4 else bowl(p), 14)
    assert run.best_value_ < 0.1**2 + 0.007


def test_three_meshes_beat_a_search_in_two_stages():
    """The benchmarks' valley, in four dimensions and on half the budget. Single runs overlap."""
    valley = fidelities.Valley()
    valley.space, valley.budget = fidelities.box([(-1.5, 1.5)] * 4), 10
    ours, staged, alone = (
        np.mean([fidelities.run(runner, valley, seed)[0][-1] for seed in range(2)])
        for runner in (fidelities.all_levels, fidelities.two_stages, fidelities.product)
    )
    assert ours < min(staged, alone)


@pytest.mark.parametrize("outputs", [lambda p: {"load": 0.85 - p["x"]}, lambda p: {}])
def test_a_constraint_that_the_cheap_level_understates_or_lacks(outputs):
    run = on_meshes(
        lambda p: (bowl(p), outputs(p)),
        lambda p: (bowl(p), {"load": 1 - p["x"]}),
        12,
        constraints=[Constraint("load", high=0.4)],
    )
    assert run.best_value_ == pytest.approx(0.3**2, abs=0.01)


def test_the_first_feasible_promotion_is_a_good_point_and_not_the_safest():
    """The centre breaks the limit. The optimum is 1.2, and the safest corner has the value 2."""

    def design(error):
        return lambda p: (p["x"] + p["y"], {"sag": error / (0.1 + p["x"] * p["y"])})

    limit = Constraint("sag", high=1 / 0.46)
    history = on_meshes(design(1.3), design(1), 7, constraints=[limit]).history_
    assert history.query("feasible")["value"].iloc[0] < 1.5
    assert history.query("origin == 'promoted'")["feasible"].mean() > 0.5


def test_levels_in_the_wrong_order_are_refused():
    for levels, cost in (["fine", "coarse"], [10, 1]), ((0.01, 0.1), lambda size: size**-2):
        with pytest.raises(ValueError, match="costs the least"):
            Fidelity(levels, cost)


@pytest.mark.parametrize("is_related", [True, False])
def test_an_earlier_runs_cheap_results_count_if_its_pairs_bear_them_out(is_related):
    """Five results at full fidelity cannot show these waves, and sixty coarse ones can."""

    def waves(p):
        return np.sin(7 * p["x"]) + np.cos(6 * p["y"])

    rng = np.random.default_rng(0)
    points, others = (pd.DataFrame(rng.random((60, 2)), columns=list(SQUARE)) for _ in range(2))
    coarse = 0.7 * waves(points) + 0.2 * points["x"] if is_related else rng.normal(9, 1, 60)
    table = pd.concat([points.assign(mesh="coarse"), points[:5].assign(mesh="fine")])
    old = EGOOptimizer(MESHES).fit(table, np.r_[coarse, waves(points[:5])])

    def predictions(source):
        run = EGOOptimizer(SQUARE, related=[source], random_state=0)
        return run.fit(others[:6], waves(others[:6])).predict(others)

    from_all, from_fine = predictions(old), predictions(old.history_.query("mesh == 'fine'"))
    if is_related:
        assert np.std(from_all - waves(others)) < 0.5 * np.std(from_fine - waves(others))
    else:
        assert from_all == pytest.approx(from_fine)


def test_a_batch_promotes_no_two_points_side_by_side():
    optimizer = EGOOptimizer(MESHES, random_state=0)
    for _ in range(5):
        points = optimizer.ask(8)
        for point in points:
            optimizer.tell(point, bowl(point) + 0.02 * (point["mesh"] == "coarse"))
        promoted = optimizer.history_.tail(8).query("origin == 'promoted'")
        assert pdist(promoted[["x", "y"]]).min(initial=1) > 0.01
    assert optimizer.best_value_ < 1e-3


def test_a_level_and_a_parameter_can_be_held():
    optimizer = EGOOptimizer(MESHES, random_state=0)
    for held in [{"mesh": "coarse"}] * 12 + [{"mesh": "fine"}]:
        point = optimizer.ask(fixed=held)
        assert point | held == point
        optimizer.tell(point, bowl(point))
    assert optimizer.best_value_ < 1e-3
    for _ in range(12):
        point = optimizer.ask(fixed={"y": 0.1})
        optimizer.tell(point, bowl(point))
    there = optimizer.history_.query("feasible and y == 0.1")
    assert there["value"].min() == pytest.approx(0.5**2, abs=0.005)


def test_a_finite_space_is_used_up_at_full_fidelity():
    space = {"n": (1, 5), "mesh": Fidelity(["coarse", "middle", "fine"], [0.01, 0.1, 1])}
    run = on_meshes(lambda p: p["n"], lambda p: p["n"], 100, space)
    assert sorted(run.history_.query("feasible")["n"]) == [1, 2, 3, 4, 5]


def test_the_last_tenth_of_the_calls_is_at_full_fidelity():
    space = SQUARE | {"n": Fidelity((1, 1000), float)}
    run = minimize(lambda p: bowl(p) + p["x"] / p["n"], space, 30, random_state=0)
    assert list(run.history_["n"][-3:]) == [1000] * 3
    assert run.best_value_ < 1e-3
    assert run.estimator_.n_features_in_ >= 2


def test_any_sampler_can_search_the_cheap_level():
    class HillClimber(Sampler):
        def propose(self, seen, domain, rng):
            best = seen.unit[seen.ranking()[0]]
            while True:
                yield best + rng.normal(0, 0.1, len(best)), "step"

    class HillOptimizer(BaseOptimizer):
        uses_cheap_levels = True

        def make_sampler(self, problem, seed):
            return HillClimber()

    history = on_meshes(lambda p: bowl(p) + 0.01, bowl, 8, optimizer=HillOptimizer).history_
    assert len(history.query("origin == 'step' and mesh == 'coarse'")) > 10
    assert history.query("origin == 'promoted'")["value"].min() < 0.005


@given(st.floats(0.2, 5), st.floats(-100, 100), st.integers(0, 99))
def test_a_scale_and_a_tilt_are_learned_from_a_few_pairs(scale, offset, seed):
    rng = np.random.default_rng(seed)
    points, cheap = rng.random((30, 2)), rng.normal(size=30)
    dear = offset + scale * (cheap + points @ [1, -0.5])
    model = Discrepancy(points[:8], cheap[:8], dear[:8])
    assert model.posterior(np.c_[points, cheap]).mean == pytest.approx(dear, abs=0.05 * scale)
    assert model.log_odds > np.log(100)


def test_samples_are_a_resource():
    X, y = load_digits(n_class=4, return_X_y=True)
    search = EGOSearchCV(SVC(), WIDE, resource="n_samples", n_iter=25, cv=2, random_state=0)
    sizes = search.fit(X, y).cv_results_["n_resources"]
    assert sizes.min() < len(y) / 4
    assert sizes[search.best_index_] == len(y)
    assert set(search.best_params_) == set(WIDE)
    assert search.best_score_ == pytest.approx(
        cross_val_score(SVC(**search.best_params_), X, y, cv=2).mean()
    )


def test_a_parameter_is_a_resource():
    options = {"resource": "n_estimators", "max_resources": 12, "n_iter": 8, "cv": 2}
    search = EGOSearchCV(ExtraTreesClassifier(), {"max_features": (0.1, 1.0)}, **options).fit(X, Y)
    assert search.cv_results_["n_resources"].min() < search.best_estimator_.n_estimators == 12


def test_a_seed_fixes_a_search_with_a_resource_however_long_the_fits_take():
    class Slow(SVC):
        def fit(self, X, y):
            time.sleep(0.02 * is_slow(len(X)))
            return super().fit(X, y)

    found = []
    for is_slow in (lambda n: n > 70, lambda n: n < 70):  # noqa: B007
        options = {"resource": "n_samples", "min_resources": 20, "cv": 2, "random_state": 0}
        results = EGOSearchCV(Slow(), WIDE, n_iter=14, **options).fit(X, Y).cv_results_
        found.append((results["params"], list(results["n_resources"])))
    assert found[0] == found[1]
