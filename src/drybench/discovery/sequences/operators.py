"""Operators: from batches of sequences to a batch of sequences, and the paths that repeating one gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from drybench.discovery.sequences.objects import reverse_complement, uniform
from drybench.discovery.sequences.properties import Measure
from drybench.settings import Settings

Operator = Callable[[np.ndarray, np.random.Generator], np.ndarray]
Share = Annotated[float, Field(ge=0, le=1)]
Precision = Annotated[float, Field(ge=-1e6, le=1e6)]

SETTLING_STEPS = 32
FINAL_STATES = 12
"""A whole number of turns of any cycle of 1, 2, 3, 4 or 6 states."""


class Gaussian(Settings):
    kind: Literal["gaussian"] = "gaussian"
    width: float = Field(default=0.1, ge=1e-3, le=1e3)

    def __call__(self, offsets: np.ndarray) -> np.ndarray:
        return np.exp(-(offsets**2).sum(axis=-1) / (2 * self.width**2))


class InverseSquare(Settings):
    kind: Literal["inverse_square"] = "inverse_square"

    def __call__(self, offsets: np.ndarray) -> np.ndarray:
        return 1 / ((offsets**2).sum(axis=-1) + 0.01)


class Logistic(Settings):
    kind: Literal["logistic"] = "logistic"

    def __call__(self, offsets: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(10 * (np.linalg.norm(offsets, axis=-1) - 0.3)))


class Anisotropic(Settings):
    kind: Literal["anisotropic"] = "anisotropic"
    precisions: list[list[list[Precision]]]
    """One positive definite matrix per attractor."""

    def __call__(self, offsets: np.ndarray) -> np.ndarray:
        return np.exp(-np.einsum("...ai,aij,...aj->...a", offsets, self.precisions, offsets).clip(min=0) / 2)


Kernel = Annotated[Gaussian | InverseSquare | Logistic | Anisotropic, Field(discriminator="kind")]


def attraction(points: np.ndarray, attractors: np.ndarray, kernel: Kernel) -> tuple[np.ndarray, np.ndarray]:
    """The weight of each attractor at each point, and the direction in which they pull together."""
    offsets = attractors - points[..., None, :]
    strengths = kernel(offsets)
    strengths = np.where(strengths.any(axis=-1, keepdims=True), strengths, 1)
    weights = strengths / strengths.sum(axis=-1, keepdims=True)
    return weights, (weights[..., None] * offsets).sum(axis=-2)


@dataclass(frozen=True)
class DirectedEvolution:
    """Forced substitutions that move a sequence through a property space toward its attractors."""

    space: Measure
    attractors: np.ndarray
    kernel: Kernel
    intensity: float = 0.1
    """The share of the letters that change in a step; at least one does."""

    def __call__(self, sequences: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        _, directions = attraction(self.space(sequences), self.attractors, self.kernel)
        return push(self.space, sequences, directions[:, None], self.intensity)[:, 0]


def push(space: Measure, sequences: np.ndarray, directions: np.ndarray, intensity: float = 0.1) -> np.ndarray:
    """One step of each sequence along each of its directions: (n, length) and (n, m, d) give (n, m, length).

    Ties are common. Gains are rounded to 9 decimals; then the later position and the earlier letter win.
    """
    count, length = sequences.shape
    norms = np.linalg.norm(directions, axis=-1, keepdims=True)
    units = directions / np.where(norms > 0, norms, 1)
    origins = space(sequences)[:, None]

    everywhere = np.tile(np.arange(length), count)
    neighbours = _substitutions(np.repeat(sequences, length, axis=0), everywhere).reshape(-1, length)
    effects = space(neighbours).reshape(count, 3 * length, -1) - origins
    gains = (units @ effects.transpose(0, 2, 1)).round(9)
    scores = np.maximum.reduce([gains[..., 0::3], gains[..., 1::3], gains[..., 2::3]]).clip(min=0)
    changes = max(1, int(intensity * length + 1e-9))
    positions = scores.argsort(axis=-1, kind="stable")[..., -changes:].reshape(-1, changes)

    current = np.repeat(sequences, units.shape[1], axis=0)
    for position in positions.T:
        options = _substitutions(current, position)
        effects = space(options.reshape(-1, length)).reshape(count, units.shape[1], 3, -1) - origins[:, None]
        gains = (effects * units[:, :, None]).sum(axis=-1).round(9)
        current = options[np.arange(len(options)), gains.argmax(axis=-1).ravel()]
    return current.reshape(count, -1, length)


def _substitutions(sequences: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Each sequence with each of the three other letters at its position, in alphabet order."""
    rows, letters = np.arange(len(sequences))[:, None], np.arange(3)
    options = np.repeat(sequences[:, None], 3, axis=1)
    options[rows, letters, positions[:, None]] = letters + (letters >= sequences[rows, positions[:, None]])
    return options


