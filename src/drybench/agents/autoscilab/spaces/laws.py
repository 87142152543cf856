"""Formulas as hypotheses, for `chem` and `newton`."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from drybench.agents.autoscilab.spaces.space import Fit, Space, Unusable
from drybench.discovery.regression.fits import LawFit, Observations
from drybench.discovery.regression.search import Search, correlated
from drybench.errors import UserError
from drybench.formulas.formula import Formula
from drybench.formulas.parse import parse
from drybench.formulas.tree import FormulaError
from drybench.labs.laws.public import LawBrief
from drybench.labs.open_lab import OpenLab

MAX_CONSTANTS = 15
MAX_SIZE = 150


class Laws(Space):
    brief: LawBrief
    kind = "laws"
    candidates = 2000
    verdicts = (0.5, 2.0)

    @classmethod
    def of(cls, lab: OpenLab) -> Self:
        if not lab.brief.direct:
            raise UserError("this method needs a law that is measured itself; give the benchmark `systems: [vanilla]`")
        return super().of(lab)

    @staticmethod
    def outputs(brief: LawBrief) -> list[str]:
        return [brief.target.name]

    @cached_property
    def observations(self) -> Observations:
        defined = np.isfinite(self.y[:, 0])
        return Observations(self.named(self.x[defined]), self.y[defined, 0])

    def parse(self, text: str) -> tuple[str, str]:
        try:
            formula = self.brief.parse(text)
            form = self._read(str(formula if formula.constants else formula.free_numbers()[0]))
        except FormulaError as error:
            raise Unusable(str(error)) from None
        if not form.used_variables:
            raise Unusable(f"it uses none of the variables {', '.join(form.variables)}")
        if len(form.constants) > MAX_CONSTANTS or form.size > MAX_SIZE:
            raise Unusable(f"it has more than {MAX_CONSTANTS} constants or {MAX_SIZE} symbols")
        return str(form), _skeleton(form)

    def fit(self, form: str, rng: np.random.Generator, start: Any = None, restarts: int = 0) -> Fit:
        if not len(self.observations.values):
            raise Unusable("no query has given a value to fit yet")
        found = self.observations.fit(self._read(form), rng, start, restarts)
        if np.isfinite(found.form.evaluate(self.observations.inputs, found.constants)).mean() < 0.5:
            raise Unusable("it is not finite at most of the queries")
        return _as_fit(found)

    def predict(self, fit: Fit, x: np.ndarray) -> np.ndarray:
        return self._read(fit.form).evaluate(self.named(x), fit.constants)[:, None]

    def vary(self, ranked: list[Fit], rng: np.random.Generator) -> list[Fit]:
        """The leader with its numbers set free, if that pays, and without needless parts. The engine adds parts."""
        if not ranked:
            return []
        leader = LawFit(self._read(ranked[0].form), ranked[0].constants, ranked[0].error, ranked[0].cost)
        form, numbers = leader.form.free_numbers(exponents=True)
        freed = self.observations.fit(form, rng, leader.constants | numbers)
        best = freed if freed.cost < leader.cost else leader
        return [_as_fit(self.observations.pruned(best, rng, keep_factors=True))]

    def logs(self, y: np.ndarray) -> np.ndarray:
        return self.observations.logs(y)

    def submission(self, fit: Fit) -> str:
        return str(self._read(fit.form).bind(fit.constants))

    def variables_of(self, fit: Fit) -> tuple[str, ...]:
        return self._read(fit.form).used_variables

    def suspects(self, leader: Fit | None) -> list[str]:
        """The leader's variables, and those that go with the observations or with its residuals."""
        observed = self.logs(self.y[:, 0])
        residuals = observed - self.logs(self.predict(leader, self.x)[:, 0]) if leader else observed
        return [*(self.variables_of(leader) if leader else ()), *correlated(self.columns, observed, residuals)]

    def search(self, variables: Sequence[str], functions: Sequence[str], iterations: int, seed: int) -> Search:
        inputs = {name: values for name, values in self.columns.items() if name in variables or not variables}
        return Search.of(inputs, self.y[:, 0], functions, iterations, seed)

    def best_of(self, search: Search, found: Sequence[str]) -> list[Fit]:
        """An engine's best formulas, refitted to all the data."""
        laws = search.laws(found, self.brief.variable_names)
        return list(map(_as_fit, self.observations.best_of(laws, np.random.default_rng(search.seed))))

    def _read(self, form: str) -> Formula:
        return _parsed(form, self.brief.variable_names)


_parsed = lru_cache(maxsize=512)(parse)


def _skeleton(form: Formula) -> str:
    """With the count of constants, since a form with a fixed factor cannot stand in for one with a free factor."""
    return f"{form.skeleton()} {len(form.constants)}"


def _as_fit(found: LawFit) -> Fit:
    return Fit(str(found.form), _skeleton(found.form), found.constants, found.law.text(4), found.error, found.cost)
