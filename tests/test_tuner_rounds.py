"""Boosting rounds: one fit a fold scores many numbers of them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.datasets import make_friedman1
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, cross_validate
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR

from sk_egonn import Constraint, EGOSearchCV

X, Y = make_friedman1(160, 5, noise=2, random_state=0)
TABLE = pd.DataFrame(X, columns=list("abcde")).assign(kind=np.where(X[:, 3] > 0.5, "x", "y"))
CLASSES = np.digitize(Y, [12, 17])
WEIGHTS = 1.0 + 4 * (X[:, 0] > 0.5)
CV = KFold(3, shuffle=True, random_state=0)
RATE = {"learning_rate": (0.15, 0.5)}


def lightgbm(kind, **params):
    params |= {"subsample": 0.7, "subsample_freq": 2, "colsample_bytree": 0.7, "verbose": -1}
    params |= {"n_jobs": 1}
    return getattr(pytest.importorskip("lightgbm"), f"LGBM{kind}")(random_state=0, **params)


def xgboost(kind, **params):
    params |= {"subsample": 0.7, "colsample_bytree": 0.7, "max_depth": 2, "max_bin": 16}
    return getattr(pytest.importorskip("xgboost"), f"XGB{kind}")(random_state=0, **params)


def histograms(kind, **params):
    make = HistGradientBoostingRegressor if kind == "Regressor" else HistGradientBoostingClassifier
    return make(max_features=0.7, max_depth=2, max_bins=16, random_state=0, **params)


def classic(kind, **params):
    make = GradientBoostingRegressor if kind == "Regressor" else GradientBoostingClassifier
    return make(subsample=0.7, max_depth=2, random_state=0, **params)


BOOSTERS = [
    (lightgbm, "n_estimators"),
    (xgboost, "n_estimators"),
    (histograms, "max_iter"),
    (classic, "n_estimators"),
]


def searched(model, space, X=X, y=Y, fit=None, **options):
    options = {"n_iter": 2, "cv": CV, "random_state": 0, "initial_points": []} | options
    return EGOSearchCV(model, space, **options).fit(X, y, **fit or {})


def assert_reproduced(search, X=X, y=Y, **params):
    """An ordinary cross-validation of each candidate gives the scores that are reported."""
    results, options = search.cv_results_, {"scoring": search.scoring, "params": params}
    for row, settings in enumerate(results["params"]):
        model = clone(search.estimator).set_params(**clone(settings, safe=False))
        train = search.return_train_score
        scores = cross_validate(model, X, y, cv=search.cv, return_train_score=train, **options)
        for key in (key for key in scores if not key.endswith("_time")):
            n_run = results["n_splits_run"][row] if search.prune else search.n_splits_
            ours = [results[f"split{k}_{key}"][row] for k in range(n_run)]
            assert ours == pytest.approx(scores[key][:n_run], rel=1e-9)
    assert search.optimizer_.best_params_ == search.best_params_


@pytest.mark.parametrize(("make", "rounds"), BOOSTERS)
def test_rounds_are_chosen_behind_a_column_transformer_and_inside_a_wrapper(make, rounds):
    columns = ColumnTransformer([("kind", OneHotEncoder(), ["kind"])], remainder="passthrough")
    pipeline = Pipeline([("columns", columns), ("model", make("Regressor"))])
    model = TransformedTargetRegressor(pipeline, transformer=StandardScaler())
    space = {f"regressor__model__{k}": x for k, x in (RATE | {rounds: (3, 10**6)}).items()}
    search = searched(model, space, TABLE, n_iter=1, return_train_score=True)
    assert 3 < search.best_params_[f"regressor__model__{rounds}"] < 200
    assert_reproduced(search, TABLE)
    assert pickle.loads(pickle.dumps(search)).predict(TABLE) == pytest.approx(search.predict(TABLE))


@pytest.mark.parametrize(("make", "rounds"), BOOSTERS)
def test_several_metrics_and_weights(make, rounds):
    with sklearn.config_context(enable_metadata_routing=True):
        names = ("accuracy", "neg_log_loss")
        scoring = {name: get_scorer(name).set_score_request(sample_weight=True) for name in names}
        model = Pipeline([("model", make("Classifier").set_fit_request(sample_weight=True))])
        options = {"scoring": scoring, "refit": "neg_log_loss", "fit": {"sample_weight": WEIGHTS}}
        space = {f"model__{rounds}": (2, 500), "model__learning_rate": [0.4]}
        search = searched(model, space, y=CLASSES, **options)
        assert_reproduced(search, y=CLASSES, sample_weight=WEIGHTS)


@pytest.mark.parametrize(
    ("make", "rounds", "params"),
    [
        (histograms, "max_iter", {"early_stopping": True, "n_iter_no_change": 2}),
        (classic, "n_estimators", {"n_iter_no_change": 2}),
        (lightgbm, "num_iterations", {"boosting_type": "dart"}),
        (xgboost, "n_estimators", {"booster": "dart", "rate_drop": 0.2}),
    ],
)
@pytest.mark.filterwarnings("ignore:Found `num_iterations`")
def test_boosters_that_stop_themselves_or_revise_their_trees(make, rounds, params):
    assert_reproduced(searched(make("Regressor", **params), RATE | {rounds: (2, 30)}))


def test_one_fit_a_fold_finds_nearly_the_best_number_and_stops():
    class Counting(GradientBoostingRegressor):
        def fit(self, X, y, **params):
            super().fit(X, y, **params)
            trained.append(len(self.estimators_))
            return self

    trained, model = [], Counting(learning_rate=0.2, max_depth=1, n_estimators=2)
    search = searched(model, {"n_estimators": (1, 5000)}, n_iter=9, initial_points=None)
    assert search.cv_results_["params"][0] == {"n_estimators": 2}
    assert len(trained) == 2 * 3 + 1
    assert max(trained) < 600
    curves = [
        [
            1 - np.mean((Y[test] - stage) ** 2) / Y[test].var()
            for stage in clone(model)
            .set_params(n_estimators=300)
            .fit(X[train], Y[train])
            .staged_predict(X[test])
        ]
        for train, test in CV.split(X)
    ]
    assert search.best_score_ == pytest.approx(np.max(np.mean(curves, axis=0)), abs=0.01)


def test_a_score_that_stands_still_at_first_does_not_end_a_training():
    model, is_rare = lightgbm("Classifier", learning_rate=0.01), np.quantile(Y, 0.8) < Y
    assert searched(model, {"n_estimators": (1, 400)}, y=is_rare, scoring="f1").best_score_ > 0.3


def test_a_booster_that_starts_slowly_is_not_stopped_for_trailing():
    model, slow = lightgbm("Regressor", learning_rate=0.3, num_leaves=3), {"reg_lambda": 300.0}
    space = {"n_estimators": (5, 999), "reg_lambda": (0.0, 1000.0)}
    search = searched(model, space, initial_points=[{"reg_lambda": 0.0, "n_estimators": 100}, slow])
    longest = cross_validate(model.set_params(n_estimators=999, **slow), X, Y, cv=CV)["test_score"]
    assert search.cv_results_["mean_test_score"][1] == pytest.approx(longest.mean(), abs=0.05)


def test_pruning_workers_and_a_warm_start():
    model, space = lightgbm("Regressor"), {"n_estimators": (5, 90), "learning_rate": (1e-3, 0.5)}
    first = [{"learning_rate": rate} for rate in (0.2, 0.15, 0.25, 0.1, 1e-3, 2e-3)]
    search = searched(model, space, n_iter=3, initial_points=first, prune=True, warm_start=True)
    search = pickle.loads(pickle.dumps(search)).set_params(n_iter=6).fit(X, Y)
    assert search.cv_results_["pruned"][4:].any()
    assert_reproduced(search)
    alone = searched(model, space, n_iter=4, n_points=2)
    shared = searched(model, space, n_iter=4, n_points=2, n_jobs=2)
    assert alone.cv_results_["params"] == shared.cv_results_["params"]


def test_given_rounds_are_kept_and_levels_are_honoured():
    first = [{"n_estimators": 3, "max_depth": 1}, {"n_estimators": 7, "max_depth": 1}]
    space = {"n_estimators": [3, 7, 20], "max_depth": (1, 2)}
    search = searched(classic("Regressor"), space, n_iter=9, initial_points=first)
    chosen = [{"n_estimators": 20, "max_depth": depth} for depth in (2, 1)]
    assert search.cv_results_["params"] == first + chosen
    assert "n_estimators is at its upper bound" in search.summary()
    with pytest.raises(ValueError, match="'n_estimators' is 5"):
        searched(classic("Regressor"), space, initial_points=[{"n_estimators": 5}])


@pytest.mark.parametrize("pairs", [False, True])
def test_a_choice_of_models_of_which_some_are_boosters(pairs):
    boosters, forest = [lightgbm("Regressor"), xgboost("Regressor")], ExtraTreesRegressor()
    spaces = [
        {"model": boosters, "model__n_estimators": (2, 40)},
        {"model": [forest.set_params(random_state=0)], "model__n_estimators": (1, 2)},
    ]
    first, seen = {"model": forest, "model__n_estimators": 2}, []
    spaces = [(space, 2) for space in spaces] if pairs else spaces
    search = EGOSearchCV(Pipeline([("model", SVR())]), spaces, cv=CV, initial_points=[first])
    search.fit(X, Y, callback=lambda optimizer: seen.append(optimizer.best_params_))
    assert len(search.cv_results_["params"]) == 4
    assert search.cv_results_["params"][2 * pairs] == first
    assert search.best_params_ in seen
    assert f"Best: candidate {search.best_index_}" in search.summary()
    assert_reproduced(search)


def test_categorical_columns_small_sizes_and_an_earlier_search():
    model, space = lightgbm("Regressor"), RATE | {"n_estimators": (2, 60)}
    table = TABLE.astype({"kind": "category"})
    earlier = searched(model, space, table, n_iter=3)
    assert_reproduced(earlier, table)
    search = searched(model, space, n_iter=4, related=[earlier], resource="n_samples")
    assert search.related_weights_.shape == (1,)
    assert search.best_params_.keys() == space.keys()
    assert_reproduced(searched(model, {"n_estimators": (2, 60)}, related=[earlier]))


@pytest.mark.parametrize("case", ["constraint", "several outputs", "monitor"])
def test_where_a_training_cannot_be_shared_rounds_are_searched_as_any_parameter(case):
    model, name, y, options = classic("Regressor"), "n_estimators", Y, {}
    if case == "constraint":
        options = {"constraints": [Constraint("size", high=4, func=lambda p: p[name])]}
    elif case == "monitor":
        options = {"fit": {"monitor": lambda *_: False}}
    else:
        model, name, y = MultiOutputRegressor(model), f"estimator__{name}", np.c_[Y, -Y]
    search = searched(model, {name: (1, 9)}, y=y, n_iter=3, **options)
    assert len(set(search.cv_results_[f"param_{name}"])) == 3
    assert_reproduced(search, y=y)
