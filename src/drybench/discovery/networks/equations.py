"""One species' equation: fitting it, pruning it, and what its complexity costs."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

from drybench.discovery.networks.laws import (
    ACTIVATION,
    BINDING,
    REPRESSION,
    Factor,
    Term,
    binding,
    distinct_factors,
    lay_out,
    log_bounds,
    swap_factor,
    with_logs,
)
from drybench.discovery.networks.regression import fit_terms
from drybench.discovery.networks.slopes import SOLVER_NOISE, Slopes

PRICE = 0.04
"""The fall in mean log error that one unit of complexity must buy."""
_STEEP = 2.5
UNPHYSICAL = 2.5
"""The complexity of a loss that goes on when nothing is left to lose."""


@dataclass
class Work:
    """Effort, in units of about a microsecond. It is counted from sizes, so it is the same on any machine."""

    left: float

    def spend(self, amount: float) -> None:
        self.left -= amount


@dataclass(frozen=True, eq=False)
class Equation:
    terms: tuple[Term, ...]
    constants: np.ndarray
    spreads: np.ndarray
    """For each constant of a term, then of a factor, the change that would double the sum of squares."""
    loss: float
    misfit: float
    """The typical error, as a share of the gross flux."""
    outliers: float
    weights: np.ndarray
    tangents: np.ndarray
    """The terms' values, then the sum's derivative by each constant of a factor."""

    @property
    def shape(self) -> frozenset:
        return frozenset(term.shape for term in self.terms)


def term_cost(term: Term) -> float:
    return 1 + 0.25 * len(term.order) + 0.5 * max(len(term.order) - 2, 0) + 0.2 * len(term.factors)


def factor_cost(factor: Factor) -> float:
    if factor.kind == BINDING:
        return sum(0.6 if min(atom) < 0 else 0.9 for atom in factor.atoms)
    return 1.5 + (factor.kind in (ACTIVATION, REPRESSION) and factor.logs[1] > _STEEP)


class Fitter:
    """Fits and scores equations for one species."""

    def __init__(self, slopes: Slopes, species: int, work: Work) -> None:
        self.slopes, self.species, self.work = slopes, species, work
        self.target = np.array(
            [part[species] for part in (slopes.rates, slopes.errors, slopes.sizes, slopes.turnovers)]
        )
        self.least_misfit = 5 * SOLVER_NOISE + 0.2 * slopes.noise
        self.price = PRICE
        self.growth_cost = 0.0
        """The further complexity of a gain that needs the species itself."""
        self.shared: set[tuple] = set()
        """The shapes of terms in other species' equations, which cost less."""

    @property
    def flat_weights(self) -> np.ndarray:
        """Weights that assume no equation."""
        return 1 / np.hypot(self.target[2] + self.target[3], self.target[1] / max(0.03, self.slopes.noise))

    def blurred(self, errors: np.ndarray) -> Self:
        """A fitter to which the slopes have these further errors."""
        other = copy(self)
        other.target = self.target + np.outer([0, 1, 0, 0], errors)
        return other

    def with_decay(self, speed: float) -> Self:
        """A fitter that takes a fast decay as given, so that what balances it stands out."""
        x = self.slopes.x[self.species]
        decay = speed * np.quantile(self.target[3] / (np.abs(x) + 1e-300), 0.7) * x
        other = self.blurred(np.abs(decay) * (1e-3 + self.slopes.blurs[self.species]))
        other.target[0] += decay
        other.target[2] += np.abs(decay)
        other.growth_cost = 1000
        return other

    def fit(self, terms: Sequence[Term], weights: np.ndarray, loss_to_beat: float = np.inf) -> Equation:
        layout, weights = lay_out(terms), weights.copy()
        bounds = log_bounds(terms, self.slopes.scales)
        constants, variances, tangents, loss, misfit, outliers, solves = fit_terms(
            *layout, bounds, self.slopes.x, self.slopes.blurs, self.target, weights, self.least_misfit, loss_to_beat
        )
        curved = sum(len(factor.logs) for factor in distinct_factors(terms) if factor.kind != BINDING)
        self.work.spend(
            110 + 8 * len(tangents) + solves * len(weights) * (0.00015 * (len(tangents) + 6) ** 2 + 0.012 * curved)
        )
        spreads = np.sqrt(variances)
        loss = loss if np.isfinite(loss) else np.inf
        return Equation(with_logs(terms, layout.logs), constants, spreads, loss, misfit, outliers, weights, tangents)

    def score(self, equation: Equation, price: float | None = None) -> float:
        """Lower is better."""
        factors = sum(map(factor_cost, distinct_factors(equation.terms)))
        return equation.loss + (price or self.price) * (sum(self._costs(equation)) + factors)

    def is_exact(self, equation: Equation, outliers: float = 0.025) -> bool:
        """Whether the equation explains the slopes to within their errors."""
        return equation.misfit < 4 * self.least_misfit and equation.outliers < outliers

    def prune(self, equation: Equation) -> Equation:
        """Drop parts for as long as that improves the score."""
        return self._without_weak_atoms(self._without_weak_terms(equation))

    def _without_weak_atoms(self, equation: Equation) -> Equation:
        spreads, terms = iter(equation.spreads[len(equation.terms) :].tolist()), equation.terms
        for factor in distinct_factors(terms):
            kept = [index for index, spread in enumerate(islice(spreads, len(factor.logs))) if spread < 2.2]
            if factor.kind == BINDING and len(factor.logs) > 2 and len(kept) < len(factor.logs):
                terms = swap_factor(terms, factor, binding({factor.atoms[i]: factor.logs[i] for i in kept}))
        if terms == equation.terms:
            return equation
        return min(equation, self.fit(terms, equation.weights), key=self.score)

    def _without_weak_terms(self, equation: Equation) -> Equation:
        while equation.terms and equation.loss < np.inf:
            own = [sum(map(factor_cost, term.factors)) for term in equation.terms]
            rise = 0.5 * np.log1p((equation.constants / (equation.spreads[: len(own)] + 1e-300)) ** 2)
            worth = rise / (self.price * (np.array(self._costs(equation)) + own))
            weakest = np.argsort(worth, kind="stable")
            if worth[weakest[0]] > 1.2:
                break
            many = min(int((worth < 0.3).sum()) // 2, len(worth) // 3)
            for count in dict.fromkeys((max(many, 1), 1)):
                kept = [equation.terms[index] for index in np.sort(weakest[count:])]
                smaller = self.fit(kept, equation.weights, equation.loss + 3 * self.price * count)
                if self.score(smaller) < self.score(equation):
                    equation = smaller
                    break
            else:
                break
        return equation

    def _costs(self, equation: Equation) -> list[float]:
        return [
            term_cost(term) * (0.6 if term.shape in self.shared else 1)
            + UNPHYSICAL * (constant < 0 and self.species not in term.needs and term.shape not in self.shared)
            + (self.growth_cost if self.growth_cost and constant > 0 and self.species in term.needs else 0)
            for term, constant in zip(equation.terms, equation.constants.tolist(), strict=True)
        ]
