"""Recover the signed graph of a gene network from its steady levels."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from drybench.labs import views
from drybench.labs.contract import Metric, Published, Scores, Task
from drybench.labs.grn import generator
from drybench.labs.grn.network import Network
from drybench.labs.grn.public import SIGNAL, Edge, GraphBrief, write_graph
from drybench.labs.grn.published import motif_edges, published_tasks
from drybench.labs.laws.public import Output
from drybench.labs.laws.queries import Points, QueryLab, QueryProtocol, QuerySource, generate
from drybench.labs.laws.quoted import quoted_rows

_CAVEATS = {
    "": "The tasks hold only five graphs, so compare with the fixed guess.",
    "LLM-AutoSciLab": "Its released code shows the model each candidate's F1 against the true graph.",
}


class GrnSource(QuerySource):
    genes: int = Field(default=4, ge=4, le=10)
    """The size of generated networks."""
    repaired: bool = False
    """Whether the published negative-feedback tasks are solved to their steady state."""


class Grn(QueryLab):
    source_type = GrnSource
    protocol_type = QueryProtocol
    metrics = (
        Metric("edge_f1", "Edge F1", headline=True),
        Metric("exact_graph", "Exact graph", headline=True),
        Metric("sign_accuracy", "Sign accuracy", headline=True),
        Metric("edge_precision", "Edge precision"),
        Metric("edge_recall", "Edge recall"),
    )
    generated_tiers = ("random",)

    @classmethod
    def published_tasks(cls, source: GrnSource) -> list[Task]:
        return published_tasks(source.repaired)

    @classmethod
    def generated_tasks(cls, source: GrnSource, tiers: Sequence[str]) -> list[Task]:
        return generate(
            f"grn{source.genes}", source, tiers, lambda tier, number, rng: generator.draw(source.genes, rng)
        )

    @classmethod
    def published(cls, tasks: Sequence[Task], protocol: QueryProtocol) -> Sequence[Published]:
        if (protocol.budget, protocol.noise) != (20, 0):
            return []
        return quoted_rows(Path(__file__).with_name("quoted.csv"), "paper", tasks, _CAVEATS)

    @cached_property
    def network(self) -> Network:
        return Network(self.task.content)

    def brief(self) -> GraphBrief:
        content, genes = self.task.content, self.network.genes
        reporter = content.get("reporter")
        outputs = [Output(gene, f"the level of {gene}") for gene in genes]
        outputs += [Output("reporter", f"100 times the level of {reporter}")] if reporter else []
        limits = content.get("max_edges"), content.get("max_parents")
        return GraphBrief("grn", self.network.inputs, tuple(outputs), genes, *limits, reporter)

    def measure(self, points: Points, rng: np.random.Generator) -> Points:
        outputs = dict(zip(self.network.genes, self.network.levels(points)[0].T, strict=True))
        if reporter := self.brief().reporter_gene:
            outputs["reporter"] = 100 * outputs[reporter]
        return points | {name: self.with_noise(values, rng) for name, values in outputs.items()}

    def check(self, submission: str) -> None:
        self.brief().parse(submission)

    def do_nothing(self) -> str:
        return write_graph([])

    def floors(self) -> dict[str, str]:
        """The fixed guess has the best mean F1: generated genes are interchangeable, and most edges activate."""
        brief = self.brief()
        every_activation = [Edge(source, target, 1) for source, target in brief.possible_edges]
        guess = motif_edges("g1_coherent_feedforward") if brief.reporter_gene else every_activation
        return super().floors() | {"fixed-guess": write_graph(guess)}

    def truth(self) -> str:
        return write_graph(sorted(self.network.edges))

    def score(self, submission: str) -> Scores:
        found, true = self.brief().parse(submission), self.network.edges
        hits = len(found & true)
        linked = len({edge[:2] for edge in found} & {edge[:2] for edge in true})
        return {
            "edge_f1": 2 * hits / (len(found) + len(true)),
            "exact_graph": float(found == true),
            "sign_accuracy": hits / max(linked, 1),
            "edge_precision": hits / max(len(found), 1),
            "edge_recall": hits / len(true),
        }

    def submission_views(self, submission: str) -> list[views.View]:
        found, true = self.brief().parse(submission), self.network.edges
        return [self._view("True graph", true, found, "miss"), self._view("Submitted graph", found, true, "false")]

    def _view(
        self, title: str, edges: frozenset[Edge], others: frozenset[Edge], otherwise: Literal["miss", "false"]
    ) -> views.Graph:
        return views.Graph(
            title,
            [views.Node(node, node, "square" if node == SIGNAL else "circle") for node in self.brief().nodes],
            [
                views.Edge(*edge[:2], "hit" if edge in others else otherwise, "arrow" if edge.sign > 0 else "bar")
                for edge in sorted(edges)
            ],
        )
