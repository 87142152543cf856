"""This fitting function is defined in your code. It runs no experiment.

- `fit_graph(table, genes, noise=0, max_parents=3, max_edges=None)` finds the most probable signed graph. `table` is a
  DataFrame, or `experiment_history` for all of your data, with the columns `signal`, each gene, and `pert_<gene>` for
  each. `noise` is the standard deviation of a level as a share of its value. It takes each gene's level to be its
  multiplier times a basal rate plus the product or the mean of a Hill term for each parent. The result is
  `{"edges": [...], "probabilities": DataFrame}`, whose `edges` are as in a submission, and whose table gives the
  probability of each plausible edge.

It works best on queries that vary the signal and all multipliers at once, over their whole ranges.
"""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from drybench.discovery.graphs.search import GraphSearch, Limits
from drybench.discovery.laws.fitting import load_compiled_code
from drybench.discovery.laws.tables import Table, check_noise, read_columns
from drybench.errors import UserError

_FIELDS = ["source", "target", "sign"]
_PLAUSIBLE = 0.01


def fit_graph(
    table: Table, genes: Sequence[str], noise: float = 0.0, max_parents: int = 3, max_edges: int | None = None
) -> dict[str, Any]:
    groups = [["signal"], [f"pert_{gene}" for gene in genes], list(genes)]
    columns = pd.DataFrame(read_columns(table, [name for group in groups for name in group]))
    search = GraphSearch(("signal",), tuple(genes), Limits(max_parents, max_edges), check_noise(noise))
    if not (len(genes) and search.update(*(columns[group].to_numpy() for group in groups))):
        raise UserError("there must be a gene, and a row in which every level and multiplier is positive")
    chances = [(*edge, chance) for edge, chance in search.edge_probabilities().items() if chance >= _PLAUSIBLE]
    return {
        "edges": [dict(zip(_FIELDS, edge, strict=True)) for edge in search.edges()],
        "probabilities": pd.DataFrame(chances, columns=[*_FIELDS, "probability"]),
    }


def namespace() -> dict[str, Any]:
    return {"fit_graph": fit_graph}


load_compiled_code()
