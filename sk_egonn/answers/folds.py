"""What the scores on the folds of a cross-validation say about the winner of a search.

Candidates share their folds, so their mean scores look exact to a surrogate, and the best mean
is flattered by having been picked. Picking without a fold and scoring on that fold avoids both
(Tibshirani and Tibshirani, 2009). Shapes: `losses` is (n_candidates, n_folds).
"""

import numpy as np
from scipy import stats

from .._types import Array

# By trial number and outcome, the score on each fold that was run.
FoldScores = dict[int, dict[str, Array]]

# Standard errors by which candidates must differ. Shared training rows alone give up to 1.5.
LEAST_SPREAD = 2.0


def fold_table(scores: FoldScores, numbers: Array, outcome: str) -> Array:
    """(len(numbers), n_folds); NaN for a fold that failed or was not run."""
    rows = [scores.get(number, {}).get(outcome, np.empty(0)) for number in numbers.tolist()]
    count = max(map(len, rows), default=0)
    return np.array([np.r_[row, np.full(count - len(row), np.nan)] for row in rows])


def winners_losses(losses: Array) -> Array:
    """(n_folds,): on each fold, the loss of the candidate that is best on the other folds."""
    elsewhere = losses.sum(axis=1, keepdims=True) - losses
    return losses[elsewhere.argmin(axis=0), np.arange(losses.shape[1])]


def standard_error(table: Array) -> float:
    """Of a mean over folds, which share training rows (Nadeau and Bengio, 2003).

    It is the largest among the rows of the table, since a few folds may agree by chance.
    """
    count = table.shape[-1]
    return float(np.max(table.std(ddof=1, axis=-1)) * np.sqrt(1 / count + 1 / (count - 1)))


def margin(table: Array, level: float) -> float:
    """Half the width of the confidence interval of a mean over folds."""
    return float(stats.t.ppf((1 + level) / 2, table.shape[-1] - 1) * standard_error(table))


def winners_interval(losses: Array, winner: Array, level: float) -> tuple[float, float, float]:
    """The winner's true loss between the ends of its interval. `winner` has its own folds.

    Where the candidates do not differ beyond chance, it may be no better than the average one.
    """
    held_out = winners_losses(losses[np.isfinite(losses).all(axis=1)])
    centre, half = max(winner.mean(), held_out.mean()), margin(np.array([winner, held_out]), level)
    worst = centre if candidates_differ(losses) else max(centre, np.nanmean(losses))
    return centre - half, centre, worst + half


def candidates_differ(losses: Array) -> bool:
    """Whether their means lie further apart than their disagreement from fold to fold explains."""
    complete = losses[np.isfinite(losses).all(axis=1)]
    if min(complete.shape) < 2:
        return True
    offsets = losses - complete.mean(axis=0)
    residuals = complete - complete.mean(axis=0)
    noise = np.sqrt(residuals.var(axis=1, ddof=1).sum() / (len(complete) - 1))
    counts = np.isfinite(offsets).sum(axis=1)
    spreads = np.nansum(offsets, axis=1)[counts > 0] / np.sqrt(counts[counts > 0])
    return bool(np.sqrt(np.mean(spreads**2)) > LEAST_SPREAD * noise)
