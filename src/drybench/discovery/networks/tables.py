"""Time courses from the tables that people have."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from drybench.discovery.networks.slopes import Run
from drybench.errors import UserError, unknown_name

Experiments: TypeAlias = pd.DataFrame | Sequence[pd.DataFrame] | Mapping[str, pd.DataFrame]

MOST_SPECIES = 2000
_LEAST_TIMES = 4
_LARGEST = 1e60


def read_runs(experiments: Experiments, time: str | None, run: str | None) -> tuple[list[str], list[Run]]:
    """The names of the measured columns, and one run for each table or for each value of the column `run`."""
    tables = {label: _indexed_by_time(table, time, label) for label, table in _labelled(experiments, run).items()}
    if not tables:
        raise UserError("there are no time courses to fit")
    names = list(next(iter(tables.values())).columns)
    if not 0 < len(names) <= MOST_SPECIES:
        raise UserError(f"a time course needs 1 to {MOST_SPECIES} columns of concentrations, not {len(names)}")
    for label, table in tables.items():
        if differing := set(names).symmetric_difference(table.columns):
            raise UserError(f"{label}: every time course needs the same columns, but only some have '{min(differing)}'")
    return names, [Run(table.index.to_numpy(float), table[names].to_numpy(float)) for table in tables.values()]


def as_ids(names: Sequence[str]) -> list[str]:
    """Column names as SBML ids, which differ from each other and from those that a new model has already."""
    ids = ["model", "cell"]
    for name in names:
        candidate = re.sub(r"^(?=\d|$)|\W", "_", name, flags=re.ASCII)
        while candidate in ids:
            candidate += "_"
        ids.append(candidate)
    return ids[2:]


def _labelled(experiments: Experiments, run: str | None) -> dict[str, pd.DataFrame]:
    listed = [experiments] if isinstance(experiments, pd.DataFrame | str) else experiments
    labelled = {}
    for key, given in listed.items() if isinstance(listed, Mapping) else enumerate(listed, 1):
        label = f"time course {key}"
        if not isinstance(given, pd.DataFrame):
            raise UserError(f"{label} must be a pandas DataFrame, not {type(given).__name__}")
        table = given.rename(columns=lambda name: str(name).strip()).dropna(how="all")
        if table.columns.has_duplicates:
            raise UserError(f"{label}: the column '{table.columns[table.columns.duplicated()][0]}' occurs twice")
        if run is None:
            labelled[label] = table
            continue
        column = _column(table, run, label)
        if table[column].isna().any():
            raise UserError(f"{label}: the column '{column}' has an empty cell")
        for value, part in table.groupby(column, sort=False, observed=True):
            labelled[f"{label}, {column} {value}"] = part.drop(columns=column)
    return labelled


def _column(table: pd.DataFrame, wanted: str, label: str) -> str:
    if wanted in table.columns:
        return wanted
    for name in table.columns:
        if name.lower() == wanted.lower():
            return name
    raise UserError(f"{label}: {unknown_name('column', wanted, table.columns)}")


def _indexed_by_time(table: pd.DataFrame, time: str | None, label: str) -> pd.DataFrame:
    """Replicates of a time are averaged, and empty cells are interpolated."""
    column = _column(table, time or "Time", label)
    numbers = table.apply(pd.to_numeric, errors="coerce").astype(float)
    for name in table.columns:
        wrong = table[name].notna() & ~(numbers[name].abs() < _LARGEST)
        if wrong.any() or table[name].dtype.kind in "mM":
            raise UserError(f"{label}: the column '{name}' holds '{table[name].iloc[wrong.argmax()]}', not a number")
        if numbers[name].isna().any() if name == column else numbers[name].isna().all():
            raise UserError(f"{label}: the column '{name}' has empty cells that cannot be filled")
    times = numbers[column]
    if times.duplicated().any() and not times.is_monotonic_increasing:
        raise UserError(f"{label}: '{column}' starts over; name the column that tells the runs apart with run=")
    if times.nunique() < _LEAST_TIMES:
        raise UserError(f"{label}: needs at least {_LEAST_TIMES} times, not {np.unique(times).size}")
    return numbers.groupby(column).mean().interpolate(method="index", limit_direction="both")
