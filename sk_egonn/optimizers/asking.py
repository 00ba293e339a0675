"""One ask: take a snapshot, propose without a lock, and insert if nothing that matters changed."""

import copy
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.distance import cdist

from .._threads import one_thread
from .._types import Array, Json, Params
from ..samplers.base import Proposals, Sampler
from ..samplers.design import DesignSampler
from ..space.domain import MAX_COMPARED, Domain, SpaceExhausted
from ..study.observations import Observations
from ..study.problem import Problem
from ..study.storage.base import Change
from ..study.study import Study
from ..study.trial import State, Trial

Fixed = Mapping[str, object]
# Proposals lost to others' nearby ones before any new point will do, so that none starves.
MAX_REDRAFTS = 2


@dataclass
class Draft:
    """Proposals, and the state of the study that they were made from."""

    epoch: int
    n_trials: int
    queue: list[Params]
    trials: list[Trial] = field(default_factory=list)
    units: list[Array] = field(default_factory=list)
    documents: Json = field(default_factory=dict)


class Asker:
    """`make` gives the initial design and the sampler for a problem."""

    def __init__(self, seed: int, make: Callable[[Problem], tuple[DesignSampler, Sampler]]) -> None:
        self.seed, self.make, self._epoch = seed, make, -1
        self.sampler: Sampler | None = None

    def ask(
        self,
        study: Study,
        count: int,
        fixed: Fixed,
        worker: str,
        has_room: Callable[[Study], bool] | None = None,
    ) -> list[Trial]:
        """Fewer than `count` if the space runs out, and none if the budget has no room."""
        drafts: list[Draft] = []

        def insert(study: Study) -> Change:
            if has_room is not None and not has_room(study):
                return Change()
            if not drafts or _is_outdated(drafts[-1], study, len(drafts) <= MAX_REDRAFTS):
                with one_thread():
                    drafts.append(self._draft(study, count, fixed))
            numbered = enumerate(drafts[-1].trials, len(study.trials))
            trials = [
                t._replace(number=n, worker=worker, asked_at=time.time()) for n, t in numbered
            ]
            return Change(trials, documents=drafts[-1].documents)

        study.sync()
        return list(study.apply(insert).trials)

    def _draft(self, study: Study, count: int, fixed: Fixed) -> Draft:
        seen, space = study.observations(), study.problem.space
        if self.sampler is None or self._epoch != study.epoch:
            (self._design, self.sampler), self._epoch = self.make(study.problem), study.epoch
        memory, queue = study.documents.get("memory", {}), list(study.documents.get("queue", []))
        self.sampler.memory = copy.deepcopy(memory)
        draft = Draft(study.epoch, len(study.trials), list(queue))
        for number in range(draft.n_trials, draft.n_trials + count):
            began = time.perf_counter()
            # One stream a trial: a run that is reopened or unpickled goes on as it would have.
            rng = np.random.default_rng([self.seed, number])
            try:
                codes, origin = self._from_queue(queue, seen, fixed, rng) or self._choose(
                    seen, fixed, rng
                )
            except SpaceExhausted:
                if not draft.trials:
                    raise
                break
            params, seconds = space.to_plain(codes[None])[0], time.perf_counter() - began
            draft.trials.append(
                Trial(number, params, State.PENDING, origin, {}, ask_seconds=seconds)
            )
            draft.units.append(space.unit(codes))
            if len(draft.trials) < count:
                seen = seen.with_pending(number, draft.units[-1], origin)
        if json.dumps(self.sampler.memory) != json.dumps(memory):  # it may hold NaN
            draft.documents["memory"] = self.sampler.memory
        if queue != draft.queue:
            draft.documents["queue"] = queue
        return draft

    def _from_queue(
        self, queue: list[Params], seen: Observations, fixed: Fixed, rng: np.random.Generator
    ) -> tuple[Array, str] | None:
        """The first enqueued point that agrees with `fixed`. It may repeat an earlier one."""
        space = seen.problem.space
        for params in queue:
            values = space.values_of(params) or {}
            axes = {
                name: space.axes[space.columns_named(name)[0]] for name in fixed if name in values
            }
            if all(
                np.ptp(axis.codes([fixed[name], values[name]])) == 0 for name, axis in axes.items()
            ):
                queue.remove(params)
                try:
                    return self._choose(seen, {**fixed, **values}, rng)[0], "enqueued"
                except SpaceExhausted:
                    anywhere = Domain(space, seen.problem.cheap, seen.unit[:0], {**fixed, **values})
                    return anywhere.emptiest(rng), "enqueued"
        return None

    def _choose(
        self, seen: Observations, fixed: Fixed, rng: np.random.Generator
    ) -> tuple[Array, str]:
        domain = Domain(seen.problem.space, seen.problem.cheap, seen.unit, fixed)
        proposals: Proposals = ()
        if len(seen) < self._design.size:
            proposals = self._design.propose(seen, domain, rng)
        elif self.sampler is not None and self.sampler.is_ready(seen) and domain.free.any():
            proposals = self.sampler.propose(seen, domain, rng)
        for row, origin in proposals:
            if (codes := domain.accept(row)) is not None:
                return codes, origin
        return domain.emptiest(rng), "spread"


def _is_outdated(draft: Draft, study: Study, fussy: bool) -> bool:
    """Whether the run was revised, or another process has asked (nearly) the same point."""
    space, unit = study.problem.space, study.table.unit
    if (study.epoch, study.documents.get("queue", [])) != (draft.epoch, draft.queue):
        return True
    if len(unit) == draft.n_trials or not draft.units:
        return False
    ours = space.features(np.array(draft.units))
    earlier, since = unit[: draft.n_trials][-MAX_COMPARED:], unit[draft.n_trials :]
    room = cdist(ours, space.features(earlier)).min(axis=1) / 2 if fussy and len(earlier) else 0
    return bool(np.any(cdist(ours, space.features(since)).min(axis=1) <= room))
