"""The reference scientist for enzyme rate laws. See docs/reference-laws.md."""

import numpy as np
import pandas as pd

from drybench.agents.contract import Context, method
from drybench.agents.reference.queries import SearchSettings, candidate_shares, measure, round_sizes
from drybench.discovery.designs import latin_hypercube
from drybench.labs.laws.public import LawBrief, points_at
from drybench.labs.open_lab import OpenLab

_CANDIDATES = 600
_OPEN_ENDED_FROM = 25
"""With fewer queries than this, only the last search leaves the grammar."""


@method(settings=SearchSettings, roles=())
def solve(lab: OpenLab, context: Context) -> str:
    from drybench.discovery.laws.enzymes import Assay
    from drybench.discovery.laws.rates import RateSearch

    brief: LawBrief = lab.brief
    assay = Assay("C_A", ("C_B", "C_I", "C_P"), enzyme="Enz", temperature="T", ph="pH")
    typical = {entry.name: np.sqrt(entry.low * entry.high) or entry.high / 20 for entry in brief.inputs}
    search = RateSearch(assay, typical, lab.protocol.noise, context.settings.effort)
    table, fitted = None, False
    sizes = round_sizes(lab, 0.5, 3)
    for count in sizes:
        if fitted:
            candidates = _points(brief, candidate_shares(_CANDIDATES, len(brief.inputs), context.rng))
            points = candidates.iloc[search.choose(candidates, count)]
        else:
            points = _points(brief, latin_hypercube(count, len(brief.inputs), context.rng))
        table = measure(lab, points, table)
        open_ended = 1.0 if len(table) == sum(sizes) else 0.3 * (len(table) >= _OPEN_ENDED_FROM)
        fitted = search.update(table, table[brief.target.name].to_numpy(), open_ended)
    if not fitted:
        return lab.do_nothing()
    law = search.law()
    context.note("Nearest mechanism" if law.beyond_grammar else "Mechanism", law.mechanism)
    return str(law.formula)


def _points(brief: LawBrief, shares: np.ndarray) -> pd.DataFrame:
    """A concentration whose range starts at 0 is sampled densely at the low end, where its binding shows."""
    from_zero = [entry.low == 0 for entry in brief.inputs]
    return pd.DataFrame(points_at(brief.inputs, np.where(from_zero, (0.1 + 0.9 * shares) ** 3, shares)))
