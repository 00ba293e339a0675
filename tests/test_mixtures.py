import itertools
import math
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats

import sk_egonn as sk
from sk_egonn import Constraint, EGOOptimizer, Mixture, SpaceExhausted

from .helpers import coordinates, drive

ABC = Mixture(dict.fromkeys("abc", (0, 1)))
PAINT = Mixture({"resin": (40, 90), "filler": (0, 40), "solvent": (0, 30), "dye": (0, 2)}, 100)


def miss(point):
    return (point["a"] - 0.6) ** 2 + (point["b"] - 0.4) ** 2


def check_recipes(mixture, points):
    amounts = pd.DataFrame(points)[list(mixture.bounds)].to_numpy()
    low, high = np.transpose(list(mixture.bounds.values()))
    assert np.all((amounts >= low) & (amounts <= high))
    assert amounts.sum(axis=1) == pytest.approx(mixture.total, rel=1e-11)
    assert np.count_nonzero(amounts, axis=1).max() <= (mixture.max_used or len(low))
    for recipe in amounts.tolist() if mixture.step else ():
        written = [Decimal(str(amount)) for amount in recipe]
        assert sum(written) == Decimal(str(mixture.total))
        assert not any(amount % Decimal(str(mixture.step)) for amount in written)


def design(space, count, **options):
    return EGOOptimizer(space, n_initial_points=count, random_state=0, **options).ask(count)


@st.composite
def twentieths(draw):
    """Bounds in whole steps, a total and `max_used`, and all the recipes that they allow."""
    pair = st.tuples(st.sampled_from([0, 0, 0, 1, 2]), st.integers(0, 5))
    bounds = [(low, low + span) for low, span in draw(st.lists(pair, min_size=2, max_size=5))]
    total, max_used = draw(st.integers(2, 7)), draw(st.none() | st.integers(1, 4))
    recipes = {
        recipe
        for recipe in itertools.product(*(range(low, high + 1) for low, high in bounds))
        if sum(recipe) == total and np.count_nonzero(recipe) <= (max_used or 5)
    }
    named = {f"x{i}": (low / 20, high / 20) for i, (low, high) in enumerate(bounds)}
    return named, total / 20, max_used, recipes


@given(twentieths())
def test_a_mixture_in_steps_gives_each_recipe_once_or_is_refused(case):
    bounds, total, max_used, recipes = case
    if not recipes:
        with pytest.raises(ValueError, match=r"'x\d' \("):
            Mixture(bounds, total, 0.05, max_used)
        return
    assume(len(recipes) < 40)
    optimizer = EGOOptimizer(mixture := Mixture(bounds, total, 0.05, max_used), random_state=0)
    points = optimizer.ask(len(recipes))
    check_recipes(mixture, points)
    assert set(map(tuple, np.rint(20 * coordinates(points)).tolist())) == recipes
    with pytest.raises(SpaceExhausted):
        optimizer.ask()
    (simplex,) = optimizer.study_.problem.space.mixtures
    assert sorted(map(tuple, np.rint(20 * simplex.listed(99)).tolist())) == sorted(recipes)


@given(twentieths(), st.sampled_from([1e-6, 1, 700]), st.integers(0, 99))
def test_any_row_snaps_to_a_recipe_which_then_stays(case, scale, seed):
    bounds, total, max_used, recipes = case
    assume(recipes)
    bounds = {name: (low * scale, high * scale) for name, (low, high) in bounds.items()}
    mixture = Mixture(bounds, total * scale, max_used=max_used)
    space = EGOOptimizer(mixture).study_.problem.space
    rows = np.random.default_rng(seed).uniform(-0.5, 1.5, (50, len(bounds))).clip(0, 1)
    for unit in (space.snap(rows), space.evenly(rows)):
        check_recipes(mixture, [space.point(codes) for codes in space.codes(unit)])
        assert space.snap(unit) == pytest.approx(unit, abs=1e-9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"a": (0.6, 1), "b": (0.5, 1), "c": (0, 1)},), r"'a' \(0.6 to 1\), 'b' .* add up to 1.1"),
        (({"a": (0, 60), "b": (0, 30)}, 100), r"'a' .* 'b' .* add up to 90, .* total 100"),
        ((dict.fromkeys("abc", (0, 0.4)), 1, None, 2), "0.8 with max_used=2"),
        ((dict.fromkeys("abc", (0.1, 1)), 1, None, 2), "3 ingredients cannot be 0"),
        ((dict.fromkeys("ab", (0, 1)), 1, 0.3), "Steps of 0.3 cannot add up to the total 1"),
        (({"a": (0.11, 0.19), "b": (0, 1)}, 1, 0.1), r"No multiple .* 'a' \(0.11 to 0.19\)"),
        (({"a": (1, 0), "b": (0, 1)},), r"'a' is \(1, 0\)"),
        (({"a": (-1, 1), "b": (0, 1)},), "0 <= low"),
        (({"a": 0.5, "b": (0, 1)},), "'a' is 0.5"),
        ((["a", "b"],), "a dict of"),
        ((dict.fromkeys("ab", (0, 1)), 0), "total of a Mixture is 0"),
        ((dict.fromkeys("ab", (0, 1)), 1, 0), "step of a Mixture is 0"),
        ((dict.fromkeys("ab", (0, 1)), 1, None, 1.5), "max_used is 1.5"),
    ],
)
def test_a_mixture_without_a_recipe_is_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        Mixture(*arguments)


