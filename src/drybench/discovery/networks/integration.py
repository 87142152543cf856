"""A stiff integrator with sensitivities, in compiled code. Every call ends within a set number of steps.

The method is RODAS (Hairer and Wanner, Solving Ordinary Differential Equations II, section VI.4).
"""

import numpy as np

from drybench.discovery.jit import compiled
from drybench.discovery.networks.compiled import factor_values, term_products
from drybench.discovery.networks.laws import NONE

_GAMMA = 0.25
_LAST = [1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950]
_A = np.array(
    [
        [0, 0, 0, 0, 0],
        [1.544, 0, 0, 0, 0],
        [0.9466785280815826, 0.2557011698983284, 0, 0, 0],
        [3.314825187068521, 2.896124015972201, 0.9986419139977817, 0, 0],
        [*_LAST, 0],
        [*_LAST, 1],
    ]
)
_C = np.array(
    [
        [0, 0, 0, 0, 0],
        [-5.6688, 0, 0, 0, 0],
        [-2.430093356833875, -0.2063599157091915, 0, 0, 0],
        [-0.1073529058151375, -9.594562251023355, -20.47028614809616, 0, 0],
        [7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160, 0],
        [8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136, -6.058818238834054],
    ]
)
_STEP = 1e-7


@compiled
def _factorise(jacobian: np.ndarray, shift: float, lu: np.ndarray, pivots: np.ndarray) -> None:
    """The LU factors of shift I - jacobian. Skipping zeros makes a sparse network cheap."""
    n = len(lu)
    for i in range(n):
        for j in range(n):
            lu[i, j] = -jacobian[i, j]
        lu[i, i] += shift
    for k in range(n):
        pivot = k
        for i in range(k + 1, n):
            if abs(lu[i, k]) > 1e3 * abs(lu[pivot, k]):
                pivot = i
        pivots[k] = pivot
        if pivot != k:
            for j in range(n):
                lu[k, j], lu[pivot, j] = lu[pivot, j], lu[k, j]
        for i in range(k + 1, n):
            if lu[i, k] != 0:
                share = lu[i, k] = lu[i, k] / lu[k, k]
                row, top = lu[i, k + 1 :], lu[k, k + 1 :]
                for j in range(len(row)):
                    row[j] -= share * top[j]


@compiled
def _solve(lu: np.ndarray, pivots: np.ndarray, sides: np.ndarray) -> None:
    n, width = sides.shape
    for i in range(n):
        if pivots[i] != i:
            for p in range(width):
                sides[i, p], sides[pivots[i], p] = sides[pivots[i], p], sides[i, p]
    for i in range(n):
        for j in range(i):
            share = lu[i, j]
            if share != 0:
                for p in range(width):
                    sides[i, p] -= share * sides[j, p]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            share = lu[i, j]
            if share != 0:
                for p in range(width):
                    sides[i, p] -= share * sides[j, p]
        for p in range(width):
            sides[i, p] /= lu[i, i]


@compiled
def _rates(system: tuple, x: np.ndarray, values: np.ndarray, fluxes: np.ndarray, out: np.ndarray) -> None:
    orders, links, factors, atoms, logs, entries, amounts = system
    for f in range(len(factors)):
        factor_values(factors, f, atoms, logs, x, values, f)
    term_products(orders, links, x, values, fluxes)
    for i in range(len(out)):
        out[i, 0] = 0.0
    for e in range(len(entries)):
        out[entries[e, 0], 0] += amounts[e] * fluxes[entries[e, 1], 0]


