"""What each row of results was made with."""

import json

import pandas as pd

from drybench.hashing import digest
from drybench.report.leaderboard import Leaderboard
from drybench.report.tables import Cell, Table
from drybench.report.text import MISSING

_COLUMNS = {
    "method": "Method",
    "method_version": "Method version",
    "model": "Model, as its replies name it",
    "prompt_hash": "Prompt hash",
    "confinement": "Confinement",
    "versions": "Versions",
}


def provenance_table(board: Leaderboard) -> Table:
    tasks_hash = digest(sorted(board.episodes["task_hash"].dropna().unique()))
    records = [
        {"agent": agent} | {name: _distinct(episodes[name], name) for name in _COLUMNS}
        for agent, episodes in board.episodes.groupby("agent", sort=False)
    ]
    data = pd.DataFrame(records, columns=["agent", *_COLUMNS])
    rows = [[Cell(text or MISSING) for text in record.values()] for record in records]
    notes = [f"Hash of the tasks: {tasks_hash}.", f"Scored with {_versions(board.results.run['versions'])}."]
    data = board.labelled(data.assign(tasks_hash=tasks_hash))
    return Table(board.title, ["Agent", *_COLUMNS.values()], rows, data, notes, labels=len(_COLUMNS) + 1)


def _distinct(values: pd.Series, column: str) -> str:
    found = sorted(map(str, values.dropna().unique()))
    return "; ".join([_versions(json.loads(text) or {}) for text in found] if column == "versions" else found)


def _versions(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())
