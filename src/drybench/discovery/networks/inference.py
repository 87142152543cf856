"""From time courses to a network: slopes, equations, reactions, then constants."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from drybench.discovery.networks.calibration import Target, calibrate
from drybench.discovery.networks.compiled import term_values
from drybench.discovery.networks.conventions import as_written
from drybench.discovery.networks.equations import Equation, Work
from drybench.discovery.networks.model import Network
from drybench.discovery.networks.search import find_equations
from drybench.discovery.networks.slopes import Run, Slopes, estimate_slopes
from drybench.discovery.networks.stoichiometry import split_fluxes


@np.errstate(all="ignore")
def infer_network(
    blank: Network, runs: Sequence[Run], reservoirs: Mapping[str, float], effort: float, rng: np.random.Generator
) -> Network:
    """The reactions among a blank network's species. The first run counts most in the last fit."""
    count = len(blank.species)
    allowed = effort * 1e6 * float(np.clip(0.8 * count, 4, 18))
    slopes = estimate_slopes(runs, int(np.clip(30 * count, 500, 1000)))
    equations = [equation for _, equation in find_equations(slopes, Work(0.7 * allowed), rng)]
    network = replace(blank, reactions=tuple(split_fluxes(equations, slopes, blank.volumes)))
    network = _refit_to_slopes(network, equations, slopes)
    work = Work(0.3 * allowed)
    first = Target.of(runs[0], slopes.scales)
    network, loss = calibrate(network, [first], slopes.scales, work)
    return replace(network, reactions=as_written(network.reactions, runs[0], reservoirs))


def _refit_to_slopes(network: Network, equations: Sequence[Equation], slopes: Slopes) -> Network:
    """Fit each rate constant once to all the species that it moves."""
    count = len(network.terms)
    fluxes = term_values(network.terms, slopes.x) * network.constants[:, None]
    curvature, gradient = np.eye(count), np.zeros(count)
    for effects, rates, equation in zip(network.effects, slopes.rates, equations, strict=True):
        used = np.flatnonzero(effects)
        columns = fluxes[used] * effects[used, None] * equation.weights
        curvature[np.ix_(used, used)] += columns @ columns.T
        gradient[used] += columns @ (rates * equation.weights - columns.sum(axis=0))
    logs = network.logs.copy()
    logs[:count] += np.log1p(np.clip(np.nan_to_num(np.linalg.solve(curvature, gradient)), -0.9, 9))
    return network.with_logs(logs)
