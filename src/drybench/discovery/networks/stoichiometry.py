"""From one equation a species to one flux a reaction: a term that several species share is split into few steps."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from drybench.discovery.networks.laws import Term, written_scale
from drybench.discovery.networks.model import Reaction, rounded
from drybench.discovery.networks.reconciliation import Amount, Column

_SEARCHED_SPECIES = 6
_OPEN_CHOICES = 5


def split_column(term: Term, column: Column, laws: np.ndarray) -> list[Reaction]:
    """Irreversible reactions with this term as their law, which together give its coefficients."""
    return _Splitter(term, laws).split(column)[1]


@dataclass(frozen=True)
class _Splitter:
    term: Term
    conserved: np.ndarray

    def split(self, column: Column, limit: float = np.inf) -> tuple[float, list[Reaction]]:
        """The least odd set of reactions with these coefficients, and its cost."""
        if not column:
            return 0.0, []
        best: tuple[float, list[Reaction]] = (np.inf, [])
        steps = [(self._cost(*step, column), step) for step in self._first_steps(column)]
        steps.sort(key=lambda step: step[0] + bool(step[1][2]) + 0.2 * len(step[1][2]))
        for cost, (counts, rate, rest) in steps[: 1 if len(column) > _SEARCHED_SPECIES else 4]:
            if cost + bool(rest) < min(limit, best[0]):
                later, reactions = self.split(rest, min(limit, best[0]) - cost)
                if cost + later < best[0]:
                    reactants, products = (
                        tuple(sorted(member for member, count in counts.items() for _ in range(sign * count)))
                        for sign in (-1, 1)
                    )
                    best = cost + later, [Reaction(reactants, products, (rate,), (self.term,)), *reactions]
        return best

    def _first_steps(self, column: Column) -> Iterator[tuple[dict[int, int], float, Column]]:
        """Ways to use up the smallest coefficient: the stoichiometry, the rate and what is left."""
        smallest = min(column, key=lambda species: abs(column[species].value))
        paired = self.term.order.count(smallest) == 2 or column[smallest].value > 0
        for times in (1, 2) if paired and len(column) > 1 else (1,):
            rate, error = abs(column[smallest].value) / times, column[smallest].error / times
            choices = {species: self._counts(species, amount, rate, error) for species, amount in column.items()}
            choices[smallest] = [times]
            likeliest = sorted(
                column, key=lambda s: (s not in self.term.needs, choices[s][0] == 0, -abs(column[s].value))
            )
            for species in [species for species in likeliest if species != smallest][_OPEN_CHOICES:]:
                choices[species] = [0]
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
                cost += 0.6 if count == 2 and species not in self.term.needs else 1.3
        # Equal constants are common, so they do not by themselves tie together steps that have no common substrate.
        if len(counts) > 1 and not self.term.needs.intersection(used):
            cost += 1.1 * (len(counts) - 1 - bool(used and made))
        if not used and len(column) > _SEARCHED_SPECIES:
            cost += 0.5 * any(column[species].value < 0 for species in self.term.needs.intersection(column))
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
