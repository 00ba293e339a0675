"""Problems with several objectives. Regret is the hypervolume still missing.

`f` returns the losses, and the excesses over any constraints.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

import moocore
import numpy as np

from . import models, runners
from .problems import axis_of, forest, grid
from .spaces import Number, draw
from .tables import read


@dataclass(frozen=True)
class Problem:
    space: dict
    truth: Callable  # of a list of points: one row of losses each
    front: np.ndarray
    budget: int = 50
    excesses: Callable = lambda point: ()  # feasible where all are at most 0

    def volume(self, losses):
        """Each loss runs from 0 to 1 along the true front; the reference point is at 1.1."""
        low, high = self.front.min(axis=0), self.front.max(axis=0)
        return moocore.hypervolume(
            (np.array(losses) - low) / (high - low), ref=np.full(len(low), 1.1)
        )


def looked_up(inputs, *losses):
    parts = [grid(inputs, column) for column in losses]

    def truth(points):
        return np.column_stack([part.truth(points) for part in parts])

    return Problem(
        parts[0].space, truth, moocore.filter_dominated(truth(inputs.to_dict("records")))
    )


def emulated(inputs, *losses, space=None):
    space = space or {name: axis_of(inputs[name]) for name in inputs}
    parts, rng = [forest(space, inputs, column)[1] for column in losses], np.random.default_rng(0)

    def truth(points):
        return np.column_stack([part(points) for part in parts])

    points = [draw(space, rng) for _ in range(20_000)] + inputs.to_dict("records")
    return Problem(space, truth, moocore.filter_dominated(truth(points)))


def score_and_seconds(table, space):
    losses = -table.filter(regex=r"^score\d").mean(axis=1)
    return emulated(
        table[list(space)],
        losses.clip(upper=losses.median()),
        np.log(table["seconds"]),
        space=space,
    )


def arylation():
    table = read("direct_arylation_cost")
    return looked_up(table.iloc[:, :5], -table["yield"], table["cost"])


def lasers():
    table = read("dye_lasers")
    return looked_up(
        table.iloc[:, :3], -table["peak_score"], table["spectral_overlap"], -table["fluo_rate"]
    )


def translation():
    table = read("nmt_so_en")
    return emulated(table.iloc[:, :6], -table["bleu"], table["decode_time"])


PROBLEMS = {
    "arylation": arylation,
    "dye_lasers": lasers,
    "translation": translation,
    "lgbm_concrete": lambda: score_and_seconds(read("lgbm_concrete"), models.LIGHTGBM),
    "xgb_churn": lambda: score_and_seconds(read("xgb_churn"), models.XGBOOST),
    "mlp_digits": lambda: score_and_seconds(read("mlp_digits"), models.PERCEPTRON),
}


def textbook(losses, bounds, on_front, excesses=lambda x: ()):
    """Functions of one array. `on_front` are points among which the true front lies."""
    space = {f"x{i}": Number(*pair) for i, pair in enumerate(bounds)}

    def array(point):
        return np.array([point[name] for name in space])

    front = [losses(x) for x in on_front if np.all(np.less_equal(excesses(x), 0))]
    return Problem(
        space,
        lambda points: np.array([losses(array(p)) for p in points]),
        moocore.filter_dominated(np.array(front)),
        60,
        lambda point: excesses(array(point)),
    )


def zdt(shape):
    def losses(x):
        g = 1 + 9 * x[1:].mean()
        return x[0], g * (1 - shape(x[0] / g, x[0]))

    return textbook(losses, [(0.0, 1.0)] * 6, np.linspace(0, 1, 500)[:, None] * np.eye(6)[0])


def mesh(*bounds):
    return np.stack(np.meshgrid(*(np.linspace(*pair, 200) for pair in bounds)), -1).reshape(-1, 2)


def dtlz2():
    def losses(x):
        (a, b), radius = x[:2] * np.pi / 2, 1 + np.sum((x[2:] - 0.5) ** 2)
        return radius * np.array([np.cos(a) * np.cos(b), np.cos(a) * np.sin(b), np.sin(a)])

    angles = mesh((0, 1), (0, 1))[::7]
    return textbook(losses, [(0.0, 1.0)] * 6, np.pad(angles, [(0, 0), (0, 4)], constant_values=0.5))


def binh_korn():
    box = (0.0, 5.0), (0.0, 3.0)
    return textbook(
        lambda x: (4 * x @ x, np.sum((x - 5) ** 2)),
        box,
        mesh(*box),
        lambda x: ((x[0] - 5) ** 2 + x[1] ** 2 - 25, 7.7 - (x[0] - 8) ** 2 - (x[1] + 3) ** 2),
    )


def srinivas():
    box = [(-20.0, 20.0)] * 2
    return textbook(
        lambda x: (2 + np.sum((x - [2, 1]) ** 2), 9 * x[0] - (x[1] - 1) ** 2),
        box,
        mesh(*box),
        lambda x: (x @ x - 225, x[0] - 3 * x[1] + 10),
    )


TEXTBOOK = {
    "zdt1": lambda: zdt(lambda share, x: np.sqrt(share)),
    "zdt2": lambda: zdt(lambda share, x: share**2),
    "zdt3": lambda: zdt(lambda share, x: np.sqrt(share) + share * np.sin(10 * np.pi * x)),
    "dtlz2": dtlz2,
    "binh_korn": binh_korn,
    "srinivas": srinivas,
}


def run(runner, problem, seed):
    seen, inside = [], 0.0

    def f(point):
        nonlocal inside
        began = time.process_time()
        losses, excesses = problem.truth([point])[0], problem.excesses(point)
        seen.append(losses if max(excesses, default=0) <= 0 else np.full(len(losses), 1e30))
        inside += time.process_time() - began
        return list(map(float, losses)), list(map(float, excesses))

    f.n_objectives = problem.front.shape[1]
    f.n_constraints = len(problem.excesses(draw(problem.space, np.random.default_rng(0))))
    began = time.process_time()
    runner(f, problem.space, problem.budget, seed)
    seconds, whole = time.process_time() - began - inside, problem.volume(problem.front)
    assert len(seen) == problem.budget
    return [1 - problem.volume(seen[: i + 1]) / whole for i in range(len(seen))], seconds


def product(f, space, budget, seed):
    import sk_egonn as sk

    names = [f"loss{i}" for i in range(f.n_objectives)]
    limits = [f"excess{i}" for i in range(f.n_constraints)]
    optimizer = sk.EGOOptimizer(
        runners.dimensions(space),
        direction=dict.fromkeys(names, "minimize"),
        constraints=[sk.Constraint(name, high=0) for name in limits],
        random_state=seed,
    )
    for _ in range(budget):
        losses, excesses = f(point := optimizer.ask())
        optimizer.tell(point, dict(zip(names + limits, losses + excesses, strict=True)))


def _optuna(sampler, f, space, budget, seed):
    import optuna

    def objective(trial):
        losses, excesses = f(runners.suggest(trial, space))
        for i, excess in enumerate(excesses):
            trial.set_constraint(f"excess{i}", excess)
        return losses

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        sampler=getattr(optuna.samplers, sampler)(seed=seed),
        directions=["minimize"] * f.n_objectives,
    )
    study.optimize(objective, budget)


def optuna_gp(f, space, budget, seed):
    _optuna("GPSampler", f, space, budget, seed)


def optuna_tpe(f, space, budget, seed):
    _optuna("TPESampler", f, space, budget, seed)
