"""An earlier run as a source: a model of each outcome and of its failures, and its best points."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import cast

import moocore
import numpy as np
from scipy import special, stats
from scipy.spatial.distance import cdist

from .._types import Array, Posterior
from ..networks.fourier_regressor import FourierNetRegressor
from ..networks.scaling import Scaling
from ..networks.success import SuccessModel
from ..space.designs import LEAST_GAP, usual_distance
from ..study.observations import violations
from ..study.problem import Problem
from ..tables.related import EarlierResults
from .extremes import beyond_cliff, winsorized
from .hints import Hint, Results, Source
from .learning_curves import Gaps
from .model_list import balanced
from .pairs import MAX_PAIRS, estimate_above, partners_among
from .surrogate import Surrogate
from .warps import Chooser, loss_warp, quantity_warp

PORTFOLIO_SIZE = 8
MAX_LEADERS = 256  # the best results, among which the portfolio is chosen
# A result next to an earlier pick is penalised by this many standard deviations, fading to 0 at the
# distance between two random points. From 1 to 4 did alike on 420 pairs of measured problems.
CROWDING = 3.0
FAILURE_TRUST = 0.9  # high, because the hint of success is only used once this run has failed too


class RelatedRun:
    """Its results on this problem's features. A parameter that it lacks has its usual value."""

    def __init__(self, problem: Problem, results: EarlierResults) -> None:
        self.problem, self.space, self.results = problem, problem.space, results
        known = results.known[:, self.space.feature_axis]
        self.used, self.usual = np.asarray(known.any(axis=0)), self.space.usual_features()
        self.X = np.where(known, self.space.features(results.unit), self.usual)
        has_crashed = np.any([beyond_cliff(losses) for losses in results.losses.T], axis=0)
        self.survived = ~results.failed & ~has_crashed

    def source(self) -> Source:
        X, outcomes = self._all_levels()
        losses, quantities = np.split(outcomes.T, [len(self.problem.objectives)])
        return Source(
            self._portfolio(),
            self._with_results(self._hints(X, losses, loss_warp)),
            self._hints(X, map(winsorized, quantities, self.problem.bounds.T), quantity_warp),
            None if self.survived.all() else self._hint_of_success(),
        )

    def _outcomes(self) -> Array:
        """(n, m + c): the losses and the constrained quantities; NaN where a trial crashed."""
        outcomes = np.c_[self.results.losses, self.results.quantities]
        return np.where(self.survived[:, None], outcomes, np.nan)

    def _all_levels(self) -> tuple[Array, Array]:
        """The features and the outcomes, with those at a low fidelity corrected to the full one.

        A multi-fidelity run has too few results at full fidelity to show the function's shape.
        A level's outcome is used only if the pairs suggest that it is related to the full one.
        """
        parts, ranked = [(self.X, outcomes := self._outcomes())], self._ranking()[0]
        for results in self.results.cheap_levels:
            level = RelatedRun(self.problem, results)
            partners, values = partners_among(level.X, self.X), level._outcomes()
            paired = ranked[partners[ranked] >= 0][:MAX_PAIRS]
            for cheap, upper in zip(values.T, outcomes[paired].T, strict=True):
                mean, _, log_odds = estimate_above(level.X, cheap, partners[paired], upper)
                cheap[:] = np.where(np.isnan(cheap) | (log_odds <= 0), np.nan, mean)
            is_new = partners_among(np.vstack([X for X, _ in parts]), level.X) < 0
            parts.append((level.X[is_new], values[is_new]))
        X, outcomes = map(np.vstack, zip(*parts, strict=True))
        return X, outcomes

    def _hints(self, X: Array, outcomes: Iterable[Array], choose_warp: Chooser) -> dict[int, Hint]:
        """By their numbers, for the outcomes of which it has two values."""
        hints = {}
        for number, values in enumerate(outcomes):
            rows = ~np.isnan(values)
            if rows.sum() > 1:
                surrogate = Surrogate(FourierNetRegressor(), self.space.blocks, choose_warp)
                surrogate.fit(X[rows], values[rows])
                net = cast(FourierNetRegressor, surrogate.model)
                skill = max(1 - float(np.mean(net.leave_one_out()[0] ** 2)), 0)
                mean = Restricted(net.posterior_mean, self.used, self.usual)
                hints[number] = Hint(mean, skill=skill)
        return hints

    def _with_results(self, hints: dict[int, Hint]) -> dict[int, Hint]:
        """The model of a computed objective learns from the run's outputs themselves."""
        for number in hints.keys() & self.results.outputs.keys():
            losses, outputs = self.results.losses[:, number], self.results.outputs[number]
            results = Results(self.X, outputs, losses.argsort().argsort())
            known = self.survived & ~np.isnan(losses)
            hints[number] = hints[number]._replace(results=results.take(known))
        return hints

    def _hint_of_success(self) -> Hint:
        rows = balanced(np.arange(len(self.X)), self.survived)
        model = SuccessModel(self.space.blocks)
        model.fit(self.X[rows], self.survived[rows])
        return Hint(Restricted(SuccessMargin(model), self.used, self.usual), weight=FAILURE_TRUST)

    def _portfolio(self) -> Array:
        """Its best feasible points, spread out, and then those that are nearest to feasible.

        A converged run may have few of the first kind, since it often nears a limit from outside.
        """
        ranked, n_feasible = self._ranking()
        rows = ranked[:MAX_LEADERS]
        normal_scores = special.ndtri((np.arange(len(rows)) + 0.5) / len(ranked))
        gaps = cdist(self.X[rows], self.X[rows]) / usual_distance(self.space)
        picks = [0]
        while len(picks) < PORTFOLIO_SIZE:
            nearest = gaps[picks].min(axis=0)
            others = np.flatnonzero(nearest >= LEAST_GAP)
            if not len(others):
                break
            costs = normal_scores + CROWDING * (1 - nearest.clip(max=1) ** 2)
            feasible = others[others < n_feasible]
            picks.append(int(feasible[costs[feasible].argmin()] if len(feasible) else others[0]))
        return np.where(self.results.known, self.results.unit, np.nan)[rows[picks]]

    def _ranking(self) -> tuple[Array, int]:
        """The rows that survived, best first, and how many are feasible.

        The feasible ones go by their losses, and the others follow by their violation.
        """
        rows = np.flatnonzero(self.survived)
        losses, quantities = self.results.losses[rows], self.results.quantities[rows]
        ranks = stats.rankdata(np.nan_to_num(losses, nan=np.inf), axis=0)
        fronts = moocore.pareto_rank(ranks) if ranks.shape[1] > 1 else ranks[:, 0]
        excess = violations(quantities, self.problem.bounds)
        # Where it lacks one of our constraints, its own feasibility is used instead.
        may_violate = np.isnan(quantities).any(axis=1) & ~self.results.was_feasible[rows]
        order = np.lexsort((ranks.mean(axis=1), fronts, excess, may_violate))
        return rows[order], int(np.sum((excess == 0) & ~may_violate))