class Majority(Settings):
    """A letter between two equal neighbours becomes theirs."""

    kind: Literal["majority"] = "majority"

    def __call__(self, sequences: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        result = sequences.copy()
        result[:, 1:-1] = np.where(sequences[:, :-2] == sequences[:, 2:], sequences[:, 2:], sequences[:, 1:-1])
        return result


class GcMutation(Settings):
    """Each letter is redrawn with probability `rate`, as G or C with probability `bias`."""

    kind: Literal["gc_mutation"] = "gc_mutation"
    rate: Share = 0.1
    bias: Share = 0.8

    def __call__(self, sequences: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        weak, strong = (1 - self.bias) / 2, self.bias / 2
        drawn = rng.choice(4, size=sequences.shape, p=[weak, strong, strong, weak]).astype(np.uint8)
        return np.where(rng.random(sequences.shape) < self.rate, drawn, sequences)


class PalindromePull(Settings):
    """With probability `rate`, a letter of the second half becomes the complement of its mirror in the first."""

    kind: Literal["palindrome_pull"] = "palindrome_pull"
    rate: Share = 0.1

    def __call__(self, sequences: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        length = sequences.shape[1]
        pulled = (rng.random(sequences.shape) < self.rate) & (np.arange(length) >= length / 2)
        return np.where(pulled, reverse_complement(sequences), sequences)


def alternating_merge(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Even positions from the first parent and odd ones from the second."""
    return np.where(np.arange(first.shape[1]) % 2 == 0, first, second)


def consensus_merge(first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The letters on which the parents agree, and random letters elsewhere."""
    return np.where(first == second, first, uniform(len(first), first.shape[1], rng))


def palindrome_sandwich(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    return np.concatenate([outer, inner, reverse_complement(outer)], axis=1)


def chain(operators: Sequence[Operator]) -> Operator:
    """One operator that applies several in turn."""

    def apply(sequences: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        for operator in operators:
            sequences = operator(sequences, rng)
        return sequences

    return operators[0] if len(operators) == 1 else apply


def evolve(operator: Operator, starts: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    """The paths of a batch, starts included: (steps + 1, n, length)."""
    path = [starts]
    for step in range(steps):
        # Directed evolution is costly and has no randomness, so a path that has begun to alternate is known.
        if step < 2 or not isinstance(operator, DirectedEvolution):
            path.append(operator(path[-1], rng))
            continue
        following = path[-2].copy()
        moving = (path[-1] != path[-3]).any(axis=1)
        if moving.any():
            following[moving] = operator(path[-1][moving], rng)
        path.append(following)
    return np.array(path)


def cycle_means(space: Measure, paths: np.ndarray) -> np.ndarray:
    """Where each path ends up: the mean of its final states in a property space."""
    final = paths[-FINAL_STATES:]
    return space(final.reshape(-1, final.shape[2])).reshape(*final.shape[:2], -1).mean(axis=0)
