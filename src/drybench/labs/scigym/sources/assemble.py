"""From a model and its time course to a task."""

from typing import Any

from drybench.labs.contract import Task
from drybench.sbml.build import write_xml
from drybench.sbml.deidentify import Deidentified
from drybench.sbml.partial import remove_reactions


def assemble(name: str, truth: Deidentified, sedml: str, **info: Any) -> Task:
    content = {
        "truth_xml": write_xml(truth.model),
        "partial": write_xml(remove_reactions(truth.model)),
        "truth_sedml": sedml,
    }
    described = {
        "hub_files": False,
        "species": len(truth.model.findall("model/*/species")),
        "reactions": len(truth.model.findall("model/*/reaction")),
        "names": truth.names,
        "original_ids": {new: truth.original_ids[new] for new in truth.names},
    }
    return Task(name, content, info | described)
