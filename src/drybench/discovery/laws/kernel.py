"""Evaluate and fit a law's program, in compiled code.

A program has a row for each step, and works on slots that hold a value for each point. The first slots are the
features, and the next one receives the logarithm of the law.
"""

import numpy as np

from drybench.discovery.jit import compiled

OPERATION, SOURCE, TARGET, VALUE, MEAN, WIDTH = range(6)
ADD_POWER, ADD_TERM, ADD_ONE, PLAIN, EXP, LOG = range(6)
"""From `PLAIN` on, a step takes the logarithm of a function of a sum: S itself, exp(S) or log(S)."""
_TINY = 1e-150
_LARGEST_LOG = 300.0


@compiled
def _forward(program: np.ndarray, first: int, slots: np.ndarray) -> None:
    count = slots.shape[1]
    for row in range(first, len(slots)):
        for i in range(count):
            slots[row, i] = 0.0
    for step in range(len(program)):
        operation, value = int(program[step, OPERATION]), program[step, VALUE]
        source, target = slots[int(program[step, SOURCE])], slots[int(program[step, TARGET])]
        if operation in (ADD_POWER, EXP):
            for i in range(count):
                target[i] += value * source[i]
        elif operation == ADD_ONE:
            for i in range(count):
                target[i] += value
        elif operation == ADD_TERM:
            for i in range(count):
                source[i] = value * np.exp(min(max(source[i], -_LARGEST_LOG), _LARGEST_LOG))
                target[i] += source[i]
        else:
            for i in range(count):
                inner = abs(source[i]) + _TINY
                if operation == LOG:
                    inner = abs(np.log(inner)) + _TINY
                target[i] = np.log(inner)


@compiled
def _backward(program: np.ndarray, first: int, slots: np.ndarray, pulls: np.ndarray, slopes: np.ndarray) -> None:
    """Write the result's slopes by each slot into `pulls`, and by each free value into `slopes`."""
    count, free = slots.shape[1], len(slopes)
    for row in range(len(slots)):
        for i in range(count):
            pulls[row, i] = 1.0 if row == first else 0.0
    for step in range(len(program) - 1, -1, -1):
        operation, value = int(program[step, OPERATION]), program[step, VALUE]
        source, out = slots[int(program[step, SOURCE])], pulls[int(program[step, SOURCE])]
        pull = pulls[int(program[step, TARGET])]
        if operation in (ADD_POWER, EXP):
            for i in range(count):
                out[i] += value * pull[i]
            if program[step, WIDTH] > 0:
                free -= 1
                for i in range(count):
                    slopes[free, i] = pull[i] * source[i]
        elif operation == ADD_TERM:
            for i in range(count):
                out[i] = pull[i] * source[i]
        elif operation == ADD_ONE:
            for i in range(count):
                out[i] = pull[i] * value
        else:
            for i in range(count):
                inner = source[i] + _TINY
                if operation == LOG:
                    inner = inner * np.log(abs(inner)) + _TINY
                out[i] = pull[i] / inner


