"""The reference scientist for gene networks. See docs/reference-laws.md."""

import pandas as pd

from drybench.agents.contract import Context, method
from drybench.agents.reference.queries import SearchSettings, candidate_shares, measure, round_sizes
from drybench.discovery.designs import latin_hypercube
from drybench.labs.grn.public import SIGNAL, GraphBrief, multiplier, write_graph
from drybench.labs.laws.public import points_at
from drybench.labs.open_lab import OpenLab

_CANDIDATES = 500


@method(settings=SearchSettings, roles=())
def solve(lab: OpenLab, context: Context) -> str:
    from drybench.discovery.graphs.search import GraphSearch, Limits

    brief: GraphBrief = lab.brief
    limits = Limits(brief.max_parents or 3, brief.max_edges, brief.reporter_gene)
    search = GraphSearch((SIGNAL,), brief.genes, limits, lab.protocol.noise, context.settings.effort)
    columns = [[SIGNAL], [multiplier(gene) for gene in brief.genes], list(brief.genes)]
    table, fitted = None, False
    for count in round_sizes(lab, 0.4, 3):
        design = candidate_shares if fitted else latin_hypercube
        shares = design(_CANDIDATES if fitted else count, len(brief.inputs), context.rng)
        points = pd.DataFrame(points_at(brief.inputs, shares))
        if fitted:
            points = points.iloc[search.choose(points[columns[0]].to_numpy(), points[columns[1]].to_numpy(), count)]
        table = measure(lab, points, table)
        fitted = search.update(*(table[names].to_numpy() for names in columns))
    return write_graph(search.edges()) if fitted else lab.do_nothing()
