"""The 57 tasks of ActiveSciBench-Chem (Kabra et al., arXiv 2605.24043)."""

import tomllib
from pathlib import Path
from typing import Any

from drybench.labs.chem.mechanisms import task_content
from drybench.labs.contract import Task

_BACKGROUND = {
    "formula": "exp(-drift_Ea/8.314*(1/T - 1/310))*(1 - drift_pH*(pH - 7)**2)",
    "constants": {"drift_Ea": 1000.0, "drift_pH": 0.0025},
}


def published_entries() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("tasks.toml").read_text(encoding="utf-8"))


def published_tasks(repaired: bool) -> list[Task]:
    tasks = []
    for name, entry in published_entries().items():
        mended = repaired and "inert" in entry
        mechanisms = entry["mechanisms"] + ([entry["inert"]] if mended else [])
        content = task_content(mechanisms, entry["constants"], entry.get("consumes_B", False))
        info = {"origin": "repaired" if mended else "published", "tier": entry["tier"], "mechanisms": mechanisms}
        tasks.append(Task(name, content | {"background": _BACKGROUND}, info))
    return tasks
