"""The 45 tasks of ActiveSciBench-GRN (Kabra et al., arXiv 2605.24043): five motifs, nine sets of constants each."""

from itertools import product
from typing import Any

from drybench.labs.contract import Task
from drybench.labs.grn.graph_text import read_graph
from drybench.labs.grn.network import task_content
from drybench.labs.grn.public import SIGNAL, Edge

_CHAIN = "signal -> A -> B -> C"
_MOTIFS = {
    "g0_activation_chain": (_CHAIN, "ABCR", 1),
    "g1_coherent_feedforward": (f"{_CHAIN}; A -> C", "ABCR", 1),
    "g2_incoherent_feedforward": ("signal -> A -> B -| C; A -> C", "ABCR", 1),
    "g3_negative_feedback": (f"{_CHAIN} -> R -| C", "ABCR", 18),
    "g4_toggle_switch": (f"{_CHAIN}; A -> C; A -| R -| A", "ARBC", 28),
}
"""The edges, the order in which the genes are updated, and the number of such sweeps."""
_BASAL = {"A": 0.04, "B": 0.03, "C": 0.02, "R": 0.02}
_FORWARD = ((SIGNAL, "A"), ("A", "B"), ("A", "C"), ("B", "C"))
_THRESHOLDS = {
    "easy": (1.2, 0.8, 0.8, 0.75),
    "medium": (1.0, 0.6, 0.65, 0.55),
    "hard": (0.45, 0.3, 0.35, 0.28),
    "v1": (0.7, 0.45, 0.45, 0.4),
    "v2": (1.6, 1.1, 1.1, 0.95),
}
"""Of the forward edges. Only version 0 has thresholds for each tier."""
_EXPONENTS = {"easy": (1.6,) * 4, "medium": (2.0,) * 4, "hard": (3.2, 3.0, 3.0, 3.0)}
_FIXED_POINT = {"share": 0.1, "steps": 20_000, "tolerance": 1e-12}


def motif_edges(motif: str) -> list[Edge]:
    return sorted(read_graph(_MOTIFS[motif][0], (SIGNAL, *_BASAL)))


def published_tasks(repaired: bool) -> list[Task]:
    tasks = []
    for motif, tier, version in product(_MOTIFS, _EXPONENTS, ("v0", "v1", "v2")):
        _, order, sweeps = _MOTIFS[motif]
        mended = repaired and motif == "g3_negative_feedback"
        solver = _FIXED_POINT if mended else {"order": list(order), "steps": sweeps, "tolerance": 0.0}
        content = task_content(_genes(motif, tier, version), solver=solver, max_edges=6, reporter="C")
        info = {"origin": "repaired" if mended else "published", "tier": tier, "motif": motif[3:]}
        tasks.append(Task(f"{motif}__{tier}__{version}", content, info))
    return tasks


def _genes(motif: str, tier: str, version: str) -> dict[str, Any]:
    alphas, hill = _alphas(motif, version), _hill_constants(motif, tier, version)
    return {
        gene: {
            "basal": basal,
            "alpha": alphas[gene],
            "start": round(basal + 0.6 * alphas[gene], 6) if motif == "g4_toggle_switch" else basal,
            "combine": "product",
            "parents": [
                {"source": source, "sign": sign, "K": hill[source, gene][0], "n": hill[source, gene][1]}
                for source, target, sign in motif_edges(motif)
                if target == gene
            ],
        }
        for gene, basal in _BASAL.items()
    }


def _alphas(motif: str, version: str) -> dict[str, float]:
    number = int(motif[1])
    first = ((0.92, 0.98), (0.92, 1.1), (0.92, 1.12), (0.92, 0.98), (0.85, 1.12))[number]
    of_b, of_c = {"v0": first, "v1": (1.0, 1.05), "v2": (0.82, 0.88)}[version]
    of_r = (0.0, 0.0, 0.0, 1.1, 1.05)[number]
    return {"A": 1.05 if number == 4 else 0.95, "B": of_b, "C": of_c, "R": min(of_r, 1.0) if version == "v2" else of_r}


def _hill_constants(motif: str, tier: str, version: str) -> dict[tuple[str, str], tuple[float, float]]:
    """The threshold and the exponent of each edge."""
    pairs = zip(_THRESHOLDS[tier if version == "v0" else version], _EXPONENTS[tier], strict=True)
    hill = dict(zip(_FORWARD, pairs, strict=True))
    if (motif, tier) == ("g2_incoherent_feedforward", "medium"):
        hill["B", "C"] = (0.4 if version == "v0" else hill["B", "C"][0], 2.6)
    hill["R", "C"], hill["C", "R"] = ((0.25, 3.2),) * 2 if tier == "hard" else ((0.3, 2.8), (0.32, 2.8))
    hill["R", "A"] = hill["A", "R"] = (0.3, 4.0) if tier == "hard" else (0.28, 4.4)
    return hill
