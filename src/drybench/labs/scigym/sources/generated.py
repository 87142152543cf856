"""Fresh tasks from a seed."""

from dataclasses import replace
from random import Random

import numpy as np

from drybench.hashing import derive_seed
from drybench.labs.contract import Task
from drybench.labs.scigym.sources.assemble import assemble
from drybench.labs.scigym.sources.effects import concentrations, differ, log_uniform, varied_start
from drybench.labs.scigym.sources.networks import Drawn, draw_network
from drybench.labs.scigym.sources.settings import SciGymSource
from drybench.sbml.build import write_model, write_sedml
from drybench.sbml.deidentify import deidentify
from drybench.sbml.read import SbmlError
from drybench.sbml.simulate import SimulationError
from drybench.sbml.template import read_template
from drybench.sbml.time_course import TimeCourse

_ENDS = (10, 20, 50, 100, 200, 500, 1000)
_TURNOVERS = 8
"""A run's length, in the network's time scale."""
_STEPS = 500
_CHECKED_STEPS = 50
_ATTEMPTS = 200
_MOST_GROWTH = 50
_LEAST_LEFT = 1e-6
_MOVING_SHARE = 0.75


def generated_names(count: int) -> list[str]:
    return [f"generated-{number:04}" for number in range(1, count + 1)]


def generate(source: SciGymSource, name: str) -> Task:
    """The first network drawn for this name and seed that makes a sound task."""
    random = Random(derive_seed("scigym", source.seed, name))
    least, most = (source.species, source.species) if isinstance(source.species, int) else source.species
    size = int(log_uniform(random, least, most + 1))
    course = TimeCourse(end=random.choice(_ENDS), steps=_STEPS)
    for _ in range(_ATTEMPTS):
        network = draw_network(random, size, course.end / _TURNOVERS)
        text = write_model(network.species, network.parameters, list(network.steps.values()))
        if _is_sound(network, text, replace(course, steps=_CHECKED_STEPS), Random(random.random())):
            truth = deidentify(text, source.seed)
            return assemble(name, truth, write_sedml(course), origin="generated", end_time=course.end)
    raise SbmlError(f"none of {_ATTEMPTS} networks of {size} species was sound")


def _is_sound(network: Drawn, text: str, course: TimeCourse, random: Random) -> bool:
    model = read_template(text)
    try:
        run = concentrations(model, course)
        if not _is_lively(run):
            return False
        start = varied_start(model, run, network.species, random)
        varied = concentrations(model, course, start)
        if varied.max() > _MOST_GROWTH * varied[0].max():
            return False
        for scale in network.steps:
            without = replace(model, parameters=model.parameters | {scale: 0.0})
            if not differ(run, concentrations(without, course)) and not differ(
                varied, concentrations(without, course, start)
            ):
                return False
    except SimulationError:
        return False
    return True


def _is_lively(run: np.ndarray) -> bool:
    """Bounded, mostly moving, and nowhere so near zero that solver noise would decide the trajectory error."""
    peaks = run.max(axis=0)
    return bool(
        peaks.max() <= _MOST_GROWTH * run[0].max()
        and (run[-1] > _LEAST_LEFT * peaks.max()).all()
        and (np.ptp(run, axis=0) > 0.2 * peaks).mean() >= _MOVING_SHARE
    )
