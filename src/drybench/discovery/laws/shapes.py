"""The parts of a physical law: its features, and starting points for the factors that hold sums."""

from collections.abc import Iterator, Mapping

import numpy as np

from drybench.discovery.laws import kernel
from drybench.discovery.laws.features import Feature, Features
from drybench.discovery.laws.fitting import Data, Fitted
from drybench.discovery.laws.mutations import replaced
from drybench.discovery.laws.pursuit import Ingredient
from drybench.discovery.laws.trees import CONSTANT, ONE, Power, Sum, Term, free, term
from drybench.formulas.formula import Values
from drybench.formulas.tree import Node, call

_EXPONENT_WIDTH = 3.0
_STARTING_EXPONENTS = (0, 0, 0, 0, 1, -1, 1, -1, 2, -2, 0.5, -0.5)
_SCREENED = 1500


class Shapes:
    """The usual features are each variable, or an angle's sine and cosine. Unusual ones are such as exp and log."""

    def __init__(self, points: Values, angles: Mapping[str, str], rng: np.random.Generator) -> None:
        self.features, self._points, self._rng = Features(tuple(points)), points, rng
        self._usual: list[int] = []
        self._unusual: list[int] = []
        for name, values in points.items():
            if np.ptp(values) == 0:
                continue
            if name in angles:
                radians = call("/", call("*", name, call("pi")), 180.0) if angles[name] == "degrees" else name
                self._usual += [self._power_of(call("sin", radians)), self._power_of(call("cos", radians))]
            (self._unusual if name in angles else self._usual).append(self._power_of(name))
            self._unusual.append(self.features.add(Feature(name, np.abs(values).max(), np.e)))
            if values.min() > 1:
                self._unusual.append(self._power_of(call("log", name)))
        self.logs = self.features.logs(points)
        self._log_scales = np.log([entry.scale for entry in self.features.entries])

    def _power_of(self, node: Node) -> int:
        sizes = np.abs(self.features.values(node, self._points))
        return self.features.add(Feature(node, float(np.exp(np.log(sizes[sizes > 0]).mean()))))

    @property
    def ingredients(self) -> list[Ingredient]:
        return [Ingredient(feature, _EXPONENT_WIDTH) for feature in self._usual + self._unusual]

    def products(self) -> list[Term]:
        """The product of powers of the usual features, and then that with each unusual one."""
        plain = term(*(free(feature, 0.0, _EXPONENT_WIDTH) for feature in self._usual), width=50.0)
        return [plain, *(plain.times(free(feature, 0.0, _EXPONENT_WIDTH)) for feature in self._unusual)]

    def at_random(self, tree: Term) -> Term:
        """The tree with a random term in one of its sums, or times a function of random terms."""
        rng = self._rng
        new, *more = map(self._term, *self._draw(3))
        sums = [(place, power.base) for place, power in enumerate(tree.powers) if isinstance(power.base, Sum)]
        if sums and rng.random() < 0.7:
            place, (terms, function) = sums[rng.integers(len(sums))]
            return replaced(tree, place, tree.powers[place]._replace(base=Sum((*terms, new), function)))
        exponential = Power(Sum((new,), kernel.EXP))
        shape = rng.random()
        if shape < 0.15:
            return tree.times(exponential)
        if shape < 0.35:
            added = [part._replace(sign=new.sign) for part in more[: rng.choice(3, p=[0.4, 0.45, 0.15])]]
            return tree.times(Power(Sum((ONE, new, *added))))
        if shape < 0.7:
            base = Sum((ONE, new))
        elif shape < 0.9:
            shifted = term(exponential) if rng.random() < 0.4 else Term((exponential,))
            base = Sum((ONE, shifted._replace(sign=more[0].sign)))
        else:
            base = Sum((ONE, new._replace(sign=1.0))[rng.integers(2) :], kernel.LOG)
        return tree.times(Power(base, float(rng.choice([1, 1, 2, 0.5, -1, -1])), 0.0, _EXPONENT_WIDTH))

    def screened(self, fitted: Fitted, data: Data, count: int) -> list[Term]:
        """The tree times those powers of 1 ± a term, out of many, that explain most in a linear regression."""
        exponents, levels, signs = self._draw(_SCREENED)
        sums = 1 + signs[:, None] * np.exp(exponents @ data.features[self._usual] - levels[:, None])
        logs, slopes, _ = kernel.evaluate(fitted.program, data.features)
        basis = np.linalg.qr(np.nan_to_num(slopes / data.deviations).T)[0]
        shapes = np.log(np.abs(sums)) / data.deviations
        shapes -= shapes @ basis @ basis.T
        pull = shapes @ ((data.logs - logs) / data.deviations)
        orders = np.nan_to_num(pull / (shapes**2).sum(axis=1))
        gains = np.where(np.abs(orders) < 8, np.nan_to_num(pull * orders), 0)
        best_of_each = {(signs[at], *exponents[at]): at for at in np.argsort(gains)[-20 * count :]}
        return [
            fitted.tree.times(
                Power(Sum((ONE, self._term(exponents[at], levels[at], signs[at]))), orders[at], 0.0, _EXPONENT_WIDTH)
            )
            for at in sorted(best_of_each.values(), key=gains.__getitem__)[-count:]
        ]

    def _draw(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Exponents, levels and signs of terms that are near 1 at some of the points, or somewhat less at all."""
        rng, shape = self._rng, (count, len(self._usual))
        exponents = rng.choice(_STARTING_EXPONENTS, shape)
        exponents = np.where(exponents.any(axis=1, keepdims=True), exponents, rng.normal(0, 1.5, shape))
        logs = exponents @ self.logs[self._usual]
        low, high = logs.min(axis=1), logs.max(axis=1)
        inside, above = rng.uniform(low, high), high + rng.exponential(1.0, count)
        natural = -exponents @ self._log_scales[self._usual]  # The coefficient is 1 in the variables' own units.
        levels = np.choose(rng.choice(3, count, p=[0.5, 0.38, 0.12]), [inside, above, natural])
        return exponents, levels, rng.choice([1.0, -1.0], count)

    def _term(self, exponents: np.ndarray, level: float, sign: float) -> Term:
        powers = (Power(at, value, 0.0, _EXPONENT_WIDTH) for at, value in zip(self._usual, exponents, strict=True))
        return Term((Power(CONSTANT, -level, 0.0, 10.0), *powers), sign)

    def without_coefficient(self, product: Term) -> Iterator[Term]:
        """The term with a coefficient of exactly 1 in the variables' own units, if its exponents are fixed."""
        rest = [power for power in product.powers if power.base != CONSTANT]
        fixed = [(base, value) for base, value, _, width in rest if isinstance(base, int) and not width]
        if rest and len(fixed) == len(rest) and all(base in self._usual for base, _ in fixed):
            level = sum(self._log_scales[base] * value for base, value in fixed)
            yield Term((Power(CONSTANT, level), *rest), product.sign)


def as_binomials(tree: Term) -> Iterator[Term]:
    """The tree with (1 + u/p)^p for exp(u). Where u is small, a fit hardly moves between values of p."""
    for place, power in enumerate(tree.powers):
        if isinstance(power.base, Sum) and power.base.function == kernel.EXP and len(power.base.terms) == 1:
            (coefficient, *rest), sign = power.base.terms[0]
            for order in (0.5, 1.0, 1.5, 2.0, 3.0, -0.5, -1.0, -2.0):
                scaled = coefficient._replace(value=coefficient.value - np.log(abs(order)))
                base = Sum((ONE, Term((scaled, *rest), sign * np.sign(order))))
                yield replaced(tree, place, Power(base, order))
