"""What a conditional objective has evaluated, whatever the parameters that it left unused."""

from collections import defaultdict
from collections.abc import Collection, Mapping

Codes = Mapping[str, float]  # a point, with every parameter


class Paths:
    """A trial's *path* is the parameters that its objective asked for, with their values.

    Given those values again, the objective would ask for nothing else. So a point that differs
    from a trial's only off its path would repeat that trial.
    """

    def __init__(self, names: Collection[str]) -> None:
        self._unseen = set(names)
        self._points: set[tuple[float, ...]] = set()
        self._values: dict[tuple[str, ...], set[tuple[float, ...]]] = defaultdict(set)

    def add(self, point: Codes, used: Collection[str], has_crashed: bool) -> None:
        """A path counts once every parameter has been seen: the objective may have gained some."""
        self._points.add(tuple(point.values()))
        self._unseen.difference_update(used)
        if used and not self._unseen and not has_crashed:
            self._values[tuple(used)].add(tuple(point[name] for name in used))

    def repeats(self, point: Codes) -> bool:
        """A trial's own point is no repeat, or it could not count as the best."""
        if tuple(point.values()) in self._points:
            return False
        return any(
            tuple(point[name] for name in used) in values for used, values in self._values.items()
        )
