"""Inverse sampling: from a value of a property to sequences that have it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drybench.discovery.sequences.objects import distinct, numbered, numbers_of, uniform, varied
from drybench.discovery.sequences.properties import Measure

MAX_ENUMERATED_LENGTH = 10
_CHUNK = 4**7
_PROPOSALS = 24
_SLACK = 1e-6  # values are kept in single precision


@dataclass(frozen=True)
class Sample:
    sequences: np.ndarray
    on_target: bool
    """False if no sequence was within the tolerance. The sequences then have the nearest reachable value."""


class Sampler:
    """Exact up to `MAX_ENUMERATED_LENGTH`, where every sequence is measured once. Past it, a seeded search."""

    def __init__(self, measure: Measure, length: int) -> None:
        self.measure = measure
        self.length = length
        self.exact = length <= MAX_ENUMERATED_LENGTH

    def sample(
        self, target: float, tolerance: float, count: int, rng: np.random.Generator, avoid: np.ndarray | None = None
    ) -> Sample:
        """Sequences within the tolerance of the target, none from `avoid`. They repeat only if too few were found."""
        avoid = np.empty((0, self.length), dtype=np.uint8) if avoid is None else avoid
        if self.exact:
            misses = np.abs(self._values - target)
            misses[numbers_of(avoid)] = np.inf
            chosen, on_target = _choose(misses, tolerance, count, rng)
            return Sample(self._sequences(chosen), on_target)
        found = self._search(uniform(count, self.length, rng), target, tolerance, rng)
        found = _others(found, avoid)
        if len(found) < count or np.abs(self.measure(found) - target).max() > tolerance + _SLACK:
            nearest = self._sequences(np.abs(self._values - target).argsort(kind="stable")[: 2 * count + len(avoid)])
            found = _others(np.concatenate([found, nearest, self._search(nearest, target, tolerance, rng)]), avoid)
        chosen, on_target = _choose(np.abs(self.measure(found) - target), tolerance, count, rng)
        return Sample(found[chosen], on_target)

    def reachable(self) -> tuple[float, float]:
        """The lowest and the highest value."""
        low, high = self.measure(self._sequences(np.array([self._values.argmin(), self._values.argmax()])))
        return float(low), float(high)

    def spread(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Different sequences, spread over the reachable values as evenly as their rarity allows."""
        low, high = self.reachable()
        levels = np.rint((self._values - low) * (100 / (high - low or 1)) + 0.001).astype(np.uint8)
        return self._sequences(balanced(levels, count, rng))

    def _search(self, starts: np.ndarray, target: float, tolerance: float, rng: np.random.Generator) -> np.ndarray:
        *_, found = climb(self.measure, starts, np.full(len(starts), target), tolerance, 4 * self.length, rng)
        return found

    def _sequences(self, indices: np.ndarray) -> np.ndarray:
        return numbered(indices, self.length) if self.exact else self._survey[indices]

    @cached_property
    def _values(self) -> np.ndarray:
        total = 4**self.length if self.exact else len(self._survey)
        chunks = (np.arange(start, min(start + _CHUNK, total)) for start in range(0, total, _CHUNK))
        return np.concatenate([self.measure(self._sequences(chunk)).astype(np.float32) for chunk in chunks])

    @cached_property
    def _survey(self) -> np.ndarray:
        """Varied sequences, and all that searches pass on their way to both ends of the range."""
        rng = np.random.default_rng(0)
        pool = varied(2000, self.length, rng)
        values = self.measure(pool)
        order = values.round(9).argsort(kind="stable")
        starts = np.concatenate([pool[order[:12]], uniform(24, self.length, rng), pool[order[-12:]]])
        targets = np.repeat([values.min() - 1, values.max() + 1], 24)
        visited = np.concatenate([pool, *climb(self.measure, starts, targets, 0, 3 * self.length, rng)])
        return visited[distinct(visited)]


def _others(sequences: np.ndarray, avoid: np.ndarray) -> np.ndarray:
    """The different sequences that are not in `avoid`."""
    both = np.concatenate([avoid, sequences])
    first = distinct(both)
    return both[first[first >= len(avoid)]]


def _choose(misses: np.ndarray, tolerance: float, count: int, rng: np.random.Generator) -> tuple[np.ndarray, bool]:
    on_target = bool(misses.min() <= tolerance + _SLACK)
    eligible = np.flatnonzero(misses <= max(tolerance, misses.min()) + _SLACK)
    return np.resize(rng.choice(eligible, min(count, len(eligible)), replace=False), count), on_target


def balanced(labels: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` different indices, taken at random from each whole-number label in turn."""
    groups = np.split(labels.argsort(kind="stable"), np.bincount(labels).cumsum()[:-1])
    drawn = [rng.choice(group, min(count, len(group)), replace=False) for group in groups]
    turns = np.concatenate([np.arange(len(group)) for group in drawn])
    return np.concatenate(drawn)[turns.argsort(kind="stable")[:count]]


def climb(
    measure: Measure, starts: np.ndarray, targets: np.ndarray, tolerance: float, steps: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Anneal each start toward its target until it is within the tolerance, and yield the batch after each step.

    This is Metropolis sampling with several proposals a step, each of one or two substitutions.
    """
    current = starts
    count, length = starts.shape
    rows, proposals = np.arange(count)[:, None], np.arange(1, _PROPOSALS)
    for step in range(steps):
        options = np.repeat(current[:, None], _PROPOSALS, axis=1)
        for changed in (proposals, proposals[::3]):
            shape = (count, len(changed))
            options[rows, changed, rng.integers(length, size=shape)] = rng.integers(4, size=shape)
        values = measure(options.reshape(-1, length)).reshape(count, _PROPOSALS, -1)
        misses = np.linalg.norm(values - targets.reshape(count, 1, -1), axis=2).round(9)
        arrived = misses[:, 0] <= tolerance
        temperature = 0.1 / length * 0.01 ** (step / steps)
        chosen = (misses - temperature * rng.gumbel(size=misses.shape)).argmin(axis=1)
        current = options[rows[:, 0], np.where(arrived, 0, chosen)]
        yield current
        if arrived.all():
            return


def reach(measure: Measure, targets: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """For each point of a property space, a sequence that lies at it or as near as a short search gets."""
    pool = varied(400, length, rng)
    misses = np.linalg.norm(measure(pool)[None] - targets[:, None], axis=2).round(9)
    *_, found = climb(measure, pool[misses.argmin(axis=1)], targets, 0.02, length, rng)
    return found
