"""The runs in format-2.db, and the script with which version 0.2.0 (commit a4b3b8d) wrote them.

With that version installed, ``python format_2.py FOLDER`` writes the file, and beside it
format-2.json, which holds each run's history as that version showed it.
"""

import json
import sys
from pathlib import Path

import pandas as pd
from sklearn.svm import SVR

from sk_egonn import AdaptiveHPO, Constraint, EGONNRegressor, EGOOptimizer, Fidelity, GABOOptimizer

FIRST_PLAN = {"temperature": (20.0, 100.0), "solvent": ["water", "éthanol", "toluene"]}
PROBLEMS = {
    "lab": {
        "space": {
            "temperature": (20.0, 120.0),
            "solvent": ["water", "éthanol"],
            "stirred": [False, True],
        },
        "direction": {"yield": "maximize"},
        "constraints": [Constraint("purity", low=90)],
    },
    "front": {
        "space": [
            {"rate": (1e-3, 1.0, "log-uniform"), "layers": [(8,), (8, 8), None]},
            {"depth": (1, 9), "model": [SVR(C=2), "tree"]},
        ],
        "direction": {"score": "maximize", "seconds": "minimize"},
    },
    "mesh": {
        "space": {"x": (0.0, 1.0), "y": (0.0, 1.0), "mesh": Fidelity(["coarse", "fine"], [1, 9])},
        "constraints": [Constraint("sum", equals=1, tol=0.25, func=lambda p: p["x"] + p["y"])],
    },
    "default": {"space": [(0.0, 1.0), (1, 5)]},
    "retuned": {
        "space": {"x": (0.0, 1.0)},
        "estimator": EGONNRegressor(
            AdaptiveHPO(SVR(), {"C": (0.1, 10.0)}, every=3, n_trials=3), held_out=slice(0, 2)
        ),
        "local_search": False,
    },
}
SHEET = pd.DataFrame(
    {
        "trial": [0, 1, 2, 3, None],
        "temperature": [30.0, 45.0, 60.0, 75.0, 90.0],
        "solvent": ["water", "éthanol", "toluene", "water", "water"],
        "yield": [41, 630, 80, "failed", 55],
        "purity": [95, 97, 99, None, 85],
        "note": ["", "it foamed; 温度?", "", "", "my own idea"],
    }
)
QUEUE = [{"temperature": 110.0, "solvent": "water", "stirred": True}, {"temperature": 25.0}]
LAST_CURVE = {1: 0.5, 2_000_000_000: 0.25}  # of the run "default", and still pending


def lab(**stored):
    """A sheet, corrections, an amendment of each part, a cancelled trial and a queue."""
    run = EGOOptimizer(FIRST_PLAN, direction={"yield": "maximize"}, **stored)
    for point in SHEET[list(FIRST_PLAN)][:4].to_dict("records"):
        run.enqueue(point)
    run.ask(6)
    run.partial_fit(SHEET, SHEET["yield"], SHEET[["purity"]])
    run.correct(1, y=63.0)
    run.correct(0, x={"temperature": 31.5})
    run.cancel(4)
    run.amend(PROBLEMS["lab"]["space"], fill={"stirred": False})
    run.amend(constraints=PROBLEMS["lab"]["constraints"])
    for point in QUEUE:
        run.enqueue(point)
    return run


def front(**stored):
    """Two objectives over sub-spaces, with a failure and outputs that are not modelled."""

    def train(point):
        if point.get("model") == "tree":
            raise MemoryError("the tree grew too large")
        size = point.get("depth") or 10 * point["rate"]
        return {"score": size / (1 + size), "seconds": size}, {"host": "a", "gap": float("inf")}

    return GABOOptimizer(**PROBLEMS["front"], **stored).run(train, 8)


def mesh(**stored):
    """Two fidelities under a cheap constraint."""

    def simulate(point):
        return (point["x"] - 0.3) ** 2 + 0.1 * (point["mesh"] == "coarse")

    return EGOOptimizer(**PROBLEMS["mesh"], **stored).run(simulate, 8)


def default(**stored):
    """Reports, by hand and from trainings, of which some were stopped."""

    def train(point):
        for step in range(1, 7):
            yield point[0] + point[1] + 1 / step

    run = EGOOptimizer(**PROBLEMS["default"], n_initial_points=14, **stored).run(train, 12)
    point = run.ask()
    for step, value in LAST_CURVE.items():
        run.report(point, step, value)
    return run


def retuned(**stored):
    """A sampler's memory: the history of a surrogate's own tuning."""
    return EGOOptimizer(**PROBLEMS["retuned"], **stored).run(lambda p: (p["x"] - 0.3) ** 2, 8)


def as_plain(history):
    """Each column as text, which keeps every digit and each category's type."""
    return {name: list(map(repr, column.tolist())) for name, column in history.items()}


if __name__ == "__main__":
    folder, histories = Path(sys.argv[1]), {}
    for write in (lab, front, mesh, default, retuned):
        run = write(storage=folder / "format-2.db", run_name=write.__name__, random_state=0)
        histories[write.__name__] = as_plain(run.history_)
    (folder / "format-2.json").write_text(json.dumps(histories) + "\n")
