"""Open-ended search: mutate the best trees so far, for as long as the data are not explained."""

from collections.abc import Hashable, Iterable, Sequence

from drybench.discovery.laws.fitting import Data, Fitted, by_cost
from drybench.discovery.laws.mutations import Ingredient, complexity, growths, prunings
from drybench.discovery.laws.trees import Term, form, size

_TRIAL_STEPS = 4
_FINALISTS = 12
_LARGEST = 40


def scored(data: Data, tree: Term, steps: int = 60, stall: float = 0.02) -> Fitted:
    return data.fit(tree, complexity(tree), steps, stall)


def simplified(data: Data, fitted: Fitted) -> Fitted:
    """Prune for as long as that raises the posterior probability."""
    while True:
        trials = [scored(data, tree, 0) for tree in prunings(fitted.tree)]
        near = sorted(trials, key=by_cost)[: 1 if min(map(by_cost, trials), default=0) < fitted.cost else None]
        trials = sorted((scored(data, trial.tree, _TRIAL_STEPS) for trial in near), key=by_cost)
        best = min((scored(data, trial.tree) for trial in trials[:3]), key=by_cost, default=fitted)
        if not best.cost < fitted.cost - 1e-6:
            return fitted
        fitted = best


def grow(data: Data, starts: Iterable[Term], ingredients: Sequence[Ingredient], trials: float) -> list[Fitted]:
    """The trees found with about this many trial fits, best first."""
    found: dict[Hashable, Fitted] = {}
    expanded: set[Hashable] = set()

    def keep(fitted: Fitted) -> None:
        key = form(fitted.start)
        found[key] = min(fitted, found.get(key, fitted), key=by_cost)

    for tree in starts:
        keep(scored(data, tree))
    while trials > 0 and (waiting := [key for key in found if key not in expanded]):
        best = min(found.values(), key=by_cost)
        if data.explained_by(best) and form(best.start) in expanded:
            break
        key = min(waiting, key=lambda key: found[key].cost)
        expanded.add(key)
        parent = found[key].tree
        changes = [*prunings(parent), *(growths(parent, ingredients, data.features) if size(parent) < _LARGEST else ())]
        tried = sorted((scored(data, tree, _TRIAL_STEPS) for tree in changes), key=by_cost)
        trials -= len(changes) + 1
        finalists = sorted((scored(data, trial.tree) for trial in tried[:_FINALISTS]), key=by_cost)
        for fitted in finalists + [simplified(data, fitted) for fitted in finalists[:2] if fitted.cost < best.cost]:
            keep(fitted)
    return sorted(found.values(), key=by_cost)
