"""Which parameters matter."""

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy import stats
from scipy.stats import qmc

from .._threads import one_thread
from .._types import Array
from ..space.effects import replaced
from ..space.space import Space
from .analysis import Analysis
from .outcome import OutcomePosterior
from .validation import Validation

LOG2_SOBOL_POINTS = 10  # enough for two digits of an index
N_SHUFFLES, MAX_TESTED = 8, 200  # values tried in place of each result's own; results a fold
# Standard errors by which a parameter must lower the held-out error. On 30 noisy results, about
# one idle parameter in fifteen passes this, and a third of the weak real ones do not.
LEAST_EVIDENCE = 1.2
# If no parameter passes alone but the model explains this share of the variance, all of them count.
CLEAR_SKILL = 0.5

NOTHING_LEARNED = "The model predicts no better than chance, so no parameter is known to matter."

# They take seconds on a large run, and one page asks for them three times.
_KNOWN: WeakKeyDictionary[OutcomePosterior, pd.Series] = WeakKeyDictionary()


def has_learned(analysis: Analysis, outcome: str | None) -> bool:
    """Whether the model predicts better than chance, and a tuner's candidates really differ."""
    name, posterior = analysis.name(outcome), analysis.posterior(outcome)
    if not analysis.fold_scores.differ(analysis.seen.numbers[analysis.seen.full], name):
        return False
    return bool(posterior.sides or posterior.validation.explained)


def mean_importances(analysis: Analysis) -> pd.Series:
    """Over the objectives of which something has been learned."""
    names = [name for name in analysis.problem.objectives if analysis.is_modelled(name)]
    learned = [name for name in names if has_learned(analysis, name)]
    names = learned or names[:1] or analysis.problem.objectives
    shares = pd.concat([importances(analysis, name) for name in names], axis=1).mean(axis=1)
    return shares.sort_values(ascending=False, kind="stable").rename("importance")


def importances(analysis: Analysis, outcome: str | None = None) -> pd.Series:
    """Total Sobol indices of the predicted mean, by Jansen's estimator; the largest first.

    A parameter that does not help to predict held-out results has none. Where few results lie,
    a model has bumps along every parameter, which would otherwise be counted. Its share is not
    handed to the others, since it may be real.

    An ingredient cannot change alone, so the others of its mixture follow in proportion.
    """
    if (posterior := analysis.posterior(outcome)) not in _KNOWN:
        _KNOWN[posterior] = _total_indices(analysis, outcome)
    return _KNOWN[posterior].copy()


def _total_indices(analysis: Analysis, outcome: str | None) -> pd.Series:
    space, posterior = analysis.problem.space, analysis.posterior(outcome)
    owners = np.array([axis.name for axis in space.axes])
    shares = pd.Series(0.0, list(dict.fromkeys(owners[space.varies].tolist())), name="importance")
    if not has_learned(analysis, outcome):
        return shares
    names = shares.index.tolist()
    if not posterior.sides and posterior.validation.folds and len(names) > 1:
        unit = analysis.screened.unit[posterior.rows]
        evidence = {n: _evidence(posterior.validation, space, unit, owners == n) for n in names}
        proven = [name for name in names if evidence[name] >= LEAST_EVIDENCE]
        if proven or posterior.validation.explained < CLEAR_SKILL:
            names = proven

    draws = qmc.Sobol(2 * space.n_axes, rng=0).random_base2(LOG2_SOBOL_POINTS)
    first, second = map(space.evenly, np.split(draws, 2, axis=1))

    def mean(unit: Array) -> Array:
        return posterior.mean(space.features(space.unit(space.unmixed(unit)))) / 2

    base = mean(first)
    scale = np.ptp(base) or 1  # so that no square overflows

    def variance(redrawn: Array) -> float:
        return float(np.mean(((mean(redrawn) - base) / scale) ** 2) / 2)

    total = np.var(base / scale)
    for name in names:
        shares[name] = variance(replaced(space, first, owners == name, second)) / (total or 1)
    return shares.clip(upper=1).sort_values(ascending=False, kind="stable")


def _evidence(validation: Validation, space: Space, unit: Array, axes: Array) -> float:
    """How much the held-out errors grow once these axes are averaged out, in standard errors."""
    rng, growths = np.random.default_rng(0), []
    for model, test in validation.folds:
        test = test[:MAX_TESTED]
        rows = np.tile(unit[test], (N_SHUFFLES, 1))
        rows = replaced(space, rows, axes, unit[rng.integers(len(unit), size=len(rows))])
        with one_thread():
            means = model.mean(space.features(rows))
        without = means.reshape(N_SHUFFLES, -1).mean(axis=0)
        targets = validation.targets[test]
        growths.append(abs(targets - without) - abs(targets - validation.mean[test]))
    growth = np.concatenate(growths)
    return float(growth.mean() / (stats.sem(growth) or 1))
