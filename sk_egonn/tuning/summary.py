"""A short text on what a search has found. It says only what the folds support."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import stats
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer_names

from .._types import Array
from ..answers.importance import has_learned
from ..answers.outlook import expected_gain
from ..answers.recommendation import LEAST_RESULTS
from ..answers.summary import LEVEL, MAX_LISTED, findings
from ..experience.libraries import has_usual_score
from ..optimizers.patience import last_real_gain
from ..study.observations import Observations
from .goals import Goals
from .parts import Part

ENDINGS = {
    "max_seconds": "The time was up.",
    "patience": "It stopped for want of a real gain.",
    "exhausted": "It tried every point of the space.",
}
UNBOUNDED = ("mutual_info_score", "positive_likelihood_ratio")  # scikit-learn's others end at 1
CANDIDATES_PER_PARAMETER = 3  # with fewer, a search has hardly begun
QUICKER = 2  # how many times as quick a tied candidate must be, to be named


def summarize(
    search: Any,
    whole: Part,
    goals: Goals,
    n_tested: int,
    moved: list[str] | None,
    reason: str | None,
) -> str:
    """A search that has no one winner is described as any run is."""
    run, winner = whole.optimizer.run_, getattr(search, "best_index_", None)
    objectives, seen = run.study.problem.objectives, run.study.observations()
    if not seen.feasible.any() or (len(objectives) > 1 and winner is None):
        return str(search.optimizer_.summary())
    if winner is None:
        winner = whole.finished().index(seen.numbers[seen.ranking()[0]])
    outcome = goals.refit if goals.refit in objectives else objectives[0]
    label = run.labels.get(outcome, outcome)
    ceiling = _ceiling(search, label)
    n_classified = n_tested if ceiling == 1 and is_classifier(search.estimator) else 0
    return str(Summary(whole, int(winner), outcome, label, ceiling, n_classified, moved, reason))


def _ceiling(search: Any, label: str) -> float:
    """The highest value of the scorer of this name."""
    if label == "score" and search.scoring is None and has_usual_score(search.estimator):
        return 1
    if label not in get_scorer_names() or label in UNBOUNDED:
        return math.inf
    return 0 if label.startswith("neg_") else 1


@dataclass
class Summary:
    """Candidates go by their rows in ``cv_results_``."""

    part: Part  # the whole search, without the rounds
    winner: int
    outcome: str  # the objective that the winner was chosen by
    label: str  # what the user calls it
    ceiling: float
    n_classified: int  # the rows that were tested, if the score is a share of them; else 0
    moved: list[str] | None  # the untuned settings that the space lacks; None if they were not run
    reason: str | None  # why the search ended

    def __post_init__(self) -> None:
        self.run, self.numbers = self.part.optimizer.run_, np.array(self.part.finished())
        self.folds, problem = self.run.fold_scores, self.run.study.problem
        self.sign = problem.signs[problem.objectives.index(self.outcome)]
        self.losses = self.sign * self.folds.table(self.numbers, self.outcome)
        self.own = self.losses[self.winner]

    @cached_property
    def seen(self) -> Observations:
        seen = self.run.study.observations()
        return seen.take(np.isin(seen.numbers, self.numbers))

    @property
    def contenders(self) -> Array:
        """The numbers of the trials that the winner was picked from."""
        return np.union1d(self.numbers[self.seen.feasible], self.numbers[self.winner])

    def __str__(self) -> str:
        lines = [self._counts(), *self._winner()]
        if len(self.own) > 1 and np.isfinite(self.own).all():
            lines += [self._estimate(), self._gain(), *self._ties(), *self._what_matters()]
            lines.append(self._outlook())
        else:
            lines.append(
                f"Its {self.label} is {self.sign * np.nanmean(self.own):.4g}, which is "
                "optimistic because it was picked. It takes several folds to say by how much."
            )
        return "\n".join(lines)

    def _counts(self) -> str:
        seen = self.seen
        kinds = {
            "pruned": seen.stopped,
            "failed": seen.failed,
            "at a small size": seen.low_fidelity,
        }
        others = "".join(f", {rows.sum()} {kind}" for kind, rows in kinds.items() if rows.any())
        counts = f"{_count(len(seen), 'candidate')} on {_count(len(self.own), 'fold')}{others}."
        return f"{counts} {ENDINGS.get(self.reason or '', '')}".strip()

    def _winner(self) -> Iterator[str]:
        candidate = self.part.candidates[self.numbers[self.winner]]
        shown = ", ".join(
            f"{name} = {x:.4g}" if isinstance(x, float) else f"{name} = {x!r}"
            for name, x in candidate.settings.items()
        )
        yield f"Best: candidate {self.winner}, with {shown or 'no parameters'}."
        if candidate.rounds and candidate.wants_more_rounds:
            yield (
                f"{candidate.rounds.name} is at its upper bound, and {self.label} is still "
                "improving there. Raise the bound, or the learning rate."
            )

    @cached_property
    def _interval(self) -> tuple[float, float, float]:
        low, centre, high = self.folds.winners_interval(
            self.contenders, self.numbers[self.winner], self.outcome, self.sign, LEVEL
        )
        if self.n_classified and 0 <= centre <= 1:
            # Stratified folds may all agree, though another sample has other shares of the classes.
            counts = stats.binomtest(round(centre * self.n_classified), self.n_classified)
            least = counts.proportion_ci(LEVEL, method="wilson")
            low, high = min(low, least.low), max(high, least.high)
        return low, centre, high

    def _estimate(self) -> str:
        low, centre, high = (self._text(min(end, self.ceiling)) for end in self._interval)
        return (
            f"Its mean {self.label} is {self._text(self.sign * self.own.mean())}. Allowing for its "
            f"having been picked, expect about {centre} on new data ({LEVEL:.0%} interval: {low} "
            f"to {high})."
        )

    def _text(self, score: float) -> str:
        """With about two digits of the interval's width."""
        share = (self._interval[2] - self._interval[0]) / (abs(score) or 1)
        return f"{score:.{int(np.clip(2 - math.log10(share + 1e-12), 3, 7))}g}"

    def _gain(self) -> str:
        untuned = self.losses[0]
        if self.moved is None or not (np.isfinite(untuned).all() and self.seen.counted[0]):
            return "The untuned estimator was not scored, so the gain over it is unknown."
        subject = "The untuned estimator"
        if self.moved:
            subject += f", with {', '.join(self.moved)} moved into the space,"
        if self.winner == 0:
            return f"{subject} is the best, so tuning has gained nothing."
        gain = untuned.mean() - self.sign * self._interval[1]
        is_real = gain > self.folds.margin(untuned - self.own, LEVEL)
        verdict = "is more than chance" if is_real else "could be chance"
        expected = f"about {gain:.2g} on new data, which {verdict}"
        return (
            f"{subject} scores {self._text(self.sign * untuned.mean())}. The gain over it is "
            f"{np.mean(untuned - self.own):.3g} on these folds, and "
            f"{expected if gain > 0 else 'none is to be expected on new data'}."
        )

    def _ties(self) -> Iterator[str]:
        is_tied = self.folds.are_tied(self.losses, self.own, LEVEL) & self.seen.feasible
        tied = np.setdiff1d(np.flatnonzero(is_tied), self.winner)
        if not len(tied):
            yield "No other candidate is tied with it."
            return
        tied = tied[np.argsort(self.losses[tied].mean(axis=1), kind="stable")]
        listed = ", ".join(map(str, tied[:MAX_LISTED]))
        more = f" and {len(tied) - MAX_LISTED} more" * (len(tied) > MAX_LISTED)
        noun = "candidates" if len(tied) > 1 else "candidate"
        yield f"Tied with it, as far as the folds can tell: {noun} {listed}{more}."
        yield from self._quicker(tied)

    def _quicker(self, tied: Array) -> Iterator[str]:
        """By the one-standard-error rule: on a few folds, even a poor candidate may be tied."""
        gaps, seconds = self.losses[tied] - self.own, self._fit_seconds()
        close = tied[gaps.mean(axis=1) <= self.folds.standard_error(gaps)]
        if len(close) and seconds[self.winner] > QUICKER * seconds[close].min() > 0:
            row = close[seconds[close].argmin()]
            yield (
                f"Candidate {row} scores {self._text(self.sign * self.losses[row].mean())}, and "
                f"fits {seconds[self.winner] / seconds[row]:.1f} times as quickly."
            )

    def _fit_seconds(self) -> Array:
        candidates = (self.part.candidates[number] for number in self.numbers)
        return np.array([np.mean([r["fit_time"] for r in c.records]) for c in candidates])

    @cached_property
    def _differ(self) -> bool:
        return self.folds.differ(self.numbers[self.seen.full], self.outcome)

    @cached_property
    def _is_modelled(self) -> bool:
        has_enough = self.seen.counted.sum() >= LEAST_RESULTS and self._differ
        if not (has_enough and self.run.analysis.is_modelled(self.outcome)):
            return False
        return has_learned(self.run.analysis, self.outcome)

    def _what_matters(self) -> Iterator[str]:
        if not self._differ:
            yield "The candidates differ no more than by chance, so no parameter shows an effect."
        elif not self._is_modelled:
            yield "There are too few candidates to tell the parameters' effects."
        else:
            number = self.numbers[self.winner]
            yield from findings(self.run.analysis, number, self.outcome, self.run.labels)

    def _outlook(self) -> str:
        if self.reason == "exhausted":
            return "More search needs a wider space."
        problem, count = self.run.study.problem, len(self.numbers)
        if count < CANDIDATES_PER_PARAMETER * problem.space.varies.sum():
            return "More search may pay: these are few candidates for so many parameters."
        if not self._differ:
            return "More search is unlikely to pay."
        gain = last_real_gain(self.seen, partial(self.folds.errors, problem.objectives))
        row = int(np.searchsorted(self.numbers, gain or 0))
        if 2 * row >= count:
            return f"More search is likely to pay: a real gain came as late as candidate {row}."
        if self._expects_real_gain():
            return "More search is likely to pay: a real gain is predicted at another point."
        return f"More search is unlikely to pay: there has been no real gain since candidate {row}."

    def _expects_real_gain(self) -> bool:
        """Whether one more candidate may gain as much as the folds could show."""
        has_one = len(self.run.study.problem.objectives) == 1
        if not (has_one and self._is_modelled):
            return False
        gain = expected_gain(self.run.analysis, self.run.front(), np.ones(1))
        return bool(gain and gain > self.folds.standard_error(self.own))


def _count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
