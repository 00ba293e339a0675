"""Searching and answering through models of the outputs."""

import pickle
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import optimize, stats

import sk_egonn as sk

from .benchmarks.field import matching

TIMES = np.linspace(0, 5, 40)
SPACE = {"size": (0.5, 4.0), "rate": (0.1, 3.0), "ripple": (0.0, 1.0)}
TRUE_PARAMS = {"size": 2.4, "rate": 0.7, "ripple": 0.3}


def decay(p):
    return p["size"] * np.exp(-p["rate"] * TIMES) + p["ripple"] * np.sin(2 * TIMES)


def miss(p):
    return np.sqrt(np.mean((decay(p) - decay(TRUE_PARAMS)) ** 2))


def calibrate(func, n_calls, target=None, space=SPACE, **options):
    direction = {"y": target or sk.Target(decay(TRUE_PARAMS))}
    return sk.minimize(func, space, n_calls, direction=direction, random_state=0, **options)


@pytest.mark.parametrize("unit", [1, 1e-150, 1e150])
def test_an_exact_match_is_found_to_many_digits_in_any_units(unit):
    run = calibrate(lambda p: unit * decay(p), 18, sk.Target(unit * decay(TRUE_PARAMS)))
    assert run.best_params_ == pytest.approx(TRUE_PARAMS, abs=1e-5)


def test_wild_curves_and_crashes_do_not_hide_the_match():
    def unstable(p):
        return None if p["ripple"] > 0.7 else decay(p) * (np.exp(9 * TIMES) if p["rate"] > 2 else 1)

    run = calibrate(unstable, 24)
    assert run.history_["y_miss"].max() > 1e9
    assert run.best_value_ < 1e-3


def test_a_local_minimum_is_left_by_restarts():
    """Without restarts, this seed's match of an epidemic stays 14% worse than the best."""
    problem = matching.influenza()
    regrets, _ = matching.run(matching.product, replace(problem, budget=36), seed=101)
    assert min(regrets[:16]) > 0.05
    assert min(regrets) < 0.002


def test_a_converged_match_is_not_evaluated_over_and_over():
    measured = decay(TRUE_PARAMS) + np.random.default_rng(2).normal(0, 0.03, 40)
    misses = calibrate(decay, 28, sk.Target(measured)).history_["y_miss"]
    assert np.sum(misses < 1.0001 * misses.min()) < 7


def test_whole_numbers_and_categories_are_matched():
    tenths = calibrate(
        lambda p: decay(p | {"size": p["size"] / 10}), 16, space=SPACE | {"size": (5, 40)}
    )
    assert tenths.best_params_ == pytest.approx(TRUE_PARAMS | {"size": 24}, abs=1e-3)
    choices = {name: sk.Categorical([0.1, 1.0, value]) for name, value in TRUE_PARAMS.items()}
    assert calibrate(decay, 12, space=choices).best_params_ == TRUE_PARAMS


def test_noise_in_a_curve_is_averaged_away():
    rng = np.random.default_rng(0)
    run = calibrate(lambda p: decay(p) + rng.normal(0, 0.1, 40), 20)
    assert miss(run.recommend()) < 0.04
    assert run.predict([run.recommend()])[0] < 0.06 < run.best_value_


def test_a_band_is_entered():
    run = calibrate(decay, 16, sk.Target((decay(TRUE_PARAMS) - 0.02, decay(TRUE_PARAMS) + 0.02)))
    assert run.best_value_ == 0
    assert not re.search("pin|expected to gain", run.summary())
    assert len(sk.plot_match(run, ax=Figure().subplots()).collections) == 1


