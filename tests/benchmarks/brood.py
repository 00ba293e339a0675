"""GABOOptimizer's brood=20 against the published brood=1, on real problems."""

import argparse
import functools
import itertools
from pathlib import Path

from sk_egonn import GABOOptimizer

from .field import problems, runners, scoring, tables
from .records import RESULTS, append, load

FILE = RESULTS / "brood.jsonl"
RECORDED = ["svr_boston", "hgb_credit", "knn_jobs", "sgd_attrition", "xgb_diamonds", "mlp_college"]
TASKS = problems.FIELD | {name: problems.DEVELOP[name] for name in RECORDED}
BROODS = {"brood_20": 20, "brood_1": 1}
SEEDS = range(100, 110)


def race():
    FILE.unlink(missing_ok=True)
    for task in TASKS:
        problem = TASKS[task]()
        for seed, name in itertools.product(SEEDS, BROODS):
            runner = functools.partial(runners.product, kind=GABOOptimizer, brood=BROODS[name])
            regrets, seconds = scoring.run(runner, problem, seed)
            row = {"runner": name, "problem": task, "seed": seed, "seconds": round(seconds, 3)}
            append(FILE, **row, **scoring.to_steps(regrets))


def scores():
    return scoring.score(load(FILE), *BROODS, TASKS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verb", choices=["run", "score"])
    parser.add_argument("--tables", type=Path, help="the folder of measured tables")
    args = parser.parse_args()
    if args.verb == "run":
        tables.FOLDERS += [args.tables] if args.tables else []
        race()
    print(scores().round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
