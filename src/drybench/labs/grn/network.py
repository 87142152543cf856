"""The steady levels of a network of genes with Hill regulation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from drybench.labs.grn.public import SIGNAL, Edge, multiplier
from drybench.labs.laws.queries import Points, read_inputs


def task_content(genes: Mapping[str, Any], **others: Any) -> dict[str, Any]:
    """`genes` gives each gene's `basal`, `alpha`, `start`, `combine` and `parents` (`source`, `sign`, `K`, `n`)."""
    inputs = [{"name": SIGNAL, "low": 0.05, "high": 10.0, "meaning": "strength of the signal"}]
    for gene in genes:
        meaning = f"multiplier of the production of {gene}"
        inputs.append({"name": multiplier(gene), "low": 0.1, "high": 4.0, "meaning": meaning, "default": 1.0})
    return {"genes": [{"name": name} | gene for name, gene in genes.items()], "inputs": inputs, **others}


class Network:
    """Arrays of levels have a row for each query and a column for each gene."""

    def __init__(self, content: Mapping[str, Any]) -> None:
        genes = content["genes"]
        self.inputs = read_inputs(content["inputs"])
        self.genes = tuple(gene["name"] for gene in genes)
        self.edges = frozenset(Edge(p["source"], gene["name"], p["sign"]) for gene in genes for p in gene["parents"])
        self._solver = content["solver"]
        self._basal, self._alpha, self._start = (
            np.array([g[key] for g in genes]) for key in ("basal", "alpha", "start")
        )
        self._averages = np.array([gene["combine"] == "mean" and bool(gene["parents"]) for gene in genes])
        # Each gene has a row of parents, filled up with blanks whose sign is 0.
        width = max(len(gene["parents"]) for gene in genes)
        blank = {"source": SIGNAL, "sign": 0, "K": 1.0, "n": 1.0}
        rows = [gene["parents"] + [blank] * (width - len(gene["parents"])) for gene in genes]
        self._sources = np.array([[(SIGNAL, *self.genes).index(parent["source"]) for parent in row] for row in rows])
        self.signs, self._thresholds, self._exponents = (
            np.array([[parent[key] for parent in row] for row in rows]) for key in ("sign", "K", "n")
        )

    def terms(self, signal: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The Hill term for each query, gene and parent; 1 for a blank."""
        parents = np.column_stack([signal, levels])[:, self._sources]
        return np.where(self.signs, 1 / (1 + (self._thresholds / parents) ** (self.signs * self._exponents)), 1)

    def production(self, terms: np.ndarray) -> np.ndarray:
        """The level of each gene before its multiplier."""
        present = self.signs != 0
        means = (terms * present).sum(axis=-1) / np.maximum(present.sum(axis=-1), 1)
        return self._basal + self._alpha * np.where(self._averages, means, terms.prod(axis=-1))

    def levels(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """The levels, and for each query whether they had settled."""
        signal = points[SIGNAL]
        multipliers = np.column_stack([points[multiplier(gene)] for gene in self.genes])
        levels = multipliers * self._start
        moving = np.arange(len(signal))
        for _ in range(self._solver["steps"]):
            before = levels[moving]
            levels[moving] = self._step(signal[moving], multipliers[moving], before)
            moving = moving[np.abs(levels[moving] / before - 1).max(axis=1) > self._solver["tolerance"]]
            if not len(moving):
                break
        return levels, ~np.isin(np.arange(len(signal)), moving)

    def _step(self, signal: np.ndarray, multipliers: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Update the genes one by one in the solver's `order`, or else move all by a `share` of the way."""
        if "order" not in self._solver:
            return levels + self._solver["share"] * (multipliers * self.production(self.terms(signal, levels)) - levels)
        levels = levels.copy()
        for column in map(self.genes.index, self._solver["order"]):
            levels[:, column] = (multipliers * self.production(self.terms(signal, levels)))[:, column]
        return levels
