"""What the Snakefile does before any job: validate the config, and mark what is out of date."""

import json
import os
import sys
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from drybench.config.config import Config, load_config
from drybench.errors import UserError
from drybench.files import read_json, write_json, write_text
from drybench.hashing import digest
from drybench.labs.registry import LABS, lab_type
from drybench.locks import Lease
from drybench.source_hash import PACKAGE, folders_hash, module_hash
from drybench.versions import versions
from drybench.workflow.job import RUN_VARIABLE, errors_file
from drybench.workflow.layout import Layout, import_item
from drybench.workflow.progress import showing_progress
from drybench.workflow.state import journals_fingerprint
from drybench.yaml_files import read_mapping

_PLAN_VARIABLE = "DRYBENCH_PLAN"
_DEFAULT_CLUSTER_CORES = 32


class Run:
    """One invocation of Snakemake. Cluster jobs parse the Snakefile again, and there `main` is false."""

    def __init__(self, given: dict[str, Any], config_files: Sequence[Path], main: bool) -> None:
        self.main = main
        self._running = ExitStack()
        try:
            for path in config_files if main else ():
                read_mapping(Path(path))  # Snakemake's own reader lets a repeated key pass
            self.config = load_config(given) if main else self._config_of_main_process(given)
            self.layout = Layout(self.config.results)
            self.imports = {import_item(name): name for name in self.config.imports}
            if main:
                self._mark_stale()
        except (UserError, OSError) as error:
            print(f"drybench: {error}", file=sys.stderr, flush=True)
            os._exit(2)  # Snakemake would wrap an exception, even SystemExit, in a traceback

    @cached_property
    def plan_name(self) -> str:
        """Changes with the config, the code, and any file that they name."""
        if not self.main and _PLAN_VARIABLE in os.environ:
            return Path(os.environ[_PLAN_VARIABLE]).stem
        agents = [[agent.identity for agent in entry.on.values()] for entry in self.config.agents.values()]
        exported = _fingerprint(self.config.settings.exported_plan)
        return digest([json.dumps(self.config.given), self._stamps, agents, exported])[:16]

    @property
    def downloads(self) -> list[str]:
        """The items that need the network."""
        benchmarks = [name for name, benchmark in self.config.benchmarks.items() if benchmark.source.downloads]
        return benchmarks + [
            item for item, name in self.imports.items() if self.config.imports[name].settings.repository
        ]

    def begin(self, cores: int | None, cluster: bool, conda: bool) -> None:
        """Called once jobs are about to start."""
        cores = cores if cores and cores < 100_000 else _DEFAULT_CLUSTER_CORES
        config_file = self.layout.config(self.plan_name)
        write_json(config_file, {"config": self.config.given, "cores": cores, "cluster": cluster, "code": self._code})
        self._lock = (self.layout.work / "runs" / f"{uuid.uuid4().hex}.lock").resolve()
        self._lock.parent.mkdir(parents=True, exist_ok=True)
        self._running.enter_context(Lease(self._lock))
        os.environ.update({RUN_VARIABLE: str(self._lock), _PLAN_VARIABLE: str(config_file.resolve())})
        if conda:
            self._lend_package()
        self._running.enter_context(showing_progress(self.layout, self.plan_name))

    def end(self) -> None:
        self._running.close()
        if (errors := errors_file(self._lock)).exists():
            for message in dict.fromkeys(errors.read_text(encoding="utf-8").split("\0")[:-1]):
                print(f"\ndrybench: {message}", end="", file=sys.stderr, flush=True)
            errors.unlink()

    @staticmethod
    def _config_of_main_process(given: dict[str, Any]) -> Config:
        """The config's file may have been edited while a job waited in the queue."""
        path = os.environ.get(_PLAN_VARIABLE)
        return load_config(read_json(Path(path))["config"] if path else given)

    @cached_property
    def _code(self) -> str:
        labs = sorted({benchmark.lab for benchmark in self.config.benchmarks.values()} - set(LABS))
        return digest([folders_hash(PACKAGE), versions(), [module_hash(lab_type(lab).__module__) for lab in labs]])

    @cached_property
    def _stamps(self) -> dict[str, str]:
        stamps = {
            name: digest([self._code, entry.lab, entry.source.identity(), _fingerprint(entry.source.source)])
            for name, entry in self.config.benchmarks.items()
        }
        for item, name in self.imports.items():
            entry = self.config.imports[name]
            benchmarks = {b: [stamps[b], self.config.benchmarks[b].describe()] for b in entry.benchmarks}
            stamps[item] = digest([entry.settings.identity(), _fingerprint(entry.settings.path), benchmarks])
        return stamps

    def _mark_stale(self) -> None:
        """Files carry what changed, not Snakemake's records, so that a copied results folder is judged rightly."""
        for item, stamp in self._stamps.items():
            path = self.layout.stamp(item)
            if not path.exists() or path.read_text() != stamp:
                write_text(path, stamp)
        plan = self.layout.plan(self.plan_name)
        if plan.exists() and not self._up_to_date(plan):
            plan.unlink(missing_ok=True)
        for item in self.imports:
            listing = self.layout.imported(item)
            if not plan.exists() and listing.exists() and not self._all_stored(read_json(listing)["episodes"]):
                listing.unlink(missing_ok=True)

    def _up_to_date(self, plan: Path) -> bool:
        scored = read_json(self.layout.scored) if self.layout.scored.exists() else {}
        if scored.get("plan") != self.plan_name or scored["unfinished"]:
            return False
        keys = [episode[-1] for episode in read_json(plan)["episodes"]]
        return scored["journals"] == journals_fingerprint(self.layout.store, keys)

    def _all_stored(self, episodes: list[list[Any]]) -> bool:
        keys = {episode[-1] for episode in episodes}
        return sum(stored.finished for stored in self.layout.store.find_all(list(keys)).values()) == len(keys)

    def _lend_package(self) -> None:
        """A conda environment holds the dependencies; its jobs get this very drybench, and nothing else of ours."""
        link = (self.layout.work / "package" / digest(str(PACKAGE))[:8] / "drybench").absolute()
        if not link.is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(PACKAGE)
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(link.parent), os.environ.get("PYTHONPATH")]))


def _fingerprint(name: str | Path | None) -> list[tuple[str, int, int]]:
    """The size and time of each file at a path. Nothing if the name is no path."""
    if not name or not os.path.exists(path := Path(name).expanduser()):  # noqa: PTH110  Path.exists raises on long names
        return []
    # An SBML file's time course lies beside it.
    found = path.rglob("*") if path.is_dir() else [path, *path.parent.glob("*.sedml")]
    files = sorted(file for file in found if file.is_file())
    return [(str(file), (status := file.stat()).st_size, status.st_mtime_ns) for file in files]