@compiled
def _prepare(program: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slots, and the steps whose value is free."""
    size, count, free = len(features) + 1, 0, np.empty(len(program), np.int64)
    for step in range(len(program)):
        size = max(size, int(program[step, SOURCE]) + 1, int(program[step, TARGET]) + 1)
        if program[step, WIDTH] > 0:
            free[count] = step
            count += 1
    slots = np.empty((size, features.shape[1]))
    for row in range(len(features)):
        for i in range(features.shape[1]):
            slots[row, i] = features[row, i]
    return slots, free[:count]


@compiled
def evaluate(program: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The logarithm of the law at each point, and its slopes by the free values and by each slot."""
    slots, free = _prepare(program, features)
    pulls, slopes = np.empty(slots.shape), np.empty((len(free), slots.shape[1]))
    _forward(program, len(features), slots)
    _backward(program, len(features), slots, pulls, slopes)
    return slots[len(features)], slopes, pulls


@compiled
def _weigh(errors: np.ndarray, variances: np.ndarray, tails: float, weights: np.ndarray) -> float:
    """Weights for Student errors whose scale is at least the stated one. Returns that scale, squared."""
    count, scale = len(errors), 0.0
    for i in range(count):
        weights[i] = errors[i] ** 2 / variances[i]
        scale += weights[i] / count
    scale = max(scale, 1.0)
    for _ in range(40):
        before, scale = scale, 0.0
        for i in range(count):
            scale += (tails + 1) * weights[i] / (tails + weights[i] / before) / count
        scale = max(scale, 1.0)
        if scale > 0.98 * before:
            break
    for i in range(count):
        weights[i] = (tails + 1) / (tails * scale + weights[i]) / variances[i]
    return scale


@compiled
def _triangulate(
    program: np.ndarray,
    free: np.ndarray,
    slopes: np.ndarray,
    errors: np.ndarray,
    weights: np.ndarray,
    damping: float,
    triangle: np.ndarray,
) -> None:
    """The R of a damped step's least-squares problem, with its right side as a last column.

    Gram-Schmidt keeps the digits that normal equations would lose, which exact data need.
    """
    size, count = slopes.shape
    columns = np.zeros((size + 1, count + size))
    for i in range(count):
        root = np.sqrt(weights[i])
        columns[size, i] = root * errors[i]
        for j in range(size):
            columns[j, i] = root * slopes[j, i]
    for j in range(size):
        precision = 1 / program[free[j], WIDTH] ** 2
        columns[j, count + j] = np.sqrt(precision + damping)
        columns[size, count + j] = (
            (program[free[j], MEAN] - program[free[j], VALUE]) * precision / columns[j, count + j]
        )
    for j in range(size):
        pivot, length = columns[j], 1.0
        for k in range(j, size + 1):
            other, product = columns[k], 0.0
            for i in range(count + j + 1):
                product += pivot[i] * other[i]
            if k == j:
                length = np.sqrt(product) + _TINY
            else:
                share = product / length**2
                for i in range(count + j + 1):
                    other[i] -= share * pivot[i]
            triangle[j, k] = product / length


@compiled
def _surprise(program: np.ndarray, free: np.ndarray) -> float:
    total = 0.0
    for step in free:
        total += ((program[step, VALUE] - program[step, MEAN]) / program[step, WIDTH]) ** 2
    return total


@compiled
def descend(
    program: np.ndarray,
    features: np.ndarray,
    observed: np.ndarray,
    deviations: np.ndarray,
    feature_noise: np.ndarray,
    tails: float,
    steps: int,
    stall: float,
) -> tuple[float, float, np.ndarray]:
    """Move the program's free values to their most probable ones, by Levenberg-Marquardt steps.

    Returns -2 ln of the evidence by Laplace's approximation, the mean squared error in units of the noise, and
    the Cholesky factor of the values' precision.
    """
    first, count = features.shape
    slots, free = _prepare(program, features)
    size = len(free)
    pulls, slopes, triangle = np.empty(slots.shape), np.empty((size, count)), np.zeros((size, size + 1))
    errors, variances, weights = np.empty(count), np.empty(count), np.empty(count)
    move, start = np.empty(size), np.empty(size)
    damping, gain, scale = 1e-2, np.inf, 1.0
    _forward(program, first, slots)
    while True:
        _backward(program, first, slots, pulls, slopes)
        for i in range(count):
            errors[i], variances[i] = observed[i] - slots[first, i], deviations[i] ** 2
        for row in range(len(feature_noise)):
            for i in range(count):
                variances[i] += (feature_noise[row] * pulls[row, i]) ** 2
        scale = _weigh(errors, variances, tails, weights)
        if steps <= 0 or gain < stall:
            break
        before, typical = _surprise(program, free), 0.0
        for i in range(count):
            before += weights[i] * errors[i] ** 2
            typical += weights[i] / count
        for j in range(size):
            start[j] = program[free[j], VALUE]
        gain = 0.0
        for _ in range(8):
            steps -= 1
            _triangulate(program, free, slopes, errors, weights, damping * typical, triangle)
            for j in range(size - 1, -1, -1):
                move[j] = triangle[j, size]
                for k in range(j + 1, size):
                    move[j] -= triangle[j, k] * move[k]
                move[j] /= triangle[j, j]
                program[free[j], VALUE] = start[j] + move[j]
            _forward(program, first, slots)
            after = _surprise(program, free)
            for i in range(count):
                after += weights[i] * (observed[i] - slots[first, i]) ** 2
            if after < before + 1e-9:
                gain, damping = before - after, damping / 6
                break
            damping *= 8
        else:
            for j in range(size):
                program[free[j], VALUE] = start[j]
            _forward(program, first, slots)
    _triangulate(program, free, slopes, errors, weights, 0.0, triangle)
    cost, misfit = _surprise(program, free) + count * np.log(scale), 0.0
    for i in range(count):
        squared = errors[i] ** 2 / variances[i]
        cost += (tails + 1) * np.log1p(squared / (tails * scale)) + np.log(variances[i] / deviations[i] ** 2)
        misfit += squared / count
    for j in range(size):
        cost += 2 * np.log(max(triangle[j, j] * program[free[j], WIDTH], 1.0))
    return (cost if cost < np.inf else np.inf), misfit, triangle[:, :size]
