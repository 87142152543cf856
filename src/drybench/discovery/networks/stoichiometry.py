"""From one equation a species to one flux a reaction: a term that several species share is split into few steps."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drybench.discovery.networks.compiled import term_values
from drybench.discovery.networks.equations import Equation
from drybench.discovery.networks.laws import Term, written_scale
from drybench.discovery.networks.model import Reaction, rounded
from drybench.discovery.networks.slopes import SOLVER_NOISE, Slopes

_SEARCHED_SPECIES = 7


class Amount(NamedTuple):
    """A term's coefficient in one species' equation, in amount per time."""

    value: float
    error: float


Column = dict[int, Amount]


def split_fluxes(equations: Sequence[Equation], slopes: Slopes, volumes: Sequence[float]) -> list[Reaction]:
    """Irreversible reactions of one term each, which together give the equations."""
    conserved = conservation_laws(slopes) / np.array(volumes)
    return [
        reaction
        for term, column in _columns(equations, slopes, volumes)
        for reaction in _Splitter(term, conserved).split(column)[1]
    ]


def conservation_laws(slopes: Slopes) -> np.ndarray:
    """Rows of weights whose sum over the concentrations is constant in every run."""
    count = len(slopes.x)
    if slopes.noise > 30 * SOLVER_NOISE or slopes.x.shape[1] < 4 * count:
        return np.zeros((0, count))
    scaled = slopes.x / slopes.scales[:, None]
    first = scaled[:, np.searchsorted(slopes.run, slopes.run)]
    moves = (scaled - first) / (np.abs(scaled).max(axis=0) + np.abs(first).max(axis=0) + 1e-300)
    _, sizes, directions = np.linalg.svd(moves.T, full_matrices=False)
    laws = directions[sizes < 1e-11 * sizes[0]]
    return np.where(np.abs(laws) > 1e-7, laws, 0) / slopes.scales


def _columns(equations: Sequence[Equation], slopes: Slopes, volumes: Sequence[float]) -> list[tuple[Term, Column]]:
    """Each distinct term, in the version of the equation that fits best, with its coefficients."""
    found: dict[tuple, list[tuple[Term, Column]]] = {}
    for species in sorted(range(len(equations)), key=lambda index: equations[index].misfit):
        equation = equations[species]
        for term, constant, spread in zip(equation.terms, equation.constants, equation.spreads, strict=True):
            alike = found.setdefault(term.shape, [])
            slack = min(0.01 + 10 * equation.misfit, 0.3)
            for other, column in alike:  # noqa: B007
                if species not in column and (ratio := _ratio(term, other, slopes.x, slack)):
                    break
            else:
                ratio, column = 1.0, {}
                alike.append((term, column))
            value = float(constant * ratio * volumes[species])
            if value:
                column[species] = Amount(value, abs(value) * min(float(spread / abs(constant)) + 1e-4, 0.15))
    return [pair for alike in found.values() for pair in alike]


def _ratio(term: Term, other: Term, x: np.ndarray, slack: float) -> float | None:
    """The ratio of two terms, if it is nearly the same at all states."""
    if term == other:
        return 1.0
    values = term_values([Term((), term.factors), Term((), other.factors)], x)
    ratios = (values[0] + 1e-300) / (values[1] + 1e-300)
    low, middle, high = np.quantile(ratios, [0.15, 0.5, 0.85])
    return float(middle) if high - low < slack * middle else None


@dataclass(frozen=True)
class _Splitter:
    term: Term
    conserved: np.ndarray

    def split(self, column: Column, limit: float = np.inf) -> tuple[float, list[Reaction]]:
        """The least odd set of reactions with these coefficients, and its cost."""
        if not column:
            return 0.0, []
        best: tuple[float, list[Reaction]] = (np.inf, [])
        steps = sorted(((self._cost(*step, column), step) for step in self._first_steps(column)), key=lambda s: s[0])
        for cost, (counts, rate, rest) in steps[: 1 if len(column) > _SEARCHED_SPECIES else 4]:
            if cost + bool(rest) < min(limit, best[0]):
                later, reactions = self.split(rest, min(limit, best[0]) - cost)
                if cost + later < best[0]:
                    sides = (
                        tuple(sorted(member for member, count in counts.items() for _ in range(sign * count)))
                        for sign in (-1, 1)
                    )
                    best = cost + later, [Reaction(*sides, (rate,), (self.term,)), *reactions]
        return best

    def _first_steps(self, column: Column) -> Iterator[tuple[dict[int, int], float, Column]]:
        """Ways to use up the smallest coefficient: the stoichiometry, the rate and what is left."""
        smallest = min(column, key=lambda species: abs(column[species].value))
        paired = self.term.order.count(smallest) == 2 and column[smallest].value < 0 and len(column) > 1
        for times in (1, 2) if paired or len(column) > 2 else (1,):
            rate, error = abs(column[smallest].value) / times, column[smallest].error / times
            choices = {species: self._counts(species, amount, rate, error) for species, amount in column.items()}
            choices[smallest] = [times]
            open_species = sorted((s for s in column if len(choices[s]) > 1), key=lambda s: column[s].value)
            for species in open_species[6:]:
                choices[species] = choices[species][:1]
            for picked in itertools.product(*choices.values()):
                counts, rest = {}, {}
                for (species, amount), count in zip(column.items(), picked, strict=True):
                    left = Amount(
                        amount.value - math.copysign(count * rate, amount.value), amount.error + count * error
                    )
                    if count:
                        counts[species] = count if amount.value > 0 else -count
                    if not count or abs(left.value) > left.error:
                        rest[species] = left
                yield counts, rate, rest

    def _counts(self, species: int, amount: Amount, rate: float, error: float) -> list[int]:
        """How many of a species a reaction of this rate might use or make."""
        whole = round(min(abs(amount.value) / rate, 100))
        exact = whole <= 12 and abs(abs(amount.value) - whole * rate) <= amount.error + whole * error
        if exact and whole == 1:
            return [1, 0]
        twice = abs(amount.value) > 2 * rate and self.term.order.count(species) == 2
        return list(dict.fromkeys([0, 1] + [2] * twice + [whole] * exact))

    def _cost(self, counts: dict[int, int], rate: float, rest: Column, column: Column) -> float:
        used, made = ([species for species, count in counts.items() if sign * count > 0] for sign in (-1, 1))
        cost = 1 + 0.4 * max(len(made) - 2, 0) + 0.3 * max(len(used) - 2, 0)
        for species, count in counts.items():
            if abs(count) > max(self.term.order.count(species), 1):
                cost += 0.6 if abs(count) == 2 and count > 0 else 1.3
        if len(self.conserved):
            parts = self.conserved[:, list(counts)] * list(counts.values())
            cost += 3 * (np.abs(parts.sum(axis=1)).sum() > 1e-3 * np.abs(parts).sum() + 1e-300)
        # Sharing out a coefficient is likely for a first-order loss, and where it leaves rounder numbers.
        for species in set(counts).intersection(rest):
            rounder = np.sign(self._digits(column[species]) - self._digits(rest[species]))
            is_transfer = species in used and len(self.term.order) == 1 and len(made) > 0
            cost += (-0.03 if is_transfer else 0.1) - 0.15 * rounder
        return cost

    def _digits(self, amount: Amount) -> int:
        value = abs(amount.value) * written_scale(self.term)
        short = rounded(value, min(amount.error / abs(amount.value), 2e-4))
        return min(len(f"{short:.6e}".split("e")[0].rstrip("0")), 6)
