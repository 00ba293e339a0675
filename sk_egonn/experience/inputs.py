"""Settings as the inputs of the learned networks, in terms that carry over between data sets.

Estimators that share a network share its inputs. Each input runs from -1 to 1 over the range that
was recorded, and stays there beyond it. Amounts in the target's units are divided by its scale.
"""

import math
from numbers import Integral

from .settings import Settings
from .shape import Shape

HESSIAN = 0.15  # of a typical row under the log loss, which XGBoost adds up in place of rows


def _log(amount: float, low: float, high: float) -> float:
    """What is no amount at all goes in the middle."""
    if math.isnan(amount):
        return 0.0
    return 2 * math.log(min(max(amount, low), high) / low) / math.log(high / low) - 1


def _one_hot(value: object, *options: object) -> list[float]:
    return [float(value == option) for option in options]


def _boosting(
    library: str,
    settings: Settings,
    shape: Shape,
    *,
    rounds: float,
    leaves: float,
    leaf_rows: float,
    columns_per_split: float,
    l2: float,
    gain: float = 0,
) -> list[float]:
    def amount(name: str, default: float = math.nan) -> float:
        return settings.amount(name, shape, default)

    return [
        *_one_hot(library, "xgboost", "sklearn"),
        _log(rounds, 4, 2048),
        _log(amount("learning_rate"), 0.004, 1),
        _log(leaves, 2, 256),
        _log(amount("max_depth"), 1, 20),
        _log(leaf_rows, 0.5, 600),
        _log(amount("subsample", 1), 0.3, 1),
        _log(amount("colsample_bytree", 1), 0.1, 1),
        _log(columns_per_split, 0.1, 1),
        _log(amount("reg_alpha", 0) / shape.target_scale, 0.01, 30),
        _log(l2, 0.01, 300),
        _log(gain / shape.target_scale**2, 1e-3, 20),
        *_one_hot(settings.get("extra_trees"), True),
    ]


def lightgbm(settings: Settings, shape: Shape) -> list[float]:
    return _boosting(
        "lightgbm",
        settings,
        shape,
        rounds=settings.amount("n_estimators", shape),
        leaves=settings.amount("num_leaves", shape),
        leaf_rows=settings.amount("min_child_samples", shape),
        columns_per_split=settings.amount("colsample_bynode", shape, 1),
        l2=settings.amount("reg_lambda", shape),
        gain=settings.amount("min_split_gain", shape),
    )


def xgboost(settings: Settings, shape: Shape) -> list[float]:
    def amount(name: str) -> float:
        return settings.amount(name, shape)

    return _boosting(
        "xgboost",
        settings,
        shape,
        rounds=amount("n_estimators"),
        leaves=amount("max_leaves"),
        leaf_rows=amount("min_child_weight") / (HESSIAN if settings.classifies else 1),
        columns_per_split=amount("colsample_bylevel") * amount("colsample_bynode"),
        l2=amount("reg_lambda"),
        gain=amount("gamma"),
    )


def sklearn_boosting(settings: Settings, shape: Shape) -> list[float]:
    """With histograms or without."""
    return _boosting(
        "sklearn",
        settings,
        shape,
        rounds=settings.amount("max_iter" if "max_iter" in settings else "n_estimators", shape),
        leaves=settings.amount("max_leaf_nodes", shape),
        leaf_rows=settings.amount("min_samples_leaf", shape),
        columns_per_split=settings.amount("max_features", shape) / shape.columns,
        l2=settings.amount("l2_regularization", shape, 0),
    )


def forest(settings: Settings, shape: Shape) -> list[float]:
    def amount(name: str) -> float:
        return settings.amount(name, shape)

    return [
        float(type(settings.untuned).__name__.startswith("ExtraTrees")),
        _log(amount("n_estimators"), 5, 400),
        _log(max(amount("max_features"), 1) / shape.columns, 0.02, 1),
        _log(amount("min_samples_leaf"), 1, 60),
        _log(amount("min_samples_split"), 2, 60),
        _log(amount("max_depth"), 2, 40),
        _log(amount("max_samples") / shape.rows, 0.2, 1),
        *_one_hot(settings.get("bootstrap"), True),
    ]


def support_vectors(settings: Settings, shape: Shape) -> list[float]:
    def amount(name: str) -> float:
        return settings.amount(name, shape)

    return [
        _log(amount("C") / shape.target_scale, 1e-3, 3e3),
        _log(amount("gamma") * shape.columns * shape.entry_variance, 1e-4, 300),
        _log(amount("epsilon") / shape.target_scale, 1e-3, 1.5),
        _log(amount("degree"), 2, 4),
        *_one_hot(settings.get("kernel"), "poly", "sigmoid", "linear"),
    ]


def perceptron(settings: Settings, shape: Shape) -> list[float]:
    sizes = settings.get("hidden_layer_sizes")
    widths = list(sizes) if isinstance(sizes, list | tuple) else [sizes]
    widest = max((int(width) for width in widths if isinstance(width, Integral)), default=math.nan)
    batch_size = (
        200 if settings.get("batch_size") == "auto" else settings.amount("batch_size", shape)
    )
    return [
        _log(settings.amount("max_iter", shape), 2, 256),
        _log(widest, 4, 256),
        _log(len(widths), 1, 3),
        _log(settings.amount("alpha", shape), 1e-5, 10),
        _log(settings.amount("learning_rate_init", shape), 1e-4, 0.3),
        _log(batch_size, 32, 256),
        *_one_hot(settings.get("activation"), "tanh", "logistic"),
        *_one_hot(settings.get("solver"), "sgd"),
    ]
