"""Making the species' equations agree on the terms that they share.

A fast species' slopes fix only ratios of its coefficients, and hide small ones altogether. So all coefficients get
one Gaussian posterior, on which conservation laws are imposed, and then ties and zeros, the surest first.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from drybench.discovery.networks.compiled import term_values
from drybench.discovery.networks.equations import Equation
from drybench.discovery.networks.laws import Term
from drybench.discovery.networks.slopes import Slopes

_MOST_ENTRIES = 1200
_SOFTNESS = 1e-5
# Slopes along one run err together, so all the states count as about this many independent ones.
_INDEPENDENT_STATES = 10


class Amount(NamedTuple):
    """A term's coefficient in one species' equation, in amount per time."""

    value: float
    error: float


Column = dict[int, Amount]


class _Constraint(NamedTuple):
    """That a weighted sum of coefficients is zero."""

    weights: dict[int, float]
    scale: float
    odds: float
    """The logarithm of its prior odds."""


def conservation_laws(slopes: Slopes, volumes: np.ndarray) -> np.ndarray:
    """Rows of small whole numbers that weigh the species' amounts to a sum that is constant in every run."""
    count = len(slopes.x)
    if slopes.noisy or slopes.x.shape[1] < 4 * count:
        return np.zeros((0, count))
    scaled = slopes.x / slopes.scales[:, None]
    first = scaled[:, np.searchsorted(slopes.run, slopes.run)]
    moves = (scaled - first) / (np.abs(scaled).max(axis=0) + np.abs(first).max(axis=0) + 1e-300)
    _, sizes, directions = np.linalg.svd(moves.T, full_matrices=False)
    null = directions[sizes < 1e-11 * sizes[0]]
    if not len(null):
        return null
    pivots = linalg.qr(null, pivoting=True, mode="r")[1][: len(null)]
    units = slopes.scales * volumes
    laws = np.linalg.solve(null[:, pivots], null)
    laws = 12 * np.where(np.abs(laws) > 1e-8, laws, 0) / units * units[pivots, None]
    whole = (np.abs(laws - laws.round()) < 0.05).all(axis=1) & ((laws.round() != 0).sum(axis=1) > 1)
    return laws[whole & (np.abs(laws).max(axis=1) < 1200)].round() / 12


def shared_columns(equations: Sequence[Equation], slopes: Slopes, volumes: np.ndarray) -> list[tuple[Term, Column]]:
    """Each distinct term, in the version of the equation that fits best, with its coefficients."""
    found: dict[tuple, list[tuple[Term, Column]]] = {}
    for species in sorted(range(len(equations)), key=lambda index: equations[index].misfit):
        equation = equations[species]
        for term, constant, spread in zip(equation.terms, equation.constants, equation.spreads, strict=False):
            alike = found.setdefault(tuple(sorted(term.needs)), [])
            slack = min(0.02 + 20 * equation.misfit, 0.6)
            ratios = (
                (_ratio(term, other, slopes.x, slack), column) for other, column in alike if species not in column
            )
            ratio, column = next((pair for pair in ratios if pair[0]), (1.0, {}))
            if value := float(constant * ratio * volumes[species]):
                if not column:
                    alike.append((term, column))
                column[species] = Amount(value, abs(value) * min(float(spread / abs(constant)) + 1e-4, 0.15))
    return [pair for alike in found.values() for pair in alike]


def _ratio(term: Term, other: Term, x: np.ndarray, slack: float) -> float:
    """The ratio of two terms if it is nearly the same at all states, or else 0."""
    if term == other:
        return 1.0
    if term.shape != other.shape and not ((term.factors and other.factors) or slack > 0.1):
        return 0.0
    values = term_values([term, other], x)
    ratios = values[0] / values[1]
    if not np.isfinite(ratios).any():
        return 0.0
    low, middle, high = np.quantile(ratios[np.isfinite(ratios)], [0.1, 0.5, 0.9])
    return float(middle) if high - low < slack * middle else 0.0


def reconcile(
    columns: list[tuple[Term, Column]],
    equations: Sequence[Equation],
    slopes: Slopes,
    volumes: np.ndarray,
    laws: np.ndarray,
) -> list[tuple[Term, Column]]:
    if not 0 < sum(len(column) for _, column in columns) < _MOST_ENTRIES * 0.7:
        return columns
    values = np.nan_to_num(term_values([term for term, _ in columns], slopes.x), posinf=0, neginf=0)
    peaks = np.array([max(abs(amount.value) for amount in column.values()) for _, column in columns])
    # Species by terms by states would be too large to hold, so each species' design is made when it is needed.
    weights = np.array([equation.weights for equation in equations]) / volumes[:, None]
    entries = [(species, t) for t, (_, column) in enumerate(columns) for species in column]
    entries += list(_hidden_entries(columns, values * peaks[:, None], weights, laws))[: _MOST_ENTRIES - len(entries)]
    mean, covariance = np.zeros(len(entries)), np.zeros((len(entries), len(entries)))
    for species, equation in enumerate(equations):
        own = [index for index, entry in enumerate(entries) if entry[0] == species]
        used = [entries[index][1] for index in own]
        design = (values[used] * peaks[used, None] * weights[species]).T
        start = np.array([columns[t][1].get(species, (0.0,))[0] for t in used]) / peaks[used]
        step, spread = _posterior(design, slopes.rates[species] * equation.weights - design @ start, equation)
        mean[own], covariance[np.ix_(own, own)] = (
            (start + step) * peaks[used],
            spread * np.outer(peaks[used], peaks[used]),
        )
    constraints = list(_constraints(columns, entries, peaks, laws))
    imposed = _impose(constraints, mean, covariance)
    zeros = {index for constraint in imposed if len(constraint.weights) == 1 for index in constraint.weights}
    agreed: list[Column] = [{} for _ in columns]
    for index, (species, t) in enumerate(entries):
        value, error = float(mean[index]), float(np.sqrt(abs(covariance[index, index])))
        if index not in zeros and abs(value) > error:
            agreed[t][species] = Amount(value, min(3 * error + 1e-4 * abs(value), 0.1 * abs(value)))
    return [(term, column) for (term, _), column in zip(columns, agreed, strict=True) if column]


