"""Adding a sheet to a run, so that the same growing sheet can be read every day."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from .._types import Array, Params
from ..space.labels import as_number, half_last_digit, is_blank
from ..space.reading import coarsest_rounding, read_params, rounds_to
from ..study.edits import finished, revised
from ..study.storage.base import Change
from ..study.study import Study
from ..study.trial import Outputs, State, Trial
from .sheets import Sheet

# Beside its trial's number a cell needs less to be known again: a hundredth of the range, which
# is two digits. A result may be rounded to two digits too.
SHARE_OF_RANGE, SHARE_OF_RESULT = 0.01, 0.05


class Row(NamedTuple):
    label: object
    params: Params
    codes: Array
    outputs: Outputs
    state: State
    note: str


def start_from(study: Study, sheet: Sheet, outside: bool) -> Change:
    """The sheet as a run's first trials. If it is that already, nothing changes."""
    problem = study.problem
    columns = read_params(problem.space, sheet.points, outside), sheet.states(problem, State.FAILED)
    rows = zip(*columns, sheet.outputs, sheet.notes(problem), strict=True)
    trials = [
        Trial(i, params, state, "table", outputs, note)
        for i, (params, state, outputs, note) in enumerate(rows)
    ]
    if not study.trials:
        return Change(trials)
    if _contents(trials) != _contents(t for t in study.trials if t.origin == "table"):
        raise ValueError(
            "This run already holds other results, which fit would discard. Add new ones with "
            "partial_fit or tell, or start a new optimiser (with another storage or run_name)."
        )
    return Change()


def _contents(trials: Iterable[Trial]) -> list[str]:
    """Equal for two tables with the same rows in any order."""
    return sorted(json.dumps(_as_read(trial), sort_keys=True) for trial in trials)


def _as_read(trial: Trial) -> tuple[Params, Outputs]:
    read = trial.as_read
    return (read["params"], read["outputs"]) if read else (trial.params, trial.outputs)


def merge(study: Study, sheet: Sheet, outside: bool) -> Change:
    """Each row is a trial that the run has, by its number or by its point, or else a new one."""
    space = study.problem.space
    params = read_params(space, sheet.points, outside=True)
    known = [_as_read(trial)[0] for trial in study.trials]
    codes, inside = space.covering(params + known).from_plain(params + known)
    columns = sheet.outputs, sheet.states(study.problem, State.PENDING), sheet.notes(study.problem)
    rows = [Row(*row) for row in zip(sheet.points.index, params, codes, *columns, strict=False)]
    held = codes[len(rows) :]
    numbers = _numbered(study, sheet, rows, held)
    _match_points(study, rows, held, numbers)

    changed: dict[int, Trial] = {}
    new_points, count = [], len(study.trials)
    for i, (row, number) in enumerate(zip(rows, numbers, strict=True)):
        if number is None:
            changed[count] = Trial(count, row.params, row.state, "table", row.outputs, row.note)
            new_points.append(i)
            count += 1
        elif (trial := _updated(study, study.trials[number], row, held[number])) != study.trials[
            number
        ]:
            changed[number] = trial
            if (
                trial.params != study.trials[number].params
                and not space.from_plain([trial.params])[1][0]
            ):
                new_points.append(i)
    if not outside:
        read_params(space, sheet.points.iloc[[i for i in new_points if not inside[i]]])  # it raises
    return Change([changed[number] for number in sorted(changed)])


def _numbered(study: Study, sheet: Sheet, rows: Sequence[Row], held: Array) -> list[int | None]:
    """The trial that each row names, if any."""
    space, cells = study.problem.space, sheet.column(study.problem, "trial")

    def is_point(row: Row, number: int) -> bool:
        return bool(rounds_to(space, row.codes, held[number], SHARE_OF_RANGE).all())

    if cells is None:  # pending_ itself has the numbers as its index, but so has another run's
        ours = sheet.points.index.name == study.problem.spare_column("trial") and all(
            row.label in range(len(held))
            and (row.label in study.pending or is_point(row, int(as_number(row.label))))
            for row in rows
        )
        cells = [row.label if ours else None for row in rows]
    numbers: list[int | None] = []
    first: dict[int, Row] = {}
    for row, cell in zip(rows, cells, strict=True):
        if is_blank(cell):
            numbers.append(None)
            continue
        where = f"Row {row.label}: 'trial' is {cell!r}"
        if not as_number(cell).is_integer() or not 0 <= (number := int(as_number(cell))) < len(
            held
        ):
            raise ValueError(
                f"{where}, but the run has no such trial. For a new experiment, leave it blank."
            )
        twin = first.setdefault(number, row)
        if (twin.params, twin.outputs) != (row.params, row.outputs):
            raise ValueError(
                f"{where}, as in row {twin.label}. For a repeated experiment, leave it blank."
            )
        if not is_point(row, number) and (
            others := [n for n in sorted(study.pending) if is_point(row, n)]
        ):
            raise ValueError(
                f"{where}, but its settings are those of trial {others[0]}. "
                "Was only part of the sheet sorted?"
            )
        numbers.append(number)
    return numbers


