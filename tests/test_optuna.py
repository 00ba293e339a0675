import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import optuna
import pytest
from optuna.testing import pytest_samplers as theirs
from scipy.spatial.distance import pdist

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


def points_of(trials):
    return {tuple(sorted(trial.params.items())) for trial in trials}


@pytest.mark.parametrize("step", [None, 0.125])
def test_no_point_is_repeated_across_the_brackets_of_hyperband(step):
    def objective(trial):
        x, y = (trial.suggest_float(name, 0, 1, step=step) for name in "xy")
        for epoch in range(9):
            trial.report(loss := (x - 0.3) ** 2 + (y - 0.6) ** 2 + 1 / (epoch + 1), epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss

    pruner = optuna.pruners.HyperbandPruner(1, 9)
    study = optuna.create_study(study_name="a", sampler=EGOSampler(seed=0), pruner=pruner)
    study.optimize(objective, 30)
    assert len(points_of(study.trials)) == 30
    assert study.best_value < 1 / 9 + 0.005


def test_a_branch_is_not_repeated_for_the_sake_of_parameters_that_it_leaves_unused():
    def objective(trial):
        if trial.suggest_categorical("kind", ["few", "many"]) == "few":
            return 0.05 + (trial.suggest_int("n", 1, 5) - 4) ** 2 / 50
        return 9 * bowl(trial)

    study = optimized(objective, 40)
    both_seen = max(
        next(t.number for t in study.trials if t.params["kind"] == kind) for kind in ("few", "many")
    )
    assert len(points_of(study.trials[both_seen:])) == 40 - both_seen > 30
    assert study.best_value < 0.01


def test_an_objective_may_gain_a_parameter():
    study = optimized(lambda t: t.suggest_int("n", 1, 3), 3)
    study.optimize(lambda t: t.suggest_int("n", 1, 3) + (t.suggest_float("x", 0, 1) - 0.3) ** 2, 15)
    assert sum(trial.params["n"] == 1 for trial in study.trials[3:]) > 8  # chance gives 5


def copies_of(study, storage):
    """As four workers hold it."""
    samplers = [pickle.loads(pickle.dumps(study.sampler)) for _ in range(4)]
    return [optuna.load_study(study_name=None, storage=storage, sampler=s) for s in samplers]


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize("finished", [0, 1, 10])
def test_copies_whose_asks_overlap_give_different_points(seed, finished, tmp_path):
    storage = f"sqlite:///{tmp_path}/optuna.db"
    study = optuna.create_study(storage=storage, sampler=EGOSampler(seed=seed))
    study.optimize(bowl, finished)
    trials = [copy.ask() for copy in copies_of(study, storage)]
    for trial in trials:
        trial.relative_params  # noqa: B018  each is proposed before any has a parameter
    for trial in trials:
        bowl(trial)
    assert pdist([list(trial.params.values()) for trial in trials]).min() > 1e-4


@pytest.mark.parametrize("finished", [1, 10])
def test_copies_that_propose_at_the_same_moment_give_different_points(finished):
    class InStep(optuna.storages.InMemoryStorage):
        """No worker's first proposal is stored until all four have made theirs."""

        def set_trial_system_attr(self, trial_id, key, value):
            if trial_id in waiting:
                waiting.remove(trial_id)
                together.wait(60)
            super().set_trial_system_attr(trial_id, key, value)

    together, waiting, storage = threading.Barrier(4), set(range(finished, finished + 4)), InStep()
    study = optuna.create_study(storage=storage, sampler=EGOSampler(seed=0))
    study.optimize(bowl, finished)
    trials = [copy.ask() for copy in copies_of(study, storage)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(bowl, trials))
    assert not waiting
    assert len(points_of(trials)) == 4


@pytest.mark.parametrize(
    ("seed", "reseed", "count"), [(None, False, 4), (0, True, 4), (0, False, 1)]
)
def test_copies_that_share_nothing_differ_unless_they_keep_a_seed(seed, reseed, count):
    saved = pickle.dumps(optuna.create_study(sampler=EGOSampler(seed=seed)))
    studies = [pickle.loads(saved) for _ in range(4)]
    for study in studies:
        if reseed:
            study.sampler.reseed_rng()
        study.optimize(bowl, 1)
    assert len(points_of(study.trials[0] for study in studies)) == count


@pytest.mark.parametrize(
    ("low", "high", "options"),
    [
        (0, 2**63 - 1, {}),
        (1 - 2**63, 0, {}),
        (0, 2**64 - 1, {}),
        (0, 2**62, {"step": 2**10}),
        (1, 2**63 - 1, {"log": True}),
    ],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_integers_beyond_a_floats_digits_are_searched_to_their_bounds(low, high, options, sign):
    def objective(trial):
        n = trial.suggest_int("seed", low, high, **options)
        assert type(n) is int
        assert low <= n <= high
        assert n == trial.relative_params.get("seed", n)  # Optuna has accepted the proposal
        return sign * (n - low) / (high - low)

    assert optimized(objective, 10).best_value < min(sign, 0) + 0.01


def test_a_failure_before_any_parameter_blames_no_point():
    def asked_after(n_failures):
        study = optimized(bowl, 8)
        for _ in range(n_failures):
            study.tell(study.ask(), state=optuna.trial.TrialState.FAIL)
        return study.ask().relative_params

    assert asked_after(5) == asked_after(0)


def test_enqueued_values_are_held_and_ranges_may_change():
    study = optimized(bowl, 8)
    study.enqueue_trial({"x": 0.9})
    study.optimize(bowl, 1)
    assert study.trials[-1].system_attrs["sk_egonn:proposal"]["x"] == 0.9
    study.optimize(lambda t: (t.suggest_float("x", 0.5, 2) - 0.3) ** 2, 6)
    assert min(trial.params["x"] for trial in study.trials[9:]) < 0.55
