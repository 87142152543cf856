"""The ways in which one gene may be regulated, fitted to its production."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from drybench.discovery.laws.fitting import Data, Fitted, by_cost
from drybench.discovery.laws.trees import CONSTANT, Power, Sum, Term, free, one_plus, term

_EDGE_COST = 5.0
_UNUSUAL_COST = 2.0
_LOOSENED = 12
_BEAM = 4
_RETRIED = 120
_HOPELESS = 25.0


class Rule(NamedTuple):
    """Production is a basal level plus the product, or the mean, of a Hill term for each parent."""

    parents: tuple[tuple[int, int], ...] = ()
    """Each parent's feature and sign."""
    averages: bool = False


@cache
def _tree(rule: Rule, looseness: float = 1.0) -> Term:
    """Production is in units of the network's highest, and each parent in units of its median."""
    if not rule.parents:
        return term(mean=-1.0)
    hills = [Power(one_plus(term(free(feature, -2.3 * sign, 0.8), width=1.6)), -1.0) for feature, sign in rule.parents]
    if rule.averages:
        hills = [Power(Sum(tuple(Term((hill,)) for hill in hills))), Power(CONSTANT, -np.log(len(hills)))]
    return Term((Power(Sum((term(mean=-3.0, width=0.7 * looseness), term(*hills, width=0.25 * looseness**1.5)))),))


def rank_rules(
    data: Data, sources: list[int], max_parents: int, effort: float, earlier: Iterable[Rule] = ()
) -> dict[Rule, Fitted]:
    """Rules, best first, from a beam search that adds one parent at a time and then exchanges parents."""
    fits: dict[Rule, Fitted] = {}

    def fit(rules: Iterable[Rule]) -> None:
        for rule in rules:
            if rule not in fits:
                fits[rule] = data.fit(_tree(rule), _EDGE_COST * len(rule.parents), steps=25, stall=0.05)

    def ranked() -> list[Rule]:
        return sorted(fits, key=lambda rule: fits[rule].cost)

    beam = max(1, round(_BEAM * effort))
    fit([Rule(), *earlier])
    for count in range(max_parents):
        best = fits[ranked()[0]]
        for rule in [rule for rule in ranked() if len(rule.parents) == count][:beam]:
            if fits[rule].cost < best.cost + _HOPELESS or not data.explained_by(best):
                fit(_extensions(rule.parents, sources))
    parents = ranked()[0].parents
    for place in range(len(parents)):
        fit(_extensions(parents[:place] + parents[place + 1 :], sources))
    # A gene with unusual levels must not be given a false parent just to scale them.
    best_parents = set(ranked()[0].parents)
    for rule in {*ranked()[:_LOOSENED], *(rule for rule in fits if set(rule.parents) < best_parents)}:
        loose = data.fit(_tree(rule, 2.5), _EDGE_COST * len(rule.parents) + _UNUSUAL_COST, steps=25, stall=0.05)
        fits[rule] = min(fits[rule], loose, key=by_cost)
    return {rule: fits[rule] for rule in ranked()}


def rank_despite_outliers(
    data: Data, rules: dict[Rule, Fitted], multipliers: np.ndarray, effort: float
) -> dict[Rule, Fitted]:
    """Rank the rules again with Cauchy errors, for a gene in a loop that has not settled at some queries.

    Turning a gene down weakens the loops through it, so fits also start from the queries that do that most.
    """
    robust = replace(data, tails=1.0)
    subsets = [multipliers <= np.quantile(multipliers, share) for share in (0.5, 0.7)]
    calmer = [replace(robust, deviations=np.where(kept, data.deviations, 1e3)) for kept in subsets]
    fits = {}
    for rule in sorted(rules, key=lambda rule: len(rule.parents) > 2)[: round(_RETRIED * max(effort, 0.1))]:
        starts = [rules[rule].tree, *(part.fit(_tree(rule)).tree for part in calmer)]
        fits[rule] = min((robust.fit(tree, _EDGE_COST * len(rule.parents)) for tree in starts), key=by_cost)
    return dict(sorted(fits.items(), key=lambda item: item[1].cost))


def _extensions(parents: tuple[tuple[int, int], ...], sources: list[int]) -> Iterator[Rule]:
    for source in sources:
        if source not in dict(parents):
            for sign in (1, -1):
                for averages in (False, True) if parents else (False,):
                    yield Rule(tuple(sorted((*parents, (source, sign)))), averages)
