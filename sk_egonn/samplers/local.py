"""Local steps: when to take one, which points it learns from, and where it may go."""

import numpy as np

from .._types import Array
from ..acquisition.climbing import Box
from ..space.domain import Domain
from ..surrogates.extremes import Screened
from ..surrogates.warps import size_of

MAX_NEIGHBOURS = 256
NEEDLE = 12  # median deviations below the median: eight standard ones, were it noise


def _losses(seen: Screened) -> Array:
    """The regular results' losses, near 1 in size so that no difference overflows."""
    losses = np.where(seen.regular, seen.losses[:, 0], np.nan)
    return losses / size_of(np.nan_to_num(losses))


def has_needle(seen: Screened) -> bool:
    """Whether the best result is so far ahead that a global model takes its basin for noise."""
    losses = _losses(seen)[seen.feasible & seen.regular]
    if not len(losses):
        return False
    best, middle = losses.min(), np.median(losses)
    return bool((middle - best) / NEEDLE > np.median(abs(losses - middle)))


def is_local_turn(seen: Screened, d: int) -> bool:
    """Stay with a kind of step, local or global, while it pays; switch when it misses.

    It reads only the history, so a reopened run goes on as it would have.
    """
    finished = np.flatnonzero(~seen.pending)
    merit, last = _merit(seen)[finished], seen.origins[finished[-1]]
    before, now = merit[:-1].min(), merit[-1]
    paid = now < before and before - now > _worthwhile(
        merit, (seen.feasible & seen.regular)[finished], d
    )
    local = {"local": paid, "global": not paid}.get(last, False)
    if _is_guarded(seen, finished) and last == "local":  # shorter steps come in threes
        local |= any(seen.origins[i] != "local" for i in finished[-3:])
    running = [seen.origins[i] for i in np.flatnonzero(seen.pending)]
    share = 2 / 3 if local else 1 / 3  # of the workers, for local steps
    return running.count("local") < share * (len(running) + 1) - 0.5 if running else local


def _is_guarded(seen: Screened, rows: Array) -> bool:
    """Whether a step among these rows relies on models of constraints or failures too."""
    return bool(seen.problem.simulated) or not seen.regular[rows].all()


def _merit(seen: Screened) -> Array:
    """Lower is better: the loss, else the violation placed above every loss, else infinity."""
    losses = _losses(seen)
    worst = np.max(losses[seen.feasible & seen.regular], initial=0)
    merit = np.where(seen.feasible, losses, worst + (abs(worst) + 1) * seen.violations())
    return np.where(seen.regular, merit, np.inf)


def _worthwhile(merit: Array, feasible: Array, d: int) -> float:
    """A gain counts if it shows against the best's lead, and against the run's whole gain."""
    finite = merit[np.isfinite(merit)]
    rank = min(d + 1, len(finite) - 1)
    lead = np.partition(finite, rank)[rank] - finite.min()
    early = merit[feasible][: d + 1].min() if feasible.any() else finite.min()
    return float(max(1e-2 * lead, 1e-3 * (early - finite.min())))


def neighbourhood(domain: Domain, seen: Screened, centre: int) -> tuple[Array, Box]:
    """The rows nearest to `centre`, about enough for a quadratic, and a box among the nearest."""
    space = domain.space
    d, here = int(space.varies.sum()), seen.unit[centre]
    finished = np.flatnonzero(~seen.pending)
    offsets = space.features(seen.unit[finished]) - space.features(here[None])
    rows = finished[np.argsort(np.einsum("ij,ij->i", offsets, offsets), kind="stable")]
    count = min(int(0.6 * d * (d + 3)) + 6, 8 * d, MAX_NEIGHBOURS)
    rows = rows[np.cumsum(seen.regular[rows]) <= count][: 2 * count]

    radii = np.maximum(np.ptp(seen.unit[rows], axis=0) / 2, 1e-12)
    distances = np.sort(np.max(abs(seen.unit[rows] - here) / radii * space.ordered, axis=1))
    # Many dimensions, and more models that can be wrong, call for shorter steps.
    trust = 0.4 if _is_guarded(seen, rows) else np.clip(7.2 / d, 0.4, 1.2)
    reach = trust * distances[min(d + 1, len(rows) - 1)] * radii
    reach = np.maximum(reach, 1 / space.levels) * space.ordered
    return rows, Box.within(domain, here[None], here - reach, here + reach)
