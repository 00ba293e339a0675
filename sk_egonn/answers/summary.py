"""A short text on what a run has learned. It says only what the data supports."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import stats

from .._types import Array
from ..space.constraints import Constraint
from ..space.effects import inwards
from ..study.objectives import Miss
from ..study.observations import Observations, undominated
from ..study.problem import Problem
from ..study.study import Study
from ..study.trial import Outputs
from ..surrogates.warps import replicate_means, size_of
from .analysis import Analysis
from .calibration import identifiability
from .importance import has_learned, importances
from .outcome import OutcomePosterior
from .outlook import expected_gain
from .recommendation import LEAST_RESULTS, Front, believed_front, chance_of_meeting

LEVEL = 0.9
Z = float(stats.norm.ppf((1 + LEVEL) / 2))
LEAST_SHARE = 0.05  # of the variance, for a parameter to matter; of a deviation, for a gain
AT_BOUND, INWARD = 0.01, 0.15  # of a range: how near counts as on a bound; how far in to compare
LEAST_SLOPE = 0.03  # of the values' deviation, over that step, for a bound to hold the search back
AT_LIMIT = 1e-3  # of the range of a constrained quantity: how near counts as at its limit
SUSPECT = 6.5  # held-out deviations by which a result must be missed
MAX_LISTED = 10  # trials or parameters in one sentence


def counts(seen: Observations) -> str:
    kinds = {
        "of them incomplete": seen.counted & ~seen.complete,
        "of them at a low fidelity": seen.low_fidelity,
        "failed": seen.failed,
        "stopped early": seen.stopped,
        "pending": seen.pending,
    }
    others = [f"{rows.sum()} {kind}" for kind, rows in kinds.items() if rows.any()]
    results = "1 result" if seen.ok.sum() == 1 else f"{seen.ok.sum()} results"
    return ", ".join([results, *others]) + "."


def summarize(
    study: Study, analysis: Analysis | None, front: Front, number: int, labels: Mapping[str, str]
) -> str:
    """`number` is the recommended trial's, and `labels` has other names for some outcomes."""
    seen, problem = study.observations(), study.problem
    lines = [counts(seen)]
    point = problem.space.named(study.table.codes[number])
    shown = ", ".join(
        f"{name} = {x:.4g}" if isinstance(x, float) else f"{name} = {x!r}"
        for name, x in point.items()
    )
    lines.append(f"Recommended: trial {number}, with {shown}.")
    lines += _standing(seen, front)
    lines += _computed(problem, study.trials[number].outputs)
    if (
        analysis is None
        or seen.counted.sum() < LEAST_RESULTS
        or not all(map(analysis.is_modelled, problem.objectives))
    ):
        caveat = "With so few results, the model has learned nothing yet."
        if seen.low_fidelity.any():
            caveat = "With so few results at full fidelity, the model cannot be checked yet."
    elif number not in analysis.screened.numbers:
        caveat = "It is so far from all other results that the model leaves it out."
    else:
        row = int(np.searchsorted(analysis.screened.numbers, number))
        return "\n".join([*lines, *_Summary(analysis, front, row, labels).lines()])
    measured = zip(problem.outcomes, study.table.outcomes[number], strict=True)
    readings = ", ".join(f"{labels.get(name, name)} = {x:.4g}" for name, x in measured)
    return "\n".join([*lines, f"It measured {readings}, which is unconfirmed.", caveat])


def findings(analysis: Analysis, number: int, name: str, labels: Mapping[str, str]) -> list[str]:
    """What matters to this objective, and the bounds and constraints at this trial."""
    if number not in analysis.screened.numbers:
        return []
    row = int(np.searchsorted(analysis.screened.numbers, number))
    summary = _Summary(analysis, believed_front(analysis), row, labels)
    return [*summary._what_matters(name), *summary._constraints()]


def _computed(problem: Problem, outputs: Outputs) -> Iterator[str]:
    """The outputs behind each computed objective."""
    for name, objective in problem.computed.items():
        value, reads = objective.evaluate(outputs)
        numbers = [f"{n} = {x:.5g}" for n in reads if isinstance(x := outputs[n], float)]
        if name in problem.curve_misses:
            yield f"Its {reads[0]} misses the target by {value:.4g}, as a root mean square."
        elif isinstance(objective, Miss):
            yield f"It gave {numbers[0]}, for a {objective.target}: a miss of {value:.4g}."
        elif numbers:
            yield f"It gave {', '.join(numbers)}, so {name} = {value:.4g}."


