"""A problem as storage keeps it, and following it when another process amends it."""

import math
import reprlib

from .._types import Json
from ..space.axes import Axis, Choice, Range
from ..space.catalog import DescribedChoice
from ..space.constraints import Constraint
from ..space.labels import describe, literal
from .problem import Problem

_SHORT = reprlib.Repr()
_SHORT.maxlist = _SHORT.maxdict = 12


def to_document(problem: Problem) -> Json:
    """The definition, and what else it takes to build the problem again."""
    space = problem.space
    return {
        "definition": problem.definition(),
        "space": [{n: _axis_document(space.axes[i]) for n, i in b.items()} for b in space.branches],
        "equalities": {
            c.name: [c.equals, c.tol] for c in problem.constraints if c.equals is not None
        },
    }


def _axis_document(axis: Axis) -> Json:
    if isinstance(axis, Choice):
        return {"labels": axis.labels, "ordered": axis.ordered}
    return axis.description()


def check_same(problem: Problem, stored: Json, place: str, but: tuple[str, ...] = ()) -> None:
    """Raise if a stored definition differs, other than in the parts named in `but`."""
    ours = problem.definition()
    keys = [k for k in stored | ours if stored.get(k) != ours.get(k) and not k.startswith(but)]
    if not keys:
        return

    def shown(definition: Json, key: str) -> str:
        entry = definition.get(key, "absent")
        return entry if isinstance(entry, str) else _SHORT.repr(entry)

    differences = "; ".join(f"{k} is {shown(stored, k)} there, {shown(ours, k)} here" for k in keys)
    remedy = "Restore the settings, or choose another storage or run_name."
    if "direction" not in keys:
        parts = {"constraints" if key.startswith("constraint") else "space" for key in keys}
        arguments = [f"{part}=optimizer.{part}" for part in sorted(parts, reverse=True)]
        if "constraints" in parts and not problem.constraints:
            arguments[-1] = "constraints=[]"
        if new := [name for name in problem.space.names if f"space {name}" not in stored]:
            arguments.append(f"fill={{{', '.join(f'{name!r}: its past value' for name in new)}}}")
        remedy += f" To change the stored run, call optimizer.amend({', '.join(arguments)})."
    raise ValueError(f"{place} records another run: {differences}. {remedy}")


def follow(problem: Problem, document: Json, place: str) -> Problem:
    """The stored problem, with the objects and functions of the one that it replaces."""
    definition = document["definition"]
    if definition == problem.definition():
        return problem
    try:
        branches = [
            {name: _axis(problem, name, entry) for name, entry in branch.items()}
            for branch in document["space"]
        ]
        constraints = [
            _constraint(problem, key.removeprefix("constraint "), entry, document["equalities"])
            for key, entry in definition.items()
            if key.startswith("constraint ")
        ]
    except KeyError as error:
        raise ValueError(
            f"Another process has amended the run in {place}, which now needs {error}. Open it "
            "again with the new space and constraints."
        ) from None
    followed = Problem(branches, problem.direction, constraints)
    followed.space.gives_dicts = problem.space.gives_dicts
    return followed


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
        return Range(name, entry["low"], entry["high"], entry["log"], entry["kind"] == "integer")
    known = {
        label: value for label in entry["labels"] if describe(value := literal(label)) == label
    }
    for axis in namesakes:
        if isinstance(axis, Choice):
            known |= dict(zip(axis.labels, axis.categories, strict=True))
    return Choice(name, [known[label] for label in entry["labels"]], entry["ordered"])


def _constraint(problem: Problem, name: str, entry: list[str], equalities: Json) -> Constraint:
    kind, *bounds = entry
    func = {c.name: c.func for c in problem.cheap}[name] if kind == "cheap" else None
    if name in equalities:
        return Constraint(name, equals=equalities[name][0], tol=equalities[name][1], func=func)
    low, high = (None if math.isinf(bound) else bound for bound in map(float, bounds))
    return Constraint(name, low=low, high=high, func=func)
