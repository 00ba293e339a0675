"""Every pair of features in a short run, whose answers must fit each other and the truth."""

import itertools
import os
import re

import numpy as np
import pytest
from matplotlib.figure import Figure

import sk_egonn as sk

from .features import FEATURES, Job

PAIRS = list(itertools.combinations(FEATURES, 2))
SEED = int(os.environ.get("TEST_SEED") or 0)


def check_history(job, run):
    history = run.history_
    assert len(history) == job.budget
    points = [run.study_.point(number) for number in history.index]
    assert list(history["status"] == "failed") == list(map(job.crashes, points))
    assert set(history["status"]) <= {"ok", "failed", "stopped"}
    assert len({str(point) for point in points}) == np.sum(history["origin"] != "repeat")
    if "constraints" in job.names:
        assert history["outline"].max() <= 1.6
    for point, (_, row) in zip(points, history.iterrows(), strict=True):
        if row["feasible"]:
            assert point.get("mesh", "fine") == "fine"
            assert row[job.loss] == pytest.approx(
                job.truth(point)[job.loss], abs=5 * job.noise + 1e-12
            )


def check_recommendation(job, run):
    point, front, text = run.recommend(), run.pareto_, run.summary()
    number, truth = int(re.search(r"Recommended: trial (\d+)", text)[1]), job.truth(point)
    assert run.study_.point(number) == point
    assert number in front.index
    assert front["feasible"].all()
    assert not re.search(r"\b(nan|inf)\b", text)
    if "constraints" in job.names:
        assert truth["load"] <= 0.6 + 2 * job.noise
        assert "load is about" in text
    if "objectives" in job.names:
        assert len(front) > 2
        assert np.median(abs(front["y"] - 0.6)) < 0.2
    else:
        assert truth[job.loss] < 0.07
        assert truth[job.loss] <= job.truth(run.best_params_)[job.loss] + 4 * job.noise + 1e-3
    for name in run.study_.problem.objectives:
        mean, std = run.predict([point], return_std=True, outcome=name)
        assert abs(mean[0] - truth[name]) < min(4 * std[0] + 1e-3, 0.06)
    return number


def check_plots(job, run, number):
    def drawn(plot, *arguments, **options):
        ax = plot(run, *arguments, ax=Figure().subplots(), **options)
        assert ax.has_data()
        return ax

    def star(ax):
        (dots,) = [dots for dots in ax.collections if dots.get_label() == "recommended"]
        return dots.get_offsets()[0].tolist()

    row, history = run.history_.loc[number], run.history_
    assert star(drawn(sk.plot_evaluations, "x", "y")) == [row["x"], row["y"]]
    curve = drawn(sk.plot_convergence).lines[0].get_ydata()
    if "objectives" in job.names:
        assert star(drawn(sk.plot_pareto)) == [row[job.loss], row["gain"]]
    else:
        assert curve[-1] == run.best_value_ == history.query("feasible")[job.loss].min()
    x, mean = drawn(sk.plot_surrogate, "x", outcome=job.loss).lines[0].get_data()
    assert np.interp(row["x"], x[~np.isnan(mean)], mean[~np.isnan(mean)]) == pytest.approx(
        run.predict([run.recommend()], outcome=job.loss)[0], abs=0.01
    )
    assert np.nanmax(drawn(sk.plot_surrogate, "x", show="criterion").lines[0].get_ydata()) == 1
    observed = drawn(sk.plot_predictions, outcome=job.loss).lines[0].get_xdata()
    assert history.query("feasible")[job.loss].isin(observed).mean() > 0.8
    widths = [bar.get_width() for bar in drawn(sk.plot_importance).patches]
    assert widths[::-1] == list(run.importances_)


def check_held_and_page(job, run):
    point = run.recommend(fixed={"y": 0.52})
    assert point["y"] == 0.52
    if "constraints" in job.names:
        assert job.truth(point)["load"] < 0.62
    if "objectives" not in job.names:
        assert job.truth(point)[job.loss] < 0.08
    assert sum(ax.has_data() for ax in sk.plot_summary(run).axes) >= 2


@pytest.mark.filterwarnings("ignore:The model predicts no better")
@pytest.mark.parametrize("pair", PAIRS, ids="+".join)
def test_a_pair_of_features(pair, tmp_path):
    job = Job(pair, tmp_path, SEED)
    run = job.run()
    check_history(job, run)
    check_plots(job, run, check_recommendation(job, run))
    if "batches" in pair:
        check_held_and_page(job, run)
    if "related" in pair:
        assert run.related_weights_[0] > 0
