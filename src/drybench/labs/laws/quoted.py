"""Rows quoted from the papers, kept in a CSV file beside each lab."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

from drybench.labs.contract import Published, Task

_CAVEATS = {
    "arXiv": "The figure is over all tasks of its tiers.",
    "Table 4": "The table states no budget or task list.",
}
_LABELS = ("setting", "source", "agent", "tier")


def quoted_rows(path: Path, setting: str, tasks: Sequence[Task], caveats: Mapping[str, str]) -> list[Published]:
    """The rows of a setting for the tiers of these tasks, or none unless all tasks are as published.

    `caveats` has a text for each part of a source or an agent's name to which it applies; "" is part of all.
    """
    if not tasks or any(task.info.get("origin") != "published" for task in tasks):
        return []
    caveats = {**caveats, **_CAVEATS}
    tiers = {task.info["tier"] for task in tasks}
    tiers |= {""} if len(tiers) == 3 else set()  # A row without a tier is the mean of all three.
    with path.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["setting"] == setting and row["tier"] in tiers]
    return [
        Published(
            row["agent"],
            row["source"],
            {metric: float(value) for metric, value in row.items() if metric not in _LABELS and value},
            " ".join(text for part, text in caveats.items() if part in f"{row['source']} {row['agent']}"),
            row["tier"] or None,
        )
        for row in rows
    ]
