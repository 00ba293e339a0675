"""The belief about an objective that is computed from outputs (Astudillo and Frazier, 2019).

Each output has a model. Their draws go through the objective, and a normal distribution is fitted
to the better half of the values, where improvements lie. So every criterion, and every answer,
treats it as it does an objective that is told.

Results from a related run or a cheaper fidelity join the run's own, with an input column that marks
their source. The models learn how much that column matters.

Shapes: n results, k rows to predict, s draws.
"""

import copy
import functools
import math
from collections.abc import Sequence

import numpy as np
from scipy import special
from scipy.stats import qmc

from .._types import Array, Blocks, Estimator, Kind, Posterior
from ..study.objectives import Computed, Miss, shape_of, stacked
from .hints import Hint, Results
from .output_models import CurveOutput, NumberOutput
from .surrogate import Surrogate
from .warps import Chooser, replicate_means

N_DRAWS = 64
MAX_ENTRIES = 2**21  # in one batch of drawn outputs
MAX_BORROWED = 64  # results of another source: its best ones
DIFFERENCE_STEP = 1e-7  # of a feature
LEAST_STD = 1e-15  # of the warped values

_SCORES = special.ndtri((np.arange(N_DRAWS) + 0.5) / N_DRAWS)


@functools.lru_cache
def _normals(count: int) -> Array:
    """(s, count): each column has the same normal scores, in opposite pairs, in a Sobol order."""
    half = N_DRAWS // 2
    draws = qmc.Sobol(count, rng=0).random(half) - 0.5
    scores = np.sign(draws) * _SCORES[half:][abs(draws).argsort(axis=0).argsort(axis=0)]
    return np.r_[scores, -scores]


