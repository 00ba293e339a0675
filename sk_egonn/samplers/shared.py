"""The setting that a whole batch shares, such as an oven's temperature.

The best single point is a poor guide to it, since the other points of the batch must then be run
there too. So a few settings are compared by the greedy batch that each allows.
A *setting* has a value for each shared parameter.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import special

from .._types import Array
from ..acquisition.climbing import Box
from ..acquisition.search import N_CANDIDATES, multistart
from ..space.domain import Domain
from ..study.observations import Observations
from ..tables.rounding import round_for_lab
from .base import NoAcquisition, Sampler

N_SETTINGS = 4  # that are compared
MAX_SIMULATED = 8  # points of a batch; later ones add little to its value
N_RANKED, N_KEPT = 512, 48  # rows that suggest settings; rows from which a batch is simulated
LEAST_GAP = 0.05  # of a range, between two settings that are compared
MAX_TOO_SMALL = 64  # settings that may lack room for the batch before a short one is accepted
DRAWS_A_POINT = 16  # random rows, which then include nearly every new point of a finite space

Acquisition = Callable[[Array], Array]


class SharedSetting:
    """Chooses the values of `names` for `count` points of the `domain`."""

    def __init__(
        self,
        names: Sequence[str],
        count: int,
        seen: Observations,
        domain: Domain,
        rng: np.random.Generator,
        may_repeat: bool,
    ) -> None:
        self.names, self.count, self.seen, self.domain, self.rng = names, count, seen, domain, rng
        self.needed = 0 if may_repeat else count  # new points, to fill the batch
        self.space = space = domain.space
        self.columns = [column for name in names for column in space.columns_named(name)]
        self.rows = self._drawn(domain, N_RANKED)

    def choose(self, single: Array, sampler: Sampler | None) -> dict[str, object]:
        """The values to hold. `single` is the unit row that would be asked alone.

        Without a `sampler` that has an acquisition function, that row's setting is taken if it has
        enough new points for the batch.
        """
        try:
            acquisition = sampler.acquisition(self.seen, self.domain, self.rng) if sampler else None
        except NoAcquisition:
            acquisition = None
        if sampler is None or acquisition is None:
            return dict(self._with_room(np.r_[[single], self.rows], 1)[0].fixed)
        rows = np.r_[self.rows, self._search(acquisition, self.domain)]
        domains = self._with_room(np.r_[[single], rows[np.argsort(-acquisition(rows))]], N_SETTINGS)
        return dict(max(domains, key=lambda d: self._log_value(sampler, acquisition, d)).fixed)

    def _with_room(self, rows: Array, wanted: int) -> list[Domain]:
        """The first of these rows' settings that can fill the batch; else the nearest to it."""
        large, small = [], []
        for domain in self._settings(rows):
            if (room := self._room(domain)) >= self.needed:
                large.append(domain)
            else:
                small.append((room, domain))
            if len(large) == wanted or len(small) == MAX_TOO_SMALL:
                break
        if not (large or small):
            raise ValueError(
                f"No sub-space has all of {[*self.names, *self.domain.fixed]}; share and fix "
                "parameters that occur together."
            )
        return large or [max(small, key=lambda pair: pair[0])[1]]

    def _settings(self, rows: Array) -> Iterator[Domain]:
        """A domain for each distinct setting. It is rounded here, so that a sheet keeps it one."""
        space, problem = self.space, self.seen.problem
        gaps = np.where(space.ordered, LEAST_GAP, 0)[self.columns]
        rows = rows[[space.branch(codes).keys() >= {*self.names} for codes in space.codes(rows)]]
        while len(rows):
            codes = space.codes(rows[:1])
            values = space.named(round_for_lab(problem, codes, codes[:0])[0])
            held = {**self.domain.fixed, **{name: values[name] for name in self.names}}
            yield Domain(space, problem.cheap, self.domain.taken, held)
            rows = rows[np.any(abs(rows - rows[0])[:, self.columns] > gaps, axis=1)]

    def _room(self, domain: Domain) -> int:
        """How many new points are found, up to the batch's size."""
        rows = self._drawn(domain, N_RANKED + DRAWS_A_POINT * self.count)
        rows = self.rng.permutation(np.unique(rows, axis=0))
        return len(np.unique(domain.admit(rows, self.count), axis=0))

    def _drawn(self, domain: Domain, count: int) -> Array:
        return domain.snap(domain.evenly(self.rng.random((count, self.space.n_axes))))

    def _search(self, acquisition: Acquisition, domain: Domain) -> Array:
        box = Box.within(domain, self.seen.unit[self.seen.ranking()[:N_SETTINGS]])
        return multistart(acquisition, domain, box, self.rng)  # type: ignore[arg-type]

    def _log_value(self, sampler: Sampler, acquisition: Acquisition, domain: Domain) -> float:
        """The log of a greedy batch's summed acquisition values, with earlier points pending.

        Every setting is measured against the best result under any setting.
        """
        best_rows = self.seen.unit[self.seen.ranking()[:N_KEPT]].clip(0, 1)
        rows = np.r_[self._search(acquisition, domain), best_rows, self.rows[:N_CANDIDATES]]
        rows = np.unique(domain.snap(rows), axis=0)
        rows = domain.admit(rows[np.argsort(-acquisition(rows))], N_KEPT)
        seen, gains = self.seen, [-np.inf]
        for _ in range(min(self.count, MAX_SIMULATED, len(rows))):
            if seen is not self.seen:
                acquisition = sampler.acquisition(seen, self.domain, self.rng)
            best = (values := acquisition(rows)).argmax()
            gains.append(values[best])
            seen = seen.with_pending(seen.numbers[-1] + 1, rows[best], "global")
            rows = np.delete(rows, best, axis=0)
        return float(special.logsumexp(gains))
