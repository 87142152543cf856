"""A table for people, written as Markdown and LaTeX beside a CSV of its data."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from drybench.files import write_text
from drybench.labs.contract import Metric
from drybench.report.statistics import Estimate
from drybench.report.text import MISSING, latex, markdown, number, write_csv

_ROWS_ON_A_PAGE = 24


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    """Set smaller, such as an interval."""
    bold: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    data: pd.DataFrame
    """The same content, unrounded."""
    notes: Sequence[str] = ()
    labels: int = 1
    """How many leading columns hold names and not numbers."""


def headline_metrics(metrics: Sequence[Metric]) -> list[Metric]:
    return [metric for metric in metrics if metric.headline] or [metrics[0]]


def main_metrics(metrics: Sequence[Metric]) -> list[Metric]:
    """The headline where room is short: precision and recall give way to their F1."""
    first, *rest = headline_metrics(metrics)
    return [first, *(metric for metric in rest if not metric.name.endswith(("_precision", "_recall")))]


def heading(metric: Metric) -> str:
    return f"{metric.label} {'↑' if metric.higher_is_better else '↓'}"


def estimate_cell(value: Estimate, bold: bool = False, signed: bool = False) -> Cell:
    low, high = number(value.ci_low, 3), number(value.ci_high, 3)
    return Cell(number(value.mean, signed=signed), "" if low == MISSING else f"[{low}, {high}]", bold)


def write_tables(folder: Path, name: str, tables: Sequence[Table], data: pd.DataFrame | None = None) -> list[Path]:
    """One file per format, with a section per table. The CSV holds `data`, by default that of all the tables."""
    write_text(folder / f"{name}.md", "\n".join(map(to_markdown, tables)))
    write_text(folder / f"{name}.tex", "\n".join([_PACKAGES, *map(to_latex, tables)]))
    write_csv(joined_data(tables) if data is None else data, folder / f"{name}.csv")
    return _files(folder, name)


def remove_tables(folder: Path, name: str) -> None:
    for path in _files(folder, name):
        path.unlink(missing_ok=True)


def _files(folder: Path, name: str) -> list[Path]:
    return [folder / f"{name}.{suffix}" for suffix in ("md", "tex", "csv")]


def joined_data(tables: Sequence[Table]) -> pd.DataFrame:
    return pd.concat([table.data for table in tables] or [pd.DataFrame()], ignore_index=True)


def to_markdown(table: Table) -> str:
    rule = ["---" if column < table.labels else "---:" for column in range(len(table.header))]
    rows = [list(map(markdown, table.header)), rule, *([*map(_markdown_cell, row)] for row in table.rows)]
    lines = [f"## {markdown(table.title)}", "", *(f"| {' | '.join(row)} |" for row in rows), ""]
    return "\n".join([*lines, *(f"- {markdown(note)}" for note in table.notes)]).rstrip() + "\n"


def _markdown_cell(cell: Cell) -> str:
    text = markdown(cell.text)
    return f"{f'**{text}**' if cell.bold else text} {markdown(cell.detail)}".strip()


_PACKAGES = r"% Needs \usepackage{booktabs,graphicx,longtable}"
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def to_latex(table: Table) -> str:
    """A float that shrinks to the line's width or, with many rows, a table that runs over pages."""
    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    caption = rf"\caption{{{latex(table.title)}}}"
    titles = [_stacked(_wrapped(title, 11), "b", side) for title, side in zip(table.header, columns, strict=True)]
    head = [r"\toprule", " & ".join(titles) + r" \\", r"\midrule"]
    body = [*(" & ".join(map(_latex_cell, row, columns)) + r" \\" for row in table.rows), r"\bottomrule"]
    notes = [r"\par\smallskip{\footnotesize\raggedright", *(rf"{latex(note)}\par" for note in table.notes), "}"]
    if len(table.rows) > _ROWS_ON_A_PAGE:
        size = r"\tiny" if len(columns) > 7 else r"\scriptsize"
        opening = [rf"{{{size}\setlength{{\tabcolsep}}{{2pt}}", rf"\begin{{longtable}}{{{columns}}}", caption + r" \\"]
        lines = [*opening, *head, r"\endfirsthead", *head, r"\endhead", *body, r"\end{longtable}}", *notes]
    else:
        opening = [r"\begin{table}[htbp]", r"\centering\small\setlength{\tabcolsep}{4pt}", caption, _SHRINK_TO_FIT]
        tabular = [rf"\begin{{tabular}}{{{columns}}}", *head, *body, r"\end{tabular}}"]
        lines = [*opening, *tabular, *notes, r"\end{table}"]
    return "\n".join(lines) + "\n"


def _latex_cell(cell: Cell, side: str) -> str:
    lines = [rf"\textbf{{{line}}}" if cell.bold else line for line in _wrapped(cell.text, 45)]
    return _stacked([*lines, rf"{{\tiny {latex(cell.detail)}}}"] if cell.detail else lines, "t", side)


def _wrapped(text: str, width: int) -> list[str]:
    return [latex(line) for line in textwrap.wrap(text, width, break_long_words=False)]


def _stacked(lines: Sequence[str], anchor: str, side: str) -> str:
    joined = r"\\".join(lines)
    return joined if len(lines) < 2 else rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{joined}\end{{tabular}}"
