"""Numbers from a user's table."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from drybench.errors import UserError, unknown_name

MAX_ROWS = 2000

Table: TypeAlias = pd.DataFrame | Mapping[str, pd.DataFrame]
"""One table, or several by name, as in `experiment_history`."""


def as_one(table: Table) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if not (isinstance(table, Mapping) and table and all(isinstance(part, pd.DataFrame) for part in table.values())):
        raise UserError("the measurements must be a DataFrame, or a dictionary of one or more")
    return pd.concat(table.values(), ignore_index=True)


def read_columns(table: Table, names: Sequence[str]) -> dict[str, np.ndarray]:
    """These columns, without the rows that have an empty cell in any of them."""
    frame, columns = as_one(table), {}
    for name in names:
        if name not in frame.columns:
            raise UserError(unknown_name("column", str(name), map(str, frame.columns)))
        if name in columns or not isinstance(frame[name], pd.Series):
            raise UserError(f"the column '{name}' occurs twice")
        try:
            columns[name] = pd.to_numeric(frame[name]).to_numpy(dtype=float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise UserError(f"the column '{name}' must hold only numbers: {error}") from None
    complete = np.isfinite(list(columns.values())).all(axis=0)
    if not 0 < complete.sum() <= MAX_ROWS:
        raise UserError(f"the table must have 1 to {MAX_ROWS:,} complete rows, but has {complete.sum():,}")
    return {name: values[complete] for name, values in columns.items()}


def check_noise(noise: float) -> float:
    if not 0 <= noise <= 1:
        raise UserError(f"noise is a share of each value, from 0 to 1 (0.05 for 5%), not {noise}")
    return noise
