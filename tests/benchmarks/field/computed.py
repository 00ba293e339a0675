"""Objectives that are computed from a few numbers: a set point under noise, and lift over drag.

`space.objective` is what is wanted of the outputs. A runner returns an optimiser, and what it is
told of them: `product` the outputs themselves, and `one_number` the objective.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import optimize

import sk_egonn as sk

from ..records import Stopwatch
from . import runners
from .designs import at
from .spaces import Number, draw

NOISE = 0.05  # of a set point's output, as a share of its deviation over the space


class Space(dict):
    objective: sk.Target | sk.Formula


@dataclass(frozen=True)
class Problem:
    space: Space
    outputs: Callable  # of a point's values, by name
    best: float
    typical: float
    noise: float
    budget: int


def loss(objective, outputs):
    if isinstance(objective, sk.Target):
        return float(abs(outputs["y"] - objective.low))
    return -float(objective.func(outputs))


def sample(model, space):
    rng = np.random.default_rng(0)
    return [model(**draw(space, rng)) for _ in range(200)]


def set_point(model, value, **axes):
    space = Space(axes)
    space.objective = sk.Target(value)
    values = np.array(sample(model, space))
    typical, noise = np.median(abs(values - value)), NOISE * values.std()
    return Problem(space, lambda **point: {"y": model(**point)}, 0, typical, noise, 30)


def glide(model, **axes):
    """The best ratio is that of long gradient searches from the centre and two random points."""
    space = Space(axes)
    space.objective = sk.Formula(lambda o: o["lift"] / o["drag"], "maximize")

    def cost(u):
        return loss(space.objective, model(**at(space, u)))

    starts = np.r_[np.full((1, len(axes)), 0.5), np.random.default_rng(0).random((2, len(axes)))]
    best = min(optimize.minimize(cost, u, bounds=[(0, 1)] * len(axes)).fun for u in starts)
    typical = np.median([loss(space.objective, outputs) for outputs in sample(model, space)])
    return Problem(space, model, best, typical, 0, 40)


def run(runner, problem, seed, recommended=False):
    """The true regret of each point that is evaluated, or else of each recommendation.

    A recommendation may get worse again, so it counts as the worst that is still to come.
    """
    rng, regrets, watch = np.random.default_rng([seed, 1]), [], Stopwatch()
    optimizer, told = runner(problem.space, seed)
    for _ in range(problem.budget):
        point = optimizer.ask()
        with watch:
            outputs = problem.outputs(**point)
        noisy = {name: x + problem.noise * rng.standard_normal() for name, x in outputs.items()}
        optimizer.tell(point, told(noisy))
        with watch:
            outputs = problem.outputs(**optimizer.recommend()) if recommended else outputs
        excess = loss(problem.space.objective, outputs) - problem.best
        regrets.append(excess / (problem.typical - problem.best))
    return np.maximum.accumulate(regrets[::-1])[::-1] if recommended else regrets, watch.seconds()


run_recommended = partial(run, recommended=True)


def buffer():
    """The pH of a mixture of phosphate, acetate and soda, in moles a litre, by its charges."""

    def ph(phosphate, acetate, soda):
        def charge(ph):
            forms = np.cumprod([1, *10 ** (ph - np.array([2.15, 7.2, 12.35]))])
            anions = phosphate * (forms @ np.arange(4)) / forms.sum() + 10 ** (ph - 14)
            return soda + 10**-ph - anions - acetate / (1 + 10 ** (4.76 - ph))

        return optimize.brentq(charge, 0, 14)

    axes = {"phosphate": Number(0.05, 0.1), "acetate": Number(0, 0.05), "soda": Number(0.03, 0.15)}
    return set_point(ph, 7, **axes)


def borehole():
    """The flow of water through a borehole (Morris, Mitchell and Ylvisaker, 1993)."""

    def flow(radius, head, length, conductivity, upper, lower):
        log = np.log(25_000 / radius)
        resistance = 1 + 2 * length * upper / (log * radius**2 * conductivity) + upper / lower
        return 2 * np.pi * upper * head / (log * resistance)

    well = {"radius": Number(0.05, 0.15), "head": Number(170, 410), "length": Number(1120, 1680)}
    ground = {"upper": Number(63_070, 115_600), "lower": Number(63.1, 116)}
    return set_point(flow, 120, **well, conductivity=Number(9855, 12_045), **ground)


def section(angle, **weights):
    """An airfoil's coefficients, from its angle and six shape weights (NeuralFoil)."""
    import neuralfoil

    sides = np.reshape([*weights.values()], (2, 3))
    upper, lower = (np.interp(np.arange(8), np.linspace(0, 7, 3), side) for side in sides)
    shape = {"upper_weights": upper, "lower_weights": lower}
    shape |= {"leading_edge_weight": 0.0, "TE_thickness": 0.0}
    aero = neuralfoil.get_aero_from_kulfan_parameters(shape, angle, 1e6, model_size="small")
    return {"lift": float(aero["CL"][0]), "drag": float(aero["CD"][0])}


SECTION = {"angle": Number(0, 10)}
SECTION |= {f"upper{i}": Number(0.1, 0.4) for i in range(3)}
SECTION |= {f"lower{i}": Number(-0.25, 0.05) for i in range(3)}


def lift():
    return set_point(lambda **point: section(**point)["lift"], 1.2, **SECTION)


def airfoil():
    return glide(section, **SECTION)


def wing():
    """A whole wing by handbook formulas: a lifting line, friction, and a soft stall."""

    def forces(angle, span, chord, thickness, camber):
        area, aspect = span * chord, span / chord
        linear = 2 * np.pi * (np.radians(angle) + 2 * camber) / (1 + 2 / aspect)
        lift = (most := 0.8 + 4 * thickness) * np.tanh(linear / most)
        friction = 0.148 * (2e6 * chord) ** -0.2 * (1 + 2 * thickness + 60 * thickness**4)
        struts = 2e-7 * (span / (chord * thickness)) ** 2
        drag = friction + linear**2 / (np.pi * 0.85 * aspect) + 0.02 * (lift - 12 * camber) ** 2
        return {"lift": area * lift, "drag": area * (drag + struts) + 0.1}

    plan = {"span": Number(6, 24), "chord": Number(0.5, 2)}
    profile = {"thickness": Number(0.06, 0.24), "camber": Number(0, 0.08)}
    return glide(forces, angle=Number(0, 12), **plan, **profile)


SET_POINTS = {make.__name__: make for make in (buffer, borehole, lift)}
RATIOS = {make.__name__: make for make in (airfoil, wing)}


def product(space, seed):
    options = {"direction": {"y": space.objective}, "random_state": seed}
    return sk.EGOOptimizer(runners.dimensions(space), **options), dict


def one_number(space, seed):
    optimizer = sk.EGOOptimizer(runners.dimensions(space), random_state=seed)
    return optimizer, partial(loss, space.objective)
