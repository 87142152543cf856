"""Fitted laws, ranked by error and size, and cleared of the parts that the data do not need."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drybench.formulas.descent import finite
from drybench.formulas.fit import fit
from drybench.formulas.formula import Formula
from drybench.formulas.tree import Call, Node, call, walk

_EXACT = 1e-7
_UNTESTED = 0.3
_NODES_PER_CONSTANT = 4
_CUTS_TRIED = 4
_LAWS_PRUNED = 2


class LawFit(NamedTuple):
    form: Formula
    constants: dict[str, float]
    error: float
    """The root mean square of ln(predicted/observed)."""
    cost: float
    """The Bayesian information criterion, with operations counted as parts of a constant."""

    @property
    def law(self) -> Formula:
        return self.form.bind(self.constants)


@dataclass(frozen=True)
class Observations:
    """Only rows with a finite value."""

    inputs: Mapping[str, np.ndarray]
    values: np.ndarray

    def logs(self, values: np.ndarray) -> np.ndarray:
        """Natural logarithms, but for a constant, and continued through zero."""
        sizes = np.abs(self.values[self.values != 0])
        with np.errstate(all="ignore"):
            return np.arcsinh(values / max(1e-4 * sizes.min(), 1e-200 * sizes.max(), 1e-300) if len(sizes) else values)

    def fit(
        self, form: Formula, rng: np.random.Generator, start: Mapping[str, float] | None = None, restarts: int = 0
    ) -> LawFit:
        found = fit(form, self.inputs, self.values, start=start, restarts=restarts, steps=30, rng=rng)
        rows, free = len(self.values), len(form.constants)
        # A form with about as many constants as there are rows fits anything.
        error = found.error + (_EXACT if rows > free + 1 else _UNTESTED)
        cost = 2 * rows * np.log(error) + (free + form.size / _NODES_PER_CONSTANT) * np.log(rows + 1)
        return LawFit(form, found.constants, found.error, float(cost))

    def best_of(self, laws: Sequence[Formula], rng: np.random.Generator) -> list[LawFit]:
        """The best few of an engine's formulas, with all their numbers refitted, and pruned."""
        fits = [self.fit(form, rng, start) for form, start in (law.free_numbers(exponents=True) for law in laws)]
        pruned = [self.pruned(one, rng) for one in sorted(fits, key=_cost)[:_LAWS_PRUNED]]
        return sorted({one.form.skeleton(): one for one in pruned[::-1]}.values(), key=_cost)

    def pruned(self, current: LawFit, rng: np.random.Generator, keep_factors: bool = False) -> LawFit:
        """Cut out one part after another, for as long as a refit then costs less.

        With `keep_factors`, a constant factor stays even if it happens to be near 1.
        """
        while True:
            trees = _cuts(current.form.tree, current.constants, keep_factors)
            cuts = {tree: Formula(tree, current.form.variables) for tree in trees}
            mildest = sorted(cuts.values(), key=lambda form: self._misfit(form, current.constants))[:_CUTS_TRIED]
            refits = (self.fit(form, rng, current.constants) for form in mildest)
            if (better := next((one for one in refits if one.cost < current.cost), None)) is None:
                return current
            current = better

    def _misfit(self, form: Formula, constants: Mapping[str, float]) -> float:
        """An overall factor counts little, since a refit mends it."""
        errors = finite(self.logs(form.evaluate(self.inputs, constants)) - self.logs(self.values), 1e3)
        return float(errors.var() + 1e-6 * errors.mean() ** 2)


def _cost(law: LawFit) -> float:
    return law.cost


def _cuts(node: Node, constants: Mapping[str, float], keep_factors: bool) -> Iterator[Node]:
    """The trees in which one operation has given way to one of its arguments."""
    if not isinstance(node, Call):
        return
    varying = [part for part in node.arguments if any(_is_variable(leaf, constants) for leaf in walk(part))]
    if not (keep_factors and node.operation in ("*", "/") and len(varying) == 1):
        yield from varying
    yield from (part for part in node.arguments if isinstance(part, str) and part in constants)
    for place, part in enumerate(node.arguments):
        for cut in _cuts(part, constants, keep_factors):
            yield call(node.operation, *node.arguments[:place], cut, *node.arguments[place + 1 :])


def _is_variable(node: Node, constants: Mapping[str, float]) -> bool:
    return isinstance(node, str) and node not in constants
