"""Fresh hidden rules from a seed."""

import itertools
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from drybench.discovery.sequences.objects import ALPHABET, decode, uniform, varied
from drybench.discovery.sequences.operators import (
    SETTLING_STEPS,
    Anisotropic,
    DirectedEvolution,
    Gaussian,
    InverseSquare,
    Kernel,
    cycle_means,
    evolve,
)
from drybench.discovery.sequences.properties import (
    PAIRS,
    Alternation,
    Distance,
    Entropy,
    Letters,
    Motif,
    Pairing,
    Pairs,
    Product,
    Property,
    Rescaled,
    Sum,
    Switch,
    Window,
    space,
    word_shares,
)
from drybench.discovery.sequences.sampling import Sampler, reach
from drybench.labs.tiny.public import ATTRACTOR_TOLERANCE
from drybench.labs.tiny.truths import Directed, HiddenDynamics, HiddenProperty

T = TypeVar("T")
Rng = np.random.Generator
Draw = Callable[[int, Rng], Property]

ATTRACTOR_COUNTS = {"easy": 1, "medium": 2, "hard": 3}
MIN_SEPARATION = 0.35


def _pick(options: Sequence[T], rng: Rng) -> T:
    return options[int(rng.integers(len(options)))]


def _subset(length: int, rng: Rng) -> Property:
    return Letters(weights=dict.fromkeys(sorted(rng.permutation(list(ALPHABET))[: rng.integers(1, 4)].tolist()), 1))


def _weights(length: int, rng: Rng) -> Property:
    weights = rng.permutation([0, 1, *rng.uniform(0.05, 0.95, 2).round(2)]).tolist()
    return Letters(weights=dict(zip(ALPHABET, weights, strict=True)))


def _motif(length: int, rng: Rng) -> Property:
    return Motif(motif=decode(uniform(1, int(rng.integers(2, 4)), rng))[0])


def _reference(length: int, rng: Rng) -> Property:
    return Distance(reference=decode(uniform(1, length, rng))[0])


def _alternation(length: int, rng: Rng) -> Property:
    return Alternation()


def _strided(length: int, rng: Rng) -> Property:
    stride = int(rng.integers(2, 4))
    inner = _pick([_subset, _weights, _alternation], rng)(length, rng)
    return Window(of=inner, start=int(rng.integers(stride)), stride=stride)


def _dimers(length: int, rng: Rng) -> Property:
    return Pairs(weights=dict(zip(PAIRS, rng.random(16).round(2).tolist(), strict=True)))


def _dimer_subset(length: int, rng: Rng) -> Property:
    return Pairs(weights=dict.fromkeys(sorted(rng.permutation(PAIRS)[:6].tolist()), 1))


def _pairing(length: int, rng: Rng) -> Property:
    return _pick(Pairing.every(), rng)


def _entropy(length: int, rng: Rng) -> Property:
    return Entropy(k=int(rng.integers(1, 4)))


_EASY: list[Draw] = [_subset, _weights, _motif, _reference]
_MEDIUM: list[Draw] = [_strided, _dimers, _pairing, _entropy]
_MEASURABLES: dict[str, Draw] = {
    "letter_content": _subset,
    "weighted_count": _weights,
    "motif_score": _motif,
    "hamming_distance": _reference,
    "alternation": _alternation,
    "masked_score": _strided,
    "pair_content": _dimer_subset,
    "pairing_score": _pairing,
    "entropy_score": _entropy,
}


def draw_property(level: str, length: int, rng: Rng) -> HiddenProperty | None:
    probes = uniform(2000, length, rng)
    if level == "hard":
        parts = [_pick(_EASY + _MEDIUM, rng)(length, rng) for _ in range(2)]
        if not all(_is_informative(part(probes)) for part in parts):
            return None
        first, second = (_rescale(part, length) for part in parts)
        rule = _combine(first, second, rng)
        simpler = [first(probes), second(probes), word_shares(probes, 2)]
    else:
        rule = _pick(_EASY if level == "easy" else _MEDIUM, rng)(length, rng)
        simpler = _simpler_than(rule, probes)
    values = rule(probes)
    if not _is_informative(values) or any(_correlation(values, features) > 0.98 for features in simpler):
        return None
    return HiddenProperty(length=length, property=_rescale(rule, length))


