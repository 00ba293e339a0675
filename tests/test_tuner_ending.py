"""How a search or a run ends, and what a tuner then says of its winner."""

import itertools
import pickle
import re
import time

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_iris, make_classification
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import RepeatedKFold, ShuffleSplit
from sklearn.svm import SVC

from sk_egonn import Constraint, EGOOptimizer, EGOSearchCV, GABOSearchCV, minimize

X, Y = make_classification(200, 6, random_state=0)
SVM = {"C": (1e-3, 1e2, "log-uniform"), "gamma": (1e-3, 1e2, "log-uniform")}
UNIT = {"a": (0.0, 1.0)}


def model(score, on_fit=str):
    """Its class is local, so workers need not import this file."""

    class Model(RegressorMixin, BaseEstimator):
        def __init__(self, a=0.0):
            self.a = a

        def fit(self, X, y):
            on_fit(self.a)
            return self

        def score(self, X, y):
            return score(self.a, X)

    return Model()


def estimate_in(text):
    found = re.search(r"about (\S+) on new data \(90% interval: (\S+) to (\S+)\)", text)
    return [float(found[i]) for i in (2, 1, 3)]


def test_patience_ends_a_run_after_so_many_results_without_a_real_gain():
    values = iter([9, 5, 7, None, 3, 3 - 1e-6, 8, 3 - 2e-6, 0])
    run = minimize(lambda _: next(values), UNIT, 50, patience=3, initial_design="random")
    assert len(run.history_) == 8
    assert run.stop_reason_.startswith("patience")
    assert len(run.run(lambda _: 0, 50, patience=3).history_) == 8


def test_patience_waits_for_a_feasible_result_and_counts_no_rows_of_a_table():
    run = EGOOptimizer(UNIT, constraints=[Constraint("mass", high=1)], n_initial_points=20)
    masses = itertools.chain([5] * 4, itertools.repeat(0))
    assert len(run.run(lambda _: (1, {"mass": next(masses)}), 20, patience=2).history_) == 7
    run = EGOOptimizer(UNIT, n_initial_points=20).fit(np.linspace(0, 1, 6)[:, None], range(6))
    assert len(run.run(lambda _: 9, 20, patience=2).history_) == 8


def test_a_gain_in_any_objective_renews_patience():
    values = iter([(1, 1), (2, 2), (5, 0), (6, 0), (1, 1), (0, 0)])
    options = {"direction": {"a": "minimize", "b": "minimize"}, "patience": 2}
    run = minimize(lambda _: dict(zip("ab", next(values), strict=True)), [(0.0, 1.0)], 9, **options)
    assert len(run.history_) == 5


def test_a_tuners_patience_is_not_renewed_by_the_luck_of_the_folds(tuner):
    def lucky(a, X):
        return a / 100 + a * np.sign(X[:, 0].mean() - 99.5)  # it cancels over the two folds

    rows, points = np.arange(200.0)[:, None], [{"a": a} for a in np.linspace(0, 1, 8)]
    options = {"initial_points": points, "n_iter": 8, "cv": 2, "patience": 3}
    search = tuner(model(lucky), UNIT, **options).fit(rows, Y)
    assert len(search.cv_results_["params"]) == 4
    assert "for want of a real gain" in search.summary()
    assert tuner(model(lambda a, X: a), UNIT, **options).fit(rows, Y).best_index_ == 7


def test_a_candidate_that_hangs_is_ended_and_the_search_goes_on():
    hanging = model(lambda a, X: a, on_fit=lambda a: time.sleep(1e4 * (a == 1)))
    points = [{"a": 0.2}, {"a": 0.4}, {"a": 1.0}]
    search = EGOSearchCV(hanging, UNIT, n_iter=3, initial_points=points, timeout=2, error_score=-1)
    with pytest.warns(FitFailedWarning, match="more than the timeout of 2 s"):
        assert list(search.fit(X, Y).cv_results_["mean_test_score"]) == [0.2, 0.4, -1]


