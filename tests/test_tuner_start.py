"""A search's first candidate, and the names in its space."""

import json

import pytest
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVC

from sk_egonn import EGOSearchCV, Experience
from sk_egonn.experience.libraries import LIGHTGBM_DEFAULTS, XGBOOST_DEFAULTS

X, Y = load_wine(return_X_y=True)
FOREST = RandomForestRegressor(2)
SPLIT = "randomforestclassifier__max_features"


def first(estimator, space):
    return EGOSearchCV(estimator, space, n_iter=1, cv=2, refit=False).fit(X, Y).best_params_


@pytest.mark.parametrize(
    ("estimator", "name", "dimension", "expected"),
    [
        (FOREST, "max_features", (1, 13), 13),
        (FOREST, "max_features", [1, 2, 4, 8], 8),
        (FOREST, "max_features", ["sqrt", "log2", None], None),
        (FOREST, "max_features", (0.1, 1.0), 1.0),
        (RandomForestRegressor(2, max_features=0.5), "max_features", (1, 13), 6),
        (RandomForestClassifier(2), "max_features", (1, 13), 3),
        (RandomForestClassifier(2), "max_features", (0.1, 1.0), 3 / 13),
        (FOREST, "min_samples_leaf", (0.01, 0.5), 0.01),
        (FOREST, "max_depth", (1, 20), 20),
        (FOREST, "max_depth", [2, None, 30], None),
        (FOREST, "max_samples", (0.2, 1.0), 1.0),
        (make_pipeline(FOREST), "randomforestregressor__max_features", (1, 9), 9),
        (SVC(), "gamma", (1e-9, 1.0, "log-uniform"), SVC().fit(X, Y)._gamma),
        (make_pipeline(StandardScaler(), SVC()), "svc__gamma", (1e-4, 1.0), 1 / 13),
        (make_pipeline(SimpleImputer(), SVC()), "svc__gamma", (1e-9, 1.0), 1 / (13 * X.var())),
        (make_pipeline(PolynomialFeatures(), RandomForestClassifier(2)), SPLIT, (1, 50), 10),
    ],
)
def test_the_first_candidate_means_what_the_estimator_does(estimator, name, dimension, expected):
    assert first(estimator, {name: dimension})[name] == pytest.approx(expected)


def test_lightgbms_settings_are_read_under_any_of_their_names():
    model = pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=2, verbose=-1)
    space = {"max_depth": (1, 12), "min_data_in_leaf": (1, 50), "feature_fraction": (0.2, 1.0)}
    assert first(model, space) == {"max_depth": 12, "min_data_in_leaf": 20, "feature_fraction": 1}
    assert first(model, {"max_depth": (-1, 12)}) == {"max_depth": -1}
    assert first(model, {"extra_tree": [True, False]}) == {"extra_tree": False}
    used = model.fit(X, Y).booster_.model_to_string()
    assert all(f"[{name}: {float(x):g}]" in used for name, x in LIGHTGBM_DEFAULTS.items())


def test_xgboosts_unstated_settings_are_those_that_it_trains_with():
    def leaves(config):
        for key, value in config.items():
            yield from leaves(value) if isinstance(value, dict) else [(key, value)]

    model = pytest.importorskip("xgboost").XGBRegressor()
    space = {"max_depth": (1, 9), "eta": (0.01, 1.0), "n_estimators": (5, 200)}
    assert first(model, space) == {"max_depth": 6, "eta": 0.3, "n_estimators": 100}
    used = dict(leaves(json.loads(model.fit(X, Y).get_booster().save_config())))
    numbers = {k: x for k, x in XGBOOST_DEFAULTS.items() if k in used and not isinstance(x, str)}
    numbers.pop("updater")
    assert len(numbers) > 12
    assert {name: float(used[name]) for name in numbers} == pytest.approx(numbers)


@pytest.mark.parametrize(
    ("library", "kind"), [("lightgbm", "LGBMRegressor"), ("xgboost", "XGBRegressor")]
)
def test_a_name_that_a_library_would_ignore_is_refused(library, kind):
    model = getattr(pytest.importorskip(library), kind)()
    with pytest.raises(ValueError, match=r"'learning_rat'.*'learning_rate'"):
        first(model, {"learning_rat": (0.01, 1.0)})
    with pytest.raises(ValueError, match="'model__depht'"):
        first(Pipeline([("model", SVC())]), {"model": [model], "model__depht": (1, 5)})


def test_an_unknown_name_in_any_sub_space_is_refused_before_a_fit():
    spaces = [{"model__C": (1.0, 2.0)}, {"model": [KNeighborsClassifier()], "model__C": (1.0, 2.0)}]
    with pytest.raises(ValueError, match="KNeighborsClassifier has no 'C'"):
        first(Pipeline([("model", SVC())]), spaces)


def test_a_warm_start_tries_the_initial_points_that_are_new(tuner):
    search = tuner(SVC(), {"C": (0.1, 9.0)}, n_iter=2, cv=2, initial_points=[{"C": 2.0}])
    tried = search.set_params(warm_start=True).fit(X, Y).cv_results_["params"]
    search.set_params(n_iter=4, initial_points=[*tried, {"C": 7.0}]).fit(X, Y)
    assert search.cv_results_["params"][:3] == [*tried, {"C": 7.0}]
    assert len(set(search.cv_results_["param_C"])) == 4
    with pytest.warns(UserWarning, match="raise n_iter"):
        search.set_params(initial_points=[{"C": 8.0}]).fit(X, Y)


def test_with_no_space_a_known_estimator_gets_the_built_in_one(tuner):
    model = make_pipeline(StandardScaler(), SVC(class_weight="balanced"))
    search = tuner(model, n_iter=4, cv=2, warm_start=True).fit(X, Y)
    assert search.search_spaces_ == Experience(model, X, Y).space
    assert search.search_spaces is None
    assert search.set_params(n_iter=5).fit(X, Y).best_params_.keys() == {"svc__C", "svc__gamma"}
    with pytest.raises(ValueError, match=r"GaussianNB.*LGBMClassifier"):
        tuner(GaussianNB()).fit(X, Y)


@pytest.mark.parametrize("use_experience", [False, True])
def test_experience_gives_the_candidates_after_the_first(use_experience):
    space = {"C": (0.01, 100.0, "log-uniform"), "gamma": (1e-7, 1.0, "log-uniform")}
    search = EGOSearchCV(SVC(), space, n_iter=3, cv=2, use_experience=use_experience).fit(X, Y)
    origins = search.optimizer_.study_.observations().origins
    assert set(origins[1:]) == {"related" if use_experience else "initial"}
    assert search.search_spaces_ == space


def test_lightgbm_just_works_and_keeps_quiet(capfd):
    model = pytest.importorskip("lightgbm").LGBMClassifier(n_jobs=1)
    search = EGOSearchCV(model, n_iter=3, cv=2, refit=False).fit(X, Y)
    assert search.best_score_ > 0.9
    assert search.best_params_.keys() == search.search_spaces_.keys()
    assert not capfd.readouterr().out


def test_a_search_that_counts_time_starts_from_boosters_that_learn_faster():
    def rates(**options):
        model = pytest.importorskip("lightgbm").LGBMClassifier(n_jobs=1)
        search = EGOSearchCV(model, n_iter=3, cv=2, initial_points=[], random_state=0, **options)
        return search.fit(X, Y).cv_results_["param_learning_rate"]

    assert rates(prune=True).prod() > rates().prod()
