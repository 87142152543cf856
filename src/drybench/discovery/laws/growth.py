"""Open-ended search: grow and prune trees for as long as the data are not explained."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from drybench.discovery.laws.fitting import Data, Fitted, by_cost
from drybench.discovery.laws.mutations import complexity, loosenings, removals, roundings
from drybench.discovery.laws.pursuit import Dictionary, Ingredient
from drybench.discovery.laws.trees import Term, form, size

_TRIAL_STEPS = 4
_PROMISING = 24
_FINALISTS = 6
_LARGEST = 36
_LENIENCY = 0.25
"""The share of its complexity that a tree pays while it grows, since it may need two changes to gain anything."""


def scored(data: Data, tree: Term, steps: int = 60, stall: float = 0.02, strictness: float = 1.0) -> Fitted:
    return data.fit(tree, strictness * complexity(tree), steps, stall)


def _best_of(data: Data, trees: Iterable[Term], finalists: int, strictness: float) -> Fitted | None:
    trials = sorted((scored(data, tree, _TRIAL_STEPS, strictness=strictness) for tree in trees), key=by_cost)
    fits = (scored(data, trial.tree, strictness=strictness) for trial in trials[:finalists])
    return min(fits, key=by_cost, default=None)


def simplified(data: Data, fitted: Fitted, strictness: float = 1.0, rounding: bool = True) -> Fitted:
    """Drop parts and round exponents, for as long as that raises the posterior probability."""
    while True:
        trees = [*removals(fitted.tree), *(roundings(fitted.tree) if rounding else ())]
        best = _best_of(data, trees, 2, strictness)
        if best is None or not best.cost < fitted.cost - 1e-6:
            return fitted
        fitted = best


class _Climber:
    def __init__(self, data: Data, ingredients: Sequence[Ingredient], expansions: float) -> None:
        self._data, self._dictionary = data, Dictionary(ingredients, data)
        self._seen: set[Hashable] = set()
        self.expansions = expansions

    def climb(self, tree: Term) -> Fitted:
        """Take the best growth and prune, until neither helps."""
        data = self._data
        fitted = scored(data, tree, strictness=_LENIENCY)
        while self.expansions > 0 and size(fitted.tree) < _LARGEST and (key := form(fitted.tree)) not in self._seen:
            self._seen.add(key)
            self.expansions -= 1
            trees = chain(self._dictionary.growths(fitted, _PROMISING), loosenings(fitted.tree))
            best = _best_of(data, trees, _FINALISTS, _LENIENCY)
            if best is None or best.cost > fitted.cost - 1:
                break
            fitted = simplified(data, best, _LENIENCY, rounding=False)
            if data.explained_by(fitted, 1.0):
                break
        return replace(fitted, cost=fitted.cost + (1 - _LENIENCY) * complexity(fitted.tree))


def grow(data: Data, starts: Sequence[Term], ingredients: Sequence[Ingredient], expansions: float) -> list[Fitted]:
    """The trees found by growing at most so many, best first.

    Climbs set out in turn from the next start, and from the best tree so far with one of its parts removed.
    """
    climber = _Climber(data, ingredients, expansions)
    found: list[Fitted] = []

    def retreats() -> Iterator[Term]:
        tried: set[Hashable] = set()
        while True:
            trees = [tree for tree in removals(min(found, key=_lenient_cost).tree) if form(tree) not in tried]
            if not trees:
                return
            tried.add(form(tree := min(trees, key=size)))
            yield tree

    for tree in chain(starts[:1], filter(None, chain.from_iterable(zip_longest(starts[1:], retreats())))):
        found.append(climber.climb(tree))
        if climber.expansions <= 0 or data.explained_by(found[-1]):
            break
    found.sort(key=_lenient_cost)
    if data.explained_by(found[0]):
        found[0] = simplified(data, found[0])
    return found


def _lenient_cost(fitted: Fitted) -> float:
    return fitted.cost - (1 - _LENIENCY) * complexity(fitted.tree)
