"""Early stopping, and the tuners' use of it."""

import pickle
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from sk_egonn import EGOOptimizer, minimize
from sk_egonn.surrogates.learning_curves import CurveModel

from .helpers import SQUARE, bowl

X, Y = load_iris(return_X_y=True)
WIDE = {"C": (1e-3, 1e3, "log-uniform"), "gamma": (1e-4, 1e2, "log-uniform")}


def training(point):
    for step in range(1, 21):
        yield (point["x"] - 0.3) ** 2 + (point["y"] - 0.6) ** 2 + 1 / step


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_objective_that_yields_is_stopped_early(n_jobs):
    run = minimize(training, SQUARE, 25, n_jobs=n_jobs, random_state=0)
    history = run.history_
    assert set(history.query("status == 'ok'")["step"]) == {20}
    assert history.query("status == 'stopped'")["step"].median() < 10
    assert not history.query("status == 'stopped'")["feasible"].any()
    assert run.best_value_ == pytest.approx(1 / 20, abs=0.005)


def test_reports_are_stored_and_a_false_one_ends_the_trial(kind, stored):
    optimizer = kind(SQUARE, random_state=0, **stored)
    for _ in range(14):
        point = optimizer.ask()
        if all(optimizer.report(point, *step) for step in enumerate(training(point), 1)):
            optimizer.tell(point, bowl(point) + 1 / 20)
    assert set(kind(SQUARE, **stored).history_["status"]) == {"ok", "stopped"}


def test_a_slow_starter_that_ends_best_is_found():
    def slow_and_sure(p):
        for step in range(1, 31):
            yield p["rate"] + 4 * (1 - p["rate"]) * np.exp(-step / 4)

    bests = [minimize(slow_and_sure, {"rate": (0.0, 1.0)}, 20, random_state=s) for s in range(3)]
    assert max(run.best_value_ for run in bests) < 0.05


def test_a_training_that_diverges_is_a_failure():
    optimizer = EGOOptimizer(SQUARE)
    assert not optimizer.report(optimizer.ask(), 1, np.nan)
    assert list(optimizer.history_["status"]) == ["failed"]


def test_pruning_drops_hopeless_candidates_and_never_picks_one(tuner):
    """Timings steer the later candidates, so only these first ones are the same in every run."""
    good, bad = [{"C": C, "gamma": 0.1} for C in (1, 2, 4, 8, 16)], {"C": 0.01, "gamma": 100}
    options = {"n_iter": 20, "initial_points": [*good, bad], "prune": True, "random_state": 0}
    search = tuner(SVC(), WIDE, **options).fit(X, Y)
    results = search.cv_results_
    splits = np.transpose([results[f"split{k}_test_score"] for k in range(5)])
    assert len(splits) == 20
    assert results["pruned"][5]
    assert results["n_splits_run"][5] <= 2
    assert list(np.isnan(splits).any(axis=1)) == list(results["pruned"])
    assert search.best_score_ == pytest.approx(
        cross_val_score(SVC(**search.best_params_), X, Y).mean()
    )
    assert search.best_score_ > 0.96
    again = pickle.loads(pickle.dumps(search)).set_params(n_iter=22, warm_start=True).fit(X, Y)
    assert again.cv_results_["params"][:20] == results["params"]


def test_the_estimators_own_settings_come_first_unless_others_are_given(tuner):
    def first(**options):
        search = tuner(
            KNeighborsClassifier(), {"n_neighbors": (7, 30), "p": (1, 3)}, n_iter=1, **options
        )
        return search.fit(X, Y).best_params_

    assert first() == {"n_neighbors": 7, "p": 2}
    assert first(initial_points=[{"n_neighbors": 9, "p": 1}]) == {"n_neighbors": 9, "p": 1}


