"""Trade an airfoil's drag against its thickness, keeping its lift and moment."""

import argparse

import airfoil

from sk_egonn import minimize, plot_pareto


def simulate(design):
    if result := airfoil.simulate(design):
        return {"drag": result[0], "thickness": airfoil.thickness(design)}, result[1]
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100)
    run = minimize(
        simulate,
        airfoil.SPACE,
        parser.parse_args().calls,
        direction={"drag": "minimize", "thickness": "maximize"},
        constraints=airfoil.CONSTRAINTS[:2],
        random_state=0,
    )
    print(run.pareto_[["thickness", "drag"]].sort_values("thickness"))
    print(f"A compromise is {airfoil.thickness(run.recommend()):.3f} thick.")
    plot_pareto(run).figure.savefig("airfoil_front.png")


if __name__ == "__main__":
    main()
