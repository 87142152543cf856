"""What `chem` and `newton` share: the truth is a law, and a submission is a formula."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from drybench.errors import InvalidSubmission, unknown_name
from drybench.formulas.formula import Formula
from drybench.formulas.judge import Law, same_form
from drybench.formulas.parse import parse
from drybench.formulas.tree import FormulaError
from drybench.labs.contract import Request, Scores
from drybench.labs.laws.metrics import METRICS, numeric_scores
from drybench.labs.laws.points import judging_points, scoring_points
from drybench.labs.laws.public import LawBrief
from drybench.labs.laws.queries import Points, QueryLab
from drybench.labs.views import Plot, Text, Trace, View

_PLOTTED_POINTS = 200


def read_law(content: dict[str, Any], variables: tuple[str, ...]) -> Law:
    """The law in a task's content."""
    background = content.get("background")
    return Law(
        parse(content["formula"], variables),
        content["constants"],
        content.get("distinct", ()),
        content.get("positive", False),
        parse(background["formula"], variables) if background else None,
        background["constants"] if background else {},
    )


def law_values(law: Law, points: Points) -> np.ndarray:
    """NaN where the law is undefined."""
    values = law.formula.evaluate(points, law.constants)
    return np.where(np.isfinite(values) & ((values > 0) | (not law.positive)), values, np.nan)


class LawLab(QueryLab):
    """Content has `formula`, `constants` and `domains`, and may have `distinct`, `positive` and `background`."""

    metrics = METRICS

    @abstractmethod
    def brief(self) -> LawBrief: ...

    @property
    def test_size(self) -> int:
        return 1000

    @cached_property
    def law(self) -> Law:
        return read_law(self.task.content, self.brief().variable_names)

    def true_formula(self) -> Formula:
        """What predictions are compared with."""
        return self.law.formula.bind(self.law.constants)

    def truth(self) -> str:
        return str(self.true_formula())

    def do_nothing(self) -> str:
        return "0"

    def check(self, submission: str) -> None:
        self._read(submission)

    def score(self, submission: str) -> Scores:
        formula = self._read(submission)
        points, true = self._test_set
        symbolic = same_form(self.law, formula, *self._judging_points)
        return {"symbolic": float(symbolic), **numeric_scores(formula.evaluate(points), true)}

    def _read(self, submission: str) -> Formula:
        brief = self.brief()
        try:
            formula = brief.parse(submission)
        except FormulaError as error:
            raise InvalidSubmission(str(error)) from None
        if formula.constants:
            raise InvalidSubmission(
                f"no value for {', '.join(formula.constants):.200}: write each constant as a number "
                f"({unknown_name('variable', formula.constants[0][:50], brief.variable_names)})"
            )
        return formula

    @cached_property
    def _test_set(self) -> tuple[Points, np.ndarray]:
        points = scoring_points(self.brief().variables, self.test_size)
        defined = ~np.isnan(law_values(self.law, points))
        points = {name: values[defined] for name, values in points.items()}
        return points, self.true_formula().evaluate(points)

    @cached_property
    def _judging_points(self) -> tuple[Points, Points]:
        return judging_points(self.brief().variables, self.task.content["domains"])

    def experiment_views(self, request: Request, observation: pd.DataFrame) -> list[View]:
        """The target against the one input that a request sweeps, if it does."""
        brief = self.brief()
        swept = [entry for entry in brief.inputs if observation[entry.name].nunique() > 1]
        if not brief.direct or len(swept) != 1:
            return []
        entry, target = swept[0], brief.target.name
        rows = observation.dropna(subset=target).sort_values(entry.name)
        trace = Trace(target, rows[entry.name].tolist(), rows[target].tolist(), joined=False)
        logs = entry.scale == "log" and bool((rows[[entry.name, target]] > 0).all(axis=None))
        return [Plot(f"{target} against {entry.name}", entry.name, target, [trace], log_x=logs, log_y=logs)]

    def submission_views(self, submission: str) -> list[View]:
        formula = self._read(submission)
        points, true = self._test_set
        predicted, true = formula.evaluate(points)[:_PLOTTED_POINTS], true[:_PLOTTED_POINTS]
        plottable = (np.abs(predicted) < 1e100) & (np.abs(true) < 1e100)
        positive = plottable & (predicted > 1e-100) & (true > 1e-100)
        logs = bool(positive.mean() > 0.5)
        shown = positive if logs else plottable
        target = self.brief().target.name
        trace = Trace("test points", true[shown].tolist(), predicted[shown].tolist(), "submission", joined=False)
        left_out = f" ({np.sum(~shown)} of {len(shown)} points cannot be drawn)" * (not shown.all())
        title = f"Predicted against true{left_out}"
        return [
            Plot(title, f"true {target}", f"predicted {target}", [trace], log_x=logs, log_y=logs, diagonal=True),
            Text("True law", f"{target} = {self.true_formula().text(6)}"),
            Text("Submitted law", f"{target} = {formula.text(6)}"),
        ]