class CompositeSurrogate(Surrogate):
    """`parts` has the model of each output that the objective reads."""

    results: Results

    def __init__(
        self, objective: Computed, sign: int, estimator: Estimator, blocks: Blocks, warp: Chooser
    ) -> None:
        self.objective, self.sign = objective, sign
        self.least = 0 if isinstance(objective, Miss) else -np.inf
        self.estimator, self.blocks, self.choose_warp, self.first_warp = (
            estimator,
            blocks,
            warp,
            warp,
        )
        self.parts: dict[str, NumberOutput | CurveOutput] = {}
        self.hints: Sequence[Hint] = ()
        self.is_fitted, self._n_sources = False, 0

    @property
    def model(self) -> dict[str, object]:  # type: ignore[override]
        return {name: part.model for name, part in self.parts.items()}

    def fit(
        self, X: Array, y: Array, hints: Sequence[Hint] = (), results: Results | None = None
    ) -> None:
        """`results` are those whose features are X, and whose losses are y."""
        assert results is not None
        self.X, self.y, self.hints, self.results = X, y, hints, results
        self.warp = self.choose_warp(X, y, lambda columns: columns.std(axis=0))
        self._fit_parts()

    def _fit_parts(self) -> None:
        self.targets = self.warp.targets(self.y, replicate_means(self.X, self.y))
        others = [hint.results.best(MAX_BORROWED) for hint in self.hints if hint.results]
        if len(others) != self._n_sources:
            self.parts, self._n_sources = {}, len(others)
        X, outputs, ranks = _pooled([self.results, *others])
        best = outputs[ranks.argmin()]
        shapes = {name: shape_of(best[name]) for name in self.objective.evaluate(best).reads}
        for name, shape in shapes.items():
            values = stacked(outputs, name, shape)
            rows = np.flatnonzero(~np.isnan(values).reshape(len(X), -1).all(axis=1))
            rows = np.resize(rows, max(len(rows), 2))  # a spread needs two
            if name not in self.parts:
                self.parts[name] = self._new_part(is_curve=bool(shape))
            self.parts[name].fit(X[rows], values[rows], ranks[rows])
        self._width = sum(map(math.prod, shapes.values()))
        self.is_fitted = True

    def _new_part(self, is_curve: bool) -> NumberOutput | CurveOutput:
        blocks = self.blocks + ((Kind.CATEGORY, 1),) * self._n_sources
        if not is_curve:
            return NumberOutput(self.estimator, blocks)
        device = getattr(self.estimator, "device", None) or "cpu"
        return CurveOutput(blocks, device, getattr(self.objective, "target", None))

    def refitted(self, rows: Array) -> Surrogate:
        twin = copy.copy(self)
        twin.X, twin.y, twin.results = self.X[rows], self.y[rows], self.results.take(rows)
        twin.parts = {}
        twin._fit_parts()
        return twin

    def as_own(self, X: Array) -> Array:
        """The inputs of the parts at these features, in this run and at this fidelity."""
        return np.c_[X, np.zeros((len(X), self._n_sources))] if self._n_sources else X

    def fantasize(self, X: Array) -> None:
        for part in self.parts.values():
            part.fantasize(self.as_own(X))

    @property
    def _exact_curve(self) -> CurveOutput | None:
        """The part, if the objective is a curve's distance from a target that has no range."""
        part = next(iter(self.parts.values()))
        is_exact = isinstance(part, CurveOutput) and part.target and part.target.is_exact
        return part if is_exact else None  # type: ignore[return-value]

    def residuals(self, X: Array) -> Array:
        """(k, any): of a `Miss`. Their mean square is that of the predicted output's."""
        assert isinstance(self.objective, Miss)
        target, (part,) = self.objective.target, self.parts.values()
        if curve := self._exact_curve:
            return curve.residuals(self.as_own(X))
        return target.residuals(part.mean(self.as_own(X)))

    def change_errors(self, starts: Array, ends: Array) -> Array:
        """How unsure the changes of an exact curve's `residuals` are, between these features."""
        assert self._exact_curve
        return self._exact_curve.change_errors(self.as_own(starts), self.as_own(ends))

    def draws(self, X: Array, noisy: bool = False) -> Array:
        """(k, s) of the loss."""
        counts = [part.n_normals for part in self.parts.values()]
        normals = np.split(_normals(sum(counts)), np.cumsum(counts)[:-1], axis=1)
        if (curve := self._exact_curve) and curve.target:
            distances = curve.distances(self.as_own(X), normals[0], noisy)
            return distances / np.sqrt(curve.target.counts.sum())

        def losses(rows: Array) -> Array:
            drawn = {
                name: part.draws(rows, own, noisy)
                for (name, part), own in zip(self.parts.items(), normals, strict=True)
            }
            batch = {name: x.reshape(-1, *x.shape[2:]) for name, x in drawn.items()}
            return self.sign * self.objective(batch).reshape(len(rows), N_DRAWS)

        n_batches = min(1 + len(X) * N_DRAWS * self._width // MAX_ENTRIES, len(X))
        return np.vstack([losses(rows) for rows in np.array_split(self.as_own(X), n_batches)])

    def belief(self, X: Array, noisy: bool) -> tuple[Array, Array]:
        """A formula may be wild or undefined on a draw, which then counts as far out, or as bad."""
        low, high = self.targets.min(), self.targets.max()
        reach = max(high - low, 1)
        values = np.nan_to_num(self.warp.apply(self.draws(X, noisy)), nan=high)
        better = np.sort(values.clip(low - reach, high + reach), axis=1)[:, : N_DRAWS // 2]
        scores = _SCORES[: N_DRAWS // 2]
        centred = scores - scores.mean()
        std = (better - better[:, -1:]) @ centred / (centred @ centred)
        return better.mean(axis=1) - std * scores.mean(), std.clip(LEAST_STD)

    def posterior(self, X: Array) -> Posterior:
        mean, std = self.belief(X, noisy=False)
        is_ordered = [kind == Kind.ORDERED for kind, width in self.blocks for _ in range(width)]
        nudges = DIFFERENCE_STEP * np.eye(X.shape[1])[is_ordered]

        def pull_back(d_mean: Array, d_std: Array) -> Array:
            nudged = (X + nudges[:, None]).reshape(-1, X.shape[1])
            means, stds = np.reshape(self.belief(nudged, noisy=False), (2, len(nudges), len(X)))
            return (d_mean * (means - mean) + d_std * (stds - std)).T @ nudges / DIFFERENCE_STEP**2

        is_smooth = all(part.is_smooth for part in self.parts.values())
        return Posterior(mean, std, pull_back if is_smooth else None)

    def achieved(self, X: Array, losses: Array) -> Array:
        """A measured miss can be near 0 by luck, and then nothing would seem to beat it."""
        if isinstance(self.objective, Miss):
            return np.where(np.isnan(losses), np.nan, self.belief(X, noisy=False)[0])
        return super().achieved(X, losses)

    def noise_share(self) -> float:
        """What noise adds to the variance of the objective, at the best results."""
        X = self.results.best(MAX_BORROWED).X
        std, noisy_std = (self.belief(X, noisy)[1] for noisy in (False, True))
        added = (noisy_std**2 - std**2).clip(0)
        return float(np.sqrt(np.median(added)))


def _pooled(sources: Sequence[Results]) -> Results:
    """With a column for each source after the first, whose results rank before all others."""
    marks = np.eye(len(sources))[:, 1:]
    X = [np.c_[s.X, np.tile(mark, (len(s.X), 1))] for s, mark in zip(sources, marks, strict=True)]
    last = sources[0].ranks.max() + 1
    ranks = [sources[0].ranks, *(last + source.ranks for source in sources[1:])]
    return Results(
        np.vstack(X), np.concatenate([s.outputs for s in sources]), np.concatenate(ranks)
    )
