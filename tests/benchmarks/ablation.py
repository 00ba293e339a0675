"""What each rule of the default search saves: the races again, with one rule switched off."""

import argparse
import itertools
import math
import warnings
from functools import partial
from pathlib import Path

import pandas as pd

from sk_egonn import EGOOptimizer
from sk_egonn.acquisition.criteria import log_ei
from sk_egonn.acquisition.search import multistart
from sk_egonn.samplers.ego import ModelBasedSampler
from sk_egonn.samplers.settings import Settings

from . import problems as textbook
from . import race, runners
from .field import problems as real
from .field import runners as real_runners
from .field import scoring, tables
from .records import RESULTS, append, load

FILE = RESULTS / "ablation.jsonl"
FIELD_SEEDS, TEXTBOOK_SEEDS = range(100, 105), range(2)
TEXTBOOK = {key: problem for key, problem in textbook.RACE.items() if problem.n_dims <= 6}


def with_settings(**changes):
    class Ablated(EGOOptimizer):
        def make_sampler(self, problem, seed):
            defaults = {"criterion": log_ei, "search": multistart, "local": True, "warp": True}
            settings = Settings(**changes)
            return ModelBasedSampler(problem, self.surrogate(), seed, **defaults, settings=settings)

    return Ablated


class WithoutOutlierCheck(EGOOptimizer):
    def make_sampler(self, problem, seed):
        sampler = super().make_sampler(problem, seed)
        sampler.steps = [step for step in sampler.steps if step.origin != "check"]
        return sampler


OPTIMIZERS = {
    "nothing": EGOOptimizer,
    "noise margin": with_settings(noise_margin=0),
    "least margin": with_settings(least_margin=0),
    "widening": with_settings(widening=1),
    "hopeless step": with_settings(least_log_improvement=-math.inf),
    "trust region": with_settings(least_results=math.inf),
    "wait for low noise": with_settings(low_noise=math.inf),
    "narrow well": with_settings(narrow_well=math.inf),
    "longest wait": with_settings(longest_wait=math.inf),
    "sufficient gain": with_settings(sufficient_gain=math.inf),
    "exploration": with_settings(patience=math.inf),
    "outlier check": WithoutOutlierCheck,
    "warp": partial(EGOOptimizer, warp=False),
    "NN_u": partial(EGOOptimizer, estimator=runners.flat_surrogate()),
    "centred design": partial(EGOOptimizer, initial_design="lhs"),
}


def run(rules):
    """Stored runs are skipped."""
    stored = load(FILE).itertuples() if FILE.exists() else []
    done = {(row.runner, row.problem, row.seed) for row in stored}
    field = {key: make() for key, make in real.FIELD.items()}
    for rule in rules:
        for seed, key in itertools.product(FIELD_SEEDS, field):
            if (rule, key, seed) not in done:
                runner = partial(real_runners.product, kind=OPTIMIZERS[rule])
                regrets, seconds = scoring.run(runner, field[key], seed)
                row = {"seconds": round(seconds, 3), **scoring.to_steps(regrets)}
                append(FILE, runner=rule, problem=key, seed=seed, **row)
        for seed, key in itertools.product(TEXTBOOK_SEEDS, TEXTBOOK):
            if (rule, key, seed) not in done:
                runner = partial(runners.egonn, kind=OPTIMIZERS[rule])
                best, seconds = race.run(runner, TEXTBOOK[key], seed)
                append(FILE, runner=rule, problem=key, seed=seed, seconds=seconds, best=best)


def score(rules):
    """Evaluations against Optuna's GP sampler, as in the two races."""
    table = load(FILE, RESULTS / "field-field.jsonl", RESULTS / "race.jsonl")
    rows = {}
    for rule in rules:
        on_field = scoring.score(table, rule, "optuna_gp", real.FIELD)["cost"]
        on_textbook = race.score(table, rule, ["optuna_gp_exact"], TEXTBOOK)["evaluations"]
        rows[rule] = [on_field.iloc[-1], on_field.min(), on_textbook.iloc[-1], on_textbook.min()]
    return pd.DataFrame(rows, index=["field", "its worst", "textbook", "its worst"]).T


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verb", choices=["run", "score"])
    parser.add_argument("--without", nargs="+", choices=OPTIMIZERS, default=list(OPTIMIZERS))
    parser.add_argument("--tables", type=Path, help="the folder of measured tables")
    args = parser.parse_args()
    if args.verb == "run":
        warnings.simplefilter("ignore")
        tables.FOLDERS += [args.tables] if args.tables else []
        run(args.without)
    print(score(args.without).round(2).to_string())


if __name__ == "__main__":
    main()
