"""A symbolic regression, as either engine gets it, and the choice of its variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from drybench.formulas.formula import Formula
from drybench.formulas.parse import parse
from drybench.formulas.tree import Call, FormulaError, Node, call, rewrite, simplify

MAX_SIZE = 25
_WIDE_SPAN = 1e3
_LARGEST = 1e15  # Operon squares its errors in single precision.
_TARGET_CORRELATION = 0.15
_RESIDUAL_CORRELATION = 0.25


@dataclass(frozen=True)
class Search:
    """Columns are in units of their typical size, since engines look for constants near 1.

    Where the observations span three decades, `y` is their logarithm, and `x` also has those of the variables.
    """

    x: np.ndarray
    y: np.ndarray
    meanings: tuple[Node, ...]
    """Each column of `x`, in the original variables."""
    y_unit: float
    in_logs: bool
    functions: tuple[str, ...]
    iterations: int
    seed: int

    @classmethod
    def of(
        cls,
        inputs: Mapping[str, np.ndarray],
        observed: np.ndarray,
        functions: Sequence[str],
        iterations: int,
        seed: int,
    ) -> "Search":
        """Rows whose observation is not finite are left out, and so are zeros where logarithms are taken."""
        kept = np.isfinite(observed)
        positive = observed[kept & (observed > 0)]
        in_logs = bool(len(positive) > 0.8 * kept.sum() and positive.max() > _WIDE_SPAN * positive.min())
        kept &= (observed > 0) | (not in_logs)
        columns: dict[Node, np.ndarray] = {}
        for name, values in inputs.items():
            unit = _unit(values[kept])
            scaled = name if unit == 1 else call("/", name, unit)
            columns[scaled] = values[kept] / unit
            if in_logs and (values[kept] > 0).all():
                columns[call("log", scaled)] = np.log(columns[scaled])
        unit = _unit(observed[kept])
        y = np.log(observed[kept]) - np.log(unit) if in_logs else np.clip(observed[kept] / unit, -_LARGEST, _LARGEST)
        return cls(
            np.column_stack(list(columns.values())),
            y,
            tuple(columns),
            unit,
            in_logs,
            tuple(functions),
            iterations,
            seed,
        )

    @property
    def columns(self) -> list[str]:
        """The columns' names for an engine, which may reserve ours."""
        return [f"x{number}" for number in range(len(self.meanings))]

    def laws(self, found: Sequence[str], variables: tuple[str, ...]) -> list[Formula]:
        """An engine's formulas in the original names and units. Those that are not finite are left out."""
        meanings: dict[Node, Node] = dict(zip(self.columns, self.meanings, strict=True))
        laws = []
        for text in found:
            try:
                tree = rewrite(simplify(parse(text, self.columns).tree), lambda node: meanings.get(node, node))
            except FormulaError:
                continue
            laws.append(Formula(call("*", self.y_unit, _exponential(tree) if self.in_logs else tree), variables))
        return laws


def _exponential(node: Node, power: float = 1.0) -> Node:
    """exp(power*node), with its sums written as products and its logarithms as powers."""
    match node:
        case Call("+" | "-" as sign, (left, right)):
            return call("*" if sign == "+" else "/", _exponential(left, power), _exponential(right, power))
        case Call("*", (float(factor), inner) | (inner, float(factor))):
            return _exponential(inner, power * factor)
        case Call("log", (inner,)):
            return inner if power == 1 else call("**", inner, power)
    return call("exp", node if power == 1 else call("*", power, node))


def _unit(values: np.ndarray) -> float:
    """A power of ten near the median size, or 1 if that is between 0.03 and 30."""
    sizes = np.abs(values[values != 0])
    decades = round(float(np.log10(np.median(sizes)))) if len(sizes) else 0
    return 10.0 ** max(decades, -300) if abs(decades) > 1 else 1.0


def correlated(inputs: Mapping[str, np.ndarray], observed: np.ndarray, residuals: np.ndarray) -> list[str]:
    """The inputs whose ranks go with those of the observations, or of a fit's residuals."""
    table = pd.DataFrame(np.column_stack([observed, residuals, *inputs.values()]))
    strengths = table.corr("spearman").abs().to_numpy()[2:, :2]
    chosen = (strengths > [_TARGET_CORRELATION, _RESIDUAL_CORRELATION]).any(axis=1)
    return [name for name, keep in zip(inputs, chosen, strict=True) if keep]
