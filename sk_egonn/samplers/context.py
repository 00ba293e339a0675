"""Asking with some parameters held, as in contextual optimisation (Krause and Ong, 2011)."""

from dataclasses import replace

import numpy as np

from .._types import Array
from ..space.domain import Domain
from ..surrogates.extremes import Screened
from ..surrogates.model_list import MAX_COMPARED


def in_context(seen: Screened, domain: Domain) -> tuple[Screened, Array | None]:
    """The snapshot with only the results at the held values allowed, and the others moved there.

    A result under other conditions says nothing of what can be had under these. What the models
    predict for its other settings under these conditions does.
    """
    held = domain.space.varies & ~domain.free
    if not held.any():
        return seen, None
    moved = domain.snap(seen.unit.clip(0, 1))
    compared = held | (domain.space.varies & ~domain.space.told_off_grid)
    matches = np.isclose(moved, seen.unit, rtol=0, atol=1e-9)[:, compared].all(axis=1)
    ranking = seen.ranking()
    others = moved[ranking[(seen.regular & ~matches)[ranking]][:MAX_COMPARED]]
    return replace(seen, allowed=seen.allowed & matches), others[domain.cheap.hold(others)]
