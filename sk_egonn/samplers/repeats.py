"""Whether to repeat an experiment, by the knowledge gradient (Frazier et al., 2008).

One more measurement changes the posterior mean of a point's loss by a normal amount, whose standard
deviation is the *shift*. Its value is the expected gain in the recommendation, which changes when
the point and the best other one swap ranks.
Shapes: k points, m objectives.
"""

import numpy as np
from scipy import special

from .._types import Array
from ..acquisition.criteria import log_chance_within, log_ei
from ..networks.data import point_numbers
from ..space.domain import Domain
from ..study.observations import Observations
from ..surrogates.capabilities import LeavesOneOut, roughness_model
from ..surrogates.extremes import Screened
from ..surrogates.hints import Hints
from ..surrogates.model_list import MAX_COMPARED
from ..surrogates.run_model import RunModel
from ..surrogates.surrogate import Surrogate
from .settings import Settings

N_WEIGHTINGS = 16  # of several objectives, over which the gain is averaged
# The standard deviation of a point's departure from the model, as a multiple of the noise's.
# At 0.5, four replicates weigh as much as the model.
OWN_EFFECT = 0.5
MOST_UNEXPLAINED = 0.2  # of the variance, by held-out predictions, before noise is tested for
N_NOISE_REPEATS = 3  # with these, the estimated noise is above a third of the true in 95% of runs
TINY = 1e-12  # of the values' deviation: a shift that keeps the logarithms finite


class Replicator:
    """It has models of its own, so that it serves beside any sampler."""

    origin = "repeat"

    def __init__(self, models: RunModel, related: Hints) -> None:
        self.models, self.related = models, related

    def propose(
        self, told: Observations, domain: Domain, new: Array | None, rng: np.random.Generator
    ) -> Array | None:
        """The unit row to repeat, if it gains more than the `new` row, or there is no new row."""
        if new is not None and not domain.space.discrete[domain.free].any():
            return None  # a point beside an old one teaches as much as a repeat
        if told.is_informative():
            seen = self.models.observe(told, self.related)
            if len(outliers := self._unconfirmed_outliers(told, domain)):
                return outliers[0]
            ranking = seen.ranking()
            ranked = seen.unit[ranking[(seen.regular & _is_in(domain, seen))[ranking]]]
            rows = np.unique(ranked, axis=0)
            self.models.fit(seen, np.flatnonzero(~seen.pending), hints=self.models.hints)
            if len(rows) and self._needs_a_replicate(seen, has_new=new is not None):
                return ranked[domain.count_among(ranked[:MAX_COMPARED], seen.unit).argmin()]
            if len(rows) and self._is_noisy():
                best = int(self._log_gains(seen, domain, rows, new, rng).argmax())
                return rows[best] if best < len(rows) else None
        return _least_tried(told, domain) if new is None else None

    def _unconfirmed_outliers(self, told: Observations, domain: Domain) -> Array:
        """Results so good that the models leave them out, and that nothing has confirmed."""
        rows = self.models.outliers
        is_good = np.any(told.losses[rows] < np.nanmedian(told.losses, axis=0), axis=1)
        unit = told.unit[rows[is_good & _is_in(domain, told)[rows]]]
        return unit[domain.count_among(unit, told.unit) == 1]

    def _needs_a_replicate(self, seen: Screened, has_new: bool) -> bool:
        """On a grid no two points are close, so only a replicate can tell noise from roughness.

        One shows whether there is noise. It may differ little by chance, so a few more follow
        before new points are trusted again.
        """
        if seen.regular.sum() < Settings.least_results or seen.problem.space.continuous.any():
            return False
        n_repeats = len(seen) - len(np.unique(seen.unit, axis=0))
        wanted = N_NOISE_REPEATS if has_new and self._is_noisy() else 1
        fitted = [surrogate for surrogate in self.models.objectives if surrogate.is_fitted]
        return n_repeats < wanted and any(map(_predicts_poorly, fitted))

    def _is_noisy(self) -> bool:
        fitted = [s for s in (*self.models.objectives, *self.models.constraints) if s.is_fitted]
        return all(s.is_fitted for s in self.models.objectives) and any(map(_shows_noise, fitted))

    def _log_gains(
        self,
        seen: Screened,
        domain: Domain,
        old: Array,
        new: Array | None,
        rng: np.random.Generator,
    ) -> Array:
        """The log knowledge gradient of each `old` row, and then of the `new` one.

        The new row is credited with its whole uncertainty, as if it were measured exactly. That
        stands for the later steps that it makes possible, which a one-step lookahead ignores.
        """
        rows = old if new is None else np.r_[old, [new]]
        X, is_old = domain.space.features(rows), np.arange(len(rows)) < len(old)
        n_pending = domain.count_among(rows, seen.unit[seen.pending])

        def posterior(surrogate: Surrogate) -> tuple[Array, Array, Array]:
            noise = max(surrogate.noise_share(), TINY)
            mean, std = _with_own_effects(surrogate, X, noise)
            later = std * noise / np.sqrt(noise**2 + n_pending * std**2)  # once those are told
            shift = np.where(is_old, later**2 / np.hypot(later, noise), later)
            return mean, std, np.maximum(shift, TINY)

        # The log chances that a point is feasible, and that a measurement reverses that verdict.
        feasible, reverses = np.zeros(len(rows)), np.full(len(rows), -np.inf)
        for surrogate, bounds in zip(self.models.constraints, seen.problem.bounds.T, strict=True):
            if surrogate.is_fitted:
                (mean, std, shift), (low, high) = posterior(surrogate), surrogate.warp.apply(bounds)
                feasible += log_chance_within(mean, std, low, high)
                margin = np.minimum(abs(mean - low), abs(high - mean))
                reverses = np.logaddexp(reverses, special.log_ndtr(-margin / shift))

        means, _, shifts = np.transpose([posterior(s) for s in self.models.objectives], (1, 0, 2))
        weights = rng.dirichlet(np.ones(len(means)), N_WEIGHTINGS)
        losses, shifts = weights @ means, np.sqrt(weights**2 @ shifts**2)
        leads = _best_others(losses, is_old & (feasible > np.log(0.5))) - losses
        by_loss = feasible + log_ei(abs(leads), shifts, 0)
        by_verdict = reverses + np.log(leads.clip(0), where=leads > 0, out=leads * 0 - np.inf)
        return special.logsumexp(np.logaddexp(by_loss, by_verdict), axis=0)


