"""Cut the airfoil's drag with NeuralFoil's small model standing in for a coarse mesh.

All its models are quick, so the costs are made up: a tenth for the small one.
"""

import argparse

import airfoil

from sk_egonn import Fidelity, minimize, plot_convergence


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cost", type=int, default=30)
    cost = parser.parse_args().cost
    models = {
        "both models": Fidelity(["small", "xlarge"], [0.1, 1]),
        "the large one": Fidelity(["xlarge"], [1]),
    }
    runs = {
        label: minimize(
            lambda design: airfoil.simulate(design, design["model"]),
            airfoil.SPACE | {"model": fidelity},
            n_calls=20 * cost,
            max_cost=cost,
            constraints=airfoil.CONSTRAINTS,
            random_state=0,
        )
        for label, fidelity in models.items()
    }
    for label, run in runs.items():
        best = run.history_.query("feasible")["value"].min()
        print(
            f"With {label}: drag {best:.5f}, from", run.history_["model"].value_counts().to_dict()
        )
    plot_convergence(runs, x="cost").figure.savefig("airfoil_fidelity.png")


if __name__ == "__main__":
    main()
