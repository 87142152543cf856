"""Reading the files that users bring."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from drybench.errors import UserError, unknown_name
from drybench.sbml.read import MAX_CHARS, SbmlError


def visible(folder: Path, pattern: str) -> list[Path]:
    """Matching files, without those that editors and file managers hide."""
    return sorted(
        file
        for file in folder.glob(pattern)
        if file.is_file() and not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(folder).parts)
    )


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return as_text(file.read(MAX_CHARS + 1))
    except OSError as error:
        raise SbmlError(f"the file cannot be read: {error.strerror}") from None


def as_text(data: bytes) -> str:
    if len(data) > MAX_CHARS:
        raise SbmlError(f"the file has more than {MAX_CHARS:,} bytes")
    if b"\0" in data[:100]:
        raise SbmlError("the file is not UTF-8 text, as SBML and SED-ML must be")
    # A stray byte in a note or a name should not cost the model.
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def column_names(path: Path) -> list[str]:
    try:
        return pq.read_schema(path).names
    except (OSError, pa.ArrowException) as error:
        raise UserError(f"{path} is not a readable Parquet file: {error}") from None


def read_columns(path: Path, columns: Sequence[str]) -> list[dict[str, Any]]:
    """Rows of text. The first column names them, so none of its values may be missing."""
    present = column_names(path)
    for name in columns:
        if name not in present:
            raise UserError(f"{path}: {unknown_name('column', name, present)}")
    try:
        table = pq.ParquetFile(path).read(columns).select(columns)
        rows = table.cast(pa.schema(dict.fromkeys(columns, pa.large_string()))).to_pylist()
    except (OSError, pa.ArrowException) as error:
        raise UserError(f"{path}: the columns {', '.join(columns)} cannot be read as text: {error}") from None
    for number, row in enumerate(rows, 1):
        if not row[columns[0]]:
            raise UserError(f"{path}: row {number} has no {columns[0]}")
    return rows
