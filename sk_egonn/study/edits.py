"""The changes that users make to single trials. Each reads a study, and says what to store."""

import math
import time
from collections.abc import Iterable, Mapping
from numbers import Integral

import numpy as np
import pandas as pd

from .._types import Params, Point
from ..space.domain import some_point
from ..space.labels import is_number
from ..space.reading import find_matching, read_point
from .outputs import check_lengths, filled, kept, number, read_outputs, state_of
from .storage.base import Change
from .study import SHEETS, Study
from .trial import Outputs, Report, State, Trial, storable

UNCHANGED = ...
NEW = -1  # the number of a trial that joins the study only with its result


def find_asked(study: Study, x: Point, numbers: Iterable[int]) -> Trial | None:
    """The trial among these that equals the point, else the only one of which it is a rounding."""
    numbers = sorted(numbers)
    found = [numbers[i] for i in find_matching(study.problem.space, x, study.table.codes[numbers])]
    if len(found) > 1:
        raise ValueError(
            f"{x} could be a rounding of any of the trials {found}; tell it with more digits, or "
            "with trial=."
        )
    return study.trials[found[0]] if found else None


def _find_running(study: Study, x: Point) -> Trial | None:
    """A pending trial, else a stopped one: its training may have gone on anyway."""
    stopped = (n for n in study.progress if study.trials[n].state == State.STOPPED)
    pending = find_asked(study, x, study.pending) or _find_unrounded(study, x)
    return pending or find_asked(study, x, stopped)


def _find_unrounded(study: Study, x: Point) -> Trial | None:
    """A pending trial that was asked as this point, before `write_sheet` rounded it."""
    if SHEETS not in study.documents:
        return None
    space, numbers = study.problem.space, sorted(study.pending)
    asked = space.from_plain([study.versions()[number][0].trial.params for number in numbers])[0]
    matching = find_matching(space, x, asked)
    return study.trials[numbers[matching[0]]] if len(matching) == 1 else None


def _as_run(study: Study, trial: Trial, x: Point | None, exactly: bool = False) -> Params:
    """The trial's point with what `x` says of it; a dict may name only what differs.

    Unless `exactly`, a rounding of the point says nothing new.
    """
    if x is None:
        return trial.params
    space = study.problem.space
    if isinstance(x, Mapping) and x.keys() < trial.params.keys():
        x = space.named(study.table.codes[trial.number]) | dict(x)
    if not exactly and find_asked(study, x, [trial.number]):
        return trial.params
    return space.to_plain(read_point(space, x)[None])[0]


def finished(study: Study, trial: Trial, outputs: Outputs, message: str = "") -> Trial:
    return trial._replace(
        state=state_of(study.problem, outputs),
        outputs=kept(study.problem, outputs),
        message=storable(message),
        worker=None,
        told_at=time.time(),
    )


def revised(study: Study, trial: Trial, params: Params, outputs: Outputs) -> Trial:
    """A finished trial with other contents. Its state follows only a change of an objective."""
    problem, outputs = study.problem, filled(outputs)
    is_same = all(outputs.get(name) == trial.outputs.get(name) for name in problem.needs(outputs))
    keeps_state = trial.state == State.CANCELLED or is_same
    return trial._replace(
        params=params,
        outputs=kept(problem, outputs),
        state=trial.state if keeps_state else state_of(problem, outputs),
    )


def tell(
    study: Study, x: Point | None, y: object, others: object, number: int | None, note: str | None
) -> Change:
    problem = study.problem
    told = read_outputs(problem, y, others, whole=False)
    if not told:
        names = problem.objective_columns
        raise ValueError(f"The result is empty; give {names}, or None for a failure.")
    check_lengths(problem, study.trials, told)
    if number is not None:
        trial = study.trial(number)
        if y is None and any(not isinstance(value, str) for value in filled(told).values()):
            told = filled(told)  # a measurement that comes before or after the objective
    elif x is None:
        raise ValueError("tell needs the point x, or the number of a trial as trial=.")
    elif found := _find_running(study, x) or _find_incomplete(study, x, told):
        trial, x = found, None
    else:
        params = problem.space.to_plain(read_point(problem.space, x)[None])[0]
        trial, x = Trial(len(study.trials), params, State.PENDING, "told", {}), None
    if trial.state == State.PENDING:
        trial = _told_first(study, trial._replace(params=_as_run(study, trial, x)), told)
    else:
        trial = _told_again(study, trial, x, filled(told))
    return Change([trial if note is None else trial._replace(note=storable(note))])


def _find_incomplete(study: Study, x: Point, told: Outputs) -> Trial | None:
    """A result at this point that lacks an objective which is told, and agrees with the rest."""
    problem, told = study.problem, filled(told)
    if len(problem.objectives) == 1:
        return None
    table, news = study.table, told.keys() & problem.needs(told)
    is_lacking = np.isnan(table.outcomes[:, : len(problem.objectives)]).any(axis=1)
    numbers = [
        number
        for number in np.flatnonzero((table.states == State.OK) & is_lacking).tolist()
        if news - study.trials[number].outputs.keys() and not _clashes(study.trials[number], told)
    ]
    return find_asked(study, x, numbers)


def _clashes(trial: Trial, told: Outputs) -> list[str]:
    return [name for name in told if trial.outputs.get(name, told[name]) != told[name]]


