"""The functions of the variables from which laws are built, and how a tree over them is written as a formula."""

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce

import numpy as np

from drybench.discovery.laws import kernel
from drybench.discovery.laws.trees import CONSTANT, Sum, Term
from drybench.formulas.formula import Formula, Values
from drybench.formulas.tree import Node, call

_LEAST_RATIO = 1e-40


@dataclass(frozen=True)
class Feature:
    """The quantity `node/scale`, or with a radix, `radix**(node/scale)`. Scales keep its logarithm near 0."""

    node: Node
    scale: float = 1.0
    radix: float | None = None


class Features:
    """Trees name a feature by its position here. Position 0 is `CONSTANT`."""

    def __init__(self, variables: tuple[str, ...]) -> None:
        self.variables = variables
        self.entries = [Feature(1.0, radix=np.e)]

    def add(self, feature: Feature) -> int:
        self.entries.append(feature)
        return len(self.entries) - 1

    def values(self, node: Node, points: Values) -> np.ndarray:
        return Formula(node, self.variables).evaluate(points)

    def logs(self, points: Values) -> np.ndarray:
        """A row for each feature and a column for each point."""
        points = {name: np.asarray(points[name], dtype=float) for name in self.variables}
        rows = []
        for entry in self.entries:
            ratios = self.values(entry.node, points) / entry.scale
            rows.append(ratios * np.log(entry.radix) if entry.radix else np.log(np.maximum(abs(ratios), _LEAST_RATIO)))
        return np.array(rows)

    def write(self, tree: Term, points: Values, signs: np.ndarray, digits: int) -> Node:
        """Trees give only a law's size. The formula also has, as far as it can, these signs at these points."""
        writer = _Writer(self, points, digits, one_sign=len(set(signs)) == 1)
        product = writer.product(tree)
        if np.nansum(np.sign(self.values(writer.node(product), points)) * signs) < 0:
            product.sign = -product.sign
        return writer.node(product)


@dataclass
class _Product:
    sign: float
    log_coefficient: float
    exponents: defaultdict[int, float]
    others: list[tuple[Node, float]]


@dataclass(frozen=True)
class _Writer:
    features: Features
    points: Values
    digits: int
    one_sign: bool

    def product(self, tree: Term) -> _Product:
        product = _Product(tree.sign, 0.0, defaultdict(float), [])
        for base, value, *_ in tree.powers:
            if isinstance(base, Sum):
                self._multiply_by_sum(product, base, self._rounded(value))
            elif base == CONSTANT:
                product.log_coefficient += value
            else:
                product.exponents[base] += value
                if not (entry := self.features.entries[base]).radix:
                    product.log_coefficient -= value * np.log(entry.scale)
        return product

    def node(self, product: _Product) -> Node:
        factors = [self._factor(self.features.entries[key], value) for key, value in product.exponents.items()]
        factors += product.others
        above = [_raised(base, exponent) for base, exponent in factors if exponent > 0]
        below = [_raised(base, -exponent) for base, exponent in factors if exponent < 0]
        coefficient = self._rounded(product.sign * np.exp(np.clip(product.log_coefficient, -700, 700)))
        if coefficient == -1 and above:
            above[0] = call("neg", above[0])
        top = _joined("*", above if abs(coefficient) == 1 and above else [coefficient, *above])
        return call("/", top, _joined("*", below)) if below else top

    def _multiply_by_sum(self, product: _Product, base: Sum, exponent: float) -> None:
        parts = [self.product(part) for part in base.terms]
        if base.function == kernel.EXP:
            product.others.append((call("exp", self._total(parts)), exponent))
            return
        if base.function == kernel.PLAIN and len(parts) == 1:
            product.log_coefficient += exponent * parts[0].log_coefficient
            product.others += [(node, self._rounded(exponent * inner)) for node, inner in parts[0].others]
            for key, inner in parts[0].exponents.items():
                product.exponents[key] += exponent * inner
            return
        if base.function == kernel.PLAIN:
            self._clear_fractions(parts, product, exponent)
            if np.median(self.features.values(self._total(parts), self.points)) < 0:
                for part in parts:
                    part.sign = -part.sign
        node = self._total(parts) if base.function == kernel.PLAIN else call("log", self._total(parts))
        keeps_sign = exponent % 2 == 0 or (exponent % 2 == 1 and not self.one_sign)
        if not keeps_sign and (self.features.values(node, self.points) < 0).any():
            node = call("abs", node)
        product.others.append((node, exponent))

    def _clear_fractions(self, parts: list[_Product], outer: _Product, exponent: float) -> None:
        """Turn 1/(1 + K/x) into x/(x + K)."""
        for key in sorted({key for part in parts for key in part.exponents}):
            least = min(part.exponents[key] for part in parts)
            if least < 0 and not self.features.entries[key].radix:
                outer.exponents[key] += least * exponent
                for part in parts:
                    part.exponents[key] -= least

    def _total(self, parts: list[_Product]) -> Node:
        first, *rest = sorted(parts, key=lambda part: -part.sign)
        total = self.node(first)
        for part in rest:
            size = self.node(_Product(1.0, part.log_coefficient, part.exponents, part.others))
            total = call("+" if part.sign > 0 else "-", total, size)
        return total

    def _factor(self, feature: Feature, exponent: float) -> tuple[Node, float]:
        if abs(exponent) < 10.0**-self.digits:
            return 1.0, 0.0
        if not feature.radix:
            return feature.node, self._rounded(exponent)
        rate = self._rounded(exponent / feature.scale)
        inner = (
            feature.node if rate == 1 else call("neg", feature.node) if rate == -1 else call("*", rate, feature.node)
        )
        return (call("exp", inner) if feature.radix == np.e else call("**", feature.radix, inner)), 1.0

    def _rounded(self, number: float) -> float:
        return float(f"{number:.{self.digits}g}")


def _raised(base: Node, exponent: float) -> Node:
    return base if exponent == 1 else call("**", base, exponent)


def _joined(operation: str, nodes: list[Node]) -> Node:
    return reduce(lambda left, right: call(operation, left, right), nodes)
