"""Where the measured tables are. docs/benchmarks.md names their public sources."""

from pathlib import Path

import pandas as pd

RECORDINGS = Path(__file__).parent / "recordings"
FOLDERS = [RECORDINGS]  # the command line adds the folder of public tables


def read(name, **options):
    for folder in FOLDERS:
        if (folder / f"{name}.csv").exists():
            return pd.read_csv(folder / f"{name}.csv", **options)
    raise FileNotFoundError(f"There is no table {name}.csv; give its folder as --tables.")
