"""A table of submissions. A column is taken unasked only where no other could be meant."""

import json
import math
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

from drybench.episodes.recorded.rows import Found, Recorded
from drybench.episodes.recorded.settings import Columns
from drybench.episodes.recorded.table_files import Rows, column_name, read_rows
from drybench.errors import UserError, unknown_name

# The first name of each is ours, and wins over the others.
_NAMES = {
    "task": ("task", "task_id", "system", "system_id", "folder_name"),
    "submission": ("submission", "final_model", "final_sbml"),
    "model": ("agent", "model", "model_name", "llm"),
    "repeat": ("repeat", "run", "trial", "replicate", "repetition"),
    "benchmark": ("benchmark",),
    "status": ("status",),
    "transcript": ("transcript", "chat_history"),
}


def read_table(path: Path, given: Columns, task_ids: Collection[str]) -> Found:
    """`task_ids` are in lower case."""
    found = Found()
    mapping = {ours: column_name(theirs) for ours, theirs in given.model_dump(exclude_none=True).items()}
    rows = read_rows(path, {*mapping.values(), *(name for names in _NAMES.values() for name in names)}, found)
    if not rows:
        first = "".join(f"; {row['where']}: {row['reason']}" for row in found.not_imported[:1])
        raise UserError(f"{path} holds no readable rows{first}")
    present = list(dict.fromkeys(name for row in rows.values() for name in row))
    try:
        columns = _choose_columns(mapping, present, rows, task_ids)
        _refuse_hidden_conditions(columns, present, rows)
    except UserError as error:
        raise UserError(
            f"{path}: {error}\nIts columns are: {', '.join(present)}.\n"
            "Name them under 'columns', as in {task: system, submission: final_model, model: llm, repeat: run}."
        ) from None
    for where, row in rows.items():
        cells = {ours: _text(row.get(theirs)) for ours, theirs in columns.items() if ours != "transcript"}
        submission = row.get(columns["submission"])
        if not any(cells.values()):
            continue
        if blank := next((name for name in ("task", "model", "repeat") if cells.get(name) == ""), None):
            found.leave_out(where, f"its '{columns[blank]}' is empty")
        elif columns["submission"] not in row:
            found.leave_out(where, f"it has no '{columns['submission']}'")
        else:
            kept: dict[str, Any] = {"submission": submission} if isinstance(submission, str) else {}
            transcript = row.get(columns.get("transcript", ""))
            found.episodes.append(Recorded(where, **(cells | kept), transcript=transcript))  # type: ignore[arg-type]
    return found


def _choose_columns(
    mapping: dict[str, str], present: list[str], rows: Rows, task_ids: Collection[str]
) -> dict[str, str]:
    for ours, theirs in mapping.items():
        if theirs not in present:
            raise UserError(f"columns.{ours}: {unknown_name('column', theirs, present)}")
    columns = dict(mapping)
    for ours, names in _NAMES.items():
        if ours in columns:
            continue
        free = [name for name in present if name not in columns.values()]
        candidates = [names[0]] if names[0] in free else [name for name in free if name in names]
        if ours == "task" and candidates != ["task"]:
            candidates = [name for name in free if _holds_task_ids(rows, name, task_ids)] or candidates
        if len(candidates) > 1:
            raise UserError(f"the {ours} could be in any of {', '.join(candidates)}")
        if candidates:
            columns[ours] = candidates[0]
        elif ours in ("task", "submission"):
            raise UserError(f"cannot tell which column holds the {ours}")
    return columns


def _holds_task_ids(rows: Rows, name: str, task_ids: Collection[str]) -> bool:
    values = (row.get(name) for row in rows.values())
    return any(isinstance(value, str) and len(value) < 200 and value.strip().lower() in task_ids for value in values)


def _refuse_hidden_conditions(columns: dict[str, str], present: list[str], rows: Rows) -> None:
    """Rows that look like repeats are not, if a column that we do not read sorts them into a few kinds."""
    naming = [columns[ours] for ours in ("benchmark", "model", "task", "repeat") if ours in columns]
    groups = defaultdict(list)
    for row in rows.values():
        groups[tuple(_text(row.get(name)) for name in naming)].append(row)
    repeated = [group for group in groups.values() if len(group) > 1]
    for name in present if repeated else ():
        if name not in columns.values():
            values = [{_text(row.get(name)) for row in group} for group in repeated]
            few_kinds = len(set().union(*values)) <= max(map(len, repeated))
            if few_kinds and sum(len(within) > 1 for within in values) >= 0.9 * len(repeated):
                raise UserError(f"a task has several rows that differ in '{name}'; is that the model or the repeat?")


def _text(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return json.dumps(value, default=str) if isinstance(value, dict | list) else str(value).strip()
