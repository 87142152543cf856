"""The reference scientist for NewtonBench. See docs/reference-laws.md."""

from contextlib import suppress

import numpy as np
import pandas as pd

from drybench.agents.contract import Context, method
from drybench.agents.reference.queries import SearchSettings, measure, round_sizes
from drybench.discovery.designs import latin_hypercube, spread_batch
from drybench.formulas.formula import Formula
from drybench.formulas.parse import parse
from drybench.formulas.tree import FormulaError
from drybench.labs.laws.public import LawBrief, points_at
from drybench.labs.open_lab import OpenLab

_CANDIDATES = 400
_ENOUGH_WITHOUT_NOISE = 40


@method(settings=SearchSettings, roles=())
def solve(lab: OpenLab, context: Context) -> str:
    from drybench.discovery.laws.physics import find_law, informative

    brief: LawBrief = lab.brief
    if not (reading := _reading(brief)):
        context.note("No answer", "Only the apparatus's prose says how the outputs follow from the law.")
        return lab.do_nothing()
    table, shares, values = None, np.zeros((0, len(brief.inputs))), np.zeros(0)
    for count in round_sizes(lab, 0.2 if lab.remaining > 40 else 0.4, 4):
        if not lab.protocol.noise and informative(values).sum() >= _ENOUGH_WITHOUT_NOISE:
            break
        batch = _next_shares(shares, informative(values), count, context.rng)
        shares = np.vstack([shares, batch])
        table = measure(lab, pd.DataFrame(points_at(brief.inputs, batch)), table)
        values, gain = _law_values(brief, *reading, table)
    if table is None:
        return lab.do_nothing()
    points = {name: table[name].to_numpy() for name in brief.variable_names}
    angles = {entry.name: entry.unit for entry in brief.variables if entry.unit in ("degrees", "radians")}
    found = find_law(points, values, angles, lab.protocol.noise * gain, context.settings.effort, context.rng)
    context.note("Fit", "The errors are within the noise." if found.explained else "The law is only an approximation.")
    return str(found.formula)


def _next_shares(taken: np.ndarray, useful: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Fill the gaps, but keep away from where the law had no value or underflowed."""
    if not len(taken):
        return latin_hypercube(count, taken.shape[1], rng)
    candidates = latin_hypercube(_CANDIDATES, taken.shape[1], rng)
    nearness = (1e-6 + np.linalg.norm(candidates[:, None] - taken, axis=2)) ** -4
    chances = nearness @ useful / nearness.sum(axis=1)
    return spread_batch(candidates, np.minimum(chances, 0.9).round(6), count, taken, spread=0.4)


def _reading(brief: LawBrief) -> tuple[str, Formula] | None:
    """An output that the brief gives as a formula in the law's value and the inputs, and that formula."""
    names = (brief.target.name, *(name for name in brief.input_names if name != brief.target.name))
    if brief.direct:
        return brief.target.name, Formula(brief.target.name, names)
    for output in brief.outputs if set(brief.variable_names) <= set(brief.input_names) else ():
        with suppress(FormulaError):
            formula = parse(output.meaning, names)
            if not formula.constants and brief.target.name in formula.used_variables:
                return output.name, formula
    return None


def _law_values(brief: LawBrief, output: str, formula: Formula, table: pd.DataFrame) -> tuple[np.ndarray, float]:
    """The law's values, if the output is proportional to a power of them, and by how much that scales the noise."""
    with np.errstate(all="ignore"):
        inputs = {name: table[name].to_numpy() for name in brief.input_names}
        at_one, at_two = (formula.evaluate(inputs | {brief.target.name: value}) for value in (1.0, 2.0))
        power = round(float(np.ma.median(np.ma.masked_invalid(np.log2(at_two / at_one)))), 9)
        return (table[output].to_numpy() / at_one) ** (1 / power), 1 / abs(power)
