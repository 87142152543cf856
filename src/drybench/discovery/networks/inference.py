"""From time courses to a network: slopes, equations, reactions, then constants."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from drybench.discovery.networks.calibration import Target, calibrate, calibrate_to_runs, patch, stretches
from drybench.discovery.networks.compiled import term_values
from drybench.discovery.networks.conventions import as_written
from drybench.discovery.networks.equations import Equation, Work
from drybench.discovery.networks.model import Network
from drybench.discovery.networks.reconciliation import conservation_laws, reconcile, shared_columns
from drybench.discovery.networks.search import Search, local_equations, search_equations
from drybench.discovery.networks.slopes import Run, Slopes, estimate_slopes
from drybench.discovery.networks.stoichiometry import split_column

_GOOD_ENOUGH = 0.005
_FALLBACK_HANDICAP = 0.015
_NEAR_RUNS = 5


@np.errstate(all="ignore")
def infer_networks(
    blank: Network, runs: Sequence[Run], reservoirs: Mapping[str, float], effort: float, rng: np.random.Generator
) -> list[Network]:
    """Networks among a blank one's species, the best first. The first run counts most in the last fit."""
    count = len(blank.species)
    allowed = effort * 1e6 * float(np.clip(1.2 * count, 6, 20))
    slopes = estimate_slopes(runs, int(np.clip(30 * count, 500, 1000)))
    laws = conservation_laws(slopes, np.array(blank.volumes))
    searches = search_equations(slopes, laws, Work(0.75 * allowed), rng)
    first, enough = Target.of(runs[0], slopes), _GOOD_ENOUGH + 1.2 * slopes.noise
    found: list[tuple[Network, float]] = []
    for network in _attempts(blank, searches, slopes, laws, 0.1 * allowed):
        work = Work(0.12 * allowed)
        if slopes.noisy or len(runs[0].times) < 100:  # Slopes are then a poor guide to the constants.
            network = calibrate_to_runs(network, runs, slopes, Work(0.3 * allowed))
        fitted, loss = calibrate(network, [first], slopes.scales, work, 1e-4 + 0.9 * slopes.noise)
        if loss > enough and not slopes.noisy and work.left > 0:
            # Short stretches cannot drift out of phase, so they lead to a basin that the whole run may hide.
            network = calibrate_to_runs(network, stretches(runs[0]), slopes, work)
            again = calibrate(network, [first], slopes.scales, Work(0.05 * allowed))
            fitted, loss = min((fitted, loss), again, key=lambda pair: pair[1])
        found.append((fitted, loss + _FALLBACK_HANDICAP * bool(found)))
        if loss < enough + _FALLBACK_HANDICAP:
            break
    found.sort(key=lambda pair: pair[1])
    if found[0][1] > enough + 2 * _FALLBACK_HANDICAP:
        network, loss = patch(found[0][0], first, slopes.scales, Work(0.2 * allowed))
        found.insert(int(loss + 2 * _FALLBACK_HANDICAP > found[0][1]), (network, loss))
    return [as_written(network, runs[0], reservoirs) for network, _ in found]


def _attempts(
    blank: Network, searches: Sequence[Search], slopes: Slopes, laws: np.ndarray, allowed: float
) -> Iterator[Network]:
    """The mechanism found, then ones that ask less of the species whose equations are not exact."""
    best, inexact = [search.best for search in searches], [not search.exact for search in searches]
    yield _assemble(blank, best, slopes, laws, agree=True)
    sure = laws[~laws[:, inexact].any(axis=1)]
    yield _assemble(blank, best, slopes, sure, agree=len(sure) < len(laws))
    if any(inexact):
        near = np.isin(slopes.run, _nearest_runs(slopes))
        for curved in (True, False):
            yield _assemble(blank, local_equations(searches, near, curved, Work(allowed)), slopes, sure, agree=False)


def _assemble(blank: Network, equations: Sequence[Equation], slopes: Slopes, laws: np.ndarray, agree: bool) -> Network:
    volumes = np.array(blank.volumes)
    columns = shared_columns(equations, slopes, volumes)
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
