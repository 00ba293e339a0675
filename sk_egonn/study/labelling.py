"""What a run's table cannot say in its cells, kept in its `attrs`.

So ``history_`` means to another run what the optimiser itself does. A file loses these labels.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from .._types import Array

OBJECTIVES = "objectives"  # by name: the direction, and the least and the greatest value
FULL_FIDELITY = "full_fidelity"  # the name of the fidelity parameter, and the level that counts


def with_directions(table: pd.DataFrame, directions: Mapping[str, str]) -> pd.DataFrame:
    labels = {}
    for name, direction in directions.items():
        values = table[name].to_numpy(dtype=float, na_value=np.nan)
        if len(values := values[np.isfinite(values)]):
            labels[name] = direction, float(values.min()), float(values.max())
    table.attrs[OBJECTIVES] = labels
    return table


def direction_of(table: pd.DataFrame, name: object, values: Array) -> str | None:
    """The direction of a column that holds these values, if it is labelled.

    pandas keeps `attrs` when a user negates a column, so values beyond the recorded ones void it.
    """
    direction, low, high = table.attrs.get(OBJECTIVES, {}).get(name, (None, 0, 0))
    values = values[np.isfinite(values)]
    return direction if np.all((low <= values) & (values <= high)) else None
