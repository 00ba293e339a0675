"""Tune a network that reports its loss after each epoch, so that hopeless trainings stop early."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from sk_egonn import minimize, plot_evaluations

SPACE = {
    "learning_rate_init": (1e-4, 0.3, "log-uniform"),
    "alpha": (1e-6, 1.0, "log-uniform"),
    "hidden_layer_sizes": (8, 128, "log-uniform"),
}
EPOCHS, TRIALS = 25, 25
IMAGES, DIGITS = load_digits(return_X_y=True)
X, X_TEST, Y, Y_TEST = train_test_split(IMAGES / 16, DIGITS, random_state=0)


def train(settings):
    network = MLPClassifier(**settings, random_state=0)
    for _ in range(EPOCHS):
        network.partial_fit(X, Y, classes=np.arange(10))
        yield log_loss(Y_TEST, network.predict_proba(X_TEST))


def main():
    run = minimize(train, SPACE, TRIALS, random_state=0)
    print(f"Trained {run.history_['step'].sum()} of {EPOCHS * TRIALS} epochs.")
    print(f"Least loss: {run.best_value_:.3f} at {run.best_params_}")
    plot_evaluations(run, "learning_rate_init", "alpha").figure.savefig("early_stopping.png")


if __name__ == "__main__":
    main()
