"""Bounded least squares by Levenberg-Marquardt steps.

SciPy's bounded solvers spend far longer on each step than these small problems take to evaluate, and stop at the
first point where a formula is undefined.
"""

from collections.abc import Callable

import numpy as np

Residuals = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From parameters to finite residuals and their finite Jacobian."""

_RESOLVES = 4


def descend(
    residuals: Residuals,
    start: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    steps: int,
    stall: float = 1e-6,
    reach: float = np.inf,
    enough: float = 1e-14,
) -> tuple[np.ndarray, float]:
    """The parameters reached and their sum of squares.

    No step moves a parameter by more than `reach`. It stops once a step gains less than the share `stall` of the sum,
    or the root mean square is below `enough`.
    """
    position = np.clip(start, low, high)
    errors, slopes = residuals(position)
    cost, damping = float(errors @ errors), 1e-3
    for _ in range(steps):
        curvature, pull = slopes.T @ slopes, slopes.T @ errors
        if cost < enough**2 * len(errors) or damping > 1e8 or not (np.isfinite(curvature).all() and pull.any()):
            break
        least, most = np.maximum(low - position, -reach), np.minimum(high - position, reach)
        trial = np.clip(position + _bounded_step(curvature, pull, damping, least, most), low, high)
        trial_errors, trial_slopes = residuals(trial)
        trial_cost = float(trial_errors @ trial_errors)
        if not trial_cost < cost:
            damping = max(damping * 10, 1e-4)
            continue
        stalled = cost - trial_cost < stall * cost
        position, errors, slopes, cost = trial, trial_errors, trial_slopes, trial_cost
        damping = max(damping / 10, 1e-12)
        if stalled:
            break
    return position, cost


def _bounded_step(
    curvature: np.ndarray, pull: np.ndarray, damping: float, least: np.ndarray, most: np.ndarray
) -> np.ndarray:
    """The damped Gauss-Newton step. Parameters that would pass a bound stop there, and the others make up for it."""
    scale = np.sqrt(curvature.diagonal()) + 1e-150
    damped = curvature / scale / scale[:, None] + damping * np.eye(len(pull))
    free = ~((least >= 0) & (pull > 0) | (most <= 0) & (pull < 0))
    step = np.zeros(len(pull))
    for _ in range(_RESOLVES):
        held = pull / scale + damped @ np.where(free, 0, step * scale)
        step[free] = -np.linalg.solve(damped[free][:, free], held[free]) / scale[free]
        passing = (step < least) | (step > most)
        step, free = np.clip(step, least, most), free & ~passing
        if not passing.any():
            break
    return step


def finite(values: np.ndarray, instead: float = 0.0) -> np.ndarray:
    return np.where(np.isfinite(values), values, instead)
