"""Fitting and scoring candidates on folds, through joblib as scikit-learn's own searches do."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from .._sklearn import Unscored, fit_and_score, has_callbacks
from .._types import Json
from .resources import Fold

# What loky and Dask raise when a worker dies. Dask need not be installed, so they go by name.
DEATHS = ("TerminatedWorkerError", "KilledWorker")


class Fit(NamedTuple):
    """One candidate on one fold."""

    params: Json
    number: int  # of the fold
    rows: Fold


@dataclass
class Fitter:
    """Gives scikit-learn's record of each fit.

    A fit that fails scores NaN here, so that `error_score` never reaches the optimiser.
    """

    search: Any
    parallel: Parallel
    context: Any  # of scikit-learn's callbacks
    arguments: Json  # the data, the scorer and their parameters
    check_scores: Callable[[Json], None]
    _task_ids: "itertools.count[int]" = field(default_factory=itertools.count)

    def run(self, candidates: Sequence[Sequence[Fit]]) -> list[list[Json]]:
        """All at once. A death takes every worker with it, so then each candidate runs alone."""
        began, raises = time.perf_counter(), self.search.error_score == "raise"
        try:
            records = iter(self._run(list(itertools.chain(*candidates)), raises))
        except Exception as error:
            if raises or type(error).__name__ not in DEATHS:
                raise
            if len(candidates) > 1:
                return [self.run([fits])[0] for fits in candidates]
            seconds = (time.perf_counter() - began) / len(candidates[0])
            return [[self._failure(error, seconds) for _ in candidates[0]]]
        return [list(itertools.islice(records, len(fits))) for fits in candidates]

    def error_of(self, fit: Fit) -> Exception | None:
        """Run a fit that failed once more, since its record holds only the error's text."""
        try:
            self._run([fit], raises=True)
        except Exception as error:
            return error
        return None

    def _run(self, fits: Sequence[Fit], raises: bool) -> list[Json]:
        search = self.search
        if search.verbose:
            print(f"Fitting {len(fits)} folds of {len({id(f.params) for f in fits})} candidates")
        callbacks = [self._callback_arguments() for _ in fits]
        records: list[Json] = self.parallel(
            delayed(fit_and_score)(
                clone(search.estimator),
                train=fit.rows[0],
                test=fit.rows[1],
                parameters=fit.params,
                return_train_score=search.return_train_score,
                return_times=True,
                error_score="raise" if raises else Unscored("nan"),
                verbose=search.verbose,
                split_progress=(fit.number, search.n_splits_),
                **self.arguments,
                **extra,
            )
            for fit, extra in zip(fits, callbacks, strict=True)
        )
        for scores in (record["test_scores"] for record in records):
            if isinstance(scores, dict):
                self.check_scores(scores)
        return records

    def _callback_arguments(self) -> Json:
        """They carry the whole search to the worker, so they go only if there is a callback."""
        if not has_callbacks(self.search):
            return {}
        name, number = "candidate-split-evaluation", next(self._task_ids)
        context = self.context.subcontext(task_name=name, task_id=number)
        return {"caller": self.search, "callback_ctx": context}

    def _failure(self, error: Exception, seconds: float) -> Json:
        sides = ["test", "train"] if self.search.return_train_score else ["test"]
        scores = {f"{side}_scores": np.nan for side in sides}
        text = f"{type(error).__name__}: {error}\n"
        return {"fit_error": text, **scores, "fit_time": seconds, "score_time": 0.0}