def test_the_summary_agrees_with_least_squares_on_the_true_model():
    measured = decay(TRUE_PARAMS) + np.random.default_rng(2).normal(0, 0.03, 40)
    space = SPACE | {"gain": (0.5, 2.0), "idle": (0.0, 1.0)}
    run = calibrate(
        lambda p: decay(p | {"size": p["size"] * p["gain"]}), 26, sk.Target(measured), space
    )
    best, covariance = optimize.curve_fit(
        lambda _, *x: decay(dict(zip(SPACE, x, strict=True))), TIMES, measured, [2, 1, 0.5]
    )
    text = run.summary()
    assert f"misses the target by {run.best_value_:.4g}" in text
    assert "do not pin down: size, gain, idle." in text
    for i, name in (1, "rate"), (2, "ripple"):
        low, high = map(float, re.search(rf"{name} \(([\d.]+) to ([\d.]+)\)", text).groups())
        assert (low + high) / 2 == pytest.approx(best[i], abs=0.003)
        assert 0.9 < (high - low) / 2 / (stats.t.ppf(0.95, 37) * covariance[i, i] ** 0.5) < 1.6


def test_any_curve_is_predicted_with_its_spread():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.uniform(*ends, 400) for name, ends in SPACE.items()})
    Y = np.array([decay(p) for p in X.to_dict("records")])
    Y[:, 0] = np.nan
    for n, tolerance in (30, 0.1), (300, 0.02):
        run = sk.EGOOptimizer(SPACE).fit(X[:n], Y[:n, 5], {"y": Y[:n]})
        mean, std = run.predict(X[300:], return_std=True, outcome="y")
        assert np.isnan(mean[:, 0]).all()
        assert np.sqrt(np.nanmean((mean - Y[300:]) ** 2)) < tolerance
        assert np.mean(abs(mean - Y[300:])[:, 1:] < 2 * std[:, 1:]) > 0.8
        assert np.nanmean(std) < 3 * tolerance
    with pytest.raises(ValueError, match="is a curve"):
        sk.plot_predictions(run, outcome="y", ax=Figure().subplots())


def test_an_earlier_run_with_another_target_saves_evaluations():
    earlier = calibrate(decay, 14, sk.Target(decay({"size": 3, "rate": 1.2, "ripple": 0.6})))
    alone, helped = (calibrate(decay, 7, related=related) for related in (None, [earlier]))
    assert helped.best_value_ < alone.best_value_ / 5


def test_a_coarse_mesh_saves_fine_evaluations():
    def meshed(p):
        return decay(p) + (p["mesh"] == "coarse") * (0.2 * np.cos(TIMES) + 0.05 * p["size"])

    space = SPACE | {"mesh": sk.Fidelity(["coarse", "fine"], cost=[1, 20])}
    run = calibrate(meshed, 60, space=space, max_cost=140)
    assert run.best_value_ < calibrate(decay, 7).best_value_ / 5


def test_a_pickled_run_asks_the_same_and_a_batch_is_spread():
    run = calibrate(decay, 6)
    twin = pickle.loads(pickle.dumps(run))
    assert (batch := run.ask(4)) == twin.ask(4)
    assert len(pd.DataFrame(batch).round(2).drop_duplicates()) == 4


def test_a_number_is_hit_under_noise():
    rng = np.random.default_rng(0)
    run = calibrate(lambda p: decay(p)[4] + rng.normal(0, 0.05), 20, sk.Target(2))
    assert decay(run.recommend())[4] == pytest.approx(2, abs=0.05)
    assert re.search(r"It gave y = [12]\.\d+, for a Target\(2.0\)", run.summary())
    dots = sk.plot_match(run, ax=Figure().subplots()).lines[0]
    assert sorted(dots.get_ydata()) == sorted(run.history_["y"])


def acidity(p):
    return 7.5 + 3 * np.tanh(3 * (p["ripple"] - 0.4 * p["rate"]))


def test_a_set_point_is_not_left_for_places_that_are_merely_unknown():
    rng = np.random.default_rng(0)
    run = calibrate(lambda p: acidity(p) + rng.normal(0, 0.1), 18, sk.Target(7))
    assert np.mean(run.history_["y_miss"][10:] < 0.5) > 0.7


def test_under_noise_the_edge_of_a_range_is_not_recommended():
    run = sk.EGOOptimizer({"x": (0.0, 1.0)}, direction={"y": sk.Target((4, 6))})
    places = np.r_[0:0.4:9j, 0.41, 0.5, 0.59, 0.6:1:9j]
    noise = np.random.default_rng(0).normal(0, 0.2, len(places))
    run.fit(places[:, None], 10 * places + noise)
    assert run.recommend() == {"x": 0.5}
    _, std = run.predict([{"x": x} for x in np.r_[0.35:0.45:21j]], return_std=True)
    assert std.max() < 1


