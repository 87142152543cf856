"""Outer functions of a law. The search undoes one on the measurements, and looks for a tree that gives the rest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from drybench.formulas.tree import Node, call

_DEGREE = np.pi / 180


@dataclass(frozen=True)
class _Step:
    write: Callable[[Node], Node]
    undo: Callable[[np.ndarray], np.ndarray]


def _function(name: str, undo: Callable[[np.ndarray], np.ndarray]) -> _Step:
    return _Step(lambda node: call(name, node), undo)


_RECIPROCAL = _Step(lambda node: call("/", 1.0, node), np.reciprocal)
_DEGREES = _Step(lambda node: call("*", call("/", 180.0, call("pi")), node), lambda y: y * _DEGREE)
_PLUS_ONE = _Step(lambda node: call("+", node, 1.0), lambda y: y - 1)
_EXP, _LOG = _function("exp", np.log), _function("log", np.exp)
_ANGLES = (_function("asin", np.sin), _function("acos", np.cos), _function("atan", np.tan))
_OTHERS = (
    _EXP,
    _LOG,
    _function("expm1", np.log1p),
    _function("log1p", np.expm1),
    _function("tanh", np.arctanh),
    _function("sinh", np.arcsinh),
    _function("cosh", np.arccosh),
    _Step(lambda node: call("neg", call("expm1", call("neg", node))), lambda y: -np.log1p(-y)),
)


@dataclass(frozen=True)
class Link:
    steps: tuple[_Step, ...] = ()
    """From the outside in."""

    @property
    def cost(self) -> float:
        """-2 ln of its prior probability."""
        return 8.0 + 2.0 * len(self.steps) if self.steps else 0.0

    def undo(self, values: np.ndarray) -> np.ndarray:
        for step in self.steps:
            values = step.undo(values)
        return values

    def write(self, node: Node) -> Node:
        for step in reversed(self.steps):
            node = step.write(node)
        return node


def links() -> Iterator[Link]:
    """None; an angle in radians or degrees; and any other function, or its reciprocal."""
    yield Link()
    for unit, angle in product([(), (_DEGREES,)], _ANGLES):
        yield Link((*unit, angle))
    inners = [(step,) for step in _OTHERS] + [(_PLUS_ONE, _EXP)]
    for outer, inner in product([(), (_RECIPROCAL,)], inners):
        yield Link((*outer, *inner))
