"""From a model as its authors wrote it to a task."""

import re
from dataclasses import replace

from drybench.labs.contract import Task
from drybench.labs.scigym.sources.assemble import assemble
from drybench.labs.scigym.sources.inputs import Input
from drybench.labs.scigym.sources.settings import SciGymSource
from drybench.sbml.build import write_sedml, write_xml
from drybench.sbml.deidentify import Deidentified, deidentify
from drybench.sbml.partial import remove_reactions, unfairness
from drybench.sbml.plain import plain_model
from drybench.sbml.read import SbmlError
from drybench.sbml.settling import PLACEHOLDER, Choice, choose_time_course, finite_run
from drybench.sbml.simulate import SimulationError
from drybench.sbml.template import read_template
from drybench.sbml.time_course import TimeCourse, read_sedml


def prepare(source: SciGymSource, model: Input) -> Task:
    """Raises `SbmlError` with the reason why the model makes no task."""
    truth = deidentify(plain_model(model.read_sbml()), source.seed, source.keep_species_names)
    given = _given_course(model)
    try:
        choice = _check_and_time(truth, given, source)
    except SbmlError as error:
        in_own_ids = re.sub(r"\bid_\w{4}\b", lambda match: truth.original_ids.get(match[0], match[0]), str(error))
        raise SbmlError(
            f"the model does not simulate: {in_own_ids}" if isinstance(error, SimulationError) else in_own_ids
        ) from None
    info = {
        "split": model.split,
        "end_time": choice.course.end,
        "original_end_time": (given or PLACEHOLDER).end,
        "final_rate": choice.final_rate,
        "original_final_rate": choice.original_final_rate,
    }
    known = {name: value for name, value in info.items() if value is not None}
    return assemble(model.name, truth, write_sedml(choice.course), origin="prepared", **known)


def reidentify(source: SciGymSource, task: Task) -> Task:
    """A stored task with new ids and a new order, on its own time course."""
    if re.search(r"<(\w+:)?reaction\b", task.content["partial"]):
        raise SbmlError("its partial model has reactions, which re-identifying would remove")
    truth = deidentify(plain_model(task.content["truth_xml"]), source.seed, source.keep_species_names)
    renamed = assemble(task.id, truth, task.content["truth_sedml"])
    old_ids, old_names = renamed.info["original_ids"], task.info["names"]
    names = {new: old_names[old] for new, old in old_ids.items() if old in old_names}
    return replace(renamed, info=task.info | {"names": names, "original_ids": old_ids, "reidentified": True})


def _given_course(model: Input) -> TimeCourse | None:
    try:
        text = model.read_sedml()
        course = read_sedml(text) if text else None
    except SbmlError as error:
        raise SbmlError(f"its SED-ML is unusable: {error}") from None
    return None if course == TimeCourse() else course


def _check_and_time(truth: Deidentified, given: TimeCourse | None, source: SciGymSource) -> Choice:
    if reason := unfairness(truth.model):
        raise SbmlError(reason)
    extras = [kind.lower() for kind in ("Events", "Rules") if truth.model.findall(f"model/listOf{kind}")]
    if extras and not source.events_and_rules:
        raise SbmlError(f"the model has {' and '.join(extras)}, and events_and_rules is false")
    choice = choose_time_course(read_template(write_xml(truth.model)), given, source.time_search)
    if extras:
        try:
            finite_run(read_template(write_xml(remove_reactions(truth.model))), choice.course)
        except SbmlError as error:
            raise SbmlError(f"its {' and '.join(extras)} do not simulate without the reactions: {error}") from None
    return choice
