"""A stored problem as an optimiser's parameters, and the details that are stored for that alone.

The *details* may change from one opening of a run to the next, so they are no part of its
definition. Files of earlier versions have none.
"""

import ast
import contextlib
import io
import tokenize
from functools import partial

import numpy as np
import pandas as pd

from .._types import Json
from ..space.axes import MAX_CATEGORIES, Axis, Range
from ..space.catalog import Catalog, DescribedChoice
from ..space.dimensions import Ordinal, choices, described_range, parse_axis
from ..space.fidelity import Fidelity
from ..space.labels import describe, is_number
from ..space.mixture import Mixture
from ..space.space import Space
from ..space.steps import Steps
from .unstored import UnstoredCatalog, UnstoredDistribution, UnstoredObject

MAX_CELLS = 100_000  # of a catalog's descriptors: about 2 MB, which each opening of the run reads
BRACKETS = {"tuple": ("(", ",)"), "list": ("[", "]"), "dict": ("{", "}")}


def details_of(space: Space) -> Json:
    axes = {axis.name: found for axis in space.axes if (found := _axis_details(axis))}
    if (fidelity := space.fidelity) is not None and fidelity.cost is not None:
        axis = space.axes[space.level_column]
        levels = axis.values(fidelity.probes(axis))
        costs = {"costs": [fidelity.cost_of(level) for level in levels]}
        axes[axis.name] = costs | ({"levels": levels} if fidelity.is_range else {})
    return {"gives_dicts": space.gives_dicts, "axes": axes}


def _axis_details(axis: Axis) -> Json:
    if isinstance(axis, DescribedChoice):
        numbers = axis.table.infer_objects().select_dtypes(["number", "bool"])
        is_kept = numbers.size <= MAX_CELLS and not isinstance(axis, UnstoredCatalog)
        table = {"columns": list(map(str, numbers)), "labels": axis.labels}
        return {
            "catalog": table | {"data": numbers.astype(float).values.tolist()} if is_kept else {}
        }
    return {"distribution": True} if axis.prior or isinstance(axis, UnstoredDistribution) else {}


def rebuilt_subspaces(document: Json) -> list[Json]:
    """Each sub-space's dimensions by name, as a user would write them."""
    details = document.get("details", {}).get("axes", {})
    described = {
        key.removeprefix("space "): entries
        for key, entries in document["definition"].items()
        if key.startswith("space ")
    }
    full_levels = {
        n: e["truth"] for n, some in described.items() for e in some if e and "truth" in e
    }
    made: dict[str, object] = {}  # sub-spaces must share an object to share its column

    def dimension(name: str, entry: Json) -> object:
        if (key := repr((name, entry))) not in made:
            made[key] = _dimension(name, entry, details.get(name, {}), full_levels.get(name))
        return made[key]

    subspaces: list[Json] = []
    for branch in document.get("space") or _branches_of_format_1(described):
        subspace: Json = {}
        for name, entry in branch.items():
            if entry.get("kind") == "ingredient":
                subspace[entry["mixture"]] = _mixture(entry, branch)
            else:
                subspace[name] = dimension(name, entry)
        subspaces.append(subspace)
    return subspaces


def as_space(subspaces: list[Json], document: Json) -> object:
    """A dict, a list of dicts or a list of dimensions, as the run was begun with."""
    names = [key.removeprefix("space ") for key in document["definition"] if key[:6] == "space "]
    is_unnamed = names == [f"x{i}" for i in range(len(names))]
    if len(subspaces) > 1:
        return subspaces
    if document.get("details", {}).get("gives_dicts", not is_unnamed):
        return subspaces[0]
    # A tuple or a list has no name of its own, and an axis has.
    return [
        x if is_unnamed or isinstance(x, Mixture | Fidelity) else parse_axis(name, x)
        for name, x in subspaces[0].items()
    ]


def _branches_of_format_1(described: Json) -> list[Json]:
    """Format 1 kept only the definition, where categories are sorted and never ordered."""

    def as_now(name: str, entry: Json) -> Json:
        if entry["kind"] != "categorical":
            return entry
        axis = choices(name, list(map(category, entry["categories"])))
        return {"labels": axis.labels, "ordered": axis.ordered}

    return [
        {name: as_now(name, entry) for name, entry in zip(described, entries, strict=True) if entry}
        for entries in zip(*described.values(), strict=True)
    ]


def _dimension(name: str, entry: Json, details: Json, full_level: str | None) -> object:
    if full_level is not None:
        return _fidelity(name, entry, details, full_level)
    if "labels" in entry:
        return _categories(name, entry, details.get("catalog"))
    if entry["kind"] == "steps":
        return Steps(entry["low"], entry["high"], entry["step"])
    axis = described_range(name, entry)
    if "distribution" in details and not axis.discrete:
        return UnstoredDistribution(name, axis.low, axis.high, axis.log)
    return _shorthand(axis)


def _shorthand(axis: Range) -> tuple[object, ...]:
    return (axis.low, axis.high, "log-uniform") if axis.log else (axis.low, axis.high)


def _categories(name: str, entry: Json, catalog: Json | None) -> object:
    values = list(map(category, entry["labels"]))
    if entry["ordered"]:
        return Ordinal(values)
    if catalog and catalog["labels"] == entry["labels"]:
        index = pd.Index(values, dtype=object, tupleize_cols=False)
        return Catalog(pd.DataFrame(catalog["data"], index, catalog["columns"]))
    if catalog is not None or len(values) > MAX_CATEGORIES:
        return UnstoredCatalog(name, values, pd.DataFrame(index=range(len(values))))
    if all(map(is_number, values)) and len(values) > 1:  # a list of these would mean levels
        from ..space.scikit_optimize import Categorical

        return Categorical(values)
    return values


def _fidelity(name: str, entry: Json, details: Json, full_level: str) -> Fidelity:
    if "labels" in entry:
        return Fidelity(list(map(category, entry["labels"])), details.get("costs"), name)
    last = ast.literal_eval(full_level)
    first = entry["low"] if last == entry["high"] else entry["high"]
    if "costs" not in details:
        return Fidelity((first, last), name=name)
    levels, costs = np.unique([details["levels"], details["costs"]], axis=1)
    return Fidelity((first, last), partial(np.interp, xp=levels, fp=costs), name)


def _mixture(ingredient: Json, branch: Json) -> Mixture:
    bounds = {
        name: (entry["low"], entry["high"])
        for name, entry in branch.items()
        if entry.get("mixture") == ingredient["mixture"]
    }
    return Mixture(bounds, ingredient["total"], ingredient["step"] or None, ingredient["max_used"])


def category(description: str) -> object:
    """The number, string or container of those that has this description; else a stand-in."""
    for read in (ast.literal_eval, float, _container):
        with contextlib.suppress(ValueError, TypeError, SyntaxError, tokenize.TokenError):
            if describe(value := read(description)) == description:
                return value
    return UnstoredObject(description)


def _container(description: str) -> object:
    """`describe` writes ``tuple(1)`` and ``dict('a': 1)`` for ``(1,)`` and ``{'a': 1}``."""
    words: list[str] = []
    closers = []
    for token in tokenize.generate_tokens(io.StringIO(description).readline):
        if token.string == "(" and words and words[-1] in BRACKETS:
            words[-1], closer = BRACKETS[words[-1]]
            closers.append(closer)
        elif token.string == ")" and closers:
            closer = closers.pop()
            words.append(")" if words[-1] == "(" else closer)
        else:
            words.append(token.string)
    return ast.literal_eval("".join(words))
