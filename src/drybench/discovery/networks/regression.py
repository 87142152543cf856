"""Robust fits of a sum of terms to one species' slopes, by variable projection, in compiled code.

A slope's error has two parts: that of its estimate, and a share (the misfit) of the gross flux through the
species. The second keeps fast equilibria, whose net slope says little, from outweighing all other states.
While the misfit is large the model cannot tell the gross flux, so a guess from the data stands in for it.
"""

import numpy as np

from drybench.discovery.jit import compiled
from drybench.discovery.networks.compiled import factor_values, term_products
from drybench.discovery.networks.laws import NONE

_DEGREES = 2.0  # of the Student distribution of errors
_STEP = 1e-6


@compiled
def _least_squares(rows: np.ndarray, count: int, solution: np.ndarray, variances: np.ndarray) -> float:
    """Regress row `count` on those before it, by modified Gram-Schmidt. Returns the sum of squares left."""
    length = rows.shape[1]
    triangle, squares = np.zeros((count, count + 1)), np.zeros(count + 1)
    for i in range(count + 1):
        before = 0.0
        for r in range(length):
            before += rows[i, r] * rows[i, r]
        for j in range(i):
            if squares[j] > 0:
                dot = 0.0
                for r in range(length):
                    dot += rows[i, r] * rows[j, r]
                share = triangle[j, i] = dot / squares[j]
                for r in range(length):
                    rows[i, r] -= share * rows[j, r]
        after = 0.0
        for r in range(length):
            after += rows[i, r] * rows[i, r]
        squares[i] = after if i == count or after > 1e-20 * before else 0.0
    inverse = np.zeros(count)
    for i in range(count):
        solution[i], variances[i] = 0.0, 0.0 if squares[i] > 0 else np.inf
        for j in range(i, count):
            inverse[j] = 1.0 if j == i else 0.0
            for k in range(i, j):
                inverse[j] -= inverse[k] * triangle[k, j]
            if squares[j] > 0:
                solution[i] += inverse[j] * triangle[j, count]
                variances[i] += inverse[j] * inverse[j] / squares[j]
    return squares[count]


@compiled
def _reweigh(
    orders: np.ndarray,
    columns: np.ndarray,
    constants: np.ndarray,
    blurs: np.ndarray,
    target: np.ndarray,
    least_misfit: float,
    weights: np.ndarray,
) -> tuple[float, float, float]:
    """Set the weights that the residuals imply. Returns the mean loss, the misfit and the share of outliers."""
    count = len(weights)
    squares, gross, known = target[0].copy(), target[2].copy(), np.zeros(count)
    for t in range(len(orders)):
        for r in range(count):
            squares[r] -= constants[t] * columns[t, r]
            gross[r] += abs(constants[t] * columns[t, r])
        for slot in range(orders.shape[1]):
            a = orders[t, slot]
            if a != NONE:
                for r in range(count):
                    known[r] += abs(constants[t] * columns[t, r]) * blurs[a, r]
    for r in range(count):
        squares[r], known[r] = squares[r] ** 2, known[r] ** 2 + target[1, r] ** 2
    misfit = 1.0
    for _ in range(9):
        total, shares, fade = 0.0, 1e-9, np.sqrt(misfit)
        for r in range(count):
            modelled = (misfit * (gross[r] + fade * target[3, r])) ** 2
            share, square = modelled / (modelled + known[r]), squares[r] / (modelled + known[r])
            total += share * (_DEGREES + 1) * square / (_DEGREES + square)
            shares += share
        misfit = max(misfit * (total / shares) ** (0.5 if total < 0.1 * shares else 0.8), least_misfit)
    forgiven = 0.95 if least_misfit < 1e-4 else 0.0  # Under noise, large opposed terms could hide any error.
    loss, outliers, fade = 0.0, 0.0, np.sqrt(misfit)
    for r in range(count):
        variance = (misfit * (gross[r] + fade * target[3, r])) ** 2 + known[r]
        square = squares[r] / variance
        weights[r] = np.sqrt((_DEGREES + 1) / (_DEGREES + square) / variance)
        # Within the solver's own error, a form with a little less gross flux is no better.
        judged = variance - forgiven * (least_misfit * gross[r]) ** 2
        loss += np.log(judged / target[2, r] ** 2 * (1 + min(square, 1e4) / _DEGREES) ** 3)
        outliers += square > 36
    return loss / (2 * count), misfit, outliers / count


