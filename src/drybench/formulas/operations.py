"""All that a formula can compute, with derivatives."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Operation(NamedTuple):
    arity: int
    function: Callable[..., Any]
    slopes: tuple[Callable[..., Any], ...] = ()
    """The derivative by each argument, from the result and the arguments. Empty for a step function."""


def _unary(function: Callable[..., Any], slope: Callable[..., Any]) -> Operation:
    return Operation(1, function, (slope,))


def _test(function: Callable[..., Any]) -> Operation:
    return Operation(2, lambda a, b: function(a, b) * 1.0)


def _slope_by_exponent(y: Any, base: Any, exponent: Any) -> Any:
    return y * np.log(np.abs(base) + (base == 0))


OPERATIONS = {
    "pi": Operation(0, lambda: np.float64(np.pi)),
    "E": Operation(0, lambda: np.float64(np.e)),
    "nan": Operation(0, lambda: np.float64(np.nan)),
    "inf": Operation(0, lambda: np.float64(np.inf)),
    "+": Operation(2, np.add, (lambda y, a, b: 1.0, lambda y, a, b: 1.0)),
    "-": Operation(2, np.subtract, (lambda y, a, b: 1.0, lambda y, a, b: -1.0)),
    "*": Operation(2, np.multiply, (lambda y, a, b: b, lambda y, a, b: a)),
    "/": Operation(2, np.divide, (lambda y, a, b: 1 / b, lambda y, a, b: -y / b)),
    "**": Operation(2, np.power, (lambda y, a, b: b * y / (a + (a == 0)), _slope_by_exponent)),
    "neg": _unary(np.negative, lambda y, x: -1.0),
    "abs": _unary(np.abs, lambda y, x: np.sign(x)),
    "sign": Operation(1, np.sign),
    "sqrt": _unary(np.sqrt, lambda y, x: 0.5 / y),
    "cbrt": _unary(np.cbrt, lambda y, x: y / (3 * x)),
    "exp": _unary(np.exp, lambda y, x: y),
    "expm1": _unary(np.expm1, lambda y, x: y + 1),
    "log": _unary(np.log, lambda y, x: 1 / x),
    "log1p": _unary(np.log1p, lambda y, x: 1 / (1 + x)),
    "log2": _unary(np.log2, lambda y, x: 1 / (x * np.log(2))),
    "log10": _unary(np.log10, lambda y, x: 1 / (x * np.log(10))),
    "sin": _unary(np.sin, lambda y, x: np.cos(x)),
    "cos": _unary(np.cos, lambda y, x: -np.sin(x)),
    "tan": _unary(np.tan, lambda y, x: 1 + y * y),
    "asin": _unary(np.arcsin, lambda y, x: 1 / np.sqrt(1 - x * x)),
    "acos": _unary(np.arccos, lambda y, x: -1 / np.sqrt(1 - x * x)),
    "atan": _unary(np.arctan, lambda y, x: 1 / (1 + x * x)),
    "sinh": _unary(np.sinh, lambda y, x: np.cosh(x)),
    "cosh": _unary(np.cosh, lambda y, x: np.sinh(x)),
    "tanh": _unary(np.tanh, lambda y, x: 1 - y * y),
    "asinh": _unary(np.arcsinh, lambda y, x: 1 / np.hypot(1, x)),
    "acosh": _unary(np.arccosh, lambda y, x: 1 / np.sqrt(x * x - 1)),
    "atanh": _unary(np.arctanh, lambda y, x: 1 / (1 - x * x)),
    "atan2": Operation(2, np.arctan2, (lambda y, a, b: b / (a * a + b * b), lambda y, a, b: -a / (a * a + b * b))),
    "min": Operation(2, np.minimum, (lambda y, a, b: a <= b, lambda y, a, b: a > b)),
    "max": Operation(2, np.maximum, (lambda y, a, b: a >= b, lambda y, a, b: a < b)),
    "<": _test(np.less),
    "<=": _test(np.less_equal),
    "==": _test(np.equal),
    "where": Operation(
        3,
        lambda test, a, b: np.where(test != 0, a, b),
        (lambda y, test, a, b: 0.0, lambda y, test, a, b: test != 0, lambda y, test, a, b: test == 0),
    ),
}
