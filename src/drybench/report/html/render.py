"""Templates, which escape every value."""

import json
import math
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from drybench.labs.contract import Metric
from drybench.report.tables import heading
from drybench.report.text import MISSING, number

FOLDER = Path(__file__).parent
ASSETS = FOLDER / "assets"
MAX_TEXT_CHARS = 100_000


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(FOLDER / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"number": number, "heading": _heading, "usd": _usd, "cut": _cut, "as_text": _as_text}
    environment.filters |= {"thousands": lambda count: f"{count:,.0f}", "words": lambda name: name.replace("_", " ")}
    environment.tests["finite"] = lambda value: value is not None and math.isfinite(value)
    environment.globals["asset"] = lambda name: Markup((ASSETS / name).read_text(encoding="utf-8"))
    return environment


def _heading(metric: Metric) -> str:
    """The arrow stays on the line of the last word."""
    return "\N{NO-BREAK SPACE}".join(heading(metric).rsplit(" ", 1))


def _usd(value: float | None) -> str:
    if value is None or math.isnan(value):
        return MISSING
    return f"${value:,.{0 if value == 0 else 4 if value < 0.1 else 2}f}"


def _cut(text: str) -> str:
    if len(text) <= MAX_TEXT_CHARS:
        return text
    half = MAX_TEXT_CHARS // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters are not shown; the journal has them]\n{text[-half:]}"


def _as_text(value: Any, indent: int | None = None) -> str:
    if isinstance(value, float):
        return format(value, ".6g")
    if value is None:
        return MISSING
    return _cut(value if isinstance(value, str) else json.dumps(value, indent=indent, ensure_ascii=False))
