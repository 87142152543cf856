"""How well an SBML model reproduces a run under the SBML solver, whose errors near zero differ from ours."""

from collections.abc import Sequence

import numpy as np

from drybench.discovery.networks.slopes import Run
from drybench.sbml.read import SbmlError
from drybench.sbml.simulate import simulate
from drybench.sbml.time_course import TimeCourse


def relative_error(predicted: np.ndarray, observed: np.ndarray) -> float:
    """The mean of |p - y| / (|p| + |y|), in which a value that is not finite counts as 1."""
    with np.errstate(all="ignore"):
        errors = np.abs(predicted - observed) / (np.abs(predicted) + np.abs(observed) + 1e-300)
    return float(np.nan_to_num(errors, nan=1.0).mean())


def sbml_error(text: str, course: TimeCourse, species: Sequence[str], run: Run) -> float:
    """Infinite if the solver fails."""
    try:
        return relative_error(simulate(text, course)[list(species)].to_numpy(), run.values)
    except SbmlError:
        return np.inf
