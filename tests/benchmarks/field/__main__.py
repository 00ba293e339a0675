"""Run optimisers on a suite of real problems, and score the first against the others."""

import argparse
import itertools
import warnings
from pathlib import Path

from ..records import RESULTS, append, load
from . import (
    batches,
    computed,
    curves,
    designs,
    fidelities,
    folds,
    fronts,
    informed,
    matching,
    mixtures,
    problems,
    redesigns,
    repeats,
    runners,
    scoring,
    tables,
    tuned,
)

# Each suite's problems, the module of its runners, and how it makes one run.
SUITES = {
    "field": (problems.FIELD, runners, scoring.run),
    "develop": (problems.DEVELOP, runners, scoring.run),
    "report": (problems.REPORT, runners, scoring.run),
    "designs": (designs.PROBLEMS, designs, designs.run),
    "mixtures": (mixtures.PROBLEMS, mixtures, scoring.run),
    "described": (informed.DESCRIBED, informed, scoring.run),
    "related": (informed.RELATED, informed, scoring.run),
    "misleading": (informed.MISLEADING, informed, scoring.run),
    "redesigns": (redesigns.PROBLEMS, redesigns, redesigns.run),
    "batches": (batches.PROBLEMS, batches, batches.run),
    "repeats": (repeats.PROBLEMS, repeats, repeats.run),
    "tuned": (tuned.PROBLEMS, tuned, scoring.run),
    "tuned-others": (tuned.OTHERS, tuned, scoring.run),
    "tuned-left-out": (tuned.LEFT_OUT_PROBLEMS, tuned, scoring.run),
    "folds": (folds.PROBLEMS, folds, folds.run),
    "curves": (curves.PROBLEMS, curves, curves.run),
    "fidelities": (fidelities.MF2, fidelities, fidelities.run),
    "simulators": (fidelities.SIMULATORS, fidelities, fidelities.run),
    "matching": (matching.PROBLEMS, matching, matching.run),
    "matching-report": (matching.REPORT, matching, matching.run),
    "set-points": (computed.SET_POINTS, computed, computed.run),
    "set-points-recommended": (computed.SET_POINTS, computed, computed.run_recommended),
    "ratios": (computed.RATIOS, computed, computed.run),
    "fronts": (fronts.PROBLEMS, fronts, fronts.run),
    "textbook-fronts": (fronts.TEXTBOOK, fronts, fronts.run),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verb", choices=["run", "resume", "score"], help="resume skips stored runs")
    parser.add_argument("runners", nargs="+")
    parser.add_argument("--suite", choices=SUITES, default="field")
    parser.add_argument("--tables", type=Path, help="the folder of measured tables")
    parser.add_argument("--only", nargs="+", help="problem names")
    parser.add_argument("--seeds", type=int, nargs=2, default=[100, 120], metavar=("FROM", "TO"))
    parser.add_argument("--file", type=Path, help="by default, the suite's stored runs")
    args = parser.parse_args()
    makers, module, run = SUITES[args.suite]
    keys, seeds = args.only or list(makers), range(*args.seeds)
    file = args.file or RESULTS / f"field-{args.suite}.jsonl"
    tables.FOLDERS += [args.tables] if args.tables else []
    if args.verb != "score":
        warnings.simplefilter("ignore")
        stored = load(file).itertuples() if args.verb == "resume" and file.exists() else []
        done = {(row.seed, row.problem, row.runner) for row in stored}
        built = {key: makers[key]() for key in keys}
        for name in args.runners if args.verb == "run" else ():  # imports are not to be timed
            run(getattr(module, name), built[keys[0]], 0)
        for seed, key, name in itertools.product(seeds, keys, args.runners):
            if (seed, key, name) not in done:
                regrets, seconds = run(getattr(module, name), built[key], seed)
                row = {"runner": name, "problem": key, "seed": seed, "seconds": round(seconds, 3)}
                append(file, **row, **scoring.to_steps(regrets))
    table = load(file)
    for peer in args.runners[1:]:
        scores = scoring.score(table[table.seed.isin(seeds)], args.runners[0], peer, keys)
        print(f"\nAgainst {peer}\n{scores.to_string(float_format='{:.3g}'.format, na_rep='')}")


if __name__ == "__main__":
    main()