def test_points_hold_the_ingredients_of_each_mixture():
    points = design({"base": ABC, "hours": (1, 9), "top": PAINT}, 8)
    assert list(points[0]) == [*"abc", "hours", *PAINT.bounds]
    check_recipes(ABC, points)
    check_recipes(PAINT, points)
    listed = EGOOptimizer([ABC, (2.0, 3.0)])
    assert listed.ask() == pytest.approx([1 / 3, 1 / 3, 1 / 3, 2.5])
    assert list(listed.history_)[:4] == ["a", "b", "c", "x3"]
    with pytest.raises(ValueError, match="'a' shares its name"):
        EGOOptimizer({"base": ABC, "a": (0, 1)}).ask()


@pytest.mark.parametrize("plan", ["centred", "sobol"])
def test_a_design_is_as_even_as_rejection_would_make_it(plan):
    low, high = np.transpose(list(PAINT.bounds.values()))
    others = np.random.default_rng(0).uniform(low[1:], high[1:], (20_000, 3))
    even = np.c_[100 - others.sum(axis=1), others]
    even = even[(even[:, 0] >= 40) & (even[:, 0] <= 90)]
    asked = coordinates(design(PAINT, 128, initial_design=plan))
    assert stats.ks_2samp(asked, even).statistic.max() < 0.08
    shares = coordinates(design(Mixture(dict.fromkeys("abcdefgh", (0, 1))), 128))
    assert stats.kstest(shares, stats.beta(1, 7).cdf).statistic.max() < 0.11


def test_a_design_under_max_used_tries_small_ingredients_too():
    bounds = {"water": (80, 100)} | {f"additive {i}": (0, 4.0**-i * 10) for i in range(5)}
    used = coordinates(design(Mixture(bounds, 100, max_used=3), 40)) > 0
    assert used.mean(axis=0)[1:] == pytest.approx(0.4, abs=0.15)


@pytest.mark.parametrize(
    ("loss", "best"),
    [(lambda p: miss(p) + p["c"] / 5, [0.6, 0.4, 0]), (lambda p: 2 * p["a"] + p["b"], [0, 0, 1])],
)
def test_faces_and_corners_are_reached(loss, best):
    run = sk.minimize(loss, ABC, 16, random_state=0)
    assert list(run.best_params_.values()) == pytest.approx(best, abs=0.02)
    assert np.count_nonzero(list(run.best_params_.values())) == np.count_nonzero(best)


def test_few_of_many_ingredients_are_chosen(kind):
    mixture = Mixture({f"x{i}": (0, 60) for i in range(20)}, 100, step=0.5, max_used=4)
    optimizer = kind({"recipe": mixture, "oven": sk.Steps(0.5, 1.5, 0.25)}, random_state=0)
    points = drive(optimizer, lambda p: -p["x3"] - p["x11"] - p["oven"], 32)
    check_recipes(mixture, points)
    assert {point["oven"] for point in points} <= {0.5, 0.75, 1, 1.25, 1.5}
    assert optimizer.history_["origin"].iloc[-1] not in ("initial", "spread")
    if kind is EGOOptimizer:
        assert optimizer.best_value_ == -101.5


def test_a_recipe_that_was_weighed_a_little_off_can_be_the_best():
    optimizer = EGOOptimizer(Mixture(ABC.bounds, step=0.1, max_used=2), random_state=0)
    drive(optimizer, miss, 6)
    weighed = {"a": 0.613, "b": 0.402, "c": 0}
    optimizer.tell(weighed, -0.01)
    assert optimizer.best_params_ == optimizer.recommend() == weighed
    optimizer.enqueue(weighed)
    assert optimizer.ask() == weighed
    optimizer.tell({"a": 0, "b": 0, "c": 1.004}, 0.5)
    assert optimizer.history_.iloc[-1][["c", "feasible"]].tolist() == [1.004, True]
    with pytest.raises(ValueError, match=r"add up to 1\.3, but the total of 'mixture' is 1"):
        optimizer.tell({"a": 0.9, "b": 0.4, "c": 0}, -9)
    with pytest.raises(ValueError, match="max_used is 2"):
        optimizer.tell({"a": 0.2, "b": 0.4, "c": 0.4}, -9)
    table = pd.DataFrame({"a": [0.9], "b": [0.4], "c": [0], "value": [-9]})
    with pytest.raises(ValueError, match=r"row 0: the ingredients .* add up to 1\.3"):
        optimizer.partial_fit(table, table)
    optimizer.partial_fit(table, table, outside="learn")
    assert optimizer.history_.iloc[-1][["a", "feasible"]].tolist() == [0.9, False]
    assert optimizer.best_params_ == weighed


