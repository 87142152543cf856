"""Find a law of any variables: a product of powers, grown by sums and exponentials, under an outer function."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from drybench.discovery.laws import kernel
from drybench.discovery.laws.features import Feature, Features
from drybench.discovery.laws.fitting import NORMAL, Data, Fitted, by_cost
from drybench.discovery.laws.growth import grow, scored, simplified
from drybench.discovery.laws.links import Link, links
from drybench.discovery.laws.mutations import replaced
from drybench.discovery.laws.pursuit import Ingredient
from drybench.discovery.laws.trees import CONSTANT, ONE, Power, Sum, Term, free, term
from drybench.formulas.formula import Formula, Values
from drybench.formulas.tree import Node, call

_ROUNDING = 1e-15
_LEAST_DEVIATION = 1e-10
_SMALLEST = 1e-290
_DIGITS = 12
_EXPONENT_WIDTH = 3.0
_ROUNDS = 24
_STARTS = 60
_GROWTHS = 20


@dataclass(frozen=True)
class Found:
    formula: Formula
    explained: bool
    """Whether its errors are no larger than the noise."""


def informative(values: np.ndarray) -> np.ndarray:
    """Where a law has a value that has not underflowed."""
    return np.isfinite(values) & (np.abs(values) > _SMALLEST)


def find_law(
    points: Values,
    values: np.ndarray,
    angles: Mapping[str, str],
    noise: float,
    effort: float,
    rng: np.random.Generator,
) -> Found:
    """`angles` gives "degrees" or "radians" for each variable that is one. `noise` is a share of each value."""
    usable = informative(values)
    points = {name: np.asarray(points[name], dtype=float)[usable] for name in points}
    if not usable.any():
        return Found(Formula(0.0, tuple(points)), False)
    with np.errstate(all="ignore"):
        parts = _Parts(points, angles)
        views = [view for link in links() if (view := _View.of(link, parts, values[usable], noise))]
        _search(views, effort, rng)
        view = min(views, key=_View.cost)
        inner = parts.features.write(view.best.tree, points, view.signs, _DIGITS)
    return Found(Formula(view.link.write(inner), tuple(points)), view.explained)


def _search(views: list["_View"], effort: float, rng: np.random.Generator) -> None:
    """Most work goes to the law without an outer function, and the rest to the outer functions that fit best."""
    plain = views[0]
    for number in range(round(_ROUNDS * effort) + 1):
        ranked = sorted(views, key=_View.cost)
        if ranked[0].explained:
            break
        others = [view for view in ranked if view is not plain] or [plain]
        view = plain if number % 3 < 2 else others[number // 3 % min(len(others), 3)]
        view.try_shapes(rng, deep=number > 2)
    else:
        min(views, key=_View.cost).mutate(effort * _GROWTHS)
    for view in sorted(views, key=_View.cost)[:4]:
        view.keep(simplified(view.data, view.best))


class _Parts:
    """`usual` features are each variable, or an angle's sine and cosine; `unusual` ones are such as exp and log."""

    def __init__(self, points: Values, angles: Mapping[str, str]) -> None:
        self.features, self._points = Features(tuple(points)), points
        self.usual: list[int] = []
        self.unusual: list[int] = []
        for name, values in points.items():
            if np.ptp(values) == 0:
                continue
            if name in angles:
                radians = call("/", call("*", name, call("pi")), 180.0) if angles[name] == "degrees" else name
                self.usual += [self._power_of(call("sin", radians)), self._power_of(call("cos", radians))]
            (self.unusual if name in angles else self.usual).append(self._power_of(name))
            self.unusual.append(self.features.add(Feature(name, np.abs(values).max(), np.e)))
            if values.min() > 1:
                self.unusual.append(self._power_of(call("log", name)))
        self.logs = self.features.logs(points)

    def _power_of(self, node: Node) -> int:
        sizes = np.abs(self.features.values(node, self._points))
        return self.features.add(Feature(node, float(np.exp(np.log(sizes[sizes > 0]).mean()))))

    def product(self, *extra: int) -> Term:
        return term(*(free(feature, 0.0, _EXPONENT_WIDTH) for feature in (*self.usual, *extra)), width=50.0)

    def random_term(self, rng: np.random.Generator, sign: float) -> Term:
        """A product of powers that is near 1 at some of the points, or somewhat less at all of them."""
        exponents = rng.choice([0, 0, 0, 1, -1, 1, -1, 2, -2, 0.5, -0.5], len(self.usual))
        if not exponents.any():
            exponents = rng.normal(0, 1.5, len(self.usual))
        logs = exponents @ self.logs[self.usual]
        level = logs.max() + rng.exponential(1.0) if rng.random() < 0.5 else np.quantile(logs, rng.uniform(0.2, 1))
        if rng.random() < 0.15:  # The coefficient is 1 in the variables' own units.
            level = -exponents @ np.log([self.features.entries[feature].scale for feature in self.usual])
        powers = (Power(at, value, 0.0, _EXPONENT_WIDTH) for at, value in zip(self.usual, exponents, strict=True))
        return Term((Power(CONSTANT, -level, 0.0, 10.0), *powers), sign)


