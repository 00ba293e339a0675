import io
import random
import warnings

import numpy as np
import pandas as pd
import pytest
import threadpoolctl
import torch
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.tree import DecisionTreeRegressor

from sk_egonn import EGONNRegressor, EGOOptimizer, NNRegressor

from .helpers import SQUARE, bowl, coordinates, drive, in_fresh_process

MIXED = {"x": (0.0, 1.0), "n": (1, 5), "alloy": ["2024", "7075"]}
GOOD = {"x": 0.5, "n": 2, "alloy": "2024"}


@pytest.mark.filterwarnings("error")
def test_a_constant_objective_repeats_no_point(kind):
    assert pdist(coordinates(drive(kind(SQUARE, random_state=0), lambda p: 7.0, 30))).min() > 0.01


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-12, 0), (1e12, 0), (1, 1e9), (1e300, 0)])
def test_the_units_of_the_objective_do_not_matter(scale, shift):
    optimizer = EGOOptimizer(SQUARE, random_state=0)
    drive(optimizer, lambda p: scale * bowl(p) + shift, 30)
    assert bowl(optimizer.best_params_) < 1e-6


def test_maximising_mirrors_minimising(kind):
    low, high = kind(SQUARE, random_state=0), kind(SQUARE, direction="maximize", random_state=0)
    assert drive(low, bowl, 15) == drive(high, lambda p: -bowl(p), 15)
    assert high.best_value_ == -low.best_value_ == -low.history_["value"].min()


def test_a_point_told_twice_is_kept_twice_and_treated_as_noise():
    optimizer = EGOOptimizer(SQUARE, random_state=0)
    drive(optimizer, bowl, 10)
    point = {"x": 0.8, "y": 0.2}
    for error in (-0.05, 0.05):
        optimizer.tell(point, bowl(point) + error)
    assert list(optimizer.history_["x"]).count(0.8) == 2
    mean, std = optimizer.predict([point], return_std=True)
    assert abs(mean[0] - bowl(point)) < 0.04
    assert std[0] > 0.01
    drive(optimizer, bowl, 18)
    assert optimizer.best_value_ < 1e-3


@pytest.mark.parametrize("told", [0, 8])
def test_pending_points_are_apart_and_settle_in_any_order(told):
    optimizer = EGOOptimizer(SQUARE, random_state=0)
    drive(optimizer, bowl, told)
    points = [optimizer.ask() for _ in range(4)]
    assert pdist(coordinates(points)).min() > 0.003  # local steps may lie close together
    assert list(optimizer.history_["status"][told:]) == ["pending"] * 4
    for i in (2, 0, 3, 1):
        optimizer.tell(points[i], bowl(points[i]))
    assert list(optimizer.history_["value"][told:]) == list(map(bowl, points))


def test_a_batch_larger_than_a_generation_is_distinct(kind):
    optimizer = kind(SQUARE, random_state=0)
    points = drive(optimizer, bowl, 10) + optimizer.ask(15)
    assert len(np.unique(coordinates(points), axis=0)) == 25


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ({"X": 0.5, "n": 2, "alloy": "2024"}, 1, "unknown name 'X'"),
        ({"x": 0.5, "n": 2}, 1, "lacks 'alloy'"),
        ([0.5, 2], 1, "length 2"),
        (GOOD | {"alloy": "tin"}, 1, "'alloy' is 'tin'"),
        (GOOD | {"x": 1.5}, 1, "'x' is 1.5"),
        (GOOD | {"x": "wide"}, 1, "'x' is 'wide'"),
        (GOOD | {"x": np.nan}, 1, "'x' is nan"),
        (GOOD | {"n": 2.5}, 1, "'n' is 2.5"),
        (GOOD, "low", "'low'"),
        (GOOD, [1, 2], r"\[1, 2\]"),
    ],
)
def test_a_refused_tell_names_the_fault_and_changes_nothing(kind, x, y, message):
    optimizer = kind(MIXED, random_state=0)
    asked = optimizer.ask()
    with pytest.raises(ValueError, match=message):
        optimizer.tell(x, y)
    optimizer.tell(asked, np.float32(2))
    assert list(optimizer.history_["value"]) == [2]


