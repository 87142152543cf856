"""A formula in some variables, with or without free constants."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from drybench.formulas.printing import to_skeleton, to_text
from drybench.formulas.tape import Tape
from drybench.formulas.tree import Call, FormulaError, Node, call, rewrite, simplify, walk

Values = Mapping[str, Any]
"""A number or an array for each name. A DataFrame will do."""


@dataclass(frozen=True)
class Formula:
    """Made by `parse`. Every name in the tree that is not a variable is a free constant."""

    tree: Node
    variables: tuple[str, ...]

    def __str__(self) -> str:
        return to_text(self.tree)

    def text(self, digits: int) -> str:
        """The formula with its numbers rounded to some significant digits."""
        return to_text(self.tree, digits)

    @cached_property
    def constants(self) -> tuple[str, ...]:
        """The free constants, in the order in which they first appear."""
        return tuple(name for name in _names(self.tree) if name not in self.variables)

    @cached_property
    def used_variables(self) -> tuple[str, ...]:
        names = _names(self.tree)
        return tuple(name for name in self.variables if name in names)

    @cached_property
    def exponents(self) -> frozenset[str]:
        """The free constants that are, but for their sign, the exponent of a power."""
        found = set()
        for node in walk(self.tree):
            match node:
                case Call("**", (_, str(name) | Call("neg", (str(name),)))) if name in self.constants:
                    found.add(name)
        return frozenset(found)

    @property
    def size(self) -> int:
        """The count of numbers, names and operations."""
        return self.tree.size if isinstance(self.tree, Call) else 1

    @cached_property
    def tape(self) -> Tape:
        return Tape(self.tree)

    def evaluate(self, inputs: Values, constants: Values | None = None) -> np.ndarray:
        """The value at each point; NaN or infinite where it is undefined. Inputs and constants broadcast."""
        values, shape = self._gather(inputs, constants)
        with np.errstate(all="ignore"):
            return np.full(shape, self.tape.result(self.tape.forward(values)))

    def gradient(
        self, inputs: Values, constants: Values | None = None, by: Sequence[str] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values, and along a last axis their exact derivatives by some names (default: the free constants)."""
        values, shape = self._gather(inputs, constants)
        names = self.constants if by is None else by
        slopes = np.empty((*shape, len(names)))
        with np.errstate(all="ignore"):
            slots = self.tape.forward(values)
            for column, slope in enumerate(self.tape.slopes(slots, names)):
                slopes[..., column] = slope
        return np.full(shape, self.tape.result(slots)), slopes

    def rounding_error(self, inputs: Values, constants: Values | None = None) -> np.ndarray:
        """How far floating-point arithmetic may have moved each value of `evaluate`."""
        values, shape = self._gather(inputs, constants)
        with np.errstate(all="ignore"):
            return np.full(shape, self.tape.rounding_error(self.tape.forward(values)))

    def _gather(self, inputs: Values, constants: Values | None) -> tuple[dict[str, Any], tuple[int, ...]]:
        values = {name: np.asarray(inputs[name]) for name in self.variables if name in inputs} | dict(constants or {})
        if missing := [name for name in (*self.used_variables, *self.constants) if name not in values]:
            raise FormulaError(f"no value for {', '.join(missing)}")
        return values, np.broadcast_shapes(*{getattr(value, "shape", ()) for value in values.values()})

    def bind(self, constants: Mapping[str, float]) -> "Formula":
        """The formula with numbers in place of these free constants."""

        def fill(node: Node) -> Node:
            return float(constants[node]) if isinstance(node, str) and node in constants else node

        return Formula(rewrite(self.tree, fill), self.variables)

    def free_numbers(self, exponents: bool = False) -> tuple["Formula", dict[str, float]]:
        """The formula with a new free constant for each number, and their values. Exponents stay unless asked for."""
        taken = {*self.variables, *self.constants}
        fresh = (name for number in count() if (name := f"c{number}") not in taken)
        values: dict[str, float] = {}

        def free(node: Node) -> Node:
            if isinstance(node, float) and np.isfinite(node):
                values[name := next(fresh)] = node
                return name
            if not isinstance(node, Call):
                return node
            if node.operation == "**" and isinstance(node.arguments[1], float) and not exponents:
                return call("**", free(node.arguments[0]), node.arguments[1])
            return call(node.operation, *[free(argument) for argument in node.arguments])

        return Formula(free(simplify(self.tree)), self.variables), values

    def skeleton(self, exponents: bool = True) -> str:
        """Equal for formulas that differ only in their constants and in the order of terms and factors.

        With `exponents=False`, numbers that are exponents count as constants too.
        """
        return to_skeleton(simplify(self.tree), self.variables, exponents)


def _names(tree: Node) -> Iterable[str]:
    return dict.fromkeys(node for node in walk(tree) if isinstance(node, str))
