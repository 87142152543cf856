"""Remove what a formula holds only to be safe: branches that are never taken, and tiny numbers added to divisors."""

from typing import Any

import numpy as np

from drybench.formulas.formula import Formula, Values
from drybench.formulas.operations import OPERATIONS
from drybench.formulas.tree import Call, Node, call, simplify

_LARGEST_GUARD = 1e-8
_LARGEST_EFFECT = 1e-4


def without_guards(formula: Formula, points: Values) -> Formula:
    """The formula, which has no free constants, without the guards that do nothing at these points."""
    with np.errstate(all="ignore"):
        return Formula(_pruned(simplify(formula.tree), points)[0], formula.variables)


def _pruned(node: Node, points: Values) -> tuple[Node, Any]:
    """The node without its idle guards, and its values."""
    if not isinstance(node, Call):
        return node, points[node] if isinstance(node, str) else np.float64(node)
    parts = [_pruned(argument, points) for argument in node.arguments]
    values = OPERATIONS[node.operation].function(*[value for _, value in parts])
    if node.operation in ("min", "max", "where"):
        for branch, branch_values in parts[-2:]:
            if np.all((branch_values == values) | np.isnan(branch_values) & np.isnan(values)):
                return branch, branch_values
    if node.operation == "+":
        for (guard, _), (rest, rest_values) in (parts, parts[::-1]):
            tiny = isinstance(guard, float) and abs(guard) <= _LARGEST_GUARD
            if tiny and not np.any(np.abs(values - rest_values) > _LARGEST_EFFECT * np.abs(values)):
                return rest, rest_values
    return call(node.operation, *[part for part, _ in parts]), values
