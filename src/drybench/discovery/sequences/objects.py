"""DNA sequences. A batch is an array with one row per sequence, whose entries index `ALPHABET`."""

from collections.abc import Iterable

import numpy as np

ALPHABET = "AGCT"
"""In this order, the complement of letter `i` is `3 - i`."""

_BYTES = np.frombuffer(ALPHABET.encode(), dtype=np.uint8)
_INDICES = bytes.maketrans(ALPHABET.encode(), bytes(range(4)))


def parse(text: object, length: int | None = None) -> str:
    """A sequence in capitals. Raises `ValueError` that names the wrong letter or length."""
    if not isinstance(text, str):
        raise ValueError(f"a sequence must be text, not {type(text).__name__}")
    text = text.strip()
    for position, letter in enumerate(text):
        if letter not in ALPHABET + ALPHABET.lower():
            raise ValueError(f"the letter {letter!r} at position {position} is not one of A, G, C, T")
    if length is not None and len(text) != length:
        raise ValueError(f"the length is {len(text)}, but must be {length}")
    return text.upper()


def encode(texts: Iterable[str]) -> np.ndarray:
    """The batch of valid sequences of one length."""
    return np.array([list(text.encode().translate(_INDICES)) for text in texts], dtype=np.uint8)


def decode(sequences: np.ndarray) -> list[str]:
    return np.ascontiguousarray(_BYTES[sequences]).view(f"S{sequences.shape[1]}")[:, 0].astype(str).tolist()


def reverse_complement(sequences: np.ndarray) -> np.ndarray:
    return 3 - sequences[:, ::-1]


def numbered(numbers: np.ndarray, length: int) -> np.ndarray:
    """The sequences at these places in the alphabetical list of all 4^length."""
    numbers = numbers.astype(np.uint32)
    return np.array([(numbers >> 2 * place).astype(np.uint8) & 3 for place in reversed(range(length))]).T


def uniform(count: int, length: int, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(4, size=(count, length), dtype=np.uint8)


def varied(count: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """Sequences with skewed letters, repeats and mirror symmetry, which uniform draws almost never have."""
    rows, positions = np.arange(count)[:, None], np.arange(length)
    shares = rng.random((count, 4)) ** rng.integers(1, 5, size=(count, 1))
    edges = shares.cumsum(axis=1) / shares.sum(axis=1, keepdims=True)
    sequences = (rng.random((count, length, 1)) > edges[:, None, :3]).sum(axis=2).astype(np.uint8)

    def blend(pattern: np.ndarray) -> np.ndarray:
        strength = rng.uniform(-1.5, 1.5, size=(count, 1))
        return np.where(rng.random((count, length)) < strength, pattern, sequences)

    sequences = blend(sequences[rows, positions % rng.integers(1, 5, size=(count, 1))])
    partners = rng.random((count, 4)).argsort(axis=1).astype(np.uint8)
    partners[::2] = (3, 2, 1, 0)
    return blend(np.where(positions < length // 2, sequences, partners[rows, sequences[:, ::-1]]))


def numbers_of(sequences: np.ndarray) -> np.ndarray:
    """The inverse of `numbered`."""
    return sequences @ 4 ** np.arange(sequences.shape[1])[::-1]


def distinct(sequences: np.ndarray) -> np.ndarray:
    """The index of the first occurrence of each sequence, in order."""
    rows = np.ascontiguousarray(sequences).view(f"V{sequences.shape[1]}")[:, 0]
    return np.sort(np.unique(rows, return_index=True)[1])
