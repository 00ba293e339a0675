"""A made-up paint: a hard film at a given viscosity, in batches of six that share an oven."""

import numpy as np

from sk_egonn import Constraint, EGOOptimizer, Mixture, Steps, Target, plot_summary

INGREDIENTS = {
    "resin": (35, 70),
    "solvent": (15, 45),
    "chalk": (0, 30),
    "talc": (0, 30),
    "silica": (0, 10),
}
SPACE = {
    "paint": Mixture(INGREDIENTS, total=100, step=0.5, max_used=4),  # so two fillers at most
    "oven": Steps(60, 140, 5),
}
N_BATCHES, BATCH_SIZE = 3, 6


def in_the_lab(run, rng):
    """Stands in for you: it measures a film that was made as `run` says."""
    filler = run["chalk"] + run["talc"] + run["silica"]
    thickening = 0.02 * run["chalk"] + 0.035 * run["talc"] + 0.09 * run["silica"]
    viscosity = 900 * np.exp(thickening - 0.05 * (run["solvent"] - 25))
    cure = np.exp(-(((run["oven"] - 80 - 0.6 * run["resin"]) / 40) ** 2))
    binding = 1 / (1 + (filler / run["resin"]) ** 3)
    strength = 60 + 0.9 * run["chalk"] + 0.4 * run["talc"] + 4 * run["silica"]
    return {
        "viscosity": viscosity * rng.normal(1, 0.015),
        "hardness": cure * binding * strength + rng.normal(0, 0.7),
    }


def main():
    optimizer = EGOOptimizer(
        SPACE,
        direction={"viscosity": Target(1500)},
        constraints=[Constraint("hardness", low=85)],
        random_state=0,
    )
    rng = np.random.default_rng(0)
    for _ in range(N_BATCHES):
        batch = optimizer.ask(BATCH_SIZE, shared=["oven"])
        actual = batch[0]["oven"] + round(rng.normal(0, 1))  # the oven is a degree or two off
        for number, asked in zip(optimizer.pending_.index, batch, strict=True):
            run = asked | {"oven": actual}
            optimizer.tell(run, in_the_lab(run, rng), trial=number)
    print(optimizer.summary())
    plot_summary(optimizer).savefig("formulation.png")


if __name__ == "__main__":
    main()
