"""Fitting and scoring candidates on folds, through joblib as scikit-learn's own searches do."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import joblib
import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from .._sklearn import Unscored, fit_and_score, has_callbacks
from .._types import Json
from ..experience.libraries import silenced
from ..optimizers.executors import SeparateProcesses
from .resources import Fold
from .rounds import Staging, fit_and_score_stages

# What loky and Dask raise when a worker dies. Dask need not be installed, so they go by name.
DEATHS = ("TerminatedWorkerError", "KilledWorker")
TOO_SLOW = "The candidate took more than the timeout"

Call = partial[Json]


class Fit(NamedTuple):
    """One candidate on one fold."""

    params: Json
    number: int  # of the fold
    rows: Fold
    staging: Staging | None = None  # if it is scored at several numbers of rounds


def is_timeout(record: Json) -> bool:
    return TOO_SLOW in (record["fit_error"] or "")


def _with_config(config: Json, call: Callable[[], Json]) -> Json:
    with sklearn.config_context(**config):
        return call()


@contextmanager
def open_workers(search: Any) -> Iterator[Parallel | SeparateProcesses]:
    if search.timeout is None:
        with Parallel(n_jobs=search.n_jobs, pre_dispatch=search.pre_dispatch) as parallel:
            yield parallel
    else:
        with SeparateProcesses(joblib.effective_n_jobs(search.n_jobs), search.timeout) as processes:
            yield processes


@dataclass
class Fitter:
    """Gives scikit-learn's record of each fit.

    A fit that fails scores NaN here, so that `error_score` never reaches the optimiser.
    """

    search: Any
    workers: Parallel | SeparateProcesses  # our own processes, where one may have to be ended
    context: Any  # of scikit-learn's callbacks
    arguments: Json  # the data, the scorer and their parameters
    check_scores: Callable[[Json], None]
    _task_ids: "itertools.count[int]" = field(default_factory=itertools.count)

    @cached_property
    def _estimator(self) -> Any:
        return silenced(self.search.estimator)

    @property
    def timeout(self) -> float | None:
        return self.workers.timeout if isinstance(self.workers, SeparateProcesses) else None

    def run(self, candidates: Sequence[Sequence[Fit]], spent: Sequence[float]) -> list[list[Json]]:
        """All at once. `spent` has the seconds that each candidate has taken already.

        If a joblib worker dies, the whole batch is lost, so each candidate is then run alone.
        """
        began, raises = time.perf_counter(), self.search.error_score == "raise"
        fits = list(itertools.chain(*candidates))
        try:
            records = iter(self._run(fits, np.repeat(spent, list(map(len, candidates))), raises))
        except Exception as error:
            if raises or type(error).__name__ not in DEATHS:
                raise
            if len(candidates) > 1:
                return [self.run([x], [t])[0] for x, t in zip(candidates, spent, strict=True)]
            seconds = (time.perf_counter() - began) / len(fits)
            return [[self._failure(error, seconds) for _ in fits]]
        return [list(itertools.islice(records, len(fits))) for fits in candidates]

    def error_of(self, fit: Fit) -> Exception | None:
        """Run a fit that failed once more, since its record holds only the error's text."""
        try:
            self._run([fit], [0], raises=True)
        except Exception as error:
            return error
        return None

    def _run(self, fits: Sequence[Fit], spent: Iterable[float], raises: bool) -> list[Json]:
        if self.search.verbose:
            print(f"Fitting {len(fits)} folds of {len({id(f.params) for f in fits})} candidates")
        calls = [self._call(fit, raises) for fit in fits]
        records: list[Json]
        if isinstance(self.workers, SeparateProcesses):
            records = self._run_timed(self.workers, calls, spent, raises)
        else:
            records = self.workers(
                delayed(call.func)(*call.args, **call.keywords) for call in calls
            )
        for scores in (record["test_scores"] for record in records):
            if isinstance(scores, dict):
                self.check_scores(scores)
        return records

    def _run_timed(
        self, pool: SeparateProcesses, calls: Sequence[Call], spent: Iterable[float], raises: bool
    ) -> list[Json]:
        config, began = sklearn.get_config(), time.perf_counter()
        allowances = [max((pool.timeout or 0) - seconds, 0) for seconds in spent]
        futures = [
            pool.submit_within(seconds, _with_config, config, call)
            for seconds, call in zip(allowances, calls, strict=True)
        ]
        records = []
        for allowance, future in zip(allowances, futures, strict=True):
            error = future.exception()
            if isinstance(error, TimeoutError):
                error = TimeoutError(f"{TOO_SLOW} of {pool.timeout} s.")
            if error is None:
                records.append(future.result())
            elif not raises and type(error).__name__ in (*DEATHS, "TimeoutError"):
                records.append(self._failure(error, min(time.perf_counter() - began, allowance)))
            else:
                raise error
        return records

    def _call(self, fit: Fit, raises: bool) -> Call:
        search = self.search
        arguments = {
            "train": fit.rows[0],
            "test": fit.rows[1],
            "parameters": fit.params,
            "return_train_score": search.return_train_score,
            "return_times": True,
            "error_score": "raise" if raises else Unscored("nan"),
            "verbose": search.verbose,
            "split_progress": (fit.number, search.n_splits_),
            **self.arguments,
            **self._callback_arguments(),
        }
        if fit.staging is None:
            return partial(fit_and_score, clone(self._estimator), **arguments)
        return partial(fit_and_score_stages, clone(self._estimator), fit.staging, **arguments)

    def _callback_arguments(self) -> Json:
        """They carry the whole search to the worker, so they go only if there is a callback."""
        if not has_callbacks(self.search):
            return {}
        name, number = "candidate-split-evaluation", next(self._task_ids)
        context = self.context.subcontext(task_name=name, task_id=number)
        return {"caller": self.search, "callback_ctx": context}

    def _failure(self, error: BaseException, seconds: float) -> Json:
        sides = ["test", "train"] if self.search.return_train_score else ["test"]
        scores = {f"{side}_scores": np.nan for side in sides}
        text = f"{type(error).__name__}: {error}\n"
        return {"fit_error": text, **scores, "fit_time": seconds, "score_time": 0.0}
