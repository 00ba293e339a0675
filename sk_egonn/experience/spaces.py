"""The built-in spaces. Each range holds the library's default, or comes as near as a log can."""

from ..space.dimensions import Ordinal
from ..space.scikit_optimize import Categorical, Integer, Real
from .settings import Settings
from .shape import Shape

Dimensions = dict[str, Real | Integer | Categorical | Ordinal]

MAX_ROUNDS = 2000  # few fits get this far, since a tuner stops when more rounds do not help
FOLD_SHARE = 0.5  # of the rows, the least that a fold of a cross-validation trains on


def _log(low: float, high: float) -> Real:
    return Real(float(f"{low:.2g}"), float(f"{high:.2g}"), prior="log-uniform")


def _count(low: int, high: float) -> Integer:
    return Integer(low, max(int(high), low + 1), prior="log-uniform")


def _leaves(shape: Shape) -> Integer:
    return _count(2, min(max(shape.rows / 16, 32), 512))


def _leaf_rows(shape: Shape, low: int = 2) -> Integer:
    return _count(low, min(max(shape.rows / 20, 20), 200))


def _share_of_columns(shape: Shape) -> Real:
    return Real(round(min(max(1 / shape.columns, 0.1), 0.5), 2), 1.0)


def lightgbm(settings: Settings, shape: Shape) -> Dimensions:
    space = {
        "n_estimators": _count(10, MAX_ROUNDS),
        "learning_rate": _log(0.015, 0.3),
        "num_leaves": _leaves(shape),
        "min_child_samples": _leaf_rows(shape),
        "colsample_bytree": _share_of_columns(shape),
        "reg_lambda": _log(1e-3, 100),
    }
    # LightGBM samples rows only if it is told how often, and GOSS has a way of its own.
    if not settings.is_chosen("boosting_type", "data_sample_strategy", "subsample"):
        space |= {"subsample": Real(0.4, 1.0), "subsample_freq": Categorical([1])}
    return space | {"extra_trees": Categorical([False, True])}


def xgboost(settings: Settings, shape: Shape) -> Dimensions:
    space = {"n_estimators": _count(10, MAX_ROUNDS), "learning_rate": _log(0.015, 0.3)}
    if settings.get("booster") == "gblinear":
        return space | {"reg_lambda": _log(1e-6, 10), "reg_alpha": _log(1e-6, 1)}
    return space | {
        "max_depth": Integer(1, 8 if shape.rows < 3000 else 12),
        "min_child_weight": _log(0.1, _leaf_rows(shape).high / (4 if settings.classifies else 1)),
        "subsample": Real(0.4, 1.0),
        "colsample_bytree": _share_of_columns(shape),
        "reg_lambda": _log(0.01, 100),
    }


def hist_gradient_boosting(settings: Settings, shape: Shape) -> Dimensions:
    return {
        "max_iter": _count(10, MAX_ROUNDS / 2),
        "learning_rate": _log(0.02, 0.3),
        "max_leaf_nodes": _leaves(shape),
        "min_samples_leaf": _leaf_rows(shape),
        "max_features": _share_of_columns(shape),
        "l2_regularization": _log(1e-3, 100),
    }


def gradient_boosting(settings: Settings, shape: Shape) -> Dimensions:
    return {
        "n_estimators": _count(10, MAX_ROUNDS / 2),
        "learning_rate": _log(0.02, 0.3),
        "max_depth": Integer(1, 8),
        "min_samples_leaf": _leaf_rows(shape, 1),
        "subsample": Real(0.4, 1.0),
        "max_features": _share_of_columns(shape),
    }


def forest(settings: Settings, shape: Shape) -> Dimensions:
    """More trees are never worse, so their number is the user's to choose."""
    space = {
        "max_features": _log(min(shape.columns**-0.5 / 2, 0.5), 1),
        "min_samples_leaf": _count(1, min(max(shape.rows / 50, 5), 100)),
        "min_samples_split": _count(2, 20),
    }
    if not settings.is_chosen("oob_score", "max_samples"):  # both need the bootstrap
        space["bootstrap"] = Categorical([True, False])
    return space


