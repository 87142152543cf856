"""Trees as text."""

from collections.abc import Container

from drybench.formulas.tree import Call, Node

_ATOM = 5
_BINDING = {"<": 0, "<=": 0, "==": 0, "+": 1, "-": 1, "*": 2, "/": 2, "neg": 3, "**": 4}
_INVERSES = {"+": "-", "*": "/"}
_MASK = "#"


def to_text(node: Node, digits: int | None = None) -> str:
    """Python syntax that parses to the same formula. Numbers keep all their digits unless `digits` is given."""
    if isinstance(node, str):
        return node
    if isinstance(node, float):
        return repr(node).removesuffix(".0") if digits is None else f"{node:.{digits}g}"
    operation, arguments = node.operation, node.arguments
    if operation not in _BINDING:
        return f"{operation}({', '.join([to_text(part, digits) for part in arguments])})" if arguments else operation
    binding = _BINDING[operation]
    if operation == "neg":
        return "-" + _bracketed(arguments[0], binding + 1, digits)
    left = _bracketed(arguments[0], binding + (operation == "**" or binding == 0), digits)
    right = _bracketed(arguments[1], max(binding + 1, 4 * (_binding(arguments[1]) == 3)), digits)
    return f"{left} {operation} {right}" if binding < 2 else f"{left}{operation}{right}"


def _binding(node: Node) -> int:
    if isinstance(node, Call):
        return _BINDING.get(node.operation, _ATOM)
    return _BINDING["neg"] if str(node).startswith("-") else _ATOM


def _bracketed(node: Node, least_binding: int, digits: int | None) -> str:
    text = to_text(node, digits)
    return text if _binding(node) >= least_binding else f"({text})"


def to_skeleton(node: Node, variables: Container[str], keep_exponents: bool) -> str:
    """Text in which each part without a variable is `#`, and sums and products are in a fixed order."""
    if not isinstance(node, Call):
        return str(node) if node in variables else _MASK
    for joiner, inverse in _INVERSES.items():
        if node.operation in (joiner, inverse):
            parts = [(sign, to_skeleton(part, variables, keep_exponents)) for sign, part in _chain(node, joiner, True)]
            texts = sorted((joiner if sign else inverse) + text for sign, text in parts if text != _MASK)
            if not texts:
                return _MASK
            return f"({(_MASK * (len(texts) < len(parts)) + ''.join(texts)).removeprefix(joiner)})"
    texts = [to_skeleton(part, variables, keep_exponents) for part in node.arguments]
    if all(text == _MASK for text in texts):
        return _MASK
    if node.operation == "**":
        exponent = node.arguments[1]
        return f"({texts[0]}**{to_text(exponent, 4) if keep_exponents and isinstance(exponent, float) else texts[1]})"
    return f"{node.operation}({','.join(texts)})"


def _chain(node: Node, joiner: str, upright: bool) -> list[tuple[bool, Node]]:
    """The terms of a sum or the factors of a product, each with whether it is added or multiplied."""
    if not (isinstance(node, Call) and node.operation in (joiner, _INVERSES[joiner])):
        return [(upright, node)]
    left, right = node.arguments
    return _chain(left, joiner, upright) + _chain(right, joiner, upright == (node.operation == joiner))
