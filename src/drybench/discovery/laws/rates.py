"""Find an enzyme's rate law: search the grammar, then go beyond it if the data demand that."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from drybench.discovery.laws.design import doubts, most_informative
from drybench.discovery.laws.enzymes import Assay, Grammar, Mechanism
from drybench.discovery.laws.fitting import NORMAL, Data, Fitted
from drybench.discovery.laws.growth import grow, scored
from drybench.discovery.laws.mutations import complexity
from drybench.discovery.laws.trees import Term
from drybench.formulas.formula import Formula, Values

_LEAST_NOISE = 1e-3
_DIGITS = 7
_COMMITTEE = 12
_RIVAL_COST = 8.0
"""Neighbours are tried of each mechanism whose cost is this close to the best."""
_EXPANSIONS = 8
_GROWTHS = 40
_BEYOND_COST = 10.0
"""By how much a law from outside the grammar must win."""


@dataclass(frozen=True)
class RateLaw:
    formula: Formula
    mechanism: dict[str, str]
    """The effect of each variable in the best law of the grammar."""
    beyond_grammar: bool
    """Whether the formula is a better one from outside the grammar."""
    error: float
    """The root mean square of ln(formula/measured)."""
    rivals: list[tuple[float, dict[str, str]]]
    """The most probable mechanisms of the grammar, with their probabilities among those tried."""

    def __str__(self) -> str:
        return self.formula.text(4)


class RateSearch:
    """Each `update` starts from the laws that the one before found."""

    def __init__(self, assay: Assay, typical: Mapping[str, float], noise: float, effort: float = 1.0) -> None:
        self._grammar = Grammar(assay, typical)
        self._noise = max(noise, _LEAST_NOISE)
        self._effort = effort
        self._mechanisms: dict[Mechanism, Fitted] = {}
        self._beyond: list[Fitted] = []

    def update(self, points: Values, rates: np.ndarray, open_ended: float = 1.0) -> bool:
        """Fit all the data so far; False if no rate is positive. `open_ended` scales the work outside the grammar."""
        usable = np.isfinite(rates) & (rates > 0)
        if not usable.any():
            return False
        self._points = {name: np.asarray(points[name], dtype=float)[usable] for name in self._grammar.assay.variables}
        features, deviations = self._grammar.features.logs(self._points), np.full(usable.sum(), self._noise)
        # The logarithm of a very noisy rate has a long lower tail.
        self._data = Data(features, np.log(rates[usable]), deviations, NORMAL if self._noise < 0.15 else 4.0)
        self._search_grammar()
        self._search_beyond(open_ended * self._effort * _GROWTHS)
        return True

    def _search_grammar(self) -> None:
        grammar, earlier = self._grammar, list(self._mechanisms)[: 2 * _COMMITTEE]
        fits: dict[Mechanism, Fitted] = {}
        expanded: set[Mechanism] = set()
        waiting = [grammar.simplest, *earlier]
        for _ in range(1 + round(_EXPANSIONS * max(self._effort, 0.5))):
            for mechanism in waiting:
                if mechanism not in fits:
                    fits[mechanism] = self._data.fit(grammar.tree(mechanism), grammar.cost(mechanism), stall=0.05)
            fits = dict(sorted(fits.items(), key=lambda item: item[1].cost))
            best = next(iter(fits.values()))
            following = next((mechanism for mechanism in fits if mechanism not in expanded), None)
            if following is None or (fits[following].cost > best.cost + _RIVAL_COST and self._data.explained_by(best)):
                break
            expanded.add(following)
            waiting = list(grammar.neighbours(following))
        self._mechanisms = fits

    def _search_beyond(self, expansions: float) -> None:
        within = list(self._mechanisms.values())[:_COMMITTEE]
        earlier, self._beyond = self._beyond[:1], []
        if self._data.explained_by(within[0]) or not (expansions or earlier):
            return
        found = grow(self._data, [fitted.tree for fitted in earlier + within], self._grammar.ingredients, expansions)
        rival = scored(self._data, within[0].tree)
        surplus = max(complexity(found[0].tree) - complexity(rival.tree), 0)
        evidence = (rival.cost - complexity(rival.tree)) - (found[0].cost - complexity(found[0].tree))
        if evidence > _BEYOND_COST + surplus * (0.5 if self._data.explained_by(found[0]) else 1):
            self._beyond = found

    def choose(self, candidates: Values, count: int) -> list[int]:
        """The positions of the candidates that are best measured next."""
        committee = (self._beyond or list(self._mechanisms.values()))[:_COMMITTEE]
        features = self._grammar.features.logs(candidates)
        noise = self._noise * np.sqrt(max(committee[0].misfit, 1))
        return most_informative([doubts([(fitted, features) for fitted in committee]) / noise], count)

    def law(self) -> RateLaw:
        grammar, (mechanism, best) = self._grammar, next(iter(self._mechanisms.items()))
        drift = {power.base for power in grammar.drift}
        without_drift = Term(tuple(power for power in best.tree.powers if power.base not in drift))
        tree = self._beyond[0].tree if self._beyond else without_drift
        formula = Formula(grammar.features.write(tree, self._points, np.ones(1), _DIGITS), grammar.assay.variables)
        with np.errstate(all="ignore"):
            error = np.sqrt(np.mean((np.log(formula.evaluate(self._points)) - self._data.logs) ** 2))
        odds = {key: np.exp((best.cost - fitted.cost) / 2) for key, fitted in self._mechanisms.items()}
        rivals = [(float(odds[key] / sum(odds.values())), grammar.describe(key)) for key in list(odds)[:5]]
        return RateLaw(formula, grammar.describe(mechanism), bool(self._beyond), float(error), rivals)
