import sys

import numpy as np
import pytest
import skopt.plots
from matplotlib import pyplot
from sklearn.datasets import load_iris
from sklearn.svm import SVC, SVR

import sk_egonn as sk

from .helpers import SQUARE, bowl

PLOTS = [
    sk.plot_convergence,
    sk.plot_evaluations,
    sk.plot_importance,
    sk.plot_predictions,
    sk.plot_surrogate,
    lambda run, ax: sk.plot_surrogate(run, show="std", ax=ax),
    lambda run, ax: sk.plot_surrogate(run, show="criterion", ax=ax),
]


@pytest.fixture(scope="module")
def runs():
    def awkward(p):
        loss = np.log10(p["rate"]) ** 2 + (p["$kind_^$"] is None)
        return None if p["idle"] > 0.8 else (loss, {"g": p["idle"]})

    space = {
        "rate": (1e-3, 10.0, "log-uniform"),
        "$kind_^$": [None, (1, 2), "$a^$"],
        "idle": (0.0, 1.0),
    }
    subspaces = [
        {"kernel": ["linear"], "C": (0.1, 1.0)},
        {"kernel": ["rbf"], "C": (1.0, 9.0), "gamma": (0.1, 1.0)},
    ]
    return {
        "line": sk.minimize(
            lambda x: None if x[0] > 0.7 else x[0], [(0.0, 1.0)], 10, random_state=0
        ),
        "awkward": sk.minimize(
            awkward,
            space,
            25,
            constraints=[sk.Constraint("g", low=0.2)],
            n_initial_points=15,
            initial_design="halton",
            random_state=0,
        ),
        "tuner": sk.GABOSearchCV(SVC(), subspaces, n_iter=12, random_state=0).fit(
            *load_iris(return_X_y=True)
        ),
    }


@pytest.mark.parametrize("name", ["line", "awkward", "tuner"])
@pytest.mark.parametrize("plot", PLOTS)
def test_each_plot_draws_on_the_axes_given(runs, plot, name):
    ax = pyplot.subplots()[1]
    assert plot(runs[name], ax=ax) is ax
    ax.figure.canvas.draw()
    assert ax.has_data()
    assert len(pyplot.get_fignums()) == 1


def test_convergence_is_the_median_of_the_running_bests():
    group = [sk.minimize(bowl, SQUARE, 6, direction="maximize", random_state=s) for s in range(3)]
    ax = sk.plot_convergence({"_ours": group})
    expected = np.median([run.history_["value"].cummax() for run in group], axis=0)
    assert ax.lines[0].get_ydata() == pytest.approx(expected)
    assert [text.get_text() for text in ax.get_legend().texts] == ["_ours"]


def test_evaluations_are_marked_and_labelled_in_the_users_terms(runs):
    ax, history = sk.plot_evaluations(runs["awkward"], "rate", "$kind_^$"), runs["awkward"].history_
    marks = {dots.get_label(): dots.get_offsets()[:, 0].tolist() for dots in ax.collections}
    assert marks["failed"] == pytest.approx(list(history.query("status == 'failed'")["rate"]))
    assert len(marks["infeasible"]) == sum(history["idle"] < 0.2) > 0
    assert ax.get_xscale() == "log"
    assert [label.get_text() for label in ax.get_yticklabels()][:2] == ["None", "(1, 2)"]
    ticks = sk.plot_evaluations(runs["tuner"], "kernel", "C").get_xticklabels()
    assert [label.get_text() for label in ticks] == ["linear", "rbf"]


def test_importance_and_slices_match_a_known_function():
    run = sk.minimize(
        lambda p: p["x"] + 2 * p["y"], SQUARE, 30, n_initial_points=30, random_state=0
    )
    assert [bar.get_width() for bar in sk.plot_importance(run).patches] == pytest.approx(
        [0.2, 0.8], abs=0.05
    )
    x, mean = sk.plot_surrogate(run, "x").lines[0].get_data()
    assert mean == pytest.approx(x + 2 * run.best_params_["y"], abs=0.02)


def test_predictions_are_out_of_sample():
    noise = np.random.default_rng(0)
    run = sk.minimize(
        lambda p: noise.normal(),
        SQUARE,
        40,
        n_initial_points=40,
        estimator=sk.EGONNRegressor(SVR(C=99, gamma=99)),
        random_state=0,
    )
    assert np.corrcoef(*sk.plot_predictions(run).lines[0].get_data())[0, 1] < 0.6


def test_tuning_plots(runs):
    X, y = load_iris(return_X_y=True)
    model = sk.AdaptiveHPO(SVR(), {"C": (0.1, 9.0, "log-uniform")}, 1, n_trials=2).fit(
        X[::2], y[::2]
    )
    (panel,) = sk.plot_hyperparameters(model.update(X, y))
    assert list(panel.lines[0].get_ydata()) == list(model.hp_history_["C"])
    table = sk.compare_tuners({"a": runs["tuner"]}, X, y, cv=2)
    assert [label.get_text() for label in sk.plot_comparison(table).get_xticklabels()] == ["a"]
    assert sk.plot_comparison_curves(table).lines[0].get_ydata()[-1] == pytest.approx(
        table["inner_score"].median()
    )


