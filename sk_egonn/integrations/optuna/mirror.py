"""A run of ours that holds what an Optuna study holds."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from ..._types import Params
from ...optimizers import asking
from ...optimizers.ego import EGOOptimizer
from ...space.constraints import Constraint
from ...study.edits import settle
from ...surrogates.sources import listed
from ...tables.runs import unnamed_objectives
from .parameters import Value, parameter
from .paths import Paths
from .related import Translated

# The system attribute of a trial that holds what was proposed for it. Other workers read it before
# the objective has asked for every parameter, and for the parameters that it never asks for.
PROPOSAL = "sk_egonn:proposal"


class Layout(NamedTuple):
    """A study's problem so far. It grows as trials bring new parameters and constraints."""

    study_name: str
    distributions: Mapping[str, BaseDistribution]
    directions: Sequence[StudyDirection]
    objectives: Sequence[str]
    constraints: Sequence[str]
    is_conditional: bool  # whether some trials do without some parameters

    @classmethod
    def of(
        cls, study: Study, space: Mapping[str, BaseDistribution], trials: Sequence[FrozenTrial]
    ) -> Self:
        constraints = sorted({name for trial in trials for name in trial.constraints})
        evaluated = (t for t in trials if t.state in (TrialState.COMPLETE, TrialState.PRUNED))
        is_conditional = any(space.keys() - trial.params.keys() for trial in evaluated)
        # The study that `HyperbandPruner` hands to a sampler hides this property.
        names = Study.metric_names.fget(study)  # type: ignore[attr-defined]
        objectives = names or unnamed_objectives(len(study.directions))
        return cls(
            study.study_name, space, study.directions, objectives, constraints, is_conditional
        )