@dataclass
class Restricted:
    """A model that ignores the features of which the run knows nothing."""

    posterior: Callable[[Array], Posterior]
    used: Array
    usual: Array

    def __call__(self, X: Array) -> Posterior:
        mean, std, pull_back = self.posterior(np.where(self.used, X, self.usual))
        return Posterior(mean, std, pull_back and (lambda *slopes: pull_back(*slopes) * self.used))


@dataclass
class SuccessMargin:
    """Twice the chance of success, less 1: it says on which side of an edge a point lies."""

    model: SuccessModel

    def __call__(self, X: Array) -> Posterior:
        mean, std, inner = self.model.posterior(X)
        z = mean / std

        def pull_back(d_margin: Array, _: Array) -> Array:
            d_mean = d_margin * np.sqrt(2 / np.pi) * np.exp(-z * z / 2) / std
            return inner(d_mean, -d_mean * z)  # type: ignore[misc]

        return Posterior(2 * special.ndtr(z) - 1, np.zeros(len(X)), pull_back)


def scores_of(losses: Array) -> Array:
    """Standard scores blended with the normal scores of the ranks, so that any scale will do."""
    usual = losses[np.isfinite(losses) & ~beyond_cliff(losses)]
    gaps = Gaps.among(usual).of(losses.clip(max=usual.max()))
    normal = special.ndtri((stats.rankdata(gaps) - 0.5) / len(gaps))
    mixed = Scaling.standard(gaps).apply(gaps) + normal
    return Scaling.standard(mixed).apply(mixed)
