"""One ask: take a snapshot, propose without a lock, and insert if nothing that matters changed."""

import copy
import itertools
import json
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.distance import cdist

from .._threads import one_thread
from .._types import Array, Json, Params
from ..samplers.base import Proposals
from ..space.domain import MAX_COMPARED, Domain, NoSuchPoint, SpaceExhausted, some_point
from ..space.labels import literal
from ..space.space import Space
from ..study.observations import Observations
from ..study.problem import Problem
from ..study.storage.base import Change
from ..study.study import Study
from ..study.trial import State, Trial

if TYPE_CHECKING:
    from .run import Proposers, Run

Fixed = Mapping[str, object]
# A proposal is made again if another worker has just asked a point near it. After so many tries,
# any new point is accepted, so that no worker starves.
MAX_REDRAFTS = 2
# The steps whose shared setting is compared with others by the acquisition function. An unvisited
# part of a range deserves one point, not a whole batch. Any other step keeps its setting.
COMPARED_STEPS = ("global", "local", "child", "bandit", "spread")


@dataclass
class Draft:
    """Proposals, and the state of the study that they were made from."""

    epoch: int
    n_trials: int
    queue: list[Params]
    trials: list[Trial] = field(default_factory=list)
    units: list[Array] = field(default_factory=list)
    documents: Json = field(default_factory=dict)
    dropped: list[Params] = field(default_factory=list)  # of the queue


def ask(
    run: "Run",
    count: int,
    fixed: Fixed,
    worker: str,
    has_room: Callable[[Study], bool] | None,
    shared: Sequence[str],
) -> list[Trial]:
    drafts: list[Draft] = []

    def insert(study: Study) -> Change:
        if has_room is not None and not has_room(study):
            return Change()
        if not drafts or _is_outdated(drafts[-1], study, len(drafts) <= MAX_REDRAFTS):
            with one_thread():
                drafts.append(_draft(run, count, fixed, shared))
        numbered = enumerate(drafts[-1].trials, len(study.trials))
        trials = [t._replace(number=n, worker=worker, asked_at=time.time()) for n, t in numbered]
        return Change(trials, documents=drafts[-1].documents)

    run.study.sync()
    run.study.problem.check_whole()
    trials = list(run.study.apply(insert).trials)
    for params in drafts[-1].dropped if trials else ():
        point = {name: literal(x) if isinstance(x, str) else x for name, x in params.items()}
        warnings.warn(
            f"The enqueued point {point} was dropped, because the amended space or constraints "
            "rule it out.",
            stacklevel=4,
        )
    return trials


def _draft(run: "Run", count: int, fixed: Fixed, shared: Sequence[str]) -> Draft:
    study, proposers = run.study, run.proposers
    seen, space, sampler = study.observations(), study.problem.space, proposers.sampler
    memory, queue = study.documents.get("memory", {}), list(study.documents.get("queue", []))
    sampler.memory = copy.deepcopy(memory)
    draft = Draft(study.epoch, len(study.trials), list(queue))
    if shared and count:
        fixed = _with_shared(run, seen, count, fixed, shared, queue)
    for number in range(draft.n_trials, draft.n_trials + count):
        began = time.perf_counter()
        # One stream a trial: a run that is reopened or unpickled goes on as it would have.
        rng = np.random.default_rng([run.seed, number])
        choose = partial(_choose, proposers, seen, rng=rng)
        try:
            held = _next_enqueued(queue, seen.problem, fixed, draft.dropped)
            if held is None:
                codes, origin = choose(fixed)
            else:
                codes, origin = _completed(choose, seen.problem, held), "enqueued"
        except SpaceExhausted:
            if not draft.trials:
                raise
            break
        params, seconds = space.to_plain(codes[None])[0], time.perf_counter() - began
        draft.trials.append(Trial(number, params, State.PENDING, origin, {}, ask_seconds=seconds))
        draft.units.append(space.unit(codes))
        if len(draft.trials) < count:
            seen = seen.with_pending(number, draft.units[-1], origin)
    if json.dumps(sampler.memory) != json.dumps(memory):  # it may hold NaN
        draft.documents["memory"] = sampler.memory
    if queue != draft.queue:
        draft.documents["queue"] = queue
    return draft


def _with_shared(
    run: "Run",
    seen: Observations,
    count: int,
    fixed: Fixed,
    shared: Sequence[str],
    queue: list[Params],
) -> Fixed:
    """`fixed`, and a value for each shared parameter. An enqueued point's value comes first."""
    from ..samplers.shared import SharedSetting

    problem, proposers, queue = seen.problem, run.proposers, list(queue)
    recipes = {m.name: m.names for m in problem.space.mixtures if m.name not in problem.space.names}
    shared = [name for given in shared for name in recipes.get(given, [given])]
    for _ in range(min(count, len(queue))):
        enqueued = _next_enqueued(queue, problem, fixed, []) or {}
        fixed = {**{name: enqueued[name] for name in shared if name in enqueued}, **fixed}
    if not (names := [name for name in shared if name not in fixed]):
        return fixed
    rng = np.random.default_rng([run.seed, len(run.study.trials)])
    lead, origin = _choose(proposers, seen, fixed, rng)
    is_modelled = origin in COMPARED_STEPS and seen.is_informative()
    is_judged = is_modelled and count > 1 and problem.space.is_full(lead[None])[0]
    domain = Domain(problem.space, problem.cheap, seen.unit, fixed)
    setting = SharedSetting(names, count, seen, domain, rng, run.strategy.allow_repeats)
    return setting.choose(problem.space.unit(lead), proposers.sampler if is_judged else None)