def test_without_n_iter_a_search_uses_its_time(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    ticking = model(lambda a, X: a, on_fit=lambda a: clock.append(clock.pop() + 1))
    search = GABOSearchCV(ticking, UNIT, max_seconds=110, cv=ShuffleSplit(1), guide=None, brood=1)
    assert len(search.fit(X, Y).cv_results_["params"]) == 110
    assert "It takes several folds" in search.summary()
    assert len(search.set_params(n_iter=4).fit(X, Y).cv_results_["params"]) == 4


def test_the_progress_bar_shows_the_best_score(capsys):
    search = EGOSearchCV(SVC(), SVM, n_iter=3, cv=2, progress=True).fit(X, Y)
    assert re.search(rf"3/3.*best={search.best_score_:.6g}", capsys.readouterr().err)


def test_a_checkpoint_from_the_callback_goes_on_as_the_search_did():
    options = {"n_iter": 5, "n_points": 2, "cv": 2, "warm_start": True, "random_state": 0}
    search, saved = EGOSearchCV(SVC(), SVM, **options), []
    search.fit(X, Y, callback=lambda _: saved.append(pickle.dumps(search)))
    for checkpoint in saved[1:3]:
        assert (
            pickle.loads(checkpoint).fit(X, Y).cv_results_["params"]
            == (search.cv_results_["params"])
        )


def test_a_summary_of_a_real_gain():
    search = EGOSearchCV(SVC(C=0.002, gamma=50.0), SVM, n_iter=14, random_state=0)
    with pytest.raises(NotFittedError):
        search.summary()
    text, scores = search.fit(X, Y).summary(), search.cv_results_["mean_test_score"]
    low, centre, high = estimate_in(text)
    assert low < centre <= search.best_score_ + 1e-3 < high <= 1
    assert f"Best: candidate {search.best_index_}, with C = " in text
    assert f"The gain over it is {search.best_score_ - scores[0]:.3g} on these folds" in text
    assert "is more than chance" in text
    tied = list(map(int, re.search(r"folds can tell: candidates? ([\d, ]+)", text)[1].split(",")))
    assert scores[tied].min() > search.best_score_ - 0.1
    assert "More search is" in text


def test_a_summary_says_what_it_does_not_know():
    space = {"alpha": (10.0, 100.0)}
    assert "with alpha moved into" in EGOSearchCV(Ridge(), space, n_iter=2).fit(X, Y).summary()
    search = EGOSearchCV(Ridge(), space, n_iter=2, initial_points=[]).fit(X, Y)
    assert "gain over it is unknown" in search.summary()
    search = EGOSearchCV(SVC(), SVM, n_iter=3, refit=lambda _: 1).fit(*load_iris(return_X_y=True))
    assert "Best: candidate 1," in search.summary()
    assert "moved" not in search.summary()


def test_a_quick_candidate_is_named_only_if_it_is_nearly_as_good():
    def summary(gaps):
        estimator = model(
            lambda a, X: -a * gaps[int(X[0, 0])], lambda a: time.sleep(0.2 * (a == 0))
        )
        rows = np.arange(3.0)[:, None]
        return EGOSearchCV(estimator, {"a": (0, 1)}, cv=3, refit=False).fit(rows, rows).summary()

    assert "Candidate 1 scores -0.1, and fits" in summary([-0.4, 0.1, 0.6])
    assert "tell: candidate 1.\nThe" in summary([0.1, 0.5, 0.9])


def test_on_coin_flips_a_summary_claims_nothing():
    texts = []
    for seed in range(6):
        flips = np.random.default_rng(seed).permutation(Y)
        search = EGOSearchCV(SVC(), SVM, n_iter=6, scoring="roc_auc", random_state=seed)
        texts.append(search.fit(X, flips).summary())
    assert sum(low <= 0.5 <= high for low, _, high in map(estimate_in, texts)) >= 5
    assert sum("no parameter shows an effect" in text for text in texts) >= 5


def test_repeating_the_folds_does_not_shrink_the_interval_to_nothing():
    def width(repeats):
        cv = RepeatedKFold(n_splits=5, n_repeats=repeats, random_state=0)
        search = EGOSearchCV(model(lambda a, X: X[:, 0].mean()), UNIT, n_iter=1, cv=cv)
        low, _, high = estimate_in(search.fit(X, Y).summary())
        return high - low

    assert width(40) == pytest.approx(2 * 1.645 * X[:, 0].std() / len(X) ** 0.5, rel=0.2)


def test_stratified_folds_that_all_agree_do_not_make_the_score_certain():
    search = EGOSearchCV(DummyClassifier(), {"strategy": ["prior"]}).fit(X, np.arange(200) < 50)
    assert estimate_in(search.summary()) == pytest.approx([0.7, 0.75, 0.8], abs=0.005)
