"""Read a lab's earlier results with pandas, and propose the next four experiments.

Run them, add their rows to the table, and run this again. A row without a yield is a failed one.
"""

import argparse
from pathlib import Path

import pandas as pd

from sk_egonn import Constraint, EGOOptimizer

SPACE = {
    "temperature": (40.0, 120.0),
    "minutes": (10, 240),
    "catalyst": (0.1, 5.0, "log-uniform"),
    "solvent": ["water", "ethanol", "toluene"],
}
BOILING_POINTS = {"water": 100, "ethanol": 78, "toluene": 111}
CONSTRAINTS = [
    Constraint("purity", low=95),
    Constraint(
        "below boiling", low=2, func=lambda p: BOILING_POINTS[p["solvent"]] - p["temperature"]
    ),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    made_up = Path(__file__).with_name("lab_results.csv")
    parser.add_argument("results", nargs="?", default=made_up, help="by default, made-up results")
    table = pd.read_csv(parser.parse_args().results)
    optimizer = EGOOptimizer(SPACE, direction="maximize", constraints=CONSTRAINTS, random_state=0)
    optimizer.fit(table, table["yield"])
    print(f"Best so far: {optimizer.best_value_} at {optimizer.best_params_}\nNext:")
    print(pd.DataFrame(optimizer.ask(4)).to_csv(index=False, float_format="%.4g"))


if __name__ == "__main__":
    main()
