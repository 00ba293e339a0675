"""Changing the problem of a run that has results."""

from collections.abc import Mapping

from .._types import Json, Params, Plain
from ..space.axes import Choice
from ..space.labels import describe, is_number
from ..space.space import Space
from .problem import Problem
from .revisions import to_document
from .storage.base import Change
from .study import Study
from .table import Table


def amend(study: Study, parts: Json, fill: Mapping[str, object]) -> None:
    """Replace these parts of the problem as it now stands, whatever else others have amended.

    Trials keep their values, and gain those of `fill` that their sub-space now needs.
    """
    study.apply(lambda study: _amendment(study, study.amended(parts), fill))
    study.adopt(study.amended(parts))


def _amendment(study: Study, problem: Problem, fill: Mapping[str, object]) -> Change:
    space, stored = problem.space, study.documents["problem"]["definition"]
    if study.storage.is_shared:
        space.check_storable()
    plains = {name: _plain(space, name, value) for name, value in fill.items()}
    had_subspaces = any(len(entry) > 1 for key, entry in stored.items() if key.startswith("space "))
    trials = []
    for trial in study.trials:
        if added := _added(space, trial.params, plains, had_subspaces):
            trials.append(trial._replace(params=trial.params | added))
    filled = {trial.number: trial for trial in trials}
    # A constraint's func that raises must do so now. Once stored, it would bar every reading.
    Table.of(problem, [filled.get(trial.number, trial) for trial in study.trials])
    if not trials and problem.definition() == stored:
        return Change()
    return Change(trials, documents={"problem": to_document(problem)})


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
    homes = [branch for branch in space.branches if branch.keys() >= params.keys()]
    if len(space.branches) > 1:  # a sub-space with other constants is another one
        its_own = [branch for branch in homes if _has_constants(space, branch, params)]
        homes = its_own or [branch for branch in homes if branch.keys() == params.keys()]
    if not homes and not had_subspaces:
        gone = [name for name in params if name not in space.names] or list(params)
        raise ValueError(
            f"The new space lacks {gone}, which the results have. Give amend the whole space; to "
            "stop varying a parameter, make it a constant, such as (60.0, 60.0) or ['water']."
        )
    needed = [name for name in min(homes, key=len, default={}) if name not in params]
    if missing := [name for name in needed if name not in fill]:
        raise ValueError(
            f"The results so far have no {missing}. Say what they were run with: "
            f"amend(..., fill={{{missing[0]!r}: its past value}})."
        )
    return {name: fill[name] for name in needed}


def _has_constants(space: Space, branch: Mapping[str, int], params: Params) -> bool:
    axes = [space.axes[branch[name]] for name in params if not space.varies[branch[name]]]
    return all(axis.holds(axis.from_plain([params[axis.name]]))[0] for axis in axes)
