"""The Python interface, for notebooks and method authors."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from drybench.errors import UserError, unknown_name
from drybench.labs.bench import Bench
from drybench.labs.contract import Protocol, Scores, Scoring, Source, Task, Workshop
from drybench.labs.open_lab import OpenLab
from drybench.labs.registry import lab_type
from drybench.labs.task_files import make_tasks
from drybench.sandbox.confined import Sandboxes
from drybench.sandbox.workers import Workers


def split_settings(lab: str, given: dict[str, Any], where: str) -> tuple[Source, Protocol, Scoring]:
    """A benchmark's keys, sorted by what they determine."""
    kind = lab_type(lab)
    parts = (kind.source_type, kind.protocol_type, kind.scoring_type)
    known = [name for part in parts for name in part.model_fields]
    for key in given:
        if key not in known:
            raise UserError(f"{where}: {unknown_name('key', key, known)}")
    return tuple(part.parse({k: v for k, v in given.items() if k in part.model_fields}, where) for part in parts)  # type: ignore[return-value]


@dataclass(frozen=True)
class LoadedBenchmark:
    lab: str
    protocol: Protocol
    scoring: Scoring
    tasks: Sequence[Task]

    def bench(self, task: Task) -> Bench:
        return Bench(self.lab, task, self.protocol, self.scoring, Sandboxes(), _workers())

    def open(self, task: Task, seed: int = 0) -> OpenLab:
        return OpenLab(self.bench(task), seed)

    def score(self, task: Task, submission: str) -> Scores:
        return self.bench(task).score(submission)


def load_benchmark(lab: str, **settings: Any) -> LoadedBenchmark:
    """A benchmark from the keys of a config's entry."""
    source, protocol, scoring = split_settings(lab, settings, lab)
    tasks = make_tasks(lab, source, Workshop(Path("results/downloads"), _workers())).tasks
    return LoadedBenchmark(lab, protocol, scoring, tasks)


@cache
def _workers() -> Workers:
    return Workers(os.cpu_count() or 1)
