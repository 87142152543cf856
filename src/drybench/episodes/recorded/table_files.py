"""Parquet, CSV and JSON Lines files as rows."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from drybench.episodes.recorded.rows import Found
from drybench.errors import UserError

MAX_FILE_BYTES = 4 * 2**30
Rows = dict[str, dict[str, Any]]
"""By where each stands in the file."""
_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 30


def column_name(name: object) -> str:
    """`Final Model` and `final_model` are one name."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().lower())


def read_rows(path: Path, likely_columns: Collection[str], found: Found) -> Rows:
    """Damaged rows are left out through `found`. `likely_columns` tell a CSV file's header from a title above it."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**30} GiB; split it")
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            table = pq.ParquetFile(path).read()
            names = _distinct(path, table.column_names)
            return {f"row {n}": row for n, row in enumerate(table.rename_columns(names).to_pylist(), 1)}
        if suffix in (".jsonl", ".ndjson", ".json"):
            return dict(_json_rows(path, found))
        if suffix in (".csv", ".tsv", ".txt"):
            return dict(_csv_rows(path, likely_columns, found))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8' or as UTF-8") from None
    except pa.ArrowException as error:
        raise UserError(f"{path} is not a readable Parquet file: {error}") from None
    raise UserError(f"{path}: give a .parquet, .csv, .tsv or .jsonl file, or a folder of SciGym's output")


def _distinct(path: Path, header: list[str]) -> list[str]:
    names = [column_name(name) for name in header]
    if repeated := next((name for name in names if name and names.count(name) > 1), None):
        raise UserError(f"{path}: two columns are named '{repeated}'")
    return names


def _json_rows(path: Path, found: Found) -> Iterator[tuple[str, dict[str, Any]]]:
    with path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
            except (ValueError, RecursionError):
                row = None
            if isinstance(row, dict):
                yield f"line {number}", dict(zip(_distinct(path, list(row)), row.values(), strict=True))
            else:
                found.leave_out(f"line {number}", "not a JSON object on one line")


def _csv_rows(path: Path, likely_columns: Collection[str], found: Found) -> Iterator[tuple[str, dict[str, Any]]]:
    csv.field_size_limit(2**31 - 1)
    lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
    if not lines:
        return
    start, separator = _find_header(lines, likely_columns)
    names = _distinct(path, _cells(lines[start], separator))
    width = max((position + 1 for position, name in enumerate(names) if name), default=0)
    start += 1
    while start < len(lines):
        where = f"line {start + 1}"
        reader = _reader((lines[number] for number in range(start, len(lines))), separator, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            # An unclosed quote would swallow the rows below it, so go on from the next line.
            found.leave_out(where, "its quotes do not match")
            start += 1
            continue
        start += reader.line_num
        if not any(cell.strip() for cell in cells) or [column_name(cell) for cell in cells] == names:
            continue
        if len(cells) < width or any(cell.strip() for cell in cells[len(names) :]):
            found.leave_out(where, f"it has {len(cells)} cells, and the header has {width}")
        else:
            yield where, {name: cell for name, cell in zip(names, cells, strict=False) if name}


def _find_header(lines: list[str], likely_columns: Collection[str]) -> tuple[int, str]:
    """The line and separator that give the most likely names; failing that, the first line of several cells."""

    def merit(choice: tuple[int, str]) -> tuple[int, bool, int, int]:
        names = [column_name(cell) for cell in _cells(lines[choice[0]], choice[1]) if cell.strip()]
        return len(set(names) & set(likely_columns)), len(names) > 1, -choice[0], len(names)

    return max(((number, s) for number in range(min(len(lines), _MAX_TITLE_LINES)) for s in _SEPARATORS), key=merit)


def _cells(line: str, separator: str) -> list[str]:
    return next(_reader([line.rstrip("\n")], separator, strict=False), [])


def _reader(lines: Any, separator: str, strict: bool) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
