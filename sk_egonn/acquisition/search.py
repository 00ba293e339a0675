"""Maximisers of an acquisition function. Each returns a few unit rows, best first."""

from collections.abc import Callable

import numpy as np
from scipy import optimize

from .._types import Array
from ..space.domain import Domain
from .climbing import Box, Climber
from .function import AcquisitionFunction

N_CANDIDATES, MAX_CANDIDATES = 128, 2048  # a batch to score: usually, and in a large catalog
FINE_REACHES = 0.03, 0.01, 0.003  # of the ranges, where there is no gradient to climb
EXCHANGED = 1 / 3  # of the perturbed recipes under `max_used`: one kind of move among three


def multistart(
    acquisition: AcquisitionFunction, domain: Domain, box: Box, rng: np.random.Generator
) -> Array:
    """Score uniform rows and perturbed anchors, then climb from the best two of each."""
    if not domain.free.any():
        return domain.admit(box.low[None], 1)
    uniform = rng.uniform(box.low, box.high, (_n_candidates(domain), len(box.low)))
    for column in (c for c in domain.space.catalogs if box.high[c] > box.low[c]):
        levels = int(domain.space.levels[column])  # no row twice before each has had its turn
        uniform[:, column] = (np.resize(rng.permutation(levels), len(uniform)) + 0.5) / levels
    pools = uniform, _perturbed(domain, box, 0.5, rng)
    starts = np.vstack([_best(acquisition, domain, rows, 2) for rows in pools])
    if not len(starts) or not np.any(box.high > box.low):
        return starts
    space = domain.space
    smooth = space.real.any() and acquisition.is_differentiable(starts[:1])
    if smooth:
        climbed = Climber(acquisition, domain, box).climb(starts[np.argsort(-acquisition(starts))])
        starts = _best(acquisition, domain, np.r_[climbed, starts], 4)
    is_sparse = any(mixture.is_sparse for mixture in domain.mixtures)
    if not smooth or is_sparse or (space.varies & space.discrete).any():
        # A step shorter than a level is as long as one, so few levels need few rounds.
        finer = [reach for reach in FINE_REACHES if reach * space.levels[domain.free].max() > 1]
        for reach in (0.2, 0.05) if smooth else (0.3, 0.1, *finer):
            nearby = _perturbed(domain, box._replace(anchors=starts), reach, rng)
            starts = _best(acquisition, domain, np.r_[starts, nearby], 4)
    return starts


def evolution(
    acquisition: AcquisitionFunction, domain: Domain, box: Box, rng: np.random.Generator
) -> Array:
    """Differential evolution, as in the paper."""
    found = optimize.differential_evolution(
        lambda columns: np.minimum(-acquisition(domain.snap(columns.T)), 1e100),
        optimize.Bounds(box.low, box.high),
        maxiter=100,
        tol=0,
        atol=1e-3,
        polish=False,
        updating="deferred",
        vectorized=True,
        rng=rng,
    )
    return _best(acquisition, domain, found.population, 4)


Search = Callable[[AcquisitionFunction, Domain, Box, np.random.Generator], Array]
SEARCHES: dict[str, Search] = {"multistart": multistart, "differential-evolution": evolution}


def _n_candidates(domain: Domain) -> int:
    sizes = [axis.high + 1 for axis in domain.space.catalogs.values()]
    return min(max([N_CANDIDATES, *sizes]), MAX_CANDIDATES)


def _best(acquisition: AcquisitionFunction, domain: Domain, rows: Array, count: int) -> Array:
    """The rows with the highest acquisition values, among those that may be asked."""
    rows = domain.snap(rows)
    rows = rows[np.argsort(-acquisition(rows), kind="stable")]
    if not domain.cheap:
        return rows[domain.is_new(rows)][:count]
    rows = domain.admit(rows, 2 * count)  # it may move a row, so they are scored again
    return rows[np.argsort(-acquisition(rows))[:count]] if len(rows) else rows


def _perturbed(domain: Domain, box: Box, reach: float, rng: np.random.Generator) -> Array:
    """Anchors moved along all axes or about two, by steps from `reach` down to 1/150 of it."""
    space, n = domain.space, _n_candidates(domain)
    shape, axes = (n, space.n_axes), np.flatnonzero(domain.free)
    everywhere = (rng.random((n, 1)) < 0.5) & space.real
    moved = everywhere | (rng.random(shape) < 1 / len(axes))
    moved[np.arange(n), rng.choice(axes, n)] = True
    sizes = (box.high - box.low) * reach * 10 ** rng.uniform(-2.2, 0, (n, 1))
    steps = np.maximum(sizes, 1 / space.levels) * rng.standard_normal(shape)
    rows = box.anchors[rng.integers(len(box.anchors), size=n)]
    elsewhere = np.where(space.ordered, rows + steps, rng.random(shape))
    for column, axis in space.catalogs.items():
        if axis.high >= N_CANDIDATES:  # a step in a large catalog is to a row that is alike
            codes = space.codes(box.anchors)[:, column]
            alike = axis.neighbours(codes[~np.isnan(codes)]).ravel()
            if len(alike):
                elsewhere[:, column] = (rng.choice(alike, n) + 0.5) / space.levels[column]
    perturbed = np.where(moved, elsewhere, rows)
    for mixture in (mixture for mixture in domain.mixtures if mixture.is_sparse):
        cells = np.ix_(rng.random(n) < EXCHANGED, mixture.columns)
        perturbed[cells] = _exchanged(rows[cells], rng)
    return perturbed.clip(box.low, box.high)


def _exchanged(recipes: Array, rng: np.random.Generator) -> Array:
    """With one ingredient's place in its range given to another. No small step can do that."""
    rows, draws = np.arange(len(recipes)), rng.random(recipes.shape)
    is_used = recipes > recipes.min(axis=1, keepdims=True)
    leaving, entering = (draws + is_used).argmax(axis=1), (draws + is_used).argmin(axis=1)
    exchanged = recipes.copy()
    exchanged[rows, leaving], exchanged[rows, entering] = 0, recipes[rows, leaving]
    return exchanged
