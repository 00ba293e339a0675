"""The run in format-1-retuned.db, which version 0.1.0 wrote."""

from scipy import stats
from sklearn.svm import SVR

from sk_egonn import AdaptiveHPO, Constraint, EGONNRegressor

SPACE = {"size": [64, 16, 32.5, 8], "shift": stats.loguniform(1, 10, loc=100), "n": (1, 5)}
OPTIONS = {
    "constraints": [Constraint("g", high=4), Constraint("c", low=2, func=lambda p: p["n"])],
    "estimator": EGONNRegressor(
        AdaptiveHPO(SVR(), {"C": (0.1, 10.0)}, every=3, n_trials=3), held_out=slice(0, 2)
    ),
    "local_search": False,
    "random_state": 0,
}


def simulate(point):
    return point["size"] + point["shift"], {"g": point["n"]}
