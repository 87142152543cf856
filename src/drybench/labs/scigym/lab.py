"""SciGym (Duan et al. 2025, arXiv 2507.02083): find the reactions that were deleted from an SBML model."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from drybench.labs.contract import Lab, Published, Request, Scores, Task, TaskSet, Workshop
from drybench.labs.display import display_table
from drybench.labs.scigym.metrics import METRICS, SciGymScoring
from drybench.labs.scigym.public import Brief, SciGymProtocol
from drybench.labs.scigym.published import published_rows
from drybench.labs.scigym.requests import read_request
from drybench.labs.scigym.sources.settings import SciGymSource
from drybench.labs.views import View

if TYPE_CHECKING:
    from drybench.labs.scigym.system import System

_SHOWN_ROWS = 50


class SciGym(Lab):
    """Modules that load libSBML or the solver are imported where they are used, since few processes need them."""

    source_type = SciGymSource
    protocol_type = SciGymProtocol
    scoring_type = SciGymScoring
    protocol: SciGymProtocol
    scoring: SciGymScoring
    metrics = METRICS
    extra_scores = ("perturbed_ste", "graph_edit_distance")
    prompts = Path(__file__).parent / "prompts"
    helpers = "drybench.labs.scigym.helpers"
    submission_variable = "final_sbml"
    id_column = "folder_name"
    native = True
    worker_modules = ("drybench.labs.scigym.trajectories",)

    @classmethod
    def fetch(cls, source: SciGymSource, downloads: Path) -> None:
        from drybench.labs.scigym.sources.load import fetch

        fetch(source, downloads)

    @classmethod
    def tasks(cls, source: SciGymSource, workshop: Workshop) -> TaskSet:
        from drybench.labs.scigym.sources.load import load_tasks

        return load_tasks(source, workshop)

    @classmethod
    def published(cls, tasks: Sequence[Task], protocol: SciGymProtocol) -> Sequence[Published]:
        return published_rows(tasks, protocol)

    @cached_property
    def _system(self) -> "System":
        from drybench.labs.scigym.system import System

        return System(self.task, self.protocol)

    def brief(self) -> Brief:
        return self._system.brief

    def helper_arguments(self) -> dict[str, Any]:
        return {"partial_sbml": self.brief().partial_sbml, "time_course": self.brief().time_course}

    def experiment(self, request: Request, rng: np.random.Generator) -> pd.DataFrame:
        return self._system.experiment(read_request(request, self.brief()), rng)

    def display(self, observation: pd.DataFrame, max_chars: int) -> str:
        time_first = observation.iloc[:, np.roll(np.arange(observation.shape[1]), 1)]
        return display_table(time_first, max_chars, ".2e", _shown_rows(len(observation)))

    def check(self, submission: str) -> None:
        self._system.run(submission)

    def fits(self, submission: str) -> bool:
        return self._system.fits(submission)

    def do_nothing(self) -> str:
        return self.brief().partial_sbml

    def truth(self) -> str:
        return self.task.content["truth_xml"]

    def score(self, submission: str) -> Scores:
        from drybench.labs.scigym.structure import structure_scores
        from drybench.labs.scigym.trajectories import trajectory_scores

        system = self._system
        model, values = system.run(submission)
        structure = structure_scores(system.truth.network, model.network, system.partial)
        return trajectory_scores(system, model, values, self.scoring) | structure

    def score_extra(self, group: str, submission: str) -> Scores:
        from drybench.labs.scigym.structure import graph_edit_distance
        from drybench.labs.scigym.system import read_model
        from drybench.labs.scigym.trajectories import perturbed_scores

        model = read_model(submission)
        if group == "perturbed_ste":
            return perturbed_scores(self._system, model, self.scoring)
        if group == "graph_edit_distance":
            return {group: float(graph_edit_distance(self._system.truth.network, model.network))}
        return super().score_extra(group, submission)

    def experiment_views(self, request: Request, observation: pd.DataFrame) -> Sequence[View]:
        from drybench.labs.scigym import views

        return [views.experiment_plot(request, observation, self.task.info.get("names", {}))]

    def submission_views(self, submission: str) -> Sequence[View]:
        from drybench.labs.scigym import views
        from drybench.sbml.simulate import as_table

        system, names = self._system, self.task.info.get("names", {})
        model, values = system.run(submission)
        truth = as_table(system.truth.species, system.true_values())
        return [
            views.trajectories_plot(truth, as_table(model.species, values), names),
            views.network_graph(system.truth.network, model.network, names),
        ]


def _shown_rows(count: int) -> list[int]:
    """The paper's sample of a table, but evenly spread where its stride would be 1."""
    stride = count // (_SHOWN_ROWS - 1)
    if stride < 2:
        return np.linspace(0, count - 1, min(count, _SHOWN_ROWS)).round().astype(int).tolist()
    return [*range(0, (_SHOWN_ROWS - 1) * stride, stride), count - 1]
