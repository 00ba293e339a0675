"""The posterior of an objective that is computed from outputs (Astudillo and Frazier, 2019).

Each output has a model. Fixed quasi-random draws from those go through the objective, and a normal
distribution is fitted to the better half of the values, where improvements lie. So acquisition
functions and answers treat it like an objective that is modelled directly.

Results from a related run or a cheaper fidelity join the run's own, with an input column that marks
their source. The models learn how much that column matters.

Shapes: n results, k rows to predict, s draws.
"""

import copy
import functools
import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import special
from scipy.stats import qmc

from .._types import Array, Blocks, Estimator, Kind, Posterior
from ..study.objectives import Computed, shape_of, stacked
from .hints import Hint, Results
from .output_models import CurveOutput, NumberOutput
from .surrogate import Surrogate
from .warps import Chooser, replicate_means

N_DRAWS = 64
MAX_ENTRIES = 2**21  # in one batch of drawn outputs
MAX_BORROWED = 64  # results from each related run or cheap fidelity: its best ones
UNCORRELATED = 3  # pseudo-observations that shrink the outputs' correlation towards 0
DIFFERENCE_STEP = 1e-7  # of a feature
MAX_SPANS = 1e6  # of the results' range: the worst that a draw may be, so that squares are finite
LEAST_STD = 1e-15  # of the warped values

SCORES = special.ndtri((np.arange(N_DRAWS) + 0.5) / N_DRAWS)

Part = NumberOutput | CurveOutput


