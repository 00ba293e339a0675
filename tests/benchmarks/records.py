"""Benchmark runs as JSON Lines, and the clock that they share."""

import json
import time
from pathlib import Path

import pandas as pd

RESULTS = Path(__file__).parent / "results"


class OutOfTime(Exception):
    """A runner used up its allowance of CPU time."""


class Stopwatch:
    """CPU seconds since creation, less those spent inside ``with stopwatch:``."""

    def __init__(self, cap=float("inf")):
        self.began, self.cap = time.process_time(), cap

    def seconds(self):
        return time.process_time() - self.began

    def __enter__(self):
        self.paused_at = self.seconds()
        if self.paused_at > self.cap:
            raise OutOfTime

    def __exit__(self, *error):
        self.began = time.process_time() - self.paused_at


def append(file, **row):
    with open(file, "a") as out:
        print(json.dumps(row, separators=(",", ":")), file=out)


def load(*files):
    """One row a runner, problem and seed: the latest."""
    lines = [line for file in files for line in Path(file).read_text().splitlines()]
    table = pd.DataFrame(map(json.loads, lines))
    return table.drop_duplicates(["runner", "problem", "seed"], keep="last")
