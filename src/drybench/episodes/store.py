"""The `journals/` folder: the only files that cannot be rebuilt."""

import os
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from drybench.episodes.journal import FINISHED, Event, read_end


@dataclass(frozen=True)
class Stored:
    path: Path
    end: Event | None

    @property
    def finished(self) -> bool:
        return self.end is not None and self.end["status"] in FINISHED


class Store:
    """Journals lie at `<key[:2]>/<key>.<random>.jsonl`, so that copying one folder onto another overwrites none."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def new_path(self, key: str) -> Path:
        folder = self.root / key[:2]
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{key}.{uuid.uuid4().hex[:8]}.jsonl"

    def renamed(self, journal: Path) -> Path:
        """Move a journal to a new name, so that an older copy of it cannot overwrite what follows."""
        return journal.rename(self.new_path(key_of(journal)))

    def lock_path(self, key: str) -> Path:
        # Beside the journal: on NFS, making a file there refreshes this node's view of the folder.
        return self.root / key[:2] / f"{key}.lock"

    def find(self, key: str) -> Stored | None:
        return self.find_all([key]).get(key)

    def find_all(self, keys: Iterable[str]) -> dict[str, Stored]:
        """The journal that stands for each key that has one: a finished one, or else the longest."""
        found = {}
        for key, paths in self.paths(keys).items():
            try:
                found[key] = _best([Stored(path, read_end(path)) for path in paths])
            except FileNotFoundError:  # a running job has renamed it
                found |= self.find_all([key]) if self.paths([key]).get(key) != paths else {}
        return found

    def paths(self, keys: Iterable[str]) -> dict[str, list[Path]]:
        wanted = set(keys)
        found: dict[str, list[Path]] = {}
        for folder in (self.root / prefix for prefix in {key[:2] for key in wanted}):
            for name in sorted(os.listdir(folder)) if folder.is_dir() else ():  # noqa: PTH208
                key = name.partition(".")[0]
                if key in wanted and name.endswith(".jsonl"):
                    found.setdefault(key, []).append(folder / name)
        return found

    def task_path(self, task_hash: str) -> Path:
        return self.root / "tasks" / f"{task_hash}.json"

    @property
    def spending(self) -> Path:
        return self.root / "spending"


def key_of(journal: Path) -> str:
    return journal.name.partition(".")[0]


def _best(copies: list[Stored]) -> Stored:
    return next((copy for copy in copies if copy.finished), None) or max(copies, key=lambda c: c.path.stat().st_size)
