"""One batch of a tuning round, trained as a stack and one by one with stock skorch."""

import time

import numpy as np
import pandas as pd
import torch
from scipy.stats import loguniform, qmc, randint
from sklearn.model_selection import ParameterSampler
from sklearn.preprocessing import scale
from skorch import NeuralNetRegressor
from skorch.callbacks import Callback

from sk_egonn import NNRegressor

from ..functions import HARTMANN3
from ..plain_torch import OPTIMIZERS, plain_copy
from .records import RESULTS

TABLE_1 = {
    "lr": loguniform(1e-4, 1e-1),
    "epochs": randint(1000, 5001),
    "activation": ["relu", "elu", "tanh", "sigmoid"],
    "optimizer": list(OPTIMIZERS),
    "hidden_layers": randint(1, 5),
    "neurons": randint(4, 17),
}


class StopAlike(Callback):
    def on_epoch_end(self, net, **kwargs):
        if not net.history[-1, "train_loss"] > 5e-4:
            raise KeyboardInterrupt


def stock_epochs(variant, X, y):
    start = NNRegressor(random_state=0, **variant | {"lr": 1e-30, "epochs": 1}).fit(X, y)
    net = NeuralNetRegressor(
        plain_copy(start),
        optimizer=OPTIMIZERS[variant["optimizer"]],
        lr=variant["lr"],
        max_epochs=variant["epochs"],
        train_split=None,
        callbacks=[StopAlike()],
        verbose=0,
    )
    return len(
        net.fit(torch.tensor(scale(X)).float(), torch.tensor(scale(y))[:, None].float()).history
    )


def main():
    X = qmc.Halton(3, scramble=False).random(40)
    y = np.array([HARTMANN3(x) for x in X])
    variants = list(ParameterSampler(TABLE_1, 15, random_state=0))
    stock_epochs(variants[0] | {"epochs": 2}, X, y)  # pays for the imports
    began = time.process_time()
    models = NNRegressor(alpha=0, random_state=0).fit_variants(variants, X, y)
    ours = time.process_time() - began
    began = time.process_time()
    epochs = sum(stock_epochs(variant, X, y) for variant in variants)
    theirs = time.process_time() - began
    rows = [("stack", ours, sum(m.n_epochs_ for m in models if m)), ("skorch", theirs, epochs)]
    table = pd.DataFrame(rows, columns=["training", "seconds", "epochs"]).round(2)
    table.to_csv(RESULTS / "stacking.csv", index=False)
    print(f"{table.to_string(index=False)}\nratio: {theirs / ours:.0f}x")


if __name__ == "__main__":
    main()
