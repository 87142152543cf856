"""Text to `Formula`, through an allow-list over Python's syntax tree. Nothing is ever run."""

import ast
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from itertools import pairwise

from drybench.errors import unknown_name
from drybench.formulas.formula import Formula
from drybench.formulas.notation import to_python
from drybench.formulas.operations import OPERATIONS
from drybench.formulas.tree import MAX_DEPTH, MAX_NODES, Call, FormulaError, Node, call, rewrite, simplify, walk

MAX_CHARS = 20_000

_MAX_WORK = 5 * MAX_NODES
_MODULES = {"np", "numpy", "math", "sp", "sympy", "scipy", "jnp", "torch", "mpmath"}
_NUMBERS = {"pi": "pi", "e": "E", "E": "E", "nan": "nan", "inf": "inf"}
_OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.BitAnd: "min",
    ast.And: "min",
    ast.BitOr: "max",
    ast.Or: "max",
}
_COMPARISONS: dict[type, Callable[[Node, Node], Node]] = {
    ast.Lt: lambda a, b: call("<", a, b),
    ast.LtE: lambda a, b: call("<=", a, b),
    ast.Gt: lambda a, b: call("<", b, a),
    ast.GtE: lambda a, b: call("<=", b, a),
    ast.Eq: lambda a, b: call("==", a, b),
    ast.NotEq: lambda a, b: call("==", call("==", a, b), 0.0),
}
_SPELLINGS = {"ln": "log", "fabs": "abs", "absolute": "abs", "minimum": "min", "maximum": "max", "power": "pow"}
_SHORTHANDS: dict[tuple[str, int], Callable[..., Node]] = {
    ("pow", 2): lambda base, exponent: call("**", base, exponent),
    ("divide", 2): lambda a, b: call("/", a, b),
    ("multiply", 2): lambda a, b: call("*", a, b),
    ("rational", 2): lambda a, b: call("/", a, b),
    ("square", 1): lambda x: call("**", x, 2.0),
    ("cube", 1): lambda x: call("**", x, 3.0),
    ("hypot", 2): lambda a, b: call("sqrt", call("+", call("**", a, 2.0), call("**", b, 2.0))),
    ("log", 2): lambda x, base: call("/", call("log", x), call("log", base)),
    ("cot", 1): lambda x: call("/", 1.0, call("tan", x)),
    ("sec", 1): lambda x: call("/", 1.0, call("cos", x)),
    ("csc", 1): lambda x: call("/", 1.0, call("sin", x)),
    ("coth", 1): lambda x: call("/", 1.0, call("tanh", x)),
    ("clip", 3): lambda x, low, high: call("min", call("max", x, low), high),
    ("isnan", 1): lambda x: call("==", call("==", x, x), 0.0),
    ("isfinite", 1): lambda x: call("<", call("abs", x), call("inf")),
    **{(name, 1): lambda x: call("/", call("*", x, call("pi")), 180.0) for name in ("radians", "deg2rad")},
    **{(name, 1): lambda x: call("/", call("*", x, 180.0), call("pi")) for name in ("degrees", "rad2deg")},
    **{(name, 1): lambda x: x for name in ("float", "float64", "array", "asarray")},
}
_FUNCTIONS = sorted(
    {name for name, operation in OPERATIONS.items() if name.isidentifier() and operation.arity}
    | {name for name, _ in _SHORTHANDS}
)

Scope = dict[str, Node]


def parse(text: str, variables: Iterable[str], aliases: Mapping[str, str] | None = None) -> Formula:
    """Read an expression, an equation with values for its constants, or a Python function.

    A name that is not a variable, an alias of one, or given a value in the text is a free constant.
    Raises `FormulaError`.
    """
    variables = tuple(variables)
    if len(text) > MAX_CHARS:
        raise FormulaError(f"the formula is too long: it may have at most {MAX_CHARS:,} characters")
    try:
        statements = ast.parse(to_python(text)).body
        tree = _Reader(variables, aliases or {}).program(statements)
    except (RecursionError, MemoryError):
        raise FormulaError(f"the formula is nested too deeply: at most {MAX_DEPTH} levels are allowed") from None
    except FormulaError:
        raise
    except (SyntaxError, ValueError) as error:
        line = (getattr(error, "text", None) or text).strip()[:200]
        raise FormulaError(
            f"cannot read the formula ({getattr(error, 'msg', error)}) at {line!r}; "
            "write one expression in Python's syntax, without LaTeX, units or prose"
        ) from None
    rewrite(tree, _refuse_undefined_number)
    formula = Formula(tree, variables)
    simplify(tree)  # Raises now, and not on first use, if the stable form passes a limit.
    return formula


def _refuse_undefined_number(node: Node) -> Node:
    if not (isinstance(node, Call) and node.arguments and all(isinstance(part, float) for part in node.arguments)):
        return node
    value = simplify(node)
    if isinstance(value, float) and not math.isfinite(value):
        raise FormulaError(f"{Formula(node, ())} is too large or undefined")
    return value


