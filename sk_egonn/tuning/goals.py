"""What a search optimises and bounds: scores and times, as means over the folds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._types import Json
from ..space.constraints import Constraint

TIMES = ("fit_time", "score_time")


class Goals:
    """`direction` and `constraints` are the optimiser's. `scoring` adds their scorers."""

    def __init__(self, search: Any) -> None:
        objectives, scoring, self.refit = search.objectives, search.scoring, search.refit
        names = [objectives] if isinstance(objectives, str) else list(objectives or [])
        self.objectives = {name: "minimize" if name in TIMES else "maximize" for name in names}
        self.objectives |= objectives if isinstance(objectives, Mapping) else {}
        self.direction = self.objectives or "maximize"
        given = search.constraints
        self.constraints: list[Constraint] = (
            [given] if isinstance(given, Constraint) else list(given or [])
        )
        self.named = list(
            dict.fromkeys([*names, *(c.name for c in self.constraints if not c.func)])
        )
        self.alias = scoring if isinstance(scoring, str) else "score"  # of a single scorer

        is_many = isinstance(scoring, Mapping | list | tuple | set)
        known = (
            dict(scoring)
            if isinstance(scoring, Mapping)
            else {n: n for n in scoring}
            if is_many
            else {self.alias: scoring}
        )
        missing = [n for n in self.named if n not in (*known, *TIMES, *["score"] * (not is_many))]
        self.scoring = scoring
        if missing and not callable(scoring):  # which may return a dict with those keys
            if scoring is None and names and "score" not in self.named:
                known = {}
            self.scoring = known | {name: name for name in missing}
            if self.refit is True:
                self.refit = names[0] if names else next(iter(known))
        if len(names) == 1 and search.refit is True:
            self.refit = names[0]
        if (
            len(names) > 1
            and search.refit
            and not (callable(search.refit) or search.refit in names)
        ):
            raise ValueError(
                f"With several objectives no one candidate is best. Set refit to one of {names}, "
                "to a callable that picks from cv_results_, or to False."
            )

    def outputs(self, folds: Sequence[Json]) -> dict[str, float]:
        """For the optimiser; NaN for all if a fold failed."""
        measured = [self._measured(fold) for fold in folds]
        wanted = self.named if self.objectives else ["value", *self.named]
        if None in measured:
            return dict.fromkeys(wanted, np.nan)
        if unknown := [name for name in wanted if name not in measured[0]]:  # type: ignore[operator]
            raise ValueError(
                f"{unknown} are none of the scores and times {list(measured[0] or ())}."
            )
        return {name: float(np.mean([fold[name] for fold in measured])) for name in wanted}  # type: ignore[index]

    def _measured(self, fold: Json) -> Json | None:
        """Of several scores, the value is the one that `refit` names, else the first."""
        scores = fold["test_scores"]
        if fold["fit_error"] is not None:
            return None
        if not isinstance(scores, dict):
            scores = {"score": scores, self.alias: scores}
        value = scores.get(
            self.refit if isinstance(self.refit, str) else "", next(iter(scores.values()))
        )
        return {"value": value, **scores, **{name: fold[name] for name in TIMES}}
