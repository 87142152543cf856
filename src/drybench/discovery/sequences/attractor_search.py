"""From paths of directed evolution to the properties that drive it and its attractors.

Only a narrow fan of directions in the driving plane reproduces an observed step. The right pair of properties has
such a fan for every step, and the attractors are where the fans point.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drybench.discovery.sequences.objects import distinct
from drybench.discovery.sequences.operators import Gaussian, InverseSquare, Kernel, attraction, push
from drybench.discovery.sequences.properties import Measure

MIN_SEPARATION = 0.3
MAX_ATTRACTORS = 4
_ANGLES = 72
_WORST_MISS = 0.6  # radians; a cap, so that a few steps under an unknown kernel cannot move an attractor
_COST_OF_AN_ATTRACTOR = 0.8
_PULL_TO_ENDS = 0.5


@dataclass(frozen=True)
class Steps:
    """Observed steps, seen in one plane."""

    points: np.ndarray
    """Where each step began."""
    fans: np.ndarray
    """For each step and each of evenly spaced directions, whether a push along it gives that step."""

    @property
    def unexplained(self) -> int:
        return int((~self.fans.any(axis=1)).sum())


@dataclass(frozen=True)
class Landscape:
    attractors: np.ndarray
    kernel: Kernel
    loss: float


def read_steps(plane: Measure, path: np.ndarray) -> Steps:
    before, after = path[:-1], path[1:]
    rows = distinct(before)
    angles = np.arange(_ANGLES) * 2 * np.pi / _ANGLES
    directions = np.broadcast_to(np.column_stack([np.cos(angles), np.sin(angles)]), (len(rows), _ANGLES, 2))
    return Steps(plane(before[rows]), (push(plane, before[rows], directions) == after[rows, None]).all(axis=2))


def fit_landscape(steps: Sequence[Steps], ends: np.ndarray) -> Landscape:
    """The fewest attractors that explain the steps. `ends` are the points round which the paths ended."""
    loss = _Loss(steps, ends)
    found = []
    for kernel in (Gaussian(), InverseSquare()):
        attractors = np.empty((0, 2))
        for _ in range(min(MAX_ATTRACTORS, len(ends))):
            attractors = loss.best_addition(attractors, _grid(0.5, 0.5, 21), kernel)
            for radius in (0.15, 0.06):
                for _ in attractors:
                    attractors = loss.best_addition(attractors[1:], _grid(attractors[0], radius, 11), kernel)
            found.append(Landscape(attractors, kernel, float(loss(attractors[None], kernel)[0])))
            if len(attractors) > 1 and found[-1].loss > found[-2].loss:
                break
    return min(found, key=lambda landscape: landscape.loss)


class _Loss:
    def __init__(self, steps: Sequence[Steps], ends: np.ndarray) -> None:
        self.points = np.concatenate([part.points for part in steps])
        self.ends = ends
        fans = np.concatenate([part.fans for part in steps])
        apart = np.abs(np.arange(_ANGLES) - np.arange(_ANGLES)[:, None])
        turns = np.minimum(apart, _ANGLES - apart) * 2 * np.pi / _ANGLES
        self.misses = np.where(fans[:, None, :], turns, np.inf).min(axis=2).clip(max=_WORST_MISS)

    def __call__(self, candidates: np.ndarray, kernel: Kernel) -> np.ndarray:
        """The loss of each set of attractors: (sets, attractors, 2) gives (sets,)."""
        _, directions = attraction(self.points, candidates[:, None], kernel)
        angles = np.rint(np.arctan2(directions[..., 1], directions[..., 0]) * _ANGLES / (2 * np.pi)).astype(int)
        misses = self.misses[np.arange(len(self.points)), angles % _ANGLES].sum(axis=1)
        from_ends = np.linalg.norm(candidates[:, :, None] - self.ends, axis=3)
        gaps = np.linalg.norm(candidates[:, :, None] - candidates[:, None], axis=3) + np.eye(candidates.shape[1])
        crowded = (gaps < MIN_SEPARATION).any(axis=(1, 2))
        prior = _PULL_TO_ENDS * from_ends.min(axis=1).sum(axis=1) + _COST_OF_AN_ATTRACTOR * candidates.shape[1]
        return misses + prior + 1e6 * crowded

    def best_addition(self, attractors: np.ndarray, options: np.ndarray, kernel: Kernel) -> np.ndarray:
        candidates = np.concatenate([np.tile(attractors, (len(options), 1, 1)), options[:, None]], axis=1)
        return candidates[self(candidates, kernel).round(9).argmin()]


def _grid(centre: np.ndarray | float, radius: float, size: int) -> np.ndarray:
    line = np.linspace(-radius, radius, size)
    return (centre + np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)).clip(0, 1)


def most_revealing(places: np.ndarray, visited: np.ndarray, attractors: np.ndarray) -> int:
    """The place from which a path would reveal the most attractors that could still be hiding at any of the places.

    A path feels its nearest attractor, so none hides nearer to a visited point than the known one that pulled it.
    """

    def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.linalg.norm(first[:, None] - second, axis=2)

    to_known = distances(places, attractors).min(axis=1)
    advantage = distances(visited, attractors).min(axis=1) - distances(places, visited)
    hiding = (to_known > MIN_SEPARATION) * np.exp(-(advantage / 0.05).clip(min=0).sum(axis=1))
    revealed = ((to_known[:, None] - distances(places, places)) / 0.1).clip(0, 1)
    novelty = distances(places, visited).min(axis=1)
    return int((revealed @ hiding + 0.5 * novelty).argmax())
