"""A campaign of four days in a made-up lab, with a sheet, a typing error and a wider bound.

Each day opens the stored run anew, as a script would. Given a sheet of your own, it only reads that
and prints the next four experiments.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from sk_egonn import Constraint, EGOOptimizer, plot_convergence

SPACE = {
    "temperature": (40.0, 120.0),
    "minutes": (10, 180),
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


def open_run(storage, space=SPACE):
    direction = {"yield": "maximize"}
    return EGOOptimizer(
        space, direction=direction, constraints=CONSTRAINTS, storage=storage, random_state=0
    )


def in_the_lab(file, rng):
    """Stands in for you: it fills in the blank results of a sheet."""
    sheet = pd.read_csv(file)
    due = sheet[sheet["yield"].isna()]
    rate = 0.004 * due["catalyst"] ** 0.5 * np.exp((due["temperature"] - 70) / 30)
    ceiling = due["solvent"].map({"water": 60, "ethanol": 95, "toluene": 75})
    noise = rng.normal(0, 1, len(due))
    results = {
        "yield": ceiling * -np.expm1(-rate * due["minutes"]) + noise,
        "purity": 99.5 - 1.2 * due["catalyst"] - (due["temperature"] - 40) / 30 + noise / 5,
    }
    sheet.astype(object).fillna(pd.DataFrame(results).round(1)).to_csv(file, index=False)


def retype(file, trial, cells):
    """Stands in for you too: it changes some cells of one row."""
    sheet = pd.read_csv(file, index_col="trial").astype(object)
    sheet.loc[trial, list(cells)] = list(cells.values())
    sheet.to_csv(file)


def day(run, file, rng, **fixed):
    run.ask(6, fixed=fixed)
    run.write_sheet(file)
    in_the_lab(file, rng)
    run.read_sheet(file)


def campaign(folder):
    storage, file, rng = folder / "campaign.db", folder / "sheet.csv", np.random.default_rng(0)

    # Monday: old results, two of them from outside today's bounds, and a first batch.
    old = pd.read_csv(Path(__file__).with_name("lab_results.csv"))
    run = open_run(storage).fit(old, old["yield"], outside="learn")
    day(run, file, rng)

    # Tuesday: only ethanol has been delivered. One bath runs warm, and its yield is mistyped.
    run = open_run(storage)
    day(run, file, rng, solvent="ethanol")
    run.enqueue({"temperature": 60, "minutes": 120, "catalyst": 1, "solvent": "ethanol"})
    run.ask()
    run.write_sheet(file)
    warm = run.pending_.index[0]
    entries = {"temperature": 61.5, "yield": 288, "purity": 97.6, "note": "the bath ran warm"}
    retype(file, warm, entries)
    run.read_sheet(file)

    # Wednesday: the yield is corrected, and the summary says that longer reactions may pay.
    run = open_run(storage)
    retype(file, warm, {"yield": 28.8})
    print(run.read_sheet(file))
    print(run.summary(), end="\n\n")
    longer = SPACE | {"minutes": (10, 480)}
    day(run.amend(longer), file, rng)

    # Thursday: one flask is dropped, which says nothing about its settings.
    run = open_run(storage, longer)
    day(run, file, rng)
    run.cancel(run.history_.index[-1])
    print(run.summary())
    plot_convergence(run).figure.savefig("lab.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", help="a CSV file like lab_results.csv")
    if results := parser.parse_args().results:
        sheet = pd.read_csv(results)
        run = open_run(None).fit(sheet, sheet, outside="learn")
        print(pd.DataFrame(run.ask(4)).to_csv(index=False, float_format="%.4g"))
    else:
        with tempfile.TemporaryDirectory() as folder:
            campaign(Path(folder))


if __name__ == "__main__":
    main()
