"""Built-in spaces, and what the shipped weights expect of a search."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn import ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import load_diabetes, load_digits, load_wine
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sk_egonn as sk
from sk_egonn.experience import knows
from sk_egonn.experience.families import FAMILIES
from sk_egonn.study.problem import Problem

WINE = load_wine(return_X_y=True)
DIABETES = load_diabetes(return_X_y=True)
SVC_SPACE = {"C": (1e-3, 1e3, "log-uniform"), "gamma": (1e-5, 10.0, "log-uniform")}


def estimator_named(name, package):
    if package != "sklearn":
        return getattr(pytest.importorskip(package), name)()
    modules = ensemble, linear_model, neighbors, neural_network, svm, tree
    return next(getattr(module, name) for module in modules if hasattr(module, name))()


def source(experience, space, direction="minimize"):
    problem = Problem(space, direction, None)
    return experience.source_for(problem), problem.space


def expected(experience, space, points):
    """The prior mean at these points."""
    found, space = source(experience, space)
    codes, _ = space.from_plain(points)
    return found.losses[0].posterior(space.features(space.unit(codes))).mean


@pytest.mark.parametrize(
    ("name", "package"), [(name, family.package) for family in FAMILIES for name in family.classes]
)
def test_both_ends_of_a_built_in_space_can_be_fitted(name, package):
    estimator = estimator_named(name, package)
    X, y = (part[::4] for part in (WINE if is_classifier(estimator) else DIABETES))
    space = sk.Experience(estimator, X, y).space
    short = {n: 2 for n in ("n_estimators", "max_iter", "epochs") if n in estimator.get_params()}
    axes = Problem(space, "minimize", None).space
    for end in (axes.low, axes.high):
        with warnings.catch_warnings(action="ignore"):
            model = clone(estimator).set_params(**axes.named(end) | short).fit(X[::2], y[::2])
        assert np.isfinite(model.predict(X)).all()


def test_a_space_reaches_through_pipelines_and_wrappers():
    inner = TransformedTargetRegressor(make_pipeline(StandardScaler(), svm.SVR()))
    whole = Pipeline([("skip", "passthrough"), ("model", inner)])
    names = [f"model__regressor__svr__{name}" for name in ("C", "gamma", "epsilon")]
    assert list(sk.Experience(whole, *DIABETES).space) == names
    assert "estimator__C" in sk.Experience(CalibratedClassifierCV(svm.SVC())).space


def test_a_space_follows_the_data_that_reaches_the_estimator():
    X, y = WINE
    frame = pd.DataFrame(X).rename(columns=str).assign(colour=np.resize(list("rgb"), len(X)))
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), remainder=StandardScaler())
    texts = [f"word{i % 50} word{i % 7} label{label}" for i, label in enumerate(y)]
    for steps, data in [
        (["passthrough"], 1000 * X),
        (["passthrough"], sparse.csr_array(X)),
        ([StandardScaler(), PCA(2)], X.tolist()),
        ([columns], frame),
        ([TfidfVectorizer()], texts),
    ]:
        model = make_pipeline(*steps, svm.SVC())
        gamma = sk.Experience(model, data, y).space["svc__gamma"]
        assert gamma.high / model.fit(data, y)[-1]._gamma == pytest.approx(30, rel=0.05)


def test_a_space_follows_the_scale_of_the_target():
    X, y = DIABETES
    plain = sk.Experience(svm.SVR(), X, 1000 * y).space["epsilon"]
    logged = TransformedTargetRegressor(svm.SVR(), func=np.log, inverse_func=np.exp)
    assert plain.high == pytest.approx(1000 * y.std(), rel=0.05)
    high = sk.Experience(logged, X, y).space["regressor__epsilon"].high
    assert high == pytest.approx(np.log(y).std(), rel=0.05)


@pytest.mark.parametrize("X", [np.zeros((4, 1)), np.full((4, 2), np.nan), [["a"]] * 4])
def test_degenerate_data_still_gives_a_space(X):
    for estimator in (svm.SVR(), ensemble.RandomForestRegressor(), linear_model.ElasticNet()):
        assert Problem(sk.Experience(estimator, X, [1] * 4).space, "minimize", None).space.names


def test_what_the_user_has_set_is_left_alone():
    forest = ensemble.RandomForestClassifier(max_features=3, oob_score=True)
    assert set(sk.Experience(forest).space) == {"min_samples_leaf", "min_samples_split"}
    assert list(sk.Experience(svm.SVC(kernel="linear")).space) == ["C"]
    with pytest.raises(ValueError, match=r"Nothing is left to tune.*alpha"):
        _ = sk.Experience(linear_model.Ridge(alpha=3)).space


def test_a_setting_under_an_alias_is_left_alone():
    lightgbm, xgboost = pytest.importorskip("lightgbm"), pytest.importorskip("xgboost")
    space = sk.Experience(lightgbm.LGBMClassifier(lambda_l2=1, boosting_type="goss")).space
    assert "num_leaves" in space and not {"reg_lambda", "subsample"} & space.keys()
    assert "learning_rate" not in sk.Experience(xgboost.XGBRegressor(eta=0.05)).space


def test_an_unknown_estimator_is_refused_with_the_known_ones():
    class Mine(svm.SVC):
        pass

    assert knows(Mine())
    frozen = FrozenEstimator(svm.SVC().fit(*WINE))
    for unknown in (linear_model.LogisticRegressionCV(), frozen, svm.SVC, None):
        assert not knows(unknown)
    with pytest.raises(ValueError, match=r"for GaussianNB.*LGBMClassifier.*NNRegressor"):
        sk.Experience(make_pipeline(StandardScaler(), GaussianNB()))


def test_it_ranks_settings_on_data_that_it_never_saw():
    X, y = load_digits(return_X_y=True)
    X, y, X_test, y_test = X[:300], y[:300], X[300:600], y[300:600]
    points = list(ParameterGrid({n: np.geomspace(*ends[:2], 6) for n, ends in SVC_SPACE.items()}))
    errors = [1 - svm.SVC(**point).fit(X, y).score(X_test, y_test) for point in points]
    means = expected(sk.Experience(svm.SVC(), X, y), SVC_SPACE, points)
    assert stats.spearmanr(means, errors).statistic > 0.6
    first = sk.EGOOptimizer(SVC_SPACE, related=[sk.Experience(svm.SVC(), X, y)]).ask()
    assert 1 - svm.SVC(**first).fit(X, y).score(X_test, y_test) < np.quantile(errors, 0.3)


def test_prefixes_and_aliases_make_no_difference():
    lightgbm = pytest.importorskip("lightgbm")
    bare, ranges = lightgbm.LGBMRegressor(), [(2, 64), (0.01, 50.0)]
    piped = Pipeline([("pca", PCA()), ("m", bare)])

    def means(estimator, *names):
        points = [dict(zip(names, values, strict=True)) for values in [(3, 0.1), (60, 40.0)]]
        return expected(sk.Experience(estimator), dict(zip(names, ranges, strict=True)), points)

    plain = means(bare, "num_leaves", "reg_lambda")
    assert abs(plain[0] - plain[1]) > 0.1
    assert means(bare, "x__max_leaves", "x__lambda_l2") == pytest.approx(plain)
    assert means(piped, "num_leaves", "reg_lambda") == pytest.approx(plain)
    assert means(piped, "m__num_leaves", "m__reg_lambda") == pytest.approx(plain)


def test_it_says_nothing_of_other_steps_or_estimators():
    model = make_pipeline(TfidfVectorizer(), ensemble.RandomForestClassifier())
    assert not source(sk.Experience(model), {"tfidfvectorizer__max_features": (9, 99)})[0].losses
    bagged = ensemble.BaggingClassifier(ensemble.RandomForestClassifier())
    assert not source(sk.Experience(bagged), {"max_features": (0.1, 1.0)})[0].losses
    assert not source(sk.Experience(linear_model.Ridge()), {"alpha": (0.1, 9.0)})[0].losses

    costs = {"m__C": SVC_SPACE["C"]}
    branches = [{"m": [linear_model.LogisticRegression()]} | costs, {"m": [svm.SVC()]} | costs]
    found, space = source(sk.Experience(Pipeline([("m", svm.SVC())])), branches)
    unit = space.snap(np.random.default_rng(0).random((20, space.n_axes)))
    means = found.losses[0].posterior(space.features(unit)).mean
    assert np.array_equal(means != 0, unit[:, -1] > 0.5)
    assert np.all(found.portfolio[:, -1] > 0.5)


def test_the_gradients_match_differences():
    space = SVC_SPACE | {"kernel": ["rbf", "poly", "linear"], "tol": (1e-4, 1e-2)}
    space["epsilon"] = sk.Steps(0.05, 0.5, 0.05)
    found, space = source(sk.Experience(svm.SVR()), space)
    rng = np.random.default_rng(0)
    X = space.features(rng.random((5, space.n_axes)))
    step = 1e-7 * rng.standard_normal(X.shape) * space.ordered_features
    for function in (found.losses[0].posterior, found.losses[0].basis):
        values, _, pull_back = function(X)
        weights = rng.standard_normal(values.shape)
        rises = np.atleast_2d(weights * (function(X + step).mean - values)).sum(axis=0)
        assert (pull_back(weights, 0) * step).sum(axis=1) == pytest.approx(rises, rel=1e-3)


def test_free_rounds_make_up_for_a_low_learning_rate():
    experience = sk.Experience(ensemble.HistGradientBoostingRegressor(max_iter=10))
    space = {"learning_rate": (0.02, 0.9, "log-uniform")}
    points = [{"learning_rate": 0.03}, {"learning_rate": 0.5}]
    slow, quick = expected(experience, space, points)
    assert slow > quick
    slow, quick = expected(experience.with_free("max_iter", 10, 2000), space, points)
    assert slow < quick


def test_an_objective_of_time_gets_the_cost():
    experience, ways = sk.Experience(ensemble.RandomForestRegressor()), ["minimize", "maximize"]
    direction = dict(zip(["fit_time", "r2"], ways, strict=True))
    found, _ = source(experience, {"n_estimators": (5, 400, "log-uniform")}, direction)
    seconds, loss = (found.losses[i].posterior(np.array([[0.1], [0.9]])).mean for i in range(2))
    assert seconds[0] < seconds[1] and loss[0] > loss[1]


def test_a_run_with_experience_survives_pickling_and_keeps_no_data():
    experience = sk.Experience(svm.SVC(), *load_digits(return_X_y=True))
    assert len(pickle.dumps(experience)) < 5000
    run = sk.EGOOptimizer(experience.space, related=[experience], random_state=0)
    run.run(lambda point: np.log(point["C"] / 5) ** 2 + np.log(point["gamma"] * 900) ** 2, 10)
    assert run.history_["origin"].iloc[0] == "related"
    assert pickle.loads(pickle.dumps(run)).ask() == run.ask()


def test_it_guides_an_optuna_study():
    optuna = pytest.importorskip("optuna")
    from sk_egonn.integrations.optuna import EGOSampler

    def objective(trial):
        trial.suggest_categorical("kernel", ["sigmoid", "rbf", "poly"])
        trial.suggest_float("gamma", 1e-9, 1e6, log=True)
        return trial.suggest_float("C", 1e-9, 1e3, log=True)

    study = optuna.create_study(sampler=EGOSampler(seed=0, related=[sk.Experience(svm.SVC())]))
    study.optimize(objective, 2)
    guided = study.trials[1].params
    assert guided["kernel"] == "rbf" and 1e-4 < guided["gamma"] < 1 and guided["C"] > 0.1