def test_scikit_optimizes_plots_take_our_result():
    space = SQUARE | {"c": [(1,), None, 2.5], "n": (1, 4)}
    run = sk.minimize(lambda p: None if p["n"] == 4 else bowl(p), space, 12, random_state=0)
    result = run.to_skopt()
    assert result.fun == run.best_value_
    assert skopt.plots.plot_convergence(result).has_data()
    assert skopt.plots.plot_evaluations(result) is not None
    assert skopt.plots.plot_objective(result, n_points=3, n_samples=5) is not None


def test_without_matplotlib_a_plot_names_the_extra(runs, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"\[plot\]"):
        sk.plot_convergence(runs["line"])


def test_importances_are_sobols_total_indices():
    X = np.random.default_rng(0).uniform(-np.pi, np.pi, (250, 4))
    ishigami = np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2
    run = sk.EGOOptimizer([(-np.pi, np.pi)] * 4, random_state=0).fit(X, ishigami)
    ax = sk.plot_importance(run)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x3", "x2", "x1", "x0"]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(
        [0, 0.244, 0.442, 0.558], abs=0.05
    )


@pytest.mark.parametrize("show", ["mean", "criterion"])
def test_what_cheap_constraints_forbid_is_blank(show):
    rule = sk.Constraint("left", high=0.5, func=lambda p: p["x"])
    run = sk.minimize(bowl, SQUARE, 8, constraints=[rule], random_state=0)
    x, heights = sk.plot_surrogate(run, "x", show=show).lines[0].get_data()
    assert list(np.isnan(heights)) == list(x > 0.5)
    assert sk.plot_surrogate(run, show=show).collections[0].get_array().mask.mean() == 0.5


@pytest.mark.parametrize("pattern", ["{long}/{i}.csv", "{i}/{long}", "{long}/{i}/{long}"])
def test_long_labels_that_differ_stay_different(pattern):
    paths = [pattern.format(long="data/" * 30, i=i) for i in range(3)]
    ticks = sk.plot_evaluations(sk.minimize(len, {"path": paths}, 3), "path").get_xticklabels()
    assert len({tick.get_text() for tick in ticks}) == 3


def page_text(figure):
    return "\n".join(text.get_text() for text in figure.findobj(pyplot.Text))


def test_the_summary_page_shows_what_the_run_says():
    limit = [sk.Constraint("$load", high=0.8)]
    run = sk.minimize(
        lambda p: (bowl(p), {"$load": p["y"]}), SQUARE, 14, constraints=limit, random_state=0
    )
    figure = sk.plot_summary(run)
    figure.canvas.draw()
    text, labels = page_text(figure), [ax.get_xlabel() for ax in figure.axes]
    assert f"x = {run.recommend()['x']:.4g}" in text
    assert run.summary().splitlines()[2][:40] in text
    assert f"Met by {run.history_['feasible'].sum()} of 14" in text
    assert {"trial", "share of the variance", "x", "y", "observed value"} <= set(labels)


def test_the_summary_page_of_a_target_shows_its_output_and_covers_no_point():
    run = sk.minimize(
        lambda p: {"pH": 4 + 6 * p["x"], "load": p["y"]},
        SQUARE,
        10,
        direction={"pH": sk.Target((6.8, 7.2))},
        constraints=[sk.Constraint("load", high=0.8)],
        random_state=0,
    )
    figure = sk.plot_summary(run)
    figure.canvas.draw()
    assert "Targets, model accuracy and constraints" in page_text(figure)
    (effect,) = [ax for ax in figure.axes if ax.get_xlabel() == "x"]
    x, mean = effect.lines[0].get_data()
    assert mean == pytest.approx(4 + 6 * x, abs=0.3)
    legends = [ax.get_legend() for ax in figure.axes if ax.get_legend()]
    assert [box.get_window_extent().overlaps(box.axes.bbox) for box in legends] == [False] * 2


@pytest.mark.parametrize("n_objectives", [1, 2, 5])
@pytest.mark.parametrize("result", [None, 1.0, "pending"])
def test_the_summary_page_of_a_run_that_has_learned_nothing(n_objectives, result):
    direction = dict.fromkeys("abcde"[:n_objectives], "minimize")
    run = sk.EGOOptimizer(SQUARE, direction=direction, random_state=0)
    for point in run.ask(6):
        if result != "pending":
            run.tell(point, result and dict.fromkeys(direction, result))
    text = page_text(sk.plot_summary(run))
    assert run.summary().splitlines()[0] in text
    assert "What changes" not in text


def test_the_summary_page_of_a_tuner():
    space = {"C": (1e-2, 1e2, "log-uniform")}
    search = sk.EGOSearchCV(SVC(), space, n_iter=7, cv=2, random_state=0)
    search.fit(*load_iris(return_X_y=True))
    assert f"C = {search.best_params_['C']:.4g}" in page_text(sk.plot_summary(search))
