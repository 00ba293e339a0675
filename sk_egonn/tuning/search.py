"""Any of our optimisers as a scikit-learn search.

`BaseSearchCV.fit` drops a batch in which every fit failed, warns and rebuilds its results after
each batch, and cannot resume. So we keep its scorers, routing, results and delegation, and drive
our own loop. Only this module and `results.py` use its private methods.
"""

import copy
import math
import time
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext, suppress
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from .._signals import stoppable
from .._sklearn import (
    BaseSearchCV,
    Interval,
    StrOptions,
    clone_keeping,
    fit_context,
    num_samples,
)
from .._types import Json, Seed, draw_seed
from .._watchdog import watchdog
from ..experience import Experience
from ..optimizers.base import BaseOptimizer
from ..optimizers.evaluation import Result
from ..optimizers.limits import UNLIMITED, Limits, deadline_in
from ..optimizers.loop import BUDGETS, Listener, Loop
from ..optimizers.outages import LONGEST_STREAK
from ..space.labels import describe
from ..space.space import Space
from ..study.trial import Trial
from ..surrogates.sources import listed
from . import fingerprint, results, spaces, start
from .fitting import Fit, Fitter, open_workers
from .folds import Folds, batch_size
from .goals import Goals
from .parts import Part, without_rounds
from .progress import progress_bar
from .resources import SAMPLES, Resource
from .rounds import find_rounds
from .sources import experience_for, sources_of

OUTAGE = (
    "The search stopped early: candidates keep failing, even one that worked before. They are left "
    "out of cv_results_. Once the cause is mended, warm_start=True goes on with them."
)