@pytest.mark.parametrize("failure", [None, np.nan, np.inf, -np.inf])
def test_a_failure_is_never_best(kind, failure):
    optimizer = kind(SQUARE)
    optimizer.tell(optimizer.ask(), failure)
    assert list(optimizer.history_["status"]) == ["failed"]
    with pytest.raises(ValueError, match="no feasible result"):
        _ = optimizer.best_params_


@pytest.mark.parametrize("digits", ["%.6g", "%.6f", "%.4f", None])
def test_a_point_that_went_through_a_csv_settles_its_row(digits):
    optimizer = EGOOptimizer(MIXED | {"rate": (1e-4, 1 / 3, "log-uniform")}, random_state=0)
    drive(optimizer, lambda p: -p["rate"] + p["x"], 10)  # drives it onto a bound
    text = pd.DataFrame(optimizer.ask(4)).to_csv(index=False, float_format=digits)
    for point in pd.read_csv(io.StringIO(text)).to_dict("records"):
        optimizer.tell(point, 1.0)
    assert list(optimizer.history_["status"]) == ["ok"] * 14


def test_rounding_is_matched_before_bounds_and_never_guessed():
    optimizer = EGOOptimizer({"a": (1e9 + 0.5, 1e9 + 1)}, random_state=0)
    first, _ = optimizer.ask(2)
    with pytest.raises(ValueError, match="more digits"):
        optimizer.tell({"a": 1e9}, 1.0)
    optimizer.tell(first, 1.0)
    optimizer.tell({"a": 1e9 + 0.7512}, 2.0)  # a point of its own
    optimizer.tell({"a": 1e9}, 3.0)
    assert list(optimizer.history_["value"]) == [1, 3, 2]


def test_unpickled_elsewhere_it_asks_the_same_points(kind):
    optimizer = kind(SQUARE)
    drive(optimizer, bowl, 13)
    assert in_fresh_process(optimizer, "drive(subject, bowl, 8)") == drive(optimizer, bowl, 8)


def test_looking_does_not_change_the_run():
    watched = EGOOptimizer(SQUARE, random_state=0)
    for _ in range(5):
        watched.predict(drive(watched, bowl, 3))
        watched.recommend()
    assert drive(watched, bowl, 3) == drive(clone(watched), bowl, 18)[15:]


def test_settings_may_change_in_mid_run_but_its_definition_may_not():
    optimizer = EGOOptimizer(SQUARE, random_state=0)
    drive(optimizer, bowl, 7)
    drive(optimizer.set_params(local_search=False), bowl, 8)
    assert set(optimizer.history_["origin"][7:]) == {"global"}
    with pytest.raises(ValueError, match="direction"):
        optimizer.set_params(direction="maximize")
    assert len(optimizer.history_) == 15


def global_state():
    return (
        random.getstate(),
        str(np.random.get_state()),  # noqa: NPY002
        torch.get_rng_state().tolist(),
        torch.get_num_threads(),
        [pool["num_threads"] for pool in threadpoolctl.threadpool_info()],
        torch.get_default_dtype(),
        torch.is_grad_enabled(),
        list(warnings.filters),
        np.geterr(),
    )


def test_the_callers_state_is_left_alone(kind):
    before = global_state()
    drive(kind(SQUARE), bowl, 14)
    for nn_y in (
        NNRegressor(epochs=5),
        NNRegressor(epochs=2, batch_size=2),
        DecisionTreeRegressor(),
    ):
        drive(EGOOptimizer(SQUARE, EGONNRegressor(nn_y)), bowl, 7)
    assert global_state() == before


def test_the_notebook_display_keeps_users_text_as_text():
    optimizer = EGOOptimizer({"<i>": ["<script>x</script>", "b"]})
    drive(optimizer, lambda p: 1.0, 2)
    page = optimizer._repr_html_()
    assert "2 feasible" in page
    assert "&lt;script&gt;x" in page
    assert "<script>x" not in page
