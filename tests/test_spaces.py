import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.svm import SVC

from sk_egonn import Categorical, EGOOptimizer, Integer, Ordinal, Real, SpaceExhausted, minimize

from .helpers import SQUARE, coordinates, drive

ODD_CATEGORIES = [(1, 2), None, True, [3], {"a": 1}, SVC(C=2), 1, 1.0, "1"]


def initial(space, n, **options):
    return EGOOptimizer(
        space, n_initial_points=n, random_state=0, **{"initial_design": "halton"} | options
    ).ask(n)


@pytest.mark.parametrize(
    ("spec", "plain_type", "low", "median", "high"),
    [
        ((1, 9), int, 1, 5, 9),
        ((1, 9.0), float, 1, 5, 9),
        ((1e-4, 1.0, "log-uniform"), float, 1e-4, 1e-2, 1),
        (Real(1e-4, 1, prior="log-uniform"), float, 1e-4, 1e-2, 1),
        (Integer(10, 1000, prior="log-uniform"), int, 10, 100, 1000),
        (stats.uniform(2, 4), float, 2, 4, 6),
        (stats.loguniform(1, 100), float, 1, 10, 100),
        (stats.randint(1, 10), int, 1, 5, 9),
        ([2, 4, 8], int, 2, 4, 8),
        (stats.expon(scale=10), float, 0, 10 * np.log(2), 100),
        (stats.norm(5), float, 1, 5, 9),
        (stats.geom(0.1), int, 1, 44, 99),
        (Ordinal(range(0, 50_001, 10)), int, 0, 25_000, 50_000),
    ],
)
def test_dimensions_give_plain_values_with_their_prior(spec, plain_type, low, median, high):
    values = [point["a"] for point in initial({"a": spec, "other": (0.0, 1.0)}, 128)]
    assert {type(value) for value in values} == {plain_type}
    assert low <= min(values) < max(values) <= high
    assert np.median(values) == pytest.approx(median, rel=0.15)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"a": [1, 5]}, r"\(1, 5\).*Categorical\(\[1, 5\]\)"),
        ({"a": (2.0, 1.0)}, "'a'.*lower first"),
        ({"a": (0.0, np.inf)}, "'a'.*finite"),
        ({"a": (0.0, 1.0, "log-uniform")}, "'a'.*above 0"),
        ({"a": (1.0, 2.0, "loguniform")}, "prior of 'a'"),
        ({"a": np.array([0.0, 1.0])}, r"\(0.0, 1.0\).*Categorical"),
        (list(np.array([[0.0, 1.0], [2.0, 3.0]])), r"\(0.0, 1.0\).*Categorical"),
        (np.array([[0, 1], [2, 3]]), r"\(0, 1\).*Categorical"),
        ({"a": (40, 100, 5)}, r"Steps\(40, 100, 5\)"),
        ({"a": (0.0, 1.0, 0.25)}, r"Steps\(0.0, 1.0, 0.25\)"),
        ({"a": Categorical(range(1001))}, "1 to 1000,"),
        ({"a": 3}, "'a' is 3"),
        ({"a": []}, "'a' has 0 categories"),
        ({"a": range(10**9)}, "1 to 1000"),
        ([(0.0, 1.0)] * 1001, "limit is 1000"),
        ({}, "at least one dimension"),
        ({"value": (0, 1)}, "'value' is taken"),
        ({"status": (0, 1)}, "'status' is taken"),
    ],
)
def test_bad_spaces_are_refused_by_name(space, message):
    with pytest.raises((ValueError, TypeError), match=message):
        EGOOptimizer(space).ask()


def test_plain_halton_is_the_van_der_corput_sequences():
    expected = [[0, 0], [1 / 2, 1 / 3], [1 / 4, 2 / 3], [3 / 4, 1 / 9]]
    assert np.allclose(coordinates(initial(SQUARE, 4, initial_design="plain-halton")), expected)


@pytest.mark.parametrize("design", ["lhs", "sobol"])
def test_stratified_designs_fill_every_stratum(design):
    strata = (coordinates(initial(SQUARE, 16, initial_design=design)) * 16).astype(int)
    assert [sorted(column) for column in strata.T] == [list(range(16))] * 2


def test_a_list_space_gives_list_points():
    point = EGOOptimizer([(0.0, 1.0), (1, 3), ["a", "b"]]).ask()
    assert [type(value) for value in point] == [float, int, str]


def test_a_grid_gives_each_point_once_then_is_exhausted(kind):
    optimizer = kind({"a": (1, 3), "b": (1, 4)}, random_state=0)
    points = drive(optimizer, lambda p: p["a"] * p["b"], 12)
    assert len({tuple(point.values()) for point in points}) == 12
    with pytest.raises(SpaceExhausted):
        optimizer.ask()


