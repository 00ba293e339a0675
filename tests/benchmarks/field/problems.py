"""Problems from measured tables. Every objective is a loss: lower is better."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

from . import models
from .spaces import Labels, Levels, Number, draw, encode
from .tables import read


@dataclass(frozen=True)
class Problem:
    space: dict
    truth: Callable  # of a list of points
    best: float
    typical: float  # the median loss of a random point
    noise: float = 0.0
    budget: int = 50


def axis_of(column):
    values = tuple(sorted(column.unique().tolist()))
    if not pd.api.types.is_numeric_dtype(column):
        return Labels(values)
    return Levels(values) if len(values) <= 12 else Number(values[0], values[-1])


def grid(inputs, losses, budget=50):
    """Every combination was measured, so a point's loss is looked up."""
    known = losses.groupby([inputs[name] for name in inputs]).mean()
    lookup = known.to_dict()
    space = {name: axis_of(inputs[name]) for name in inputs}

    def truth(points):
        return np.array([lookup[tuple(p[name] for name in space)] for p in points])

    return Problem(space, truth, known.min(), known.median(), budget=budget)


def forest(space, inputs, targets):
    """A fitted emulator, and a quick function from points to its predictions."""
    model = ExtraTreesRegressor(
        60, min_samples_leaf=2, bootstrap=True, oob_score=True, random_state=0
    )
    model.fit(encode(space, inputs.to_dict("records")), targets)

    def predict(points):
        X = encode(space, points).astype(np.float32)
        return np.mean([tree.predict(X, check_input=False) for tree in model.estimators_], axis=0)

    return model, predict


def emulated(inputs, losses, space=None):
    """A forest stands in between the rows; its typical miss on the best quarter is the noise."""
    space = space or {name: axis_of(inputs[name]) for name in inputs}
    model, truth = forest(space, inputs, losses)
    good = model.oob_prediction_ <= np.quantile(model.oob_prediction_, 0.25)
    noise = np.median(abs(losses - model.oob_prediction_)[good])
    rng = np.random.default_rng(0)
    anywhere = truth([draw(space, rng) for _ in range(5000)])
    best = min(anywhere.min(), truth(inputs.to_dict("records")).min())
    return Problem(space, truth, best, np.median(anywhere), noise)


def measured(kind, name, n_inputs, outcome, sign, **options):
    table = read(name)
    return kind(table.iloc[:, :n_inputs], sign * table[outcome], **options)


def tuning(table, space):
    """A recorded cross-validation. The noise is what the best settings' folds disagree on."""
    folds = -table.filter(regex=r"^score\d")
    losses = folds.mean(axis=1)
    good = folds[losses <= losses.quantile(0.25)]
    noise = (good - good.mean()).std(axis=1).median() / np.sqrt(folds.shape[1])
    problem = emulated(table[list(space)], losses.clip(upper=losses.quantile(0.97)), space)
    return replace(problem, noise=noise)


def recorded(name):
    return tuning(read(name), getattr(models, name)().space)


def mixture(name, outcome, sign):
    """An optimiser chooses each part's amount in a box, and the amounts are scaled to shares."""
    table = read(name)
    parts = table.drop(columns=outcome)
    shares = emulated(
        parts.div(parts.sum(axis=1), axis=0),
        sign * table[outcome],
        dict.fromkeys(parts, Number(0.0, 1.0)),
    )

    def truth(points):
        amounts = encode(shares.space, points) + 1e-9
        amounts /= amounts.sum(axis=1, keepdims=True)
        return shares.truth([dict(zip(parts, row, strict=True)) for row in amounts])

    rng = np.random.default_rng(0)
    anywhere = truth([draw(shares.space, rng) for _ in range(5000)])
    best = min(anywhere.min(), truth(parts.to_dict("records")).min())
    return Problem(shares.space, truth, best, np.median(anywhere), shares.noise)


def substrate(name, n_inputs, fixed, row):
    """One starting material of a reaction screen: the conditions are left to choose."""
    table = read(name)
    for column, position in zip(fixed, row, strict=True):
        table = table[table[column] == sorted(table[column].unique())[position]]
    return grid(table.iloc[:, :n_inputs].drop(columns=fixed), -table["yield"], budget=30)


def adam_settings(table):
    """The eight inputs of a table of learning curves, all on log scales, and their space."""
    inputs = table.iloc[:, :8].assign(
        beta1=1 - table["beta1"], beta2=(1 - table["beta2"]).clip(1e-6)
    )
    return inputs, {name: Number(inputs[name].min(), inputs[name].max(), True) for name in inputs}