def test_an_amount_that_was_weighed_just_past_its_bound_counts(tmp_path):
    bounds = {"resin": (60, 80), "chalk": (0, 40), "wax": (0, 2), "dye": (1, 1), "lead": (0, 0)}
    optimizer = EGOOptimizer(Mixture(bounds, 100), random_state=0)
    optimizer.ask(fixed={"resin": 60, "wax": 2})
    optimizer.write_sheet(path := tmp_path / "sheet.csv")
    weighed = {"resin": 59.8, "chalk": 37.1, "wax": 2.01, "dye": 0.98, "lead": 0}
    pd.read_csv(path).assign(**weighed, value=1).to_csv(path, index=False)
    optimizer.read_sheet(path)
    assert optimizer.best_params_ == weighed
    optimizer.enqueue(weighed)
    assert optimizer.ask() == weighed | {"resin": 60, "wax": 2, "dye": 1}
    for name, amount in {"resin": 58.9, "wax": 2.2, "dye": 1.1, "lead": 0.01}.items():
        with pytest.raises(ValueError, match=f"'{name}' is {amount}, but must be"):
            optimizer.tell(weighed | {name: amount}, 0)
    with pytest.raises(ValueError, match=r"'mixture' is a mixture; name one of \['resin'"):
        optimizer.ask(fixed={"mixture": 1})


def test_an_ingredient_can_be_fixed(kind):
    mixture = Mixture(dict.fromkeys("abcde", (0, 0.8)), step=0.05, max_used=3)
    optimizer = kind(mixture, n_initial_points=6, random_state=0)
    drive(optimizer, miss, 6)
    points = optimizer.ask(3, fixed={"e": 0.15, "a": 0})
    check_recipes(mixture, points)
    assert {(point["e"], point["a"]) for point in points} == {(0.15, 0)}
    for fixed, message in [
        ({"a": 0.7, "b": 0.5}, r"'a' \(0.7\), 'b' \(0.5\) add up to 1.2"),
        ({"a": 0.12}, r"No multiple of the step 0.05 lies within 'a' \(0.12\)"),
        (dict.fromkeys("abc", 0.1), "add up to 0.3 in steps of 0.05 with max_used=3"),
    ]:
        with pytest.raises(ValueError, match=message):
            optimizer.ask(fixed=fixed)


@pytest.mark.parametrize("limit", [{"high": 0.3}, {"equals": 0.3}])
def test_cheap_constraints_hold_beside_the_total(limit):
    mixture = Mixture(dict.fromkeys("abcd", (0, 1)))
    cost = Constraint("cost", func=lambda p: p["a"] + 0.25 * p["b"] + 0.1 * p["d"], **limit)
    run = sk.minimize(miss, mixture, 18, constraints=[cost], random_state=0)
    check_recipes(mixture, run.history_)
    assert run.history_["feasible"].all()
    # The distance from (0.6, 0.4) to the line a + b / 4 = 0.3, squared.
    assert run.best_value_ == pytest.approx(0.4**2 / (1 + 0.25**2), abs=2e-3)


def test_sub_spaces_may_have_mixtures_of_their_own():
    wet = Mixture({"a": (0, 0.5), "b": (0, 1), "water": (0.2, 1)})
    space = [{"kind": ["dry"], "recipe": ABC}, {"kind": ["wet"], "recipe": wet}]
    optimizer = EGOOptimizer(space, random_state=0)
    points = drive(optimizer, miss, 12)
    for name, mixture in [("dry", ABC), ("wet", wet)]:
        check_recipes(mixture, [point for point in points if point["kind"] == name])
    assert optimizer.best_params_["kind"] == "dry"
    assert {p["kind"] for p in optimizer.ask(2, fixed={"a": 0.4, "b": 0.5})} == {"dry"}


