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
    readings = _Readings(lab, *reading)
    for count in round_sizes(lab, 0.2 if lab.remaining > 40 else 0.4, 4):
        if not lab.protocol.noise and informative(readings.values).sum() >= _ENOUGH_WITHOUT_NOISE:
            break
        count -= readings.look_for_floor()
        if count:
            readings.add(_next_shares(readings.shares, informative(readings.values), count, context.rng))
    if readings.table is None:
        return lab.do_nothing()
    points = {name: readings.table[name].to_numpy() for name in brief.variable_names}
    angles = {entry.name: entry.unit for entry in brief.variables if entry.unit in ("degrees", "radians")}
    found = find_law(points, readings.values, angles, readings.noise, context.settings.effort, context.rng)
    context.note("Fit", "The errors are within the noise." if found.explained else "The law is only an approximation.")
    return str(found.formula)


class _Readings:
    """The queries so far, with the law's value and relative noise at each. A value lost in noise is NaN."""

    def __init__(self, lab: OpenLab, output: str, formula: Formula) -> None:
        self._lab, self._output, self._formula = lab, output, formula
        self.table: pd.DataFrame | None = None
        self.shares = np.zeros((0, len(lab.brief.inputs)))
        self.values = self.noise = self._sizes = np.zeros(0)
        self._floor, self._trusted = 0.0, np.inf

    def add(self, shares: np.ndarray) -> None:
        self.shares = np.vstack([self.shares, shares])
        self.table = measure(self._lab, pd.DataFrame(points_at(self._lab.brief.inputs, shares)), self.table)
        self._invert(self.table)

    def look_for_floor(self) -> int:
        """Repeat the smallest reading, in case the instrument also has an absolute error. Returns the queries used."""
        noise, sizes = self._lab.protocol.noise, self._sizes
        if not noise or self._floor or not (sizes < self._trusted / 100).any():
            return 0
        smallest = int(np.nanargmin(sizes))
        self.add(self.shares[[smallest]])
        assert self.table is not None
        first, second = self.table[self._output].iloc[[smallest, -1]]
        self._trusted = abs(first)
        if (gap := abs(first - second)) > 5 * noise * abs(first):
            self._floor = 1.5 * max(gap, np.median(sizes[sizes < 30 * gap]) if gap > abs(first) / 3 else 0)
            self._invert(self.table)
        return 1

    def _invert(self, table: pd.DataFrame) -> None:
        """The outputs that briefs give as formulas are proportional to a power of the law's value."""
        inputs = {name: table[name].to_numpy() for name in self._lab.brief.input_names}
        observed, target = table[self._output].to_numpy(), self._lab.brief.target.name
        self._sizes = np.abs(observed)
        with np.errstate(all="ignore"):
            at_one, at_two = (self._formula.evaluate(inputs | {target: value}) for value in (1.0, 2.0))
            power = np.log2(at_two / at_one).round(9)
            self.values = np.where(self._sizes > 5 * self._floor, (observed / at_one) ** (1 / power), np.nan)
            self.noise = np.fmax(self._lab.protocol.noise, self._floor / self._sizes) / np.abs(power)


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
