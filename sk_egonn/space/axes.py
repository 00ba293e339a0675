"""One parameter's range or choices, and the number (its *code*) that stands for each value.

A value's *plain* form is what storage keeps: the number itself, or a category's description.
"""

import copy
import math
import reprlib
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import interpolate

from .._types import Array, Json, Plain
from .labels import as_number, as_numbers, canonical, describe, is_number, literal, match_score

MAX_CATEGORIES = 1_000
MAX_LEVELS = 1_000_000
MAX_INTEGER = 2**51  # codes are floats, and must keep half-steps apart


@dataclass(frozen=True)
class Range:
    """Reals or integers between two bounds, both included. A value is its own code."""

    name: str
    low: float
    high: float
    log: bool = False
    discrete: bool = False
    prior: Any = field(default=None, compare=False)  # a scipy distribution that sets the scale
    once_varied: bool = False  # a constant now, but not in all results

    ordered = True

    def __post_init__(self) -> None:
        if not (math.isfinite(self.high - self.low) and self.low <= self.high):
            raise ValueError(f"{self.name!r} needs finite bounds, the lower first; got {self}.")
        if self.log and self.low <= 0:
            raise ValueError(f"{self.name!r} is log-uniform, so its bounds must be above 0.")
        if self.discrete and max(-self.low, self.high) > MAX_INTEGER:
            raise ValueError(f"The integer {self.name!r} must stay within ±2**51; use a Real.")

    def __str__(self) -> str:
        return f"{'an integer' if self.discrete else 'a number'} from {self.low} to {self.high}"

    @property
    def spacing(self) -> float:
        """The distance between the codes that are asked; 0 for a continuous range."""
        return float(self.discrete)

    def codes(self, values: Sequence[object]) -> Array:
        """NaN for what is no number."""
        return as_numbers(values)

    from_plain = codes

    def holds(self, codes: Array) -> Array:
        slack = 1e-15 * max(abs(self.low), abs(self.high))  # a parser may change the last bit
        inside = (codes >= self.low - slack) & (codes <= self.high + slack)
        return inside & (codes == np.rint(codes)) if self.discrete else inside

    def nearest(self, codes: Array) -> Array:
        """The nearest codes that may be asked."""
        codes = codes.clip(self.low, self.high)
        return codes.round() if self.discrete else codes

    def values(self, codes: Array) -> list[Any]:
        if not self.discrete:
            return codes.tolist()
        return [int(code) if code.is_integer() else code for code in codes.tolist()]

    to_plain = values

    def value(self, code: float) -> float:
        return int(code) if self.discrete and code == int(code) else float(code)

    def covering(self, plains: Sequence[Plain]) -> Self:
        """An axis that also has codes for these values from outside it."""
        return replace(self, once_varied=True) if self.low == self.high and plains else self

    def identity(self) -> object:
        prior = self.prior and (self.prior.dist.name, self.prior.args, self.prior.kwds)
        return self.description(), prior

    def description(self) -> Json:
        kind = "integer" if self.discrete else "real"
        return {"kind": kind, "low": self.low, "high": self.high, "log": self.log}


