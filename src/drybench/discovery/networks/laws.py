"""The grammar of rate laws. A law is a sum of terms; a term is a product of concentrations and factors."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

# Kinds of factor, with x a concentration. Their constants are stored as logarithms.
BINDING = 0  # 1 / (1 + x / K1 + y z / K2 + ...)
ACTIVATION = 1  # x^h / (K^h + x^h)
REPRESSION = 2  # K^h / (K^h + x^h)
POWER = 3  # x^h
PLATEAU = 4  # 1 - exp(-x / K)
DECAY = 5  # exp(-x / K)
GOMPERTZ = 6  # ln(K / x)
REMAINDER = 7  # (T - x) / (K + T - x), the saturated rest of a conserved total T

NONE = -1
MAX_ORDER = 4
MAX_FACTORS = 3
_EXPONENTS = (math.log(0.2), math.log(30.0))
_REACH = 25.0

Atom = tuple[int, int]
"""One species and NONE, or the two species of a product."""


class Factor(NamedTuple):
    """Equal factors of different terms share their constants when they are fitted."""

    kind: int
    atoms: tuple[Atom, ...]
    """The species that each constant belongs to."""
    logs: tuple[float, ...]

    @classmethod
    def of(cls, kind: int, species: int, *constants: float) -> "Factor":
        return cls(kind, ((species, NONE),) * len(constants), tuple(map(math.log, constants)))

    @property
    def species(self) -> set[int]:
        return {member for atom in self.atoms for member in atom} - {NONE}

    def is_exponent(self, position: int) -> bool:
        return self.kind == POWER or (self.kind in (ACTIVATION, REPRESSION) and position == 1)


class Term(NamedTuple):
    order: tuple[int, ...] = ()
    """The species that multiply it, sorted, and repeated for a power."""
    factors: tuple[Factor, ...] = ()

    def times(self, other: "Term") -> "Term":
        return Term(tuple(sorted(self.order + other.order)), tuple(sorted(self.factors + other.factors)))

    @property
    def shape(self) -> tuple:
        """The term without its constants."""
        return self.order, tuple(factor[:2] for factor in self.factors)

    @property
    def species(self) -> set[int]:
        return set(self.order).union(*(factor.species for factor in self.factors))

    @property
    def needs(self) -> set[int]:
        """The species without which it is zero."""
        rising = (factor.atoms[0][0] for factor in self.factors if factor.kind in (ACTIVATION, POWER, PLATEAU))
        return {*self.order, *rising}

    @property
    def in_grammar(self) -> bool:
        return len(self.order) <= MAX_ORDER and len(self.factors) <= MAX_FACTORS


class Layout(NamedTuple):
    """Terms as the arrays that compiled code reads."""

    orders: np.ndarray
    """For each term, its species, padded with NONE."""
    links: np.ndarray
    """For each term, its factors, padded with NONE."""
    factors: np.ndarray
    """For each factor: its kind, and where its constants start and stop."""
    atoms: np.ndarray
    logs: np.ndarray


def distinct_factors(terms: Iterable[Term]) -> list[Factor]:
    return list(dict.fromkeys(factor for term in terms for factor in term.factors))


def binding(logs: Mapping[Atom, float]) -> Term:
    """A denominator with these atoms, or 1 if there are none."""
    atoms = tuple(sorted(logs))
    return Term((), (Factor(BINDING, atoms, tuple(logs[atom] for atom in atoms)),) if atoms else ())


def swap_factor(terms: Sequence[Term], old: Factor, new: Term) -> tuple[Term, ...]:
    """Replace a factor wherever it stands."""
    return tuple(
        Term(term.order, tuple(factor for factor in term.factors if factor != old)).times(new)
        if old in term.factors
        else term
        for term in terms
    )


def lay_out(terms: Sequence[Term]) -> Layout:
    number = {factor: index for index, factor in enumerate(distinct_factors(terms))}
    orders, links, factors = [], [], []
    atoms: list[Atom] = []
    logs: list[float] = []
    for factor in number:
        factors.append((factor.kind, len(logs), len(logs) + len(factor.logs)))
        atoms += factor.atoms
        logs += factor.logs
    for term in terms:
        orders.append(term.order + (NONE,) * (MAX_ORDER - len(term.order)))
        links.append([number[factor] for factor in term.factors] + [NONE] * (MAX_FACTORS - len(term.factors)))

    def table(rows: list, width: int) -> np.ndarray:
        return np.array(rows, np.int64).reshape(-1, width)

    return Layout(
        table(orders, MAX_ORDER), table(links, MAX_FACTORS), table(factors, 3), table(atoms, 2), np.array(logs, float)
    )


def with_logs(terms: Sequence[Term], logs: np.ndarray) -> tuple[Term, ...]:
    """The terms with new constants, given in the order of their layout."""
    values = iter(logs.tolist())
    new = {old: Factor(old.kind, old.atoms, tuple(next(values) for _ in old.logs)) for old in distinct_factors(terms)}
    return tuple(
        Term(term.order, tuple(sorted(new[old] for old in term.factors))) if term.factors else term for term in terms
    )


def log_bounds(terms: Sequence[Term], scales: np.ndarray) -> np.ndarray:
    """The lowest and highest value of each constant of the layout, given each species' typical concentration."""
    bounds = []
    for factor in distinct_factors(terms):
        for position, atom in enumerate(factor.atoms):
            centre = sum(math.log(scales[member]) for member in atom if member != NONE)
            bounds.append(_EXPONENTS if factor.is_exponent(position) else (centre - _REACH, centre + _REACH))
    return np.array(bounds, float).reshape(-1, 2)


def formula(constant: float, term: Term, names: Sequence[str], parameter: Callable[[str, float], str]) -> str:
    """A term in SBML's infix notation, as modellers write it. `parameter(role, value)` names each constant."""
    parts = [names[member] for member in term.order]
    for factor in term.factors:
        parts.append(_factor_formula(factor, names, parameter))
    return " * ".join([parameter("k", constant * written_scale(term)), *parts]).replace("* 1 /", "/")


def written_scale(term: Term) -> float:
    """What `formula` moves into the rate constant by writing 1 / (1 + x / K) as K / (K + x)."""
    return math.exp(sum(factor.logs[0] for factor in term.factors if factor.kind == BINDING and len(factor.logs) == 1))


def _factor_formula(factor: Factor, names: Sequence[str], parameter: Callable[[str, float], str]) -> str:
    bound = [" * ".join(names[member] for member in atom if member != NONE) for atom in factor.atoms]
    values = [math.exp(log) for log in factor.logs]
    constants = [parameter("h" if factor.is_exponent(i) else "K", value) for i, value in enumerate(values)]
    x, first, last = bound[0], constants[0], constants[-1]
    if factor.kind == BINDING and len(bound) > 1:
        return f"1 / (1 + {' + '.join(f'{atom} / {name}' for atom, name in zip(bound, constants, strict=True))})"
    # A solver may step just below zero, where a fractional power has no value.
    power = f"{x}^{last}" if round(values[-1], 9) % 2 == 0 else f"abs({x})^{last}"
    return {
        BINDING: f"1 / ({first} + {x})",
        ACTIVATION: f"{power} / ({first}^{last} + {power})",
        REPRESSION: f"{first}^{last} / ({first}^{last} + {power})",
        POWER: power,
        PLATEAU: f"(1 - exp(-{x} / {first}))",
        DECAY: f"exp(-{x} / {first})",
        GOMPERTZ: f"ln({first} / (abs({x}) + 1e-300))",
        REMAINDER: f"({last} - {x}) / ({first} + {last} - {x})",
    }[factor.kind]