@pytest.mark.parametrize(
    "limits", [[], [Constraint("solids", high=75, func=lambda p: p["resin"] + p["filler"])]]
)
def test_the_sheet_shows_short_amounts_with_the_right_sum(limits, tmp_path):
    optimizer = EGOOptimizer(PAINT, constraints=limits, n_initial_points=20, random_state=0)
    asked = optimizer.ask(20)
    optimizer.write_sheet(path := tmp_path / "sheet.csv")
    sheet = pd.read_csv(path, dtype=str)
    amounts = sheet[list(PAINT.bounds)].map(Decimal)
    assert (amounts.sum(axis=1) == 100).all()
    assert max(-x.as_tuple().exponent for x in amounts.to_numpy().ravel()) <= 3
    assert amounts.to_numpy(float) == pytest.approx(coordinates(asked), abs=0.15)
    sheet.assign(value=range(20), resin=amounts["resin"] - Decimal("0.4")).to_csv(path, index=False)
    optimizer.read_sheet(path)
    assert optimizer.history_["feasible"].sum() == np.sum(amounts["resin"] >= Decimal("40.4"))


def test_a_stored_mixture_is_reopened_and_amended(tmp_path):
    def opened(space):
        return EGOOptimizer(space, storage=tmp_path / "run.db", random_state=0)

    space = {"recipe": ABC, "oven": sk.Steps(60, 120, 5)}
    first, second = opened(space), opened(space)
    drive(first, miss, 6)
    assert pickle.loads(pickle.dumps(first)).history_.equals(second.history_)
    with pytest.raises(ValueError, match="records another run: space a"):
        opened(space | {"recipe": Mixture(ABC.bounds, step=0.1)}).ask()
    wider = Mixture(dict.fromkeys("abcd", (0, 0.7)), step=0.05, max_used=3)
    first.amend({"recipe": wider, "oven": sk.Steps(71, 121, 10)}, fill={"d": 0})
    history = first.history_
    assert list(history["feasible"]) == list(
        history.eval("a <= 0.71 & b <= 0.71 & c <= 0.71 & oven >= 70")
    )
    points = second.ask(3)  # it has only the stored description of the new space
    check_recipes(wider, points)
    assert all(type(point["oven"]) is int and point["oven"] % 10 == 1 for point in points)


@pytest.fixture(scope="module")
def linear():
    """The loss is the filler. The dye is too scarce to dilute it."""
    run = EGOOptimizer({"paint": PAINT, "hours": (1.0, 9.0)}, n_initial_points=24, random_state=0)
    drive(run, lambda p: p["filler"] + p["hours"] / 100, 24)
    run.tell({"resin": 72, "filler": 0, "solvent": 26, "dye": 2, "hours": 1.0}, 0.01)
    return run


def test_importance_is_what_changes_as_the_others_follow(linear):
    shares = linear.importances_
    assert shares.index[0] == "filler"
    assert shares["filler"] == pytest.approx(1, abs=0.1)
    assert max(shares["dye"], shares["hours"]) < 0.01
    assert "filler is at its lower bound" not in linear.summary()


def test_the_summary_names_a_bound_that_could_be_widened():
    run = sk.minimize(lambda p: -p["solvent"], PAINT, 14, random_state=0)
    assert [line.split()[0] for line in run.summary().splitlines() if "bound" in line] == [
        "solvent"
    ]


def test_an_effect_is_drawn_with_the_others_in_proportion():
    run = EGOOptimizer(ABC, n_initial_points=20, random_state=0)
    drive(run, lambda p: (p["a"] - 0.2) ** 2 + (p["b"] - 0.6) ** 2, 20)
    run.tell({"a": 0.2, "b": 0.6, "c": 0.2}, 0)
    c, mean = sk.plot_surrogate(run, "c", ax=Figure().subplots()).lines[0].get_data()
    assert (c[0], c[-1]) == (0, 1)
    assert mean == pytest.approx(0.625 * (c - 0.2) ** 2, abs=0.03)


def test_three_ingredients_are_drawn_as_a_triangle(linear):
    ax = sk.plot_surrogate(linear, ["resin", "filler", "solvent"], ax=Figure().subplots())
    mesh = ax.collections[0]
    heights = np.array([path.vertices[:3].mean(axis=0) for path in mesh.get_paths()])
    solvent = 58 * heights[:, 1] / math.sin(math.pi / 3)  # 100, less the dye and the least resin
    filler = 58 * heights[:, 0] - solvent / 2
    shown = ~np.isnan(mesh.get_array().filled(np.nan))
    assert mesh.get_array()[shown].data == pytest.approx(filler[shown], abs=1.5)
    assert (solvent[shown].max(), filler[shown].max()) == pytest.approx((30, 40), abs=1)
    for params in (None, "paint"):
        texts = sk.plot_surrogate(linear, params, ax=Figure().subplots()).texts
        assert {"resin", "solvent", "dye"} <= {text.get_text() for text in texts}
    with pytest.raises(ValueError, match="three ingredients of one mixture"):
        sk.plot_surrogate(linear, ["resin", "filler", "hours"], ax=Figure().subplots())
