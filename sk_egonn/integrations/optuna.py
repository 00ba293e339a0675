"""The default engine as an Optuna sampler."""

import math
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

try:
    from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
    from optuna.samplers import BaseSampler, RandomSampler
    from optuna.samplers._base import _process_constraints_after_trial
    from optuna.study import Study
    from optuna.trial import FrozenTrial, TrialState
except ImportError as error:
    raise ImportError(
        'EGOSampler needs the "optuna" extra: in the project, run pip install ".[optuna]".'
    ) from error

from .._types import draw_seed
from ..optimizers.ego import EGOOptimizer
from ..space.axes import Axis, Choice, Range
from ..space.constraints import Constraint
from ..space.domain import SpaceExhausted
from ..study import edits
from ..study.storage.base import Change
from ..study.trial import Report, State, Trial

Distributions = dict[str, BaseDistribution]


class EGOSampler(BaseSampler):
    """Proposes as `EGOOptimizer` does: ``optuna.create_study(sampler=EGOSampler())``.

    It learns from complete, pruned and failed trials, and keeps away from running ones. With
    conditional parameters it proposes them all, and learns which matter.

    Parameters
    ----------
    seed : int, optional
    n_startup_trials : int, optional
        `EGOOptimizer`'s ``n_initial_points``.
    constraints_func : callable, optional
        From a finished trial to numbers that are feasible at 0 or below, as for Optuna's own
        samplers. Constraints set by ``trial.set_constraint`` need none.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        n_startup_trials: int | None = None,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
    ) -> None:
        self.seed = draw_seed(seed)
        self.n_startup_trials = n_startup_trials
        self.constraints_func = constraints_func
        self._random, self._lock = RandomSampler(self.seed), threading.Lock()
        self._mirror: _Mirror | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None, "_mirror": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def reseed_rng(self) -> None:
        self._random.reseed_rng()

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> Distributions:
        """Every parameter that any trial has had, as the latest had it."""
        space: Distributions = {}
        for other in study.get_trials(deepcopy=False):
            space |= other.distributions
        return {name: space[name] for name in sorted(space) if not space[name].single()}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Distributions
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        with self._lock:
            trials = [
                other for other in study.get_trials(deepcopy=False) if other.number != trial.number
            ]
            limits = sorted({name for other in trials for name in other.constraints})
            key = study.study_name, search_space, limits
            if self._mirror is None or self._mirror.key != key or not self._mirror.is_of(trials):
                self._mirror = _Mirror(key, study, self.seed, self.n_startup_trials)
            for other in trials:
                self._mirror.follow(other)
            try:
                return self._mirror.propose(trial)
            except SpaceExhausted:  # Optuna goes on, with repeats
                return {
                    name: self._random.sample_independent(study, trial, name, d)
                    for name, d in search_space.items()
                }

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """For a parameter that no trial has had yet."""
        return self._random.sample_independent(study, trial, param_name, param_distribution)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        if self.constraints_func is not None:
            _process_constraints_after_trial(self.constraints_func, study, trial, state)


class _Mirror:
    """An optimiser that holds what a study does. Its parameters and outputs go by number."""

    def __init__(
        self,
        key: tuple[str, Distributions, list[str]],
        study: Study,
        seed: int,
        n_initial: int | None,
    ) -> None:
        self.key, (_, self.space, self.limits) = key, key
        self.optimizer = EGOOptimizer(
            {f"x{i}": _axis(f"x{i}", d) for i, d in enumerate(self.space.values())},
            direction={f"y{i}": way.name.lower() for i, way in enumerate(study.directions)},
            constraints=[Constraint(f"g{i}", high=0) for i in range(len(self.limits))],
            n_initial_points=n_initial,
            random_state=seed,
        )
        self.numbers: dict[int, int] = {}  # ours, by Optuna's
        self.settled: dict[int, object] = {}  # when each finished trial began

    def is_of(self, trials: list[FrozenTrial]) -> bool:
        """One sampler may serve another study of the same name."""
        begun = {trial.number: trial.datetime_start for trial in trials}
        return all(begun.get(number) == start for number, start in self.settled.items())

    def propose(self, trial: FrozenTrial) -> dict[str, Any]:
        """An enqueued trial's fixed parameters are held, and the others chosen to suit them."""
        given = self._numbers(trial.system_attrs.get("fixed_params", {}))
        space = self.optimizer.study_.problem.space
        held = {
            name: x
            for name, x in given.items()
            if space.axes[space.columns_named(name)[0]].holds(np.array([x]))[0]
        }
        point = self.optimizer.ask(fixed=held)
        self.numbers[trial.number] = len(self.optimizer.study_.trials) - 1
        return {
            name: _value(d, x)
            for (name, d), x in zip(self.space.items(), point.values(), strict=True)
        }

    def _numbers(self, params: dict[str, Any]) -> dict[str, float]:
        named = (
            (f"x{i}", name, d) for i, (name, d) in enumerate(self.space.items()) if name in params
        )
        return {ours: x for ours, name, d in named if not math.isnan(x := _number(d, params[name]))}

    def follow(self, theirs: FrozenTrial) -> None:
        """A parameter that the trial never asked for has the value proposed, else any."""
        if theirs.number in self.settled or not (theirs.params or theirs.state.is_finished()):
            return
        study = self.optimizer.study_
        space = study.problem.space
        number = self.numbers.setdefault(theirs.number, len(study.trials))
        if number < len(study.trials):
            trial = study.trials[number]
        else:
            anywhere = space.codes(np.random.default_rng(theirs.number).random((1, space.n_axes)))
            trial = Trial(number, space.to_plain(anywhere)[0], State.PENDING, "told", {})
        asked = {}
        for name, x in self._numbers(theirs.params).items():
            axis = space.axes[space.columns_named(name)[0]]
            asked[name] = axis.to_plain(np.array([float(x)]))[0]
        trial = trial._replace(params=trial.params | asked)
        if trial not in study.trials[number : number + 1]:
            study.apply(lambda study: Change([trial]))
        if theirs.state.is_finished():
            self._settle(theirs, trial)

    def _settle(self, theirs: FrozenTrial, trial: Trial) -> None:
        study, self.settled[theirs.number] = self.optimizer.study_, theirs.datetime_start
        curve = {step + 1: x for step, x in theirs.intermediate_values.items() if math.isfinite(x)}
        study.apply(
            lambda study: Change(reports=[Report(trial.number, *step) for step in curve.items()])
        )
        is_pruned = theirs.state == TrialState.PRUNED and bool(curve)
        values = (
            [curve[max(curve)]]
            if is_pruned
            else theirs.values
            if theirs.state == TrialState.COMPLETE
            else []
        )
        outputs = {f"y{i}": x for i, x in enumerate(values or []) if math.isfinite(x)}
        outputs |= {
            f"g{i}": theirs.constraints.get(name, math.nan) for i, name in enumerate(self.limits)
        }
        study.apply(partial(edits.settle, asked=trial, outputs=outputs, stopped=is_pruned))


def _axis(name: str, distribution: Any) -> Axis:
    """Steps and categories go by their positions."""
    if isinstance(distribution, CategoricalDistribution):
        return Choice(name, range(len(distribution.choices)))
    if _has_steps(distribution):
        return Range(
            name,
            0,
            round((distribution.high - distribution.low) / distribution.step),
            discrete=True,
        )
    return Range(
        name,
        distribution.low,
        distribution.high,
        distribution.log,
        isinstance(distribution, IntDistribution),
    )


def _has_steps(distribution: Any) -> bool:
    return distribution.step is not None and not distribution.log


def _number(distribution: Any, value: Any) -> float:
    try:
        number = distribution.to_internal_repr(value)
    except ValueError:
        return math.nan
    if isinstance(distribution, CategoricalDistribution) or not _has_steps(distribution):
        return number
    return round((number - distribution.low) / distribution.step, 6)


def _value(distribution: Any, number: float) -> Any:
    if not isinstance(distribution, CategoricalDistribution) and _has_steps(distribution):
        number = min(distribution.low + number * distribution.step, distribution.high)
    return distribution.to_external_repr(number)