def _match_points(
    study: Study, rows: Sequence[Row], held: Array, numbers: list[int | None]
) -> None:
    """Give the rows without a number the trials at their points. Each trial serves one row."""
    free = set(np.flatnonzero(~np.isnan(held).all(axis=1)).tolist()) - set(numbers)
    loose = [i for i, number in enumerate(numbers) if number is None]
    if not free or not loose:
        return
    twins = _trials_at(study, [rows[i].codes for i in loose], held)

    def is_same(row: Row, trial: Trial) -> bool:
        known = _as_read(trial)[1]
        return (
            all(name in known and _is_rounding(x, known[name]) for name, x in row.outputs.items())
            and (row.state == State.OK or trial.state != State.OK or trial.as_read is not None)
            and (row.state == State.PENDING or trial.state != State.PENDING)
        )

    def can_fill(row: Row, trial: Trial) -> bool:
        known = _as_read(trial)[1]
        agrees = all(_is_rounding(x, known.get(name, x)) for name, x in row.outputs.items())
        return (
            agrees
            and trial.state != State.CANCELLED
            and (row.state != State.FAILED or trial.state == State.PENDING)
        )

    for fits in (is_same, can_fill):
        for i, candidates in zip(loose, twins, strict=True):
            if numbers[i] is None:
                numbers[i] = next(
                    (n for n in candidates if n in free and fits(rows[i], study.trials[n])), None
                )
                free.discard(numbers[i])

    # A sheet that repeats old rows would repeat this trial's too, were the row a replicate.
    is_growing = any(number is not None and number not in study.pending for number in numbers)
    for i, candidates in zip(loose, twins, strict=True) if is_growing else ():
        for number in candidates if numbers[i] is None else ():
            if number in free and study.trials[number].state != State.CANCELLED:
                raise ValueError(
                    f"Row {rows[i].label} has {dict(rows[i].outputs) or 'a failure'}, but trial "
                    f"{number}, with the same settings, has "
                    f"{dict(study.trials[number].outputs) or 'failed'}. If the cell was mended, "
                    f"call correct({number}, ...) or add a 'trial' column; if it is a repeat, keep "
                    "both rows."
                )


def _trials_at(study: Study, points: Sequence[Array], held: Array) -> list[list[int]]:
    """For each point, the trials that equal it, then those of which it may be a rounding."""
    space, by_point = study.problem.space, defaultdict(list)
    for number, codes in enumerate(held):
        by_point[codes.tobytes()].append(number)
    groups = list(by_point.values())
    distinct = held[[group[0] for group in groups]]
    reach = coarsest_rounding(space, np.maximum(abs(space.low), abs(space.high)))
    reach[reach == 0] = 0.25
    tree = KDTree(np.nan_to_num(distinct / reach, nan=-1e15))
    nearby = tree.query_ball_point(np.nan_to_num(np.array(points) / reach, nan=-1e15), 1, p=np.inf)

    def trials(point: Array, near: list[int]) -> list[int]:
        equal = by_point.get(point.tobytes(), [])
        near = [i for i in near if groups[i] is not equal]
        if not near:
            return equal
        close = rounds_to(space, point, distinct[near]).all(axis=1)
        return equal + [number for i in np.flatnonzero(close) for number in groups[near[i]]]

    return [trials(*pair) for pair in zip(points, nearby, strict=True)]


def _is_rounding(cell: float | str, value: float | str) -> bool:
    if cell == value or isinstance(cell, str) or isinstance(value, str) or np.isinf(cell):
        return cell == value
    return abs(cell - value) <= min(
        half_last_digit(cell), SHARE_OF_RESULT * abs(value)
    ) + 1e-15 * abs(value)


def _updated(study: Study, trial: Trial, row: Row, held: Array) -> Trial:
    """The trial with the cells that have changed since it was last read."""
    space, (read_params, read_outputs) = study.problem.space, _as_read(trial)
    moved = {}
    if row.params != read_params:
        same = rounds_to(space, row.codes, held, SHARE_OF_RANGE)
        moved = {
            name: row.params[name] for name, i in space.branch(row.codes).items() if not same[i]
        }
    params = (
        {name: moved.get(name, trial.params.get(name, x)) for name, x in row.params.items()}
        if moved
        else trial.params
    )
    edited = {
        name: x
        for name, x in row.outputs.items()
        if name not in read_outputs or not _is_rounding(x, read_outputs[name])
    }
    outputs, trial = {**trial.outputs, **edited}, trial._replace(note=row.note or trial.note)
    if row.state == State.CANCELLED:
        trial = trial._replace(state=row.state, worker=None)
    if trial.state == State.PENDING:
        trial = trial._replace(params=params, outputs=outputs)
        if row.state == State.PENDING:
            return trial
        trial = finished(study, trial, outputs)
        return trial._replace(state=State.FAILED) if row.state == State.FAILED else trial
    gone = [
        n
        for n in study.problem.objectives
        if row.state == State.FAILED and n in read_outputs and n not in row.outputs
    ]
    if not (moved or edited or gone):
        return trial
    trial = revised(study, trial, params, {n: x for n, x in outputs.items() if n not in gone})
    shown = {n: x for n, x in {**read_outputs, **edited}.items() if n not in gone}
    return trial._replace(
        as_read={"params": {n: (read_params | moved)[n] for n in row.params}, "outputs": shown}
    )
