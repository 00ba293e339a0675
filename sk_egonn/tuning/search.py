"""Any of our optimisers as a scikit-learn search. Only this module uses its private parts.

`BaseSearchCV.fit` drops a batch in which every fit failed, warns and rebuilds its results after
each batch, and cannot resume. So we keep its scorers, routing, results and delegation, and run the
loop ourselves.
"""

import itertools
import re
import time
import warnings
from abc import abstractmethod
from collections.abc import Iterator
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import _fit_context, clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.model_selection._search import BaseSearchCV
from sklearn.model_selection._validation import (
    _fit_and_score,
    _insert_error_scores,
    _warn_or_raise_about_fit_failures,
)
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from .._signals import stoppable
from .._sklearn import Interval
from .._types import Seed
from ..optimizers.base import BaseOptimizer
from ..space.domain import SpaceExhausted
from ..space.labels import describe
from ..space.space import Space
from . import fingerprint

Fold = dict[str, Any]  # scikit-learn's record of one candidate on one split


class OptimizerSearchCV(BaseSearchCV):
    """A subclass stores these parameters, and says which optimiser to use."""

    search_spaces: Any
    n_iter: int
    n_points: int
    warm_start: bool
    progress: bool | None
    random_state: Seed
    _folds: list[Any]

    _parameter_constraints = {
        **BaseSearchCV._parameter_constraints,
        "search_spaces": [dict, list],
        "n_iter": [Interval(Integral, 1, None, closed="left")],
        "n_points": [Interval(Integral, 1, None, closed="left")],
        "warm_start": ["boolean"],
        "progress": ["boolean", None],
        "random_state": ["random_state", np.random.Generator],
    }

    @abstractmethod
    def _new_optimizer(self, space: Any) -> BaseOptimizer:
        """One that maximises."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = get_tags(self.estimator).target_tags.multi_output
        return tags

    @_fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search, then refit the best candidate. `params` go where `RandomizedSearchCV`'s do."""
        scorers, _ = self._get_scorers()
        X, y = indexable(X, y)
        routed = self._get_routed_params_for_fit(params)
        self._begin(X, y, params, routed.splitter.split)
        task = self._init_callback_context(max_subtasks=1 + bool(self.refit))
        task.call_on_fit_task_begin(estimator=self, X=X, y=y)
        self._search(
            task.subcontext(task_name="search", max_subtasks=None, sequential_subtasks=False),
            X=X,
            y=y,
            scorer=scorers,
            fit_params=routed.estimator.fit,
            score_params=routed.scorer.score,
        )
        self.scorer_ = getattr(scorers, "_scorers", scorers)
        self._report()
        if self.refit:
            self._refit(task.subcontext(task_name="refit-with-best-params"), X, y, routed)
        task.call_on_fit_task_end(estimator=self, X=X, y=y)
        return self

    def _plan(self) -> list[tuple[Any, int]]:
        """Spaces with their budgets: one in all, unless some come as (space, n_iter) pairs."""
        spaces = (
            self.search_spaces if isinstance(self.search_spaces, list) else [self.search_spaces]
        )
        pairs = [entry if isinstance(entry, tuple) else (entry, self.n_iter) for entry in spaces]
        if not all(
            len(p) == 2 and isinstance(p[0], dict) and isinstance(p[1], Integral) for p in pairs
        ):
            raise ValueError(
                "search_spaces must be a dict of dimensions by parameter name, or a list of such "
                f"dicts or of (dict, n_iter) pairs; got {self.search_spaces!r}."
            )
        return pairs if any(isinstance(s, tuple) for s in spaces) else [(spaces, self.n_iter)]

    def _begin(self, X: Any, y: Any, params: dict[str, Any], split_params: Any) -> None:
        """Freeze the folds, and start afresh or check that the last search can go on."""
        resuming = self.warm_start and hasattr(self, "_marks")
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        folds = list(splitter.split(X, y, **split_params))
        if resuming and isinstance(self.cv, Iterator) and not folds:
            folds = self._folds
        if not folds:
            raise ValueError("cv gave no splits. If it is a generator, it has been used up.")
        spaces = [space for space, _ in self._plan()]
        marks = {
            "data": (fingerprint.of_data({"X": X, "y": y}), fingerprint.of_fit_params(params)),
            "folds": fingerprint.of_folds(self.cv, folds),
            "scoring": (
                fingerprint.of_scoring(self.scoring),
                self.refit if isinstance(self.refit, str) else None,
                self.return_train_score,
            ),
            "estimator": describe(clone(self.estimator)),
            "space": [Space(space).description() for space in spaces],
        }
        if not resuming:
            self._marks, self._folds, self.n_splits_ = marks, folds, len(folds)
            self._optimizers = [self._new_optimizer(space) for space in spaces]
            self._trials: list[tuple[int, dict[str, Any], list[Fold]]] = []
        elif changed := [name for name in marks if marks[name] != self._marks[name]]:
            raise ValueError(
                f"warm_start cannot continue: the {' and '.join(changed)} changed since the last "
                "fit. Restore that, or set warm_start=False to start again."
            )

    def _search(self, task: Any, **arguments: Any) -> None:
        budgets = [budget for _, budget in self._plan()]
        done = np.bincount([part for part, *_ in self._trials], minlength=len(budgets))
        if np.any(done > budgets):
            raise ValueError(f"With warm_start, n_iter must be at least the {done.max()} done.")
        task.call_on_fit_task_begin(estimator=self)
        hidden = None if self.progress is None else not self.progress
        with (
            stoppable(),
            Parallel(n_jobs=self.n_jobs, pre_dispatch=self.pre_dispatch) as parallel,
            tqdm(total=sum(budgets), initial=done.sum(), disable=hidden, leave=None) as bar,
        ):
            for part, optimizer in enumerate(self._optimizers):
                for batch in _batches(optimizer, budgets[part] - done[part], self.n_points):
                    records = self._evaluate(batch, parallel, task, arguments)
                    for candidate, folds in zip(batch, records, strict=True):
                        optimizer.tell(candidate, self._mean_score(folds))
                        self._trials.append((part, candidate, folds))
                    bar.update(len(batch))
        task.call_on_fit_task_end(estimator=self)
        self.optimizer_ = self._optimizers[0]
        if len(self._optimizers) > 1:
            self.optimizer_ = self._new_optimizer([space for space, _ in self._plan()])
            for _, candidate, folds in self._trials:
                self.optimizer_.tell(candidate, self._mean_score(folds))

    def _evaluate(
        self, batch: list[Any], parallel: Parallel, task: Any, arguments: dict[str, Any]
    ) -> list[list[Fold]]:
        """Failures score NaN here, so that `error_score` never reaches the optimiser."""
        count = self.n_splits_
        if self.verbose:
            print(f"Fitting {count} folds for each of {len(batch)} candidates")
        jobs = enumerate(itertools.product(batch, self._folds), len(self._trials) * count)
        records = parallel(
            delayed(_fit_and_score)(
                clone(self.estimator),
                train=train,
                test=test,
                parameters=candidate,
                return_train_score=self.return_train_score,
                return_times=True,
                error_score="raise" if self.error_score == "raise" else np.nan,
                verbose=self.verbose,
                split_progress=(number % count, count),
                caller=self,
                callback_ctx=task.subcontext(
                    task_name="candidate-split-evaluation", task_id=number
                ),
                **arguments,
            )
            for number, (candidate, (train, test)) in jobs
        )
        return [records[start : start + count] for start in range(0, len(records), count)]

    def _mean_score(self, folds: list[Fold]) -> float:
        """Of several metrics, the search follows the one that `refit` names, else the first."""
        scores = [fold["test_scores"] for fold in folds]
        for i, score in enumerate(scores):
            if isinstance(score, dict):
                self._check_refit_for_multimetric(score)
                scores[i] = score[self.refit if isinstance(self.refit, str) else next(iter(score))]
        return float(np.mean(scores))

    def _report(self) -> None:
        records = [dict(fold) for *_, folds in self._trials for fold in folds]
        _warn_or_raise_about_fit_failures(records, self.error_score)
        _insert_error_scores(records, np.nan)
        self.multimetric_ = isinstance(records[0]["test_scores"], dict)
        crashed = np.reshape([r["fit_error"] is not None for r in records], (-1, self.n_splits_))
        with warnings.catch_warnings():
            if crashed.any():  # just warned of
                warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
            results = self._format_results(
                [trial[1] for trial in self._trials], self.n_splits_, records
            )
        if self.error_score != "raise":
            _fill_failures(results, self.error_score, crashed.any(axis=1))
        self.cv_results_ = results
        if self.refit or not self.multimetric_:
            metric = self.refit if self.multimetric_ else "score"
            self.best_index_ = self._select_best_index(self.refit, metric, results)
            self.best_params_ = results["params"][self.best_index_]
            if not callable(self.refit):
                self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]

    def _refit(self, task: Any, X: Any, y: Any, routed: Any) -> None:
        model = clone(self.estimator).set_params(**clone(self.best_params_, safe=False))
        with task.propagate_callback_context(model):
            task.call_on_fit_task_begin(estimator=self, X=X, y=y)
            began = time.perf_counter()
            model.fit(*([X] if y is None else [X, y]), **routed.estimator.fit)
        self.best_estimator_, self.refit_time_ = model, time.perf_counter() - began
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_
        task.call_on_fit_task_end(estimator=self, X=X, y=y)


