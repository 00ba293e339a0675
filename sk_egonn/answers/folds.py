"""What the scores on the folds of a cross-validation say about the winner of a search.

Candidates share their folds, so their mean scores look exact to a surrogate, and the best mean
is optimistic for having been picked. Picking without a fold and scoring on that fold avoids both
(Tibshirani and Tibshirani, 2009). Shapes: `losses` is (n_candidates, n_folds), with NaN for a fold
that failed or was not run.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy import stats

from .._types import Array

RISK = 0.1  # at most, of calling candidates different when they are not

Scores = Mapping[str, Array]  # by outcome, the score on each fold that was run


class FoldScores(dict[int, Scores]):
    """By trial number. A tuner fills it in."""

    def __init__(self) -> None:
        super().__init__()
        # By trial, the scores at each number of boosting rounds that it was chosen from.
        self.stages: dict[int, Sequence[Scores]] = {}
        self.test_ratio = 0.0  # a fold's test rows over its training rows

    def table(self, numbers: Array, outcome: str) -> Array:
        """(len(numbers), n_folds)."""
        return _table((self.get(number, {}) for number in numbers.tolist()), outcome)

    def standard_error(self, table: Array) -> Array:
        """Of each row's mean as an estimate for new data; NaN if there is but one fold.

        Folds share rows, which are themselves a sample. So however many folds there are, part of
        the variance stays (Nadeau and Bengio, 2003).
        """
        if (count := table.shape[-1]) < 2:
            return np.full(table.shape[:-1], np.nan)
        return table.std(ddof=1, axis=-1) * np.sqrt(1 / count + self.test_ratio)

    def margin(self, table: Array, level: float) -> Array:
        """Half the width of the confidence interval of each row's mean."""
        return stats.t.ppf((1 + level) / 2, table.shape[-1] - 1) * self.standard_error(table)

    def errors(self, objectives: Sequence[str], numbers: Array, other: int) -> Array:
        """(n, m): the standard errors of these trials' differences from the other one."""
        tables = (self.table(np.r_[numbers, other], name) for name in objectives)
        return np.transpose([self.standard_error(table[:-1] - table[-1]) for table in tables])

    def are_tied(self, losses: Array, winner: Array, level: float) -> Array:
        """Which candidates are behind the winner by no more than chance would put them."""
        gaps = losses - winner
        return gaps.mean(axis=1) <= self.margin(gaps, level)

    def winners_losses(self, numbers: Array, outcome: str, sign: float) -> Array:
        """(n_folds,): on each fold, the loss of the candidate and rounds that the others pick."""
        choices = (x for n in numbers.tolist() for x in self.stages.get(n, [self.get(n, {})]))
        losses = _complete(sign * _table(choices, outcome))
        elsewhere = losses.sum(axis=1, keepdims=True) - losses
        return losses[elsewhere.argmin(axis=0), np.arange(losses.shape[1])]

    def winners_interval(
        self, contenders: Array, winner: int, outcome: str, sign: float, level: float
    ) -> tuple[float, float, float]:
        """The winner's score on new data, as (low, estimate, high). Trials go by number.

        The search steered by every fold, which leaving one out cannot undo. So the winner is taken
        to be no better than the median of the candidates that are tied with it.
        """
        losses = _complete(sign * self.table(contenders, outcome))
        own, held_out = sign * self[winner][outcome], self.winners_losses(contenders, outcome, sign)
        tied = losses[self.are_tied(losses, own, level)]
        centre = sign * max(own.mean(), held_out.mean(), np.median(tied.mean(axis=1)))
        # One candidate's few folds may agree by chance, so the margins of all these are pooled.
        half = np.sqrt(np.mean(self.margin(np.r_[tied, [own, held_out]], level) ** 2))
        return float(centre - half), float(centre), float(centre + half)

    def differ(self, numbers: Array, outcome: str) -> bool:
        """Whether the candidates' means lie further apart than chance explains.

        It is an analysis of variance with the folds as blocks. Similar candidates' errors are
        correlated, so they count as fewer (Greenhouse and Geisser, 1959).
        """
        table = self.table(numbers, outcome)
        complete, count = _complete(table), table.shape[1]
        if min(complete.shape) < 2:
            return True
        offsets = complete - complete.mean(axis=0)
        residuals = offsets - offsets.mean(axis=1, keepdims=True)
        products, inflation = residuals.T @ residuals, 1 + count * self.test_ratio
        between = count * np.sum(offsets.mean(axis=1) ** 2)
        within = np.trace(products) / (count - 1)
        degrees = np.trace(products) ** 2 / np.sum(products**2) if within else 1
        if between > inflation * within * stats.f.isf(RISK, degrees, degrees * (count - 1)):
            return True
        # A pruned candidate may have one fold, so its noise is taken to share nothing with theirs.
        partial = (table - complete.mean(axis=0))[np.isfinite(table).any(axis=1)]
        if not len(partial := partial[np.isnan(partial).any(axis=1)]):
            return False
        squares = np.nansum(partial, axis=1) ** 2 / np.isfinite(partial).sum(axis=1)
        noise = 2 * complete.var(axis=1, ddof=1).mean()
        return bool(squares.mean() > noise * stats.f.isf(RISK, 1, count - 1))


def _table(candidates: Iterable[Scores], outcome: str) -> Array:
    rows = [scores.get(outcome, np.empty(0)) for scores in candidates]
    table = np.full((len(rows), max(map(len, rows), default=0)), np.nan)
    for row, scores in zip(table, rows, strict=True):
        row[: len(scores)] = scores
    return table


def _complete(table: Array) -> Array:
    return table[np.isfinite(table).all(axis=1)]