@compiled
def _weigh(columns: np.ndarray, count: int, slopes: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> None:
    for t in range(count + 1):
        source = columns[t] if t < count else slopes
        for r in range(len(weights)):
            rows[t, r] = source[r] * weights[r]
        for r in range(len(weights), rows.shape[1]):
            rows[t, r] = 0.0


@compiled
def fit_terms(
    orders: np.ndarray,
    links: np.ndarray,
    factors: np.ndarray,
    atoms: np.ndarray,
    logs: np.ndarray,
    bounds: np.ndarray,
    x: np.ndarray,
    blurs: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    least_misfit: float,
    loss_to_beat: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, float, float, int]:
    """Fit `logs` and `weights` in place. The rows of `target` are the rates, errors, sizes and turnovers of `Slopes`.

    Returns the constants; the variances of these and of `logs`, times the number of states; the terms' values,
    followed by the sum's derivatives by `logs`; the loss, misfit and share of outliers; and the number of solves.
    """
    terms, free, count = len(orders), len(logs), x.shape[1]
    size = terms + free
    values, columns, trial = np.empty((len(factors), count)), np.zeros((size, count)), np.empty((terms, count))
    rows, nudged = np.empty((size + 1, count + free)), np.empty((1, count))
    constants, step, variances, moved = np.zeros(terms), np.zeros(size), np.zeros(size), logs.copy()
    loss, misfit, outliers, solves = np.inf, 1.0, 1.0, 0
    for _ in range(6):
        squares, damping, settled = np.inf, 0.01, False
        for attempt in range(9):
            for f in range(len(factors)):
                factor_values(factors, f, atoms, moved, x, values, f)
            term_products(orders, links, x, values, trial)
            _weigh(trial, terms, target[0], weights, rows)
            new = _least_squares(rows, terms, step, variances)
            solves += 1
            if new < squares:
                settled, squares = new > 0.97 * squares, new
                damping *= 0.3
                for p in range(free):
                    logs[p] = moved[p]
                for t in range(terms):
                    constants[t] = step[t]
                    for r in range(count):
                        columns[t, r] = trial[t, r]
                for f in range(len(factors)):
                    for p in range(factors[f, 1], factors[f, 2]):
                        moved[p] += _STEP
                        factor_values(factors, f, atoms, moved, x, nudged, 0)
                        moved[p] = logs[p]
                        for r in range(count):
                            columns[terms + p, r] = 0.0
                        for t in range(terms):
                            if links[t, 0] == f or links[t, 1] == f or links[t, 2] == f:
                                for r in range(count):
                                    change = (nudged[0, r] - values[f, r]) / (values[f, r] + 1e-300) / _STEP
                                    columns[terms + p, r] += constants[t] * trial[t, r] * change
            elif attempt == 0:
                return constants, variances, columns, np.inf, 1.0, 1.0, solves
            else:
                damping = max(damping, 0.003) * 15
            if free == 0:
                break
            last = settled or attempt == 8
            _weigh(columns, size, target[0], weights, rows)
            for p in range(free):
                rows[terms + p, count + p] = np.sqrt((0.1 if last else damping) * squares)
            predicted = _least_squares(rows, size, step, variances)
            solves += 1
            if last or predicted > 0.995 * squares:
                break
            for p in range(free):
                moved[p] = min(max(logs[p] + min(max(step[terms + p], -2.0), 2.0), bounds[p, 0]), bounds[p, 1])
        for p in range(free):
            moved[p] = logs[p]
        for t in range(size):
            variances[t] *= max(squares, 0.1 * count)
        before = loss
        loss, misfit, outliers = _reweigh(orders, columns, constants, blurs, target, least_misfit, weights)
        if loss > before - 0.01 or loss > loss_to_beat + min(2 * (before - loss), 0.3):
            break
    return constants, variances, columns, loss, misfit, outliers, solves