def _batches(optimizer: BaseOptimizer, count: int, size: int) -> Iterator[list[Any]]:
    """`count` candidates, or all that are left; first those that an interrupted fit left."""
    batch = [optimizer.study_.point(number) for number in sorted(optimizer.study_.pending)]
    while count > 0:
        try:
            batch = batch[:count] or optimizer.ask(min(size, count))
        except SpaceExhausted:
            return
        yield batch
        count, batch = count - len(batch), []


def _fill_failures(results: dict[str, Any], error_score: float, crashed: Any) -> None:
    """Show `error_score` for the NaNs, and keep their candidates last in rank."""
    for name in [key.removeprefix("mean_") for key in results if key.startswith("mean_t")]:
        splits = [
            results[key] for key in results if re.fullmatch(rf"split\d+_{re.escape(name)}", key)
        ]
        if name.startswith("test_"):
            scores = np.nan_to_num(results[f"mean_{name}"], nan=-np.finfo(float).max)
            ranks = rankdata(np.where(crashed, np.inf, -scores), method="min")
            results[f"rank_{name}"] = ranks.astype(np.int32)
        for split in splits:
            split[np.isnan(split)] = error_score
        with np.errstate(invalid="ignore"):  # an infinite error_score has no deviation
            results[f"mean_{name}"] = np.mean(splits, axis=0)
            results[f"std_{name}"] = np.std(splits, axis=0)
