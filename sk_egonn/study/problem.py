"""What is being optimised, checked once."""

import copy
import json
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from .._types import Json, SpaceSpec
from ..space.constraints import Constraint, bounds_of
from ..space.space import Space
from .objectives import (
    SIGNS,
    Direction,
    Formula,
    Miss,
    Target,
    Way,
    direction_to_json,
    objective_of,
)
from .trial import Curve, Outputs
from .unstored import lack_of, unstored_func

Constraints = Constraint | Sequence[Constraint] | None

COLUMNS = ("status", "feasible", "origin", "ask_seconds", "evaluation_seconds", "message")
MAX_OBJECTIVES = 10


class Problem:
    """The space, the outcomes and the constraints.

    The *outputs* are what a user tells. An *objective* is one of them, or is `computed` from
    them. The *outcomes* are the objectives, and then the quantities of the simulated constraints.
    A *loss* is an objective times its sign, so that lower is better.
    """

    def __init__(
        self, space: SpaceSpec | Space, direction: Direction, constraints: Constraints
    ) -> None:
        self.space, self.direction = space if isinstance(space, Space) else Space(space), direction
        self._read_direction({"value": direction} if isinstance(direction, str) else direction)
        self.constraints = (
            [constraints] if isinstance(constraints, Constraint) else list(constraints or [])
        )
        if not all(isinstance(constraint, Constraint) for constraint in self.constraints):
            raise TypeError(f"constraints must be a list of Constraint; got {constraints!r}.")
        self.cheap = [c for c in self.constraints if c.func and c.func is not unstored_func]
        self.lacking_funcs = [c.name for c in self.constraints if c.func is unstored_func]
        self.simulated = [c for c in self.constraints if not c.func]
        self.bounds = bounds_of(self.simulated)
        self.outcomes = list(dict.fromkeys([*self.objectives, *(c.name for c in self.simulated)]))
        self.bounded = [self.outcomes.index(c.name) for c in self.simulated]
        # The results that are typed in a table, and those among them that finish a trial.
        self.objective_columns = self._told_for(self.objectives)
        self.result_columns = self._told_for(self.outcomes)
        self._check_names()

    def _read_direction(self, ways: Mapping[str, Way]) -> None:
        is_sound = isinstance(ways, Mapping) and all(
            isinstance(key, str) and (isinstance(way, Target | Formula) or way in list(SIGNS))
            for key, way in ways.items()
        )
        if not (is_sound and 0 < len(ways) <= MAX_OBJECTIVES):
            raise ValueError(
                f"direction is {self.direction!r}; give one of {list(SIGNS)}, or a dict by name "
                f"for 1 to {MAX_OBJECTIVES} objectives, each one of those, a Target or a Formula."
            )
        made = {key: objective_of(key, way) for key, way in ways.items()}
        self.computed = {objective.name: objective for objective in made.values() if objective}
        self.objectives = [objective.name if objective else key for key, objective in made.items()]
        self.directions: dict[str, str] = {
            name: way if isinstance(way, str) else getattr(way, "direction", Miss.direction)
            for name, way in zip(self.objectives, ways.values(), strict=True)
        }
        self.signs = np.array([SIGNS[self.directions[name]] for name in self.objectives])
        self.targets = {key: way for key, way in ways.items() if isinstance(way, Target)}
        self.misses = {name: o for name, o in self.computed.items() if isinstance(o, Miss)}
        self.curve_misses = [name for name, miss in self.misses.items() if miss.target.low.ndim]
        # These were read from storage. Their recorded values count, but nothing can be asked.
        self.lacking_formulas = [
            key for key, way in ways.items() if isinstance(way, Formula) and not made[key]
        ]

    @cached_property
    def lacking(self) -> list[str]:
        """What storage could not hold, each as the argument that supplies it."""
        axes = {axis.name: lack for axis in self.space.axes if (lack := lack_of(axis))}
        return [
            *(f"space={{{name!r}: its {lack}}}" for name, lack in axes.items()),
            *(f"constraints=[Constraint({name!r}, ..., func=...)]" for name in self.lacking_funcs),
            *(f"direction={{{name!r}: Formula(...)}}" for name in self.lacking_formulas),
        ]

    def check_whole(self) -> None:
        """Refuse to ask or evaluate points while anything is `lacking`."""
        if self.lacking:
            raise ValueError(
                "No point can be proposed without what storage cannot hold. Give load_run "
                f"{' and '.join(self.lacking)}."
            )

    def _told_for(self, outcomes: list[str]) -> list[str]:
        inputs = (self.computed[n].inputs if n in self.computed else [n] for n in outcomes)
        return list(dict.fromkeys(name for names in inputs for name in names))

    def value(self, outcome: str, outputs: Outputs) -> float:
        """NaN if these outputs do not give it."""
        if outcome in self.computed:
            return self.computed[outcome].evaluate(outputs).value
        told = outputs.get(outcome, math.nan)
        return math.nan if isinstance(told, (str, Curve)) else told

    def needs(self, outputs: Outputs) -> list[str]:
        """The outputs that the objectives read, as far as calling them on these shows."""
        reads = [name for o in self.computed.values() for name in o.evaluate(outputs).reads]
        return list(dict.fromkeys([*self.objective_columns, *reads]))

    @property
    def sheet_columns(self) -> list[str]:
        return [*self.space.names, *self.result_columns]

    def _check_names(self) -> None:
        own = [c.name for c in self.constraints if c.func or c.name not in self.objectives]
        inputs = [n for o in self.computed.values() for n in o.inputs]
        is_shown = {*self.outcomes} - self.computed.keys()
        inputs = [name for name in dict.fromkeys(inputs) if name not in is_shown]
        self.columns = [*self.space.names, *inputs, *self.objectives, *own, *COLUMNS]
        for name in self.outcomes:
            if name in self.targets and self.targets[name].low.ndim:
                raise ValueError(
                    f"The constraint {name!r} would bound a curve. Tell a number that sums it up, "
                    "such as its peak, under another name, and bound that."
                )
        if len(set(self.columns)) < len(self.columns):
            name = next(name for name in self.columns if self.columns.count(name) > 1)
            raise ValueError(
                f"The name {name!r} is taken: parameters, outputs, objectives, constraints and "
                f"{COLUMNS} each need their own column in history_. Rename it."
            )

    def spare_column(self, name: str) -> str:
        """This name, with underscores after it while it is taken."""
        return self.spare_column(f"{name}_") if name in self.columns else name

    def amended(
        self,
        space: SpaceSpec | Space | None = None,
        constraints: Constraints = None,
        direction: Direction | None = None,
    ) -> "Problem":
        """With these in place of its own, where they are given."""
        constraints = self.constraints if constraints is None else constraints
        direction = self.direction if direction is None else direction
        return Problem(self.space if space is None else space, direction, constraints)

    def with_space(self, space: Space) -> Self:
        other = copy.copy(self)
        other.space = space
        return other

    def definition(self) -> Json:
        """What must stay the same for a stored run to go on. No order matters in it."""
        definition: Json = {"direction": direction_to_json(self.direction)}
        for constraint in self.constraints:
            kind = "cheap" if constraint.func else "simulated"
            definition[f"constraint {constraint.name}"] = [kind, *map(str, constraint.bounds)]
        branches = sorted(self.space.description(), key=lambda b: json.dumps(b, sort_keys=True))
        for name in self.space.names:
            definition[f"space {name}"] = [branch.get(name) for branch in branches]
        return definition
