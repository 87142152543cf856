"""A results folder as the report, the export and notebooks read it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from drybench.episodes.journal import Event, read_events
from drybench.errors import UserError
from drybench.files import read_json
from drybench.labs.bench import Bench
from drybench.labs.contract import Lab, Protocol, Scoring, Task
from drybench.labs.registry import lab_type
from drybench.labs.task_files import read_tasks
from drybench.sandbox.confined import Sandboxes
from drybench.sandbox.workers import Workers

EPISODE = ["benchmark", "agent", "task", "repeat"]
"""The columns that name an episode."""


@dataclass(frozen=True)
class Benchmark:
    name: str
    lab_name: str
    protocol: Protocol
    scoring: Scoring
    tasks: dict[str, Task]
    sandboxes: Sandboxes

    @property
    def lab(self) -> type[Lab]:
        return lab_type(self.lab_name)

    def bench(self, task: str, workers: Workers | None = None) -> Bench:
        return Bench(self.lab_name, self.tasks[task], self.protocol, self.scoring, self.sandboxes, workers)


class Results:
    """Tables are read on first use. docs/formats.md describes their columns."""

    def __init__(self, folder: Path | str = "results") -> None:
        self.folder = Path(folder)

    @cached_property
    def run(self) -> dict[str, Any]:
        """`config` (resolved, without private paths and hosts), `versions`, `benchmarks`, `agents` and `imports`."""
        return read_json(self._existing("tables/run.json"))

    @cached_property
    def benchmarks(self) -> dict[str, Benchmark]:
        sandboxes = Sandboxes(self.run["config"]["confinement"], (self.folder.resolve(),))
        return {
            name: load_benchmark(self.folder, name, entry, sandboxes) for name, entry in self.run["benchmarks"].items()
        }

    @cached_property
    def episodes(self) -> pd.DataFrame:
        return self.table("episodes")

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self.table("scores")

    @cached_property
    def floors(self) -> pd.DataFrame:
        return self.table("floors")

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.table("summary")

    def table(self, name: str, columns: list[str] | None = None) -> pd.DataFrame:
        return pd.read_parquet(self._existing(f"tables/{name}.parquet"), columns=columns)

    def events(self, journal: str) -> list[Event]:
        """The events of the journal that a row of `episodes` names."""
        return read_events(self.folder / "journals" / journal)

    def _existing(self, name: str) -> Path:
        if not (self.folder / name).exists():
            raise UserError(f"{self.folder / name} does not exist; run the workflow first")
        return self.folder / name


def load_benchmark(folder: Path, name: str, entry: dict[str, Any], sandboxes: Sandboxes) -> Benchmark:
    """A benchmark from its entry in a plan (`lab`, `protocol`, `scoring`) and its task file."""
    lab = lab_type(entry["lab"])
    tasks = {task.id: task for task in read_tasks(folder / "tasks" / f"{name}.parquet")}
    protocol, scoring = lab.protocol_type(**entry["protocol"]), lab.scoring_type(**entry["scoring"])
    return Benchmark(name, entry["lab"], protocol, scoring, tasks, sandboxes)
