"""Dead workers, bugs and outages in a search."""

import os
import time

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge

from sk_egonn import EGOSearchCV

X, Y = np.arange(12.0)[:, None], np.arange(12.0)
SPACE = {"a": (0.0, 1.0)}


def model(on_fit):
    """It scores by its parameter. Its class is local, so workers need not import this file."""

    class Model(RegressorMixin, BaseEstimator):
        def __init__(self, a=0.0):
            self.a = a

        def fit(self, X, y):
            on_fit(self.a)
            return self

        def score(self, X, y):
            return -((self.a - 0.3) ** 2)

    return Model()


def test_a_worker_that_dies_fails_its_candidate_and_no_other():
    options = {"n_points": 2, "n_jobs": 2, "cv": 2, "warm_start": True, "return_train_score": True}
    first = [{"a": 0.1}, {"a": 1.0}, {"a": 0.2}]
    search = EGOSearchCV(model(lambda a: a == 1 and os._exit(1)), SPACE, n_iter=3, **options)
    with pytest.warns(FitFailedWarning, match="TerminatedWorkerError"):
        search.set_params(initial_points=first).fit(X, Y).set_params(n_iter=4).fit(X, Y)
    assert list(np.isnan(search.cv_results_["mean_test_score"])) == [False, True, False, False]
    assert "TerminatedWorkerError" in search.optimizer_.history_["message"][1]


@pytest.mark.filterwarnings("ignore:Scoring failed")
@pytest.mark.parametrize("place", ["fit", "score"])
@pytest.mark.parametrize("max_seconds", [None, 0])
def test_an_error_that_all_the_first_candidates_share_is_raised(tuner, place, max_seconds):
    def fail(a):
        calls.append(a)
        raise KeyError(f"no column for {a}")

    calls = []
    search = tuner(model(fail), SPACE, n_iter=200, cv=2, max_seconds=max_seconds)
    if place == "score":
        search.set_params(estimator=model(str), scoring=lambda model, X, y: fail(model.a))
    with pytest.raises(KeyError, match="no column"):
        search.fit(X, Y)
    assert len(set(calls)) == 8


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_candidates_that_fail_in_different_ways_do_not_end_a_search():
    bad = [{"alpha": -k, "tol": 1} for k in range(1, 6)]
    bad += [{"alpha": 1, "tol": -k} for k in range(1, 6)]
    space, first = {"alpha": (-5, 5), "tol": (-5, 5)}, [*bad, {"alpha": 1, "tol": 1}]
    search = EGOSearchCV(Ridge(), space, n_iter=11, initial_points=first, cv=2)
    assert search.fit(X, Y).best_index_ == 10
    with pytest.raises(ValueError, match="All the 16 fits failed"):
        search.set_params(max_seconds=0, initial_points=bad[2:]).fit(X, Y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize("order", [1, -1])
def test_one_pair_that_always_fails_does_not_lose_the_other(order):
    pairs = [({"alpha": (0.1, 1.0)}, 2), ({"alpha": (-2.0, -1.0)}, 9 if order == 1 else 3)]
    assert EGOSearchCV(Ridge(), pairs[::order], cv=2).fit(X, Y).best_params_["alpha"] > 0


def test_an_outage_stops_a_search_and_a_warm_start_finishes_it(tuner):
    def fit(a):
        calls.append(a)
        if 6 < len(calls) < back_at:
            raise OSError("the GPU has gone")

    calls, back_at = [], np.inf
    search = tuner(model(fit), SPACE, n_iter=12, cv=2, refit=False, warm_start=True)
    with pytest.warns(UserWarning, match="worked before"):
        assert len(search.fit(X, Y).cv_results_["params"]) == 3
    back_at = 0
    assert np.isfinite(search.fit(X, Y).cv_results_["mean_test_score"]).sum() == 12


def test_a_region_that_fails_costs_no_candidate_for_its_check():
    first = [{"alpha": alpha} for alpha in (1.0, -0.1, -0.2, -0.3, -0.4, -0.5)]
    search = EGOSearchCV(Ridge(), {"alpha": (-1.0, 2.0)}, n_iter=6, initial_points=first, cv=2)
    with pytest.warns(FitFailedWarning):
        assert search.fit(X, Y).cv_results_["params"] == first


def test_joblibs_backend_is_honoured_and_a_seed_fixes_a_parallel_search():
    def fit(a):
        time.sleep(0.01 * np.random.default_rng().random())
        processes.add(os.getpid())

    processes = set()
    search = EGOSearchCV(model(fit), SPACE, n_iter=10, n_points=3, cv=2, random_state=0)
    alone = search.fit(X, Y).cv_results_["params"]
    processes.clear()
    with parallel_config("threading", n_jobs=2):
        assert search.set_params(refit=False).fit(X, Y).cv_results_["params"] == alone
    assert processes == {os.getpid()}
