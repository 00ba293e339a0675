import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse, stats
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.callback import FitCallback
from sklearn.datasets import load_iris, make_classification
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, get_scorer, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RandomizedSearchCV,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from sk_egonn import Constraint, EGOSearchCV, GABOSearchCV, compare_tuners, summarize_comparison

from .helpers import in_fresh_process

X, Y = load_iris(return_X_y=True)
C = {"C": stats.loguniform(1e-3, 1e3)}
GROUPS = np.arange(len(Y)) % 6


@parametrize_with_checks(
    [
        kind(model, {name: (0.5, 2.0)}, n_iter=2, cv=2, error_score="raise")
        for kind in (EGOSearchCV, GABOSearchCV)
        for model, name in ((Ridge(), "alpha"), (LogisticRegression(), "C"))
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def assert_same_as_a_grid(search, X, y, **params):
    """Our results equal scikit-learn's own on the candidates that we chose."""
    names = ("scoring", "refit", "cv", "return_train_score", "error_score")
    grid = [{k: [v] for k, v in point.items()} for point in search.cv_results_["params"]]
    theirs = GridSearchCV(search.estimator, grid, **{name: getattr(search, name) for name in names})
    theirs.fit(X, y, **params)
    assert search.cv_results_.keys() == theirs.cv_results_.keys()
    for key in (key for key in theirs.cv_results_ if "_test_" in key or "_train_" in key):
        assert search.cv_results_[key] == pytest.approx(theirs.cv_results_[key])
    public = [name for name in vars(theirs) if name.endswith("_")]
    assert all(hasattr(search, name) for name in public)
    assert getattr(search, "best_params_", None) == getattr(theirs, "best_params_", None)
    if search.refit:
        assert search.predict(X) == pytest.approx(theirs.predict(X))


@pytest.mark.parametrize(
    "options",
    [
        {"return_train_score": True, "n_jobs": 2, "n_points": 5},
        {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro"},
        {"scoring": ["accuracy", "f1_macro"], "refit": False},
        {"scoring": lambda m, X, y: {"a": m.score(X, y), "b": -len(m.support_)}, "refit": "b"},
        {"refit": lambda results: 3},
    ],
)
def test_results_equal_scikit_learns(tuner, options):
    search = tuner(SVC(), C, n_iter=12, cv=3, random_state=0, **options).fit(X, Y)
    assert len({point["C"] for point in search.cv_results_["params"]}) == 12
    assert_same_as_a_grid(search, X, Y)
    followed = options["refit"] if isinstance(options.get("refit"), str) else "accuracy"
    scores = search.cv_results_.get(
        f"mean_test_{followed}", search.cv_results_.get("mean_test_score")
    )
    assert list(search.optimizer_.history_["value"]) == pytest.approx(scores)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_and_weights_reach_their_places(tuner, routing):
    params = {"groups": GROUPS, "sample_weight": 1.0 + Y**2}
    with sklearn.config_context(enable_metadata_routing=routing):
        model, scoring = SVC(), get_scorer("accuracy")
        if routing:
            model.set_fit_request(sample_weight=True)
            scoring.set_score_request(sample_weight=True)
        search = tuner(model, C, n_iter=4, cv=GroupKFold(3), scoring=scoring).fit(X, Y, **params)
        assert_same_as_a_grid(search, X, Y, **params)


@pytest.mark.parametrize(
    ("model", "space", "data"),
    [
        (SVC(), C, pd.DataFrame(X, columns=list("abcd"))),
        (SVC(), C, sparse.csr_array(X)),
        (SVC(kernel="precomputed"), C, X @ X.T),
        (
            make_pipeline(CountVectorizer(), SVC()),
            {"svc__C": C["C"]},
            [f"petal{x:.0f}" for x in X[:, 2]],
        ),
    ],
)
def test_data_reaches_the_estimator_untouched(tuner, model, space, data):
    assert_same_as_a_grid(tuner(model, space, n_iter=3, cv=3).fit(data, Y), data, Y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_awkward_choices_and_a_space_smaller_than_the_budget(tuner):
    steps = [MLPClassifier(max_iter=5), DecisionTreeClassifier()]
    space = [
        {"model": steps[:1], "model__hidden_layer_sizes": [(10,), (10, 10)]},
        {"model": steps[1:], "model__max_depth": [None, 1, 2], "scale": [None, StandardScaler()]},
    ]
    search = tuner(Pipeline([("scale", None), ("model", SVC())]), space, cv=3).fit(X, Y)
    assert len(search.cv_results_["params"]) == 8
    assert search.best_params_["model"] is steps[1]
    assert not hasattr(steps[1], "tree_")
    assert steps[0].hidden_layer_sizes == (100,)


def test_pairs_have_their_own_budgets(tuner):
    pairs = [(C | {"kernel": ["linear"]}, 3), (C | {"gamma": (0.1, 1.0)}, 5)]
    search = tuner(SVC(), pairs, cv=3).fit(X, Y)
    assert ["gamma" in point for point in search.cv_results_["params"]] == [False] * 3 + [True] * 5
    assert search.optimizer_.best_value_ == search.best_score_


@pytest.mark.parametrize("error_score", [np.nan, 5.0])
def test_a_failing_candidate_is_a_row_warns_once_and_is_avoided(tuner, error_score):
    search = tuner(
        Ridge(),
        {"alpha": (-1.0, 2.0)},
        n_iter=30,
        cv=KFold(3, shuffle=True, random_state=0),
        error_score=error_score,
        random_state=0,
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = pd.DataFrame(search.fit(X, Y).cv_results_)
    failed = results["param_alpha"] < 0
    assert [warning.category for warning in caught] == [FitFailedWarning]
    assert np.array_equal(
        results["mean_test_score"][failed], [error_score] * failed.sum(), equal_nan=True
    )
    assert results["rank_test_score"][failed].min() > (~failed).sum()
    assert list(search.optimizer_.history_["status"] == "failed") == list(failed)
    assert failed[10:].mean() < 0.25
    with pytest.raises(ValueError, match="alpha"):
        search.set_params(error_score="raise").fit(X, Y)


def test_when_everything_fails_it_raises(tuner):
    with pytest.raises(ValueError, match="All the 6 fits failed"):
        tuner(SVC(), {"C": (-2.0, -1.0)}, n_iter=2, cv=3).fit(X, Y)


class Spy(ClassifierMixin, BaseEstimator):
    """Notes its training rows, and scores by its parameter."""

    fits, stop_at = [], None

    def __init__(self, a=0.0):
        self.a = a

    def fit(self, X, y):
        if len(self.fits) == self.stop_at:
            raise KeyboardInterrupt
        self.fits.append(np.asarray(X).tobytes())
        self.classes_ = np.unique(y)
        return self

    def score(self, X, y):
        return -((self.a - 0.3) ** 2)


@pytest.fixture
def spying(tuner, monkeypatch):
    monkeypatch.setattr(Spy, "fits", [])
    return tuner(
        Spy(), {"a": (0.0, 1.0)}, n_iter=8, cv=3, refit=False, warm_start=True, random_state=0
    )


@pytest.mark.parametrize("make", [lambda: KFold(3, shuffle=True), lambda: KFold(3).split(X)])
def test_every_candidate_sees_the_same_folds_even_after_a_warm_start(spying, make):
    spying.set_params(cv=make()).fit(X, Y).set_params(n_iter=11).fit(X, Y)
    assert Spy.fits == Spy.fits[:3] * 11


def test_a_warm_start_equals_one_long_search_and_repeats_no_work(spying):
    resumed = pickle.loads(pickle.dumps(spying.fit(X, Y))).set_params(n_iter=14)
    resumed.fit(np.asfortranarray(X), Y).fit(X, Y)
    assert len(Spy.fits) == 14 * 3
    assert resumed.cv_results_["params"] == clone(resumed).fit(X, Y).cv_results_["params"]


def test_an_interrupted_search_goes_on(spying, monkeypatch):
    monkeypatch.setattr(Spy, "stop_at", 15)
    with pytest.raises(KeyboardInterrupt):
        spying.fit(X, Y)
    monkeypatch.setattr(Spy, "stop_at", None)
    assert list(spying.fit(X, Y).optimizer_.history_["status"]) == ["ok"] * 8
    assert len(Spy.fits) == 8 * 3


@pytest.mark.parametrize(
    ("change", "data", "message"),
    [
        ({}, X + 1, "data"),
        ({"cv": 4}, X, "folds"),
        ({"scoring": lambda *args: 0}, X, "scoring"),
        ({"estimator": Spy(a=2.0)}, X, "estimator"),
        ({"search_spaces": {"a": (0.0, 2.0)}}, X, "space"),
        ({"n_iter": 3}, X, "at least the 8"),
    ],
)
def test_a_warm_start_refuses_a_changed_search(spying, change, data, message):
    with pytest.raises(ValueError, match=message):
        spying.fit(X, Y).set_params(**change).fit(data, Y)


def test_tuners_compose_and_do_not_interfere():
    ego, gabo = (
        kind(SVC(), C, n_iter=7, cv=2, random_state=0) for kind in (EGOSearchCV, GABOSearchCV)
    )
    alone = clone(ego).fit(X, Y)
    pipeline = Pipeline([("scale", StandardScaler()), ("search", ego)])
    assert cross_validate(pipeline, X, Y, cv=2)["test_score"].min() > 0.85
    assert GridSearchCV(pipeline, {"search": [ego, gabo]}, cv=2).fit(X, Y).best_score_ > 0.85
    nested = GABOSearchCV(ego, {"estimator__gamma": (0.01, 1.0)}, n_iter=2, cv=2).fit(X, Y)
    assert nested.best_score_ > 0.85
    assert ego.fit(X, Y).cv_results_["params"] == alone.cv_results_["params"]
    loaded = in_fresh_process([ego, nested], "[search.best_params_ for search in subject]")
    assert loaded == [ego.best_params_, nested.best_params_]


def test_a_comparison_is_nested_cross_validation():
    theirs = RandomizedSearchCV(SVC(), C, n_iter=4, cv=2, random_state=0)
    tuners = {"ours": EGOSearchCV(SVC(), C, n_iter=5, cv=2), "random": theirs}
    outer = KFold(3, shuffle=True, random_state=0)
    table = compare_tuners(tuners, X, Y, cv=outer, scoring="f1_macro", n_repeats=2)
    expected = cross_validate(theirs, X, Y, cv=outer, scoring="f1_macro")["test_score"]
    assert list(table.query("tuner == 'random' and repeat == 0")["outer_score"]) == list(expected)
    assert table.groupby("tuner")["evaluations"].sum().to_dict() == {"ours": 30, "random": 24}
    assert list(table["best_so_far"].str[-1]) == list(table["inner_score"])
    scores, row = (
        table.query("tuner == 'ours'")["outer_score"],
        summarize_comparison(table).loc["ours"],
    )
    interval = stats.t.interval(0.95, 5, scores.mean(), scores.std() * np.sqrt(1 / 6 + 1 / 2))
    assert (row["low"], row["high"]) == pytest.approx(interval)


@pytest.mark.parametrize("routing", [False, True])
def test_a_comparison_keeps_groups_whole_inside_and_out(spying, routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        compare_tuners(
            {"a": spying.set_params(n_iter=1, refit=True)}, GROUPS[:, None], Y, cv=2, groups=GROUPS
        )
    assert len(Spy.fits) == 8
    assert {n for rows in Spy.fits for n in np.bincount(np.frombuffer(rows, int))} <= {0, 25}


def test_fit_parameters_need_not_pickle(tuner):
    calls = []
    search = tuner(GradientBoostingRegressor(n_estimators=1), {"max_depth": (1, 2)}, cv=2)
    search.fit(X, Y, monitor=lambda *args: calls.append(1))
    assert len(calls) == 2 * 2 + 1


def test_a_warm_start_goes_on_when_a_callback_has_kept_state(tuner):
    class Monitor:
        def __call__(self, *args):
            self.calls = getattr(self, "calls", 0) + 1

    monitor, space = Monitor(), {"learning_rate": (0.1, 1.0)}
    search = tuner(
        GradientBoostingRegressor(n_estimators=1), space, n_iter=2, cv=2, warm_start=True
    )
    search.fit(X, Y, monitor=monitor).set_params(n_iter=3).fit(X, Y, monitor=monitor)
    assert monitor.calls == 3 * 2 + 2
    with pytest.raises(ValueError, match="data changed"):
        search.fit(X, Y, monitor=monitor, sample_weight=Y + 1)
    with pytest.raises(ValueError, match="the constraints changed"):
        search.set_params(constraints=[Constraint("fit_time", high=9)]).fit(X, Y, monitor=monitor)


def test_a_comparison_leaks_no_group_through_a_tuners_own_cv():
    rng, groups = np.random.default_rng(0), np.arange(120) // 6
    data = rng.random((20, 2))[groups], rng.random(20)[groups]
    space = {"max_depth": (8, 9)}
    search = EGOSearchCV(DecisionTreeRegressor(random_state=0), space, cv=KFold(3, shuffle=True))
    assert compare_tuners({"a": search}, *data, cv=2, groups=groups)["inner_score"].max() < 0.5
    with pytest.raises(ValueError, match=r"The cv of 'a'.*leaks"):
        compare_tuners({"a": search.set_params(cv=ShuffleSplit(2))}, *data, groups=groups)
    with pytest.raises(ValueError, match="cannot reach"):
        compare_tuners({"a": make_pipeline(StandardScaler(), search)}, *data, groups=groups)


def test_a_comparison_takes_a_baseline_and_weights():
    outer, weights = KFold(3, shuffle=True, random_state=0), 1.0 + 9 * Y
    tuners = {"plain": Ridge(), "tuned": EGOSearchCV(Ridge(), {"alpha": (1.0, 1.0)}, cv=2)}
    table = compare_tuners(tuners, X, Y, cv=outer, sample_weight=weights)
    expected = [
        Ridge().fit(X[train], Y[train], weights[train]).score(X[test], Y[test], weights[test])
        for train, test in outer.split(X)
    ]
    assert list(table["outer_score"]) == pytest.approx(expected * 2)
    assert set(summarize_comparison(table).index) == set(tuners)


@pytest.mark.parametrize(
    ("scoring", "column", "label"),
    [
        ("accuracy", "accuracy", "accuracy"),
        (None, "score", "score"),
        (make_scorer(accuracy_score), "score", "accuracy_score"),
    ],
)
def test_a_constraint_on_another_score_ranks_the_feasible_first(tuner, scoring, column, label):
    X, y = make_classification(300, weights=[0.85], flip_y=0.1, random_state=0)
    space = {"class_weight": [{0: 1, 1: weight} for weight in (1, 2, 4, 10, 30, 100)]}
    options = {"scoring": scoring, "constraints": [Constraint("recall", low=0.7)], "cv": 3}
    search = tuner(LogisticRegression(), space, **options).fit(X, y)
    results = pd.DataFrame(search.cv_results_)
    scores, ranks = results[f"mean_test_{column}"], results[f"rank_test_{column}"]
    feasible = results["mean_test_recall"] >= 0.7
    assert search.best_score_ == scores[feasible].max() < scores.max()
    assert ranks[search.best_index_] == 1
    assert ranks[feasible].max() < ranks[~feasible].min()
    assert search.score(X, y) == accuracy_score(y, search.predict(X))
    run = search.optimizer_.run_
    assert run.labels == {"value": label}
    assert list(run.fold_scores[2]["recall"]) == list(results.filter(regex=r"\d_test_rec").iloc[2])


@pytest.mark.parametrize("prune", [False, True])
def test_the_optimiser_of_pairs_has_each_candidates_folds(prune):
    pairs = [(C | {"kernel": ["linear"]}, 3), (C | {"gamma": (0.1, 1.0)}, 9)]
    search = EGOSearchCV(SVC(), pairs, scoring="f1_macro", prune=prune, random_state=0).fit(X, Y)
    run, splits = search.optimizer_.run_, pd.DataFrame(search.cv_results_).filter(regex=r"^split\d")
    assert run.labels == {"value": "f1_macro"}
    for number, row in splits.iterrows():
        assert list(run.fold_scores[number]["value"]) == list(row.dropna())
    stopped = search.optimizer_.history_["status"] == "stopped"
    assert list(stopped) == list(splits.isna().any(axis=1))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_scikit_learns_callbacks_see_every_fit(tmp_path, n_jobs):
    class Callback(FitCallback):
        def setup(self, estimator, context):
            pass

        teardown = on_fit_task_begin = setup

        def on_fit_task_end(self, estimator, context):
            (tmp_path / f"{context.task_name} {context.task_id} {estimator.n_iter}").touch()

    EGOSearchCV(SVC(), C, n_iter=3, cv=2, n_jobs=n_jobs).set_callbacks(Callback()).fit(X, Y)
    assert len(list(tmp_path.glob("candidate-split-evaluation * 3"))) == 6


def test_a_comparison_keeps_time_order_if_a_tuner_does():
    time, walk = np.arange(300.0)[:, None], np.random.default_rng(0).normal(size=300).cumsum()
    model, inner = DecisionTreeRegressor(random_state=0), TimeSeriesSplit(2, gap=3)
    search = EGOSearchCV(model, {"max_depth": (9, 9)}, cv=inner)
    expected = cross_validate(search, time, walk, cv=TimeSeriesSplit(5, gap=3))["test_score"]
    for tuner in (search, make_pipeline(StandardScaler(), search)):
        table = compare_tuners({"tuner": tuner}, time, walk)
        assert list(table["outer_score"]) == pytest.approx(expected)
    with pytest.raises(ValueError, match="time order"):
        compare_tuners({"tuner": search}, time, walk, cv=KFold(3))


def test_a_comparison_takes_its_tuners_scoring_and_weighs_a_pipeline():
    outer, weights = KFold(3, shuffle=True, random_state=0), 1.0 + 9 * Y
    model, space = make_pipeline(StandardScaler(), Ridge(50)), {"ridge__alpha": [50]}
    name = "neg_mean_absolute_error"
    tuners = {
        "plain": model,
        "ours": EGOSearchCV(model, space, scoring=name, cv=2),
        "grid": GridSearchCV(model, space, scoring=["r2", name], refit=name, cv=2),
    }
    table = compare_tuners(tuners, X, Y, cv=outer, sample_weight=weights)
    expected = []
    for train, test in outer.split(X):
        model.fit(X[train], Y[train], ridge__sample_weight=weights[train])
        expected.append(-np.average(abs(model.predict(X[test]) - Y[test]), weights=weights[test]))
    assert list(table["outer_score"]) == pytest.approx(expected * 3)
    assert {table.columns.name, summarize_comparison(table).columns.name, *table.scoring} == {name}
