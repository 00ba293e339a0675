"""The trials that rows without a number stand for. Each trial serves one row."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from .._types import Array, Json
from ..space.reading import coarsest_rounding, rounds_to
from ..space.space import Space
from ..study.study import Study
from ..study.trial import Output, State
from .cells import ERASE, Cells, is_rounding
from .past import Past
from .rows import Row, Sheet
from .unnumbered import check_new_rows

ANY = object()  # in a key, for any result
ABSENT = -1e15  # in the k-d tree, the coordinate of a parameter that a sub-space lacks


class Version(NamedTuple):
    """One way in which a sheet may show a trial."""

    number: int
    cells: Cells
    is_open: bool  # whether further results may complete it


def match(study: Study, past: Past, sheet: Sheet, named: Sequence[int | None]) -> list[int | None]:
    """`named`, with a trial for each row that repeats one or completes one."""
    if None not in named:
        return list(named)
    matcher = _Matcher(study, past, sheet.rows, named)
    matcher.match_equal()
    matcher.match_rounded()
    check_new_rows(study, past, sheet, matcher.numbers)
    return matcher.numbers


class _Matcher:
    """Trials are queued by their cells, so that matching takes linear time with replicates."""

    def __init__(
        self, study: Study, past: Past, rows: Sequence[Row], named: Sequence[int | None]
    ) -> None:
        self.study, self.past, self.rows, self.numbers = study, past, rows, list(named)
        space, unnamed = study.problem.space, set(range(len(study.trials))) - set(named)
        points = [row.params for row, number in zip(rows, named, strict=True) if number is None]
        typed = _in_rounding_units(space, space.covering(points).from_plain(points)[0])
        tree = KDTree(np.unique(typed, axis=0))
        held = _in_rounding_units(space, study.table.codes)
        distances, _ = tree.query(held, p=np.inf, distance_upper_bound=1)
        self.free = {n for n in unnamed if np.isfinite(distances[n]) or past.has_moved(n)}

    def _unmatched_rows(self) -> list[int]:
        """The rows still without a trial. Those with results choose first."""
        unmatched = [i for i, number in enumerate(self.numbers) if number is None and self.free]
        return sorted(unmatched, key=lambda i: not self.rows[i].results)

    def _versions(self) -> list[Version]:
        """The unmatched trials' current versions, then their earlier ones; pending ones first."""
        present, earlier = [], []
        for number in sorted(self.free, key=lambda n: (n not in self.study.pending, n)):
            *before, now = self.past.held(number)
            present.append(Version(number, now, self.study.trials[number].state != State.CANCELLED))
            before += [reading.cells for reading in self.past.readings(number)]
            is_pending = number in self.study.pending
            earlier += [Version(number, cells, is_pending) for cells in before if cells != now]
        return present + earlier

    def _claim(self, i: int, queue: deque[Version], fits: Callable[[Version], bool]) -> None:
        while queue and queue[0].number not in self.free:
            queue.popleft()
        if self.numbers[i] is None:
            self.numbers[i] = next(
                (v.number for v in queue if v.number in self.free and fits(v)), None
            )
            self.free.discard(self.numbers[i])

    def match_equal(self) -> None:
        """An unchanged row keeps its trial, even if another has since been given the same cells."""
        if not self._unmatched_rows():
            return
        problem = self.study.problem
        names = [*problem.space.names, *problem.result_columns]
        last_read = [
            Version(number, reading.cells, False)
            for number in sorted(self.free)
            if (reading := self.past.without_number(number))
        ]
        queues: dict[Hashable, deque[Version]] = defaultdict(deque)
        for version in last_read + [v for v in self._versions() if v.is_open]:
            queues[tuple(map(version.cells.get, names))].append(version)
        for i in self._unmatched_rows():
            self._claim(i, queues[tuple(map(self.rows[i].cells.get, names))], lambda _: True)

    def match_rounded(self) -> None:
        """Among trials that round to a row's point, match one that it repeats or completes."""
        if not (unmatched := self._unmatched_rows()):
            return
        problem, versions = self.study.problem, self._versions()
        names, first = problem.space.names, problem.objective_columns[0]
        # A version from before `amend` added a parameter has the trial's value for it.
        points: list[Json] = [
            self.study.trials[v.number].params | {n: v.cells[n] for n in names if n in v.cells}
            for v in versions
        ]
        points += [self.rows[i].params for i in unmatched]
        codes = problem.space.covering(points).from_plain(points)[0]
        places, nearby = _places(problem.space, codes[: len(versions)], codes[len(versions) :])
        queues: dict[Hashable, deque[Version]] = defaultdict(deque)
        for place, version in zip(places, versions, strict=True):
            queues[place, ANY].append(version)
            queues[place, _coarse(version.cells.get(first))].append(version)
        for fits in (_repeats, _completes):
            for i, near in zip(unmatched, nearby, strict=True):
                results = self.rows[i].results
                keys = [_coarse(results[first])] if first in results else [ANY]
                keys += [None] * (fits is _completes)
                for place in near:
                    for key in keys:
                        self._claim(i, queues[place, key], partial(fits, results))


def _repeats(results: Cells, version: Version) -> bool:
    return all(is_rounding(cell, version.cells.get(name)) for name, cell in results.items())


def _completes(results: Cells, version: Version) -> bool:
    cells = version.cells
    return version.is_open and all(is_rounding(x, cells.get(n, x)) for n, x in results.items())


def _coarse(cell: Output | None) -> Output | None:
    if isinstance(cell, int | float):
        return f"{cell:.4g}"
    return None if cell == ERASE else cell


def _in_rounding_units(space: Space, codes: Array) -> Array:
    """Codes on a scale on which no rounding moves a number by 1 or more."""
    rounding = coarsest_rounding(space, np.maximum(abs(space.low), abs(space.high)))
    rounding[rounding == 0] = 0.25  # less than the step between two codes
    return np.nan_to_num(codes / rounding, nan=ABSENT)


def _places(space: Space, held: Array, typed: Array) -> tuple[list[int], list[list[int]]]:
    """Number the distinct `held` codes, and list those that each `typed` row may be a rounding of.

    The nearest come first.
    """
    scaled_held, scaled_typed = _in_rounding_units(space, held), _in_rounding_units(space, typed)
    distinct, firsts, places = np.unique(
        scaled_held, axis=0, return_index=True, return_inverse=True
    )
    found = KDTree(distinct).query_ball_point(scaled_typed, 1, p=np.inf)

    def roundings(i: int) -> list[int]:
        near = np.array(found[i])
        near = near[rounds_to(space, typed[i], held[firsts[near]]).all(axis=1)]
        return near[np.argsort(abs(distinct[near] - scaled_typed[i]).sum(axis=1))].tolist()

    return places.ravel().tolist(), [roundings(i) if found[i] else [] for i in range(len(typed))]