class _View:
    """The measurements with one outer function undone, and the best trees for them."""

    def __init__(self, link: Link, parts: _Parts, data: Data, signs: np.ndarray, offset: float) -> None:
        self.link, self.parts, self.data, self.signs, self._offset = link, parts, data, signs, offset
        self._product = scored(data, parts.product())
        self._fits = [self._product, *(scored(data, parts.product(extra)) for extra in parts.unusual)]
        self._fits.sort(key=by_cost)
        self._shallow = self._fits[:1]

    @classmethod
    def of(cls, link: Link, parts: _Parts, values: np.ndarray, noise: float) -> "_View | None":
        """None if the function cannot give these values."""
        inner = link.undo(values)
        back, slopes = Formula(link.write("u"), ("u",)).gradient({"u": inner}, by=["u"])
        gain = np.abs(values / inner / slopes[:, 0]) if link.steps else np.ones(len(values))
        valid = informative(inner) & informative(gain) & (np.abs(back / values - 1) < 1e-6)
        deviations = np.hypot(gain * max(noise, _ROUNDING), _LEAST_DEVIATION)
        # A value may lie where the function is flat, or noise may have pushed it out of the function's range.
        if valid.mean() < 0.7 or (not noise and not valid.all() and not (gain[valid] > 1e6).any()):
            return None
        data = Data(
            np.ascontiguousarray(parts.logs[:, valid]),
            np.log(np.abs(inner[valid])),
            deviations[valid],
            5.0 if noise else NORMAL,
        )
        # Costs must be densities of the measurements themselves, whatever the function.
        offset = 2 * np.log(deviations / gain / max(noise, _LEAST_DEVIATION))[valid].sum() + 10 * np.sum(~valid)
        return cls(link, parts, data, np.where(valid, np.sign(inner), np.sign(inner[valid][0])), offset + link.cost)

    @property
    def best(self) -> Fitted:
        return self._fits[0]

    @property
    def explained(self) -> bool:
        return self.data.explained_by(self.best, 3.0)

    def cost(self) -> float:
        return self.best.cost + self._offset

    def keep(self, *fits: Fitted) -> None:
        self._fits = _distinct([*self._fits, *fits])

    def try_shapes(self, rng: np.random.Generator, deep: bool) -> None:
        """Add a random factor to the product of powers or, if `deep`, sometimes a factor or a term to the best fits."""
        robust = replace(self.data, tails=2.0)
        tried = []
        for _ in range(_STARTS):
            is_deep = deep and rng.random() < 0.5
            parent = self._shallow[rng.integers(len(self._shallow))] if is_deep else self._product
            tree = _with_shape(parent.tree, self.parts, rng)
            if rng.random() < 0.4:
                tree = self.data.settle(tree)
            tree = (robust if rng.random() < 0.5 else self.data).fit(tree, steps=30).tree
            tried.append((scored(self.data, tree, 5), is_deep))
        for fitted, is_deep in sorted(tried, key=lambda pair: pair[0].cost)[:6]:
            fitted = scored(self.data, fitted.tree, 400, 1e-3)
            self.keep(fitted)
            if not is_deep:
                self._shallow = _distinct([*self._shallow, fitted])
        self.keep(simplified(self.data, self.best))

    def mutate(self, expansions: float) -> None:
        ingredients = [Ingredient(feature, _EXPONENT_WIDTH) for feature in self.parts.usual + self.parts.unusual]
        self.keep(*grow(self.data, [fitted.tree for fitted in self._fits], ingredients, expansions))


def _distinct(fits: list[Fitted]) -> list[Fitted]:
    return list({round(fitted.cost, 1): fitted for fitted in sorted(fits, key=by_cost)}.values())[:4]


def _with_shape(tree: Term, parts: _Parts, rng: np.random.Generator) -> Term:
    """The tree with a new term in one of its sums, or times a function of a new term."""
    sign = float(rng.choice([1, -1]))
    new = parts.random_term(rng, sign)
    sums = [(place, power.base) for place, power in enumerate(tree.powers) if isinstance(power.base, Sum)]
    if sums and rng.random() < 0.7:
        place, (terms, function) = sums[rng.integers(len(sums))]
        return replaced(tree, place, tree.powers[place]._replace(base=Sum((*terms, new), function)))
    exponential = Power(Sum((new,), kernel.EXP))
    shape = rng.random()
    if shape < 0.2:
        return tree.times(exponential)
    if shape < 0.85:
        base = Sum((ONE, new))
    elif shape < 0.93:
        base = Sum((ONE, term(exponential)._replace(sign=float(rng.choice([1, -1])))))
    else:
        base = Sum((ONE, new._replace(sign=1.0))[rng.integers(2) :], kernel.LOG)
    return tree.times(Power(base, float(rng.choice([1, 1, 2, 0.5, -1])), 0.0, _EXPONENT_WIDTH))