def _posterior(design: np.ndarray, residual: np.ndarray, equation: Equation) -> tuple[np.ndarray, np.ndarray]:
    """The step to the posterior mean, and the covariance, under a unit normal prior."""
    basis, sizes, directions = np.linalg.svd(design, full_matrices=False)
    along = basis.T @ residual
    left = max(residual @ residual - along @ along, 0.2 * len(residual))
    variance = left / _INDEPENDENT_STATES * (1 + min(100 * equation.outliers**2 + 1e3 * equation.misfit, 5))
    return directions.T @ (along * sizes / (sizes**2 + variance)), directions.T / (1 + sizes**2 / variance) @ directions


def _hidden_entries(
    columns: list[tuple[Term, Column]], fluxes: np.ndarray, weights: np.ndarray, laws: np.ndarray
) -> Iterator[tuple[int, int]]:
    """Species that a term should move, and might move without that showing in their slopes."""
    visibility = np.empty((len(weights), len(columns)))
    for species, weight in enumerate(weights):
        design = (fluxes * weight).T
        basis = np.linalg.qr(design[:, [species in column for _, column in columns]])[0]
        visibility[species] = ((design - basis @ (basis.T @ design)) ** 2).mean(axis=0)
    partners: dict[tuple[int, ...], set[int]] = {}
    for term, column in columns:
        for species in (species for species, amount in column.items() if amount.value > 0 and len(term.order) > 1):
            partners.setdefault((species,), set()).update(term.order)
    for t, (term, column) in enumerate(columns):
        parts = laws[:, list(column)] * [amount.value for amount in column.values()]
        broken = laws[np.abs(parts.sum(axis=1)) > 1e-4 * np.abs(parts).sum(axis=1)]
        balancing = [s for s in np.argsort(visibility[:, t]).tolist() if s not in column and broken[:, s].any()][:5]
        for species in sorted({*term.needs, *partners.get(term.order, ()), *balancing}.difference(column)):
            if visibility[species, t] < 1e4:
                yield species, t


def _constraints(
    columns: list[tuple[Term, Column]], entries: list[tuple[int, int]], peaks: np.ndarray, laws: np.ndarray
) -> Iterator[_Constraint]:
    members: list[dict[int, int]] = [{} for _ in columns]
    for index, (species, t) in enumerate(entries):
        members[t][species] = index
    for (term, column), indices, peak in zip(columns, members, peaks, strict=True):
        for law in laws[laws[:, list(indices)].any(axis=1)]:
            yield _Constraint({index: law[species] for species, index in indices.items() if law[species]}, peak, 30)
        signs = {s: np.sign(column[s].value) if s in column else -1 if s in term.needs else 1 for s in indices}
        for species, index in indices.items():
            size = abs(column[species].value) if species in column else peak
            # A trace, or a gain from nothing that needs two other species, is more often the solver's error.
            odd = species not in term.needs and (size < 1e-3 * peak or (len(column) == 1 and len(term.species) > 1))
            yield _Constraint({index: 1}, size, 3 if species not in column else 7 if odd else 1.5)
        binds = not term.factors and any(amount.value > 0 for s, amount in column.items() if s not in term.order)
        for one, other in combinations(indices, 2):
            sizes = [abs(column[species].value) for species in (one, other) if species in column]
            if sizes and term.species:
                substrates = binds and one in term.order and other in term.order
                ties = {indices[one]: signs[one], indices[other]: -signs[other]}
                yield _Constraint(ties, max(sizes), 4 if substrates else 1.5)
        if len(indices) > 2 and len(term.order) == 1 and term.order[0] in indices:
            yield _Constraint(dict.fromkeys(indices.values(), 1), peak, 0)


def _impose(constraints: Sequence[_Constraint], mean: np.ndarray, covariance: np.ndarray) -> list[_Constraint]:
    """Condition the posterior, in place, on one constraint after another for as long as the evidence favours one."""
    cells = [(row, index, weight / c.scale) for row, c in enumerate(constraints) for index, weight in c.weights.items()]
    rows, indices, weights = zip(*cells, strict=True)
    matrix = sparse.csr_array((weights, (rows, indices)), shape=(len(constraints), len(mean)))
    variances = np.abs(matrix.multiply(matrix @ covariance).sum(axis=1))
    odds = np.array([constraint.odds for constraint in constraints], float)
    imposed: list[_Constraint] = []
    while True:
        gaps, totals = matrix @ mean, np.maximum(variances, 0) + _SOFTNESS**2
        doubts = np.nan_to_num(gaps**2 / totals / 2 + np.log(totals) / 2 - odds, nan=np.inf)
        row = int(doubts.argmin())
        if not doubts[row] < 0:
            return imposed
        imposed.append(constraints[row])
        odds[row] = -np.inf
        if variances[row] > _SOFTNESS**2 or abs(gaps[row]) > 2 * _SOFTNESS:
            cells_of_row = slice(*matrix.indptr[row : row + 2])
            gain = matrix.data[cells_of_row] @ covariance[matrix.indices[cells_of_row]]
            total = max(variances[row], 0) + 0.01 * _SOFTNESS**2
            mean -= gain * gaps[row] / total
            moved = np.flatnonzero(gain)
            covariance[moved] -= np.outer(gain[moved], gain / total)
            variances -= (matrix @ gain) ** 2 / total
