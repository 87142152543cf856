"""Fitting a network's constants to whole trajectories."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from drybench.discovery.networks.equations import Work
from drybench.discovery.networks.laws import Term, log_bounds
from drybench.discovery.networks.model import Network, Reaction
from drybench.discovery.networks.slopes import Run, Slopes, moving_rows

_FLOOR = 1e-7
_ITERATIONS = 80
_TOLERANCE = 1e-4
_FAILED = 20.0
_MOST_STEPS = 6000
_MOST_SENSITIVITIES = 3e7


class Target(NamedTuple):
    """Some rows of a run, and how much each counts."""

    start: np.ndarray
    times: np.ndarray
    values: np.ndarray
    floors: np.ndarray
    """The concentrations below which errors stop being relative."""
    weights: np.ndarray

    @classmethod
    def of(cls, run: Run, slopes: Slopes, weight: float = 1.0, rows: int = 60) -> "Target":
        last = len(run.times) - 1
        kept = np.union1d(moving_rows(run, rows // 2), np.linspace(0, last, rows).round().astype(int))
        # A row counts for the rows that it stands for, and a little for itself.
        spans = np.gradient(kept.astype(float))
        weights = 0.85 * spans / spans.sum() + 0.15 / len(kept)
        peaks = np.abs(run.values).max(axis=0)
        floors = _FLOOR * np.where(peaks > 1e-20 * slopes.scales, peaks, slopes.scales)
        if slopes.noisy:  # Values below zero show noise that does not shrink with the signal.
            floors = np.maximum(floors, -10 * run.values.min(axis=0))
        return cls(run.values[0], run.times[kept], run.values[kept], floors, weight * weights)


class _Evaluation(NamedTuple):
    loss: float
    curvature: np.ndarray
    gradient: np.ndarray


def calibrate(
    network: Network,
    targets: Sequence[Target],
    scales: np.ndarray,
    work: Work,
    good_enough: float = _TOLERANCE,
) -> tuple[Network, float]:
    """Levenberg-Marquardt on the logarithms of the constants. Returns the network and its mean log error.

    The loss grows like the error while that is small and like its logarithm after, so that a species which the
    network cannot follow does not spoil the others.
    """
    count, logs = len(network.terms), network.logs
    if not count or max(target.values.size for target in targets) * len(logs) > _MOST_SENSITIVITIES:
        return network, _evaluate(network, targets, work, False).loss
    bounds = np.vstack([logs[:count, None] + [-20, 20], log_bounds(network.terms, scales)])
    current, damping, idle = _evaluate(network, targets, work, True), 0.1, 0
    for _ in range(_ITERATIONS):
        if work.left <= 0 or idle >= 6 or current.loss < good_enough:
            break
        shifted = current.curvature + (damping * current.loss + 1e-14 * current.curvature.max()) * np.eye(len(logs))
        step = np.clip(np.linalg.solve(shifted, -current.gradient), -1.5, 1.5)
        trial = network.with_logs(np.clip(network.logs + step, *bounds.T))
        # Two factors that reach the same bound become one, which leaves fewer constants.
        new = _evaluate(trial, targets, work, True) if len(trial.logs) == len(logs) else current
        idle = 0 if new.loss < 0.99 * current.loss else idle + 1
        if new.loss < current.loss:
            network, current, damping = trial, new, damping / 4
        else:
            damping = max(damping * 8, 0.003)
    return network, current.loss


def calibrate_to_runs(network: Network, runs: Sequence[Run], slopes: Slopes, work: Work) -> Network:
    targets = [Target.of(run, slopes, 1 / len(runs), rows=100 if slopes.noisy else 30) for run in runs]
    return calibrate(network, targets, slopes.scales, work)[0]


def stretches(run: Run) -> list[Run]:
    """The run in pieces of about equal movement."""
    return [Run(run.times[a : b + 1], run.values[a : b + 1]) for a, b in pairwise(moving_rows(run, 13).tolist())]


def patch(network: Network, target: Target, scales: np.ndarray, work: Work) -> tuple[Network, float]:
    """Give a source and a decay to each species that the network follows badly, fit again, and keep what helps."""
    errors = _errors(network.path(target.start, target.times, target.floors, _TOLERANCE, 1000).values, target)
    duration, added = target.times[-1] - target.times[0], []
    for species in np.flatnonzero(target.weights @ np.minimum(np.abs(errors), 1) > 0.1).tolist():
        seen, volume = target.values[:, species], network.volumes[species]
        speed = 0.3 / duration
        if errors[1, species] > 2 and abs(seen[1]) < 0.1 * seen[0]:  # It collapses within the first step.
            speed = 2 * errors[1, species] / (target.times[1] - target.times[0])
        added.append(Reaction((species,), (), (speed * volume,), (Term((species,)),)))
        if (level := float(np.median(seen))) > target.floors[species]:
            added.append(Reaction((), (species,), (speed * level * volume,), (Term(),)))
    kept = len(network.reactions)
    network, loss = calibrate(replace(network, reactions=network.reactions + tuple(added)), [target], scales, work)
    for index in reversed(range(kept, len(network.reactions))):
        if work.left > -2e6:
            without = replace(network, reactions=network.reactions[:index] + network.reactions[index + 1 :])
            new = _evaluate(without, [target], work, False).loss
            if new < loss + 0.03 / len(network.species):
                network, loss = without, new
    work.left = max(work.left, 3e5)
    return calibrate(network, [target], scales, work)


def _errors(values: np.ndarray, target: Target) -> np.ndarray:
    errors = np.arcsinh(values / target.floors) - np.arcsinh(target.values / target.floors)
    return np.where(np.isfinite(errors), errors, _FAILED)


def _evaluate(network: Network, targets: Sequence[Target], work: Work, sensitive: bool) -> _Evaluation:
    free, count = len(network.logs) * sensitive, len(network.species)
    loss, curvature, gradient = 0.0, np.zeros((free, free)), np.zeros(free)
    step_work = 1 + 0.15 * len(network.logs) + 0.012 * count**2 + 0.0002 * count**2 * free
    most_steps = int(np.clip(2e6 / step_work, 300, _MOST_STEPS))
    for target in targets:
        path = network.path(target.start, target.times, target.floors, _TOLERANCE, most_steps, sensitive)
        work.spend(300 + path.steps * step_work + 0.0001 * target.values.size * free * (free + 100))
        errors = _errors(path.values, target)
        shares = target.weights[:, None] / count
        mean = float((shares * np.log1p(np.abs(errors))).sum())
        loss += mean
        if sensitive:
            soft = 0.3 * mean / target.weights.sum() + _TOLERANCE
            roots = np.sqrt(shares / (1 + np.abs(errors)) / (np.abs(errors) + soft))
            rows = path.sensitivities / np.hypot(path.values, target.floors)[:, :, None]
            rows = (np.clip(np.nan_to_num(rows, copy=False), -1e4, 1e4) * roots[:, :, None]).reshape(-1, free)
            curvature += rows.T @ rows
            gradient += rows.T @ (errors * roots).ravel()
    return _Evaluation(loss, curvature, gradient)
