"""Design with smooth simulators: 10 to 17 variables, limits on the outputs, and crashes.

The models run live. A runner's `f` returns (loss, limits), of which each limit must be at most 0,
or None for a crash. A limit is a share of what is allowed, and is met within TOLERANCE. Every
runner starts at or near the centre, as from a baseline.
"""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import comb

import numpy as np
from scipy import optimize

from . import runners
from .spaces import Number

TOLERANCE = 1e-3


class Space(dict):
    n_limits: int


@dataclass(frozen=True)
class Problem:
    space: Space
    simulate: Callable  # of an array
    best: float
    typical: float  # the median loss of a random feasible design
    budget: int


def at(space, u):
    return {name: axis.at(value) for (name, axis), value in zip(space.items(), u, strict=True)}


def feasible_loss(result):
    return result[0] if result and max(result[1], default=0) <= TOLERANCE else np.inf


def problem(simulate, axes, best, budget):
    """`best` is the least loss that many long searches found."""
    space = Space({f"x{i}": axis for i, axis in enumerate(axes)})
    results = [
        simulate(np.array([*at(space, u).values()]))
        for u in np.random.default_rng(0).random((400, len(axes)))
    ]
    space.n_limits = len(next(filter(None, results))[1])
    losses = np.array([feasible_loss(result) for result in results])
    return Problem(space, simulate, best, np.median(losses[np.isfinite(losses)]), budget)


class Spent(BaseException):
    """The budget is used up."""


def run(runner, problem, seed):
    regrets, inside = [], 0.0

    def f(point):
        nonlocal inside
        if len(regrets) == problem.budget:
            raise Spent
        began, result = (
            time.process_time(),
            problem.simulate(np.array([point[name] for name in problem.space])),
        )
        regret = (feasible_loss(result) - problem.best) / (problem.typical - problem.best)
        regrets.append(min(regret, 1))
        inside += time.process_time() - began
        return result

    began = time.process_time()
    with contextlib.suppress(Spent):
        runner(f, problem.space, problem.budget, seed)
    return regrets, time.process_time() - began - inside


CHORD = (1 - np.cos(np.linspace(0, np.pi, 101))) / 2
BASIS = np.array([comb(7, i) * CHORD ** (i + 0.5) * (1 - CHORD) ** (8 - i) for i in range(8)])
SECTION = [Number(0.05, 0.45)] * 8 + [Number(-0.3, 0.15)] * 8


def aero(x, alpha, reynolds):
    import neuralfoil

    shape = {
        "upper_weights": x[:8],
        "lower_weights": x[8:16],
        "leading_edge_weight": 0.0,
        "TE_thickness": 0.0,
    }
    return neuralfoil.get_aero_from_kulfan_parameters(shape, alpha, reynolds, model_size="large")


def airfoil(x, lift=0.8, moment=-0.1, thickness=0.12, reynolds=1e6):
    """Drag, under limits on lift, moment and thickness."""
    a = {name: value.item() for name, value in aero(x, x[16], reynolds).items()}
    limits = [
        1 - a["CL"] / lift,
        a["CM"] / moment - 1,
        1 - ((x[:8] - x[8:16]) @ BASIS).max() / thickness,
    ]
    return (np.log(a["CD"]), limits) if a["analysis_confidence"] > 0.8 else None


def glider(x):
    """The mean lift over drag at three angles."""
    a = aero(x, np.array([2.0, 4, 6]), 5e5)
    return -np.mean(a["analysis_confidence"] * a["CL"] / a["CD"]), []


def truss(areas, bays, stress, sag):
    """A cantilever's weight, under limits on stress and sag. Two bays are the ten-bar truss."""
    nodes = 360.0 * np.array([(i, j) for i in range(bays + 1) for j in (0, 1)])
    bars = np.array(
        [
            np.add(bar, 2 * i)
            for i in range(bays)
            for bar in ((0, 2), (1, 3), (2, 3), (0, 3), (1, 2))
        ]
    )
    offsets = nodes[bars[:, 1]] - nodes[bars[:, 0]]
    lengths, strain = np.linalg.norm(offsets, axis=1), np.zeros((len(bars), len(nodes), 2))
    for end, sign in enumerate((-1, 1)):
        strain[np.arange(len(bars)), bars[:, end]] = sign * offsets / lengths[:, None] ** 2
    strain, loads = strain[:, 2:].reshape(len(bars), -1), np.tile([0, -100, 0, 0], bays)
    moves = np.linalg.solve(1e4 * strain.T * (areas * lengths) @ strain, loads)
    return 0.1 * areas @ lengths, [
        abs(1e4 * strain @ moves).max() / stress - 1,
        abs(moves).max() / sag - 1,
    ]


def beam(x):
    """The volume of a stepped cantilever, under limits on stress, sag and slenderness."""
    widths, heights = np.reshape(x, (2, -1))
    arms = np.linspace(500, 0, len(widths) + 1)
    sag = np.sum(5e4 * -np.diff(arms**3) / (3 * 2e7 * widths * heights**3 / 12))
    stress = 6 * 5e4 * arms[:-1] / (widths * heights**2)
    return widths @ heights * 500 / len(widths), [
        stress.max() / 14e3 - 1,
        sag / 2.7 - 1,
        (heights / widths).max() / 20 - 1,
    ]


