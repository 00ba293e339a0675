"""Changing the problem of a run that has results."""

import time
from collections.abc import Mapping

from .._types import Json, Params, Plain
from ..space.axes import Choice
from ..space.labels import describe, is_number
from ..space.space import Space
from .objectives import Direction, Formula, direction_from_json
from .outputs import filled, state_of
from .problem import Problem
from .revisions import to_document
from .storage.base import Change
from .study import REPORTED, Study
from .table import Table
from .trial import State, Trial
from .unmet import UNMET, unmet_among


def with_name(study: Study, direction: Direction) -> Direction:
    """A bare "maximize" or "minimize" applies to the one objective, which keeps its name."""
    stored = _stored_direction(study)
    if isinstance(direction, str) and isinstance(stored, Mapping) and len(stored) == 1:
        ((name, way),) = stored.items()
        return {name: direction} if isinstance(way, str) else direction
    return direction


def _stored_direction(study: Study) -> Direction:
    return direction_from_json(study.documents["problem"]["definition"]["direction"])


def amend(study: Study, parts: Json, fill: Mapping[str, object]) -> None:
    """Replace these parts of the problem as it now stands, whatever else others have amended.

    Trials keep their values, and gain those of `fill` that their sub-space now needs.
    """
    study.apply(lambda study: _amendment(study, study.amended(parts), fill, "direction" in parts))
    study.adopt(study.amended(parts))


def _amendment(
    study: Study, problem: Problem, fill: Mapping[str, object], redirects: bool
) -> Change:
    space, stored = problem.space, study.documents["problem"]["definition"]
    if study.storage.is_shared:
        space.check_storable()
    plains = {name: _plain(space, name, value) for name, value in fill.items()}
    had_subspaces = any(len(entry) > 1 for key, entry in stored.items() if key.startswith("space "))
    trials = [
        trial._replace(params=trial.params | _added(space, trial.params, plains, had_subspaces))
        for trial in study.trials
    ]
    documents: Json = {"problem": to_document(problem, study.storage.is_shared)}
    if redirects:
        trials = _under_new_objectives(study, problem, trials)
        documents |= _reported(study)
    # A constraint's func that raises must do so now. Once stored, it would make the run unreadable.
    Table.of(problem, trials)
    changed = [new for new, old in zip(trials, study.trials, strict=True) if new != old]
    if not changed and problem.definition() == stored:
        return Change()
    if study.storage.is_shared and problem.cheap and not problem.lacking_funcs:
        documents[UNMET] = unmet_among(problem, trials)
    return Change(changed, documents=documents)


def _under_new_objectives(study: Study, problem: Problem, trials: list[Trial]) -> list[Trial]:
    """Each trial holds the new formulas' values in place of the old ones'. A failure stays one."""
    old, new = _formulas(_stored_direction(study)), _formulas(problem.direction)
    recorded = {name for trial in trials for name in trial.outputs}
    if taken := sorted((recorded - old) & new):
        raise ValueError(f"The results have the outputs {taken}; give each Formula another name.")
    dropped = old - {*problem.result_columns}

    def recomputed(trial: Trial) -> Trial:
        outputs = {name: x for name, x in trial.outputs.items() if name not in dropped}
        values = {name: problem.value(name, outputs) for name in new}
        trial = trial._replace(outputs=filled(outputs | values))
        state = state_of(problem, outputs, blank=State.PENDING)
        if trial.state == State.PENDING and state != State.PENDING:
            return trial._replace(state=state, worker=None, told_at=time.time())
        return trial

    trials = list(map(recomputed, trials))
    results = [trial for trial in trials if trial.state == State.OK]
    if results and not any(state_of(problem, trial.outputs) == State.OK for trial in results):
        raise ValueError(
            f"No result gives any of the objectives {problem.objectives}; the results have "
            f"{sorted(recorded)}. Check the names and shapes. For an output that is new, tell it "
            "for a trial first, or keep an old objective beside it."
        )
    return trials


def _formulas(direction: Direction) -> set[str]:
    ways = direction if isinstance(direction, Mapping) else {}
    return {name for name, way in ways.items() if isinstance(way, Formula)}


def _reported(study: Study) -> Json:
    """Reports name no objective, so the one that they were of is noted before it changes."""
    stored = _stored_direction(study)
    name = "value" if isinstance(stored, str) else next(iter(stored))
    reported = dict.fromkeys(map(str, study.progress), name) | study.documents.get(REPORTED, {})
    return {REPORTED: reported} if reported else {}


def _plain(space: Space, name: str, value: object) -> Plain:
    """A past value may lie outside the space."""
    axis = space.axes[space.columns_named(name)[0]]
    if axis.holds(code := axis.codes([value]))[0]:
        return axis.to_plain(code)[0]
    if isinstance(axis, Choice):
        return describe(value)
    if not is_number(value) or value != value:
        raise ValueError(f"fill gives {name!r} the value {value!r}, but it must be a number.")
    return float(code[0])


def _added(space: Space, params: Params, fill: Params, had_subspaces: bool) -> Params:
    fitting = [branch for branch in space.branches if branch.keys() >= params.keys()]
    if len(space.branches) > 1:  # a sub-space with other constants is another one
        its_own = [branch for branch in fitting if _has_constants(space, branch, params)]
        fitting = its_own or [branch for branch in fitting if branch.keys() == params.keys()]
    if not fitting and not had_subspaces:
        gone = [name for name in params if name not in space.names] or list(params)
        raise ValueError(
            f"The new space lacks {gone}, which the results have. Give amend the whole space; to "
            "stop varying a parameter, make it a constant, such as (60.0, 60.0) or ['water']."
        )
    needed = [name for name in min(fitting, key=len, default={}) if name not in params]
    if missing := [name for name in needed if name not in fill]:
        raise ValueError(
            f"The results so far have no {missing}. Say what they were run with: "
            f"amend(..., fill={{{missing[0]!r}: its past value}})."
        )
    return {name: fill[name] for name in needed}


def _has_constants(space: Space, branch: Mapping[str, int], params: Params) -> bool:
    axes = [space.axes[branch[name]] for name in params if not space.varies[branch[name]]]
    return all(axis.holds(axis.from_plain([params[axis.name]]))[0] for axis in axes)