class CompositeSurrogate(Surrogate):
    """`parts` has the model of each output that the objective reads.

    A subclass makes the parts, and sets the `warp` before it fits them.
    """

    results: Results

    def __init__(
        self, objective: Computed, sign: int, estimator: Estimator, blocks: Blocks, warp: Chooser
    ) -> None:
        self.objective, self.sign, self.estimator, self.blocks = objective, sign, estimator, blocks
        self.choose_warp = self.first_warp = warp
        self.device = getattr(estimator, "device", None) or "cpu"
        self.parts: dict[str, Part] = {}
        self.hints: Sequence[Hint] = ()
        self.is_fitted, self._n_sources = False, 0

    @property
    def model(self) -> dict[str, object]:  # type: ignore[override]
        return {name: part.model for name, part in self.parts.items()}

    def new_part(self, blocks: Blocks, is_curve: bool) -> Part:
        raise NotImplementedError

    def fit(
        self, X: Array, y: Array, hints: Sequence[Hint] = (), results: Results | None = None
    ) -> None:
        """`results` are those whose features are X, and whose losses are y."""
        assert results is not None
        self.X, self.y, self.hints, self.results = X, y, hints, results
        self._fit_parts()

    def _fit_parts(self) -> None:
        self.targets = self.warp.targets(self.y, replicate_means(self.X, self.y))
        others = [hint.results.best(MAX_BORROWED) for hint in self.hints if hint.results]
        if len(others) != self._n_sources:
            self.parts, self._n_sources = {}, len(others)
        X, outputs, ranks = _pooled([self.results, *others])
        best, blocks = outputs[ranks.argmin()], self.blocks + ((Kind.CATEGORY, 1),) * len(others)
        shapes = {name: shape_of(best[name]) for name in self.objective.evaluate(best).reads}
        for name, shape in shapes.items():
            values = stacked(outputs, name, shape)
            rows = np.flatnonzero(~np.isnan(values).reshape(len(X), -1).all(axis=1))
            rows = np.resize(rows, max(len(rows), 2))  # a variance needs two
            if name not in self.parts:
                self.parts[name] = self.new_part(blocks, is_curve=bool(shape))
            self.parts[name].fit(X[rows], values[rows], ranks[rows])
        self.normals = _joint_normals(self.parts, len(X))
        self._width, self.is_fitted = sum(map(math.prod, shapes.values())), True

    def refitted(self, rows: Array) -> Self:
        twin = copy.copy(self)
        twin.X, twin.y, twin.results = self.X[rows], self.y[rows], self.results.take(rows)
        twin.parts = {}
        twin._fit_parts()
        return twin

    def as_own(self, X: Array) -> Array:
        """The parts' inputs: these features, with the source columns that mean this run."""
        return np.c_[X, np.zeros((len(X), self._n_sources))] if self._n_sources else X

    def fantasize(self, X: Array) -> None:
        for part in self.parts.values():
            part.fantasize(self.as_own(X))

    def draws(self, X: Array, noisy: bool) -> Array:
        """(k, s): draws of the loss."""

        def losses(rows: Array) -> Array:
            drawn = {n: part.draws(rows, self.normals[n], noisy) for n, part in self.parts.items()}
            batch = {name: x.reshape(-1, *x.shape[2:]) for name, x in drawn.items()}
            return self.sign * self.objective(batch).reshape(len(rows), N_DRAWS)

        n_batches = min(1 + len(X) * N_DRAWS * self._width // MAX_ENTRIES, len(X))
        return np.vstack([losses(rows) for rows in np.array_split(self.as_own(X), n_batches)])

    def belief(self, X: Array, noisy: bool) -> tuple[Array, Array]:
        return self.normal_fit(self.draws(X, noisy))

    def normal_fit(self, draws: Array) -> tuple[Array, Array]:
        """The warped mean and deviation, by regressing the better half on its normal scores.

        An undefined draw counts as the worst result. Extreme draws, as near a pole of a formula,
        are clipped: tightly on the good side, where they would attract the search.
        """
        low, high = self.targets.min(), self.targets.max()
        span = max(high - low, 1)
        values = np.nan_to_num(self.warped(draws), nan=high).clip(low - span, MAX_SPANS * span)
        better = np.sort(values, axis=1)[:, : N_DRAWS // 2]
        scores = SCORES[: N_DRAWS // 2]
        centred = scores - scores.mean()
        std = (better - better[:, -1:]) @ centred / (centred @ centred)
        return better.mean(axis=1) - std * scores.mean(), std.clip(LEAST_STD)

    def warped(self, losses: Array) -> Array:
        """The inverse of `warp.undo`, which follows a chord beyond the worst result."""
        ends = np.array(self.warp.ends)
        (first, last), warped = self.warp.apply(ends * self.warp.size), self.warp.apply(losses)
        with np.errstate(over="ignore", invalid="ignore"):
            excess = (losses / self.warp.size - ends[1]) / (np.ptp(ends) or 1)
            return np.where(excess > 0, np.maximum(warped, last + excess * (last - first)), warped)

    def mean(self, X: Array) -> Array:
        return self.belief(X, noisy=False)[0]

    def posterior(self, X: Array) -> Posterior:
        """An objective may be any function, so its gradients are finite differences."""
        mean, std = self.belief(X, noisy=False)
        is_ordered = [kind == Kind.ORDERED for kind, width in self.blocks for _ in range(width)]
        axes = np.eye(X.shape[1])[is_ordered]

        def pull_back(d_mean: Array, d_std: Array) -> Array:
            if not len(axes):
                return np.zeros_like(X)
            nudged = (X + DIFFERENCE_STEP * axes[:, None]).reshape(-1, X.shape[1])
            means, stds = np.reshape(self.belief(nudged, noisy=False), (2, len(axes), len(X)))
            return (d_mean * (means - mean) + d_std * (stds - std)).T @ axes / DIFFERENCE_STEP

        is_smooth = all(part.is_smooth for part in self.parts.values())
        return Posterior(mean, std, pull_back if is_smooth else None)


def _pooled(sources: Sequence[Results]) -> Results:
    """All results, with an indicator column for each source but the first, which ranks first."""
    marks = np.eye(len(sources))[:, 1:]
    X = [np.c_[s.X, np.tile(mark, (len(s.X), 1))] for s, mark in zip(sources, marks, strict=True)]
    after = sources[0].ranks.max() + 1
    ranks = np.concatenate([sources[0].ranks, *(after + source.ranks for source in sources[1:])])
    return Results(np.vstack(X), np.concatenate([source.outputs for source in sources]), ranks)


@functools.lru_cache
def _normals(count: int) -> Array:
    """(s, count): each column has the same normal scores, in opposite pairs, in a Sobol order."""
    half = N_DRAWS // 2
    draws = qmc.Sobol(count, rng=0).random(half) - 0.5
    scores = np.sign(draws) * SCORES[half:][abs(draws).argsort(axis=0).argsort(axis=0)]
    return np.r_[scores, -scores]


def _joint_normals(parts: dict[str, Part], n_results: int) -> dict[str, Array]:
    """Each part's base samples. Those of numbers are correlated as their held-out errors are."""
    counts = [part.n_normals for part in parts.values()]
    columns = np.split(_normals(sum(counts)), np.cumsum(counts)[:-1], axis=1)
    normals, scores = dict(zip(parts, columns, strict=True)), {}
    for name, part in parts.items():
        errors = part.held_out_scores() if isinstance(part, NumberOutput) else None
        if errors is not None and len(errors) == n_results and errors.any():
            scores[name] = errors / np.linalg.norm(errors)
    if len(scores) > 1:
        E, shrinkage = np.array([*scores.values()]), UNCORRELATED / (n_results + UNCORRELATED)
        root = np.linalg.cholesky((1 - shrinkage) * E @ E.T + shrinkage * np.eye(len(E)))
        mixed = root @ np.hstack([normals[name] for name in scores]).T
        normals |= dict(zip(scores, mixed[:, :, None], strict=True))
    return normals
