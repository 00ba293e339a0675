from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

from sk_egonn import EGOOptimizer, EGOSearchCV, SpaceExhausted, Steps, minimize

from .helpers import drive


@given(
    st.integers(-999, 999),
    st.integers(1, 99),
    st.integers(1, 12),
    st.integers(-9, 4),
    st.booleans(),
)
def test_each_step_is_asked_once_as_it_would_be_typed(start, stride, count, power, overshoots):
    grid = [float(Decimal(start + i * stride).scaleb(power)) for i in range(count + 1)]
    step = float(Decimal(stride).scaleb(power))
    optimizer = EGOOptimizer([Steps(grid[0], grid[-1] + 0.7 * step * overshoots, step)])
    assert sorted(x for (x,) in optimizer.ask(count + 1)) == grid
    with pytest.raises(SpaceExhausted):
        optimizer.ask()


def test_a_result_off_the_grid_counts_and_can_be_the_best(kind):
    optimizer = kind({"oven": Steps(60, 122, 5), "hours": Steps(0, 2, 1 / 3)}, random_state=0)
    points = drive(optimizer, lambda p: abs(p["oven"] - 82) + p["hours"], 8)
    assert all(type(p["oven"]) is int and p["oven"] % 5 == 0 for p in points)
    optimizer.tell({"oven": 82.3, "hours": 0.1}, 0.4)
    optimizer.tell({"oven": 122, "hours": 0}, 40)
    assert optimizer.best_params_ == optimizer.recommend() == {"oven": 82.3, "hours": 0.1}
    assert optimizer.history_["feasible"].all()
    assert optimizer.ask()["oven"] % 5 == 0
    assert optimizer.ask(fixed={"oven": 82.3})["oven"] == 82.3
    with pytest.raises(ValueError, match="'oven' is 123, but must be a number from 60 to 122"):
        optimizer.tell({"oven": 123, "hours": 0}, 41)


def test_a_result_just_past_an_end_step_counts(kind):
    optimizer = kind({"oven": Steps(60, 120, 5), "hours": Steps(0, 100, 50)}, random_state=0)
    optimizer.tell({"oven": 58, "hours": 0}, 2)
    optimizer.tell({"oven": 122, "hours": 104}, 1)
    assert optimizer.best_params_ == {"oven": 122, "hours": 104}
    assert all(60 <= p["oven"] <= 120 for p in drive(optimizer, lambda p: 200 - p["oven"], 8))
    for name, value in [("oven", 57), ("oven", 123), ("hours", 106), ("hours", -1)]:
        with pytest.raises(ValueError, match=f"'{name}' is {value}, but must be"):
            optimizer.tell({"oven": 90, "hours": 50, name: value}, 0)


def test_a_rounding_means_its_step_but_a_neighbour_does_not():
    optimizer = EGOOptimizer({"share": Steps(0, 1, 1 / 3), "grams": Steps(0, 1000, 0.5)})
    optimizer.ask(fixed={"share": 1 / 3, "grams": 80.5})
    optimizer.tell({"share": 0.333, "grams": 80}, 1)
    optimizer.tell({"share": 0.333, "grams": 80.5}, 2)
    assert list(optimizer.history_["value"]) == [2, 1]


def test_the_sheet_takes_the_setting_as_it_was_run(tmp_path):
    optimizer = EGOOptimizer({"oven": Steps(60, 120, 5)})
    assert optimizer.ask() == {"oven": 90}
    optimizer.write_sheet(path := tmp_path / "sheet.csv")
    pd.read_csv(path).assign(oven=92, value=1).to_csv(path, index=False)
    optimizer.read_sheet(path)
    assert optimizer.best_params_ == {"oven": 92}


def test_the_best_of_many_fine_steps_is_found():
    best = [0.314, 0.159, 0.265]
    run = minimize(
        lambda x: sum((a - b) ** 2 for a, b in zip(x, best, strict=True)),
        [Steps(0, 1, 0.001)] * 3,
        25,
        random_state=0,
    )
    assert run.best_params_ == pytest.approx(best, abs=0.01)


def test_a_tuner_starts_on_the_grid():
    space = {"min_samples_split": Steps(3, 21, 3), "ccp_alpha": Steps(0.01, 0.1, 0.03)}
    search = EGOSearchCV(DecisionTreeClassifier(), space, n_iter=2, cv=2)
    first = search.fit(*load_iris(return_X_y=True)).cv_results_["params"][0]
    assert first == {"min_samples_split": 3, "ccp_alpha": 0.01}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((5, 1, 1), "lower bound first"),
        ((1, 5, 0), "a step above 0"),
        ((40, 45, 100), "longer than its range"),
        ((0, 1, 1e-12), "steps; write"),
        ((0, float("inf"), 1), "three finite numbers"),
        (("0", 5, 1), "three finite numbers"),
    ],
)
def test_bad_steps_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Steps(*arguments)
