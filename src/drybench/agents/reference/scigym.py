"""The reference scientist for SciGym. See docs/reference-scigym.md."""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from drybench.agents.contract import Context, method
from drybench.errors import ExperimentError, InvalidSubmission
from drybench.labs.open_lab import OpenLab
from drybench.labs.scigym.public import Brief
from drybench.sandbox.workers import WorkerKilled
from drybench.settings import Settings

if TYPE_CHECKING:
    from drybench.discovery.networks.model import Network
    from drybench.discovery.networks.slopes import Run

_MOST_FAILURES = 20
_CPU_SECONDS = 400
_SOLVER_CPU_SECONDS = 20
_ROUNDINGS = (3e-4, 5e-3, 0.0)


class NetworkSettings(Settings):
    effort: float = Field(default=1.0, gt=0, le=100)
    """Scales the work allowed for the search and the fits."""


@method(settings=NetworkSettings, roles=())
def solve(lab: OpenLab, context: Context) -> str:
    from drybench.discovery.networks.inference import infer_networks
    from drybench.discovery.networks.model import Network

    brief: Brief = lab.brief
    moving = [species for species in brief.species if species.changeable]
    blank = Network(tuple(species.id for species in moving), tuple(species.volume for species in moving))
    runs = _experiments(lab, blank.species, context.rng) if moving else []
    if not runs:
        return lab.do_nothing()
    fixed = {species.id: species.initial_concentration for species in brief.species if species.boundary}
    effort = context.settings.effort
    try:
        limit = _CPU_SECONDS * max(effort, 1)
        networks = context.compute(infer_networks, blank, runs, fixed, effort, context.rng, cpu_seconds=limit)
    except (WorkerKilled, np.linalg.LinAlgError):
        return lab.do_nothing()
    return _submission(lab, context, networks, runs[0])


def _submission(lab: OpenLab, context: Context, networks: list["Network"], observed: "Run") -> str:
    """The best network that the lab's solver also runs well, with round constants if they do as well."""
    from drybench.discovery.networks.checking import relative_error, sbml_error

    brief: Brief = lab.brief
    least = relative_error(observed.values[0], observed.values) + 0.05
    submission, chosen = lab.do_nothing(), ""
    for place, network in enumerate(networks):
        for rounding in _ROUNDINGS:
            text = network.to_sbml(brief.partial_sbml, rounding)
            try:
                error = context.compute(
                    sbml_error, text, brief.time_course, network.species, observed, cpu_seconds=_SOLVER_CPU_SECONDS
                )
                if error + 0.03 * place < least - 1e-4:
                    lab.check(text)
                    least, submission, chosen = error + 0.03 * place, text, str(network)
            except (WorkerKilled, InvalidSubmission):
                break
            if error < 1e-4 or error > 0.5:
                break
        if least < 0.03 * (place + 1):
            break
    context.note("Reactions", chosen)
    return submission


def _experiments(lab: OpenLab, species: tuple[str, ...], rng: np.random.Generator) -> list["Run"]:
    """The unperturbed run, then runs from varied initial concentrations."""
    from drybench.discovery.networks.design import next_start
    from drybench.discovery.networks.slopes import Run
    from drybench.sbml.time_course import TIME

    runs: list[Run] = []
    defaults = {one.id: one.initial_concentration for one in lab.brief.species}
    failures = 0
    while lab.remaining and failures < _MOST_FAILURES:
        request: dict = {"action": "observe"}
        if runs and "change_initial_concentration" in lab.brief.actions:
            start = dict(zip(species, next_start(runs, failures, rng).tolist(), strict=True))
            request = {"action": "change_initial_concentration", "meta_data": start}
        try:
            table = lab.experiment(request)
        except ExperimentError:
            failures += 1
            continue
        run = Run(table[TIME].to_numpy(), table[list(species)].to_numpy(copy=True))
        if run.times[0] == lab.brief.time_course.start:  # The first row is known without noise.
            run.values[0] = [request.get("meta_data", defaults)[name] for name in species]
        if np.abs(run.values).max() < 1e60:
            runs.append(run)
        else:
            failures += 1
    return runs
