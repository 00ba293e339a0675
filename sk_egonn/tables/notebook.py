"""A run as a notebook shows it."""

import numpy as np

from ..study.study import Study


def summary_html(study: Study) -> str:
    """How far a run has come, and its five best rows."""
    seen = study.observations()
    table = study.frame().loc[seen.numbers[seen.ranking()[:5]], :"origin"]
    headline = (
        f"{len(seen)} points: {seen.feasible.sum()} feasible, "
        f"{np.sum(seen.ok & ~seen.feasible)} infeasible, "
        f"{seen.failed.sum()} failed, {seen.pending.sum()} pending. Best first:"
    )
    return f"<p>{headline}</p>{table.to_html(escape=True)}"
