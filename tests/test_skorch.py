import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from skorch.callbacks import Checkpoint, EarlyStopping, EpochScoring, LRScheduler

from sk_egonn import EGONNRegressor, FourierNetRegressor, NNRegressor

X = np.random.default_rng(0).random((60, 2)) * 100 + 500
Y = 7 * X[:, 0] - X[:, 1]


class Wide(torch.nn.Sequential):
    def __init__(self, width=4):
        super().__init__(torch.nn.Linear(2, width), torch.nn.Tanh(), torch.nn.Linear(width, 1))


@pytest.mark.parametrize(
    "model",
    [
        NNRegressor(epochs=80),
        NNRegressor(module=Wide, epochs=80, lr=0.05),
        FourierNetRegressor(),
        EGONNRegressor(),
    ],
)
def test_a_fitted_net_is_a_working_skorch_net(model, tmp_path):
    def fitted(y):
        whole = clone(model).set_params(random_state=0).fit(X, y)
        return getattr(whole, "nn_u_", whole)

    ours, other = fitted(Y), fitted(np.sin(Y))
    net = ours.net_
    assert net.predict(X) == pytest.approx(ours.predict(X))
    assert net.predict(X.astype(np.float32)) == pytest.approx(ours.predict(X), abs=0.01)
    files = {f"f_{part}": tmp_path / part for part in ("params", "optimizer", "history")}
    net.save_params(**files)
    other.net_.load_params(**files)
    assert other.net_.predict(X) == pytest.approx(net.predict(X))
    assert other.net_.history[:, "train_loss"] == net.history[:, "train_loss"] != []
    target = 2 * np.mean(before := net.predict(X)) - before
    net.fit(X.astype(np.float32), target.astype(np.float32)[:, None])
    assert r2_score(target, net.predict(X)) > 0.5


def test_skorchs_callbacks_work_on_their_defaults(tmp_path):
    noisy = Y + np.random.default_rng(1).normal(0, 100, len(Y))
    callbacks = [
        EarlyStopping(),
        EpochScoring("r2", lower_is_better=False),
        LRScheduler("StepLR", step_size=5, gamma=0.9),
        Checkpoint(dirname=tmp_path),
    ]
    model = NNRegressor(callbacks=callbacks, random_state=0).fit(X, noisy)
    history = model.net_.history
    assert 5 < model.n_epochs_ < 500
    assert max(history[:, "r2"]) > 0.5
    assert history[5, "event_lr"] == pytest.approx(0.009)
    assert (tmp_path / "params.pt").exists()


def test_module_and_optimizer_parameters_can_be_set_and_searched():
    model = NNRegressor(
        module=Wide, optimizer="sgd", epochs=40, optimizer__momentum=0.5, random_state=0
    )
    grid = {"module__width": [3, 9], "optimizer__weight_decay": [0, 10]}
    best = GridSearchCV(model, grid, cv=2).fit(X, Y).best_estimator_
    settings = best.net_.optimizer_.defaults
    assert (settings["momentum"], settings["weight_decay"]) == (0.5, 0)
    assert best.net_.module_[0].out_features == best.get_params()["module__width"]