class Choice:
    """Categories, or levels if `ordered`. A category's code is its position.

    `retired` holds the codes, by label, of values that results have but the choices do not.
    """

    low, log, discrete, prior, limit = 0, False, True, None, MAX_CATEGORIES
    spacing = 1.0

    def __init__(self, name: str, categories: Sequence[object], ordered: bool = False) -> None:
        limit = MAX_LEVELS if ordered else self.limit
        if not 0 < len(categories) <= limit:
            raise ValueError(
                f"{name!r} has {len(categories)} categories; give 1 to {limit}"
                f"{', or an Integer' if ordered else ', or an Ordinal or a Catalog'}."
            )
        self.name, self.ordered = name, ordered
        self.categories: list[Any] = []
        self.labels: list[str] = []
        self.retired: dict[str, float] = {}
        self.codes_by_description: dict[str, list[int]] = {}
        for category in categories:
            alike = self.codes_by_description.setdefault(label := describe(category), [])
            known = [self.categories[code] for code in alike]
            if not any(c is category or (c == category) is True for c in known):
                self.labels.append(f"{label} #{len(alike) + 1}" if alike else label)
                alike.append(len(self.categories))
                self.categories.append(category)
        self.high = len(self.categories) - 1
        self._by_label = {label: float(code) for code, label in enumerate(self.labels)}

    def __str__(self) -> str:
        return f"one of {reprlib.repr(self.categories)}"

    @property
    def once_varied(self) -> bool:
        return bool(self.retired)

    def codes(self, values: Sequence[object]) -> Array:
        """NaN for what is none of the categories, or could be several."""
        texts = [describe(value) for value in values]
        found = {
            text: self._find(v, text) for text, v in dict(zip(texts, values, strict=True)).items()
        }
        return np.array(
            [
                self._by_identity(value, text) if math.isnan(found[text]) else found[text]
                for value, text in zip(values, texts, strict=True)
            ],
            dtype=float,
        )

    def _by_identity(self, value: object, text: str) -> float:
        """Categories with the same description are told apart by identity."""
        codes = self.codes_by_description.get(text, ())
        return next((code for code in codes if self.categories[code] is value), math.nan)

    def _find(self, value: object, text: str) -> float:
        """The equal category, else the only one that a spreadsheet turns into this value."""
        if text in self.retired:
            return self.retired[text]
        found: Any = self.codes_by_description.get(text)
        if found is None:
            scores = {
                code: match_score(self.categories[code], value) for code in self._candidates(value)
            }
            found = [code for code, score in scores.items() if score == max(1, *scores.values())]
        return found[0] if len(found) == 1 else math.nan

    @cached_property
    def _index(self) -> tuple[dict[object, list[int]], list[float]]:
        index: dict[object, list[int]] = defaultdict(list)
        for code, category in enumerate(self.categories):
            index[canonical(category)].append(code)
        return dict(index), sorted(key for key in index if isinstance(key, float))

    def _candidates(self, cell: object) -> list[int]:
        """The codes that a cell may mean: those of its canonical form, and the nearest numbers."""
        (index, numbers), keys = self._index, [canonical(cell)]
        if isinstance(keys[0], float):
            place = bisect(numbers, keys[0])
            keys = [*numbers[max(place - 2, 0) : place + 2]]
        return [code for key in keys for code in index.get(key, ())]

    def holds(self, codes: Array) -> Array:
        return (codes >= 0) & (codes <= self.high) & (codes == np.rint(codes))

    def values(self, codes: Array) -> list[Any]:
        return [self.value(code) for code in codes.tolist()]

    def value(self, code: float) -> Any:
        if self.retired and code in self.retired.values():
            return literal(next(label for label, c in self.retired.items() if c == code))
        return self.categories[int(code)]

    def to_plain(self, codes: Array) -> list[Any]:
        return [self.labels[code] for code in codes.astype(int).tolist()]

    def from_plain(self, plains: Sequence[Plain]) -> Array:
        return np.array([self._code_of(plain) for plain in plains], dtype=float)

    def _code_of(self, plain: Plain) -> float:
        """`plain` is a number if `amend` has turned a range into these choices."""
        spellings = [plain] if isinstance(plain, str) else [repr(plain), repr(float(plain))]
        if not isinstance(plain, str) and plain == int(plain):
            spellings.append(repr(int(plain)))
        known = (
            table[s] for table in (self._by_label, self.retired) for s in spellings if s in table
        )
        return next(known, math.nan)

    def covering(self, plains: Sequence[Plain]) -> Self:
        """An axis that also has codes for these values from outside it."""
        wider = copy.copy(self)
        wider.retired = dict(self.retired)
        for label in dict.fromkeys(map(str, plains)):
            wider.retired.setdefault(label, self._place(label, len(wider.retired)))
        return wider

    def _place(self, label: str, count: int) -> float:
        """The code of a retired value.

        A number is interpolated among numeric levels. Any other level goes in the middle, with an
        offset that keeps it distinct.
        """
        if not self.ordered or not self.high:
            return self.high + 1.0 + count
        place = self.high / 2
        if all(map(is_number, self.categories)) and math.isfinite(number := as_number(label)):
            place = float(
                interpolate.interp1d(
                    self.categories, range(self.high + 1), fill_value="extrapolate"
                )(number)
            )
        return place + 1e-6 * (count + 1)

    def identity(self) -> object:
        """Objects are compared by identity, since a point must hold the very object given."""
        return self.ordered, [
            c if isinstance(c, str | int | float) else id(c) for c in self.categories
        ]

    def description(self) -> Json:
        """The order of levels only guides the model, so it is no part of this."""
        return {"kind": "categorical", "categories": sorted(self.labels)}


Axis = Range | Choice
