import pickle

import numpy as np
import optuna
import pytest
from optuna.testing import pytest_samplers as theirs

from sk_egonn.integrations.optuna import EGOSampler


class TestOptunasOwn(
    theirs.BasicSamplerTestCase,
    theirs.RelativeSamplerTestCase,
    theirs.MultiObjectiveSamplerTestCase,
):
    @pytest.fixture
    def sampler(self):
        return lambda: EGOSampler(seed=0, n_startup_trials=0)


def optimized(objective, n_trials, directions=("minimize",), n_jobs=1, **options):
    study = optuna.create_study(directions=directions, sampler=EGOSampler(seed=0, **options))
    study.optimize(objective, n_trials, n_jobs=n_jobs, catch=OSError)
    return study


def bowl(trial):
    return (trial.suggest_float("x", 0, 1) - 0.3) ** 2 + (
        trial.suggest_float("value", 0, 1) - 0.6
    ) ** 2


def test_steps_logs_and_conditions_are_searched():
    def objective(trial):
        loss = np.log10(trial.suggest_float("rate", 1e-4, 1e2, log=True)) ** 2
        if trial.suggest_categorical("kind", [None, "deep"]) is None:
            return -loss - 2
        return (
            -loss
            - abs(trial.suggest_int("depth", 2, 20, step=3) - 11) / 9
            - trial.suggest_float("drop", 0, 0.3, step=0.1)
        )

    best = optimized(objective, 40, ["maximize"]).best_params
    assert best == {"rate": pytest.approx(1, rel=0.3), "kind": "deep", "depth": 11, "drop": 0}


def test_constraints_and_failures_are_learned():
    def objective(trial):
        value = bowl(trial)
        if trial.params["value"] < 0.3:
            raise OSError
        trial.set_constraint("left", 0.5 - trial.params["x"])
        return value

    study = optimized(objective, 30)
    assert study.best_value == pytest.approx(0.04, abs=3e-3)
    assert np.mean([trial.value is None for trial in study.trials[10:]]) < 0.25
    study = optimized(bowl, 25, constraints_func=lambda trial: [0.5 - trial.params["x"]])
    assert study.best_value == pytest.approx(0.04, abs=3e-3)


def test_pruned_trials_teach():
    def objective(trial):
        for step in range(4):
            trial.report(bowl(trial) + 1 / (step + 1), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return bowl(trial)

    study = optimized(objective, 30)
    assert any(trial.state == optuna.trial.TrialState.PRUNED for trial in study.trials)
    assert study.best_value < 2e-3


def test_a_front_is_found():
    study = optimized(
        lambda t: (x := t.suggest_float("x", 0, 1), x - t.suggest_float("y", 0, 1)),
        20,
        ["minimize", "maximize"],
    )
    assert sum(trial.params["y"] < 0.01 for trial in study.best_trials) > 8


def test_running_trials_are_kept_away_from_by_an_unpickled_sampler():
    study = optimized(bowl, 8, n_jobs=2)
    points = []
    for _ in range(3):
        study.sampler = pickle.loads(pickle.dumps(study.sampler))
        bowl(trial := study.ask())
        points.append(tuple(np.round(list(trial.params.values()), 2)))
    assert len(set(points)) == 3