def _next_enqueued(
    queue: list[Params], problem: Problem, fixed: Fixed, dropped: list[Params]
) -> Fixed | None:
    """Take the first point that can be asked beside `fixed`; return the values of both.

    One that cannot be asked at all moves to `dropped`. The others wait for a later ask.
    """
    space = problem.space
    for params in list(queue):
        values = space.values_of(params)
        if values is None or _any_point(problem, values) is None:
            queue.remove(params)
            dropped.append(params)
            continue
        agrees = all(_is_same(space, n, fixed[n], values[n]) for n in fixed if n in values)
        if agrees and (not fixed or _any_point(problem, {**fixed, **values}) is not None):
            queue.remove(params)
            return {**fixed, **values}
    return None


def _is_same(space: Space, name: str, first: object, second: object) -> bool:
    """Whether two values of a parameter are one, in any of the sub-spaces that have it."""
    axes = (space.axes[column] for column in space.columns_named(name))
    return any(np.ptp(axis.codes([first, second])) == 0 for axis in axes)


def _any_point(problem: Problem, held: Fixed) -> Array | None:
    """The codes of a point with these values that meets the cheap constraints, if one is found."""
    try:
        return some_point(problem.space, problem.cheap, held)
    except NoSuchPoint:
        return None


def _completed(
    choose: Callable[[Fixed], tuple[Array, str]], problem: Problem, held: Fixed
) -> Array:
    """An enqueued point may repeat an earlier one."""
    try:
        return choose(held)[0]
    except (SpaceExhausted, NoSuchPoint):
        return some_point(problem.space, problem.cheap, held)


def _choose(
    proposers: "Proposers", seen: Observations, fixed: Fixed, rng: np.random.Generator
) -> tuple[Array, str]:
    space, replicator = seen.problem.space, proposers.replicator
    domain = Domain(space, seen.problem.cheap, seen.unit, fixed)
    if replicator is None:
        return _choose_new(proposers, seen, domain, rng)
    try:
        domain.farthest_point(np.random.default_rng(0))  # so that no sampler searches a full domain
        codes, origin = _choose_new(proposers, seen, domain, rng)
    except (SpaceExhausted, NoSuchPoint):
        if (row := replicator.propose(seen, domain, None, rng)) is None:
            raise
        return domain.codes(row), replicator.origin
    if proposers.design.is_due(seen) or not space.is_full(codes[None])[0]:
        return codes, origin
    row = replicator.propose(seen, domain, space.unit(codes), rng)
    return (codes, origin) if row is None else (domain.codes(row), replicator.origin)


def _choose_new(
    proposers: "Proposers", seen: Observations, domain: Domain, rng: np.random.Generator
) -> tuple[Array, str]:
    proposals: Proposals = ()
    if proposers.design.is_due(seen):
        proposals = proposers.design.propose(seen, domain, rng)
    elif proposers.sampler.is_ready(seen) and domain.free.any():
        gaps = proposers.design.cover_gaps(seen, domain)
        proposals = itertools.chain(gaps, proposers.sampler.propose(seen, domain, rng))
    for row, origin in proposals:
        if (codes := domain.accept(row)) is not None:
            return codes, origin
    return domain.farthest_point(rng), "spread"


def _is_outdated(draft: Draft, study: Study, keeps_distance: bool) -> bool:
    """Whether the run was revised, or another process has asked (nearly) the same point."""
    space, unit = study.problem.space, study.table.unit
    if (study.epoch, study.documents.get("queue", [])) != (draft.epoch, draft.queue):
        return True
    earlier, since = unit[: draft.n_trials], unit[draft.n_trials :]
    return is_crowded(space, np.array(draft.units), earlier, since, keeps_distance)


def is_crowded(
    space: Space, ours: Array, earlier: Array, since: Array, keeps_distance: bool
) -> bool:
    """Whether a unit row asked `since` ours were proposed equals one of them.

    If `keeps_distance`, it is enough to lie within half the distance to the nearest `earlier` row.
    """
    if not len(ours) or not len(since):
        return False
    features, room = space.features(ours), 0.0
    if keeps_distance and len(earlier):
        room = cdist(features, space.features(earlier[-MAX_COMPARED:])).min(axis=1) / 2
    return bool(np.any(cdist(features, space.features(since)).min(axis=1) <= room))


def place(study: Study, params: Params, number: int | None) -> Change:
    """A pending trial at a point that another program chose: a new one, or this one, moved."""
    if number is None:
        return Change([Trial(len(study.trials), params, State.PENDING, "told", {})])
    trial = study.trials[number]
    return Change([] if trial.params == params else [trial._replace(params=params)])
