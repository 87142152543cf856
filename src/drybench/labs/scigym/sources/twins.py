"""Counterfactual twins: the same partial model, with other wiring and constants behind it."""

import copy
import math
from random import Random
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from drybench.hashing import derive_seed
from drybench.labs.contract import Task
from drybench.labs.scigym.sources.effects import concentrations, differ, log_uniform, varied_start
from drybench.labs.scigym.sources.settings import TWIN_SUFFIX, SciGymSource
from drybench.sbml.build import write_xml
from drybench.sbml.deidentify import mentioned, strip
from drybench.sbml.partial import changeable, defined, participants
from drybench.sbml.plain import plain_model
from drybench.sbml.read import SbmlError
from drybench.sbml.settling import rounded
from drybench.sbml.simulate import SimulationError
from drybench.sbml.template import read_template
from drybench.sbml.time_course import read_sedml

_ATTEMPTS = 30
_SWAPS_TRIED = 200
_REDRAW_FACTOR = 2.0
_MOST_GROWTH = 100.0
_NOT_INHERITED = ("final_rate", "original_final_rate", "original_end_time", "reidentified")


def make_twin(source: SciGymSource, task: Task) -> Task:
    """Raises `SbmlError` if no twin is found that behaves well and visibly differs."""
    random = Random(derive_seed("twin", source.seed, task.hash))
    truth, partial = (strip(fromstring(plain_model(task.content[part]))) for part in ("truth_xml", "partial"))
    course = read_sedml(task.content["truth_sedml"])
    original = read_template(write_xml(truth))
    run = concentrations(original, course)
    starts = [{}, varied_start(original, run, changeable(truth), random)]
    for _ in range(_ATTEMPTS):
        twin = copy.deepcopy(truth)
        _redraw(twin, defined(partial), random)
        # The original wiring under the new constants, so that only the rewiring counts as a difference.
        unwired = read_template(write_xml(twin))
        change = _rewire(twin, defined(partial), random)
        text = write_xml(twin)
        try:
            rewired = read_template(text)
            accepted = _behaves(concentrations(rewired, course), run) and any(
                differ(concentrations(rewired, course, start), concentrations(unwired, course, start))
                for start in starts
            )
        except SimulationError:
            continue
        if accepted:
            info = {name: value for name, value in task.info.items() if name not in _NOT_INHERITED}
            info |= {"origin": "generated", "hub_files": False, "twin_of": task.id, "twin_change": change}
            return Task(task.id + TWIN_SUFFIX, task.content | {"truth_xml": text}, info)
    raise SbmlError(f"none of {_ATTEMPTS} rewirings both behaved well and visibly changed the model")


def _rewire(model: Element, shown: set[str], random: Random) -> dict[str, str]:
    """Exchange two species throughout one reaction, rate law included, so that it is a reaction the model lacks."""
    species = changeable(model)
    reactions = [reaction for reaction in model.iter("reaction") if reaction.get("id") not in shown]
    known = {_key(reaction) for reaction in model.iter("reaction")}
    for _ in range(_SWAPS_TRIED if reactions and species else 0):
        reaction = random.choice(reactions)
        old = random.choice(sorted(mentioned(reaction) & species.keys()) or sorted(species))
        place = species[old].get("compartment")
        new = random.choice([name for name in species if species[name].get("compartment") == place])
        # A modifier may also move to one of the reaction's own reactants or products.
        moves = new in participants(reaction) - _key(reaction)[2] and old not in participants(reaction)
        changed = _exchanged(reaction, {old: new} if moves else {old: new, new: old})
        if _key(changed) not in known:
            reaction[:] = list(changed)
            return {"reaction": reaction.attrib["id"], "old": old, "new": new}
    raise SbmlError("no exchange of two species in one compartment gives a new reaction")


def _exchanged(reaction: Element, exchange: dict[str, str]) -> Element:
    changed = copy.deepcopy(reaction)
    for part in changed.iter():
        if part.tag == "ci" and part.text in exchange:
            part.text = exchange[part.text]
        elif part.get("species") in exchange:
            part.set("species", exchange[part.attrib["species"]])
    return changed


def _key(reaction: Element) -> tuple[frozenset[str], ...]:
    modifiers = frozenset(modifier.attrib["species"] for modifier in reaction.iter("modifierSpeciesReference"))
    return participants(reaction, "listOfReactants"), participants(reaction, "listOfProducts"), modifiers


def _redraw(model: Element, shown: set[str], random: Random) -> None:
    """Scale the hidden constants. Exponents and stoichiometries shape a law rather than tune it, so they stay."""
    exponents = [applied[2] for applied in model.iter("apply") if applied[0].tag == "power" and len(applied) == 3]
    fixed = shown.union(
        *(mentioned(part) for part in (*exponents, *model.iter("stoichiometryMath"))),
        (rule.attrib["variable"] for rule in model.iter("assignmentRule")),
    )
    for parameter in model.iter("parameter"):
        if parameter.get("id") not in fixed and math.isfinite(value := float(parameter.attrib["value"])):
            factor = log_uniform(random, 1 / _REDRAW_FACTOR, _REDRAW_FACTOR)
            parameter.set("value", repr(rounded(value * factor)))


def _behaves(run: np.ndarray, original: np.ndarray) -> bool:
    """No blow-up, and no negative concentration where the original has none."""
    peaks = np.abs(run).max(axis=0)
    negative = (run.min(axis=0) < -1e-6 * peaks - 1e-10) & (original.min(axis=0) > -1e-6 * peaks - 1e-10)
    return bool(peaks.max() <= _MOST_GROWTH * np.abs(original).max()) and not negative.any()
