"""SciGym's output folders: `<task>/<model>/<time>/`, from the paper's code or from the later release."""

import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from drybench.episodes.recorded.rows import Found, Recorded
from drybench.errors import UserError

_FILES = {"config.yml", "evaluation.json", "final_model.xml", "chat_history.yaml"}


def read_folders(root: Path, task_ids: Collection[str]) -> Found:
    """`task_ids` are in lower case."""
    found = Found()
    folders = sorted(Path(folder) for folder, _, files in os.walk(root.absolute()) if _FILES & set(files))
    if not folders:
        raise UserError(f"{root} holds no episode folders (<task>/<model>/<time>/evaluation.json)")
    for folder in folders:
        where = str(folder.relative_to(root.absolute()))
        tasks = [position for position, part in enumerate(folder.parts) if part.lower() in task_ids]
        if not tasks:
            found.leave_out(where, "its path names no task of the benchmark")
        elif not (folder / "evaluation.json").exists():
            found.leave_out(where, "it has no evaluation.json, so the episode never ended")
        else:
            try:
                found.episodes.append(_episode(folder, where, tasks[-1]))
            except (OSError, ValueError, RecursionError) as error:
                found.leave_out(where, f"damaged: {getattr(error, 'strerror', None) or error}")
    return found


def _episode(folder: Path, where: str, task_position: int) -> Recorded:
    evaluation = json.loads((folder / "evaluation.json").read_bytes())
    if not isinstance(evaluation, dict):
        raise ValueError("evaluation.json is not a JSON object")
    submission, history = folder / "final_model.xml", folder / "chat_history.yaml"
    if _single(evaluation.get("success")) and not submission.exists():
        raise ValueError("the episode succeeded, but final_model.xml is missing")
    return Recorded(
        where,
        task=folder.parts[task_position],
        submission=submission.read_text(encoding="utf-8-sig") if submission.exists() else "",
        model="/".join(folder.parts[task_position + 1 : -1]),  # a gateway's model names hold a slash
        transcript=history.read_text(encoding="utf-8-sig", errors="replace") if history.exists() else None,
        input_tokens=_count(evaluation.get("input_tokens")),
        output_tokens=_count(evaluation.get("output_tokens")),
    )


def _single(value: Any) -> Any:
    """The paper's code wraps values in lists of one."""
    return value[0] if isinstance(value, list) and value else value


def _count(value: Any) -> int:
    return count if isinstance(count := _single(value), int) and 0 <= count < 2**53 else 0
