"""Bounded least squares by Levenberg-Marquardt steps.

SciPy's bounded solvers spend far longer on each step than these small problems take to evaluate, and stop at the
first point where a formula is undefined.
"""

from collections.abc import Callable

import numpy as np

Residuals = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From parameters to finite residuals and their finite Jacobian."""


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
        pull = slopes.T @ errors
        free = ~((position <= low) & (pull > 0) | (position >= high) & (pull < 0))
        curvature = (slopes.T @ slopes) * np.outer(free, free)
        if cost < enough**2 * len(errors) or damping > 1e8 or not np.isfinite(curvature).all() or not pull[free].any():
            break
        scale = np.sqrt(curvature.diagonal()) + 1e-150
        damped = curvature / scale / scale[:, None] + damping * np.eye(len(position))
        step = np.linalg.solve(damped, pull * free / scale) / scale
        trial = np.clip(position - np.clip(step, -reach, reach), low, high)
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


def finite(values: np.ndarray, instead: float = 0.0) -> np.ndarray:
    return np.where(np.isfinite(values), values, instead)
