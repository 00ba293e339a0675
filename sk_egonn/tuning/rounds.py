"""Boosting rounds for free: one fit a fold is scored at many numbers of rounds, its *stages*.

The optimiser does not search the rounds. A candidate's first fold trains until more rounds do not
help, its other folds are scored at the stages near that fold's best, and the best mean wins.
"""

import math
import time
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from .._sklearn import Unscored, check_method_params, fit_and_score, safe_split, score_estimator
from .._types import Json
from ..experience import libraries
from ..space.axes import Axis, Choice
from ..space.labels import as_number
from ..space.space import Space
from . import boosters, start

GROWTH = 1.5  # from one stage to the next; near its best, a score changes little over that factor
# Rounds times the learning rate, by which a booster has fitted 95% of what its first tree saw.
# Until then a score such as accuracy may stand still, so a training gets that much grace.
SETTLING = 3.0
# Multiples of the first fold's best number of rounds. That fold stops at PATIENCE times it (two
# stages later). The other folds are scored from EARLIEST times it (four stages before) to LATEST.
PATIENCE, EARLIEST, LATEST = 2.0, 0.18, 1.6
NEGLIGIBLE = 0.005  # the share of a training's total gain that more rounds must add to count
# Once the gains of two stages have fallen to this share of their peak, they are taken to go on
# shrinking by it, and the sum of that geometric series bounds what more rounds can add.
DECAY = 2 / 3


class Rounds(NamedTuple):
    """The parameter of a sub-space that counts rounds, and the values that are scored."""

    name: str
    stages: tuple[int, ...]


def find_rounds(
    estimator: object, sub_space: Mapping[str, object], fit_params: Collection[str]
) -> Rounds | None:
    """If the sub-space searches the rounds of a booster that can be paused."""
    (axes,) = start.sub_spaces(Space(sub_space))

    def is_exposed(path: str) -> bool:
        outer, _, step = path.rpartition("__")
        wrappers = start.owners(estimator, path, axes)
        return not path or (
            all(boosters.passes_through(wrapper, step) for wrapper in wrappers)
            and is_exposed(outer)
        )

    for name, axis in axes.items():
        path, _, own = name.rpartition("__")
        owners = start.owners(estimator, name, axes)
        counts = owners and all(boosters.counts_rounds(x, own, fit_params) for x in owners)
        if counts and is_exposed(path) and len(stages := _stages(axis)) > 1:
            return Rounds(name, stages)
    return None


def _stages(axis: Axis) -> tuple[int, ...]:
    """The axis's values that are nearest to a geometric series from its least to its most."""
    ends = [axis.value(axis.low), axis.value(axis.high)]
    values = axis.categories if isinstance(axis, Choice) else ends
    if not all(isinstance(x, int | np.integer) and x > 0 for x in values):
        return ()
    low, high = min(values), max(values)
    series = np.geomspace(low, high, math.ceil(math.log(high / low, GROWTH)) + 1)
    if not isinstance(axis, Choice):
        values = axis.values(axis.nearest(series))
    elif len(values) > len(series):
        values = [min(values, key=lambda x: abs(x - target)) for target in series]
    return tuple(sorted(set(map(int, values))))


class Incumbent(NamedTuple):
    """The best candidate so far, on the first fold. By default there is none yet."""

    merit: float = -math.inf
    n_rounds: int = 0


class Staging(NamedTuple):
    """How one fit is scored at its stages."""

    rounds: Rounds
    merit: Callable[[Json], float]  # a record's score, signed so that more is better
    incumbent: Incumbent | None = None  # only for a first fold, which may stop early


def _should_stop(curve: Mapping[int, float], grace: float, incumbent: Incumbent) -> bool:
    """Whether more rounds do not help, or help too slowly to catch up. `curve` has the merits."""
    merits, done = list(curve.values()), max(curve)
    gained = max(merits) - merits[0] if merits[0] > -math.inf else 0
    as_good = min(rounds for rounds, x in curve.items() if x >= max(merits) - NEGLIGIBLE * gained)
    if done >= PATIENCE * as_good + grace:
        return True
    gains = [later - earlier for earlier, later in zip(merits, merits[2:], strict=False)]
    if done < grace or not gains:
        return False
    # Small or heavily regularised trees learn more slowly than the learning rate suggests. Until
    # its gains have begun to shrink, such a training may run as long as the incumbent's did.
    if gains[-1] > DECAY * max(gains) and done < incumbent.n_rounds:
        return False
    return max(merits) + max(gains[-1], 0) * DECAY / (1 - DECAY) < incumbent.merit


