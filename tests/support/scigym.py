"""SciGym labs that run in the test's own process."""

from support.sbml_models import DECAY, without

from drybench.labs.contract import Task
from drybench.labs.scigym.lab import SciGym
from drybench.labs.scigym.metrics import SciGymScoring
from drybench.labs.scigym.public import SciGymProtocol
from drybench.sandbox.confined import Sandboxes
from drybench.sbml.build import write_sedml
from drybench.sbml.time_course import TimeCourse


def lab_of(content, info=None, scoring=None, **protocol):
    task = Task("task", content, info or {})
    return SciGym(task, SciGymProtocol(**protocol), SciGymScoring(**scoring or {}), Sandboxes())


def small_lab(truth=DECAY, end=4, steps=200, **settings):
    partial = without(without(truth, "listOfReactions"), "listOfParameters")
    return lab_of(
        {"truth_xml": truth, "partial": partial, "truth_sedml": write_sedml(TimeCourse(end=end, steps=steps))},
        **settings,
    )
