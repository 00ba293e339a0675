"""Any of our optimisers as a scikit-learn search.

`BaseSearchCV.fit` drops a batch in which every fit failed, warns and rebuilds its results after
each batch, and cannot resume. So we keep its scorers, routing, results and delegation, and run the
loop ourselves. Only this module and `results.py` use its private methods.
"""

import copy
import math
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from .._signals import stoppable
from .._sklearn import (
    BaseSearchCV,
    Interval,
    StrOptions,
    clone_keeping,
    fit_and_score,
    fit_context,
    num_samples,
)
from .._types import Json, Seed, draw_seed
from ..optimizers.base import BaseOptimizer
from ..optimizers.limits import Limits
from ..space.labels import describe
from ..space.space import Space
from ..study.trial import State
from . import fingerprint, results, spaces
from .goals import Goals
from .racing import Candidate, Race, batch_size
from .resources import SAMPLES, Resource


class OptimizerSearchCV(BaseSearchCV):
    """A subclass stores these parameters, and says which optimiser to use."""

    search_spaces: Any
    param_distributions: Any
    n_iter: int | None
    n_points: int | None
    initial_points: Any
    related: Any
    prune: bool
    resource: str | None
    max_seconds: float | None
    warm_start: bool
    progress: bool | None
    random_state: Seed
    _folds: list[Any]
    _usual_n_iter: int

    _parameter_constraints = {
        **BaseSearchCV._parameter_constraints,
        "search_spaces": [Mapping, list, None],
        "param_distributions": [Mapping, list, None],
        "n_iter": [Interval(Integral, 1, None, closed="left"), None],
        "n_points": [Interval(Integral, 1, None, closed="left"), None],
        "initial_points": [Mapping, list, None],
        "prune": ["boolean"],
        "resource": [str, None],
        "min_resources": [
            Interval(Integral, 1, None, closed="left"),
            StrOptions({"smallest", "exhaust"}),
        ],
        "max_resources": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "max_seconds": [Interval(Real, 0, None, closed="left"), None],
        "objectives": [Mapping, list, tuple, str, None],
        "warm_start": ["boolean"],
        "progress": ["boolean", None],
        "random_state": ["random_state", np.random.Generator],
    }

    @abstractmethod
    def _new_optimizer(self, space: Any, **shared: Any) -> BaseOptimizer:
        """With the parameters that all optimisers have."""

    def __sklearn_clone__(self) -> Self:
        return clone_keeping(self, "related")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = get_tags(self.estimator).target_tags.multi_output
        return tags

    def _get_scorers(self) -> Any:
        goals, widened = Goals(self), copy.copy(self)
        widened.scoring = goals.scoring
        return BaseSearchCV._get_scorers(widened)

    def _check_refit_for_multimetric(self, scores: Any) -> None:
        if not (goals := Goals(self)).objectives:
            widened = copy.copy(self)
            widened.refit = goals.refit
            BaseSearchCV._check_refit_for_multimetric(widened, scores)

    def score(self, X: Any, y: Any = None, **params: Any) -> Any:
        """The best estimator's score: of several, the one that ``refit`` names, else the first."""
        scorers, scored = getattr(self, "scorer_", None), copy.copy(self)
        if isinstance(scorers, dict) and self.refit and Goals(self).named:
            refit = Goals(self).refit
            scored.refit = refit if refit in scorers else next(iter(scorers))
        return BaseSearchCV.score(scored, X, y, **params)

    @fit_context(prefer_skip_nested_validation=False)
    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        callback: Callable[[Any], object] | None = None,
        **params: Any,
    ) -> Self:
        """Search, then refit the best candidate. `params` go where `RandomizedSearchCV`'s do.

        `callback` is called with the optimiser after each candidate; True stops the search. After
        Ctrl-C, ``cv_results_`` and the best so far can be read.
        """
        deadline = time.monotonic() + (math.inf if self.max_seconds is None else self.max_seconds)
        scorers, _ = self._get_scorers()
        X, y = indexable(X, y)
        routed = self._get_routed_params_for_fit(params)
        self._begin(X, y, params, routed.splitter.split)
        self.scorer_ = getattr(scorers, "_scorers", scorers)
        task = self._init_callback_context(max_subtasks=1 + bool(self.refit))
        task.call_on_fit_task_begin(estimator=self, X=X, y=y)
        arguments = {
            "X": X,
            "y": y,
            "scorer": scorers,
            "fit_params": routed.estimator.fit,
            "score_params": routed.scorer.score,
        }
        try:
            searching = task.subcontext(
                task_name="search", max_subtasks=None, sequential_subtasks=False
            )
            self._search(searching, arguments, deadline, callback)
        except (KeyboardInterrupt, SystemExit):
            with suppress(ValueError):  # nothing has succeeded yet
                self._report()
            raise
        self._report()
        if self.refit:
            self._refit(task.subcontext(task_name="refit-with-best-params"), X, y, routed)
        task.call_on_fit_task_end(estimator=self, X=X, y=y)
        return self

    def _begin(self, X: Any, y: Any, params: Json, split_params: Any) -> None:
        """Freeze the folds, and start afresh or check that the last search can go on."""
        resuming = self.warm_start and hasattr(self, "_marks")
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        folds = list(splitter.split(X, y, **split_params))
        if resuming and isinstance(self.cv, Iterator) and not folds:
            folds = self._folds
        if not folds:
            raise ValueError("No fits were performed: cv gave no splits. Was it a used generator?")
        self._goals = goals = Goals(self)
        if self.prune and len(goals.objectives) > 1:
            raise ValueError("prune compares candidates by one objective; drop it, or the others.")
        plan = spaces.plan(self.search_spaces, self.param_distributions, self.n_iter)
        self._budgets = [budget or self.n_iter or self._usual_n_iter for _, budget in plan]
        resource = (
            None
            if self.resource is None
            else Resource.of(self, num_samples(X), y, draw_seed(self.random_state))
        )
        parts = [
            [resource.added_to(space) if resource else space for space in part] for part, _ in plan
        ]
        marks = {
            "data": (fingerprint.of_data({"X": X, "y": y}), fingerprint.of_fit_params(params)),
            "folds": fingerprint.of_folds(self.cv, folds),
            "scoring": (
                fingerprint.of_scoring(self.scoring),
                self.refit if isinstance(self.refit, str) and not goals.objectives else None,
                self.return_train_score,
            ),
            "objectives": (goals.direction, [(c.name, c.bounds) for c in goals.constraints]),
            "estimator": describe(clone(self.estimator)),
            "space": [Space(part).description() for part in parts],
        }
        if not resuming:
            for name in (
                "cv_results_",
                "best_index_",
                "best_params_",
                "best_score_",
                "best_estimator_",
            ):
                self.__dict__.pop(name, None)
            self._optimizers = [self._started(part) for part in parts]
            self._marks = marks
            self._folds = folds
            self.n_splits_ = len(folds)
            self._resource = resource
            self._candidates: list[list[Candidate]] = [[] for _ in parts]
        elif changed := [name for name in marks if marks[name] != self._marks[name]]:
            raise ValueError(
                f"warm_start cannot continue: the {' and '.join(changed)} changed since the last "
                "fit. Restore that, or set warm_start=False to start again."
            )

    def _optimizer(self, space: Any, related: Any = None) -> BaseOptimizer:
        goals = self._goals
        shared = {
            "direction": goals.direction,
            "constraints": goals.constraints,
            "related": related,
        }
        return self._new_optimizer(space, random_state=self.random_state, **shared)

    def _started(self, part: spaces.SubSpaces) -> BaseOptimizer:
        """An optimiser with the first points enqueued."""
        runs = self.related if isinstance(self.related, list | tuple | None) else [self.related]
        optimizer = self._optimizer(
            part, runs and [results.as_related(run, self._goals) for run in runs]
        )
        space, given = optimizer.study_.problem.space, self.initial_points
        if given is None:
            with suppress(ValueError):  # they break a cheap constraint
                if own := spaces.own_settings(self.estimator, space):
                    optimizer.enqueue(own)
        points: list[Any] = [given] if isinstance(given, Mapping) else given or []
        for point in {describe(point): point for point in points}.values():
            try:
                optimizer.enqueue(point)
            except ValueError:
                if len(self._budgets) == 1:  # else it is for another pair's space
                    raise
        return optimizer

    def _search(self, task: Any, arguments: Json, deadline: float, callback: Any) -> None:
        done = [len(candidates) for candidates in self._candidates]
        if np.any(np.greater(done, self._budgets)):
            raise ValueError(f"With warm_start, n_iter must be at least the {max(done)} done.")
        task.call_on_fit_task_begin(estimator=self)
        hidden = None if self.progress is None else not self.progress
        size = self.n_points or batch_size(
            joblib.effective_n_jobs(self.n_jobs), 1 if self.prune else self.n_splits_
        )

        def after_each(optimizer: BaseOptimizer) -> bool:
            bar.update()
            return isinstance(answer := callback and callback(optimizer), bool | np.bool_) and bool(
                answer
            )

        with (
            stoppable(),
            Parallel(n_jobs=self.n_jobs, pre_dispatch=self.pre_dispatch) as parallel,
            tqdm(total=sum(self._budgets), initial=sum(done), disable=hidden, leave=None) as bar,
        ):
            for part, optimizer in enumerate(self._optimizers):
                evaluate = partial(
                    self._evaluate, parallel, task, arguments, sum(self._budgets[:part])
                )
                race = Race(
                    optimizer,
                    self._candidates[part],
                    self._goals,
                    self.n_splits_,
                    self.prune,
                    evaluate,
                )
                if race.run(Limits(self._budgets[part], deadline=deadline), size, after_each):
                    break
        task.call_on_fit_task_end(estimator=self)

    def _params(self, candidate: Candidate) -> Json:
        ours = (spaces.NOTHING, SAMPLES) if self.resource == SAMPLES else (spaces.NOTHING,)
        return {name: value for name, value in candidate.point.items() if name not in ours}

    def _evaluate(
        self,
        parallel: Parallel,
        task: Any,
        arguments: Json,
        offset: int,
        tasks: Sequence[tuple[Candidate, int]],
    ) -> list[Json]:
        """Failures score NaN here, so that `error_score` never reaches the optimiser."""
        count, resource = self.n_splits_, self._resource
        if self.verbose:
            print(f"Fitting {len(tasks)} folds of {len({c.number for c, _ in tasks})} candidates")
        records = parallel(
            delayed(fit_and_score)(
                clone(self.estimator),
                train=train,
                test=test,
                parameters=self._params(candidate),
                return_train_score=self.return_train_score,
                return_times=True,
                error_score="raise" if self.error_score == "raise" else np.nan,
                verbose=self.verbose,
                split_progress=(k, count),
                caller=self,
                callback_ctx=task.subcontext(
                    task_name="candidate-split-evaluation",
                    task_id=(offset + candidate.number) * count + k,
                ),
                **arguments,
            )
            for candidate, k in tasks
            for train, test in [
                resource.fold(candidate.point, self._folds[k]) if resource else self._folds[k]
            ]
        )
        for scores in (record["test_scores"] for record in records):
            if isinstance(scores, dict):
                self._check_refit_for_multimetric(scores)
        return records

    def _report(self) -> None:
        done = [c for part in self._candidates for c in part if c.state != State.PENDING]
        self.optimizer_ = self._optimizers[0]
        if len(self._optimizers) > 1:
            history = pd.concat(
                [optimizer.history_ for optimizer in self._optimizers], ignore_index=True
            )
            history = history[history["status"] != State.PENDING]
            self.optimizer_ = self._optimizer(
                [space for o in self._optimizers for space in o.space]
            )
            self.optimizer_.fit(history, history[self.optimizer_.study_.problem.objectives])
        seen = self.optimizer_.study_.observations()
        seen = seen.take(~seen.pending)
        self.cv_results_, self.multimetric_ = results.tabulate(
            self, done, list(map(self._params, done)), seen
        )
        self._front = seen.front()
        results.choose_best(self, self._goals, seen)

    @property
    def pareto_(self) -> pd.DataFrame:
        """The rows of ``cv_results_`` that are feasible, and that no feasible row dominates."""
        return pd.DataFrame(self.cv_results_).iloc[self._front]

    @property
    def related_weights_(self) -> Any:
        """The optimiser's; with (space, n_iter) pairs, the first's."""
        return self._optimizers[0].related_weights_

    def _refit(self, task: Any, X: Any, y: Any, routed: Any) -> None:
        model = clone(self.estimator).set_params(**clone(self.best_params_, safe=False))
        with stoppable(), task.propagate_callback_context(model):
            task.call_on_fit_task_begin(estimator=self, X=X, y=y)
            began = time.perf_counter()
            model.fit(*([X] if y is None else [X, y]), **routed.estimator.fit)
        self.best_estimator_, self.refit_time_ = model, time.perf_counter() - began
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_
        task.call_on_fit_task_end(estimator=self, X=X, y=y)
