"""Where the workflow keeps its own files under a results folder."""

from dataclasses import dataclass
from pathlib import Path

from drybench.episodes.store import Store
from drybench.hashing import digest


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def store(self) -> Store:
        return Store(self.root / "journals")

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def downloads(self) -> Path:
        return self.root / "downloads"

    @property
    def latest_plan(self) -> Path:
        """Holds the name of the plan that was written last."""
        return self.work / "latest.json"

    @property
    def scored(self) -> Path:
        """Says which plan and journals the tables were made from, and what was unfinished."""
        return self.work / "scored.json"

    @property
    def plan_stamp(self) -> Path:
        """Changes whenever the plan must be made again."""
        return self.stamp("+plan")

    def tasks(self, benchmark: str) -> Path:
        return self.root / "tasks" / f"{benchmark}.parquet"

    def table(self, name: str) -> Path:
        return self.root / "tables" / name

    def config(self, plan: str) -> Path:
        return self.work / "configs" / f"{plan}.json"

    def plan(self, plan: str) -> Path:
        return self.work / "plans" / f"{plan}.json"

    def stamp(self, item: str) -> Path:
        """Changes when the settings, files or code behind a benchmark's tasks or an import do."""
        return self.work / "stamps" / f"{item}.json"

    def made(self, item: str) -> Path:
        """The stamp under which its file was last written."""
        return self.work / "made" / f"{item}.json"

    def fetched(self, item: str) -> Path:
        return self.work / "fetched" / item

    def imported(self, item: str) -> Path:
        return self.work / "imported" / f"{item}.json"

    def batch(self, batch: str) -> Path:
        return self.work / "batches" / f"{batch}.json"

    def manifest(self, batch: str) -> Path:
        return self.work / "manifests" / f"{batch}.json"


def import_item(agent: str) -> str:
    """An agent's name is any text, so its files go by a hash. No benchmark's name starts with `+`."""
    return f"+import-{digest(agent)[:12]}"
