"""Find a law of any variables: a product of powers, grown by sums and exponentials, under an outer function."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from drybench.discovery.laws.fitting import NORMAL, Data, Fitted, by_cost
from drybench.discovery.laws.growth import grow, scored, simplified
from drybench.discovery.laws.links import Link, links
from drybench.discovery.laws.mutations import everywhere, loosenings
from drybench.discovery.laws.shapes import Shapes, as_binomials
from drybench.discovery.laws.trees import Sum, Term, all_powers
from drybench.formulas.formula import Formula, Values

_ROUNDING = 1e-15
_LEAST_DEVIATION = 1e-10
_SMALLEST = 1e-290
_WIDE_MISS = 30.0
_DIGITS = 12
_ROUNDS = 48
_CHECKS = 6
_RANDOM_STARTS, _SCREENED_STARTS, _FINALISTS = 40, 10, 6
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
    noise: float | np.ndarray,
    effort: float,
    rng: np.random.Generator,
) -> Found:
    """`angles` gives "degrees" or "radians" for each variable that is one. `noise` is a share of each value."""
    usable = informative(values)
    points = {name: np.asarray(points[name], dtype=float)[usable] for name in points}
    if not usable.any():
        return Found(Formula(0.0, tuple(points)), False)
    shares = np.broadcast_to(noise, usable.shape)[usable]
    with np.errstate(all="ignore"):
        shapes = Shapes(points, angles, rng)
        views = [view for link in links() if (view := _View.of(link, shapes, values[usable], shares))]
        _search(views, effort, rng)
        for view in sorted(views, key=_View.cost)[:4]:
            view.tidy()
        view = min(views, key=_View.cost)
        inner = shapes.features.write(view.best.tree, points, view.signs, _DIGITS)
    return Found(Formula(view.link.write(inner), tuple(points)), view.explained)


def _search(views: list["_View"], effort: float, rng: np.random.Generator) -> None:
    """Most work goes to the law without an outer function, and the rest to the outer functions that fit best."""
    plain, checks = views[0], _CHECKS
    for number in range(round(_ROUNDS * effort) + 1):
        ranked = sorted(views, key=_View.cost)
        # A tree with several sums can mimic a simpler one that has not been tried yet.
        sums = sum(isinstance(power.base, Sum) for power in all_powers(ranked[0].best.tree))
        checks -= ranked[0].explained
        if ranked[0].explained and (sums < 2 or checks < 0):
            return
        others = [view for view in ranked if view is not plain] or [plain]
        view = plain if number % 3 < 2 else others[number // 3 % min(len(others), 3)]
        view.try_shapes(rng, deep=number > 2 and not ranked[0].explained)
    min(views, key=_View.cost).mutate(effort * _GROWTHS)


class _View:
    """The measurements with one outer function undone, and the best trees for them."""

    def __init__(self, link: Link, shapes: Shapes, data: Data, signs: np.ndarray, offset: float) -> None:
        self.link, self.signs = link, signs
        self._shapes, self._data, self._offset = shapes, data, offset
        products = [scored(data, tree) for tree in shapes.products()]
        self._product, self._fits = products[0], _best_few(products)
        self._shallow = self._fits[:1]
        """The best fits with at most one added factor."""

    @classmethod
    def of(cls, link: Link, shapes: Shapes, values: np.ndarray, noise: np.ndarray) -> "_View | None":
        """None if the function cannot give these values."""
        inner = link.undo(values)
        back, slopes = Formula(link.write("u"), ("u",)).gradient({"u": inner}, by=["u"])
        gain = np.abs(values / inner / slopes[:, 0]) if link.steps else np.ones(len(values))
        deviations = np.hypot(gain * np.maximum(noise, _ROUNDING), _LEAST_DEVIATION)
        # A value may lie where the function is flat, or noise may have pushed it out of the function's range.
        valid = informative(inner) & informative(gain) & (np.abs(back / values - 1) < 1e-6)
        valid &= (deviations < 0.5) | (not link.steps)
        if valid.mean() < 0.7:
            return None
        logs, tails = np.log(np.abs(inner[valid])), 5.0 if noise.any() else NORMAL
        data = Data(shapes.logs[:, valid], logs, deviations[valid], tails)
        # Costs must be densities of the measurements themselves. One that is left out counts as a wide miss.
        offset = 2 * np.log(np.where(valid, deviations / gain, _WIDE_MISS)).sum()
        return cls(link, shapes, data, np.sign(np.where(valid, inner, inner[valid][0])), offset + link.cost)

    @property
    def best(self) -> Fitted:
        return self._fits[0]

    @property
    def explained(self) -> bool:
        return self._data.explained_by(self.best, 3.0)

    def cost(self) -> float:
        return self.best.cost + self._offset

    def try_shapes(self, rng: np.random.Generator, deep: bool) -> None:
        """Add a factor to the product of powers and, if `deep`, a factor or a term to the best fits."""
        self._shallow = _best_few([*self._shallow, *self._extended([self._product], rng)])
        if binomials := [scored(self._data, tree) for tree in as_binomials(self._shallow[0].tree)]:
            binomials += [scored(self._data, tree, 400, 1e-3) for tree in loosenings(min(binomials, key=by_cost).tree)]
            self._shallow = _best_few([*self._shallow, *binomials])
        self._keep(*self._shallow)
        if deep and not self.explained:
            # Fitted alone, one of two factors bends to stand in for both, so some parents keep their first exponents.
            unbent = map(self._data.settle, self._shapes.screened(self._product, self._data, 4))
            parents = [*self._shallow, self.best, *(scored(self._data, tree, 0) for tree in unbent)]
            self._keep(*self._extended(parents, rng))
        self._keep(simplified(self._data, self.best))

    def _extended(self, parents: list[Fitted], rng: np.random.Generator) -> list[Fitted]:
        data, robust = self._data, replace(self._data, tails=2.0)

        def parent() -> Fitted:
            return parents[rng.integers(len(parents))]

        def started(tree: Term) -> Fitted:
            # Heavy tails let a sum's zero cross the points, at each of which the log error is infinite.
            tree = data.settle(tree) if rng.random() < 0.3 else tree
            return scored(data, (robust if rng.random() < 0.5 else data).fit(tree, steps=30).tree, 5)

        tried = [started(self._shapes.at_random(parent().tree)) for _ in range(_RANDOM_STARTS)]
        tried += [
            scored(data, data.settle(tree), 30) for tree in self._shapes.screened(parent(), data, _SCREENED_STARTS)
        ]
        return [scored(data, fitted.tree, 400, 1e-3) for fitted in sorted(tried, key=by_cost)[:_FINALISTS]]

    def mutate(self, expansions: float) -> None:
        self._keep(*grow(self._data, [fitted.tree for fitted in self._fits], self._shapes.ingredients, expansions))

    def tidy(self) -> None:
        self._keep(simplified(self._data, self.best))
        for tree in everywhere(self.best.tree, self._shapes.without_coefficient):
            self._keep(scored(self._data, tree))

    def _keep(self, *fits: Fitted) -> None:
        self._fits = _best_few([*self._fits, *fits])


def _best_few(fits: list[Fitted]) -> list[Fitted]:
    """Fits of nearly equal cost count as one."""
    return list({np.round(fitted.cost, 1): fitted for fitted in sorted(fits, key=by_cost, reverse=True)}.values())[
        :-5:-1
    ]
