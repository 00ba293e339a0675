"""Answers that allow for noise, for missing outcomes, and for the winner's having been picked."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.transforms import Bbox
from sklearn.datasets import make_classification
from sklearn.svm import SVC

import sk_egonn as sk

from .helpers import SQUARE, bowl, drive

WAYS = {"yield": "maximize", "cost": "minimize"}
GRID = np.random.default_rng(99).random((200, 2))


def marked(ax):
    (star,) = [dots for dots in ax.collections if dots.get_label() == "recommended"]
    return star.get_offsets()[0].tolist()


def test_one_lucky_reading_does_not_put_a_recipe_in_specification():
    rng = np.random.default_rng(0)
    dose = np.r_[np.linspace(0, 0.85, 15), [1.0] * 5]
    table = pd.DataFrame({"dose": dose, "yield": 50 + 30 * dose + rng.normal(0, 1, 20)})
    table["pH"] = np.r_[
        6.7 + 0.67 * dose[:15] + rng.normal(0, 0.08, 15), 7.45, 7.38, 7.19, 7.41, 7.44
    ]
    limit = sk.Constraint("pH", low=6.8, high=7.2)
    run = sk.EGOOptimizer({"dose": (0.0, 1.0)}, direction="maximize", constraints=[limit])
    run.fit(table, table["yield"])
    assert run.best_params_ == {"dose": 1}
    assert 0.5 < run.recommend()["dose"] < 0.75
    assert list(run.pareto_["dose"]) == [run.recommend()["dose"]]
    text = run.summary()
    assert re.search(r"pH is about 7\.[01].*margin of 0\.\d+ inside.*chance.* is (8|9|10)\d%", text)
    assert re.search("Constraints that bind.*: pH", text)


def test_exact_constraints_are_taken_at_their_word_and_a_slack_one_does_not_bind():
    limits = [sk.Constraint("edge", low=0.5), sk.Constraint("slack", high=5)]
    run = sk.minimize(
        lambda p: (bowl(p), {"edge": p["x"] ** 2 + p["y"] / 2, "slack": p["x"] + p["y"]}),
        SQUARE,
        30,
        constraints=limits,
        random_state=0,
    )
    assert run.recommend() == run.best_params_
    assert "all constraints are met is 100%" in run.summary()
    assert re.search(r"Constraints that bind.*: edge\.", run.summary())


def test_a_front_counts_replicates_by_their_mean():
    rows = [("Q", y, 5) for y in (70, 71, 69, 70)] + [("R", y, 5) for y in (52, 48, 50, 78)]
    table = pd.DataFrame([*rows, ("S", 40, 9), ("S", 42, 9)], columns=["recipe", *WAYS])
    run = sk.EGOOptimizer({"recipe": list("QRS")}, direction=WAYS).fit(table, table[list(WAYS)])
    assert run.recommend() == {"recipe": "Q"}
    assert list(run.pareto_["recipe"]) == ["Q"] * 4
    assert marked(sk.plot_pareto(run)) == [70, 5]
    assert marked(sk.plot_evaluations(run))[1] == 70
    assert "likely to pay" not in run.summary()


@pytest.mark.parametrize(("reach", "pays"), [(1.0, False), (0.3, True)])
def test_going_on_pays_only_while_the_front_is_incomplete(reach, pays):
    X = np.r_[np.c_[np.linspace(0, reach, 25), np.zeros(25)], GRID[:15] * [reach, 1]]
    y = {"yield": X[:, 0] - X[:, 1], "cost": X[:, 0] ** 2}
    assert ("likely to pay" in sk.EGOOptimizer(SQUARE, direction=WAYS).fit(X, y).summary()) == pays


@pytest.mark.parametrize("others", [[5, 12, 8, 3, 10], [5, 12, 8, 3, 10, 7, 9, 4, 11, 6, 8]])
def test_a_lone_good_result_is_called_unconfirmed(others):
    solvents = [f"solvent {i}" for i in range(len(others) + 1)]
    run = sk.EGOOptimizer({"solvent": solvents}, direction="maximize")
    run.fit([[s] for s in solvents], [*others[:3], 91, *others[3:]])
    assert run.recommend() == {"solvent": "solvent 3"}
    assert re.search("measured 91.*unconfirmed", run.summary())
    assert "is about" not in run.summary()


def test_nothing_matters_in_noise():
    """The test of significance errs now and then, so one run in four may pass it."""
    rng = np.random.default_rng(0)
    runs = [sk.minimize(lambda p: rng.normal(), SQUARE, 25, random_state=s) for s in range(4)]
    idle = [run for run in runs if "has learned nothing" in run.summary()]
    assert len(idle) >= 3
    with pytest.warns(UserWarning, match="no better than chance"):
        assert list(idle[0].importances_) == [0, 0]
    assert "chance" in sk.plot_importance(idle[0]).texts[0].get_text()


def assert_only_x_and_y_matter(runs):
    """An idle parameter passes the test of significance by chance about once in fifteen times."""
    shares = pd.DataFrame([run.importances_ for run in runs])
    real, idle = shares[["x", "y"]].min(axis=1), shares.drop(columns=["x", "y"]).max(axis=1)
    assert np.all(real > np.maximum(idle, 0.05))
    assert np.sum(idle > 0.05) <= 1


def test_a_parameter_without_effect_has_no_share():
    def run(seed):
        rng, space = np.random.default_rng(seed), SQUARE | {"idle": (0.0, 1.0), "kind": list("abc")}
        return sk.minimize(lambda p: bowl(p) + rng.normal(0, 0.02), space, 30, random_state=seed)

    assert_only_x_and_y_matter(map(run, range(4)))


def test_predictions_work_beside_a_cliff_and_on_a_plateau():
    def cliff(p):
        return 1e-5 * ((p["x"] - 0.3) ** 2 + p["y"]) if p["x"] < 0.5 else 1 + 1e-9 * p["y"]

    run = sk.minimize(cliff, SQUARE, 20, random_state=0)
    assert run.predict([[0.3, 0.5], [0.9, 0.5]]) == pytest.approx([5e-6, 1], rel=0.2)
    run = sk.minimize(lambda p: max(5, 8 - 8 * p["x"] + np.sin(9 * p["y"])), SQUARE, 20)
    assert run.predict(GRID, return_std=True)[1].max() <= np.ptp(run.history_["value"])


@pytest.mark.parametrize(
    "scaled",
    [
        lambda v: 1e-310 * v,
        lambda v: 1.7e308 * v,
        lambda v: 1.7e308 * (2 * v - 1),
        lambda v: 1.7e308 if v > 0.1 else v,
    ],
)
def test_values_at_the_ends_of_the_floats_work(scaled):
    run = sk.minimize(lambda p: scaled(bowl(p)), SQUARE, 18, random_state=0)
    assert bowl(run.recommend()) < 0.01
    assert np.isfinite(run.predict(GRID, return_std=True)).all()
    assert not re.search(r"\b(nan|inf)\b", run.summary())


@pytest.mark.parametrize("seed", range(3))
def test_the_best_dose_follows_the_days_humidity(seed):
    run = sk.EGOOptimizer({"dose": (0.0, 1.0), "humidity": (0.0, 1.0)}, random_state=seed)
    misses = []
    for humidity in np.random.default_rng(seed).random(20):
        p = run.ask(fixed={"humidity": humidity})
        misses.append(abs(p["dose"] - 0.2 - 0.6 * humidity))
        run.tell(p, misses[-1] ** 2 + 2 * humidity)
    assert max(misses[15:]) < 0.1


def trade_off(p):
    return {"yield": p["x"] - 3 * (p["y"] - 0.6) ** 2, "cost": p["x"] ** 2}


@pytest.mark.parametrize("way", ["fit", "partial_fit", "tell", "tell blanks"])
def test_a_row_teaches_the_objectives_that_it_has(way):
    points = [dict(zip("xy", row, strict=True)) for row in GRID[:20].tolist()]
    table = pd.DataFrame([p | trade_off(p) for p in points])
    table.loc[6:, "cost"] = np.nan
    run = sk.EGOOptimizer(SQUARE, direction=WAYS, random_state=0)
    if "fit" in way:
        getattr(run, way)(table, table[list(WAYS)])
    else:
        for point, (_, row) in zip(points, table[list(WAYS)].iterrows(), strict=True):
            run.tell(point, dict(row if "blanks" in way else row.dropna()))
    assert set(run.history_["status"]) == {"ok"}
    assert set(run.pareto_.index) <= set(range(6))
    assert run.predict(table, outcome="yield") == pytest.approx(table["yield"], abs=0.01)
    assert "14 of them incomplete" in run.summary()
    assert abs(run.ask()["y"] - 0.6) < 0.15
    late = table["yield"][6:].idxmax()
    run.tell(points[late], {"cost": -1})
    assert late in run.pareto_.index
    assert len(run.history_) == 21


def test_outcomes_may_come_in_any_order():
    run = sk.EGOOptimizer(SQUARE, direction=WAYS, constraints=[sk.Constraint("purity", low=95)])
    point = run.ask()
    run.tell(None, None, {"purity": 97}, trial=0)
    assert list(run.history_["status"]) == ["pending"]
    run.tell(point, {"cost": 3})
    assert list(run.history_["status"]) == ["ok"]
    assert run.pareto_.empty
    run.tell(None, {"yield": 60}, trial=0)
    assert run.pareto_[["yield", "cost", "purity"]].values.tolist() == [[60, 3, 97]]
    run.tell(run.ask(), {"yield": 60, "cost": np.inf})
    run.tell(run.ask(), None, {"purity": 97})
    assert list(run.history_["status"]) == ["ok", "failed", "failed"]


def test_kriging_treats_noise_as_noise():
    rng = np.random.default_rng(0)
    y = 10 * GRID[:60, 0] + rng.normal(0, 1, 60)
    assert sk.Kriging().fit(GRID[:60], y).noise_std_ == pytest.approx(1, rel=0.3)
    run = sk.EGOOptimizer(SQUARE, sk.Kriging(), random_state=0).fit(GRID[:30], y[:30])
    drive(run, lambda p: 10 * p["x"] + rng.normal(), 6)
    assert "local" not in set(run.history_["origin"])
    low, high = map(float, re.search(r"interval: (\S+) to (\S+)\)", run.summary()).groups())
    assert 0.5 < high - low < 2.5


def test_a_users_criterion_gets_the_models_own_numbers():
    class Known(sk.Kriging):
        def posterior(self, X):
            return X[:, 0], np.full(len(X), 0.25), None

    calls = []

    def criterion(mean, std, best):
        calls.append((set(std), best))
        return -mean

    y = GRID[:8, 0]
    sk.EGOOptimizer(SQUARE, Known(), acquisition=criterion, warp=False).fit(GRID[:8], y).ask()
    assert all(stds == {0.25} for stds, _ in calls)
    assert [best for _, best in calls] == pytest.approx(
        [(y.min() - y.mean()) / y.std()] * len(calls), abs=1e-4
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_criterion_that_is_drawn_peaks_where_the_next_ask_goes(seed):
    run = sk.minimize(lambda x: np.sin(12 * x[0]) * x[0], [(0.0, 1.0)], 8, random_state=seed)
    x, heights = sk.plot_surrogate(run, show="criterion").lines[0].get_data()
    assert np.interp(run.ask()[0], x, heights) > 0.95


def test_ten_objectives_are_drawn_without_overprinting():
    ways = {f"objective number {i}": "minimize" for i in range(10)}
    y = np.random.default_rng(0).random((60, 10))
    run = sk.EGOOptimizer(SQUARE, direction=ways).fit(GRID[:60], y)
    scales = sk.plot_pareto(run).ravel()
    scales[0].figure.canvas.draw()
    assert [text.get_text() for text in scales[0].figure.axes[0].get_xticklabels()] == list(ways)
    boxes = [text.get_window_extent() for ax in scales for text in ax.get_yticklabels()]
    assert all(Bbox.count_overlaps(box, boxes) == 1 for box in boxes)
    assert np.all(np.diff(sk.plot_convergence(run).lines[0].get_ydata()) >= 0)


def test_a_tuners_interval_holds_chance_when_the_labels_are_coin_flips():
    held = 0
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(80, 5)), rng.integers(2, size=80)
        space = {"C": (1e-2, 1e3, "log-uniform"), "gamma": (1e-3, 10.0, "log-uniform")}
        search = sk.EGOSearchCV(SVC(), space, n_iter=25, scoring="roc_auc", random_state=seed)
        text = search.fit(X, y).optimizer_.summary()
        low, high = map(float, re.search(r"true roc_auc.*: (\S+) to (\S+)\)", text).groups())
        held += low <= 0.5 <= high
    assert held >= 4
    assert sk.plot_convergence(search).get_ylabel() == "best roc_auc"


def test_a_parameter_without_effect_has_no_share_after_early_stopping():
    rng, space = np.random.default_rng(0), SQUARE | {"idle": (0.0, 1.0)}

    def train(p):
        return (bowl(p) + 1 / step + rng.normal(0, 0.005) for step in range(1, 11))

    runs = [sk.minimize(train, space, 30, random_state=seed) for seed in range(3)]
    assert all("stopped" in set(run.history_["status"]) for run in runs)
    observed = sk.plot_predictions(runs[0]).lines[0].get_xdata()
    assert set(observed) <= set(runs[0].history_.query("status == 'ok'")["value"])
    assert_only_x_and_y_matter(runs)


@pytest.mark.parametrize("seed", range(3))
def test_a_polished_optimum_does_not_spoil_the_answers(seed):
    limit = sk.Constraint("load", high=0.2)
    run = sk.minimize(
        lambda p: (bowl(p), {"load": p["x"]}), SQUARE, 30, constraints=[limit], random_state=seed
    )
    truth = [bowl({"x": x, "y": y}) for x, y in GRID]
    mean, std = run.predict(GRID, return_std=True)
    assert mean == pytest.approx(truth, abs=0.01)
    assert np.mean(abs(mean - truth) < 1.96 * std) > 0.9
    assert "which is little" in run.summary()


@pytest.mark.parametrize("space", [{"cache_size": (100, 300)}, {"C": (0.1, 1e2, "log-uniform")}])
def test_a_tuners_answers_are_about_the_candidate_that_it_refits(space):
    X, y = make_classification(100, 5, flip_y=0.3, random_state=0)
    search = sk.EGOSearchCV(SVC(), space, n_iter=15, cv=3, random_state=0).fit(X, y)
    assert search.optimizer_.recommend() == search.best_params_
    assert f"Recommended: trial {search.best_index_}," in search.optimizer_.summary()
    assert marked(sk.plot_evaluations(search)) == [search.best_index_, search.best_score_]


def test_a_summary_names_ties_and_counts_replicates_once():
    text = sk.minimize(lambda p: 3, SQUARE, 8).summary()
    assert "one of 8 points that tie" in text
    assert "Every result has value = 3" in text
    run = sk.EGOOptimizer(SQUARE, direction=WAYS)
    run.tell({"x": 0, "y": 0}, {"yield": 1, "cost": 1})
    assert re.match(r"1 result\.\n.*\nIt is the only point", run.summary())
    for _ in range(2):
        run.tell({"x": 1, "y": 0}, {"yield": 2, "cost": 2})
    assert "a compromise among the 2 points" in run.summary()
    with pytest.raises(TypeError, match=r"as \[point\]"):
        run.predict(run.recommend(), outcome="cost")


def test_each_reason_for_having_no_answer_is_given():
    space = SQUARE | {"mesh": sk.Fidelity(["coarse", "fine"])}
    run = sk.EGOOptimizer(space, direction=WAYS, constraints=[sk.Constraint("pH", high=7)])
    run.tell({"x": 0, "y": 0, "mesh": "coarse"}, {"yield": 1, "cost": 1}, {"pH": 6})
    run.tell({"x": 0, "y": 1, "mesh": "fine"}, {"yield": 1}, {"pH": 6})
    reasons = "yet: 1 lacking a value of ['cost'], 1 at a low fidelity."
    assert reasons in run.summary()
    with pytest.raises(ValueError, match=re.escape(reasons)):
        run.recommend()
    assert "every objective" in sk.plot_pareto(run).texts[0].get_text()


def test_the_hypervolume_has_no_units_even_if_the_front_is_one_point():
    y = np.array([[5, 5], [4, 3], [2, 2], [1, 1]])
    runs = [sk.EGOOptimizer(SQUARE, direction=dict.fromkeys("uv", "minimize")) for _ in range(2)]
    small, large = (
        sk.plot_convergence(run.fit(GRID[:4], unit * y)).lines[0].get_ydata()
        for run, unit in zip(runs, (1e-3, 1e3), strict=True)
    )
    assert small == pytest.approx(large)
    assert np.all(np.diff(large) > 0)


def test_the_share_of_an_unproven_parameter_is_not_handed_to_the_others(monkeypatch):
    def only_x_is_proven(validation, space, unit, axes):
        return 9 * axes[0]

    monkeypatch.setattr("sk_egonn.answers.importance._evidence", only_x_is_proven)
    run = sk.EGOOptimizer(SQUARE).fit(GRID[:20], GRID[:20] @ [1, 2])
    assert run.importances_.to_dict() == pytest.approx({"x": 0.2, "y": 0}, abs=0.02)
