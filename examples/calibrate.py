"""Calibrate HYMOD, a rainfall-runoff model, to a catchment's daily discharge over four years.

The model and the measurements come with spotpy.
"""

import argparse

import pandas as pd
from spotpy.examples.spot_setup_hymod_python import spot_setup

from sk_egonn import Target, minimize, plot_match

SPACE = {
    "capacity": (1.0, 500.0),  # of the soil, in mm
    "spread": (0.1, 2.0),  # of that capacity over the catchment
    "quick_share": (0.1, 0.99),  # of the runoff
    "slow": (0.001, 0.1),  # the share of each reservoir that drains in a day
    "quick": (0.1, 0.99),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=25)
    catchment = spot_setup()
    measured = catchment.evaluation()
    run = minimize(
        lambda point: {"discharge": catchment.simulation([point[name] for name in SPACE])},
        SPACE,
        parser.parse_args().calls,
        direction={"discharge": Target(measured)},
        random_state=0,
    )
    print(run.summary())
    ax = plot_match(run, x=pd.to_datetime(catchment.date[-len(measured) :]))
    ax.set_ylabel("discharge (l/s)")
    ax.figure.set_size_inches(10, 4)
    ax.figure.savefig("calibrate.png")


if __name__ == "__main__":
    main()
