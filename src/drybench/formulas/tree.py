"""Expression trees: a leaf is a number or a name, and every other node applies an operation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from drybench.formulas.operations import OPERATIONS

MAX_NODES = 2000
MAX_DEPTH = 150


class FormulaError(ValueError):
    """A text is not a usable formula. The message says what to change."""


@dataclass(frozen=True, slots=True)
class Call:
    operation: str
    arguments: tuple["Node", ...]
    size: int = field(compare=False, repr=False)
    depth: int = field(compare=False, repr=False)


Node: TypeAlias = float | str | Call


def call(operation: str, *arguments: Node) -> Call:
    """A new node. The limits here bound the time of everything that is done with a formula."""
    branches = [argument for argument in arguments if isinstance(argument, Call)]
    size = 1 + len(arguments) + sum(branch.size - 1 for branch in branches)
    depth = 1 + max((branch.depth for branch in branches), default=0)
    if size > MAX_NODES:
        raise FormulaError(f"the formula is too large: it may have at most {MAX_NODES:,} numbers, names and operations")
    if depth > MAX_DEPTH:
        raise FormulaError(f"the formula is nested too deeply: at most {MAX_DEPTH} levels are allowed")
    return Call(operation, arguments, size, depth)


def walk(node: Node) -> Iterator[Node]:
    """Every node, parents first, from left to right."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        if isinstance(current, Call):
            pending += reversed(current.arguments)


def rewrite(node: Node, change: Callable[[Node], Node]) -> Node:
    """Apply `change` to every node, leaves first."""
    if isinstance(node, Call):
        node = call(node.operation, *[rewrite(argument, change) for argument in node.arguments])
    return change(node)


def simplify(node: Node) -> Node:
    """Work out the parts that hold only numbers, and write `exp(z) - 1` so that it keeps its digits at small z."""
    with np.errstate(all="ignore"):
        return rewrite(node, lambda part: _with_expm1(_folded(part)))


def _folded(node: Node) -> Node:
    if not isinstance(node, Call) or not all(isinstance(argument, float) for argument in node.arguments):
        return _as_one_power(node)
    return float(OPERATIONS[node.operation].function(*node.arguments))


def _as_one_power(node: Node) -> Node:
    match node:
        case Call("**", (Call("**", (base, float(inner))), float(outer))) if inner % 1:
            return call("**", base, inner * outer)
    return node


def _with_expm1(node: Node) -> Node:
    if not (isinstance(node, Call) and node.operation in ("+", "-")):
        return node
    left, right = node.arguments
    sign = 1.0 if node.operation == "+" else -1.0
    for term, term_sign, number, number_sign in ((left, 1.0, right, sign), (right, sign, left, 1.0)):
        if isinstance(number, float) and (found := _as_exponential(term)):
            factor = found[0] * term_sign
            if factor == -number * number_sign:
                stable = call("expm1", found[1])
                return stable if factor == 1 else call("*", factor, stable)
    return node


def _as_exponential(node: Node) -> tuple[float, Node] | None:
    """The factor and z of a node that is `factor*exp(z)`."""
    match node:
        case Call("exp", (z,)):
            return 1.0, z
        case Call("**", (float(base), z)) if base > 0:
            return 1.0, call("*", float(np.log(base)), z)
        case Call("neg", (inner,)) if found := _as_exponential(inner):
            return -found[0], found[1]
        case Call("*", (float(factor), inner) | (inner, float(factor))) if found := _as_exponential(inner):
            return factor * found[0], found[1]
    return None