def test_param_distributions_are_read_as_scikit_learn_reads_them(tuner):
    space = {
        "C": stats.expon(scale=10),
        "tol": list(np.linspace(1e-4, 1e-2, 2000)),
        "degree": (1, 9),
    }
    options = {"n_iter": 8, "cv": 2, "use_experience": False, "random_state": 0}
    search = tuner(SVC(), param_distributions=space, **options).fit(X, Y)
    assert set(search.cv_results_["param_degree"]) == {1, 9}
    assert set(search.cv_results_["param_tol"]) <= set(space["tol"])


def test_a_callback_the_clock_and_ctrl_c_each_end_a_search_with_its_results(tuner):
    def interrupt(optimizer):
        if len(optimizer.history_) == 3:
            raise KeyboardInterrupt

    search = tuner(SVC(), WIDE, cv=2)
    assert len(search.fit(X, Y, callback=lambda o: len(o.history_) == 2).cv_results_["params"]) == 2
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, Y, callback=interrupt)
    assert len(search.cv_results_["params"]) == 3
    search.set_params(max_seconds=0.2).fit(X, Y, callback=lambda o: time.sleep(0.2))
    assert len(search.cv_results_["params"]) == 1


def test_pairs_that_contradict_n_iter_are_refused(tuner):
    with pytest.raises(ValueError, match="add up to 3"):
        tuner(SVC(), [(WIDE, 3)], n_iter=5).fit(X, Y)


def passes_on(point):
    return training(point)


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_a_function_that_returns_a_generator_works_on_any_executor(pool):
    inline = minimize(training, SQUARE, 10, random_state=0).history_
    with pool(1) as executor:
        history = minimize(passes_on, SQUARE, 10, executor=executor, random_state=0).history_
    assert "stopped" in set(history["status"])
    assert history[["value", "status", "step"]].equals(inline[["value", "status", "step"]])


def test_a_training_may_yield_its_outputs_by_name():
    def named(point):
        for loss in training(point):
            yield {"loss": loss, "size": point["x"]}

    one = minimize(named, SQUARE, 10, direction={"loss": "minimize"}, random_state=0).history_
    assert set(one["status"]) == {"ok", "stopped"}
    two = minimize(named, SQUARE, 8, direction={"loss": "minimize", "size": "minimize"}).history_
    assert set(two["status"]) == {"ok"}
    assert list(two["loss"]) == pytest.approx(list(bowl(two) + 1 / 20))


@pytest.mark.parametrize("handicap", [0, 1])
def test_long_trainings_are_not_stopped_for_their_schedule(handicap):
    """With a handicap they look worst even at equal progress."""

    def end(p):
        return bowl(p) + 5 / p["epochs"]

    def train(p):
        for epoch in range(1, p["epochs"] + 1):
            rate = (1 + np.cos(np.pi * epoch / p["epochs"])) / 2
            yield end(p) + rate * (1 + handicap * p["epochs"] / 100)

    for seed in range(2):
        run = minimize(train, SQUARE | {"epochs": (10, 100)}, 30, random_state=seed)
        stopped = run.history_.query("status == 'stopped'")
        assert run.best_value_ < 0.053
        assert len(stopped) > 0
        assert end(stopped).min() >= run.best_value_


@pytest.mark.parametrize(
    "law", [lambda p: p["epochs"], lambda p: p["epochs"] * 512 // p["batch"], lambda p: 40]
)
def test_a_trainings_length_is_learned_from_its_parameters(law):
    space = SQUARE | {"epochs": (2, 20), "batch": [64, 128, 256]}
    optimizer = EGOOptimizer(space, n_initial_points=20, random_state=0)
    points = optimizer.ask(20)
    for point in points[:12]:
        optimizer.report(point, law(point), 1.0)
        optimizer.tell(point, 1.0)
    model = CurveModel(optimizer.study_.observations())
    assert list(map(model.length, range(20))) == list(map(law, points))


def test_early_values_that_are_only_noise_stop_no_winner():
    def train(point):
        for step in range(1, 41):
            yield rng.normal(1, 0.2) if step < 20 else bowl(point) + 1 / step

    rng = np.random.default_rng(0)
    assert minimize(train, SQUARE, 25, random_state=0).best_value_ < 1 / 40 + 1e-3
