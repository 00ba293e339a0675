"""The README's table of figures, against the stored runs."""

import re

import pytest

from .benchmarks.field.scoring import score
from .benchmarks.records import RESULTS, load
from .helpers import ROOT

LABORATORY = ["amination_c", "suzuki_flow", "photostability", "oer_3851"]
# For each row of the table: the suite, our runner, the peers from left to right, and the problems.
ROWS = [
    ("tuned", "experienced", ["optuna_gp", "optuna_tpe"], None),
    ("folds", "pruning_product", ["optuna_gp", "pruned_tpe"], None),
    ("designs", "product", ["optuna_gp", "cobyqa", "cobyla"], None),
    ("fidelities", "all_levels", ["product"], None),
    ("matching", "product", ["optuna_gp", "dfols"], None),
    ("matching-report", "product", ["optuna_gp", "dfols"], None),
    ("mixtures", "product", ["optuna_gp"], None),
    ("related", "informed", ["enqueued_gp", "baybe"], None),
    ("report", "product", ["optuna_gp", "optuna_tpe"], LABORATORY),
    ("field", "product", ["optuna_gp", "optuna_tpe"], None),
    ("report", "product", ["optuna_gp", "optuna_tpe"], None),
    ("fronts", "product", ["optuna_gp", "optuna_tpe"], None),
]
README = (ROOT / "README.md").read_text(encoding="utf-8")
SHOWN = [found for line in README.splitlines() if (found := re.findall(r"\**\d+\.\d+x\**", line))]


@pytest.mark.parametrize(("shown", "row"), list(zip(SHOWN, ROWS, strict=True)))
def test_a_row_of_the_readme_is_what_the_stored_runs_give(shown, row):
    suite, ours, peers, problems = row
    runs = load(RESULTS / f"field-{suite}.jsonl")
    problems = problems or runs.problem.unique()
    ratios = [score(runs, ours, peer, problems).loc["geometric mean", "cost"] for peer in peers]
    assert shown == [f"{x:.2f}x" if x >= 1 else f"**{x:.2f}x**" for x in ratios]
