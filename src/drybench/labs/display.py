"""Tables as a language model reads them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def display_table(
    table: pd.DataFrame, max_chars: int, number_format: str = ".6g", rows: Sequence[int] | None = None
) -> str:
    """Show `rows` (default: all), with `...` at each gap. Past `max_chars`, show fewer rows, evenly spread."""
    rows = range(len(table)) if rows is None else rows
    lines = {
        row: " ".join(_cell(value, number_format) for value in values)
        for row, values in zip(rows, table.iloc[list(rows)].to_numpy(dtype=object), strict=True)
    }
    header = " ".join(map(str, table.columns))
    text = _join(header, lines)
    count = len(rows)
    while len(text) > max_chars and count > 2:
        count = max(2, min(count - 1, count * max_chars // len(text)))
        kept = [rows[position] for position in np.linspace(0, len(rows) - 1, count).round().astype(int)]
        text = _join(header, {row: lines[row] for row in kept})
    return text if len(text) <= max_chars else text[:max_chars] + "\n[cut: the table is too wide to show]"


def _cell(value: object, number_format: str) -> str:
    if isinstance(value, float):
        return "0" if value == 0 else format(value, number_format)
    return str(value)


def _join(header: str, lines: dict[int, str]) -> str:
    parts = [header]
    previous = -1
    for row, line in lines.items():
        parts += [line] if row == previous + 1 else ["...", line]
        previous = row
    return "\n".join(parts)
