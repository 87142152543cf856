"""Families of properties. A property maps a batch of sequences to one number each.

Any such function will do for sampling and for operators. The classes here are also plain data, so that a task
can store them, and can write themselves as Python, so that an agent can be told or submit them.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, model_validator

from drybench.discovery.sequences.objects import ALPHABET, decode, encode, parse
from drybench.settings import Settings

Measure = Callable[[np.ndarray], np.ndarray]
Letter = Annotated[str, AfterValidator(lambda text: parse(text, 1))]
Pair = Annotated[str, AfterValidator(lambda text: parse(text, 2))]
Word = Annotated[str, Field(min_length=1), AfterValidator(parse)]
PAIRS = [first + second for first in ALPHABET for second in ALPHABET]


def per_sequence(rule: Callable[[str], float]) -> Measure:
    """A property from a function of one sequence's text."""
    return lambda sequences: np.array([rule(text) for text in decode(sequences)], dtype=float)


def space(properties: Sequence[Measure]) -> Measure:
    """A property space: each sequence gets a row with one column per property."""
    return lambda sequences: np.stack([measure(sequences) for measure in properties], axis=1)


def words(sequences: np.ndarray, size: int) -> np.ndarray:
    """The number of the word of up to four letters at each position: one row per position, which is fastest."""
    letters = np.ascontiguousarray(sequences.T)
    count = len(letters) - size + 1
    if count < 1:
        raise ValueError(f"a word of {size} letters does not fit in {len(letters)}")
    numbers = letters[:count]
    for shift in range(1, size):
        numbers = numbers * 4 + letters[shift : shift + count]
    return numbers


def word_shares(sequences: np.ndarray, size: int) -> np.ndarray:
    """The share of each word of this size in each sequence, with the words in alphabet order."""
    numbers = words(sequences, size)
    return np.stack([_share(numbers == word) for word in range(4**size)], axis=1)


def _mean_weight(weights: Sequence[float], numbers: np.ndarray) -> np.ndarray:
    return np.array(weights, dtype=float).take(numbers).sum(axis=0) / len(numbers)


def _share(flags: np.ndarray) -> np.ndarray:
    return flags.sum(axis=0, dtype=np.uint16) / len(flags)