@pytest.mark.parametrize(
    "objective",
    [sk.Target(TIMES), sk.Formula(lambda o: np.sqrt(np.mean((o["c"] - TIMES) ** 2, axis=1)))],
)
def test_predictions_go_on_rising_beyond_the_worst_result(objective):
    name = "c" if isinstance(objective, sk.Target) else "error"
    run = sk.EGOOptimizer({"x": (0.0, 10.0)}, direction={name: objective})
    for x in np.linspace(0, 3, 8):
        run.tell({"x": x}, {"c": x * TIMES})
    expected = np.array([3, 5, 8]) * np.sqrt(np.mean(TIMES**2))
    assert run.predict([{"x": 4}, {"x": 6}, {"x": 9}]) == pytest.approx(expected, rel=0.02)


def test_a_ratio_has_no_false_optimum_beyond_the_largest_divisor():
    direction = {"ratio": sk.Formula(lambda o: o["lift"] / o["drag"], "maximize")}
    run = sk.EGOOptimizer({"x": (0.0, 5.0)}, direction=direction)
    for x in np.linspace(0, 4, 9):
        run.tell({"x": x}, {"lift": 1 + x, "drag": np.exp(x)})
    beyond = np.array([4.2, 4.4, 4.6])
    predicted = run.predict([{"x": x} for x in beyond])
    assert predicted == pytest.approx((1 + beyond) / np.exp(beyond), rel=0.03)


def test_with_a_second_objective_the_closest_match_pins_the_parameters_down():
    measured = decay(TRUE_PARAMS) + np.random.default_rng(2).normal(0, 0.03, 40)
    run = calibrate(lambda p: {"y": decay(p), "cost": p["size"]}, 12, sk.Target(measured))
    closest = run.history_["y_miss"].idxmin()
    run.amend(direction={"y": sk.Target(measured), "cost": "minimize"})
    run.tell(cheap := TRUE_PARAMS | {"size": 1.5}, {"y": decay(cheap), "cost": 1.5})
    run.tell(cheap := TRUE_PARAMS | {"size": 0.5}, {"y": decay(cheap), "cost": 0.5})
    text = run.summary()
    assert f"The closest match is trial {closest}," in text
    low, high = map(float, re.search(r"size \(([\d.]+) to ([\d.]+)\)", text).groups())
    assert 2.3 < low < TRUE_PARAMS["size"] < high < 2.5


@pytest.mark.parametrize("kind", [sk.EGOOptimizer, sk.GABOOptimizer, sk.BanditOptimizer])
def test_a_formula_of_a_curve_and_a_number(kind):
    """It is undefined for many draws, and is least at size 0.5 and ripple 0."""
    cost = sk.Formula(lambda o: np.sqrt(o["y"][:, :3].max(axis=1) - 0.49) + o["price"])
    run = kind(SPACE, direction={"cost": cost}, random_state=0)
    run.run(lambda p: {"y": decay(p), "price": p["ripple"]}, 14)
    assert run.best_value_ < (0.11 if kind is not sk.GABOOptimizer else 1.2)
    assert run.predict([TRUE_PARAMS])[0] == pytest.approx(np.sqrt(1.91) + 0.3, abs=0.1)


def test_the_plot_shows_the_best_curve_against_its_target():
    run = calibrate(decay, 6)
    target, best, *others = sk.plot_match(run, x=TIMES, ax=Figure().subplots()).lines
    assert np.array_equal(target.get_xydata(), np.c_[TIMES, decay(TRUE_PARAMS)])
    assert np.array_equal(best.get_ydata(), decay(run.recommend()))
    assert len(others) == 5
    with pytest.raises(ValueError, match="give 40 places"):
        sk.plot_match(run, x=[1, 2])
    with pytest.raises(ValueError, match=r"this run has \['y'\]"):
        sk.plot_match(run, "z")
