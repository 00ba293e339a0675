"""What a search knows before it begins: the user's related runs, and the package's experience."""

from collections.abc import Sequence
from typing import Any

from sklearn.base import is_classifier

from .._sklearn import scorer_name
from ..experience import Experience, knows
from ..surrogates.sources import listed
from .goals import Goals
from .results import as_related
from .rounds import Rounds


def experience_for(search: Any, goals: Goals, X: Any, y: Any) -> Experience | None:
    """If it is to give the space or be a source. Without a space, an unknown estimator raises."""
    needs_space = search.search_spaces is None and search.param_distributions is None
    if not needs_space and not (search.use_experience and knows(search.estimator)):
        return None
    if (name := scorer_name(goals.first_scoring)) == "score":
        name = "accuracy" if is_classifier(search.estimator) else "r2"
    return Experience(search.estimator, X, y, scoring=name)


def sources_of(
    search: Any, goals: Goals, experience: Experience | None, rounds: Sequence[Rounds | None]
) -> list[object]:
    """The user's, in order, and then the experience, unless they have given one themselves."""
    sources = [as_related(run, goals) for run in listed(search.related)]
    if experience and search.use_experience and not any(isinstance(x, Experience) for x in sources):
        sources.append(experience)
    free = next(filter(None, rounds), None)

    def adapted(experience: Experience) -> Experience:
        if free is not None:
            experience = experience.with_free(free.name, free.stages[0], free.stages[-1])
        return experience.in_a_hurry() if search._is_cost_aware else experience

    return [adapted(x) if isinstance(x, Experience) else x for x in sources]