def wing(x):
    """Lifting-line drag of six chords and twists, under limits on lift, bending and stall."""
    angles, odd = np.linspace(np.pi / 2, 0, 24, endpoint=False), np.arange(1, 48, 2)
    chords, twists = (
        np.interp(np.cos(angles), np.linspace(0, 1, 6), half) for half in np.reshape(x, (2, 6))
    )
    sines = np.sin(np.outer(angles, odd))
    A = np.linalg.solve(
        sines * (40 / (2 * np.pi * chords)[:, None] + odd / np.sin(angles)[:, None]),
        np.radians(twists),
    )
    lifts, strips = 40 * sines @ A, np.sin(angles) * np.pi / 48
    drag = 100 * np.pi * odd @ A**2 + 10 * strips @ (
        chords * (0.006 + 0.005 * (lifts / chords) ** 2)
    )
    return drag, [
        1 - 100 * np.pi * A[0] / 4,
        strips @ (lifts * np.cos(angles)) / 0.16 - 1,
        (lifts / chords).max() / 0.9 - 1,
    ]


def reactor(kelvins, hours=1.0):
    """The yield of B in A -> B -> C, over a schedule of temperatures."""
    a, b = 1.0, 0.0
    for t in np.repeat(kelvins, 20):
        made = a - a / (1 + 4000 * np.exp(-2500 / t) * a * hours / (20 * len(kelvins)))
        a, b = (
            a - made,
            (b + made) * np.exp(-620_000 * np.exp(-5000 / t) * hours / (20 * len(kelvins))),
        )
    return -b, []


PROBLEMS = {
    "airfoil": partial(problem, airfoil, [*SECTION, Number(0, 10)], -5.32672, 120),
    "glider": partial(problem, glider, SECTION, -144.284, 120),
    "ten_bars": partial(
        problem, partial(truss, bays=2, stress=25, sag=2), [Number(0.1, 50)] * 10, 5056.52, 80
    ),
    "beam": partial(problem, beam, [Number(1, 6)] * 5 + [Number(30, 80)] * 5, 63084.9, 80),
    "wing": partial(problem, wing, [Number(0.2, 1.8)] * 6 + [Number(-2, 12)] * 6, 0.099378, 100),
    "reactor": partial(problem, reactor, [Number(298, 398)] * 12, -0.609723, 80),
}


def product(f, space, budget, seed, optimizer=None):
    import sk_egonn as sk

    limits = [sk.Constraint(f"g{i}", high=TOLERANCE) for i in range(space.n_limits)]
    optimizer = (optimizer or sk.EGOOptimizer)(
        runners.dimensions(space), constraints=limits, random_state=seed
    )
    for _ in range(budget):
        result = f(point := optimizer.ask())
        optimizer.tell(
            point,
            *((result[0], {f"g{i}": g for i, g in enumerate(result[1])}) if result else (None,)),
        )
    return optimizer


def _scipy(method, options, f, space, budget, seed):
    """It starts near the centre, and anew when it ends early. A crash is told as the worst yet."""
    rng, d, seen = np.random.default_rng(seed), len(space), {}

    def outputs(u):
        if (key := tuple(np.clip(u, 0, 1))) not in seen:
            result, worst = f(at(space, key)), max((row[0] for row in seen.values()), default=0)
            seen[key] = (
                np.r_[result[0], result[1]]
                if result
                else np.r_[worst + 0.01, np.ones(space.n_limits)]
            )
        return seen[key]

    limits = [optimize.NonlinearConstraint(lambda u: outputs(u)[1:], -np.inf, 0)] * bool(
        space.n_limits
    )
    while True:
        start = rng.uniform(0.4, 0.6, d)
        unit = abs(outputs(start)[0]) or 1
        optimize.minimize(
            lambda u, unit=unit: outputs(u)[0] / unit,
            start,
            method=method,
            bounds=[(0, 1)] * d,
            constraints=limits,
            options=options,
        )


cobyqa = partial(_scipy, "COBYQA", {"initial_tr_radius": 0.2})
cobyla = partial(_scipy, "COBYLA", {"rhobeg": 0.2})
slsqp = partial(_scipy, "SLSQP", {"eps": 1e-4})


def optuna_gp(f, space, budget, seed):
    import optuna

    def objective(trial):
        worst = max((t.value for t in trial.study.trials[:-1]), default=0)
        loss, limits = f(runners.suggest(trial, space)) or (worst, np.ones(space.n_limits))
        trial.set_user_attr("limits", [float(g) - TOLERANCE for g in limits])
        return loss

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    limits = (lambda trial: trial.user_attrs["limits"]) if space.n_limits else None
    study = optuna.create_study(
        sampler=optuna.samplers.GPSampler(
            seed=seed, deterministic_objective=True, constraints_func=limits
        )
    )
    study.enqueue_trial(at(space, [0.5] * len(space)))
    study.optimize(objective, budget)
