"""From the ways in which people and models write a formula to Python's syntax."""

import keyword
import re
import textwrap

from drybench.formulas.tree import FormulaError

_FENCED = re.compile(r"```(?: ?[a-z3]* *\n)?(.*?)```", re.DOTALL | re.IGNORECASE)
_QUOTED = re.compile(r"""(?:\{\s*["']\w+["']\s*:\s*|\w+ *= *)?(?:"([^"\n]+)"|'([^'\n]+)')\s*\}?""")
_SUPERSCRIPT = re.compile("[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_SYMBOLS = str.maketrans(
    dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺₀₁₂₃₄₅₆₇₈₉−–×·⋅∗÷≈\xa0\u2009\u202f", "0123456789-+0123456789--****/=   ", strict=True))
    | {"^": "**", "π": "(pi)", "√": " sqrt", "≤": "<=", "≥": ">=", "\u200b": ""}
)
_TOKEN = re.compile(
    r"""(?P<skipped>\#[^\n]*|\"\"\".*?\"\"\"|'''.*?'''|"[^"\n]*"|'[^'\n]*')
    |(?P<number>(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
    |(?P<name>[^\W\d]\w*)
    |(?P<space>[ \t]+)
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_HEAD = re.compile(r"\A(\w+)\([\w, ]*\) *=(?!=)")
_WHERE = re.compile(r"\b(?:where|with)\b:?\s+(?=(?:[-*] +)?\w+ *=)")
_NEXT_VALUE = re.compile(r"(?:,? and +|, *|\n *(?:[-*] +)?|\A[-*] +)(?=\w+ *=(?!=))")
_BROKEN_LINE = re.compile(r"(?<=[-+*/=]) *\n|\n(?= *[-+*/])")
_PROGRAM = re.compile(r"^[ \t]*(?:def|import|from|if)\b|\blambda\b[\w, =.]{0,200}:|#", re.MULTILINE)


def unfenced(text: str) -> str:
    """The content of the first Markdown code block, or else all of the text, without indentation or blank margins."""
    text = "\n".join(text.removeprefix("\ufeff").splitlines())
    fenced = _FENCED.search(text)
    return textwrap.dedent(fenced[1] if fenced else text).strip().strip("`").strip()


def to_python(text: str) -> str:
    """Python source for the text. It is only ever parsed, never run."""
    text = unfenced(text).replace("\\\n", " ")
    if quoted := _QUOTED.fullmatch(text):
        text = quoted[1] or quoted[2]
    text = _SUPERSCRIPT.sub(r"^(\g<0>)", text).translate(_SYMBOLS).strip("$ ")
    if not _PROGRAM.search(text):
        text = _as_statements(text)
    return _with_explicit_products(text)


def _as_statements(text: str) -> str:
    """`v(S) = a*S/(K + S), where a = 2, K = 3` becomes assignments, with the formula last."""
    formula, *values = _WHERE.split(_HEAD.sub(r"\1 =", text), maxsplit=1)
    parts = [_NEXT_VALUE.sub("\n", part).strip().rstrip(".,;") for part in [*values, formula]]
    return "\n".join(line.strip() for part in parts for line in _BROKEN_LINE.sub(" ", part).split("\n"))


def _with_explicit_products(text: str) -> str:
    """Put `*` in `2x`, `2 (x + 1)`, `(a + b)(c + d)` and `(a + b) c`. Two bare names in a row are prose."""
    pieces = []
    previous = ""
    divisors: list[bool] = []  # For each open bracket, whether it follows a slash.
    closed_divisor = False
    for token in _TOKEN.finditer(text):
        kind, piece = token.lastgroup, token[0]
        if kind == "name" and keyword.iskeyword(piece):
            kind = "other"
        if previous in ("number", ")") and (kind == "name" or piece == "("):
            if previous == ")" and closed_divisor and piece == "(":
                raise FormulaError("a/(b)(c) can be read in two ways: write a/((b)*(c)) or a/(b)*(c)")
            pieces.append("*")
        pieces.append(piece)
        if piece == "(":
            divisors.append(previous == "/")
        elif piece == ")":
            closed_divisor = bool(divisors) and divisors.pop()
        if kind != "space":
            previous = piece if kind == "other" else str(kind)
    return "".join(pieces)
