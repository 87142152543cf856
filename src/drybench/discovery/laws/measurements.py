"""Laws from your own measurements. docs/reference-laws.md has an example."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from drybench.discovery.laws.enzymes import Assay
from drybench.discovery.laws.physics import Found, find_law
from drybench.discovery.laws.rates import RateLaw, RateSearch
from drybench.discovery.laws.tables import Table, check_noise, read_columns
from drybench.errors import UserError

MAX_SPECIES = 6
MAX_VARIABLES = 8
_LEAST_RATES = 3
_LEAST_REPEATS = 5


def fit_rate_law(
    table: Table,
    rate: str,
    substrate: str,
    species: Sequence[str] = (),
    *,
    enzyme: str | None = None,
    temperature: str | None = None,
    ph: str | None = None,
    noise: float | None = None,
    effort: float = 1.0,
) -> RateLaw:
    """The most probable law of the initial rates in a table. The other arguments name its columns.

    `species` are further concentrations, whose roles are found. `temperature` is in kelvin. `noise` is the standard
    deviation of a rate as a share of it; by default it comes from repeated rows, or else from the fit. Rows with an
    empty cell or a rate that is not positive are left out.
    """
    assay = Assay(substrate, _names(species), enzyme, temperature, ph)
    if len(assay.species) > MAX_SPECIES:
        raise UserError(f"there may be at most {MAX_SPECIES} further species")
    columns = pd.DataFrame(read_columns(table, (*assay.variables, rate)))
    columns = columns[columns[rate] > 0]
    if len(columns) < _LEAST_RATES:
        raise UserError(f"the column '{rate}' must have at least {_LEAST_RATES} positive rates")
    for name in assay.concentrations:
        if columns[name].min() < 0 or columns[name].max() == 0:
            raise UserError(f"the column '{name}' is a concentration: none may be negative, and some must be positive")
    if temperature and columns[temperature].min() < 200:
        raise UserError(f"the column '{temperature}' must be in kelvin")
    # A reading without enzyme or substrate is a blank, which no rate law explains.
    columns = columns[(columns[[name for name in (enzyme, substrate) if name]] > 0).all(axis=1)]
    typical = {name: float(np.exp(np.log(columns[name][columns[name] > 0]).mean())) for name in assay.concentrations}
    noise = _noise_of_repeats(columns, rate) if noise is None else check_noise(noise)
    search = RateSearch(assay, typical, noise, effort)
    if np.isnan(list(typical.values())).any() or not search.update(columns, columns[rate].to_numpy()):
        raise UserError("each concentration must be positive in some row that has enzyme, substrate and a rate")
    return search.law()


def fit_law(
    table: Table,
    target: str,
    variables: Sequence[str],
    *,
    angles: Mapping[str, str] | None = None,
    noise: float = 0.0,
    effort: float = 1.0,
) -> Found:
    """The most probable formula for one column in some others, which are positive.

    `angles` gives "degrees" or "radians" for each variable that is an angle.
    """
    variables, angles = _names(variables), angles or {}
    if not 1 <= len(variables) <= MAX_VARIABLES:
        raise UserError(f"there must be 1 to {MAX_VARIABLES} variables")
    if not (set(angles) <= set(variables) and set(angles.values()) <= {"degrees", "radians"}):
        raise UserError("angles must map some of the variables to 'degrees' or 'radians'")
    columns = read_columns(table, (*variables, target))
    values = columns.pop(target)
    for name in variables:
        if columns[name].min() < 0:
            raise UserError(f"the column '{name}' may not be negative")
    return find_law(columns, values, angles, check_noise(noise), effort, np.random.default_rng(0))


def _names(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _noise_of_repeats(columns: pd.DataFrame, rate: str) -> float:
    """0 if too few rows repeat the conditions of another."""
    groups = np.log(columns[rate]).groupby([columns[name] for name in columns if name != rate])
    repeats = len(columns) - groups.ngroups
    return float(np.sqrt((groups.var() * (groups.size() - 1)).sum() / repeats)) if repeats >= _LEAST_REPEATS else 0.0
