"""Text from a model or a user stays text in Markdown, LaTeX, spreadsheets and terminals."""

import math
import re
import unicodedata
from pathlib import Path

import pandas as pd

from drybench.files import write_text

MISSING = "–"

_UNPRINTABLE = re.compile("[\\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")
# An underscore inside a word and a bracket that opens no link mean nothing to Markdown, so they stay legible.
_MARKDOWN = re.compile(r"[\\`*|~$#]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]|\[(?=[\[^])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")
_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "–": "--",
    "—": "---",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "→": r"$\rightarrow$",
    "×": r"$\times$",
    "±": r"$\pm$",
    "−": "$-$",
    "∞": r"$\infty$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "²": "$^2$",
    "’": "'",
}


def one_line(text: str) -> str:
    """Without line breaks, terminal escapes and changes of writing direction."""
    return _UNPRINTABLE.sub(" ", text).strip()


def markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text)).translate(_ENTITIES)


def latex(text: str) -> str:
    """Characters that pdfLaTeX cannot set appear as their code points."""
    return "".join(_LATEX.get(character) or _settable(character) for character in one_line(text))


def _settable(character: str) -> str:
    base = unicodedata.normalize("NFD", character)[0]
    return character if (base.isascii() and character < "\u0100") or character == "ß" else f"(U+{ord(character):04X})"


def number(value: float | None, decimals: int = 4, signed: bool = False) -> str:
    if value is None or math.isnan(value):
        return MISSING
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    return format(value, f"{'+' if signed else ''}z.{f'{decimals}f' if abs(value) < 1e6 else '2e'}")


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it. Numbers stay numbers."""
    safe = frame.rename(columns=_inert)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(_inert)
    write_text(path, safe.to_csv(index=False, lineterminator="\n"))


def _inert(value: object) -> object:
    """Spreadsheets in many countries also start a cell after a semicolon or a tab."""
    if not isinstance(value, str):
        return value
    return _FORMULA.sub(r"\1'", value.replace("\r\n", "\n").replace("\r", "\n"))