def test_minimize_stops_cleanly_on_a_grid():
    run = minimize(sum, [(1, 3), (1, 4)], 30, random_state=0)
    assert (len(run.history_), run.best_params_) == (12, [1, 1])
    assert run.stop_reason_.startswith("exhausted")


def test_tiny_and_far_bounds_and_constants():
    space = {"a": (1e-9, 1e-8), "b": (1e9, 1e9 + 1), "c": ["only"], "d": (2.0, 2.0)}
    run = minimize(
        lambda p: (p["a"] * 1e8 - 0.5) ** 2 + (p["b"] - 1e9 - 0.25) ** 2, space, 30, random_state=0
    )
    assert run.best_value_ < 1e-6
    assert (set(run.history_["c"]), set(run.history_["d"])) == ({"only"}, {2.0})


def test_categories_come_back_as_the_very_objects(kind):
    optimizer = kind({"c": ODD_CATEGORIES}, random_state=0)
    points = drive(optimizer, lambda p: len(repr(p["c"])), len(ODD_CATEGORIES))
    assert {id(p["c"]) for p in points} == set(map(id, ODD_CATEGORIES))
    assert [id(c) for c in optimizer.history_["c"]] == [id(p["c"]) for p in points]


def test_equal_categories_are_found_and_lookalikes_stay_apart():
    optimizer = EGOOptimizer({"c": ODD_CATEGORIES})
    for category in ([3], SVC(C=2), np.float64(1), np.int64(1), np.True_, "1"):
        optimizer.tell({"c": category}, 0)
    assert list(map(type, optimizer.history_["c"])) == [list, SVC, float, int, bool, str]


def test_awkward_names_are_kept(tmp_path):
    space = dict.fromkeys(["wing span", 'it\'s "x"; DROP TABLE points', "épaisseur"], (0.0, 1.0))
    minimize(lambda p: sum(p.values()), space, 8, storage=tmp_path / "run.db")
    assert list(EGOOptimizer(space, storage=tmp_path / "run.db").history_)[:3] == list(space)


def test_subspaces_share_one_budget(kind):
    space = [
        {"model": ["line"], "slope": (-1.0, 1.0)},
        {"model": ["wave"], "slope": (2.0, 3.0), "shape": Categorical(["sin", "saw", None])},
    ]
    optimizer = kind(space, random_state=0)
    points = drive(optimizer, lambda p: abs(p["slope"] - 2.5) + (p.get("shape") != "saw"), 30)
    assert {(p["model"], len(p), p["slope"] > 1) for p in points} == {
        ("line", 2, False),
        ("wave", 3, True),
    }
    assert optimizer.best_params_["shape"] == "saw"
    history = optimizer.history_
    assert kind(space).fit(history, history["value"]).best_params_ == optimizer.best_params_


def test_overlapping_subspaces_give_no_point_twice():
    run = minimize(lambda p: p["a"], [{"a": (1, 4)}, {"a": (3, 6)}], 20, random_state=0)
    assert sorted(run.history_["a"]) == [1, 2, 3, 4, 5, 6]


@given(st.floats(-1e12, 1e12), st.floats(1e-3, 1e12), st.integers(1, 10**12), st.integers(0, 99))
def test_asked_points_are_inside_and_are_recorded_exactly(low, width, top, seed):
    space = {
        "a": (low, low + width),
        "b": (width, 3 * width, "log-uniform"),
        "n": (1, top, "log-uniform"),
    }
    optimizer = EGOOptimizer(space, n_initial_points=4, random_state=seed)
    points = drive(optimizer, lambda p: p["b"], 7)
    assert all(space[name][0] <= p[name] <= space[name][1] for p in points for name in space)
    assert optimizer.history_[list(space)].to_dict("records") == points


def test_categories_that_merely_look_alike_are_all_tried_and_repeats_are_not():
    class Material:
        def __repr__(self):
            return "Material"

    run = minimize(lambda p: 0, {"c": [Material(), Material(), "a", "a"]}, 9)
    assert len(run.history_) == 3


def test_a_shifted_distribution_is_searched_as_scipy_defines_it():
    prior = stats.loguniform(1, 10, loc=100)
    assert stats.kstest([p["a"] for p in initial({"a": prior}, 256)], prior.cdf).statistic < 0.02


@pytest.mark.parametrize(
    "levels", [Ordinal(f"grade {i}" for i in range(200)), [i * 37 % 200 for i in range(200)]]
)
def test_levels_are_searched_along_their_order(levels):
    run = minimize(
        lambda p: (int(str(p["a"]).split()[-1]) - 141) ** 2, {"a": levels}, 14, random_state=0
    )
    assert run.best_value_ == 0
