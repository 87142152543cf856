"""Symbolic regression by Operon, which installs with pip and starts at once."""

import warnings
from importlib import metadata

import numpy as np

from drybench.discovery.regression.search import MAX_SIZE, Search
from drybench.errors import UserError

_POPULATION = 200
_EVALUATIONS_PER_ITERATION = 250


def version() -> str:
    try:
        return metadata.version("pyoperon")
    except metadata.PackageNotFoundError:
        raise UserError("Operon is not installed; run `pip install pyoperon`") from None


def run(search: Search) -> list[str]:
    """The best formula found of each size."""
    from pyoperon.sklearn import SymbolicRegressor

    regressor = SymbolicRegressor(
        allowed_symbols=",".join(["add,sub,mul,div,pow,constant,variable", *search.functions]),
        objectives=["r2", "length"],
        max_length=MAX_SIZE,
        population_size=_POPULATION,
        max_evaluations=_EVALUATIONS_PER_ITERATION * search.iterations,
        generations=search.iterations,
        optimizer_iterations=3,
        epsilon=1e-7,
        random_state=search.seed,
    )
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        regressor.fit(search.x, search.y)
        found = [regressor.get_model_string(entry["tree"], 12, search.columns) for entry in regressor.pareto_front_]
    return list(dict.fromkeys(found))