class Family(Settings):
    def __call__(self, sequences: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def expression(self, s: str) -> str:
        """The same value in Python, for the sequence whose text the expression `s` gives."""
        raise NotImplementedError

    def definition(self, name: str) -> str:
        """The same value as a Python function that stands alone."""
        expression = self.expression("s")
        return (
            f"def {name}(s):\n" + "    from math import log2\n" * ("log2" in expression) + f"    return {expression}\n"
        )


class Letters(Family):
    """The mean weight of the letters. A letter that is left out weighs 0."""

    kind: Literal["letters"] = "letters"
    weights: dict[Letter, float]

    def __call__(self, sequences: np.ndarray) -> np.ndarray:
        return _mean_weight([self.weights.get(letter, 0) for letter in ALPHABET], words(sequences, 1))

    def expression(self, s: str) -> str:
        if set(self.weights.values()) == {1}:
            return f"sum(x in {''.join(sorted(self.weights))!r} for x in {s}) / len({s})"
        return f"sum({dict(sorted(self.weights.items()))}.get(x, 0) for x in {s}) / len({s})"


class Pairs(Family):
    """The mean weight of the ordered adjacent pairs. A pair that is left out weighs 0."""

    kind: Literal["pairs"] = "pairs"
    weights: dict[Pair, float]

    def __call__(self, sequences: np.ndarray) -> np.ndarray:
        return _mean_weight([self.weights.get(pair, 0) for pair in PAIRS], words(sequences, 2))

    def expression(self, s: str) -> str:
        return f"sum({dict(sorted(self.weights.items()))}.get(x + y, 0) for x, y in zip({s}, {s}[1:])) / (len({s}) - 1)"


class Alternation(Family):
    """The share of adjacent pairs that differ; 0 for a single letter."""

    kind: Literal["alternation"] = "alternation"

    def __call__(self, sequences: np.ndarray) -> np.ndarray:
        letters = words(sequences, 1)
        return _share(letters[1:] != letters[:-1]) if len(letters) > 1 else np.zeros(len(sequences))

    def expression(self, s: str) -> str:
        return f"sum(x != y for x, y in zip({s}, {s}[1:])) / max(1, len({s}) - 1)"


class Motif(Family):
    """The share of the overlapping windows that equal a word."""

    kind: Literal["motif"] = "motif"
    motif: Annotated[Word, Field(max_length=4)]

    def __call__(self, sequences: np.ndarray) -> np.ndarray:
        size = len(self.motif)
        return _share(words(sequences, size) == words(encode([self.motif]), size))

    def expression(self, s: str) -> str:
        windows = f"len({s}) - {len(self.motif) - 1}"
        return f"sum({s}.startswith({self.motif!r}, i) for i in range({windows})) / ({windows})"


class Pairing(Family):
    """The share of positions that hold the partner of the letter at the mirrored position."""

    kind: Literal["pairing"] = "pairing"
    partners: Annotated[str, AfterValidator(lambda text: parse(text, 4))] = "TCGA"
    """The partners of A, G, C and T."""

    @classmethod
    def every(cls) -> list["Pairing"]:
        """The ten in which partnership is mutual."""
        orders = map("".join, itertools.permutations(ALPHABET))
        mutual = [order for order in orders if order.translate(str.maketrans(ALPHABET, order)) == ALPHABET]
        return [cls(partners=order) for order in mutual]

    def __call__(self, sequences: np.ndarray) -> np.ndarray:
        letters = words(sequences, 1)
        return _share(letters == encode([self.partners])[0].take(letters[::-1]))

    def expression(self, s: str) -> str:
        partners = dict(zip(ALPHABET, self.partners, strict=True))
        return f"sum(x == {partners}[y] for x, y in zip({s}, {s}[::-1])) / len({s})"


class Entropy(Family):
    """The Shannon entropy of the overlapping words of k letters, as a share of 2k bits."""

    kind: Literal["entropy"] = "entropy"
    k: int = Field(default=2, ge=1, le=4)

    def __call__(self, sequences: np.ndarray) -> np.ndarray:
        numbers = words(sequences, self.k)
        repeats = np.zeros(numbers.shape, dtype=np.min_scalar_type(len(numbers)))
        for row in numbers:
            repeats += (numbers == row).view(np.uint8)
        surprise = np.log2(len(numbers) / np.arange(1, len(numbers) + 1))
        return _mean_weight(surprise.tolist(), repeats - 1) / (2 * self.k)

    def expression(self, s: str) -> str:
        found = f"[{s}[i : i + {self.k}] for i in range(len({s}) - {self.k - 1})]"
        return f"sum(log2(len(w) / w.count(x)) / len(w) for w in [{found}] for x in w) / {2 * self.k}"


class Distance(Family):
    """The share of positions that differ from a reference."""

    kind: Literal["distance"] = "distance"
    reference: Word

    def __call__(self, sequences: np.ndarray) -> np.ndarray:
        if sequences.shape[1] != len(self.reference):
            raise ValueError(f"the reference has {len(self.reference)} letters, but must have {sequences.shape[1]}")
        return _share(words(sequences, 1) != encode([self.reference]).T)

    def expression(self, s: str) -> str:
        return f"sum(x != y for x, y in zip({s}, {self.reference!r})) / len({s})"


class Window(Family):
    """A property of the letters `[start:stop:stride]`."""

    kind: Literal["window"] = "window"
    of: "Property"
    start: NonNegativeInt = 0
    stop: PositiveInt | None = None
    stride: PositiveInt = 1

    def __call__(self, sequences: np.ndarray) -> np.ndarray:
        return self.of(sequences[:, self.start : self.stop : self.stride])

    def expression(self, s: str) -> str:
        return self.of.expression(f"{s}[{self.start}:{self.stop or ''}:{self.stride}]")


class Rescaled(Family):
    """A property stretched so that `low` becomes 0 and `high` 1, and clipped to that range."""

    kind: Literal["rescaled"] = "rescaled"
    of: "Property"
    low: float = 0.0
    high: float = 1.0

    @model_validator(mode="after")
    def _has_a_range(self) -> "Rescaled":
        if self.low == self.high:
            raise ValueError("low and high must differ")
        return self

    def __call__(self, sequences: np.ndarray) -> np.ndarray:
        return ((self.of(sequences) - self.low) / (self.high - self.low)).clip(0, 1)

    def expression(self, s: str) -> str:
        if (self.low, self.high) == (0, 1):
            return f"min(1, max(0, {self.of.expression(s)}))"
        return f"min(1, max(0, ({self.of.expression(s)} - {self.low}) / {self.high - self.low:.12g}))"


class Sum(Family):
    """A constant plus weighted properties."""

    kind: Literal["sum"] = "sum"
    terms: list[tuple[float, "Property"]] = Field(min_length=1)
    constant: float = 0.0

    def __call__(self, sequences: np.ndarray) -> np.ndarray:
        return self.constant + np.sum([weight * term(sequences) for weight, term in self.terms], axis=0)

    def expression(self, s: str) -> str:
        terms = [f"{weight} * ({term.expression(s)})" for weight, term in self.terms]
        return " + ".join(terms + [str(self.constant)] * bool(self.constant))


class Product(Family):
    kind: Literal["product"] = "product"
    first: "Property"
    second: "Property"

    def __call__(self, sequences: np.ndarray) -> np.ndarray:
        return self.first(sequences) * self.second(sequences)

    def expression(self, s: str) -> str:
        return f"({self.first.expression(s)}) * ({self.second.expression(s)})"


class Switch(Family):
    """The first property where it reaches the threshold, and the second elsewhere."""

    kind: Literal["switch"] = "switch"
    first: "Property"
    second: "Property"
    threshold: float

    def __call__(self, sequences: np.ndarray) -> np.ndarray:
        first = self.first(sequences)
        return np.where(first.round(9) >= self.threshold, first, self.second(sequences))

    def expression(self, s: str) -> str:
        first = self.first.expression(s)
        return f"({first} if round({first}, 9) >= {self.threshold} else {self.second.expression(s)})"


Families = (
    Letters | Pairs | Alternation | Motif | Pairing | Entropy | Distance | Window | Rescaled | Sum | Product | Switch
)
Property = Annotated[Families, Field(discriminator="kind")]
