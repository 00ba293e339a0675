"""Related runs, descriptors and pools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV

from sk_egonn import Catalog, EGOOptimizer, minimize

from .helpers import SQUARE, bowl, drive

CUBE = dict.fromkeys("abcd", (0.0, 1.0))


def waves(p):
    return sum(np.sin(5 * p[name] + i) for i, name in enumerate(CUBE))


def earlier(change=lambda y: y, seed=0):
    table = pd.DataFrame(np.random.default_rng(seed).random((60, 4)), columns=list(CUBE))
    return table.assign(value=change(waves(table)))


def mean_best(n_calls, **options):
    runs = (minimize(waves, CUBE, n_calls, random_state=seed, **options) for seed in range(3))
    return np.mean([run.best_value_ for run in runs])


def test_a_related_run_on_another_scale_saves_evaluations():
    assert mean_best(8, related=[earlier(lambda y: 1e3 * np.exp(y))]) < min(mean_best(10), -3.7)


def test_weights_tell_a_true_source_from_a_reversed_and_an_idle_one():
    def weight(change):
        table = earlier(seed=1)
        optimizer = EGOOptimizer(CUBE, related=[earlier(change)])
        return optimizer.fit(table, table["value"]).related_weights_[0]

    assert weight(lambda y: y) > 0.5
    assert weight(lambda y: -y) < -0.5
    assert abs(weight(np.random.default_rng(0).permutation)) < 0.3


def test_sources_may_have_other_bounds_and_parameters_and_are_never_results(kind, tmp_path):
    options = {"storage": tmp_path / "old.db", "direction": "maximize"}
    minimize(lambda p: -bowl(p), {"x": (-1.0, 2.0), "y": (0.0, 1.0), "z": (1, 3)}, 8, **options)
    old = EGOOptimizer({"x": (-1.0, 2.0), "y": (0.0, 1.0), "z": (1, 3)}, **options)
    fewer = pd.DataFrame({"X ": [0.1, 0.3, None, 0.9], "Value": [2, 1, None, 5]})
    optimizer = clone(kind(SQUARE, related=[old, fewer], random_state=0))
    drive(optimizer, bowl, 11)
    assert (len(optimizer.history_), len(optimizer.related_weights_)) == (11, 2)
    assert pickle.loads(pickle.dumps(optimizer)).ask() == optimizer.ask()


@pytest.mark.parametrize(
    ("table", "named"),
    [
        ({"x": [0, 1], "y": [0, 1]}, "no column 'value'"),
        ({"u": [0, 1], "value": [0, 1]}, "no column 'x'"),
        ({"x": [0, "warm"], "value": [0, 1]}, "row 1: 'x' is 'warm'"),
    ],
)
def test_a_source_that_does_not_match_is_named(table, named):
    with pytest.raises(ValueError, match=rf"related\[0\].*{named}"):
        EGOOptimizer(SQUARE, related=[pd.DataFrame(table)]).ask()


def test_a_tuner_starts_where_scikit_learns_search_did_well(tuner):
    X, y = load_diabetes(return_X_y=True)
    model, grid = (
        KernelRidge(kernel="rbf"),
        dict.fromkeys(["alpha", "gamma"], np.logspace(-6, 4, 6)),
    )
    old = GridSearchCV(model, grid, cv=2).fit(X[:150], y[:150])
    space = dict.fromkeys(grid, (1e-6, 1e4, "log-uniform"))
    search = tuner(model, space, related=[old], n_iter=4, cv=2, random_state=0)
    assert clone(search).fit(X[150:], y[150:]).best_score_ > 0.42


def parts(count):
    """Two sizes, seen through many columns on wild scales; some are constant, blank or text."""
    rng = np.random.default_rng(0)
    sizes = rng.random((count, 2))
    table = pd.DataFrame(sizes @ rng.normal(size=(2, 100)) * 10.0 ** rng.integers(-6, 6, 100))
    table = table.mask(rng.random(table.shape) < 0.02).assign(same=1, blank=np.nan, maker="acme")
    table.index = [f"part {i}" for i in range(count)]
    return table, pd.Series(np.sum((sizes - [0.3, 0.6]) ** 2, axis=1), table.index)


@pytest.mark.parametrize("count", [60, 3000])
def test_descriptors_predict_choices_that_were_never_tried(count):
    table, losses = parts(count)
    run = minimize(lambda p: losses[p["part"]], {"part": Catalog(table)}, 20, random_state=0)
    assert run.best_value_ <= losses.quantile(0.02)
    assert np.corrcoef(run.predict(pd.DataFrame({"part": table.index})), losses)[0, 1] > 0.8


def test_idle_descriptors_leave_plain_categories():
    table, effects = parts(8)[0], np.random.default_rng(1).normal(size=8)
    rows = pd.DataFrame({"part": np.repeat(table.index, 3), "x": np.tile([0, 0.5, 1], 8)})
    run = EGOOptimizer({"part": Catalog(table), "x": (0.0, 1.0)})
    run.fit(rows, np.repeat(effects, 3) + rows["x"])
    assert run.predict(rows[::3].assign(x=0.25)) == pytest.approx(effects + 0.25, abs=0.1)


def test_a_catalog_is_stored_by_its_labels(kind, stored):
    table, losses = parts(30)
    first = minimize(
        lambda p: losses[p["part"]], {"part": Catalog(table)}, 12, optimizer=kind, **stored
    )
    again = kind({"part": Catalog(table.iloc[::-1, :5])}, **stored)
    assert again.history_["part"].equals(first.history_["part"])
    assert again.ask()["part"] not in set(first.history_["part"][:12])


def test_a_catalog_with_twin_labels_or_too_many_rows_is_refused():
    with pytest.raises(ValueError, match=r"\['a'\] repeat"):
        Catalog(pd.DataFrame({"x": [1, 2]}, index=["a", "a"]))
    with pytest.raises(ValueError, match="100000 rows"):
        Catalog(pd.DataFrame({"x": range(100_001)}))
