"""The two studies: their commands, and their agreement with the docs."""

import importlib
import sys
from unittest import mock

import pandas as pd
import pytest
from sklearn.base import BaseEstimator

from sk_egonn import EGONNRegressor, EGOOptimizer, NNRegressor

from .benchmarks.records import RESULTS
from .helpers import ROOT, drive
from .test_docs import python_blocks


@pytest.fixture
def egonn_study(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return importlib.import_module("paper_egonn")


def settings(optimizer):
    return {
        name: type(value) if isinstance(value, BaseEstimator) else value
        for name, value in optimizer.get_params(deep=True).items()
    }


def page(name):
    """Without the marks of bold type."""
    return (ROOT / "docs" / name).read_text(encoding="utf-8").replace("**", "")


def test_the_egonn_page_shows_the_stored_runs(egonn_study):
    summary = egonn_study.summarize(pd.read_csv(RESULTS / "study-egonn.csv"))
    for (_, _, ablation), row in summary.iterrows():
        whole = f"| {row.to_near} | {row.to_converged} | {row.best} | {row.seconds_an_infill:.2f} |"
        assert (whole if ablation == "none" else f"| {row.best_at_28} |") in page("study-egonn.md")


@pytest.mark.parametrize("task", ["cnn", "fault"])
def test_the_gabo_page_shows_the_stored_runs(task, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    runs = pd.read_csv(RESULTS / f"study-gabo-{task}.csv")
    for method, row in importlib.import_module("paper_gabo").summarize(runs).iterrows():
        assert f"| {method} | {row['validation']} (" in page("study-gabo.md")
        assert f"| {row['test']} ({row['test, worst']:.4f}) |" in page("study-gabo.md")


def test_the_recipe_in_the_docs_is_the_one_that_the_study_runs(egonn_study, monkeypatch):
    monkeypatch.setattr(EGOOptimizer, "run", lambda *arguments: None)
    monkeypatch.setattr("sk_egonn.plot_hyperparameters", lambda model: None)
    monkeypatch.setattr(EGOOptimizer, "estimator_", mock.Mock())
    recipe = {"bowl": None, "NNRegressor": NNRegressor, "EGONNRegressor": EGONNRegressor}
    for block in python_blocks(ROOT / "docs" / "surrogates.md"):
        if "**published" in block:
            exec(block, recipe)
    assert settings(recipe["egonn"]) == settings(egonn_study.make_optimizer("5itr", "full", 0))
    assert settings(recipe["ego"]) == settings(egonn_study.make_optimizer("ego", "none", 0))


def test_the_best_initial_point_is_in_x_so_counting_x_u_changes_nothing(egonn_study):
    plan = drive(egonn_study.make_optimizer("5itr", "full", 0), egonn_study.hartmann, 30)
    assert min(plan, key=egonn_study.hartmann) in plan[:10]


def test_the_short_egonn_study_runs(egonn_study, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["", "--out", str(tmp_path), "--ablate", "cold-rounds"])
    egonn_study.main()
    results = pd.read_csv(tmp_path / "results.csv")
    assert list(results["strategy"]) == ["ego", "static", "5itr", "1itr", "default", "5itr"]
    assert list(results["tuning_seconds"] > 0) == [False, True, True, True, False, True]
    assert set(results["infills"]) == {3}
    assert results["best"].between(egonn_study.MINIMUM, -3.27).all()
    assert len(list(tmp_path.glob("*.png"))) == 3
