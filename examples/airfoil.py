"""Cut an airfoil's drag in 120 simulations, keeping its lift, moment and thickness.

The shape is 8 + 8 Kulfan (CST) weights and an angle of attack, analysed by NeuralFoil at a
Reynolds number of a million. About half of all designs crash the analysis.
"""

import argparse
from math import comb

import matplotlib.pyplot as plt
import neuralfoil
import numpy as np

from sk_egonn import Constraint, minimize, plot_convergence

UPPER, LOWER = ([f"{side}{i}" for i in range(8)] for side in ("upper", "lower"))
SPACE = {
    **dict.fromkeys(UPPER, (0.05, 0.45)),
    **dict.fromkeys(LOWER, (-0.30, 0.15)),
    "alpha": (0.0, 10.0),
}
CHORD = (1 - np.cos(np.linspace(0, np.pi, 201))) / 2
BASIS = np.array([comb(7, i) * CHORD ** (i + 0.5) * (1 - CHORD) ** (8 - i) for i in range(8)])


def weights(design):
    return np.array([[design[name] for name in side] for side in (UPPER, LOWER)])


def thickness(design):
    upper, lower = weights(design)
    return ((upper - lower) @ BASIS).max()


def simulate(design, model_size="xlarge"):
    """The drag with the lift and moment, or None where the analysis cannot be trusted."""
    upper, lower = weights(design)
    shape = {"upper_weights": upper, "lower_weights": lower}
    shape |= {"leading_edge_weight": 0.0, "TE_thickness": 0.0}
    aero = neuralfoil.get_aero_from_kulfan_parameters(
        shape, design["alpha"], 1e6, model_size=model_size
    )
    if aero["analysis_confidence"].item() < 0.8:
        return None
    return aero["CD"].item(), {"lift": aero["CL"].item(), "moment": aero["CM"].item()}


CONSTRAINTS = [
    Constraint("lift", low=0.8),
    Constraint("moment", low=-0.1),
    Constraint("thickness", low=0.12, func=thickness),
]


def draw(run, file):
    figure, (shapes, curve) = plt.subplots(
        1, 2, figsize=(10, 3.2), width_ratios=[3, 2], layout="constrained"
    )
    feasible = run.history_.query("feasible")
    designs = {"first feasible": feasible.iloc[0], "best": feasible.loc[feasible["value"].idxmin()]}
    for (label, design), colour in zip(designs.items(), ("grey", "C0"), strict=True):
        upper, lower = weights(design) @ BASIS
        outline = np.r_[CHORD[::-1], CHORD], np.r_[upper[::-1], lower]
        shapes.plot(*outline, color=colour, label=f"{label}: drag {design['value']:.5f}")
    shapes.set(aspect="equal", ylim=(-0.2, 0.3), xlabel="x / chord", ylabel="y / chord")
    shapes.legend()
    plot_convergence(run, ax=curve).set(ylabel="best feasible drag")
    figure.savefig(file)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=120)
    parser.add_argument("--out", default="airfoil.png")
    args = parser.parse_args()
    run = minimize(simulate, SPACE, args.calls, constraints=CONSTRAINTS, random_state=0)
    history = run.history_
    print(f"{len(history)} simulations, {sum(history['status'] == 'failed')} of them crashed.")
    print(f"Best drag: {run.best_value_:.5f}, with")
    for name, value in run.best_params_.items():
        print(f"  {name:7}{value:8.4f}")
    draw(run, args.out)
    print(f"Saved {args.out}")


if __name__ == "__main__":
    main()
