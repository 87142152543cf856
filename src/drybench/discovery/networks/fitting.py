"""The functions that people call on their own time courses."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from drybench.discovery.networks.hypotheses import fit_hypothesis
from drybench.discovery.networks.inference import infer_networks
from drybench.discovery.networks.model import Network
from drybench.discovery.networks.slopes import Run
from drybench.discovery.networks.tables import Experiments, as_ids, read_runs
from drybench.errors import UserError, unknown_name
from drybench.sbml.build import write_model
from drybench.sbml.network import read_network
from drybench.sbml.read import SbmlError


class _Problem(NamedTuple):
    blank: Network
    runs: list[Run]
    reservoirs: dict[str, float]


def fit_network(experiments: Experiments, sbml: str | None = None, **options: Any) -> str:
    """An SBML model of the reactions that explain these time courses. The arguments are those of `discover_network`.

    Without `sbml`, the model starts where the first time course does.
    """
    network = discover_network(experiments, sbml, **options)
    if sbml is None:
        start = np.maximum(read_runs(experiments, options.get("time"), options.get("run"))[1][0].values[0], 0)
        sbml = write_model(dict(zip(network.species, start.tolist(), strict=True)), {}, [])
    return network.to_sbml(sbml)


def discover_network(
    experiments: Experiments,
    sbml: str | None = None,
    *,
    time: str | None = None,
    run: str | None = None,
    effort: float = 1.0,
    seed: int = 0,
) -> Network:
    """The reactions and rate laws that explain time courses of one system from different initial concentrations.

    `experiments` is a DataFrame, or a list or dict of them, with a column of times and a column for each species.
    `time` names the former if it is not `Time`, and `run` a column that tells several runs in one table apart.
    `sbml` is a model without reactions that gives the species' volumes, and which of them are fixed.
    `effort` scales the work allowed.
    """
    blank, runs, reservoirs = _problem(experiments, sbml, time, run, effort)
    return infer_networks(blank, runs, reservoirs, effort, np.random.default_rng(seed))[0]


def fit_reactions(
    reactions: str | Sequence[str],
    experiments: Experiments,
    sbml: str | None = None,
    *,
    time: str | None = None,
    run: str | None = None,
    effort: float = 1.0,
) -> Network:
    """Given reactions, one a line, with their constants fitted. The other arguments are those of `discover_network`.

    `A + 2 B -> C`, `-> A`, `A ->` and `A + B <-> C` follow mass action. After a colon, a law is a product of species,
    `saturate(X)`, `inhibit(X)`, and the Hill curves `activate(X)` and `repress(X)`.
    """
    blank, runs, _ = _problem(experiments, sbml, time, run, effort)
    return fit_hypothesis(blank, reactions.splitlines() if isinstance(reactions, str) else reactions, runs, effort)


def _problem(experiments: Experiments, sbml: str | None, time: str | None, run: str | None, effort: float) -> _Problem:
    if not 0 < effort <= 100:
        raise UserError(f"effort must be above 0 and at most 100, not {effort}")
    names, runs = read_runs(experiments, time, run)
    if sbml is None:
        return _Problem(Network(tuple(as_ids(names)), (1.0,) * len(names)), runs, {})
    try:
        species = {one.id: one for one in read_network(sbml).species}
    except SbmlError as error:
        raise UserError(f"sbml: {error}") from None
    for name in names:
        if name not in species:
            raise UserError(f"sbml: {unknown_name('species', name, species)}")
    moving = [index for index, name in enumerate(names) if species[name].changeable]
    if not moving:
        raise UserError("sbml: all the measured species are fixed")
    blank = Network(tuple(names[index] for index in moving), tuple(species[names[index]].volume for index in moving))
    fixed = {name: one.initial_concentration for name, one in species.items() if one.boundary}
    return _Problem(blank, [Run(times, values[:, moving]) for times, values in runs], fixed)
