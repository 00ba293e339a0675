"""A problem as storage keeps it, and following it when another process amends it."""

import math
import reprlib
from collections.abc import Callable, Collection, Mapping

from .._types import Json
from ..space.axes import Axis, Choice
from ..space.catalog import DescribedChoice
from ..space.constraints import Constraint
from ..space.dimensions import described_range
from ..space.labels import describe, literal
from ..space.space import Space
from .objectives import direction_from_json
from .problem import Problem
from .rebuilding import details_of
from .unstored import unstored_func

Funcs = Mapping[str, Callable[..., float] | None]  # of cheap constraints, by name

_SHORT = reprlib.Repr()
_SHORT.maxlist = _SHORT.maxdict = 12


def to_document(problem: Problem, is_shared: bool) -> Json:
    """The definition, and what else it takes to build the problem again in another process."""
    space = problem.space
    return {
        "definition": problem.definition(),
        "space": [{n: _axis_document(space.axes[i]) for n, i in b.items()} for b in space.branches],
        "details": details_of(space) if is_shared else {},
        "equalities": {
            c.name: [c.equals, c.tol] for c in problem.constraints if c.equals is not None
        },
    }


def _axis_document(axis: Axis) -> Json:
    if isinstance(axis, Choice):
        return {"labels": axis.labels, "ordered": axis.ordered}
    return axis.description()


def _part(key: str) -> str:
    """The optimiser's parameter that a key of a definition belongs to."""
    first_word = key.split()[0]
    return "constraints" if first_word == "constraint" else first_word


def _differing_keys(stored: Json, ours: Json, but: Collection[str] = ()) -> list[str]:
    return [k for k in stored | ours if stored.get(k) != ours.get(k) and _part(k) not in but]


def check_same(problem: Problem, past: list[Json], place: str, amending: Collection[str]) -> None:
    """Raise unless the problem is the last of the definitions that a stored run has had.

    One that is `amending` some parts may differ in those. In the others it may be out of date,
    since another process may have amended them a moment ago.
    """
    ours, stored = problem.definition(), past[-1]
    keys = _differing_keys(stored, ours, amending)
    was_stored = any(not _differing_keys(definition, ours, amending) for definition in past)
    if not keys or (amending and was_stored):
        return

    def shown(definition: Json, key: str) -> str:
        entry = definition.get(key, "absent")
        return entry if isinstance(entry, str) else _SHORT.repr(entry)

    differences = "; ".join(f"{k} is {shown(stored, k)} there, {shown(ours, k)} here" for k in keys)
    remedy = "Restore the settings, or choose another storage or run_name."
    if was_stored:
        remedy = "It has been amended since it had these settings; open it with the new ones."
    if "direction" not in keys or problem.direction != "minimize":  # else it was likely left out
        parts = sorted(set(map(_part, _differing_keys(stored, ours))), reverse=True)
        arguments = [f"{part}=optimizer.{part}" for part in parts]
        if "constraints" in parts and not problem.constraints:
            arguments[-1] = "constraints=[]"
        if new := [name for name in problem.space.names if f"space {name}" not in stored]:
            arguments.append(f"fill={{{', '.join(f'{name!r}: its past value' for name in new)}}}")
        remedy += f" To change the stored run, call optimizer.amend({', '.join(arguments)})."
    raise ValueError(f"{place} records another run: {differences}. {remedy}")


class CannotFollow(ValueError):
    """An amendment needs what storage cannot hold, such as a function."""


def follow(problem: Problem, document: Json, place: str, but: Collection[str] = ()) -> Problem:
    """The stored problem, with the objects and functions of the one that it replaces.

    The parts named in `but` stay as they are in `problem`.
    """
    stored = document["definition"]
    parts = set(map(_part, _differing_keys(stored, problem.definition(), but)))
    if not parts:
        return problem
    refusal = (
        f"Another process has amended the run in {place}, in a way that storage cannot pass on. "
        "Open it again with the new space, constraints and direction, or give them to amend."
    )
    try:
        space = _space(problem, document) if "space" in parts else None
    except (KeyError, ValueError) as error:
        raise CannotFollow(f"{refusal} It needs: {error}") from None
    funcs = {c.name: c.func for c in problem.cheap}
    followed = problem.amended(
        space,
        stored_constraints(document, funcs) if "constraints" in parts else None,
        direction_from_json(stored["direction"], problem.direction)
        if "direction" in parts
        else None,
    )
    if needed := [lack for lack in followed.lacking if lack not in problem.lacking]:
        raise CannotFollow(f"{refusal} It needs: {', '.join(needed)}")
    if keys := _differing_keys(stored, followed.definition(), but):  # as with a new Fidelity
        raise CannotFollow(f"{refusal} It needs: {', '.join(keys)}")
    return followed


def _space(problem: Problem, document: Json) -> Space:
    branches = [
        {name: _axis(problem, name, entry) for name, entry in branch.items()}
        for branch in document["space"]
    ]
    space = Space(branches)
    space.gives_dicts = problem.space.gives_dicts
    return space


def stored_constraints(document: Json, funcs: Funcs) -> list[Constraint]:
    """A cheap one has the function of its name, or else a stand-in."""
    return [
        _constraint(key.removeprefix("constraint "), entry, document.get("equalities", {}), funcs)
        for key, entry in document["definition"].items()
        if _part(key) == "constraints"
    ]


def _axis(problem: Problem, name: str, entry: Json) -> object:
    space = problem.space
    namesakes = [axis for axis in space.axes if axis.name == name]
    is_level = space.fidelity is not None and space.axes[space.level_column].name == name
    for axis in namesakes:
        if _axis_document(axis) == entry:
            return space.fidelity if is_level else axis
    if is_level or any(isinstance(axis, DescribedChoice) for axis in namesakes):
        raise KeyError(name)  # its costs or its descriptors are not stored
    if "labels" not in entry:
        return described_range(name, entry)
    known = {
        label: value for label in entry["labels"] if describe(value := literal(label)) == label
    }
    for axis in namesakes:
        if isinstance(axis, Choice):
            known |= dict(zip(axis.labels, axis.categories, strict=True))
    return Choice(name, [known[label] for label in entry["labels"]], entry["ordered"])


def _constraint(name: str, entry: list[str], equalities: Json, funcs: Funcs) -> Constraint:
    kind, *bounds = entry
    func = funcs.get(name, unstored_func) if kind == "cheap" else None
    if name in equalities:
        return Constraint(name, equals=equalities[name][0], tol=equalities[name][1], func=func)
    low, high = (None if math.isinf(bound) else bound for bound in map(float, bounds))
    return Constraint(name, low=low, high=high, func=func)
