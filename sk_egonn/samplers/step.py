"""What the steps of a model-based sampler share."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from .._types import Array, Json
from ..acquisition.criteria import Criterion
from ..acquisition.search import Search
from ..space.domain import Domain
from ..study.observations import Observations
from ..surrogates.extremes import Screened
from ..surrogates.hints import Hint
from ..surrogates.run_model import RunModel
from .settings import Settings


class Tools(NamedTuple):
    """These last as long as the sampler."""

    models: RunModel  # of all results
    criterion: Criterion
    search: Search
    settings: Settings


class Situation(NamedTuple):
    """This lasts for one proposal."""

    told: Observations  # as the results were told
    seen: Screened  # as the models see them; only those at the fixed values are allowed
    attainable: Array | None  # the others' unit rows, moved to the fixed values
    domain: Domain
    rng: np.random.Generator
    memory: Json
    cost_hints: Sequence[Hint]

    def fit(self, models: RunModel) -> None:
        models.fit(self.seen, np.flatnonzero(~self.seen.pending), self.memory, models.hints)


class Step(Protocol):
    origin: str  # its name in a run's history

    def propose(self, now: Situation) -> Iterable[Array]:
        """Unit rows, best first; none if it is not this step's turn."""