def _told_first(study: Study, trial: Trial, told: Outputs) -> Trial:
    """The trial is over once an objective has a value, or all are told to have none."""
    problem, outputs = study.problem, {**trial.outputs, **filled(told)}
    has_objective = state_of(problem, outputs, blank=State.PENDING) != State.PENDING
    if has_objective or {*problem.needs(outputs)} <= {*told, *outputs}:
        return finished(study, trial, outputs)
    return trial._replace(outputs=outputs)


def _told_again(study: Study, trial: Trial, x: Point | None, told: Outputs) -> Trial:
    """It fills in blanks, or gives a stopped trial a later value than it reported."""
    if trial.state == State.CANCELLED:
        raise ValueError(f"Trial {trial.number} was cancelled; tell its point without trial=.")
    clashes = _clashes(trial, told)
    if (clashes and trial.state != State.STOPPED) or _as_run(study, trial, x) != trial.params:
        held = {name: trial.outputs[name] for name in clashes} or "another point"
        raise ValueError(
            f"Trial {trial.number} already has {held}. To change it, call correct({trial.number}, "
            "...); for a repeated experiment, tell the point without trial=."
        )
    return revised(study, trial, trial.params, {**trial.outputs, **told})


def correct(
    study: Study, number: int, x: object, y: object, others: object, note: str | None
) -> Change:
    trial = study.trial(number)
    if note is not None:
        trial = trial._replace(note=storable(note))
    if x is y is others is UNCHANGED:
        if note is None:
            raise ValueError("correct needs what to change: x=, y=, constraints= or note=.")
        return Change([trial])
    if trial.state == State.CANCELLED:
        raise ValueError(f"Trial {number} was cancelled; tell its point as a new result.")
    params = _as_run(study, trial, None if x is UNCHANGED else x, exactly=True)  # type: ignore[arg-type]
    if trial.state == State.PENDING and y is not UNCHANGED:
        raise ValueError(
            f"Trial {number} has no result to correct; call tell(..., trial={number})."
        )
    told = read_outputs(
        study.problem,
        {} if y is UNCHANGED else y,
        None if others is UNCHANGED else others,
        whole=False,
    )
    check_lengths(study.problem, [other for other in study.trials if other.number != number], told)
    corrected = revised(study, trial, params, {**trial.outputs, **told})
    return Change([corrected._replace(state=trial.state) if y is UNCHANGED else corrected])


def cancel(study: Study, number: int) -> Change:
    trial = study.trial(number)
    cancelled = trial._replace(state=State.CANCELLED, worker=None)
    return Change([] if cancelled == trial else [cancelled])


def enqueue(study: Study, x: Point) -> Change:
    problem, space = study.problem, study.problem.space
    named = dict(x) if isinstance(x, Mapping | pd.Series) else space.named(read_point(space, x))
    params = space.to_plain(some_point(space, problem.cheap, named)[None])[0]  # or it raises
    queue = [*study.documents.get("queue", []), {name: params[name] for name in named}]
    return Change(documents={"queue": queue})


def report(study: Study, x: Point | int, step: int, value: object) -> Change:
    """`x` is a trial's point, or its number."""
    if len(study.problem.objectives) > 1:
        raise ValueError("report takes one objective; with several, tell the final values.")
    if study.problem.computed:
        raise ValueError("report cannot judge a Target or a Formula; tell the final outputs.")
    if not (is_number(step) and 1 <= step < 2**63 and step == int(step)):  # as storage holds it
        raise ValueError(f"step is {step!r}; count the steps in whole numbers from 1, below 2**63.")
    trial = study.trial(x) if isinstance(x, int | Integral) else _find_running(study, x)
    if trial is None:
        raise ValueError(f"{x} is not a pending point; report on a point that ask gave.")
    reported = number(value, "The value")
    if not math.isfinite(reported):  # the training has diverged
        message = f"It reported {reported} at step {step}."
        return Change([finished(study, trial, {}, message)] if trial.state == State.PENDING else [])
    return Change(reports=[Report(trial.number, int(step), reported)])


def stop(study: Study, number: int) -> Change:
    trial, curve = study.trials[number], study.progress[number]
    if trial.state != State.PENDING:
        return Change()
    last = {study.problem.objectives[0]: curve[max(curve)]}
    return Change([finished(study, trial, last)._replace(state=State.STOPPED)])


def settle(
    study: Study,
    asked: Trial,
    outputs: Outputs,
    message: str = "",
    curve: Mapping[int, float] | None = None,
    stopped: bool = False,
    seconds: float | None = None,
) -> Change:
    """Record a finished evaluation. It is kept whatever has become of its trial meanwhile.

    It has failed unless every objective has a finite value. `curve` holds its values by step, from
    1, and `seconds` is how long it took, where the clock would count waiting too.
    """
    held = study.trials[asked.number] if asked.number != NEW else asked
    check_lengths(study.problem, study.trials, outputs)
    values = [study.problem.value(name, outputs) for name in study.problem.objectives]
    if held.state == State.CANCELLED:
        state = State.CANCELLED
    elif stopped:
        state = State.STOPPED
    else:
        state = State.OK if all(map(math.isfinite, values)) else State.FAILED
    trial = finished(study, held, outputs, message)._replace(state=state)
    if seconds is not None:
        trial = trial._replace(asked_at=time.time() - seconds, told_at=time.time())
    # A trial that was taken over or told by hand has a result already, so this one is a repeat.
    is_repeat = held.state not in (State.PENDING, State.CANCELLED)
    if is_repeat and held.outputs == trial.outputs:
        return Change()
    if is_repeat or held.number == NEW:
        trial = trial._replace(number=len(study.trials))
    return Change([trial], [Report(trial.number, *step) for step in (curve or {}).items()])
