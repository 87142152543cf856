"""From time courses to a network: slopes, equations, reactions, then constants."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from drybench.discovery.networks.calibration import Target, calibrate, calibrate_to_runs, patch
from drybench.discovery.networks.compiled import term_values
from drybench.discovery.networks.conventions import as_written
from drybench.discovery.networks.equations import Equation, Work
from drybench.discovery.networks.model import Network
from drybench.discovery.networks.reconciliation import conservation_laws, reconcile, shared_columns
from drybench.discovery.networks.search import local_equations, search_equations
from drybench.discovery.networks.slopes import Run, Slopes, estimate_slopes
from drybench.discovery.networks.stoichiometry import split_column

_GOOD_ENOUGH = 0.015
_NEAR_RUNS = 5


@np.errstate(all="ignore")
def infer_networks(
    blank: Network, runs: Sequence[Run], reservoirs: Mapping[str, float], effort: float, rng: np.random.Generator
) -> list[Network]:
    """Networks among a blank one's species, the best first. The first run counts most in the last fit."""
    count = len(blank.species)
    allowed = effort * 1e6 * float(np.clip(1.2 * count, 6, 20))
    slopes = estimate_slopes(runs, int(np.clip(30 * count, 500, 1000)))
    searches = search_equations(slopes, Work(0.75 * allowed), rng)
    best = [search.best for search in searches]
    first = Target.of(runs[0], slopes)
    enough = _GOOD_ENOUGH + 1.2 * slopes.noise
    network = _assemble(blank, best, slopes, agree=True)
    if slopes.noisy or len(runs[0].times) < 100:  # Slopes are then a poor guide to the constants.
        network = calibrate_to_runs(network, runs, slopes, Work(0.3 * allowed))
    found = [calibrate(network, [first], slopes.scales, Work(0.12 * allowed), good_enough=1e-4 + 0.9 * slopes.noise)]

    # Where the mechanism was not found, settle for a network that holds near the first run.
    near = np.isin(slopes.run, _nearest_runs(slopes))
    for attempt in range(3):
        if min(loss for _, loss in found) > enough:
            equations = local_equations(searches, near, attempt == 1, Work(0.1 * allowed)) if attempt else best
            network, loss = calibrate(
                _assemble(blank, equations, slopes, agree=False), [first], slopes.scales, Work(0.1 * allowed)
            )
            found.append((network, loss + enough / 2))
    found.sort(key=lambda pair: pair[1])
    if found[0][1] > 2 * enough:
        network, loss = patch(found[0][0], first, slopes.scales, Work(0.2 * allowed))
        found.insert(int(loss + enough > found[0][1]), (network, loss))
    return [replace(network, reactions=as_written(network.reactions, runs[0], reservoirs)) for network, _ in found]


def _assemble(blank: Network, equations: Sequence[Equation], slopes: Slopes, agree: bool) -> Network:
    volumes = np.array(blank.volumes)
    laws, columns = conservation_laws(slopes, volumes), shared_columns(equations, slopes, volumes)
    if agree:
        columns = reconcile(columns, equations, slopes, volumes, laws)
    reactions = (reaction for term, column in columns for reaction in split_column(term, column, laws))
    return _refit_to_slopes(replace(blank, reactions=tuple(reactions)), equations, slopes)


def _nearest_runs(slopes: Slopes) -> np.ndarray:
    levels = np.log(np.abs(slopes.x) + 1e-6 * slopes.scales[:, None]).T
    distances = np.array([np.abs(levels - state).mean(axis=1) for state in levels[slopes.run == 0]]).min(axis=0)
    return np.argsort(np.bincount(slopes.run, distances) / np.bincount(slopes.run))[:_NEAR_RUNS]


def _refit_to_slopes(network: Network, equations: Sequence[Equation], slopes: Slopes) -> Network:
    """Fit each rate constant once to all the species that it moves."""
    count = len(network.terms)
    fluxes = term_values(network.terms, slopes.x) * network.constants[:, None]
    curvature, gradient = np.zeros((count, count)), np.zeros(count)
    for effects, rates, equation in zip(network.effects, slopes.rates, equations, strict=True):
        used = np.flatnonzero(effects)
        columns = fluxes[used] * effects[used, None] * equation.weights
        residual = rates * equation.weights - columns.sum(axis=0)
        trust = 1 / max(np.mean(residual**2), 1)
        curvature[np.ix_(used, used)] += trust * columns @ columns.T
        gradient[used] += trust * columns @ residual
    curvature += np.diag(100 + 1e-13 * curvature.diagonal())
    logs = network.logs.copy()
    logs[:count] += np.log1p(np.clip(np.nan_to_num(np.linalg.solve(curvature, gradient)), -0.9, 9))
    return network.with_logs(logs)