def _standing(seen: Observations, front: Front) -> Iterator[str]:
    """How the recommended point stands among those of the front. Replicates count once."""
    count = len(np.unique(seen.unit[np.isin(seen.numbers, front.numbers)], axis=0))
    if np.any(front.losses != front.losses[0]):
        yield f"It is a compromise among the {count} points of the Pareto front."
    elif count > 1:
        yield f"It is one of {count} points that tie for the best."
    elif len(seen.problem.objectives) > 1:
        yield "It is the only point of the Pareto front."


@dataclass
class _Summary:
    analysis: Analysis
    front: Front
    row: int  # the recommended one, of `analysis.screened`
    labels: Mapping[str, str]

    def lines(self) -> Iterator[str]:
        objectives = self.analysis.problem.objectives
        for name in objectives:
            if len(objectives) > 1:
                yield f"{name}:"
            yield from self._objective(name)
        yield from self._constraints()
        is_open = not all(map(self._is_met, objectives))
        if is_open and all(has_learned(self.analysis, name) for name in objectives):
            yield self._outlook()
        yield from self._suspects()

    def _objective(self, name: str) -> Iterator[str]:
        values = self.analysis.measured(name)
        if np.nanmin(values) == np.nanmax(values):
            yield (
                f"Every result has {self.labels.get(name, name)} = {np.nanmin(values):.4g}, so no "
                "parameter has shown an effect."
            )
        else:
            miss = self.analysis.problem.misses.get(name)
            if not miss or self.analysis.posterior(name).noise:  # an exact miss has been given
                is_number = miss and not miss.target.low.ndim  # its miss would hide the side
                yield self._true_value(miss.inputs[0] if miss and is_number else name)
            yield from self._what_matters(name)
            if miss:
                yield from identifiability(self.analysis, miss, self.row, LEVEL)

    def _readings(self, name: str) -> Array:
        """All measurements at the recommended point."""
        seen, values = self.analysis.screened, self.analysis.measured(name)
        return values[np.all(seen.unit == seen.unit[self.row], axis=1) & ~np.isnan(values)]

    def _fold_table(self, name: str) -> Array:
        """One row a row of `analysis.screened`; no columns unless there are folds to compare."""
        table = self.analysis.fold_scores.table(self.analysis.screened.numbers, name)
        return table if table.shape[1] > 1 and np.isfinite(table[self.row]).all() else table[:, :0]

    def _true_value(self, name: str) -> str:
        readings, label = self._readings(name), self.labels.get(name, name)
        measured = np.sum(readings / len(readings))
        ends = self._interval(name, measured)
        average = f", as the mean of {len(readings)}" * (len(readings) > 1)
        if ends is None:
            return (
                f"It measured {measured:.4g}{average}. That is unconfirmed: the other results "
                "neither bear it out nor rule it out. Repeat it to be sure."
            )
        low, centre, high = ends
        width = (high / 2 - low / 2) / (max(abs(low), abs(high)) or 1)
        digits = int(np.clip(2.2 - math.log10(width + 1e-12), 3, 7))
        return (
            f"It measured {measured:.{digits}g}{average}. Its true {label} is about "
            f"{centre:.{digits}g} ({LEVEL:.0%} interval: {low:.{digits}g} to {high:.{digits}g})."
        )

    def _interval(self, name: str, measured: float) -> tuple[float, float, float] | None:
        """The true value between the ends of its interval, or None if nothing bears on it."""
        posterior, table = self.analysis.posterior(name), self._fold_table(name)
        if table.size:
            seen, folds = self.analysis.screened, self.analysis.fold_scores
            rivals, number = seen.numbers[seen.feasible], seen.numbers[self.row]
            if len(self.analysis.problem.objectives) > 1:  # it was not picked for this one
                rivals = seen.numbers[[self.row]]
            low, centre, high = folds.winners_interval(rivals, number, name, posterior.sign, LEVEL)
            return low, centre, high
        if self.analysis.fold_scores or self.row not in posterior.rows:
            return None
        if not has_learned(self.analysis, name) and len(self._readings(name)) < 3:
            return None
        mean, std = self._estimate(posterior)
        low, centre, high = np.sort(posterior.in_own_units(mean + std * np.array([-Z, 0, Z])))
        if not posterior.noise:  # a trip through the warp and back costs digits
            return min(low, measured), measured, max(high, measured)
        return low, centre, high

    def _estimate(self, posterior: OutcomePosterior) -> tuple[float, float]:
        """In warped units. As a posterior, it allows for the point's having been picked."""
        mean, std = (part[posterior.rows == self.row][0] for part in posterior.estimates)
        return mean, std * posterior.widening

    def _what_matters(self, name: str) -> Iterator[str]:
        if not has_learned(self.analysis, name):
            yield (
                "The model has learned nothing: it cannot tell the differences between results "
                "from chance. So nothing can be said of what matters, or of what more evaluations "
                "would gain."
            )
            return
        if explained := self.analysis.posterior(name).validation.explained:
            # To a tuner's user, "the model" would be the estimator.
            model = "The search's own model" if self.analysis.fold_scores else "The model"
            yield (
                f"{model} explains {explained:.0%} of the variance in results that it has not seen."
            )
        shares = importances(self.analysis, name)
        if len(matter := shares[shares >= LEAST_SHARE]):
            listed = ", ".join(f"{n} ({share:.0%})" for n, share in matter.items())
            yield f"What matters: {listed}."
        if 0 < len(slight := shares.index[(shares > 0) & (shares < LEAST_SHARE)]) <= MAX_LISTED:
            yield f"What matters a little: {', '.join(slight)}."
        if 0 < len(unproven := shares.index[shares == 0]) <= MAX_LISTED:
            yield f"No effect has been shown yet for: {', '.join(unproven)}."
        if not self._is_set_point_near(name) and not self._is_met(name):
            yield from self._bounds_that_bind(name)

    def _is_met(self, name: str) -> bool:
        """Whether it is a miss of 0, which nothing can improve on."""
        return name in self.analysis.problem.misses and not self._readings(name).any()

    def _is_set_point_near(self, name: str) -> bool:
        """A miss rises on both sides of a number that is met, so its slope blames no bound."""
        problem = self.analysis.problem
        if name not in problem.misses or name in problem.curve_misses:
            return False
        usual = _deviation(self.analysis.posterior(name).surrogate.y)
        return bool(self._readings(name).mean() < LEAST_SHARE * usual)

    def _bounds_that_bind(self, name: str) -> Iterator[str]:
        space, posterior = self.analysis.problem.space, self.analysis.posterior(name)
        here = self.analysis.screened.unit[[self.row]]
        codes = space.codes(here)[0]
        for parameter, column in space.branch(codes).items():
            axis, place = space.axes[column], here[0, column]
            edge = max(AT_BOUND, 1 / space.levels[column])
            is_at_bound = min(place, 1 - place) <= edge or codes[column] in (axis.low, axis.high)
            if space.ordered[column] and is_at_bound:
                inside = inwards(space, here[0], column, max(INWARD, edge))[None]
                at, within = posterior.sign * posterior.mean(space.features(np.r_[here, inside]))
                if within - at > LEAST_SLOPE * _deviation(posterior.surrogate.y):
                    side, bound = ("lower", axis.low) if place < 0.5 else ("upper", axis.high)
                    how = "in a new search" if self.analysis.fold_scores else "with amend"
                    yield (
                        f"{parameter} is at its {side} bound, {axis.value(bound)!r}, and "
                        f"{self.labels.get(name, name)} is still improving there. If it can go "
                        f"further, widen it {how}."
                    )

    def _constraints(self) -> Iterator[str]:
        problem, binding, chances = self.analysis.problem, [], []
        for number, constraint in enumerate(problem.simulated):
            value, chance = self._constraint_estimate(number)
            low, high = constraint.bounds
            margin = min(value - low, high - value)
            side = f"{margin:.2g} inside" if margin >= 0 else f"{-margin:.2g} outside"
            yield (
                f"{constraint.name} is about {value:.4g}, a margin of {side} its limit of "
                f"{_limits(constraint)}. The chance that it is met is {_percent(chance)}."
            )
            chances.append(chance)
            quantities = self.analysis.screened.quantities[:, number]
            spread = np.ptp(quantities[np.isfinite(quantities)] / 2)
            if abs(margin) / 2 < AT_LIMIT * spread or self._binds(number):
                binding.append(constraint.name)
        if len(chances) > 1:
            yield f"The chance that all constraints are met is {_percent(math.prod(chances))}."
        if binding:
            yield f"Constraints that bind, and so hold the result back: {', '.join(binding)}."

    def _constraint_estimate(self, number: int) -> tuple[float, float]:
        """The quantity's true value at the recommended point, and its chance of being in bounds."""
        analysis, constraint = self.analysis, self.analysis.problem.simulated[number]
        value = analysis.screened.quantities[self.row, number]
        if (table := self._fold_table(constraint.name)).size:
            error = analysis.fold_scores.standard_error(table[self.row])
            bounds = np.array(constraint.bounds)
            if not error:
                return value, 1.0
            return value, np.diff(stats.t.cdf((bounds - value) / error, table.shape[1] - 1))[0]
        if not analysis.is_modelled(constraint.name):
            return value, 1.0
        posterior = analysis.constraint(number)
        if not posterior.noise or self.row not in posterior.rows:
            return value, 1.0
        value = posterior.in_own_units(np.array(self._estimate(posterior)[0]))
        return float(value), chance_of_meeting(analysis, number, posterior.widening)[self.row]

    def _binds(self, number: int) -> bool:
        """Whether some result that breaks this constraint, and no other, would extend the front."""
        seen, (low, high) = self.analysis.screened, self.analysis.problem.bounds
        rows = np.flatnonzero(seen.complete & seen.allowed & ~np.isnan(seen.quantities).any(axis=1))
        if not len(rows):
            return False
        X, columns = seen.unit[rows], np.c_[seen.losses, seen.quantities.clip(-1e300, 1e300)][rows]
        means = np.transpose([replicate_means(X, column) for column in columns.T])
        losses, quantities = np.split(means, [seen.losses.shape[1]], axis=1)
        broken = (quantities < low) | (quantities > high)
        rivals = losses[broken[:, number] & (broken.sum(axis=1) == 1)]
        return bool(undominated(np.r_[rivals, self.front.losses])[: len(rivals)].any())

    def _outlook(self) -> str:
        names = self.analysis.problem.objectives
        scales = np.array([_deviation(self.analysis.posterior(n).surrogate.y) for n in names])
        if len(names) > 1:
            scales = np.maximum(scales, np.ptp(self.front.losses, axis=0))
        gain = expected_gain(self.analysis, self.front, scales)
        if gain is None:
            return "Every point of the space has been tried."
        verdict = "so going on is likely to pay" if gain > LEAST_SHARE else "which is little"
        share = f"{100 * gain:.2g}% of the front's range"
        amount = f"{gain * scales[0]:.2g}" if len(names) == 1 else share
        return f"The most promising next evaluation is expected to gain about {amount}, {verdict}."

    def _suspects(self) -> Iterator[str]:
        analysis = self.analysis
        numbers = set(analysis.seen.numbers[analysis.models.outliers].tolist())
        for name in analysis.problem.objectives:
            posterior = analysis.posterior(name)
            if (
                name not in analysis.problem.curve_misses
                and (check := posterior.validation).explained
            ):
                usual = np.maximum(check.std, LEAST_SHARE)
                missed = abs(check.targets - check.predictions) > SUSPECT * usual * check.widening
                numbers.update(analysis.screened.numbers[posterior.rows[missed]].tolist())
        numbers -= set(analysis.seen.numbers[analysis.seen.stopped].tolist())  # never measured
        if numbers:
            listed = ", ".join(map(str, sorted(numbers)[:MAX_LISTED]))
            yield (
                f"Suspect, as far from what the others predict: trial {listed}. Such a value is "
                "unconfirmed: check it for a typing error, or repeat it."
            )


def _deviation(values: Array) -> float:
    size = size_of(values)
    return float(np.std(values / size) * size) or 1.0


def _limits(constraint: Constraint) -> str:
    low, high = constraint.bounds
    if math.isinf(low):
        return f"at most {high:g}"
    return f"at least {low:g}" if math.isinf(high) else f"{low:g} to {high:g}"


def _percent(chance: float) -> str:
    """Rounded down, so that only what is sure is called 100%."""
    return f"{math.floor(100 * chance + 1e-6)}%"
