"""The building blocks of terms, evaluated at the states."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from drybench.discovery.networks import laws
from drybench.discovery.networks.compiled import term_values
from drybench.discovery.networks.equations import factor_cost, term_cost
from drybench.discovery.networks.laws import BINDING, NONE, Factor, Term, binding
from drybench.discovery.networks.slopes import Slopes

MOST_ATOMS = 12


class Shelf(NamedTuple):
    """Terms with their values at every state."""

    terms: list[Term]
    values: np.ndarray
    costs: np.ndarray

    @classmethod
    def of(cls, terms: Sequence[Term], x: np.ndarray) -> "Shelf":
        values = np.nan_to_num(term_values(terms, x), copy=False, posinf=0, neginf=0)
        costs = [term_cost(term) - 1 + sum(map(factor_cost, term.factors)) for term in terms]
        return cls(list(terms), values, np.array(costs))

    @classmethod
    def joined(cls, shelves: Sequence["Shelf"]) -> "Shelf":
        terms, values, costs = zip(*shelves, strict=True)
        return cls([term for some in terms for term in some], np.vstack(values), np.concatenate(costs))


class Library:
    """The building blocks of terms, on grids of constants that span the data."""

    def __init__(self, slopes: Slopes) -> None:
        self.x = slopes.x
        self.scales = slopes.scales
        self.linear = Shelf.of([Term(), *(Term((species,)) for species in range(len(self.x)))], self.x)
        self._curves: dict[int, Shelf] = {}
        self._rivals: dict[tuple[int, int], Shelf] = {}

    @cached_property
    def levels(self) -> list[list[float]]:
        """For each species, concentrations at which a response to it might turn."""
        levels = []
        for row, scale in zip(self.x, self.scales, strict=True):
            seen = row[row > 1e-5 * scale]
            low, high = np.quantile(seen, [0.05, 0.93]) if len(seen) else (scale, scale)
            levels.append(np.geomspace(low, high, 5).tolist())
        return levels

    def curves(self, species: int) -> Shelf:
        """Saturating, sigmoid and other responses to one species."""
        if species not in self._curves:
            levels, terms = self.levels[species], []
            for level in levels:
                bound = (Factor.of(BINDING, species, level),)
                terms += [Term((), bound), Term((species,), bound)]
            rest: list[tuple] = [(kind, level, 3.0) for kind in (laws.ACTIVATION, laws.REPRESSION) for level in levels]
            rest += [(laws.POWER, 0.7), (laws.PLATEAU, levels[2]), (laws.DECAY, levels[3]), (laws.GOMPERTZ, levels[4])]
            if levels[0] < 1 < 100 * levels[4]:  # It may be the active fraction of a total of 1.
                rest += [(laws.REMAINDER, constant, 1.0) for constant in (0.01, 0.1)]
            terms += [Term((), (Factor.of(kind, species, *constants),)) for kind, *constants in rest]
            self._curves[species] = Shelf.of(terms, self.x)
        return self._curves[species]

    def rivals(self, one: int, other: int) -> Shelf:
        """Denominators in which two species compete."""
        if (one, other) not in self._rivals:
            atoms, first, second = ((one, NONE), (other, NONE)), np.log(self.levels[one]), np.log(self.levels[other])
            places = ((0, 0), (0, 2), (2, 0), (2, 2), (2, 3), (3, 2))
            factors = [Factor(BINDING, atoms, (float(first[i]), float(second[j]))) for i, j in places]
            self._rivals[one, other] = Shelf.of([Term((), (factor,)) for factor in factors], self.x)
        return self._rivals[one, other]

    def crowded(self, term: Term, first: int, rng: np.random.Generator) -> Term:
        """The term's substrates over a denominator in which many species compete, for a fit to thin out."""
        others = rng.permutation(len(self.x)).tolist()
        members = list(dict.fromkeys([first, *sorted(term.species), *others]))[:MOST_ATOMS]
        logs = {
            (i, NONE): math.log(self.levels[i][3 if i in term.species else 4]) + rng.normal(0, 0.3) for i in members
        }
        return Term(tuple(sorted(term.needs))).times(binding(logs))

    def monomials(self, species: Sequence[int]) -> list[Term]:
        return [Term(order) for degree in range(3) for order in combinations_with_replacement(sorted(species), degree)]
