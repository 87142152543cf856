"""Signed graphs as models: a gene's level is its multiplier times a sigmoid of its parents' log levels.

Node 0 is the signal and node i + 1 is gene i. All genes are measured, so each is fitted to its parents' measured
levels, and an edit to a graph needs the refit of one gene.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

Edge = tuple[int, int, int]
"""Source, target and sign."""
Graph = frozenset[Edge]
Parents = tuple[tuple[int, int], ...]

_EDGE_PRICE = 2.0
_MISFIT = 0.02  # An error below this is put down to the sigmoid's shape, and buys no edge.
_SWEEPS = 12
_ITERATIONS = 800
_BEAM_WIDTH = 8
_LEAST_LEVEL = 1e-4


class Response(NamedTuple):
    """How one gene follows its parents."""

    parameters: list[float]
    """The logarithms of the floor and of the rise above it, the bias, then a signed weight for each parent."""
    error: float
    cost: float


@dataclass(frozen=True)
class Measurements:
    signal: np.ndarray
    multipliers: np.ndarray
    levels: np.ndarray
    """Like `multipliers`, with a row for each query and a column for each gene."""
    max_edges: int | None = None
    max_parents: int = 3
    _responses: dict[tuple[int, Parents], Response] = field(default_factory=dict, init=False, repr=False)

    @property
    def genes(self) -> range:
        return range(1, self.levels.shape[1] + 1)

    def fit(self, graph: Graph) -> list[Response]:
        families = [(gene, _parents(graph, gene)) for gene in self.genes]
        for family in families:
            if family not in self._responses:
                self._responses[family] = self._fit_gene(*family)
        return [self._responses[family] for family in families]

    def cost(self, graph: Graph) -> float:
        """The Bayesian information criterion."""
        return sum(response.cost for response in self.fit(graph))

    def neighbours(self, graph: Graph) -> Iterator[Graph]:
        """The graphs within the limits that add, drop, flip or reverse one edge."""
        linked = {edge[:2] for edge in graph}
        edits = [
            graph | {(source, target, sign)}
            for source in (0, *self.genes)
            for target in self.genes
            for sign in (1, -1)
            if source != target and (source, target) not in linked
        ]
        for source, target, sign in sorted(graph):
            rest = graph - {(source, target, sign)}
            edits += [rest, rest | {(source, target, -sign)}]
            edits += [rest | {(target, source, sign)}] if source and (target, source) not in linked else []
        return (edit for edit in edits if len(edit) < len(graph) or self.allows(edit))

    def beam_search(self) -> Graph:
        """From the empty graph, keep the best few neighbours for as long as the best improves."""
        beam: list[Graph] = [frozenset()]
        while True:
            reached = dict.fromkeys([*beam, *(edit for graph in beam for edit in self.neighbours(graph))])
            best, beam = beam[0], sorted(reached, key=self.cost)[:_BEAM_WIDTH]
            if beam[0] == best:
                return best

    def allows(self, graph: Graph) -> bool:
        crowded = any(len(_parents(graph, gene)) > self.max_parents for gene in self.genes)
        return not crowded and len(graph) <= (self.max_edges or len(graph))

    def _fit_gene(self, gene: int, parents: Parents) -> Response:
        from scipy.optimize import minimize

        target = log_levels(self.levels[:, gene - 1] / self.multipliers[:, gene - 1])
        sources, signs = np.array(parents, dtype=int).reshape(-1, 2).T
        inputs = log_levels(np.column_stack([self.signal, self.levels]))[:, sources]
        centre = inputs.mean(axis=0)
        design = np.column_stack([np.ones(len(target)), inputs - centre])

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            floor, rise = np.exp(parameters[:2])
            share = _sigmoid(design @ parameters[2:])
            production = floor + rise * share
            errors = np.log(production) - target
            pull = errors / production
            slopes = [floor * pull.sum(), rise * pull @ share, *(rise * pull * share * (1 - share)) @ design]
            return errors @ errors / 2, np.array(slopes)

        start = [target.min() - 0.3, target.max(), -0.5, *(1.5 * signs)]
        bounds = [(-12, 5), (-12, 5), (-40, 40), *(sorted((0, 8 * sign)) for sign in signs)]
        found = minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": _ITERATIONS, "ftol": 1e-5})
        found.x[2] -= centre @ found.x[3:]
        rows, error = len(target), float(np.sqrt(2 * found.fun / len(target)))
        cost = rows * np.log(error**2 + _MISFIT**2) + _EDGE_PRICE * len(parents) * np.log(rows + 1)
        return Response(found.x.tolist(), error, float(cost))


def predict(
    graph: Graph, parameters: Sequence[Sequence[float]], signal: np.ndarray, multipliers: np.ndarray
) -> np.ndarray:
    """The genes' levels after some sweeps over them. `parameters` are those of each gene's `Response`."""
    levels = np.column_stack([signal, 0.5 * multipliers])
    for _ in range(_SWEEPS):
        for gene, (floor, rise, bias, *weights) in enumerate(parameters, 1):
            drive = bias + log_levels(levels[:, [source for source, _ in _parents(graph, gene)]]) @ weights
            levels[:, gene] = multipliers[:, gene - 1] * (np.exp(floor) + np.exp(rise) * _sigmoid(drive))
    return levels[:, 1:]


def log_levels(levels: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(levels, _LEAST_LEVEL))


def _sigmoid(drive: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(drive / 2)


def _parents(graph: Graph, gene: int) -> Parents:
    return tuple(sorted((source, sign) for source, target, sign in graph if target == gene))
