"""What predict and recommend say about awkward values."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

from sk_egonn import Constraint, EGOOptimizer, minimize, plot_evaluations

from .helpers import SQUARE, bowl, drive

GRID = np.random.default_rng(99).random((200, 2))


def fitted(X, y, **options):
    return EGOOptimizer([(0.0, 1.0)] * X.shape[1], random_state=0, **options).fit(X, y)


@pytest.mark.parametrize("outcomes", [[0, 1], [1, 1000], [5, 5.001]])
def test_every_replicate_counts(kind, outcomes):
    arms = [{"arm": arm} for arm in "abc" for _ in range(20)]
    values = [outcomes[i < wins] for wins in (3, 18, 6) for i in range(20)]
    optimizer = kind({"arm": list("abc")}, direction="maximize", random_state=0).fit(arms, values)
    assert optimizer.recommend() == {"arm": "b"}
    rates = (optimizer.predict(arms[::20]) - outcomes[0]) / np.ptp(outcomes)
    assert rates == pytest.approx([0.15, 0.9, 0.3], abs=0.06)


def test_skewed_replicates_are_judged_by_their_mean():
    risky, steady = [1.0] * 24 + [30.0, 40.0, 50.0] * 2, list(np.linspace(3, 5, 30))
    arms = [{"arm": arm} for arm in "abc" for _ in range(30)]
    optimizer = EGOOptimizer({"arm": list("abc")}).fit(arms, risky + steady + [20.0, 22.0] * 15)
    assert optimizer.recommend() == {"arm": "b"}
    assert optimizer.predict(arms[::30]) == pytest.approx([8.8, 4, 21], abs=1.5)


@pytest.mark.parametrize("seed", range(3))
def test_predictions_stay_of_the_order_of_the_values(seed):
    def plateau(x):
        return 5 + 4 * np.tanh(6 * np.sum((np.array(x) - 0.3) ** 2, axis=-1)) ** 3

    run = minimize(plateau, [(0.0, 1.0)] * 2, 30, random_state=seed)
    mean, std = run.predict(GRID, return_std=True)
    assert 2 < mean.min() < mean.max() < 15
    assert std.max() < 12
    assert np.mean(abs(mean - plateau(GRID)) < 1.96 * std) > 0.6  # few results lie on the plateau


def test_values_that_differ_in_the_last_bit_hide_no_others():
    X = np.linspace(0, 1, 10)[:, None]
    y = [0.5, 0.4, 0.3, 0.2, (0.1 + 0.2) / 5, 0.3 / 5, 0.2, 0.3, 0.4, 0.5]
    assert fitted(X, y).predict(X) == pytest.approx(y, abs=0.04)


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
@pytest.mark.parametrize("top", [1.0, 1e30])
def test_both_sides_of_a_cliff_are_results_and_are_predicted(direction, top):
    def cliff(X):
        return np.where(X[:, 0] > 0.6, top, 1e-5 * (1 + X[:, 1]))

    X, clear = GRID[:40], GRID[abs(GRID[:, 0] - 0.6) > 0.15]
    optimizer = fitted(X, cliff(X), direction=direction)
    assert optimizer.predict(clear) == pytest.approx(cliff(clear), rel=0.02)
    assert set(optimizer.history_["status"]) == {"ok"}
    assert (
        "failed"
        not in plot_evaluations(optimizer, ax=Figure().subplots()).get_legend_handles_labels()[1]
    )


def test_a_bound_inside_a_constraints_cliff_is_heeded():
    def simulate(p):
        return bowl(p), {"g": 1.0 if p["x"] < 0.5 else 1e-5 * p["y"]}

    run = minimize(simulate, SQUARE, 40, constraints=[Constraint("g", high=0.5)], random_state=0)
    assert run.best_value_ < 0.06


@pytest.mark.parametrize(("direction", "factor"), [("maximize", 10), ("minimize", 0.1)])
@pytest.mark.parametrize(("seed", "d"), [(0, 2), (1, 2), (2, 2), (3, 5)])
def test_an_outlier_is_neither_recommended_nor_crowded_round(seed, d, direction, factor):
    rng = np.random.default_rng(seed)
    X, y = rng.random((40, d)), rng.normal(70, 2, 40)
    y[7] *= factor
    optimizer = fitted(X, y, direction=direction)
    assert optimizer.recommend() != list(X[7])
    assert optimizer.predict(X) == pytest.approx(70, abs=6)
    asked = np.array(drive(optimizer, lambda x: rng.normal(70, 2), 10))
    assert np.sum(np.linalg.norm(asked - X[7], axis=1) < 0.05) <= 2


@pytest.mark.parametrize("ripple", [0, 0.2])
def test_a_true_sharp_optimum_is_found_and_recommended(ripple):
    def needle(x):
        x = np.array(x)
        return x[0] + ripple * np.sin(99 * x[1]) - 30 * np.exp(-np.sum((x - 0.7) ** 2) / 4e-4)

    X = np.r_[GRID[:30], [[0.71, 0.69]]]
    optimizer = fitted(X, list(map(needle, X)))
    assert ripple or optimizer.recommend() == [0.71, 0.69]
    drive(optimizer, needle, 40)
    assert needle(optimizer.recommend()) < -27


@pytest.mark.parametrize("seed", range(3))
def test_an_optimum_on_a_bound_is_not_crowded(seed):
    x = minimize(lambda x: (x[0] - 7) ** 2, [(0.0, 5.0)], 20, random_state=seed).history_["x0"]
    assert x.max() == 5
    assert np.sum(x > 5 - 5e-6) <= 3
    assert np.sum(x > 5 - 5e-3) <= 6


@settings(max_examples=8)
@given(st.integers(0, 99), st.floats(-1e3, 1e3), st.sampled_from([1e-6, 3.0, -1.0, -1e6]))
def test_units_direction_and_order_change_the_answers_only_as_they_should(seed, shift, scale):
    rng = np.random.default_rng(seed)
    X, order = rng.random((20, 2)), rng.permutation(20)
    y = np.exp(3 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.3, 20)
    plain = fitted(X, y)
    other = fitted(
        X[order], scale * (y[order] + shift), direction="minimize" if scale > 0 else "maximize"
    )
    (mean, std), (their_mean, their_std) = (
        o.predict(GRID, return_std=True) for o in (plain, other)
    )
    assert np.all(abs(their_mean / scale - shift - mean) < 0.1 * std)
    assert their_std / abs(scale) == pytest.approx(std, rel=0.1)
    assert other.recommend() == plain.recommend()


@settings(max_examples=5)
@given(st.integers(0, 99), st.integers(2, 4))
def test_repeating_every_row_keeps_the_predictions_there(seed, times):
    X = np.random.default_rng(seed).random((15, 2))
    y = np.exp(3 * X[:, 0]) + X[:, 1]
    repeated = fitted(np.tile(X, (times, 1)), np.tile(y, times))
    assert repeated.predict(X) == pytest.approx(y, abs=0.05)
    assert repeated.recommend() == list(X[y.argmin()])
    (mean, std), (once, spread) = (
        o.predict(GRID, return_std=True) for o in (repeated, fitted(X, y))
    )
    assert np.mean(abs(mean - once) < 2 * spread) > 0.8
    assert 0.5 < np.median(std / spread) < 2
