"""What agents may know of the `grn` lab."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from drybench.labs.grn.graph_text import SIGNAL, Edge, read_graph
from drybench.labs.laws.public import QueryBrief

__all__ = ["SIGNAL", "Edge", "GraphBrief", "multiplier", "write_graph"]


@dataclass(frozen=True)
class GraphBrief(QueryBrief):
    """A gene's level is its multiplier times a function of its parents' levels. No gene is its own parent."""

    genes: tuple[str, ...]
    """Each is an output. The signal is an input, and has no parents."""
    max_edges: int | None
    max_parents: int | None
    reporter_gene: str | None
    """If set, a path leads to it from the signal, and the output `reporter` is 100 times its level."""

    @property
    def nodes(self) -> tuple[str, ...]:
        return (SIGNAL, *self.genes)

    @property
    def possible_edges(self) -> list[tuple[str, str]]:
        return [(source, target) for source in self.nodes for target in self.genes if source != target]

    def parse(self, text: str) -> frozenset[Edge]:
        """The edges of a graph in any form that a submission may have. Raises `InvalidSubmission`."""
        return read_graph(text, self.nodes)


def multiplier(gene: str) -> str:
    """The input that scales a gene's level."""
    return f"pert_{gene}"


def write_graph(edges: Iterable[tuple[str, str, int]]) -> str:
    """The submission for these (source, target, sign) triples."""
    return json.dumps({"edges": [{"source": s, "target": t, "sign": int(sign)} for s, t, sign in edges]})
