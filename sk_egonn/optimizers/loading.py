"""Opening a stored run by its name alone."""

import os
from collections.abc import Callable, Mapping
from typing import Any, cast

from .._types import Json
from ..space.constraints import Constraint
from ..study.objectives import direction_from_json
from ..study.rebuilding import as_space, rebuilt_subspaces
from ..study.revisions import stored_constraints
from ..study.storage.base import BEGINNING
from ..study.storage.location import Location, open_storage
from ..study.storage.passwords import hiding_password
from .base import BaseOptimizer
from .ego import EGOOptimizer


def load_run(
    storage: str | os.PathLike[str],
    run_name: str = "default",
    *,
    optimizer: Callable[..., BaseOptimizer] = EGOOptimizer,
    **params: Any,
) -> BaseOptimizer:
    """Open a stored run without retyping its problem.

    Storage holds no function and no object. Without those, a run can still be read, told and
    plotted, and `ask` names what it lacks.

    Parameters
    ----------
    storage : path or URL
    run_name : str, default="default"
    optimizer : class, default=EGOOptimizer
        `GABOOptimizer` and `BanditOptimizer` serve too.
    **params
        Of the optimiser. Settings such as ``related`` and ``allow_repeats`` are not stored.
        ``space``, ``direction`` and ``constraints`` need name only the parts that storage lacks.
    """
    document = _stored_problem(storage, run_name)
    problem: Json = {
        "space": _space(document, params.pop("space", None)),
        "direction": _direction(document, params.pop("direction", None)),
        "constraints": _constraints(document, params.pop("constraints", None)),
    }
    run = optimizer(**problem, storage=storage, run_name=run_name, **params)
    _ = run.study_  # so that a part which does not match is refused now
    return run


def _stored_problem(location: str | os.PathLike[str], run_name: str) -> Json:
    from ..study.storage.sql import SQLStorage

    if not isinstance(location, str | os.PathLike):
        raise TypeError(f"storage is a {type(location).__name__}; give a file's path or a URL.")
    storage = open_storage(cast(Location, hiding_password(location)), run_name)
    if not isinstance(storage, SQLStorage):
        raise ValueError("A run in memory cannot be opened again; give a file's path or a URL.")
    if run_name not in (names := storage.run_names()):
        raise ValueError(f"{storage} has no run {run_name!r}; its run names are {names}.")
    return dict(storage.read(BEGINNING)[1].documents["problem"])


def _space(document: Json, given: object) -> object:
    if given is not None and not isinstance(given, Mapping):
        return given
    subspaces, given = rebuilt_subspaces(document), dict(given or {})
    if unknown := [name for name in given if not any(name in s for s in subspaces)]:
        raise ValueError(f"The stored run has no {unknown}; load it, and then call amend.")
    completed = [{name: given.get(name, x) for name, x in s.items()} for s in subspaces]
    return as_space(completed, document)


def _direction(document: Json, given: object) -> object:
    stored = direction_from_json(document["definition"]["direction"])
    if isinstance(stored, Mapping) and isinstance(given, Mapping):
        return {**stored, **given}
    return stored if given is None else given


def _constraints(document: Json, given: Any) -> list[Constraint] | None:
    given = [given] if isinstance(given, Constraint) else given or []
    by_name = {getattr(c, "name", None): c for c in [*stored_constraints(document, {}), *given]}
    return list(by_name.values()) or None
