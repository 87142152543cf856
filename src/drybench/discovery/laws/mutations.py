"""Small changes to a tree. They apply at any place and to any feature, and stand for no particular mechanism."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from drybench.discovery.laws import kernel
from drybench.discovery.laws.trees import CONSTANT, Power, Sum, Term, all_powers, free, one_plus, term

_FRACTIONS = ((1, 3.0), (2, 5.0), (10, 8.0), (3, 9.0))
"""The denominators of simple exponents, and what each costs."""
_FREE_COST = 5.0


@dataclass(frozen=True)
class Ingredient:
    feature: int
    width: float = 1.0
    """Of the prior on its exponent."""
    order: float | None = 1.0
    """Its usual exponent in a term of a sum; None if it only ever multiplies."""


def complexity(tree: Term) -> float:
    """-2 ln of the prior probability of a tree's form."""
    return sum(4 + _exponent_cost(power) for power in all_powers(tree) if power.base != CONSTANT)


def _exponent_cost(power: Power) -> float:
    if power.width:
        return _FREE_COST
    if abs(power.value) == 1:
        return 0.0
    return next((cost for below, cost in _FRACTIONS if abs(power.value * below - round(power.value * below)) < 1e-9), 9)


def everywhere(tree: Term, change: Callable[[Term], Iterable[Term]]) -> Iterator[Term]:
    """Each tree in which one term, at any depth, is replaced by one of its changes."""
    yield from change(tree)
    for place, power in enumerate(tree.powers):
        if isinstance(power.base, Sum):
            terms, function = power.base
            for position, part in enumerate(terms):
                for changed in everywhere(part, change):
                    base = Sum((*terms[:position], changed, *terms[position + 1 :]), function)
                    yield replaced(tree, place, Power(base, *power[1:]))


def replaced(product: Term, place: int, *powers: Power) -> Term:
    return Term((*product.powers[:place], *powers, *product.powers[place + 1 :]), product.sign)


def growths(tree: Term, ingredients: Sequence[Ingredient], features: np.ndarray) -> Iterator[Term]:
    """Free an exponent, multiply by a power or by (1 + a power) or its inverse, or add something to a factor."""
    steps = [step for entry in ingredients if entry.order for step in _steps(entry, entry.order, features)]
    factors = [free(entry.feature, 0.0, entry.width) for entry in ingredients]
    factors += [Power(step, side) for step in steps for side in (1.0, -1.0)]

    def change(product: Term) -> Iterator[Term]:
        present = {power.base for power in product.powers if isinstance(power.base, int)}
        for factor in factors:
            if isinstance(factor.base, Sum) or factor.base not in present:
                yield product.times(factor)
        for place, power in enumerate(product.powers):
            if not power.width:
                yield replaced(product, place, free(power.base, power.value, 1.0))
            if isinstance(power.base, Sum) and power.value < 0:
                for added in [(), *[(Power(step, -1.0),) for step in steps]]:
                    branches = Sum((Term((power,)), term(*added, mean=-2.0, width=3.0)))
                    yield replaced(product, place, Power(branches))

    return everywhere(tree, change)


def _steps(entry: Ingredient, order: float, features: np.ndarray) -> Iterator[Sum]:
    """1 + c x^n, rising and falling, with c such that the power matters at some of the points."""
    for exponent in (order, -order):
        start = -float(np.quantile(exponent * features[entry.feature], 0.7))
        yield one_plus(term(free(entry.feature, exponent, entry.width), mean=start, width=3 * order))


def prunings(tree: Term) -> Iterator[Term]:
    """Drop a factor or a term, or fix an exponent at a simple number."""

    def change(product: Term) -> Iterator[Term]:
        for place, power in enumerate(product.powers):
            if power.base == CONSTANT:
                continue
            yield replaced(product, place)
            if power.width:
                nearest = {round(power.value * below) / below for below, _ in _FRACTIONS} - {0}
                yield from (replaced(product, place, Power(power.base, value)) for value in sorted(nearest))
            if isinstance(power.base, Sum) and len(terms := power.base.terms) > 1:
                for position in range(len(terms)):
                    rest = Sum(terms[:position] + terms[position + 1 :], power.base.function)
                    yield replaced(product, place, *_unwrapped(Power(rest, *power[1:])))

    return everywhere(tree, change)


def _unwrapped(power: Power) -> tuple[Power, ...]:
    """A sum of one term is that term."""
    base = power.base
    if not (isinstance(base, Sum) and len(base.terms) == 1 and base.function == kernel.PLAIN) or power.width:
        return (power,)
    return tuple(
        Power(inner.base, inner.value * power.value, inner.mean * power.value, inner.width)
        for inner in base.terms[0].powers
    )
