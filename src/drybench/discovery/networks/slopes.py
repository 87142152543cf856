"""Rates of change, each with its error, from time courses on any grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

SOLVER_NOISE = 1e-6
"""The relative error of a simulated concentration."""
_NOISY = 30 * SOLVER_NOISE
_ABSOLUTE = 1e-11
_DEGREE = 8
_NARROWEST = 11


class Run(NamedTuple):
    """One experiment's time course."""

    times: np.ndarray
    values: np.ndarray
    """Times by species."""


@dataclass(frozen=True)
class Slopes:
    """States drawn from all runs. Arrays are species by states."""

    x: np.ndarray
    rates: np.ndarray
    errors: np.ndarray
    sizes: np.ndarray
    """What a slope is small or large against, where it is near zero."""
    turnovers: np.ndarray
    """A guess at the gross flux, from how fast the species moves elsewhere in the run."""
    blurs: np.ndarray
    """The relative error of a concentration that is near a solver's absolute tolerance."""
    run: np.ndarray
    """The run of each state."""
    noise: float
    """The relative error of a measurement."""
    scales: np.ndarray
    """A typical concentration of each species."""

    @property
    def noisy(self) -> bool:
        return self.noise > _NOISY


def estimate_slopes(runs: Sequence[Run], states: int) -> Slopes:
    """Slopes at about this many states, placed where the runs move."""
    noise = estimate_noise(runs)
    share = max(states // (len(runs) + 1), 4)
    parts = [_run_slopes(run, moving_rows(run, share * (1 + (run is runs[0]))), noise) for run in runs]
    x, rates, errors, sizes, turnovers, blurs = (
        np.ascontiguousarray(np.vstack(part).T) for part in zip(*parts, strict=True)
    )
    scales = typical(np.abs(x), 1.0)
    sizes += 1e-6 * typical(np.abs(rates), 1.0)[:, None]
    errors = np.minimum(errors + 1e-7 * sizes + 5 * SOLVER_NOISE * turnovers, 1e15 * sizes)
    run = np.repeat(np.arange(len(runs)), [len(part[0]) for part in parts])
    return Slopes(x, rates, errors, sizes, turnovers, blurs, run, noise, scales)


def typical(magnitudes: np.ndarray, default: float) -> np.ndarray:
    """The upper quartile of each row's positive values."""
    return np.array([np.quantile(row[row > 1e-100], 0.75) if (row > 1e-100).any() else default for row in magnitudes])


def estimate_noise(runs: Sequence[Run]) -> float:
    """The scatter of measurements round a smooth curve, as a share of their values."""
    shares = []
    for times, values in runs:
        width = min(len(times), 7)
        if width < 5:
            continue
        window = np.linspace(0, len(times) - width, 9).astype(int)[:, None] + np.arange(width)
        basis, _, _ = _polynomials(times[window], times[window[:, 0]], width - 1)
        size = np.abs(values[window]).mean(axis=1)
        visible = size > 1e-6 * np.abs(values).max(axis=0)
        shares.append(np.abs((basis[:, -1:] @ values[window])[:, 0][visible] / size[visible]))
    found = np.concatenate([np.zeros(0), *shares])
    return max(1.5 * float(np.median(found)), SOLVER_NOISE) if len(found) else SOLVER_NOISE


def moving_rows(run: Run, count: int) -> np.ndarray:
    """Rows spread evenly over the run's path on a log scale, with a leaning to its start."""
    last = len(run.times) - 1
    if last < count:
        return np.arange(last + 1)
    grid = np.unique(np.r_[np.geomspace(1, last, 120), np.linspace(0, last, 120)].round().astype(int))
    size = np.abs(run.values[grid])
    path = np.abs(np.diff(np.log(size + 1e-3 * size.max(axis=0) + 1e-300), axis=0))
    path = (path / (path.sum(axis=0) + 0.1)).sum(axis=1)
    early = np.diff(np.log(grid + 1.0))
    steps = 0.65 * path / (path.sum() + 1e-12) + 0.35 * early / early.sum()
    for _ in range(3):
        steps = np.minimum(steps / steps.sum(), 1 / count)
    travelled = np.r_[0, np.cumsum(steps)]
    return np.unique(np.interp(np.linspace(0, travelled[-1], count), travelled, grid).round().astype(int))


def _run_slopes(run: Run, rows: np.ndarray, noise: float) -> tuple[np.ndarray, ...]:
    """Widen a local polynomial for as long as its error falls and it agrees with the narrower ones."""
    length, noisy = len(run.times), noise > _NOISY
    width = min(_NARROWEST, length)
    x, rates, errors = _local_fit(run, rows, width // 2, width, width, noise)
    # Windows that look only ahead leave out a jump between the first rows.
    windows = [(0, width), (1, width)] + [(w // 2, w) for w in (31, 91, 271, 811, 2431)[: 5 if noisy else 3]]
    for behind, width in windows:
        if width <= length:
            new = _local_fit(run, rows, behind, width, min(width, 271 if noisy else 13), noise)
            better = (new[2] < errors) & (np.abs(new[1] - rates) < 3 * errors)
            x, rates, errors = (np.where(better, *pair) for pair in zip(new, (x, rates, errors), strict=True))
    if not noisy:
        x = run.values[rows]
    elapsed = (run.times[rows] - run.times[0] + run.times[1] - run.times[0])[:, None]
    sizes = np.abs(rates) + 0.1 * np.minimum(np.abs(x), np.ptp(x, axis=0)) / elapsed
    sizes += 1e-3 * np.median(np.abs(rates), axis=0) + 1e-8 * np.abs(x) / elapsed
    errors += 1e-10 * np.abs(x).max(axis=0) / elapsed
    # A transient that is over by the second row leaves no trace of its slope in the first.
    unresolved = errors[0] > 1e-3 * np.abs(rates[0]) + 30 * noise * np.abs(x[0]) / elapsed[0]
    errors[0, unresolved & (length > 100 or not noisy)] = np.inf
    jump = np.abs(run.values[1] - run.values[0]) / elapsed[0] / (np.abs(run.values[:2]).sum(axis=0) + 1e-300)
    pace = np.maximum(np.abs(rates) - errors, 0) / (np.abs(x) + np.abs(x).mean(axis=0) + 1e-300)
    turnovers = np.maximum(pace.max(axis=0), jump * (jump * elapsed[0] > 0.2) * unresolved) * np.abs(x)
    tolerance = np.where(x[0] > 0, _ABSOLUTE * x[0], np.minimum(_ABSOLUTE, 1e-4 * np.abs(x).max(axis=0)))
    return x, rates, errors, sizes, turnovers, np.minimum(tolerance / (np.abs(x) + 1e-300), 3.0)


def _local_fit(
    run: Run, rows: np.ndarray, behind: int, width: int, points: int, noise: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values, slopes and their errors from the best degree of polynomial, in the values or in their logarithms."""
    first = np.clip(rows - behind, 0, len(run.times) - width)
    window = first[:, None] + np.linspace(0, width - 1, points).round().astype(int)
    degree = min(_DEGREE, points - 2 if points > 4 else points - 1)
    basis, at_value, at_slope = _polynomials(run.times[window], run.times[rows], degree)
    plain = run.values[window]
    data = np.concatenate([plain, np.log(np.maximum(plain, 1e-300))], axis=2)
    weights = basis @ data
    left = ((data - basis.transpose(0, 2, 1) @ weights) ** 2).sum(axis=1) / max(points - degree - 1, 1)
    count = plain.shape[2]
    scatter = np.maximum(left, noise**2 * np.hstack([(plain**2).mean(axis=1), np.ones((len(rows), count))]))
    parts = weights * at_slope[:, :, None]
    part_noise = scatter[:, None] * at_slope[:, :, None] ** 2
    tails = np.cumsum(np.maximum(parts**2 - 4 * part_noise, 0)[:, ::-1], axis=1)[:, ::-1]
    # A degree is judged by its own part and by those above it.
    degrees = slice(min(2, degree), max(degree, min(2, degree) + 1))
    variances = (tails + np.cumsum(part_noise, axis=1))[:, degrees]
    best = variances.argmin(axis=1)[:, None]
    value, slope, variance = (
        np.take_along_axis(table, best, axis=1)[:, 0]
        for table in (
            np.cumsum(weights * at_value[:, :, None], axis=1)[:, degrees],
            np.cumsum(parts, axis=1)[:, degrees],
            variances,
        )
    )
    error, level = np.sqrt(variance), np.exp(np.minimum(value[:, count:], 300))
    in_logs = (plain.min(axis=1) > 0) & (level * error[:, count:] < error[:, :count]) & (left[:, count:] < 0.1)
    return (
        np.where(in_logs, level, value[:, :count]),
        np.where(in_logs, level * slope[:, count:], slope[:, :count]),
        np.where(in_logs, level * error[:, count:], error[:, :count]),
    )


def _polynomials(times: np.ndarray, at: np.ndarray, degree: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each window: orthonormal polynomials over its times, and their values and slopes at one time."""
    span = np.ptp(times, axis=1)[:, None]
    offsets = (times - at[:, None]) / span
    basis, triangle = np.linalg.qr(np.polynomial.polynomial.polyvander(offsets, degree))
    inverse = np.linalg.inv(triangle)
    return basis.transpose(0, 2, 1), inverse[:, 0], inverse[:, 1] / span
