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

MOST_CHANCE = 0.05  # that candidates which are all alike seem to differ


def fold_table(scores: FoldScores, numbers: Array, outcome: str) -> Array:
    """(len(numbers), n_folds); NaN in the rows of the trials that lack a fold."""
    rows = [scores.get(number, {}).get(outcome, np.empty(0)) for number in numbers.tolist()]
    count = max(map(len, rows), default=0)
    return np.array([row if len(row) == count else np.full(count, np.nan) for row in rows])


def winners_losses(losses: Array) -> Array:
    """(n_folds,): on each fold, the loss of the candidate that is best on the other folds."""
    elsewhere = losses.sum(axis=1, keepdims=True) - losses
    return losses[elsewhere.argmin(axis=0), np.arange(losses.shape[1])]


def standard_error(values: Array) -> float:
    """Of a mean over folds, which share training rows (Nadeau and Bengio, 2003)."""
    count = len(values)
    return float(values.std(ddof=1) * np.sqrt(1 / count + 1 / (count - 1)))


def interval(values: Array, level: float) -> tuple[float, float, float]:
    """The mean over folds, between the ends of its confidence interval."""
    margin = stats.t.ppf((1 + level) / 2, len(values) - 1) * standard_error(values)
    return values.mean() - margin, values.mean(), values.mean() + margin


def candidates_differ(losses: Array) -> bool:
    """Whether the winner of some folds beats the average candidate on another."""
    leads = losses.mean(axis=0) - winners_losses(losses)
    least = stats.t.ppf(1 - MOST_CHANCE, len(leads) - 1) * stats.sem(leads)
    return bool(leads.mean() > least)
