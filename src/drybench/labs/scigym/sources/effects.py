"""Whether a change to a model shows in the experiments that an agent may run."""

from collections.abc import Iterable
from random import Random

import numpy as np

from drybench.sbml.settling import finite_run
from drybench.sbml.template import Template
from drybench.sbml.time_course import TimeCourse

VISIBLE = 0.05
"""The share of its peak by which some species must differ."""
Start = dict[str, float]


def log_uniform(random: Random, low: float, high: float) -> float:
    return low * (high / low) ** random.random()


def concentrations(model: Template, course: TimeCourse, start: Start | None = None) -> np.ndarray:
    return finite_run(model, course, start)[:, :-1]


def varied_start(model: Template, run: np.ndarray, species: Iterable[str], random: Random) -> Start:
    """Initial concentrations on the scale of each species' peak in a run."""
    peaks = dict(zip(model.species, run.max(axis=0), strict=True))
    return {name: (max(peaks[name], 0) or run.max() or 1.0) * log_uniform(random, 0.3, 1.5) for name in species}


def differ(first: np.ndarray, second: np.ndarray) -> bool:
    peaks = np.maximum(np.abs(first), np.abs(second)).max(axis=0)
    above_noise = peaks > 1e-9 * min(1.0, peaks.max())
    return bool((np.abs(first - second).max(axis=0) > VISIBLE * peaks)[above_noise].any())
