import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

from sk_egonn import AdaptiveHPO, EGONNRegressor, NNRegressor, minimize

from .helpers import SQUARE, bowl

X = np.random.default_rng(0).uniform(0, 6, (60, 1))
Y = np.sin(2 * X[:, 0])
GAMMA = {"gamma": (1e-4, 1e4, "log-uniform")}


def grown(model, sizes):
    for n in sizes:
        model.update(X[:n], Y[:n])
    return model.hp_history_


@pytest.mark.parametrize(
    ("every", "rounds"), [(None, [0]), (1, range(7)), (3, [0, 3, 6]), (5, [0, 5])]
)
def test_schedules(every, rounds):
    model = AdaptiveHPO(SVR(), GAMMA, every, n_trials=3)
    history = grown(model, range(20, 27))
    assert list(np.flatnonzero(history["n_tuned"])) == list(rounds)
    assert set(np.flatnonzero(history["gamma"].diff() != 0)) <= set(rounds)
    assert len(model.fit(X, Y).hp_history_) == 1


def test_any_optimiser_tunes_any_regressor(kind):
    model = AdaptiveHPO(SVR(gamma=1e-4), GAMMA, optimizer=kind, n_points=5, random_state=0)
    assert model.fit(X[:40], Y[:40]).score(X[40:], Y[40:]) > 0.9


def test_drift_triggers_a_round():
    model = AdaptiveHPO(SVR(), GAMMA, None, tolerance=1, n_trials=10, random_state=0)
    grown(model, [40, 41, 42])
    model.update(X[:43], Y[:43] + 5 * (np.arange(43) == 42))
    assert list(model.hp_history_["n_tuned"]) == [1, 0, 0, 1]


class Counting(Ridge):
    alphas = []

    def fit(self, X, y):
        self.alphas.append(self.alpha)
        return super().fit(X, y)


def test_a_round_starts_from_the_last_best_and_ends_at_its_limit_or_target():
    model = AdaptiveHPO(
        Counting(), {"alpha": (0.1, 9.0)}, 1, n_trials=7, n_points=2, random_state=0
    )
    Counting.alphas.clear()
    best = model.fit(X, Y).best_params_["alpha"]
    assert len(Counting.alphas) == 7 + 1
    Counting.alphas.clear()
    model.set_params(target=10).update(X, Y)
    assert (Counting.alphas[0], len(Counting.alphas)) == (best, 2 + 1)


def test_narrowing_keeps_what_matters():
    space = GAMMA | {"cache_size": (100, 200), "shrinking": [True, False]}
    history = grown(AdaptiveHPO(SVR(), space, 1, narrow=True, random_state=0), [40, 45, 50, 55])
    assert list(history["n_tuned"]) == [3, 3, 1, 1]
    assert history["cache_size"][1:].nunique() == 1


def test_the_default_space_is_table_1_or_a_subset():
    subset = AdaptiveHPO(NNRegressor(epochs=50), ["lr", "neurons"], n_trials=4).fit(X, Y)
    assert set(subset.best_params_) == {"lr", "neurons"}
    assert len(AdaptiveHPO(NNRegressor(tol=2.0), n_trials=4).fit(X, Y).best_params_) == 6
    with pytest.raises(ValueError, match="SVR has no parameters"):
        AdaptiveHPO(SVR()).fit(X, Y)


def test_divergence_is_a_bad_trial():
    network = NNRegressor(optimizer="sgd", epochs=100)
    assert network.fit_variants([{"lr": 10.0}], X, Y) == [None]
    model = AdaptiveHPO(network, {"lr": [0.01, 10.0, 100.0]}, random_state=0)
    assert model.fit(X, Y).best_params_ == {"lr": 0.01}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("lr", [0.1, 100.0])
def test_divergence_never_yields_a_nan_proposal(lr):
    network = NNRegressor(4, 16, "relu", "sgd", lr, epochs=200)
    egonn = EGONNRegressor(network, network, held_out=slice(3, 6))
    history = minimize(bowl, SQUARE, 10, estimator=egonn, random_state=0).history_
    assert list(history["status"]) == ["ok"] * 10
