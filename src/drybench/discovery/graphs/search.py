"""Find the signed graph of a gene network from its levels under known multipliers."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import islice

import numpy as np

from drybench.discovery.graphs.regulation import Rule, rank_despite_outliers, rank_rules
from drybench.discovery.laws import kernel
from drybench.discovery.laws.design import doubts, most_informative
from drybench.discovery.laws.fitting import Data, Fitted, shares

_LEAST_NOISE = 1e-5
_COMMITTEE = 12
_SWEEPS = 8
_CALM_SHARE = 0.2
_TAILS = 8.0
_UNSETTLED_MISFIT = 4.0
_PARTIAL_GRAPHS = 200

Parents = tuple[tuple[int, int], ...]
Edge = tuple[str, str, int]


@dataclass(frozen=True)
class Limits:
    """What is known of the graph beforehand."""

    max_parents: int = 3
    max_edges: int | None = None
    reached: str | None = None
    """A gene to which a path leads from an outside input."""


class GraphSearch:
    """Arrays have a row for each query. Outside inputs, such as a signal, have no parents and no noise."""

    def __init__(
        self, inputs: tuple[str, ...], genes: tuple[str, ...], limits: Limits, noise: float, effort: float = 1.0
    ) -> None:
        self._nodes, self._genes, self._limits, self._effort = (*inputs, *genes), genes, limits, effort
        self._first_gene = 1 + len(inputs)
        self._noise = max(noise, _LEAST_NOISE)
        self._rules: list[dict[Rule, Fitted]] = [{} for _ in genes]

    def update(self, inputs: np.ndarray, multipliers: np.ndarray, levels: np.ndarray) -> bool:
        """Fit all the data so far. False if no query has a positive value in every column."""
        with np.errstate(all="ignore"):
            nodes, productions = np.log(np.hstack([inputs, levels])), np.log(levels / multipliers)
        usable = np.isfinite(np.hstack([nodes, productions])).all(axis=1)
        if not usable.any():
            return False
        nodes, productions = nodes[usable], productions[usable]
        self._centres = np.median(nodes, axis=0)
        self._unit = productions.max() - 0.1 - self._noise
        features = self._features(nodes)
        self._feature_noise = np.where(np.arange(len(features)) < self._first_gene, 0, self._noise)
        for gene, logs in enumerate(productions.T):
            data = Data(features, logs - self._unit, np.full(len(logs), self._noise), _TAILS, self._feature_noise)
            sources = [row for row in range(1, len(features)) if row != self._first_gene + gene]
            earlier = islice(self._rules[gene], _COMMITTEE)
            rules = rank_rules(data, sources, self._limits.max_parents, self._effort, earlier)
            if next(iter(rules.values())).misfit > _UNSETTLED_MISFIT:
                rules = rank_despite_outliers(data, rules, multipliers[usable, gene], self._effort)
            self._rules[gene] = rules
        return True

    def _features(self, logs: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.vstack([np.ones(len(logs)), (logs - self._centres).T]))

    def choose(self, inputs: np.ndarray, multipliers: np.ndarray, count: int) -> list[int]:
        """The candidates that would tell most, if the network is the best one so far."""
        allowed = self._calm(multipliers, count)
        features = self._steady_features(inputs[allowed], multipliers[allowed])
        outputs = []
        for rules in self._rules:
            committee = list(rules.values())[:_COMMITTEE]
            slopes = kernel.evaluate(committee[0].program, features)[2][: len(features)]
            noise = np.sqrt(self._noise**2 + self._feature_noise**2 @ slopes**2)
            outputs.append(doubts([(fitted, features) for fitted in committee]) / np.maximum(noise, 0.03))
        return allowed[most_informative(outputs, count)].tolist()

    def _calm(self, multipliers: np.ndarray, count: int) -> np.ndarray:
        """The candidates that turn down the genes that seem not to settle, and their targets; all if there are none."""
        best = [next(iter(rules.items())) for rules in self._rules]
        restless = np.array([fitted.misfit > _UNSETTLED_MISFIT for _, fitted in best])
        rows = set(np.flatnonzero(restless) + self._first_gene)
        targets = np.array([bool(rows & dict(rule.parents).keys()) for rule, _ in best])
        order = np.argsort(np.log(multipliers) @ (restless | targets), kind="stable")
        return order[: max(count, int(len(order) * _CALM_SHARE))] if rows else order

    def _steady_features(self, inputs: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        features = self._features(np.log(np.hstack([inputs, multipliers])))
        offsets = features[self._first_gene :] + self._unit
        for sweep in range(_SWEEPS):
            for gene, rules in enumerate(self._rules):
                target = offsets[gene] + kernel.evaluate(next(iter(rules.values())).program, features)[0]
                row = features[self._first_gene + gene]
                row += (target - row) * (1.0 if sweep < 2 else 0.6)
        return features

    def edges(self) -> list[Edge]:
        """The most probable graph within the limits."""
        graphs: list[tuple[float, tuple[Parents, ...]]] = [(1.0, ())]
        for chances in self._chances():
            likely = sorted(chances, key=chances.__getitem__, reverse=True)[:_COMMITTEE]
            options = [(np.log(chances[parents] + 1e-300), parents) for parents in dict.fromkeys([*likely, ()])]
            grown = [(total + log, (*graph, parents)) for total, graph in graphs for log, parents in options]
            most = self._limits.max_edges
            graphs = [entry for entry in grown if most is None or sum(map(len, entry[1])) <= most]
            graphs = sorted(graphs, reverse=True)[:_PARTIAL_GRAPHS]
        best = next((graph for _, graph in graphs if self._reaches(graph)), graphs[0][1])
        return [edge for gene, parents in zip(self._genes, best, strict=True) for edge in self._named(gene, parents)]

    def edge_probabilities(self) -> dict[Edge, float]:
        found: defaultdict[Edge, float] = defaultdict(float)
        for gene, chances in zip(self._genes, self._chances(), strict=True):
            for parents, chance in chances.items():
                for edge in self._named(gene, parents):
                    found[edge] += chance
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def _chances(self) -> list[dict[Parents, float]]:
        """For each gene, the probability of each set of signed parents."""
        found: list[dict[Parents, float]] = [defaultdict(float) for _ in self._genes]
        for chances, rules in zip(found, self._rules, strict=True):
            for rule, share in zip(rules, shares(list(rules.values())), strict=True):
                chances[rule.parents] += float(share)
        return found

    def _named(self, gene: str, parents: Parents) -> list[Edge]:
        return [(self._nodes[feature - 1], gene, sign) for feature, sign in parents]

    def _reaches(self, graph: tuple[Parents, ...]) -> bool:
        if self._limits.reached is None:
            return True
        reached = set(range(1, self._first_gene))
        for _ in graph:
            reached |= {row for row, parents in enumerate(graph, self._first_gene) if reached & dict(parents).keys()}
        return 1 + self._nodes.index(self._limits.reached) in reached
