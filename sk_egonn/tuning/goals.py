"""What a search optimises and bounds: scores and times, as means over the folds."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._sklearn import Scorer, Unscored, scorer_name
from .._types import Array, Json
from ..space.constraints import Constraint

TIMES = ("fit_time", "score_time")


class Goals:
    """`direction` and `constraints` are the optimiser's. `scoring` adds their scorers.

    Without `objectives`, the optimiser's outcome "value" is the score that the search follows: of
    several, the one that `refit` names, else the first.
    """

    def __init__(self, search: Any) -> None:
        objectives, given = search.objectives, search.constraints
        names = [objectives] if isinstance(objectives, str) else list(objectives or [])
        self.objectives = {name: "minimize" if name in TIMES else "maximize" for name in names}
        self.objectives |= objectives if isinstance(objectives, Mapping) else {}
        self.direction = self.objectives or "maximize"
        self.constraints = [given] if isinstance(given, Constraint) else list(given or [])
        bounded = [constraint.name for constraint in self.constraints if not constraint.func]
        self.named = list(dict.fromkeys([*names, *bounded]))
        self.outcomes = self.named if names else ["value", *self.named]
        self.scoring, self.refit = search.scoring, search.refit
        self.alias = self.scoring if isinstance(self.scoring, str) else "score"  # of a sole scorer
        self._add_scorers()
        if len(names) == 1 and search.refit is True:
            self.refit = names[0]
        picks_one = callable(search.refit) or search.refit in names
        if len(names) > 1 and search.refit and not picks_one:
            raise ValueError(
                f"With several objectives no one candidate is best. Set refit to one of {names}, "
                "to a callable that picks from cv_results_, or to False."
            )

    def _add_scorers(self) -> None:
        """Those that an objective or a constraint names, and `scoring` lacks."""
        scoring, known = self.scoring, list(TIMES)
        if isinstance(scoring, Mapping):
            scorers = dict(scoring)
        elif isinstance(scoring, list | tuple | set):
            scorers = {name: name for name in scoring}
        elif callable(scoring) and not isinstance(scoring, Scorer):
            return  # a function may return a dict with those keys
        else:
            scorers = {self.alias: scoring}
            known.append("score")
        if missing := [name for name in self.named if name not in (*scorers, *known)]:
            if scoring is None and self.objectives and "score" not in self.named:
                scorers = {}
            self.scoring = scorers | {name: name for name in missing}
            if self.refit is True:
                self.refit = next(iter(self.objectives or scorers))

    def scores(self, records: Sequence[Json]) -> dict[str, Array]:
        """Each outcome on each of these folds; NaN where the fit failed."""
        measured = [self._measured(record) for record in records]
        return {name: np.array([fold[name] for fold in measured], float) for name in self.outcomes}

    @property
    def follows_one_score(self) -> bool:
        """Whether nothing else is weighed against it, so that candidates have one order."""
        return len(self.outcomes) == 1 and self.outcomes[0] not in TIMES and not self.constraints

    @property
    def first_scoring(self) -> object:
        """The scorer that the search follows, or that of its first objective, as it was given."""
        if not isinstance(self.scoring, Mapping | list | tuple | set):
            return self.scoring
        name = next(x for x in [*self.objectives, self.refit, *self.scoring] if x in self.scoring)
        return self.scoring[name] if isinstance(self.scoring, Mapping) else name

    def merit(self, record: Json) -> float:
        """The first objective on one fold, turned so that more is better. A failure is worst."""
        name = self.outcomes[0]
        value = float(self._measured(record)[name])
        if math.isnan(value):
            return -math.inf
        return -value if self.objectives.get(name) == "minimize" else value

    def error_in(self, record: Json) -> str | None:
        """What kept a fold from giving the outcomes, without the traceback."""
        if (traceback := record["fit_error"]) is not None:
            return re.split(r'  File ".*\n(?:  .*\n)*', traceback)[-1].strip()
        is_unscored = any(isinstance(x, Unscored) for x in self._measured(record).values())
        return "Scoring failed; a warning has the details." if is_unscored else None

    def label(self, record: Json) -> str:
        """The name of the score that "value" stands for, given the record of a fit that worked."""
        if not isinstance(scores := record["test_scores"], dict):
            return scorer_name(self.scoring)
        name = self._followed(scores)
        is_ours = name == "score" and isinstance(self.scoring, Mapping)
        return scorer_name(self.scoring[name]) if is_ours else name

    def _followed(self, scores: Json) -> str:
        is_named = isinstance(self.refit, str) and self.refit in scores
        return str(self.refit if is_named else next(iter(scores)))

    def _measured(self, record: Json) -> Json:
        if record["fit_error"] is not None:
            return dict.fromkeys(self.outcomes, np.nan)
        scores = record["test_scores"]
        scores = scores if isinstance(scores, dict) else {self.alias: scores}
        known = {name: record[name] for name in TIMES} | scores
        known = {"value": scores[self._followed(scores)], "score": scores.get(self.alias)} | known
        if isinstance(record["test_scores"], Unscored):  # a function that gives a dict has raised
            return {name: known.get(name, record["test_scores"]) for name in self.outcomes}
        if unknown := [name for name in self.outcomes if known.get(name) is None]:
            raise ValueError(f"{unknown} are none of the scores and times {[*scores, *TIMES]}.")
        return {name: known[name] for name in self.outcomes}
