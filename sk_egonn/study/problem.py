"""What is being optimised, checked once."""

import copy
import json
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from .._types import Json, SpaceSpec
from ..space.constraints import Constraint, bounds_of
from ..space.space import Space

Direction = str | Mapping[str, str]
Constraints = Constraint | Sequence[Constraint] | None

COLUMNS = ("status", "feasible", "origin", "ask_seconds", "evaluation_seconds", "message")
SIGNS = {"minimize": 1, "maximize": -1}
MAX_OBJECTIVES = 10


class Problem:
    """The space, the outcomes and the constraints.

    The *outcomes* are the outputs that are modelled: the objectives, then the quantities of the
    simulated constraints. A *loss* is an objective times its sign, so that lower is better.
    """

    def __init__(
        self, space: SpaceSpec | Space, direction: Direction, constraints: Constraints
    ) -> None:
        self.space, self.direction = space if isinstance(space, Space) else Space(space), direction
        directions = {"value": direction} if isinstance(direction, str) else dict(direction)
        if not 0 < len(directions) <= MAX_OBJECTIVES or not all(
            isinstance(name, str) and way in list(SIGNS) for name, way in directions.items()
        ):
            raise ValueError(
                f"direction is {direction!r}; give one of {list(SIGNS)}, or a dict of those by "
                f"name for 1 to {MAX_OBJECTIVES} objectives."
            )
        self.directions, self.objectives = directions, list(directions)
        self.signs = np.array([SIGNS[way] for way in directions.values()])
        self.constraints = (
            [constraints] if isinstance(constraints, Constraint) else list(constraints or [])
        )
        if not all(isinstance(constraint, Constraint) for constraint in self.constraints):
            raise TypeError(f"constraints must be a list of Constraint; got {constraints!r}.")
        self.cheap = [c for c in self.constraints if c.func]
        self.simulated = [c for c in self.constraints if not c.func]
        self.bounds = bounds_of(self.simulated)
        self.outcomes = list(dict.fromkeys([*self.objectives, *(c.name for c in self.simulated)]))
        self.bounded = [self.outcomes.index(c.name) for c in self.simulated]
        # The results that are typed in a table, and those among them that finish a trial.
        self.result_columns, self.objective_columns = self.outcomes, self.objectives
        self._check_names()

    @property
    def sheet_columns(self) -> list[str]:
        return [*self.space.names, *self.result_columns]

    def _check_names(self) -> None:
        own = [c.name for c in self.constraints if c.func or c.name not in self.objectives]
        self.columns = [*self.space.names, *self.objectives, *own, *COLUMNS]
        if len(set(self.columns)) < len(self.columns):
            name = next(name for name in self.columns if self.columns.count(name) > 1)
            raise ValueError(
                f"The name {name!r} is taken: parameters, objectives, constraints and {COLUMNS} "
                "each need their own column in history_. Rename it."
            )

    def spare_column(self, name: str) -> str:
        """This name, with underscores after it while it is taken."""
        return self.spare_column(f"{name}_") if name in self.columns else name

    def amended(
        self, space: SpaceSpec | Space | None = None, constraints: Constraints = None
    ) -> "Problem":
        """With these in place of its own, where they are given."""
        constraints = self.constraints if constraints is None else constraints
        return Problem(self.space if space is None else space, self.direction, constraints)

    def with_space(self, space: Space) -> Self:
        other = copy.copy(self)
        other.space = space
        return other

    def definition(self) -> Json:
        """What must stay the same for a stored run to go on. No order matters in it."""
        direction = self.direction if isinstance(self.direction, str) else dict(self.direction)
        definition: Json = {"direction": direction}
        for constraint in self.constraints:
            kind = "cheap" if constraint.func else "simulated"
            definition[f"constraint {constraint.name}"] = [kind, *map(str, constraint.bounds)]
        branches = sorted(self.space.description(), key=lambda b: json.dumps(b, sort_keys=True))
        for name in self.space.names:
            definition[f"space {name}"] = [branch.get(name) for branch in branches]
        return definition
