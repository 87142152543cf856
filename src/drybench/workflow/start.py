"""What the Snakefile does before any job: validate the config, and mark what is out of date."""

import json
import os
import shutil
import sys
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from drybench.config.config import load_config
from drybench.errors import UserError
from drybench.files import read_json, write_json, write_text
from drybench.hashing import digest
from drybench.labs.registry import LABS, lab_type
from drybench.locks import Lease
from drybench.source_hash import PACKAGE, folders_hash, module_hash
from drybench.versions import versions
from drybench.workflow.job import CONFIG_VARIABLE, RUN_VARIABLE, notices_folder
from drybench.workflow.layout import Layout, import_item
from drybench.workflow.progress import showing_progress
from drybench.workflow.state import journals_fingerprint
from drybench.yaml_files import read_mapping

_DEFAULT_CLUSTER_CORES = 32


class Run:
    """One invocation of Snakemake. Cluster jobs parse the Snakefile again, and there `main` is false."""

    def __init__(self, config_files: Sequence[Path], overrides: Mapping[str, Any], main: bool) -> None:
        self._inherited = None if main else os.environ.get(CONFIG_VARIABLE)
        self._running = ExitStack()
        try:
            if self._inherited:  # the files may have been edited while the job waited in the queue
                self.config = load_config(read_json(Path(self._inherited))["config"])
            else:  # not Snakemake's own reading, which lets a repeated key pass and takes `4.10` for `4.1`
                given = {key: value for path in config_files for key, value in read_mapping(Path(path)).items()}
                self.config = load_config(given | dict(overrides))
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
        if self._inherited:
            return Path(self._inherited).stem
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

    @property
    def package_folder(self) -> Path:
        """Holds this very drybench and nothing else, for jobs whose conda environment has only the dependencies."""
        return (self.layout.work / "package" / digest(str(PACKAGE))[:8]).absolute()

    def begin(self, cores: int | None, cluster: bool, conda: bool) -> None:
        """Called once jobs are about to start."""
        cores = cores if cores and cores < 100_000 else _DEFAULT_CLUSTER_CORES
        config_file = self.layout.config(self.plan_name)
        run = {"config": self.config.given, "cores": cores, "cluster": cluster}
        write_json(config_file, run | {"code": self._code, "stamps": self._stamps})
        lock = (self.layout.work / "runs" / f"{uuid.uuid4().hex}.lock").absolute()
        self._running.enter_context(Lease(lock))
        os.environ.update({RUN_VARIABLE: str(lock), CONFIG_VARIABLE: str(config_file.absolute())})
        if conda and not (link := self.package_folder / "drybench").is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(PACKAGE)
        self._running.enter_context(showing_progress(self.layout, self.plan_name))

    def end(self, failed: bool) -> None:
        self._running.close()
        errors = [path.read_text(encoding="utf-8") for path in sorted(notices_folder().glob("[!.]*.error"))]
        if failed and not errors:
            errors = [f"stopped before the end (logs: {self.layout.root / 'logs'}). The same command continues."]
        for error in errors:
            print(f"\ndrybench: {error}", file=sys.stderr, flush=True)
        shutil.rmtree(notices_folder(), ignore_errors=True)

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
        plan = self.layout.plan(self.plan_name)
        stale = not (plan.exists() and self.layout.plan_stamp.exists() and self._up_to_date(plan))
        for item, stamp in self._stamps.items():
            path, made = self.layout.stamp(item), self.layout.made(item)
            replaced = made.exists() and read_json(made)["stamp"] != stamp
            lacks_journals = stale and item in self.imports and not self._all_stored(self.layout.imported(item))
            if replaced or lacks_journals or not path.exists() or not path.read_text().startswith(stamp):
                _renew(path, stamp)
        if stale:
            _renew(self.layout.plan_stamp, self.plan_name)

    def _up_to_date(self, plan: Path) -> bool:
        scored = read_json(self.layout.scored) if self.layout.scored.exists() else {}
        if scored.get("plan") != self.plan_name or scored["unfinished"]:
            return False
        keys = [episode[-1] for episode in read_json(plan)["episodes"]]
        return scored["journals"] == journals_fingerprint(self.layout.store, keys)

    def _all_stored(self, listing: Path) -> bool:
        keys = {episode[-1] for episode in read_json(listing)["episodes"]} if listing.exists() else set()
        return sum(stored.finished for stored in self.layout.store.find_all(list(keys)).values()) == len(keys)


def _renew(stamp: Path, text: str) -> None:
    """Snakemake ignores a newer file whose content is the same."""
    write_text(stamp, f"{text} {uuid.uuid4().hex}")


def _fingerprint(name: str | Path | None) -> list[tuple[str, int, int]]:
    """The size and time of each file at a path. Nothing if the name is no path."""
    if not name or not os.path.exists(path := Path(name).expanduser()):  # noqa: PTH110  Path.exists raises on long names
        return []
    # An SBML file's time course lies beside it.
    found = path.rglob("*") if path.is_dir() else [path, *path.parent.glob("*.sedml")]
    files = sorted(file for file in found if file.is_file())
    return [(str(file), (status := file.stat()).st_size, status.st_mtime_ns) for file in files]
