"""The models of a run's outcomes, and what they make a point worth."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from .._types import Array
from ..acquisition.criteria import Criterion, log_chance_within, log_safe_enough
from ..acquisition.worth import Edge, Term, Worth, keep_away
from ..networks.data import in_passes
from ..networks.scaling import Scaling
from ..networks.success import SuccessModel
from ..space.space import Space
from ..surrogates import capabilities as can
from ..surrogates.surrogate import Surrogate
from ..surrogates.warps import is_penalty, linear_warp, loss_warp, quantity_warp
from .study import Observations

LEAST_GAIN = 0.003  # in standard deviations of the warped loss
MAX_COMPARED = 256  # rows that the success model, the threshold and the pending penalty look at


def without_penalties(seen: Observations) -> Observations:
    """A huge penalty value is a failure by another name."""
    huge = is_penalty(seen.losses)
    return replace(seen, losses=np.where(huge, np.nan, seen.losses), feasible=seen.feasible & ~huge)


@dataclass
class Beliefs:
    """A surrogate for the loss, one (NN_g) for each simulated constraint, and one for success.

    All of it is a cache: `learn` rebuilds it from the observations. `thorough` beliefs are for
    users to look at, and the others for the next proposal. `coarse` ones leave polishing to local
    steps: they see a tight cluster as one point, and count no gain below `LEAST_GAIN`.
    """

    space: Space
    estimator: Any
    seed: int
    warp: bool = True
    coarse: bool = False
    thorough: bool = False

    def __post_init__(self) -> None:
        self.surrogates: list[Surrogate] = []
        self.success: SuccessModel | None = None
        self.rows = np.arange(0)

    def learn(self, seen: Observations, rows: Array, memory: dict[str, Any] | None = None) -> None:
        """Fit to these finished rows, unless that is done. `memory` is read and written."""
        rows = np.sort(rows)
        fresh = len(rows) - len(self.rows)
        if 0 <= fresh <= len(rows) // 100 and np.isin(self.rows, rows).all():
            return  # under 1% more data is not worth a fit
        memory = {} if memory is None else memory
        while len(self.surrogates) <= seen.bounds.shape[1]:
            self.surrogates.append(
                Surrogate(can.seeded_clone(self.estimator, self.seed), self.thorough)
            )
        for number, surrogate in enumerate(self.surrogates):
            can.remind(surrogate.model, memory.get(str(number)))

        ok = rows[seen.ok[rows]]
        ok = _one_a_place(seen, ok) if self.coarse else ok
        X, losses = self.space.features(seen.unit[ok]), seen.losses[ok]
        self.surrogates[0].fit(X, losses, loss_warp if self.warp else linear_warp)
        for surrogate, values in zip(self.surrogates[1:], seen.quantities[ok].T, strict=True):
            surrogate.fit(X, _tamed(values), lambda tamed, _: quantity_warp(X, tamed))
        self._learn_success(seen, rows)
        memory |= can.memory_of({str(i): s.model for i, s in enumerate(self.surrogates)})
        self.rows = rows

    def _learn_success(self, seen: Observations, rows: Array) -> None:
        if seen.ok[rows].all():
            self.success = None
            return
        if len(rows) > MAX_COMPARED:
            kinds = rows[seen.ok[rows]], rows[~seen.ok[rows]]
            rows = np.concatenate([kind[-MAX_COMPARED // 2 :] for kind in kinds])
        X = self.space.features(seen.unit[rows])
        self.success = self.success or SuccessModel(
            X.shape[1], getattr(self.estimator, "device", None) or "cpu"
        )
        self.success.fit(X, seen.ok[rows])

    def unseen(self, seen: Observations) -> Array:
        """The rows that are pending, or too few to have been worth a fit."""
        return np.setdiff1d(np.arange(len(seen.unit)), self.rows, assume_unique=True)

    def believed_best(self, seen: Observations) -> tuple[Array, Array]:
        """The best feasible rows by the model's mean, and those means."""
        rows = self.rows[seen.feasible[self.rows]]
        rows = rows[np.argsort(seen.losses[rows], kind="stable")[:MAX_COMPARED]]
        if not len(rows):
            return rows, np.empty(0)
        means = in_passes(self.surrogates[0].posterior, self.space.features(seen.unit[rows]))[0]
        order = np.argsort(means, kind="stable")
        return rows[order], means[order]

    def worth(self, seen: Observations, criterion: Criterion, unseen: Array) -> Worth:
        """`unseen` rows, pending or not yet learned, are taken to turn out as predicted."""
        coming = self.space.features(seen.unit[unseen][-MAX_COMPARED:])
        for surrogate in self.surrogates:
            surrogate.expect(coming)
        objective, terms, edges, loss = self.surrogates[0], [], [], None
        for surrogate, bounds in zip(self.surrogates[1:], seen.bounds.T, strict=True):
            low, high = surrogate.warp.apply(bounds)
            terms.append(Term(surrogate.posterior, partial(log_chance_within, low=low, high=high)))
            sides = (1, low), (-1, high)
            edges += [Edge(surrogate.posterior, *side) for side in sides if np.isfinite(side[1])]

        leaders, means = self.believed_best(seen)
        if len(coming):
            likely = Worth(self.space, terms)(seen.unit[unseen][-MAX_COMPARED:]) > np.log(0.5)
            means = np.append(means, objective.posterior(coming).mean[likely])
        if len(leaders) or not terms:  # with nothing feasible yet, only feasibility counts
            best, loss = np.fmin.reduce(means) - self.coarse * LEAST_GAIN, objective.posterior
            terms.append(Term(objective.posterior, lambda mean, std: criterion(mean, std, best)))
        if self.success is not None:
            # Where failures strike anywhere, no point is as safe as caution would have it.
            mean, std, _ = self.success.posterior(objective.X[-MAX_COMPARED:])
            least = min(_caution(seen), float(np.max(mean / std)) - 0.3)
            safety = partial(log_safe_enough, least=least)
            floor = float(safety(np.array(least - 0.15), np.ones(())))
            terms.append(Term(self.success.posterior, safety, floor))
            edges.append(Edge(self.success.posterior, 1, 0, least))
        if len(coming):
            radii = cdist(coming, objective.X[-2000:]).min(axis=1)
            terms.append(keep_away(coming, np.maximum(radii, 1e-9)))
        return Worth(self.space, terms, loss, edges)


def _one_a_place(seen: Observations, rows: Array) -> Array:
    """The best row of each cell, 1% wide in every axis and in the loss, so that noise survives."""
    rows = rows[np.argsort(seen.losses[rows], kind="stable")]
    losses = Scaling.standard(seen.losses[rows]).apply(seen.losses[rows])
    cells = np.c_[seen.unit[rows] - seen.unit[rows[0]], losses - losses[0], seen.feasible[rows]]
    return np.sort(rows[np.unique(np.rint(100 * cells).astype(int), axis=0, return_index=True)[1]])


def _caution(seen: Observations) -> float:
    """The least z of success to accept. Feedback holds failures to about one proposal in eight."""
    proposed = ~seen.pending & ~np.isin(seen.origins, ["table", "told", "initial"])
    recent = ~seen.ok[proposed][-12:]
    return float(0.3 + 0.6 * recent.sum())


def _tamed(values: Array) -> Array:
    """Infinite and huge values moved to just beyond the others."""
    usual = values[np.isfinite(values) & ~is_penalty(values) & ~is_penalty(-values)]
    if not len(usual):
        return np.sign(values) * 1e30
    margin = np.ptp(usual) or abs(usual[0]) or 1.0
    return values.clip(usual.min() - margin, usual.max() + margin)
