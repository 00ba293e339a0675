import itertools
import signal
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.optimize import approx_fprime
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import parametrize_with_checks
from skorch.callbacks import EarlyStopping

from sk_egonn import AdaptiveHPO, EGONNRegressor, FourierNetRegressor, Kriging, NNRegressor
from sk_egonn._types import Kind
from sk_egonn.networks.evidence import loss
from sk_egonn.networks.fourier import FourierNet
from sk_egonn.networks.output_layer import Batch

from .functions import HARTMANN3, HARTMANN6, branin
from .plain_torch import ACTIVATIONS, OPTIMIZERS, plain_copy

KINDS = [NNRegressor, FourierNetRegressor, EGONNRegressor, Kriging]


def seeded(kind):
    return kind() if kind is Kriging else kind(random_state=0)


def sample(function, d, n, seed=0):
    X = np.random.default_rng(seed).random((n, d))
    return X, np.array([function(x) for x in X])


@parametrize_with_checks(
    [*(kind() for kind in KINDS), AdaptiveHPO(SVR(), {"C": (1.0, 10.0)}, n_trials=2)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("regressor", KINDS)
@pytest.mark.parametrize("dtype", [int, np.float32, np.float64])
def test_awkward_data(regressor, dtype):
    X = pd.DataFrame({"a": np.arange(12) * 1e6, "constant": 3.0})
    y = (np.arange(12) ** 2).astype(dtype)
    assert seeded(regressor).fit(X, y).score(X, y) > 0.99
    two = seeded(regressor).fit(X[:2], y[:2]).predict(X[:2])
    assert two.shape == (2,)
    assert two[0] < two[1]


@pytest.mark.parametrize("regressor", KINDS[:3])
def test_update_learns_the_new_data(regressor):
    X, y = sample(branin, 2, 60)
    assert seeded(regressor).fit(X[:8], -y[:8]).update(X, y).score(X, y) > 0.98


@pytest.mark.parametrize(
    ("function", "d", "n"),
    [(branin, 2, 30), (HARTMANN3, 3, 50), (HARTMANN6, 6, 100), (HARTMANN3, 3, 600)],
)
def test_intervals_cover_held_out_points(function, d, n):
    X, y = sample(function, d, 500, seed=99)
    covered = []
    for seed in range(6):
        model = make_pipeline(StandardScaler(), EGONNRegressor(random_state=0)).fit(
            *sample(function, d, n, seed)
        )
        mean, std = model.predict(X, return_std=True)
        covered.append(abs(y - mean) < 1.96 * std)
    assert 0.85 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize("nn_y", [None, SVR(), KNeighborsRegressor(1), RandomForestRegressor(20)])
def test_nn_u_learns_where_the_errors_are_from_unseen_points(nn_y):
    rng = np.random.default_rng(0)
    X = rng.random((200, 1))
    y = np.sin(3 * X[:, 0]) + rng.normal(0, 0.02 + 0.3 * X[:, 0])
    _, std = EGONNRegressor(nn_y, random_state=0).fit(X, y).predict([[0.1], [0.9]], return_std=True)
    assert std[1] > 2 * std[0]
    assert 0.15 < std[1] < 0.7


def test_the_papers_form_holds_rows_out_and_takes_the_size_of_the_signed_error():
    X, y = sample(branin, 2, 30)
    model = EGONNRegressor(SVR(), KNeighborsRegressor(1), held_out=slice(10, 30)).fit(X, y)
    expected = SVR().fit(X[:10], y[:10]).predict(X)
    assert np.allclose(model.predict(X, return_std=True), [expected, abs(y - expected)])


@pytest.mark.parametrize("n", [40, 700])
def test_leave_one_out_errors_equal_refitting_a_ridge(n):
    X, y = sample(HARTMANN3, 3, n)
    y = scale(y + np.random.default_rng(0).normal(0, 0.2, n))
    model = FourierNetRegressor().fit(X, y)
    F = model.net_.features(torch.tensor(2 * (X - X.min(0)) / np.ptp(X, axis=0) - 1)).numpy()
    ridge = F[1:].T @ F[1:] + model.net_.output_.noise * np.eye(F.shape[1])
    expected = y[0] - F[0] @ np.linalg.solve(ridge, F[1:].T @ y[1:])
    assert model.leave_one_out()[0][0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("rotate", "n"), [(False, 20), (True, 20), (False, 300)])
def test_input_gradients_equal_finite_differences(rotate, n):
    X, y = sample(HARTMANN3, 3, n)
    model = EGONNRegressor(FourierNetRegressor(rotate=rotate)).fit(5 * X, y).fantasize(X[:2])
    x, weights = np.array([[1.0, 2.0, 4.0]]), np.array([[0.3], [2.0]])
    steps = [np.array(model.posterior(x + s * 1e-4 * np.eye(3))[:2]) for s in (1, -1)]
    expected = (weights * (steps[0] - steps[1])).sum(axis=0) / 2e-4
    assert model.posterior(x).pull_back(*weights)[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("rotate", [False, True])
def test_the_evidence_gradient_equals_finite_differences(rotate):
    blocks = ((Kind.ORDERED, 1),) * 2 + ((Kind.CATEGORY, 3), (Kind.DESCRIPTORS, 2), (Kind.HINT, 1))
    module, rng = FourierNet(blocks, 16, rotate), np.random.default_rng(0)
    arrays = rng.random((15, 8)), rng.random(15), 1 + rng.random(15)
    data = Batch(*map(torch.tensor, arrays), scatter=0.3, repeats=4)
    weights = rng.normal(module.prior.centre / 3, 0.3)
    expected = approx_fprime(weights, lambda w: loss(w, module, data)[0], 1e-6)
    assert loss(weights, module, data)[1] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("library", [np, torch], ids=["as on a CPU", "as on a GPU"])
def test_stacked_training_equals_plain_torch_from_the_same_weights(library, monkeypatch):
    monkeypatch.setattr("sk_egonn.networks.stacked_training.array_library", lambda device: library)
    X, y = sample(HARTMANN3, 3, 25)
    variants = [
        {
            "optimizer": o,
            "activation": a,
            "hidden_layers": 1 + i % 3,
            "neurons": 4 + i % 7,
            "epochs": 20 + i,
        }
        for i, (o, a) in enumerate(itertools.product(OPTIMIZERS, ACTIVATIONS))
    ]
    base = NNRegressor(lr=0.005, alpha=0, random_state=0)
    untrained = base.fit_variants([variant | {"lr": 1e-30} for variant in variants], X, y)
    inputs, targets = torch.tensor(scale(X)).float(), torch.tensor(scale(y)[:, None]).float()
    for start, model in zip(untrained, base.fit_variants(variants, X, y), strict=True):
        plain = plain_copy(start)
        optimizer = OPTIMIZERS[model.optimizer](plain.parameters(), lr=model.lr)
        for _ in range(model.epochs):
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(plain(inputs), targets).backward()
            optimizer.step()
        expected = plain(inputs).detach().numpy()[:, 0] * y.std() + y.mean()
        assert model.predict(X) == pytest.approx(expected, abs=1e-4)
        assert not np.allclose(start.predict(X), expected, atol=1e-3)


def test_a_network_that_diverges_leaves_the_rest_of_its_stack_alone():
    X, y = sample(branin, 2, 20)
    base = NNRegressor(optimizer="sgd", epochs=50, alpha=0, random_state=0)
    lost, kept = base.fit_variants([{"lr": 1e4, "hidden_layers": 3, "neurons": 20}, {}], X, y)
    assert lost is None
    assert kept.predict(X) == pytest.approx(base.fit(X, y).predict(X), rel=1e-4)


def test_skorchs_loop_gives_the_same_network_and_stops_alike():
    X, y = sample(branin, 2, 20)
    fast, stock = (NNRegressor(tol=0.3, callbacks=c, random_state=0).fit(X, y) for c in (None, []))
    assert 1 < fast.n_epochs_ == stock.n_epochs_ < 1000
    assert fast.predict(X) == pytest.approx(stock.predict(X), abs=0.01)


class Own(torch.nn.Sequential):
    def __init__(self):
        super().__init__(torch.nn.Linear(2, 8), torch.nn.Dropout(0.05), torch.nn.Linear(8, 1))


@pytest.mark.parametrize("module", [Own, Own()])
def test_an_own_module_with_callbacks_is_reproducible(module):
    X, y = sample(np.sum, 2, 40)
    stop = EarlyStopping("train_loss", patience=10)
    model = NNRegressor(module=module, callbacks=[stop], batch_size=16, random_state=0)
    assert np.array_equal(model.fit(X, y).predict(X), model.fit(X, y).predict(X))
    assert model.score(X, y) > 0.95
    assert model.n_epochs_ < 1000


def test_diverged_training_warns_and_predicts_no_nan():
    X, y = sample(branin, 2, 20)
    with pytest.warns(ConvergenceWarning, match="diverged"):
        assert np.isfinite(NNRegressor(optimizer="sgd", lr=50.0).fit(X, y).predict(X)).all()


def test_the_device_reaches_every_network():
    """Torch's meta device holds no values, so whatever is sent there fails to train."""
    for model in (NNRegressor(), FourierNetRegressor(), EGONNRegressor(), EGONNRegressor(SVR())):
        with pytest.raises((NotImplementedError, RuntimeError), match=r"(?i)meta"):
            model.set_params(device="meta").fit(*sample(branin, 2, 9))


@pytest.mark.parametrize("n", [2, 3, 5])
def test_a_handful_of_samples_gives_no_false_confidence(n):
    X, y = sample(branin, 2, 200, seed=99)
    models = [EGONNRegressor(random_state=0).fit(*sample(branin, 2, n, s)) for s in range(8)]
    beliefs = [model.predict(X, return_std=True) for model in models]
    assert np.mean([abs(y - mean) < 1.96 * std for mean, std in beliefs]) > 0.7


def test_batch_normalisation_trains_with_a_last_batch_of_one_row():
    X, y = sample(np.sum, 2, 33)
    module = torch.nn.Sequential(
        torch.nn.Linear(2, 8), torch.nn.BatchNorm1d(8), torch.nn.Linear(8, 1)
    )
    assert (
        NNRegressor(module=module, batch_size=16, epochs=60, random_state=0).fit(X, y).score(X, y)
        > 0.9
    )


@pytest.mark.parametrize(
    "press", [lambda: signal.raise_signal(signal.SIGINT), mock.Mock(side_effect=KeyboardInterrupt)]
)
def test_ctrl_c_is_not_swallowed_by_skorchs_loop(press):
    class Pressed(torch.nn.Linear):
        def forward(self, X):
            press()

    with pytest.raises(KeyboardInterrupt):
        NNRegressor(module=Pressed(2, 1)).fit(*sample(np.sum, 2, 9))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("regressor", KINDS)
def test_noisy_unscaled_data_is_not_overfitted(regressor):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    ours, linear = (
        m.fit(X[:300], y[:300]).score(X[300:], y[300:]) for m in (seeded(regressor), Ridge())
    )
    assert ours > linear - 0.08


@pytest.mark.parametrize(
    "regressor", [*KINDS, lambda **seed: NNRegressor(batch_size=30, epochs=150, **seed)]
)
def test_a_light_sample_counts_for_little(regressor):
    X, y = sample(np.sum, 2, 60)
    wrong = np.arange(60) % 3 == 0
    model = seeded(regressor).fit(X, y + wrong, sample_weight=np.where(wrong, 1e-6, 1))
    assert model.score(X, y) > 0.97


@pytest.mark.parametrize("regressor", KINDS[1:])
def test_covariances_and_draws_agree_with_the_deviations(regressor):
    model, X = seeded(regressor).fit(*sample(branin, 2, 12)), [[0.5, 0.5], [0.51, 0.5], [0.0, 1.0]]
    (mean, std), covariance = (
        model.predict(X, return_std=True),
        model.predict(X, return_cov=True)[1],
    )
    draws = model.sample_y(X, 20_000)
    assert covariance.diagonal() == pytest.approx(std**2)
    assert np.all(abs(np.cov(draws) - covariance) < 0.05 * np.outer(std, std))
    assert np.all(abs(draws.mean(axis=1) - mean) < 0.05 * std)
    assert covariance[0, 1] > 0


def test_kriging_uses_every_row():
    X = np.linspace(0, 100, 700)[:, None]
    assert Kriging().fit(X, np.sin(X[:, 0])).score(X, np.sin(X[:, 0])) > 0.999
    with pytest.raises(ValueError, match="10000 samples"):
        Kriging().fit(*sample(np.sum, 1, 10_001))
