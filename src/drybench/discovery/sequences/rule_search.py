"""From sequences and their values to ranked rules, by least squares over a library and description length.

A rule is one block of the library, or the sum, product or threshold switch of two.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from drybench.discovery.sequences.objects import ALPHABET, decode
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
    word_shares,
)

ROUNDING = 0.0003
"""The root mean square error of values that are shown to 3 decimals."""
THRESHOLDS = (0.35, 0.45, 0.55, 0.65)
_BITS_PER_NUMBER = 7


@dataclass(frozen=True, eq=False)
class Block:
    """A family whose members are the linear combinations of some features, the constant among them."""

    features: np.ndarray
    build: Callable[[np.ndarray], Property]
    bits: float
    reference: str = ""


@dataclass(frozen=True)
class Fit:
    bits: float
    """The length of a description of the rule and of what it leaves unexplained."""
    error: float
    form: str | float
    """`single`, `sum`, `product`, or the threshold of a switch."""
    blocks: tuple[Block, ...]
    coefficients: tuple[np.ndarray, ...]

    @property
    def exact(self) -> bool:
        return self.error < 1.5 * ROUNDING

    def rule(self) -> Property:
        parts = [block.build(numbers.round(5)) for block, numbers in zip(self.blocks, self.coefficients, strict=True)]
        if self.form == "sum":
            parts = [Sum(terms=[(1, part) for part in parts])]
        elif self.form == "product":
            parts = [Product(first=parts[0], second=parts[1])]
        elif isinstance(self.form, float):
            parts = [Switch(first=parts[0], second=parts[1], threshold=self.form)]
        return Rescaled(of=parts[0])


def find_rules(sequences: np.ndarray, values: np.ndarray) -> list[Fit]:
    """The fits that were tried, best first. Pairs of blocks are tried only if no single block is exact."""
    search = _Search(sequences, values)
    singles = _ranked(search.fit("single", block) for block in search.library)
    if singles[0].exact:
        return singles
    leaders = [fit.blocks[0] for fit in singles[:6]]
    fits = singles[:3]
    for form in ("sum", "product"):
        fits += search.improve_best(search.fit(form, first, second) for first in leaders for second in search.library)
        if any(fit.exact for fit in fits):
            return _ranked(fits)
    switches = search.improve_best(search.switches())
    return _ranked(fits + switches + [search.fit(threshold, *switches[0].blocks) for threshold in THRESHOLDS])


class _Search:
    def __init__(self, sequences: np.ndarray, values: np.ndarray) -> None:
        self.sequences, self.values = sequences, values
        self.distance = cache(self._distance)
        everything = np.ones(len(values), dtype=bool)
        self.library = [
            *(self._fixed(found, bits=6) for found in _fixed_properties()),
            *(self._letters(*window) for window in _windows(sequences.shape[1])),
            Block(word_shares(sequences, 2), lambda c: Pairs(weights=_named(PAIRS, c)), 13 * _BITS_PER_NUMBER),
            self.guess_distance(values, everything),
            self.guess_distance(-values, everything),
        ]

    def fit(self, form: str | float, *blocks: Block) -> Fit:
        features = [block.features for block in blocks]
        if isinstance(form, float):
            coefficients, predicted = _fit_switch(features, self.values, form)
        else:
            coefficients, predicted = (_fit_product if form == "product" else _fit_sum)(features, self.values)
        error = float(np.sqrt(np.mean((predicted - self.values) ** 2)))
        bits = len(self.values) * np.log2(max(error, 1.2 * ROUNDING)) + sum(block.bits for block in blocks)
        return Fit(bits + error, error, form, blocks, coefficients)

    def improve_best(self, fits: Iterable[Fit]) -> list[Fit]:
        """The best few after local search. Those with a reference start badly, so they get their own places."""
        ranked = _ranked(fits)
        with_reference = [fit for fit in ranked[2:] if any(block.reference for block in fit.blocks)]
        return _ranked([*map(self._improve, ranked[:2] + with_reference[:2]), *ranked[2:8]])

    def switches(self) -> Iterator[Fit]:
        """A value below the threshold can only come from the second part, which can so be found alone."""
        for threshold in THRESHOLDS:
            low = self.values < threshold
            if not low.any():
                continue
            seconds = [*self.library, self.guess_distance(self.values, low)]
            seconds.sort(key=lambda block: _bits_on(block, self.values, low))
            for second in seconds[:2]:
                rest = _unexplained(second.features, self.values, threshold)
                for first in [*self.library, self.guess_distance(self.values, rest)]:
                    yield self.fit(threshold, first, second)

    def guess_distance(self, values: np.ndarray, rows: np.ndarray) -> Block:
        """The distance from the reference that these rows correlate with best, found letter by letter."""
        differs = (self.sequences[rows][:, :, None] != np.arange(4)).astype(float)
        if len(differs) < 2:
            return self.distance("A" * self.sequences.shape[1])
        differs -= differs.mean(axis=0)
        reference = np.einsum("n,npl->pl", values[rows], differs).argmax(axis=1)
        positions = np.arange(len(reference))
        for _ in positions:
            chosen = differs[:, positions, reference]
            options = (chosen.sum(axis=1, keepdims=True) - chosen)[:, :, None] + differs
            fits = np.einsum("n,npl->pl", values[rows], options) / (np.linalg.norm(options, axis=0) + 1e-9)
            position, letter = np.unravel_index(fits.argmax(), fits.shape)
            if fits.max() <= fits[0, reference[0]] + 1e-9:
                break
            reference[position] = letter
        return self.distance(decode(reference[None])[0])

    def _improve(self, fit: Fit) -> Fit:
        """Change one letter of a reference or, failing that, one block, for as long as this helps."""
        while not fit.exact:
            for rivals in (self._nearby_references, lambda block: self.library):
                first, second = fit.blocks
                pairs = [(other, second) for other in rivals(first)] + [(first, other) for other in rivals(second)]
                better = _ranked([fit, *(self.fit(fit.form, *pair) for pair in pairs)])[0]
                if better.bits < fit.bits - 0.5:
                    break
            else:
                return fit
            fit = better
        return fit

    def _nearby_references(self, block: Block) -> list[Block]:
        text = block.reference
        changes = [(place, letter) for place in range(len(text)) for letter in ALPHABET if letter != text[place]]
        return [self.distance(text[:place] + letter + text[place + 1 :]) for place, letter in changes]

    def _distance(self, reference: str) -> Block:
        return self._fixed(Distance(reference=reference), 2 * len(reference), reference)

    def _fixed(self, found: Property, bits: float, reference: str = "") -> Block:
        features = np.column_stack([found(self.sequences), np.ones(len(self.sequences))])
        return Block(features, lambda c: Sum(terms=[(c[0], found)], constant=c[1]), bits + _BITS_PER_NUMBER, reference)

    def _letters(self, start: int, stop: int | None, stride: int) -> Block:
        def build(coefficients: np.ndarray) -> Property:
            letters = Letters(weights=_named(ALPHABET, coefficients))
            return letters if whole else Window(of=letters, start=start, stop=stop, stride=stride)

        whole = (start, stop, stride) == (0, None, 1)
        return Block(
            word_shares(self.sequences[:, start:stop:stride], 1), build, 3 * _BITS_PER_NUMBER + 3 * (not whole)
        )


def _windows(length: int) -> list[tuple[int, int | None, int]]:
    """Every letter, every second or third from each offset, and all but one or two at an end."""
    strided = [(start, None, stride) for stride in (1, 2, 3) for start in range(stride)]
    return [*strided, (1, None, 1), (2, None, 1), (0, length - 1, 1), (0, length - 2, 1)]


@cache
def _fixed_properties() -> list[Property]:
    return [
        Alternation(),
        *(Window(of=Alternation(), start=start, stride=stride) for stride in (2, 3) for start in range(stride)),
        *(Entropy(k=k) for k in (1, 2, 3)),
        *Pairing.every(),
        *(Motif(motif="".join(word)) for size in (2, 3) for word in itertools.product(ALPHABET, repeat=size)),
    ]


def _named(names: Iterable[str], coefficients: np.ndarray) -> dict[str, float]:
    return dict(zip(names, coefficients.tolist(), strict=True))


def _ranked(fits: Iterable[Fit]) -> list[Fit]:
    return sorted(fits, key=lambda fit: fit.bits)


def _solve(features: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Least squares. The slight ridge settles features that depend on each other."""
    gram = features.T @ features
    gram.flat[:: len(gram) + 1] += 1e-9 * (1 + gram.trace() / 100)
    return np.linalg.solve(gram, features.T @ values)


