"""Other models' predictions as extra inputs: of earlier runs, and of cheaper fidelities.

The network learns from this run's results how much each is worth, sign included.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from .._threads import one_thread
from .._types import Array, Posterior
from ..networks.fourier_regressor import FourierNetRegressor
from ..networks.scaling import Scaling
from ..space.space import Space
from ..study.problem import Problem
from ..tables.related import Source, read_related
from .curves import Gaps
from .extremes import beyond_cliff

SHRINKAGE = 0.05  # of a reported weight: it is halved where a hint's skill is the root of this


class Hint(NamedTuple):
    posterior: Callable[[Array], Posterior]  # of features, in standard units
    is_live: bool  # this run can make it surer, so its doubt is part of ours
    skill: float = 1.0  # the share of its own data's variance that it predicts


Hints = Sequence[Sequence[Hint]]  # for each objective, then for each simulated constraint


def _scores(losses: Array) -> Array:
    """Standardised, and halfway to their ranks, so that any scale will do."""
    usual = losses[np.isfinite(losses) & ~beyond_cliff(losses)]
    gaps = Gaps.among(usual).of(losses.clip(max=usual.max()))
    normal = special.ndtri((stats.rankdata(gaps) - 0.5) / len(gaps))
    mixed = Scaling.standard(gaps).apply(gaps) + normal
    return Scaling.standard(mixed).apply(mixed)


class SourceModel:
    """An earlier run's loss."""

    def __init__(self, space: Space, source: Source, objective: int) -> None:
        known = source.known[:, space.feature_axis]
        self.used, self.usual = known.any(axis=0), space.usual_features()
        X = np.where(known, space.features(source.unit), self.usual)
        losses = source.losses[:, objective]
        self.net = FourierNetRegressor(blocks=space.blocks).fit(X, _scores(losses))

    def hint(self) -> Hint:
        return Hint(self, False, max(1 - float(np.mean(self.net.leave_one_out()[0] ** 2)), 0))

    def __call__(self, X: Array) -> Posterior:
        mean, std, pull_back = self.net.posterior_mean(np.where(self.used, X, self.usual))
        return Posterior(mean, std, pull_back and (lambda *slopes: pull_back(*slopes) * self.used))


class EarlierRuns(NamedTuple):
    space: Space
    sources: list[Source]
    hints: Hints

    @classmethod
    def of(cls, problem: Problem, related: object) -> "EarlierRuns":
        space, sources = problem.space, read_related(problem, related)
        with one_thread():
            hints = [
                [SourceModel(space, source, i).hint() for source in sources]
                for i in range(len(problem.objectives))
            ]
        return cls(space, sources, hints)


def with_hints(X: Array, hints: Sequence[Hint]) -> Array:
    return np.column_stack([X, *(hint.posterior(X).mean for hint in hints)]) if hints else X


def weights_of(hints: Sequence[Hint], X: Array, losses: Array) -> Array:
    """The hints' standardised ridge coefficients on these results; those without skill shrink.

    The network's own slopes would understate a hint whose shape it can also learn for itself.
    """
    H = with_hints(X, hints)[:, X.shape[1] :]
    H = Scaling.standard(H).apply(H) * [hint.skill for hint in hints]
    ridge = (1 + SHRINKAGE * len(X)) * np.eye(len(hints))
    return np.linalg.solve(H.T @ H + ridge, H.T @ _scores(losses)) * H.std(axis=0)


def _slopes(posterior: Posterior, count: int) -> Array:
    """(n, count): of the mean by the last inputs. A model without gradients takes each as it is."""
    ones = np.ones(len(posterior.mean))
    if posterior.pull_back is None:
        return np.full((len(ones), count), 1 / count)
    return posterior.pull_back(ones, 0 * ones)[:, -count:]


def through_hints(
    model: Callable[[Array], Posterior], X: Array, hints: Sequence[Hint]
) -> tuple[Posterior, Array]:
    """The belief about the features X, and (n, n_hints) how much of its variance each hint adds."""
    parts, d = [hint.posterior(X) for hint in hints], X.shape[1]
    mean, own, pull_back = inner = model(np.column_stack([X, *(part.mean for part in parts)]))
    live = np.array([hint.is_live for hint in hints])
    weights = _slopes(inner, len(hints)) * live if live.any() else np.zeros(len(hints))
    doubts = np.transpose([part.std for part in parts])
    added = (weights * doubts) ** 2
    std = np.sqrt(own**2 + added.sum(axis=1))

    def chained(d_mean: Array, d_std: Array) -> Array:
        gradient = pull_back(d_mean, d_std * own / std)  # type: ignore[misc]
        d_doubts = (d_std / std)[:, None] * weights**2 * doubts
        total = gradient[:, :d]
        for part, *pair in zip(parts, gradient[:, d:].T, d_doubts.T, strict=True):
            total = total + part.pull_back(*pair)  # type: ignore[misc]
        return total

    smooth = pull_back is not None and all(part.pull_back for part in parts)
    return Posterior(mean, std, chained if smooth else None), added
