"""Fresh networks, which settle and in which every edge matters."""

from typing import Any

import numpy as np

from drybench.labs.grn.network import Network, task_content
from drybench.labs.grn.public import SIGNAL
from drybench.labs.laws.public import points_at
from drybench.labs.laws.queries import Points, draw_between

LEAST_EFFECT = 0.15
"""The standard deviation by which freezing an edge's term must change the log level of its target."""
_NAMES = "ABCDEFGHIJ"
_PARENT_CHANCES = (0.1, 0.45, 0.35, 0.1)
_SOLVER = {"share": 0.25, "steps": 5000, "tolerance": 1e-11}
_TRIAL_SOLVER = {"share": 0.25, "steps": 400, "tolerance": 1e-6}
_TRIAL_QUERIES = 200
_RETUNINGS = 20


def draw(size: int, rng: np.random.Generator) -> tuple[dict[str, Any], dict[str, Any]] | None:
    names = list(_NAMES[:size])
    genes = {name: _draw_gene([SIGNAL, *(other for other in names if other != name)], rng) for name in names}
    if not any(parent["source"] == SIGNAL for gene in genes.values() for parent in gene["parents"]):
        return None
    points = points_at(_trial(genes).inputs, rng.random((_TRIAL_QUERIES, size + 1)))
    _set_thresholds(genes, names, points, rng)
    # Redrawing only the constants of weak genes, and not the whole network, keeps dense graphs from being rare.
    for _ in range(_RETUNINGS):
        network = _trial(genes)
        levels, settled = network.levels(points)
        if not settled.all():
            return None
        weak = _weak_genes(network, points, levels)
        if not weak:
            return task_content(genes, solver=_SOLVER, max_parents=3), {"genes": size, "edges": len(network.edges)}
        for name in weak:
            genes[name] |= _draw_constants(genes[name]["parents"], rng)
        _set_thresholds(genes, weak, points, rng, levels)
    return None


def _trial(genes: dict[str, Any]) -> Network:
    return Network(task_content(genes, solver=_TRIAL_SOLVER))


def _draw_gene(others: list[str], rng: np.random.Generator) -> dict[str, Any]:
    sources = rng.choice(others, rng.choice(len(_PARENT_CHANCES), p=_PARENT_CHANCES), replace=False)
    parents = [{"source": str(source), "sign": -1 if rng.random() < 0.4 else 1} for source in sorted(sources)]
    return _draw_constants(parents, rng) | {"start": 0.5, "combine": str(rng.choice(["product", "mean"]))}


def _draw_constants(parents: list[dict[str, Any]], rng: np.random.Generator) -> dict[str, Any]:
    return {
        "basal": draw_between(0.02, 0.1, rng),
        "alpha": draw_between(0.8, 1.2, rng),
        "parents": [parent | {"K": 0.3, "n": draw_between(1.2, 3.5, rng)} for parent in parents],
    }


def _set_thresholds(
    genes: dict[str, Any], names: list[str], points: Points, rng: np.random.Generator, levels: np.ndarray | None = None
) -> None:
    """Put each threshold of these genes within a factor of 2 of its parent's median level."""
    levels = _trial(genes).levels(points)[0] if levels is None else levels
    medians = dict(zip([SIGNAL, *genes], np.median(np.column_stack([points[SIGNAL], levels]), axis=0), strict=True))
    for name in names:
        for parent in genes[name]["parents"]:
            median = float(f"{medians[parent['source']]:.2g}")
            parent["K"] = draw_between(median / 2, median * 2, rng, log=True)


def _weak_genes(network: Network, points: Points, levels: np.ndarray) -> list[str]:
    """The genes that have an edge of too little effect."""
    terms = network.terms(points[SIGNAL], levels)
    weak = np.zeros(len(network.genes), dtype=bool)
    for place in range(terms.shape[-1]):
        frozen = terms.copy()
        frozen[..., place] = np.median(terms[..., place], axis=0)
        effects = np.log(network.production(frozen) / network.production(terms)).std(axis=0)
        weak |= (effects < LEAST_EFFECT) & (network.signs[:, place] != 0)
    return [gene for gene, is_weak in zip(network.genes, weak, strict=True) if is_weak]
