"""Problems where the user knows more than the space: descriptors of the choices, or a related run.

A space here carries that knowledge as attributes. All runners but `product` use it.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from . import runners
from .problems import FIELD as PLAIN
from .problems import curve_ends, emulated, grid, measured, substrate
from .runners import product  # noqa: F401  the runner without the knowledge
from .spaces import Labels, draw
from .tables import read


class Space(dict):
    descriptors: dict = {}  # a table of numbers for a factor, one row a choice
    related = None  # a function from a seed to an earlier run's points and losses


def knowing(problem, **knowledge):
    space = Space(problem.space)
    vars(space).update(knowledge)
    return replace(problem, space=space)


def described(problem, prefix):
    labelled = {name: axis for name, axis in problem.space.items() if isinstance(axis, Labels)}
    tables = {name: read(f"descriptors/{prefix}_{name}", index_col=0) for name in labelled}
    return knowing(
        problem,
        descriptors={name: tables[name].loc[list(labelled[name].values)] for name in tables},
    )


def earlier_run(source, change, seed):
    """Fifty results, as a finished run has them: thirty anywhere, and twenty of the best fifth."""
    rng = np.random.default_rng([seed, 2])
    points = [draw(source.space, rng) for _ in range(230)]
    losses = source.truth(points) + source.noise * rng.standard_normal(230)
    kept = np.r_[:30, 30 + rng.choice(np.argsort(losses[30:])[:40], 20, replace=False)]
    return [points[i] for i in kept], change(losses[kept], rng)


def after(problem, source, change=lambda losses, rng: losses):
    return knowing(
        problem, related=partial(earlier_run, replace(source, space=problem.space), change)
    )


amination = partial(substrate, "aryl_amination_a", 4, ["aryl_halide"])
amination_b = partial(substrate, "aryl_amination_b", 4, ["aryl_halide"])
suzuki = partial(substrate, "suzuki_edbo", 5, ["electrophile", "nucleophile"])


def arylation_at(temperature):
    table = read("direct_arylation_cost").query("temperature == @temperature")
    return grid(table.iloc[:, :4], -table["yield"], budget=30)


def translation(name):
    return measured(emulated, name, 6, "bleu", -1)


DESCRIBED = {
    "d_arylation": lambda: described(PLAIN["arylation"](), "arylation"),
    "d_suzuki": lambda: described(PLAIN["suzuki"](), "suzuki"),
    "d_amination_a": lambda: described(PLAIN["amination_a"](), "amination"),
    "d_amination_b": lambda: described(PLAIN["amination_b"](), "amination"),
    "d_amination_c": lambda: described(
        measured(grid, "aryl_amination_c", 4, "yield", -1), "amination"
    ),
}
RELATED = {
    "r_amination": lambda: after(amination_b([0]), amination([0])),
    "r_suzuki": lambda: after(suzuki([0, 0]), suzuki([2, 1])),
    "r_arylation": lambda: after(arylation_at(120), arylation_at(105)),
    "r_translation": lambda: after(
        replace(translation("nmt_ru_en"), budget=30), translation("nmt_zh_en")
    ),
    "r_adam": lambda: after(PLAIN["adam_gru"](), curve_ends(read("curves_lstm"))),
}
MISLEADING = {
    "m_shuffled": lambda: after(
        arylation_at(120), arylation_at(105), lambda losses, rng: rng.permutation(losses)
    ),
    "m_reversed": lambda: after(suzuki([0, 0]), suzuki([2, 1]), lambda losses, rng: -losses),
    "m_adam": lambda: after(
        PLAIN["adam_gru"](), curve_ends(read("curves_lstm")), lambda losses, rng: -losses
    ),
}


def earlier_table(space, seed):
    points, losses = space.related(seed)
    return pd.DataFrame(points).assign(value=losses)


def informed(f, space, budget, seed, n_runs=1, descriptors=None):
    import sk_egonn as sk

    related = space.related and [earlier_table(space, seed + 1000 * i) for i in range(n_runs)]
    dimensions = runners.dimensions(space, descriptors or space.descriptors)
    runners.loop(sk.EGOOptimizer(dimensions, related=related, random_state=seed), f, budget)


def three_runs(f, space, budget, seed):
    informed(f, space, budget, seed, n_runs=3)


def shuffled(f, space, budget, seed):
    """Each choice has another's descriptors."""
    tables = {
        name: table.sample(frac=1, random_state=seed).set_axis(table.index)
        for name, table in space.descriptors.items()
    }
    informed(f, space, budget, seed, descriptors=tables)


def enqueued_gp(f, space, budget, seed):
    """Optuna's GP sampler, starting from the earlier run's five best points."""
    best = earlier_table(space, seed).nsmallest(5, "value").to_dict("records")
    runners.optuna_gp(f, space, budget, seed, first=best)


def baybe(f, space, budget, seed):
    earlier = space.related and earlier_table(space, seed)
    runners.baybe(f, space, budget, seed, space.descriptors, earlier)
