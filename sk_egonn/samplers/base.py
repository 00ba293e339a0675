"""What every sampler does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._types import Array, Json
from ..space.domain import Domain
from ..study.observations import Observations

if TYPE_CHECKING:
    from ..surrogates.hints import Hint, Hints

Proposals = Iterable[tuple[Array, str]]  # unit rows, each with the name of its kind of step


class NoAcquisition(ValueError):
    """The sampler proposes without an acquisition function."""


class Sampler(ABC):
    """Turns a snapshot of a run into points to ask. Whatever it keeps is a cache.

    It is replaced by a new one when a result is corrected or the problem is amended. What a new
    one could not work out again goes in `memory`, as JSON data, which is stored with the run.
    """

    memory: Json
    related: "Hints" = ()  # the models of earlier runs, for a `ModelList`
    related_costs: "Sequence[Hint]" = ()  # what they know of the log seconds of an evaluation

    def is_ready(self, seen: Observations) -> bool:
        """Whether there is enough to propose from. Until then, points fill the space."""
        return seen.is_informative()

    def acquisition(
        self, seen: Observations, domain: Domain, rng: np.random.Generator
    ) -> Callable[[Array], Array]:
        """The log acquisition value of unit rows, which a search of the whole domain maximises."""
        raise NoAcquisition(f"{type(self).__name__} proposes without a criterion; show the mean.")

    @abstractmethod
    def propose(self, seen: Observations, domain: Domain, rng: np.random.Generator) -> Proposals:
        """The first that is new and meets the cheap constraints is asked.

        If there is none, a point far from all others is. It is called once the initial design is
        asked and two results differ.
        """
