"""What is known of a problem before its first result: everything that is given as `related`."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from .._threads import one_thread
from .._types import Array
from ..networks.prior import shared_weights
from ..networks.scaling import Scaling
from ..space.space import Space
from ..study.problem import Problem
from ..tables.related import read_run
from .hints import Hint, Hints, Source
from .related_run import RelatedRun, scores_of

SHRINKAGE = 0.05  # the ridge penalty per result; it halves a weight where skill ** 2 equals it


@runtime_checkable
class Informs(Protocol):
    """An object with this method may be given in `related`, beside the runs."""

    def source_for(self, problem: Problem) -> Source:
        """What it knows of this problem. It is asked again when the problem is amended."""


def source_for(problem: Problem, given: object) -> Source:
    if isinstance(given, Informs):
        return given.source_for(problem)
    return RelatedRun(problem, read_run(problem, given)).source()


def listed(related: object) -> Sequence[object]:
    if related is None:
        return []
    return related if isinstance(related, Sequence) else [related]


class Knowledge(NamedTuple):
    """All the sources, matched to one problem."""

    space: Space
    sources: list[Source]
    hints: Hints

    @classmethod
    def of(cls, problem: Problem, related: object) -> "Knowledge":
        sources = []
        for number, given in enumerate(listed(related)):
            try:
                with one_thread():
                    sources.append(source_for(problem, given))
            except (TypeError, ValueError) as error:
                raise type(error)(f"related[{number}]: {error}") from None
        by_model = [
            *([s.losses.get(i) for s in sources] for i in range(len(problem.objectives))),
            *([s.quantities.get(i) for s in sources] for i in range(len(problem.simulated))),
            [source.success for source in sources],
        ]
        return cls(problem.space, sources, [[h for h in hints if h] for hints in by_model])

    @property
    def log_costs(self) -> list[Hint]:
        """The hints for a model of the seconds that an evaluation takes."""
        return [source.log_cost for source in self.sources if source.log_cost]

    def expected_loss(self, X: Array) -> Array:
        """(n,) in standard units: the mean over the sources and the objectives."""
        means = [h.posterior(X).mean for source in self.sources for h in source.losses.values()]
        return sum(means, 0 * X[:, 0]) / max(len(means), 1)

    def expects_failure(self, X: Array) -> Array:
        """(n,): where the sources that have seen failures predict one, on average."""
        return sum((hint.posterior(X).mean for hint in self.hints[-1]), 0 * X[:, 0]) < 0

    def prior_weights(self) -> Array:
        """(n_sources,): the weights before any result."""
        own = [max((hint.weight for hint in s.losses.values()), default=0) for s in self.sources]
        return shared_weights(np.array(own))

    def weights(self, X: Array, losses: Array) -> Array:
        """(n_sources,) on these results: the mean over the objectives that a source predicts."""
        totals, counts = np.zeros((2, len(self.sources)))
        for number, column in enumerate(losses.T):
            knowing = [i for i, source in enumerate(self.sources) if number in source.losses]
            if (rows := ~np.isnan(column)).sum() > 1 and knowing:
                totals[knowing] += _coefficients(self.hints[number], X[rows], column[rows])
                counts[knowing] += 1
        return totals / counts.clip(1)


def _coefficients(hints: Sequence[Hint], X: Array, losses: Array) -> Array:
    """The hints' standardised ridge coefficients on these results; those without skill shrink.

    The network's own slopes would understate a hint whose shape it can also learn for itself.
    """
    H = np.transpose([hint.posterior(X).mean for hint in hints])
    H = Scaling.standard(H).apply(H) * [hint.skill for hint in hints]
    ridge = (1 + SHRINKAGE * len(X)) * np.eye(len(hints))
    return np.linalg.solve(H.T @ H + ridge, H.T @ scores_of(losses)) * H.std(axis=0)