def curve_ends(table):
    inputs, space = adam_settings(table)
    return emulated(inputs, table["best_loss"].fillna(0.7).clip(upper=0.7), space)


def cropped(make):
    """The same problem in the part of its space that has the optimum in a corner."""
    problem, rng = make(), np.random.default_rng(0)
    points = [draw(problem.space, rng) for _ in range(20_000)]
    best = points[problem.truth(points).argmin()]

    def longer_side(axis, value):
        if not isinstance(axis, Number):
            return axis
        return replace(axis, **{"high" if axis.unit(value) > 0.5 else "low": value})

    space = {name: longer_side(axis, best[name]) for name, axis in problem.space.items()}
    anywhere = problem.truth([best, *(draw(space, rng) for _ in range(5000))])
    return replace(problem, space=space, best=anywhere.min(), typical=np.median(anywhere))


def plateau(seed):
    """Four factors give a low, gently sloping plateau, and ten times as much in one corner."""
    rng = np.random.default_rng(seed)
    levels = [np.linspace(0, 1, count) for count in rng.integers(4, 7, 4)]
    inputs = pd.MultiIndex.from_product(levels, names=list("abcd")).to_frame(index=False)
    distances = np.linalg.norm(inputs - rng.integers(0, 2, 4), axis=1)
    slope = inputs @ rng.normal(0, 0.1, 4) + rng.normal(0, 0.03, len(inputs))
    return grid(inputs, -1 - slope - 9 * (distances < 0.65) * (1 - distances / 2))


def recordings(*names):
    return {name: partial(recorded, name) for name in names}


# The engine was designed on FIELD and DEVELOP. REPORT is only ever used to report.
FIELD = {
    "arylation": partial(measured, grid, "direct_arylation_cost", 5, "yield", -1),
    "suzuki": partial(measured, grid, "suzuki_edbo", 5, "yield", -1),
    "amination_a": partial(measured, grid, "aryl_amination_a", 4, "yield", -1),
    "amination_b": partial(measured, grid, "aryl_amination_b", 4, "yield", -1),
    "dye_lasers": partial(measured, grid, "dye_lasers", 3, "peak_score", -1),
    "perovskites": partial(measured, grid, "perovskite_gap", 3, "hse_gap", 1, budget=30),
    "crossed_barrel": partial(measured, emulated, "crossed_barrel", 4, "toughness", -1),
    "hplc": partial(measured, emulated, "hplc", 6, "peak_area", -1),
    "nanoparticles": partial(measured, emulated, "agnp", 5, "loss", 1),
    "translation": partial(measured, emulated, "nmt_so_en", 6, "bleu", -1),
    "adam_gru": lambda: curve_ends(read("curves_gru")),
    **recordings("lgbm_concrete", "xgb_churn", "svc_cells", "mlp_digits", "forest_ames"),
}
DEVELOP = {
    "oer_3496": partial(mixture, "oer_plate_3496", "overpotential", 1),
    "conductivity": partial(mixture, "p3ht", "conductivity", -1),
    "translation_zh": partial(measured, emulated, "nmt_zh_en", 6, "bleu", -1),
    "adam_lstm": lambda: curve_ends(read("curves_lstm")),
    "dye_rates": partial(measured, grid, "dye_lasers", 3, "fluo_rate", -1),
    "one_suzuki": partial(substrate, "suzuki_edbo", 5, ["electrophile", "nucleophile"], [1, 2]),
    **recordings(
        "svr_boston", "hgb_credit", "knn_jobs", "sgd_attrition", "xgb_diamonds", "mlp_college"
    ),
}
DEVELOP |= {
    **{
        f"corner_{name}": partial(cropped, (FIELD | DEVELOP)[name])
        for name in ("crossed_barrel", "nanoparticles", "lgbm_concrete", "svr_boston")
    },
    "plateau_a": partial(plateau, 0),
    "plateau_b": partial(plateau, 1),
}
REPORT = {
    "amination_c": partial(measured, grid, "aryl_amination_c", 4, "yield", -1),
    "suzuki_flow": lambda: replace(measured(emulated, "suzuki_cont", 4, "yield", -1), budget=30),
    "photostability": partial(mixture, "photo_pce10", "degradation", 1),
    "oer_3851": partial(mixture, "oer_plate_3851", "overpotential", 1),
    "translation_ru": partial(measured, emulated, "nmt_ru_en", 6, "bleu", -1),
    "adam_vrnn": lambda: curve_ends(read("curves_vrnn")),
    **recordings(
        "lgbm_attrition", "trees_jobs", "svc_juice", "mlp_concrete", "ridge_meats", "xgb_houses"
    ),
}
