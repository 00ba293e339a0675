"""A choice among a table's rows, and the features that a model gets from their descriptors."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from .._types import Array, Blocks, Kind
from .axes import Choice

MAX_ROWS = 100_000
MAX_ONE_HOT = 64  # rows; among more, a run seldom meets one twice, so one-hot columns teach little
MAX_COLUMNS = 24  # kept of the descriptors: about what some hundred results can tell apart
N_RANDOM_SIGNS = 32  # stand for a row's identity in a large catalog; two rows overlap by about 0.18
EXPLAINED = 0.995  # of the variance, by the principal components that are kept
N_NEIGHBOURS = 256
N_SAMPLED = 2_000  # rows, from which the columns' correlations are estimated
# So many columns count as one if their mean correlation is three standard errors above this. Fewer,
# such as a mass and a volume, are kept apart, since their difference may be what matters.
MANY, SIMILAR = 4, 0.7


class Catalog:
    """A choice among a table's rows, whose numeric columns describe them.

    A point holds the row's index label. The model learns how far alike rows behave alike. The
    columns may be on any scales, correlated, constant or partly blank; other columns are ignored.

    Parameters
    ----------
    table : DataFrame
        Up to 100,000 rows, with a unique index.
    name : str, optional
        Its name in a list space.

    Examples
    --------
    >>> Catalog(pd.DataFrame({"boils": [100, 78, 111]}, index=["water", "ethanol", "toluene"]))
    Catalog(3 rows, 1 columns)
    """

    def __init__(self, table: pd.DataFrame, name: str | None = None) -> None:
        if not isinstance(table, pd.DataFrame):
            raise TypeError(f"Catalog takes a DataFrame with one row a choice; got {type(table)}.")
        if not 0 < len(table) <= MAX_ROWS:
            raise ValueError(f"A Catalog has 1 to {MAX_ROWS} rows, and this has {len(table)}.")
        if not table.index.is_unique:
            twice = table.index[table.index.duplicated()][:5].tolist()
            raise ValueError(f"A Catalog's rows need their own index labels, but {twice} repeat.")
        self.table, self.name = table, name

    def __repr__(self) -> str:
        return "Catalog({} rows, {} columns)".format(*self.table.shape)


class DescribedChoice(Choice):
    """`is_pool` says that it is the whole space, so that no row is evaluated twice."""

    limit = MAX_ROWS

    def __init__(
        self, name: str, categories: list[object], table: pd.DataFrame, is_pool: bool = False
    ) -> None:
        super().__init__(name, categories)
        self.table, self.is_pool = table, is_pool

    @cached_property
    def _parts(self) -> list[tuple[Kind, Array]]:
        count, columns = len(self.categories), _screened(_descriptors(self.table))
        if count <= MAX_ONE_HOT:
            identity = np.eye(count) if count > 2 else np.arange(count, dtype=float)[:, None]
            if not columns.size or count < 3:
                return [(Kind.CATEGORY, identity)]
            components = _components(columns)
            return [
                (Kind.CATEGORY, identity),
                (Kind.DESCRIPTORS, components / components.var(axis=0).sum() ** 0.5),
            ]
        if columns.shape[1] > MAX_COLUMNS:
            columns = _components(columns)  # one scale for all, so that minor ones stay minor
            columns = 0.5 + (_unit(columns) - 0.5) * np.ptp(columns, axis=0) / np.ptp(columns)
        parts = [(Kind.ORDERED, column[:, None]) for column in columns.T]
        if not (self.is_pool and parts):
            signs = np.random.default_rng(0).choice([-1.0, 1.0], (count, N_RANDOM_SIGNS))
            parts.append((Kind.CATEGORY, signs / N_RANDOM_SIGNS**0.5))
        return parts

    @property
    def blocks(self) -> Blocks:
        return tuple((kind, part.shape[1]) for kind, part in self._parts)

    @cached_property
    def features(self) -> Array:
        """(n_rows + 1, n_columns). The last row, their mean, serves for retired rows."""
        features = np.hstack([part for _, part in self._parts])
        return np.r_[features, [features.mean(axis=0)]]

    def neighbours(self, codes: Array) -> Array:
        """(len(codes), k): the codes of the rows that are most like each of these."""
        distances = cdist(self.features[codes.astype(int)], self.features[:-1], "sqeuclidean")
        count = min(N_NEIGHBOURS, max(self.high // 8, 1))
        return np.argpartition(distances, count, axis=1)[:, : count + 1]


def _unit(columns: Array) -> Array:
    return (columns - columns.min(axis=0)) / np.ptp(columns, axis=0)


def _descriptors(table: pd.DataFrame) -> Array:
    """The columns that vary, in [0, 1]. Each is averaged with its ranks, to tame long tails."""
    numbers = table.infer_objects().select_dtypes(["number", "bool"]).astype(float)
    numbers = numbers.where(np.isfinite(numbers))
    numbers = numbers.loc[:, (numbers.max() > numbers.min()).to_numpy()]
    numbers = pd.DataFrame(numbers.to_numpy()).pipe(lambda n: n.fillna(n.median()))
    numbers = numbers.loc[:, numbers.max() > numbers.min()]
    return (_unit(numbers.to_numpy() / 2) + _unit(numbers.rank().to_numpy())) / 2


def _sample(columns: Array) -> Array:
    return columns[:: max(len(columns) // N_SAMPLED, 1)]


def _screened(columns: Array) -> Array:
    """Each group of many similar columns becomes one: their mean, with their signs aligned."""
    if columns.shape[1] > N_SAMPLED:  # the clustering takes the square of their number
        halves = np.array_split(columns, 2, axis=1)
        return np.hstack([_screened(half) for half in halves])
    if columns.shape[1] < MANY:
        return columns
    with np.errstate(invalid="ignore", divide="ignore"):  # a column may not vary in the sample
        correlations = np.nan_to_num(np.corrcoef(_sample(columns).T))
    distances = (1 - abs(correlations))[np.triu_indices(len(correlations), 1)].clip(0)
    similar = np.tanh(np.arctanh(SIMILAR) + 3 / len(columns) ** 0.5)  # by Fisher's z
    groups = fcluster(linkage(distances, "average"), 1 - similar, "distance")
    kept = []
    for first, group in enumerate(groups):
        members = np.flatnonzero(groups == group)
        if len(members) < MANY:
            kept.append(columns[:, first])
        elif first == members[0]:
            kept.append(columns[:, members] @ np.sign(correlations[first, members]))
    return _unit(np.transpose(kept))


def _components(columns: Array) -> Array:
    centred = columns - columns.mean(axis=0)
    _, sizes, axes = np.linalg.svd(_sample(centred), full_matrices=False)
    count = np.searchsorted(np.cumsum(sizes**2), EXPLAINED * np.sum(sizes**2)) + 1
    return centred @ axes[: min(count, MAX_COLUMNS)].T
