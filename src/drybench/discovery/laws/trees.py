"""A law as a tree: a term is a product of powers, whose bases are features or functions of sums of terms."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from drybench.discovery.laws import kernel

CONSTANT = 0
"""The feature that is e everywhere. Its exponent is the logarithm of a term's coefficient."""


class Power(NamedTuple):
    base: "int | Sum"
    value: float = 1.0
    """The exponent."""
    mean: float = 0.0
    width: float = 0.0
    """The exponent is fixed if this is 0. Otherwise it is fitted, under a normal prior."""


class Term(NamedTuple):
    powers: tuple[Power, ...] = ()
    sign: float = 1.0

    def times(self, *powers: Power) -> "Term":
        return Term(self.powers + powers, self.sign)


class Sum(NamedTuple):
    terms: tuple[Term, ...]
    function: int = kernel.PLAIN


ONE = Term()


def free(base: int | Sum, mean: float, width: float) -> Power:
    return Power(base, mean, mean, width)


def term(*powers: Power, mean: float = 0.0, width: float = 2.5) -> Term:
    """A product with a free coefficient."""
    return Term((free(CONSTANT, mean, width), *powers))


def one_plus(*terms: Term) -> Sum:
    return Sum((ONE, *terms))


def all_powers(tree: Term) -> Iterator[Power]:
    for power in tree.powers:
        yield power
        if isinstance(power.base, Sum):
            for part in power.base.terms:
                yield from all_powers(part)


def size(tree: Term) -> int:
    """The count of powers, other than coefficients."""
    return sum(power.base != CONSTANT for power in all_powers(tree))


def form(tree: Term) -> Hashable:
    """Equal for trees that differ only in their free values and in their order."""
    parts = [
        hash((base if isinstance(base, int) else (base.function, *sorted(map(hash, map(form, base.terms)))), fixed))
        for base, value, _, width in tree.powers
        for fixed in [0.123 if width else value + 0.5]  # Python hashes -1 and -2 alike.
    ]
    return tree.sign > 0, *sorted(parts)


def to_program(tree: Term, features: int) -> np.ndarray:
    steps: list[float] = []
    last = features

    def lay_out(product: Term, target: int) -> None:
        nonlocal last
        for base, value, mean, width in product.powers:
            if isinstance(base, Sum):
                total, source = last + 1, last + 2
                last += 2
                for part in base.terms:
                    slot = last = last + 1
                    lay_out(part, slot)
                    steps.extend((kernel.ADD_TERM if part.powers else kernel.ADD_ONE, slot, total, part.sign, 0, 0))
                steps.extend((base.function, total, source, 1, 0, 0))
            else:
                source = base
            steps.extend((kernel.ADD_POWER, source, target, value, mean, width))

    lay_out(tree, features)
    return np.array(steps, dtype=float).reshape(-1, 6)


def with_values(tree: Term, program: np.ndarray) -> Term:
    """The tree with the exponents that its program has now."""
    values = iter(program[program[:, kernel.OPERATION] == kernel.ADD_POWER, kernel.VALUE].tolist())

    def filled(product: Term) -> Term:
        powers = [
            Power(
                Sum(tuple(map(filled, base.terms)), base.function) if isinstance(base, Sum) else base,
                next(values),
                *prior,
            )
            for base, _, *prior in product.powers
        ]
        return Term(tuple(powers), product.sign)

    return filled(tree)