@compiled
def _derivatives(
    system: tuple, x: np.ndarray, floors: np.ndarray, values: np.ndarray, jacobian: np.ndarray, direct: np.ndarray
) -> None:
    """The rates' derivatives by the species, and by the logarithms of the rate constants and the factors' constants."""
    orders, links, factors, atoms, logs, entries, amounts = system
    slopes, moved = np.zeros((len(logs), 3)), np.empty((1, 1))
    for f in range(len(factors)):
        start = factors[f, 1]
        for p in range(start, factors[f, 2]):
            kept = logs[p]
            logs[p] += _STEP
            factor_values(factors, f, atoms, logs, x, moved, 0)
            logs[p], slopes[p, 2] = kept, (moved[0, 0] - values[f, 0]) / _STEP
            for side in range(2):
                a = atoms[p, side]
                fresh = a != NONE and (side == 0 or a != atoms[p, 0])
                for q in range(start, p):
                    fresh = fresh and a != atoms[q, 0] and a != atoms[q, 1]
                if fresh:
                    kept = x[a, 0]
                    step = _STEP * abs(kept) + 0.01 * floors[a]
                    x[a, 0] += step
                    factor_values(factors, f, atoms, logs, x, moved, 0)
                    x[a, 0], slopes[p, side] = kept, (moved[0, 0] - values[f, 0]) / step
    jacobian.fill(0.0)
    direct.fill(0.0)
    width = orders.shape[1]
    parts = np.empty(width + links.shape[1])
    for e in range(len(entries)):
        i, t = entries[e, 0], entries[e, 1]
        whole = amounts[e]
        for slot in range(len(parts)):
            index = orders[t, slot] if slot < width else links[t, slot - width]
            parts[slot] = 1.0 if index == NONE else x[index, 0] if slot < width else values[index, 0]
            whole *= parts[slot]
        if direct.shape[1]:
            direct[i, t] += whole
        for slot in range(len(parts)):
            index = orders[t, slot] if slot < width else links[t, slot - width]
            if index == NONE:
                continue
            rest = amounts[e]
            for other in range(len(parts)):
                if other != slot:
                    rest *= parts[other]
            if slot < width:
                jacobian[i, index] += rest
                continue
            for p in range(factors[index, 1], factors[index, 2]):
                jacobian[i, atoms[p, 0]] += rest * slopes[p, 0]
                jacobian[i, atoms[p, 1]] += rest * slopes[p, 1]
                if direct.shape[1]:
                    direct[i, len(orders) + p] += rest * slopes[p, 2]


@compiled
def integrate(
    system: tuple,
    start: np.ndarray,
    times: np.ndarray,
    floors: np.ndarray,
    tolerance: float,
    most_steps: int,
    path: np.ndarray,
    sensitivities: np.ndarray,
) -> tuple[int, int]:
    """Fill `path` and `sensitivities` (whose last axis may be empty). Returns the times reached and the steps taken.

    `system` is a layout, then (species, term) pairs, then each pair's coefficient. The error is relative down to
    `floors`. Sensitivities follow the accepted steps by BDF2, which is accurate enough to steer a fit.
    """
    n, free = len(start), sensitivities.shape[2]
    x, trial, rate, side = start.copy().reshape(n, 1), np.empty((n, 1)), np.empty((n, 1)), np.empty((n, 1))
    values, fluxes = np.empty((len(system[2]), 1)), np.empty((len(system[0]), 1))
    jacobian, lu, pivots, stages = np.empty((n, n)), np.empty((n, n)), np.empty(n, np.int64), np.empty((6, n))
    direct, now, before = np.zeros((n, free)), np.zeros((n, free)), np.zeros((n, free))
    t, wanted, taken, earlier, reached, moved = times[0], 1e-7 * (times[-1] - times[0]), 0.0, 0.0, 0, True
    for steps in range(most_steps):
        if moved:
            _rates(system, x, values, fluxes, rate)
            _derivatives(system, x, floors * tolerance, values, jacobian, direct)
            if free and taken > 0:
                ratio = taken / earlier if taken < 4 * earlier else 0.0
                for i in range(n):
                    for p in range(free):
                        direct[i, p] += ((1 + ratio) * now[i, p] - ratio**2 / (1 + ratio) * before[i, p]) / taken
                _factorise(jacobian, (1 + 2 * ratio) / (1 + ratio) / taken, lu, pivots)
                _solve(lu, pivots, direct)
                before, now, direct = now, direct, before
            while t >= times[reached]:
                for i in range(n):
                    path[reached, i] = x[i, 0]
                    for p in range(free):
                        sensitivities[reached, i, p] = now[i, p]
                reached += 1
                if reached == len(times):
                    return reached, steps
        pieces = np.ceil((times[reached] - t) / wanted)
        h = (times[reached] - t) / pieces
        if not t + h > t:
            return reached, steps
        _factorise(jacobian, 1 / (_GAMMA * h), lu, pivots)
        for stage in range(6):
            for i in range(n):
                trial[i, 0], side[i, 0] = x[i, 0], rate[i, 0]
                for j in range(stage):
                    trial[i, 0] += _A[stage, j] * stages[j, i]
            if stage:
                _rates(system, trial, values, fluxes, side)
            for i in range(n):
                for j in range(stage):
                    side[i, 0] += _C[stage, j] / h * stages[j, i]
            _solve(lu, pivots, side)
            for i in range(n):
                stages[stage, i] = side[i, 0]
        error = 1e-20
        for i in range(n):
            trial[i, 0] += stages[5, i]
            error += (stages[5, i] / tolerance / (max(abs(x[i, 0]), abs(trial[i, 0])) + floors[i])) ** 2 / n
        moved = error <= 1
        wanted = h * min(max(0.9 * error**-0.125, 0.2), 3.0) if np.isfinite(error) else 0.1 * h
        if moved:
            t, earlier, taken = times[reached] if pieces == 1 else t + h, taken, h
            x, trial = trial, x
    return reached, most_steps
