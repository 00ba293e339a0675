"""Which stored trials are not known to meet the cheap constraints, for a reader without them."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from .._types import Json
from ..space.cheap import measure
from ..space.constraints import bounds_of, within_rounding
from .problem import Problem
from .trial import Trial

UNMET = "unmet"  # the document that has their numbers


def stored_unmet(documents: Json, trials: Sequence[Trial]) -> list[int]:
    """In the file of an earlier version, only a point that the run asked is known to meet them."""
    if UNMET in documents:
        return list(documents[UNMET])
    return [trial.number for trial in trials if trial.origin in ("told", "table")]


def unmet_among(problem: Problem, trials: Sequence[Trial]) -> list[int]:
    """A function that is lacking or that raises vouches for none."""
    codes, inside = problem.space.from_plain([trial.params for trial in trials])
    is_met = np.zeros(len(trials), dtype=bool)
    if not problem.lacking_funcs:
        with suppress(ValueError):
            values = measure(problem.space, problem.cheap, codes[inside])
            is_met[inside] = within_rounding(values, bounds_of(problem.cheap))
    return [trial.number for trial, met in zip(trials, is_met, strict=True) if not met]