class _Reader:
    def __init__(self, variables: Sequence[str], aliases: Mapping[str, str]) -> None:
        self._variables = variables
        self._inputs: Scope = {**aliases, **{name: name for name in variables}}
        self._work = 0

    def _spend(self, work: int) -> None:
        """Branches are read once for each way through them, so the text's length alone bounds nothing."""
        self._work += work
        if self._work > _MAX_WORK:
            raise FormulaError("the formula has too many statements and branches")

    def program(self, statements: Sequence[ast.stmt]) -> Node:
        """The one function, or else the bare expression, or else the last assignment that no other one uses."""
        self._spend(len(statements) * _MAX_WORK // 200)
        targets = [target for part in statements if isinstance(part, ast.Assign) for target in part.targets]
        # A name that gets its value further down is no built-in number or function.
        scope: Scope = {target.id: target.id for target in targets if isinstance(target, ast.Name)} | self._inputs
        functions = [part for part in statements if isinstance(part, ast.FunctionDef)]
        if len(functions) > 1:
            raise FormulaError("write the formula as one function, without helper functions")
        results: list[tuple[str | None, Node]] = []
        for statement in statements:
            match statement:
                case ast.Expr(ast.Lambda(arguments, body)) | ast.Assign(_, ast.Lambda(arguments, body)):
                    return self._expression(body, self._with_arguments(arguments, scope))
                case ast.Expr(value) | ast.Return(ast.expr() as value) if not (functions or _is_inert(statement)):
                    results.append((None, self._expression(value, scope)))
                case ast.FunctionDef() | ast.Expr() | ast.If() if functions:
                    pass
                case _:
                    results += [(name, scope[name]) for name in self._assign(statement, scope)]
        if functions:
            return self._block(functions[0].body, self._with_arguments(functions[0].args, scope))
        return self._result(results, statements, scope)

    def _result(self, results: list[tuple[str | None, Node]], statements: Sequence[ast.stmt], scope: Scope) -> Node:
        if given := [name for name, tree in results if name in self._variables and _is_number(tree)]:
            raise FormulaError(f"{given[0]} is an input, so it cannot be given a value")
        bare = [tree for name, tree in results if name is None]
        names = [node for statement in statements for node in ast.walk(statement) if isinstance(node, ast.Name)]
        used = {node.id for node in names if isinstance(node.ctx, ast.Load) and node.id not in self._variables}
        unused = [tree for name, tree in results if name not in used]
        found = bare or [tree for tree in unused if not _is_number(tree)] or unused
        if len(found) != 1:
            raise FormulaError(f"expected one formula, but found {len(found) or 'none'}")
        # Values may follow the formula that uses them, and each other.
        later = {name: tree for name, tree in scope.items() if name not in self._inputs}
        tree = found[0]
        for _ in range(5):
            tree = rewrite(tree, lambda node: later.get(node, node) if isinstance(node, str) else node)
        return tree

    def _with_arguments(self, arguments: ast.arguments, outer: Scope) -> Scope:
        """Arguments with other names than the variables stand for them by position, if there are as many."""
        scope = dict(outer)
        names = [argument.arg for argument in arguments.posonlyargs + arguments.args]
        required = names[: len(names) - len(arguments.defaults)]
        defaults = [
            *zip(names[len(required) :], arguments.defaults, strict=True),
            *zip([argument.arg for argument in arguments.kwonlyargs], arguments.kw_defaults, strict=True),
        ]
        by_position = dict(zip(required, self._variables, strict=False))
        fits = len(required) == len(self._variables) and all(
            self._inputs.get(name, variable) == variable for name, variable in by_position.items()
        )
        scope |= by_position if fits else {name: self._inputs.get(name, name) for name in required}
        for name, default in defaults:
            if default is not None and name not in self._inputs:
                scope[name] = self._expression(default, outer)
        return scope

    def _block(self, statements: Sequence[ast.stmt], scope: Scope) -> Node:
        """What a function's statements return. Each `if` becomes a choice between the two ways to the end."""
        self._spend(len(statements))
        for position, statement in enumerate(statements):
            rest = statements[position + 1 :]
            match statement:
                case ast.Return(None | ast.Constant(None)) | ast.Raise():
                    return call("nan")
                case ast.Return(ast.expr() as value):
                    return self._expression(value, scope)
                case ast.If(test, body, orelse):
                    branches = [self._block([*branch, *rest], dict(scope)) for branch in (body, orelse)]
                    return call("where", self._expression(test, scope), *branches)
                case ast.Try(body, _, orelse):
                    return self._block([*body, *orelse, *rest], scope)
                case ast.With(_, body):
                    return self._block([*body, *rest], scope)
            self._assign(statement, scope)
        raise FormulaError("the function must end by returning the formula's value")

    def _assign(self, statement: ast.stmt, scope: Scope) -> list[str]:
        match statement:
            case ast.Assign([ast.Name(name)], ast.List(values) | ast.Tuple(values)) if len(values) > 1:
                assigned = {f"{name}_{place}": self._expression(value, scope) for place, value in enumerate(values)}
            case ast.Assign([ast.Name()], ast.Dict(keys, values)) if all(isinstance(k, ast.Constant) for k in keys):
                names = [str(key.value) for key in keys if isinstance(key, ast.Constant)]
                assigned = {name: self._expression(value, scope) for name, value in zip(names, values, strict=True)}
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                assigned = {name: self._expression(value, scope)}
            case ast.AugAssign(ast.Name(name) as target, operator, value):
                assigned = {name: self._expression(ast.BinOp(target, operator, value), scope)}
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                pairs = zip(targets, values, strict=True)
                assigned = {ast.unparse(target): self._expression(value, scope) for target, value in pairs}
            case _ if _is_inert(statement):
                assigned = {}
            case _:
                raise _unsupported(statement)
        scope |= assigned
        return list(assigned)

    def _expression(self, node: ast.expr, scope: Scope) -> Node:
        self._spend(1)
        match node:
            case ast.Constant(int(value) | float(value)):
                if abs(value) > 1.79e308:
                    raise FormulaError("a number in the formula is too large")
                return float(value)
            case ast.Name(name):
                return scope.get(name, call(_NUMBERS[name]) if name in _NUMBERS else name)
            case ast.Attribute(ast.Name(module), name) if module in _MODULES and name in _NUMBERS:
                return call(_NUMBERS[name])
            case ast.Subscript(ast.Name(name), ast.Constant(int(key) | str(key))) if name not in self._inputs:
                entry = key if isinstance(key, str) else f"{name}_{key}"
                if entry.isidentifier():
                    return scope.get(entry, entry)
            case ast.List([inner]) | ast.Set([inner]):
                return self._expression(inner, scope)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._expression(operand, scope)
            case ast.UnaryOp(ast.USub(), operand):
                negated = self._expression(operand, scope)
                return -negated if isinstance(negated, float) else call("neg", negated)
            case ast.UnaryOp(ast.Not(), operand):
                return call("==", self._expression(operand, scope), 0.0)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return call(_OPERATORS[type(operator)], self._expression(left, scope), self._expression(right, scope))
            case ast.BoolOp(operator, values):
                return _joined(_OPERATORS[type(operator)], [self._expression(value, scope) for value in values])
            case ast.Compare(first, tests, others) if all(type(test) in _COMPARISONS for test in tests):
                sides = pairwise(self._expression(side, scope) for side in (first, *others))
                return _joined("min", [_COMPARISONS[type(t)](*pair) for t, pair in zip(tests, sides, strict=True)])
            case ast.IfExp(test, body, orelse):
                return call("where", *[self._expression(part, scope) for part in (test, body, orelse)])
            case ast.Call(ast.Name("float"), [ast.Constant(str(word))]) if word.lower() in ("nan", "inf"):
                return call(word.lower())
            case ast.Call(ast.Name(name), [factor], []) if name in scope or name == "pi":
                return call("*", self._expression(ast.Name(name), scope), self._expression(factor, scope))
            case ast.Call(ast.Name(name) | ast.Attribute(ast.Name(), name), arguments, keywords) if all(
                keyword.arg == "dtype" for keyword in keywords
            ):
                return _function(name, [self._expression(argument, scope) for argument in arguments])
        raise _unsupported(node)


def _function(written: str, arguments: list[Node]) -> Node:
    name = _SPELLINGS.get(written.lower(), written.lower().replace("arc", "a", 1))
    if name not in _FUNCTIONS:
        raise FormulaError(f"{unknown_name('function', written[:50], _FUNCTIONS)} (a product needs a *)")
    if (name, len(arguments)) in _SHORTHANDS:
        return _SHORTHANDS[name, len(arguments)](*arguments)
    if name in ("min", "max") and len(arguments) > 2:
        return _joined(name, arguments)
    if name not in OPERATIONS or OPERATIONS[name].arity != len(arguments):
        raise FormulaError(f"{written} cannot take {len(arguments)} arguments")
    return call(name, *arguments)


def _joined(operation: str, parts: list[Node]) -> Node:
    return reduce(lambda left, right: call(operation, left, right), parts)


def _is_number(tree: Node) -> bool:
    return not any(isinstance(part, str) for part in walk(tree))


def _is_inert(statement: ast.stmt) -> bool:
    match statement:
        case ast.Import() | ast.ImportFrom() | ast.Pass() | ast.Expr(ast.Constant(str())):
            return True
    return False


def _unsupported(node: ast.AST) -> FormulaError:
    return FormulaError(
        f"{ast.unparse(node)[:80]!r} cannot be part of a formula; "
        "use numbers, names, + - * / **, and functions such as exp, log, sqrt and sin"
    )