def _fit_sum(features: Sequence[np.ndarray], values: np.ndarray) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    joined = np.hstack(features)
    coefficients, size = _solve(joined, values), features[0].shape[1]
    return (coefficients[:size], coefficients[size:])[: len(features)], joined @ coefficients


def _fit_product(features: Sequence[np.ndarray], values: np.ndarray) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """Gauss-Newton, from the fit of the first factor alone."""
    first, second = features
    a = _solve(first, values)
    b = _solve(second * (first @ a)[:, None], values)
    error = np.inf
    for _ in range(12):
        left, right = first @ a, second @ b
        residuals = values - left * right
        if not residuals @ residuals < 0.9 * error:
            break
        error = residuals @ residuals
        step = _solve(np.hstack([first * right[:, None], second * left[:, None]]), residuals)
        a, b = a + step[: len(a)], b + step[len(a) :]
    return (a, b), (first @ a) * (second @ b)


def _fit_switch(
    features: Sequence[np.ndarray], values: np.ndarray, threshold: float
) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    first, second = features
    rows = _unexplained(second, values, threshold)
    a = _solve(first[rows], values[rows])
    rows = (first @ a >= threshold) & (values >= threshold)
    a, b = _solve(first[rows], values[rows]), _solve(second[~rows], values[~rows])
    return (a, b), np.where(first @ a >= threshold, first @ a, second @ b)


def _unexplained(second: np.ndarray, values: np.ndarray, threshold: float) -> np.ndarray:
    """The rows at or over the threshold that a fit to the rows under it misses."""
    low = values < threshold
    misses = np.abs(second @ _solve(second[low], values[low]) - values)
    return ~low & (misses > max(10 * ROUNDING, misses[low].max(initial=0)))


def _bits_on(block: Block, values: np.ndarray, rows: np.ndarray) -> float:
    error = np.std(_fit_sum([block.features[rows]], values[rows])[1] - values[rows])
    return float(rows.sum() * np.log2(max(float(error), ROUNDING)) + block.bits)
