"""Signed graphs as hypotheses, for `grn`."""

from functools import cached_property
from typing import Any

import numpy as np

from drybench.agents.autoscilab.spaces.space import Fit, Space, Unusable
from drybench.discovery.causal import sigmoid
from drybench.discovery.causal.sigmoid import Graph, Measurements
from drybench.errors import InvalidSubmission
from drybench.labs.grn.public import SIGNAL, GraphBrief, multiplier, write_graph

_VARIED = 5
_LEAST_ROWS_TO_VARY = 8
_NO_EDGES = "[]"


class Graphs(Space):
    brief: GraphBrief
    kind = "graphs"
    candidates = 512
    verdicts = (0.2, 1.0)

    @staticmethod
    def outputs(brief: GraphBrief) -> list[str]:
        return list(brief.genes)

    @cached_property
    def measurements(self) -> Measurements:
        return Measurements(*self._inputs(self.x), self.y, self.brief.max_edges, self.brief.max_parents or 3)

    def parse(self, text: str) -> tuple[str, str]:
        graph = self._read(text)
        if not self.measurements.allows(graph):
            edges = f" or more than {self.brief.max_edges} edges" if self.brief.max_edges else ""
            raise Unusable(f"it has a gene with more than {self.measurements.max_parents} parents{edges}")
        return self._write(graph), self._write(graph)

    def fit(self, form: str, rng: np.random.Generator, start: Any = None, restarts: int = 0) -> Fit:
        return self._fit(self._read(form))

    def predict(self, fit: Fit, x: np.ndarray) -> np.ndarray:
        return sigmoid.predict(self._read(fit.form), fit.constants, *self._inputs(x))

    def vary(self, ranked: list[Fit], rng: np.random.Generator) -> list[Fit]:
        """The best graph that is one edit away from each of the best few."""
        if len(self.x) < _LEAST_ROWS_TO_VARY and ranked:
            return []
        graphs = [self._read(fit.form) for fit in ranked[:_VARIED]] or [frozenset()]
        return [self._fit(min(self.measurements.neighbours(graph), key=self.measurements.cost)) for graph in graphs]

    def logs(self, y: np.ndarray) -> np.ndarray:
        return sigmoid.log_levels(y)

    def submission(self, fit: Fit) -> str:
        return self.submission_of(self._read(fit.form))

    def submission_of(self, graph: Graph) -> str:
        nodes = self.brief.nodes
        return write_graph((nodes[source], nodes[target], sign) for source, target, sign in sorted(graph))

    def _inputs(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns = self.named(x)
        return columns[SIGNAL], np.column_stack([columns[multiplier(gene)] for gene in self.brief.genes])

    def _fit(self, graph: Graph) -> Fit:
        responses, text = self.measurements.fit(graph), self._write(graph)
        error = float(np.sqrt(np.mean([response.error**2 for response in responses])))
        constants = [response.parameters for response in responses]
        return Fit(text, text, constants, text, error, self.measurements.cost(graph))

    def _read(self, text: str) -> Graph:
        try:
            edges = self.brief.parse(text)
        except InvalidSubmission as error:
            raise Unusable(str(error)) from None
        number = self.brief.nodes.index
        return frozenset((number(source), number(target), sign) for source, target, sign in edges)

    def _write(self, graph: Graph) -> str:
        nodes = self.brief.nodes
        edges = (f"{nodes[s]} {'->' if sign > 0 else '-|'} {nodes[t]}" for s, t, sign in sorted(graph))
        return "; ".join(edges) or _NO_EDGES