class OptimizerSearchCV(BaseSearchCV):
    """A subclass stores these parameters, and says which optimiser to use."""

    search_spaces: Any
    param_distributions: Any
    n_iter: int | None
    n_points: int | None
    initial_points: Any
    related: Any
    use_experience: bool
    prune: bool
    resource: str | None
    max_seconds: float | None
    timeout: float | None
    patience: int | None
    warm_start: bool
    progress: bool | None
    random_state: Seed
    _folds: list[Any]
    _usual_n_iter: int
    _reason: str | None  # why the last fit ended

    _parameter_constraints = {
        **BaseSearchCV._parameter_constraints,
        "search_spaces": [Mapping, list, None],
        "param_distributions": [Mapping, list, None],
        "n_iter": [Interval(Integral, 1, None, closed="left"), None],
        "n_points": [Interval(Integral, 1, None, closed="left"), None],
        "initial_points": [Mapping, list, None],
        "use_experience": ["boolean"],
        "prune": ["boolean"],
        "resource": [str, None],
        "min_resources": [
            Interval(Integral, 1, None, closed="left"),
            StrOptions({"smallest", "exhaust"}),
        ],
        "max_resources": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "max_seconds": [Interval(Real, 0, None, closed="left"), None],
        "timeout": [Interval(Real, 0, None, closed="neither"), None],
        "patience": [Interval(Integral, 1, None, closed="left"), None],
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
        widened.refit = self.refit if goals.objectives else goals.refit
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
        deadline = deadline_in(self.max_seconds)
        scorers, _ = self._get_scorers()
        X, y = indexable(X, y)
        routed = self._get_routed_params_for_fit(params)
        self._begin(X, y, params, routed.splitter.split)
        self._enqueue_first_points(X, y)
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
        searching = task.subcontext(
            task_name="search", max_subtasks=None, sequential_subtasks=False
        )
        has_workers = self.timeout or joblib.effective_n_jobs(self.n_jobs) > 1
        with watchdog() if has_workers else nullcontext():
            try:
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

    @property
    def _has_only_a_time_limit(self) -> bool:
        return self.n_iter is None and self.max_seconds is not None and self.max_seconds < math.inf

    @property
    def _is_cost_aware(self) -> bool:
        return self.prune or self._has_only_a_time_limit

    def _begin(self, X: Any, y: Any, params: Json, split_params: Any) -> None:
        """Freeze the folds, and start afresh or check that the last search can go on."""
        resuming = self.warm_start and hasattr(self, "_fingerprints")
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        folds = list(splitter.split(X, y, **split_params))
        if resuming and isinstance(self.cv, Iterator) and not folds:
            folds = self._folds
        if not folds:
            raise ValueError("No fits were performed: cv gave no splits. Was it a used generator?")
        self._goals = goals = Goals(self)
        if self.prune and len(goals.objectives) > 1:
            raise ValueError("prune compares candidates by one objective; drop it, or the others.")
        experience = None if resuming else experience_for(self, goals, X, y)
        space = self._own_or_built_in_space(experience)
        plan = spaces.plan(space, self.param_distributions, self.n_iter)
        usual = UNLIMITED if self._has_only_a_time_limit and len(plan) == 1 else self._usual_n_iter
        self._budgets = [budget or self.n_iter or usual for _, budget in plan]
        resource = (
            None
            if self.resource is None
            else Resource.of(self, num_samples(X), y, draw_seed(self.random_state))
        )
        parts = [
            [resource.added_to(space) if resource else space for space in part] for part, _ in plan
        ]
        current = {
            "data": (fingerprint.of_data({"X": X, "y": y}), fingerprint.of_fit_params(params)),
            "folds": fingerprint.of_folds(self.cv, folds),
            "scoring": (
                fingerprint.of_scoring(self.scoring),
                self.refit if isinstance(self.refit, str) and not goals.objectives else None,
                self.return_train_score,
            ),
            "objectives": goals.direction,
            "constraints": [(c.name, c.bounds) for c in goals.constraints],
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
            self._parts = [self._part(sub_spaces, experience, params) for sub_spaces in parts]
            self.search_spaces_: Any = self.param_distributions if space is None else space
            self._fingerprints = current
            self._folds = folds
            self._test_ratio = float(np.mean([len(test) / len(train) for train, test in folds]))
            self._moved: list[str] | None = None
            self.n_splits_ = len(folds)
            self._resource = resource
        elif changed := [name for name in current if current[name] != self._fingerprints[name]]:
            raise ValueError(
                f"warm_start cannot continue: the {' and '.join(changed)} changed since the last "
                "fit. Restore that, or set warm_start=False to start again."
            )

    def _own_or_built_in_space(self, experience: Experience | None) -> Any:
        """A warm start keeps the built-in space that it has: a random step may have shaped it."""
        if self.search_spaces is not None or self.param_distributions is not None:
            return self.search_spaces
        if experience is None:
            return self.search_spaces_
        return {name: x for name, x in experience.space.items() if name != self.resource}

    def _optimizer(self, space: Any, related: Any = None) -> BaseOptimizer:
        goals = self._goals
        shared = {
            "direction": goals.direction,
            "constraints": goals.constraints,
            "related": related,
        }
        return self._new_optimizer(space, random_state=self.random_state, **shared)

    def _part(
        self, sub_spaces: spaces.SubSpaces, experience: Experience | None, fit_params: Json
    ) -> Part:
        start.check_names(self.estimator, Space(sub_spaces), (spaces.NOTHING,))
        # Where rounds trade against a time or a constraint, the optimiser must weigh them.
        rounds = [
            find_rounds(self.estimator, space, fit_params)
            if self._goals.follows_one_score
            else None
            for space in sub_spaces
        ]
        searched = without_rounds(sub_spaces, rounds)
        is_one_candidate = any(rounds) and all(spaces.NOTHING in space for space in searched)
        related = [] if is_one_candidate else sources_of(self, self._goals, experience, rounds)
        optimizer = self._optimizer(searched, related or None)
        return Part(optimizer, sub_spaces, rounds)

    def _enqueue_first_points(self, X: Any, y: Any) -> None:
        """The estimator's own settings, or those of the `initial_points` that are new."""
        given = self.initial_points
        for part in self._parts:
            if given is None and not part.optimizer.study_.trials and not part.enqueued:
                with suppress(ValueError):  # they break a cheap constraint
                    if own := start.own_settings(self.estimator, Space(part.sub_spaces), X, y):
                        part.enqueue(own)
                        if part is self._parts[0]:
                            self._moved = start.moved(self.estimator, own, X, y)
            for point in [given] if isinstance(given, Mapping) else given or []:
                try:
                    part.enqueue(point)
                except ValueError:
                    if len(self._parts) == 1:  # else it is for another pair's space
                        raise

    def _search(self, task: Any, arguments: Json, deadline: float, callback: Any) -> None:
        done = [len(part.finished()) for part in self._parts]
        if np.any(np.greater(done, self._budgets)):
            raise ValueError(f"With warm_start, n_iter must be at least the {max(done)} done.")
        task.call_on_fit_task_begin(estimator=self)
        self._reason = None
        with (
            stoppable(),
            open_workers(self) as workers,
            progress_bar(self._parts, self._budgets, self.progress) as show,
        ):
            fitter = Fitter(self, workers, task, arguments, self._check_refit_for_multimetric)

            def after_each(part: Part, trial: Trial, _: Result) -> object:
                part.share_scores(self._goals, [trial.number], self._test_ratio)
                show()
                return callback and callback(self._joined([part]).optimizer)

            for part, budget in zip(self._parts, self._budgets, strict=True):
                reason = self._drive(part, fitter, budget, deadline, partial(after_each, part))
                if reason not in (*BUDGETS, "patience"):
                    break
        self._reason = None if reason == "exhausted" and len(self._parts) > 1 else reason
        if reason == "outage":
            warnings.warn(OUTAGE, stacklevel=4)
        elif done == self._budgets and any(part.has_untried_points for part in self._parts):
            warnings.warn("Some initial_points are still untried; raise n_iter.", stacklevel=4)
        task.call_on_fit_task_end(estimator=self)

    def _drive(
        self, part: Part, fitter: Fitter, budget: int, deadline: float, listener: Listener
    ) -> str:
        """Returns why the part's search ended."""
        run, count = part.optimizer.run_, self.n_splits_
        errors = partial(run.fold_scores.errors, run.study.problem.objectives)
        limits = Limits(budget, None, deadline, None, LONGEST_STREAK, self.patience, errors)
        at_once = 1 if self.prune or self.timeout else max(count - any(part.rounds), 1)
        size = self.n_points or batch_size(joblib.effective_n_jobs(self.n_jobs), at_once)
        others = (other.optimizer.study_ for other in self._parts if other is not part)
        may_raise = not any(study.observations().ok.any() for study in others)
        folds = Folds(fitter, self._fits, self._goals, part, count, self.prune, size, may_raise)
        reason = Loop(run, folds, limits).drive(listener)
        if reason == "exhausted" and part.enqueue_other_rounds():
            reason = Loop(run, folds, limits).drive(listener)
        return reason

    def _params(self, point: Json) -> Json:
        ours = (spaces.NOTHING, SAMPLES) if self.resource == SAMPLES else (spaces.NOTHING,)
        return {name: value for name, value in point.items() if name not in ours}

    def _fits(self, point: Json, numbers: range) -> list[Fit]:
        params, resource = self._params(point), self._resource
        return [
            Fit(params, k, resource.fold(point, self._folds[k]) if resource else self._folds[k])
            for k in numbers
        ]

    def _joined(self, parts: list[Part], with_rounds: bool = True) -> Part:
        """One optimiser with these parts' candidates. Users see the rounds that were chosen."""
        if len(parts) == 1 and not (with_rounds and any(parts[0].rounds)):
            return parts[0]
        space = [x for part in parts for x in (part.sub_spaces if with_rounds else part.searched)]
        whole = Part.joined(parts, self._optimizer(space), space, with_rounds)
        whole.share_scores(self._goals, whole.finished(), self._test_ratio)
        return whole

    def _report(self) -> None:
        whole = self._joined(self._parts)
        self.optimizer_, numbers = whole.optimizer, whole.finished()
        whole.share_scores(self._goals, numbers, self._test_ratio)
        seen = self.optimizer_.study_.observations()
        seen = seen.take(np.isin(seen.numbers, numbers))
        done = [whole.candidates[number] for number in numbers]
        params = [self._params(candidate.params) for candidate in done]
        self.cv_results_, self.multimetric_ = results.tabulate(self, done, params, seen)
        self._front = seen.front()
        results.choose_best(self, self._goals, seen)

    def summary(self) -> str:
        """A short text on the winner.

        It gives its score on new data, its gain over the untuned estimator, the candidates tied
        with it, what matters, and whether more search is likely to pay.
        """
        from .summary import summarize

        check_is_fitted(self, "cv_results_")
        whole = self._joined(self._parts, with_rounds=False)
        n_tested = len(np.unique(np.concatenate([test for _, test in self._folds])))
        return summarize(self, whole, self._goals, n_tested, self._moved, self._reason)

    @property
    def pareto_(self) -> pd.DataFrame:
        """The rows of ``cv_results_`` that are feasible, and that no feasible row dominates."""
        return pd.DataFrame(self.cv_results_).iloc[self._front]

    @property
    def related_weights_(self) -> Any:
        """One for each of `related`; with (space, n_iter) pairs, in the first's search."""
        return self._parts[0].optimizer.related_weights_[: len(listed(self.related))]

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