def _with_own_effects(surrogate: Surrogate, X: Array, noise: float) -> tuple[Array, Array]:
    """The means and deviations, if each point may depart from the model by an effect of its own.

    Only its own measurements show that effect. Without it, a model that has wrongly smoothed over
    a good point would never have that point measured again.
    """
    mean, std = surrogate.belief(X, noisy=False)
    points = point_numbers(np.r_[X, surrogate.X])
    ours, measured = points[: len(X)], points[len(X) :]
    counts, sums = (np.bincount(measured, w, len(points))[ours] for w in (None, surrogate.targets))
    kept = 1 / (1 + counts * OWN_EFFECT**2)  # the model's share, beside the measurements'
    variances = (kept * std) ** 2 + kept * (OWN_EFFECT * noise) ** 2
    return kept * (mean + OWN_EFFECT**2 * sums), np.sqrt(variances)


def _best_others(losses: Array, eligible: Array) -> Array:
    """For each column of these (weightings, k) losses, the least of the other eligible ones.

    To have nothing to recommend counts as one deviation worse than the worst point.
    """
    nothing = losses.max(axis=1, keepdims=True) + 1
    ranked = np.sort(np.c_[losses[:, eligible], nothing, nothing], axis=1)
    first, second = ranked[:, :1], ranked[:, 1:2]
    return np.where((losses == first) & eligible, second, first)


def _shows_noise(surrogate: Surrogate) -> bool:
    """Whether replicates differ; without any, whether the model estimates much noise."""
    points = point_numbers(surrogate.X)
    if (n_points := points.max() + 1) < len(points):
        return bool(len(np.unique(np.c_[points, surrogate.y], axis=0)) > n_points)
    return surrogate.noise_share() >= Settings.low_noise


def _predicts_poorly(surrogate: Surrogate) -> bool:
    if isinstance(model := roughness_model(surrogate.model), LeavesOneOut):
        return bool(np.mean(model.leave_one_out()[0] ** 2) > MOST_UNEXPLAINED)
    return False


def _is_in(domain: Domain, seen: Observations) -> Array:
    """Which trials could be asked again as they stand."""
    is_same = np.isclose(domain.snap(seen.unit.clip(0, 1)), seen.unit, rtol=0, atol=1e-9)
    return seen.allowed & is_same.all(axis=1)


def _least_tried(seen: Observations, domain: Domain) -> Array | None:
    """Points take turns, the better ones first. Those that only ever failed come last."""
    rows = np.r_[seen.ranking(), np.flatnonzero(seen.pending)]
    rows = rows[_is_in(domain, seen)[rows]]
    rows = rows if seen.failed[rows].all() else rows[~seen.failed[rows]]
    if not len(rows):
        return None
    points = point_numbers(seen.unit)
    return seen.unit[rows[np.bincount(points)[points[rows]].argmin()]]
