"""The known estimators. A family has a space and, if it was recorded, the inputs of a network."""

from collections.abc import Callable
from typing import NamedTuple

from . import inputs, spaces
from .settings import Settings
from .shape import Shape


class Learned(NamedTuple):
    network: str  # the name of a file of weights
    inputs: Callable[[Settings, Shape], list[float]]


class Family(NamedTuple):
    """Classes go by name, so that no library is imported for an estimator that is not in use."""

    package: str
    classes: tuple[str, ...]
    space: Callable[[Settings, Shape], spaces.Dimensions]
    learned: Learned | None = None


def _both(stem: str) -> tuple[str, str]:
    return f"{stem}Classifier", f"{stem}Regressor"


FAMILIES = [
    Family("lightgbm", _both("LGBM"), spaces.lightgbm, Learned("boosting", inputs.lightgbm)),
    Family("xgboost", _both("XGB"), spaces.xgboost, Learned("boosting", inputs.xgboost)),
    Family(
        "sklearn",
        _both("HistGradientBoosting"),
        spaces.hist_gradient_boosting,
        Learned("boosting", inputs.sklearn_boosting),
    ),
    Family(
        "sklearn",
        _both("GradientBoosting"),
        spaces.gradient_boosting,
        Learned("boosting", inputs.sklearn_boosting),
    ),
    Family(
        "sklearn",
        (*_both("RandomForest"), *_both("ExtraTrees")),
        spaces.forest,
        Learned("forest", inputs.forest),
    ),
    Family(
        "sklearn",
        ("SVC", "SVR"),
        spaces.support_vectors,
        Learned("support_vectors", inputs.support_vectors),
    ),
    Family("sklearn", _both("MLP"), spaces.perceptron, Learned("perceptron", inputs.perceptron)),
    Family("sklearn", _both("DecisionTree"), spaces.decision_tree),
    Family("sklearn", ("LinearSVC", "LinearSVR"), spaces.linear_support_vectors),
    Family("sklearn", ("LogisticRegression",), spaces.logistic_regression),
    Family("sklearn", ("Ridge", "RidgeClassifier"), spaces.ridge),
    Family("sklearn", ("ElasticNet", "Lasso"), spaces.elastic_net),
    Family("sklearn", _both("KNeighbors"), spaces.neighbours),
    Family("sk_egonn", ("NNRegressor",), spaces.nn_regressor),
]
PACKAGES = {family.package for family in FAMILIES}


def recognise(estimator: object) -> tuple[Family, Settings] | None:
    """A user's subclass counts. A library's does not: `LogisticRegressionCV` is another model."""
    for kind in type(estimator).__mro__:
        if (package := kind.__module__.partition(".")[0]) in PACKAGES:
            for family in FAMILIES:
                if family.package == package and kind.__name__ in family.classes:
                    return family, Settings(estimator, kind)
            if "Mixin" not in kind.__name__:
                break
    return None