def _combine(first: Property, second: Property, rng: Rng) -> Property:
    weight = round(rng.uniform(0.3, 0.7), 2)
    options: list[Property] = [
        Sum(terms=[(weight, first), (round(1 - weight, 2), second)]),
        Product(first=first, second=second),
        Switch(first=first, second=second, threshold=_pick([0.35, 0.45, 0.55, 0.65], rng)),
    ]
    return _pick(options, rng)


def _simpler_than(rule: Property, probes: np.ndarray) -> list[np.ndarray]:
    """The features of the rules with which this one must not be confusable."""
    shares = word_shares(probes, 1)
    if not isinstance(rule, Letters):
        return [shares]
    subsets = [list(letters) for size in (1, 2) for letters in itertools.combinations(range(4), size)]
    return [shares[:, letters].sum(axis=1) for letters in subsets] if len(set(rule.weights.values())) > 1 else []


def _is_informative(values: np.ndarray) -> bool:
    counts = np.unique(values.round(6), return_counts=True)[1]
    return len(counts) >= 4 and counts.max() <= 0.8 * len(values)


def _correlation(values: np.ndarray, features: np.ndarray) -> float:
    """Between the values and the best linear function of the features."""
    design = np.column_stack([features, np.ones(len(values))])
    return float((design @ np.linalg.lstsq(design, values, rcond=None)[0]).std() / values.std())


def _rescale(rule: Property, length: int) -> Property:
    low, high = (round(end, 6) for end in Sampler(rule, length).reachable())
    return rule if (low, high) == (0, 1) else Rescaled(of=rule, low=low, high=high)


def draw_dynamics(level: str, length: int, rng: Rng) -> HiddenDynamics | None:
    names = rng.permutation(list(_MEASURABLES))[:4].tolist()
    measurables = {name: _MEASURABLES[name](length, rng) for name in names}
    values = space(list(measurables.values()))(varied(300, length, rng))
    if not all(map(_is_informative, values.T)) or np.abs(np.corrcoef(values.T) - np.eye(4)).max() > 0.8:
        return None

    driving = sorted(names[:2])
    plane = space([measurables[name] for name in driving])
    starts = reach(plane, rng.random((24, 2)), length, rng)
    attractors = _far_apart(plane(starts).round(3), ATTRACTOR_COUNTS[level])
    if attractors is None:
        return None
    kernel = _kernel(len(attractors), rng)
    if not _settles(DirectedEvolution(plane, attractors, kernel), starts, rng):
        return None
    return HiddenDynamics(
        length=length,
        measurables={name: measurables[name] for name in sorted(names)},
        driving=driving,
        attractors=[dict(zip(driving, point, strict=True)) for point in attractors.tolist()],
        operators=[Directed(kernel=kernel)],
    )


def _far_apart(points: np.ndarray, count: int) -> np.ndarray | None:
    kept = points[:1]
    for point in points:
        if len(kept) < count and np.linalg.norm(kept - point, axis=1).min() >= MIN_SEPARATION:
            kept = np.vstack([kept, point])
    return kept if len(kept) == count else None


def _kernel(count: int, rng: Rng) -> Kernel:
    precisions = []
    for angle in rng.uniform(0, np.pi, count):
        axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        precisions.append(((axes / rng.uniform(0.08, 0.16, 2) ** 2) @ axes.T).round(1).tolist())
    options: list[Kernel] = [Gaussian(), InverseSquare(), Anisotropic(precisions=precisions)]
    return _pick(options, rng)


def _settles(operator: DirectedEvolution, starts: np.ndarray, rng: Rng) -> bool:
    """Whether each attractor has cycles near it, and few paths end anywhere else."""
    ends = cycle_means(operator.space, evolve(operator, starts, SETTLING_STEPS, rng))
    near = np.linalg.norm(ends[:, None] - operator.attractors, axis=2).round(9) <= ATTRACTOR_TOLERANCE
    return bool(near.any(axis=0).all() and near.any(axis=1).mean() >= 0.8)
