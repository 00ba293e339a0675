"""A study's trials as columns, kept up to date for the trials that change."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from .._types import Array
from ..space.axes import Choice
from ..space.cheap import measure
from ..space.constraints import bounds_of, within_rounding
from ..space.labels import literal
from .labelling import FULL_FIDELITY, with_directions
from .observations import Observations
from .problem import Problem
from .trial import Curve, Output, State, Trial

Progress = Mapping[int, Mapping[int, float]]


class Table(NamedTuple):
    """One row a trial, by its number. No array is changed once it is made."""

    codes: Array  # (n, n_axes); all NaN if the trial's sub-space is gone
    unit: Array
    inside: Array  # (n,) whether it is a point of the space
    cheap: Array  # (n, n_cheap_constraints), by their functions as they are now
    outcomes: Array  # (n, n_outcomes)
    states: Array
    origins: Array
    seconds: Array
    outputs: Array  # (n,) each trial's, by name

    @classmethod
    def of(cls, problem: Problem, trials: Sequence[Trial]) -> Self:
        space, n = problem.space, len(trials)
        codes, inside = space.from_plain([trial.params for trial in trials])
        cheap = np.full((n, len(problem.cheap)), np.nan)
        cheap[inside] = measure(space, problem.cheap, codes[inside])
        outcomes = np.array(
            [[problem.value(name, t.outputs) for t in trials] for name in problem.outcomes], float
        )
        objectives = outcomes[: len(problem.objectives)]
        objectives[np.isinf(objectives)] = np.nan
        clock = np.array([(t.told_at, t.asked_at) for t in trials], dtype=float).reshape(n, 2)
        return cls(
            codes,
            space.unit(codes),
            inside,
            cheap,
            outcomes.T,
            np.array([trial.state for trial in trials], dtype="U9"),
            np.array([trial.origin for trial in trials], dtype=object),
            clock[:, 0] - clock[:, 1],
            np.fromiter((trial.outputs for trial in trials), object, n),
        )

    def updated(self, numbers: Sequence[int], rows: Self) -> Self:
        """With `rows` in these places, which are sorted and may go on past the end."""
        extra = max(numbers[-1] + 1 - len(self.codes), 0)
        columns = [
            np.concatenate([old, new[len(new) - extra :]])
            for old, new in zip(self, rows, strict=True)
        ]
        for column, new in zip(columns, rows, strict=True):
            column[numbers] = new
        return type(self)(*columns)

    def observations(self, problem: Problem, progress: Progress) -> Observations:
        allowed = self.inside & within_rounding(self.cheap, bounds_of(problem.cheap))
        columns = (
            self.unit,
            self.outcomes,
            self.states,
            self.origins,
            allowed,
            problem.space.is_full(self.codes),
            self.seconds,
            self.outputs,
        )
        seen = Observations(problem, progress, np.arange(len(allowed)), *columns)
        counted = (self.states != State.CANCELLED) & ~np.isnan(self.codes).all(axis=1)
        return seen if counted.all() else seen.take(counted)

    def frame(self, problem: Problem, trials: Sequence[Trial], progress: Progress) -> pd.DataFrame:
        """What users know as ``history_``."""
        seen = self.observations(problem, progress)
        columns = {name: self._parameter(problem, name, trials) for name in problem.space.names}
        for number in np.flatnonzero(np.isnan(self.codes).all(axis=1)).tolist():
            for name, plain in trials[number].params.items():
                column = columns.get(name, pd.Series(np.nan, range(len(trials)))).astype(object)
                column.at[number] = literal(plain) if isinstance(plain, str) else plain
                columns[name] = column
        known = dict(zip(problem.outcomes, self.outcomes.T, strict=True))
        known |= dict(zip((c.name for c in problem.cheap), self.cheap.T, strict=True))
        known |= {n: self._output(n) for n in problem.result_columns if n not in known}
        columns |= {name: known[name] for name in problem.columns if name in known}
        for name in sorted(set().union(*(trial.outputs for trial in trials)) - known.keys()):
            columns[problem.spare_column(name)] = self._output(name)
        columns |= {
            "status": self.states,
            "feasible": np.isin(np.arange(len(trials)), seen.numbers[seen.feasible]),
            "origin": self.origins.tolist(),
            "ask_seconds": np.array([trial.ask_seconds for trial in trials], dtype=float),
            "evaluation_seconds": self.seconds,
            "message": [trial.message for trial in trials],
        }
        ours: dict[str, list[object]] = {"note": [trial.note for trial in trials]}
        if progress:
            ours["step"] = [max(progress.get(trial.number, [np.nan])) for trial in trials]
        for name, column in ours.items():
            while name in columns:
                name += "_"
            columns[name] = column
        frame = pd.DataFrame(columns).rename_axis(problem.spare_column("trial"))
        frame.attrs[FULL_FIDELITY] = problem.space.full_fidelity
        return with_directions(frame, problem.directions)

    def _output(self, name: str) -> pd.Series:
        """A curve's cell is an array."""
        told: list[Output] = [outputs.get(name, np.nan) for outputs in self.outputs]
        cells = [x.values if isinstance(x, Curve) else x for x in told]
        return pd.Series(cells, dtype=None if cells else float)

    def _parameter(self, problem: Problem, name: str, trials: Sequence[Trial]) -> pd.Series:
        """A parameter's values; NaN in the rows of sub-spaces that lack it."""
        values = np.full(len(trials), np.nan, dtype=object)
        is_choice = False
        for column in problem.space.columns_named(name):
            axis, used = problem.space.axes[column], ~np.isnan(self.codes[:, column])
            values[used] = np.fromiter(axis.values(self.codes[used, column]), dtype=object)
            is_choice |= isinstance(axis, Choice)
        series = pd.Series(values, dtype=object)
        # Inferring a type for mixed categories would turn 1 into 1.0, and None into NaN.
        return series if is_choice and len(set(map(type, values))) > 1 else series.infer_objects()
