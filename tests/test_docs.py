"""Every page's Python blocks, in order, and every example in its short form."""

import re
import runpy
import sys

import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from .helpers import ROOT


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


PAGES = [p for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if python_blocks(p)]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks_run(page):
    namespace = {"__name__": "__main__"}
    for block in python_blocks(page):
        exec(compile(block, str(page), "exec"), namespace)


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.syspath_prepend(ROOT / "examples")
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        with threadpool_limits(1):  # tests run side by side
            runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_airfoil(example, tmp_path):
    drag = re.search(r"Best drag: ([\d.]+)", example("airfoil.py", "--calls", "45"))
    assert 0.0049 < float(drag[1]) < 0.01
    assert (tmp_path / "airfoil.png").exists()


def test_external_program(example):
    metal = re.search(r"Least metal: ([\d.]+)", example("external_program.py"))
    assert float(metal[1]) == pytest.approx(12, abs=0.1)


def test_lab(example):
    early, late = example("lab.py").split("\n\n")
    assert re.search(r"yield +288.0 +28.8", early)
    assert "minutes is at its upper bound" in early
    assert float(re.search(r"It measured ([\d.]+\d)", late)[1]) > 80
    next_four = example("lab.py", str(ROOT / "examples" / "lab_results.csv"))
    assert len(next_four.split("solvent\n")[1].split()) == 4


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("airfoil_front --calls 25", r"A compromise is 0\.[12]"),
        ("airfoil_fidelity --cost 6", r"both models.*'small'"),
        ("calibrate --calls 16", r"misses the target by 7\.[5-9]"),
        ("early_stopping", r"Trained [1-4]\d\d of 625 epochs.\nLeast loss: 0\.[01]"),
        ("formulation", r"It gave viscosity = 1[45]\d\d"),
        ("mixed_columns --candidates 2", r"90% interval(.|\n)*On new patients: 0\."),
        ("prune", r"prune=True: accuracy 0\.9"),
        ("retune", r"from last month: accuracy 0\.9"),
        ("score_and_speed", r" 0\.9\d+ "),
    ],
)
def test_the_other_examples(example, tmp_path, command, printed):
    name, *arguments = command.split()
    assert re.search(printed, example(f"{name}.py", *arguments))
    assert (tmp_path / f"{name}.png").exists()


@pytest.mark.parametrize("task", ["cnn", "fault"])
def test_paper_gabo(example, task, tmp_path):
    printed = example(
        "paper_gabo.py", "--task", task, "--out", ".", "--train", "200", "--epochs", "3"
    )
    assert ("simulated" in printed) == (task == "fault")
    assert pd.read_csv(f"{task}.csv")["test"].mean() > {"cnn": 0.3, "fault": 0.7}[task]
    assert (tmp_path / f"{task}.png").exists()
