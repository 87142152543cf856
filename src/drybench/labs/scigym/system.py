"""One task's models, read once. Everything of the lab that needs libSBML or the solver starts here."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import libsbml
import numpy as np
import pandas as pd

from drybench.errors import ExperimentError, InvalidSubmission
from drybench.hashing import derive_seed
from drybench.labs.contract import Task
from drybench.labs.reading import without_fence
from drybench.labs.scigym.public import Brief, SciGymProtocol, Species
from drybench.labs.scigym.requests import Intervention
from drybench.sbml.knockout import knock_out
from drybench.sbml.network import Network, network_of
from drybench.sbml.read import SbmlError, normalised_document, read_document
from drybench.sbml.simulate import as_table, integrate
from drybench.sbml.template import Template, take_apart
from drybench.sbml.time_course import TimeCourse, read_sedml

_KEPT_TRAJECTORY_BYTES = 4_000_000
_DEFAULT_SOLVER_STEPS = 20_000


@dataclass(frozen=True)
class Model:
    network: Network
    template: Template

    @property
    def species(self) -> tuple[str, ...]:
        return self.template.species


def read_model(text: str) -> Model:
    document = normalised_document(without_fence(text))
    return Model(network_of(document.getModel()), take_apart(document))


class System:
    def __init__(self, task: Task, protocol: SciGymProtocol) -> None:
        self.task = task
        self.protocol = protocol
        self.time_course = read_sedml(task.content["truth_sedml"])
        document = normalised_document(task.content["partial"])
        self.partial = network_of(document.getModel())
        hidden = self._hidden_species()
        self.brief = Brief(
            partial_sbml=libsbml.writeSBMLToString(document),
            species=tuple(Species(**asdict(one), observed=one.id not in hidden) for one in self.partial.species),
            time_course=_thinned(self.time_course, protocol.time_points),
            actions=protocol.actions,
        )
        self.observed = tuple(one.id for one in self.brief.species if one.observed)
        self._true_values: np.ndarray | None = None

    @cached_property
    def truth(self) -> Model:
        return read_model(self.task.content["truth_xml"])

    def true_values(self) -> np.ndarray:
        """The truth's own run. A worker holds many systems, so only a small one is kept."""
        if self._true_values is not None:
            return self._true_values
        values = integrate(self.truth.template, self.time_course)
        if values.nbytes <= _KEPT_TRAJECTORY_BYTES:
            self._true_values = values
        return values

    def experiment(self, intervention: Intervention, rng: np.random.Generator) -> pd.DataFrame:
        template = self._knocked_out(intervention.knockouts) if intervention.knockouts else self.truth.template
        try:
            values = integrate(template, self.brief.time_course, intervention.initial)
        except SbmlError:
            # The solver's message may quote the truth.
            raise ExperimentError("the system could not be run under these conditions; try others") from None
        values = values[:, [*positions(template.species, self.observed), -1]]
        if self.protocol.noise:
            values[:, :-1] *= rng.normal(1, self.protocol.noise, (len(values), len(self.observed)))
        return as_table(self.observed, values)

    def run(self, submission: str) -> tuple[Model, np.ndarray]:
        """A submission and its own run on the task's grid."""
        try:
            model = read_model(submission)
            return model, integrate(model.template, self.time_course)
        except SbmlError as error:
            raise InvalidSubmission(str(error)) from None

    def fits(self, submission: str) -> bool:
        """Two preparations share an id only by chance, and an agent that starts from the partial model keeps most."""
        try:
            document = read_document(without_fence(submission))
        except SbmlError:
            return True  # Invalid for any task, which `check` will say.
        theirs = {species.getId() for species in document.getModel().getListOfSpecies()}
        ours = {species.id for species in self.partial.species}
        return 2 * len(theirs & ours) >= min(len(theirs), len(ours))

    def _knocked_out(self, species: frozenset[str]) -> Template:
        document = normalised_document(self.task.content["truth_xml"])
        knock_out(document.getModel(), species)
        return take_apart(document)

    def _hidden_species(self) -> set[str]:
        """The same for every agent and repeat. A larger share hides the same species and more, but never all."""
        changeable = [one.id for one in self.partial.species if one.changeable]
        count = min(math.ceil(round(self.protocol.hidden_species * len(changeable), 9)), len(changeable) - 1)
        if count <= 0:
            return set()
        return set(sorted(changeable, key=lambda name: derive_seed("hidden", self.task.hash, name))[:count])


def positions(species: tuple[str, ...], wanted: tuple[str, ...]) -> list[int]:
    """The columns of the wanted species in a run of a model with these species."""
    column = {name: index for index, name in enumerate(species)}
    return [column[name] for name in wanted]


def _thinned(course: TimeCourse, points: int | None) -> TimeCourse:
    if points is None or points > course.steps:
        return course
    # The solver's limit counts its steps between two rows, so fewer rows need a higher one.
    solver = dict(course.solver)
    limit = solver.get("maximum_num_steps", _DEFAULT_SOLVER_STEPS) * math.ceil(course.steps / (points - 1))
    solver["maximum_num_steps"] = min(int(limit), 2**31 - 1)
    return replace(course, steps=points - 1, solver=tuple(sorted(solver.items())))
