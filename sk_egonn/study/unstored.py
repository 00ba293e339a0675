"""Stand-ins for what storage cannot hold. With them a run can be read, but nothing can be asked."""

from dataclasses import dataclass
from typing import NoReturn

from ..space.axes import Axis, Choice, Range
from ..space.catalog import DescribedChoice


@dataclass(frozen=True)
class UnstoredObject:
    """A category that is known only by its description."""

    description: str

    def __repr__(self) -> str:
        return self.description


class UnstoredDistribution(Range):
    """The range of a scipy distribution."""


class UnstoredCatalog(DescribedChoice):
    """The rows of a catalog, without their descriptors."""


def unstored_func(point: object) -> NoReturn:
    """It stands for the function of a cheap constraint."""
    raise ValueError("Storage keeps only the name of a constraint's func; give it again.")


def lack_of(axis: Axis) -> str | None:
    """What the axis is a stand-in for, if it is one."""
    if isinstance(axis, UnstoredDistribution):
        return "distribution"
    if isinstance(axis, UnstoredCatalog):
        return "Catalog"
    if isinstance(axis, Choice) and UnstoredObject in set(map(type, axis.categories)):
        return "categories"
    return None
