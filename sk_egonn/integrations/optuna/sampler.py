"""What Optuna calls. A `Mirror` of the study makes the proposals."""

import threading
from collections.abc import Callable, Sequence

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.samplers._base import _process_constraints_after_trial
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState

from ..._types import draw_seed
from ...optimizers.asking import MAX_REDRAFTS
from ...space.domain import NoSuchPoint, SpaceExhausted
from .mirror import PROPOSAL, Layout, Mirror
from .parameters import Value

Distributions = dict[str, BaseDistribution]

# Proposals for one trial. Workers that keep in step could clash for ever, so then chance decides.
MAX_PROPOSALS = 2 * MAX_REDRAFTS


class EGOSampler(BaseSampler):
    """Proposes as `EGOOptimizer` does: ``optuna.create_study(sampler=EGOSampler())``.

    It learns from complete, pruned and failed trials, and keeps away from running ones, those of
    other processes too. With conditional parameters it proposes them all, and learns which matter.

    Parameters
    ----------
    seed : int, optional
    n_startup_trials : int, optional
        `EGOOptimizer`'s ``n_initial_points``.
    constraints_func : callable, optional
        From a finished trial to numbers that are feasible at 0 or below, as for Optuna's own
        samplers. Constraints set by ``trial.set_constraint`` need none.
    related : list, optional
        Earlier studies, or any other source that `EGOOptimizer` takes. They guide every trial but
        the first, which is random because the parameters are not yet known.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        n_startup_trials: int | None = None,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
        related: object = None,
    ) -> None:
        self.seed = seed
        self.n_startup_trials = n_startup_trials
        self.constraints_func = constraints_func
        self.related = related
        self._seed_in_use = draw_seed(seed)
        self._lock = threading.Lock()
        self._mirror: Mirror | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_lock": None, "_mirror": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=threading.Lock())
        if self.seed is None:
            self.reseed_rng()

    def reseed_rng(self) -> None:
        """The mirror stays, since Optuna calls this for each trial when it has several threads."""
        self._seed_in_use = draw_seed(None)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> Distributions:
        """Every parameter that any trial has had, as the latest had it."""
        space: Distributions = {}
        for other in _all_trials(study):
            space |= other.distributions
        return {name: space[name] for name in sorted(space) if not space[name].single()}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Distributions
    ) -> dict[str, Value]:
        if not search_space:
            return {}
        with self._lock:
            proposal = self._propose(study, trial, search_space)
        if proposal is None:
            proposal = {
                name: self.sample_independent(study, trial, name, distribution)
                for name, distribution in search_space.items()
            }
            _publish(study, trial, proposal)
        return proposal

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Value:
        """For a parameter that no trial has had yet.

        Each draw has a stream of its own, so that copies of a sampler do not repeat each other.
        """
        stream = np.random.default_rng([self._seed_in_use, trial.number, *param_name.encode()])
        sampler = RandomSampler(draw_seed(stream))
        return sampler.sample_independent(study, trial, param_name, param_distribution)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        if self.constraints_func is not None:
            _process_constraints_after_trial(self.constraints_func, study, trial, state)

    def _propose(
        self, study: Study, trial: FrozenTrial, space: Distributions
    ) -> dict[str, Value] | None:
        """A point that no other trial has; None if none is found.

        Each worker publishes its proposal, and then reads those that have appeared meanwhile.
        So of two that clash, at least one sees the other, and proposes again.
        """
        mirror = self._updated_mirror(study, trial, space)
        for attempt in range(MAX_PROPOSALS):
            try:
                proposal = mirror.propose(trial)
            except (SpaceExhausted, NoSuchPoint):  # Optuna goes on, with repeats
                break
            _publish(study, trial, proposal)
            rivals = mirror.follow(_other_trials(study, trial))
            if not mirror.is_crowded(trial, rivals, keeps_distance=attempt < MAX_REDRAFTS):
                return proposal
        return None

    def _updated_mirror(self, study: Study, trial: FrozenTrial, space: Distributions) -> Mirror:
        others = _other_trials(study, trial)
        layout = Layout.of(study, space, others)
        if self._mirror is None or not self._mirror.reflects(layout, others):
            self._mirror = Mirror(layout, self._seed_in_use, self.n_startup_trials, self.related)
        self._mirror.follow(others)
        return self._mirror


def _all_trials(study: Study) -> list[FrozenTrial]:
    """Under `HyperbandPruner` a sampler gets a subclass of `Study` that shows only one bracket."""
    return Study.get_trials(study, deepcopy=False)


def _other_trials(study: Study, trial: FrozenTrial) -> list[FrozenTrial]:
    return [other for other in _all_trials(study) if other.number != trial.number]


def _publish(study: Study, trial: FrozenTrial, proposal: dict[str, Value]) -> None:
    """Optuna's own samplers share their proposals through the same private names."""
    study._storage.set_trial_system_attr(trial._trial_id, PROPOSAL, proposal)