def _best(curve: Mapping[int, float]) -> int:
    """Of equals, the fewest rounds."""
    return max(curve, key=curve.__getitem__)


def best_stage(folds: Sequence[Mapping[int, Json]], merit: Callable[[Json], float]) -> int:
    """By the mean over these folds' records, of the stages that the last one has."""
    return _best({rounds: sum(merit(fold[rounds]) for fold in folds) for rounds in folds[-1]})


def fit_and_score_stages(estimator: Any, staging: Staging, parameters: Json, **fit: Any) -> Json:
    """scikit-learn's record of the whole fit, and under "stages" one for each number of rounds.

    A stage's times are those of a fit that would have ended there.
    """
    (name, stages), path = staging.rounds, staging.rounds.name.rpartition("__")[0]
    parameters = parameters | {name: stages[-1]}
    estimator.set_params(**clone(parameters, safe=False))
    booster = estimator.get_params()[path] if path else estimator
    rate = as_number(libraries.setting(booster, "learning_rate"))
    grace = SETTLING / rate if rate > 0 else 0
    score = _scorer(estimator, **fit)
    records: dict[int, Json] = {}
    curve: dict[int, float] = {}
    began, scoring_seconds = time.time(), 0.0

    def should_stop() -> bool:
        return staging.incumbent is not None and _should_stop(curve, grace, staging.incumbent)

    def pause(rounds: int) -> bool:
        nonlocal scoring_seconds
        paused = time.time()
        fit_time = paused - began - scoring_seconds
        records[rounds] = score() | {"fit_error": None, "fit_time": fit_time}
        curve[rounds] = staging.merit(records[rounds])
        scoring_seconds += time.time() - paused
        return should_stop()

    boosters.add_pauses(booster, stages[:-1], pause)
    # scikit-learn prints the parameters, but sets them too, which must not replace the booster.
    plain = {key: x for key, x in parameters.items() if np.isscalar(x) and key != name}
    whole = fit_and_score(estimator, parameters=plain, **fit)
    if whole["fit_error"] is not None:
        return whole
    if not (curve and should_stop()):
        # It reached its last stage, or stopped itself as it would have with any later one.
        last = whole | {"fit_time": whole["fit_time"] - scoring_seconds}
        never_paused = not records and staging.incumbent is not None
        records = dict.fromkeys(stages[-1:] if never_paused else stages, last) | records
    if staging.incumbent is not None:
        best = best_stage([records], staging.merit)
        near = (EARLIEST * best, max(LATEST * best + grace, _next(stages, best)))
        records = {rounds: x for rounds, x in records.items() if near[0] <= rounds <= near[1]}
    return whole | {"stages": records}


def _next(stages: Sequence[int], rounds: int) -> int:
    return min((stage for stage in stages if stage > rounds), default=rounds)


def _scorer(estimator: Any, X: Any, y: Any, **fit: Any) -> Callable[[], Json]:
    """Scores the estimator as it stands, as `fit_and_score` does at the end of a fit."""
    sides = {
        side: (
            safe_split(estimator, X, y, fit[side], fit["train"]),
            check_method_params(X, fit["score_params"], fit[side]),
        )
        for side in (["train", "test"] if fit["return_train_score"] else ["test"])
    }

    def score() -> Json:
        record: Json = {}
        for side, (data, params) in sides.items():
            began = time.time()
            # After few rounds a booster may predict one class. The final scoring still warns.
            with warnings.catch_warnings(action="ignore"):
                scores = score_estimator(estimator, *data, fit["scorer"], params, Unscored("nan"))
            record |= {f"{side}_scores": scores, "score_time": time.time() - began}
        return record

    return score
