"""An estimator's settings under any of their names, and which of them the user has chosen."""

import copy
import math
from collections.abc import Mapping
from typing import Self

from sklearn.base import BaseEstimator, is_classifier

from ..space.labels import describe
from . import libraries
from .shape import Shape


class Settings:
    """`kind` is the library's own class, of which the estimator may be a subclass."""

    def __init__(self, estimator: BaseEstimator, kind: type[BaseEstimator]) -> None:
        self.untuned = kind()
        self.classifies = is_classifier(self.untuned)
        spellings = libraries.all_spellings(self.untuned)
        self._main_names = {name: names[0] for names in reversed(spellings) for name in names}
        defaults = self.untuned.get_params(deep=False)
        chosen = {
            name: value
            for name, value in estimator.get_params(deep=False).items()
            if describe(value) != describe(defaults.get(name))
        }
        if libraries.is_from(self.untuned, "xgboost"):
            defaults |= libraries.XGBOOST_DEFAULTS
        self._chosen = self._by_main_name(chosen)
        self._values = self._by_main_name(defaults) | self._chosen

    def _main(self, name: str) -> str:
        return self._main_names.get(name, name)

    def _by_main_name(self, values: Mapping[str, object]) -> dict[str, object]:
        return {self._main(name): value for name, value in values.items()}

    def __contains__(self, name: str) -> bool:
        return name in self._main_names or name in self._values

    def get(self, name: str, default: object = math.nan) -> object:
        return self._values.get(self._main(name), default)

    def amount(self, name: str, shape: Shape, default: float = math.nan) -> float:
        """A count for a share of the data, infinite for "no limit", and NaN for no amount."""
        return libraries.magnitude(self.untuned, name, self.get(name, default), shape)

    def is_chosen(self, *names: str) -> bool:
        """Whether the user has moved any of these from its default."""
        return any(self._main(name) in self._chosen for name in names)

    def changed(self, values: Mapping[str, object]) -> Self:
        other = copy.copy(self)
        other._values = self._values | self._by_main_name(values)
        return other
