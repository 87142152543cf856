"""Small changes to a tree. They apply at any place and to any feature, and stand for no particular mechanism."""

from collections.abc import Callable, Iterable, Iterator

from drybench.discovery.laws import kernel
from drybench.discovery.laws.trees import CONSTANT, Power, Sum, Term, all_powers, free, term

_FRACTIONS = ((1, 3.0), (2, 5.0), (10, 8.0), (3, 9.0))
"""The denominators of simple exponents, and what each costs."""
_FREE_COST = 5.0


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
    """Each tree in which one term, at any depth, is replaced by one of its changes. Inner terms come first."""
    for place, power in enumerate(tree.powers):
        if isinstance(power.base, Sum):
            terms, function = power.base
            for position, part in enumerate(terms):
                for changed in everywhere(part, change):
                    base = Sum((*terms[:position], changed, *terms[position + 1 :]), function)
                    yield replaced(tree, place, Power(base, *power[1:]))
    yield from change(tree)


def replaced(product: Term, place: int, *powers: Power) -> Term:
    return Term((*product.powers[:place], *powers, *product.powers[place + 1 :]), product.sign)


def loosenings(tree: Term) -> Iterator[Term]:
    """Free an exponent, or add a constant to a factor that falls."""

    def change(product: Term) -> Iterator[Term]:
        for place, power in enumerate(product.powers):
            if not power.width:
                yield replaced(product, place, free(power.base, power.value, 1.0))
            if isinstance(power.base, Sum) and power.value < 0:
                yield replaced(product, place, Power(Sum((Term((power,)), term(mean=-2.0, width=3.0)))))

    return everywhere(tree, change)


def roundings(tree: Term) -> Iterator[Term]:
    """Fix an exponent at a simple number."""

    def change(product: Term) -> Iterator[Term]:
        for place, power in enumerate(product.powers):
            if power.width and power.base != CONSTANT:
                nearest = {round(power.value * below) / below for below, _ in _FRACTIONS} - {0}
                yield from (replaced(product, place, Power(power.base, value)) for value in sorted(nearest))

    return everywhere(tree, change)


def removals(tree: Term) -> Iterator[Term]:
    """Drop a factor or a term."""

    def change(product: Term) -> Iterator[Term]:
        for place, power in enumerate(product.powers):
            if power.base != CONSTANT:
                yield replaced(product, place)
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