def decision_tree(settings: Settings, shape: Shape) -> Dimensions:
    """A tree has fewer leaves than rows, so the top of that range is no limit at all."""
    return {"max_leaf_nodes": _count(2, shape.rows), "min_samples_leaf": _leaf_rows(shape, 1)}


def linear_support_vectors(settings: Settings, shape: Shape) -> Dimensions:
    scale = shape.target_scale
    return {"C": _log(min(scale / 1e4, 1), max(100 * scale, 1))}


def support_vectors(settings: Settings, shape: Shape) -> Dimensions:
    """`gamma` surrounds the value of "scale". Large values of `C` are slow for a linear kernel."""
    kernel, scale = settings.get("kernel"), shape.target_scale
    highest = (1000 if kernel == "rbf" else 30) * scale
    space = {"C": _log(min(scale / (30 if kernel == "rbf" else 1000), 1), max(highest, 1))}
    if kernel in ("rbf", "poly", "sigmoid"):
        usual = 1 / (shape.columns * shape.entry_variance)
        space["gamma"] = _log(usual / 300, usual * (30 if kernel == "rbf" else 3))
    if kernel == "poly":
        space |= {"degree": Integer(2, 4), "coef0": Real(0.0, 2.0)}
    if not settings.classifies:
        space["epsilon"] = _log(min(scale / 300, 0.1), max(scale, 0.1))
    return space


def logistic_regression(settings: Settings, shape: Shape) -> Dimensions:
    """scikit-learn 1.10 replaces `C` by its inverse, `alpha`."""
    has_alpha = "alpha" in settings and not settings.is_chosen("C")
    space = {"alpha" if has_alpha else "C": _log(1e-4, 1e4)}
    return space | ({"l1_ratio": Real(0.0, 1.0)} if settings.get("solver") == "saga" else {})


def ridge(settings: Settings, shape: Shape) -> Dimensions:
    """The penalty stands against a sum over the rows."""
    return {"alpha": _log(1e-5, max(10 * shape.rows * shape.entry_variance, 10))}


def elastic_net(settings: Settings, shape: Shape) -> Dimensions:
    """The lasso keeps no column once `alpha` is the target's deviation times the column's."""
    scale = shape.target_scale * shape.entry_variance**0.5
    space = {"alpha": _log(1e-5 * min(shape.target_scale, scale, 1e4), max(scale, 1))}
    return space | ({"l1_ratio": Real(0.01, 1.0)} if "l1_ratio" in settings else {})


def neighbours(settings: Settings, shape: Shape) -> Dimensions:
    space = {
        "n_neighbors": _count(1, min(FOLD_SHARE * shape.rows / 2, 200)),
        "weights": Categorical(["uniform", "distance"]),
    }
    return space if settings.is_chosen("metric") else space | {"p": Categorical([2, 1])}


def perceptron(settings: Settings, shape: Shape) -> Dimensions:
    sizes = [(16,), (32,), (64,), (100,), (64, 64), (128, 128)]
    space = {
        "hidden_layer_sizes": Ordinal(sizes + [(256, 256)] * (shape.rows >= 3000)),
        "activation": Categorical(["relu", "tanh"]),
        "alpha": _log(1e-5, 10),
    }
    if settings.get("solver") != "lbfgs":
        space["learning_rate_init"] = _log(2e-4, 0.05)
    return space


def nn_regressor(settings: Settings, shape: Shape) -> Dimensions:
    space = {"lr": _log(1e-3, 0.1)}
    if settings.is_chosen("module"):
        return space
    return space | {
        "hidden_layers": Integer(1, 3),
        "neurons": _count(4, 128),
        "activation": Categorical(["elu", "relu", "tanh"]),
        "alpha": _log(0.3, 300),
    }
