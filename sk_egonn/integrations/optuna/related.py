"""The sampler's `related` sources, which speak in the study's own names and values."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...space.constraints import Constraint
from ...study.problem import Problem
from ...surrogates.hints import Source
from ...surrogates.sources import source_for
from .parameters import Parameter


class Translated(NamedTuple):
    """A mirror's problem goes by positions and codes, so the source is matched to its twin.

    The twin has the user's names and values, and the same unit rows, features and outcomes.
    """

    given: object
    parameters: Mapping[str, Parameter]
    objectives: Sequence[str]
    constraints: Sequence[str]

    def source_for(self, problem: Problem) -> Source:
        twin = Problem(
            {name: parameter.own_axis(name) for name, parameter in self.parameters.items()},
            dict(zip(self.objectives, problem.directions.values(), strict=True)),
            [Constraint(name, high=0) for name in self.constraints],
        )
        return source_for(twin, self.given)