class Mirror:
    """Optuna allows any name, so ours go by position: x0 for a parameter, y0 and g0 for outputs."""

    def __init__(
        self, layout: Layout, seed: int, n_initial_points: int | None, related: object
    ) -> None:
        self.layout = layout
        self._parameters = {
            name: parameter(f"x{i}", distribution)
            for i, (name, distribution) in enumerate(layout.distributions.items())
        }
        self._axes = {p.axis.name: p.axis for p in self._parameters.values()}
        self._objectives = {f"y{i}": way.name.lower() for i, way in enumerate(layout.directions)}
        self._constraints = {f"g{i}": name for i, name in enumerate(layout.constraints)}
        constraints = [Constraint(name, high=0) for name in self._constraints]
        self._paths = Paths(self._axes)
        if layout.is_conditional:
            constraints.append(Constraint("repeats", high=0, func=self._paths.repeats))
        self._optimizer = EGOOptimizer(
            self._axes,
            direction=self._objectives,
            constraints=constraints,
            related=[
                Translated(given, self._parameters, layout.objectives, layout.constraints)
                for given in listed(related)
            ],
            n_initial_points=n_initial_points,
            random_state=seed,
        )
        self._study = self._optimizer.study_
        # Both go by the number of Optuna's trial.
        self._numbers: dict[int, int] = {}  # that of ours
        self._settled: dict[int, datetime | None] = {}  # when it began, if it has finished

    def reflects(self, layout: Layout, trials: Sequence[FrozenTrial]) -> bool:
        """One sampler may go on to serve another study, even one of the same name."""
        starts = {trial.number: trial.datetime_start for trial in trials}
        return layout == self.layout and self._settled.items() <= starts.items()

    def follow(self, trials: Sequence[FrozenTrial]) -> list[int]:
        """Catch up with these trials. Returns the numbers of those that are new or have moved."""
        moved = []
        for trial in trials:
            if trial.number in self._settled or trial.state == TrialState.WAITING:
                continue
            if self._place(trial):
                moved.append(trial.number)
            if trial.state.is_finished() and trial.number in self._numbers:
                self._settle(trial)
        return moved

    def propose(self, trial: FrozenTrial) -> dict[str, Value]:
        """An enqueued trial's fixed parameters are held, and the others chosen to suit them."""
        if trial.number in self._numbers:
            self._optimizer.cancel(self._numbers.pop(trial.number))
        fixed = {
            name: code
            for name, code in self._codes(_fixed_params(trial)).items()
            if self._axes[name].holds(np.array([code]))[0]
        }
        point = self._optimizer.ask(fixed=fixed)
        self._numbers[trial.number] = len(self._study.trials) - 1
        return {name: p.value(point[p.axis.name]) for name, p in self._parameters.items()}

    def is_crowded(self, trial: FrozenTrial, rivals: Sequence[int], keeps_distance: bool) -> bool:
        """Whether any of these trials is at (nearly) the point that was proposed for this one."""
        unit = self._study.table.unit
        ours, theirs = [self._numbers[trial.number]], [self._numbers[n] for n in rivals]
        earlier = np.delete(unit, ours + theirs, axis=0)
        return asking.is_crowded(
            self._study.problem.space, unit[ours], earlier, unit[theirs], keeps_distance
        )

    def _codes(self, values: Mapping[str, Value]) -> dict[str, float]:
        """By our names, without the values that the layout has no place for."""
        known = ((p, values[name]) for name, p in self._parameters.items() if name in values)
        codes = {p.axis.name: p.code(value) for p, value in known}
        return {name: code for name, code in codes.items() if math.isfinite(code)}

    def _place(self, trial: FrozenTrial) -> bool:
        """Have a pending trial of ours at this one's point. Returns whether that took a change."""
        values = trial.system_attrs.get(PROPOSAL, {}) | _fixed_params(trial) | trial.params
        if not (codes := self._codes(values)):
            return False  # it has not begun, or it failed before it had a point to blame
        number = self._numbers.get(trial.number)
        rest = self._any_point(trial) if number is None else self._study.trials[number].params
        known = {
            name: self._axes[name].to_plain(np.array([code], dtype=float))[0]
            for name, code in codes.items()
        }
        change = self._study.apply(partial(asking.place, params=rest | known, number=number))
        if change:
            self._numbers[trial.number] = change.trials[0].number
        return bool(change)

    def _any_point(self, trial: FrozenTrial) -> Params:
        """For the parameters that a trial lacks. Random values show that they had no effect."""
        space = self._study.problem.space
        unit = np.random.default_rng(trial.number).random((1, space.n_axes))
        return space.to_plain(space.codes(unit))[0]

    def _settle(self, trial: FrozenTrial) -> None:
        reports, values = trial.intermediate_values, self._values(trial)
        curve = {step + 1: value for step, value in reports.items() if math.isfinite(value)}
        is_stopped = trial.state == TrialState.PRUNED and bool(values)
        outputs = values | {
            ours: trial.constraints.get(theirs, math.nan)
            for ours, theirs in self._constraints.items()
        }
        asked = self._study.trials[self._numbers[trial.number]]
        self._paths.add(
            self._study.problem.space.named(self._study.table.codes[asked.number]),
            used=self._codes(trial.params),
            has_crashed=trial.state == TrialState.FAIL,
        )
        self._study.apply(
            partial(settle, asked=asked, outputs=outputs, curve=curve, stopped=is_stopped)
        )
        self._settled[trial.number] = trial.datetime_start

    def _values(self, trial: FrozenTrial) -> dict[str, float]:
        """The objectives' values, or none for a failure. A pruned trial has its last report."""
        values = trial.values if trial.state == TrialState.COMPLETE else []
        if trial.state == TrialState.PRUNED and trial.last_step is not None:
            values = [trial.intermediate_values[trial.last_step]]
        if len(values) < len(self._objectives) or not all(map(math.isfinite, values)):
            return {}
        return dict(zip(self._objectives, values, strict=True))


def _fixed_params(trial: FrozenTrial) -> dict[str, Value]:
    """What was enqueued for it."""
    return trial.system_attrs.get("fixed_params", {})
