"""A whole config, validated before any job starts."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, FilePath, NonNegativeFloat, NonNegativeInt, PositiveInt

from drybench.config.files import with_defaults
from drybench.config.sweeps import Entry, expand
from drybench.episodes.agent import Agent, make_agent
from drybench.episodes.recorded.settings import RecordedSettings
from drybench.errors import UserError, unknown_name
from drybench.hashing import digest
from drybench.labs.contract import Protocol, Scoring, Source
from drybench.labs.registry import lab_type, split_settings, truth_paths
from drybench.report.settings import ReportSettings
from drybench.sandbox.confined import Sandboxes
from drybench.settings import Settings

_FILE_NAME = re.compile(r"\w[\w.@=,+ -]{0,150}")


class RunSettings(Settings):
    """The top-level keys. config/README.md describes them."""

    results_dir: str = Field(min_length=1, pattern=r"^[^{}]*$")
    seed: NonNegativeInt
    repeats: int = Field(ge=1, le=10_000)
    max_cost_usd: NonNegativeFloat | None
    episodes_per_job: PositiveInt | None = None
    confinement: Literal["required", "off"] = "required"
    model_calls_on: str | None = None
    extra_scores: list[str] = []
    confirm_rebuy: str | None = None
    exported_plan: FilePath | None = None
    report: ReportSettings = ReportSettings()
    benchmarks: dict[str, dict[str, Any]] = Field(min_length=1)
    agents: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class BenchmarkConfig:
    entry: Entry
    lab: str
    source: Source
    protocol: Protocol
    scoring: Scoring

    def describe(self) -> dict[str, Any]:
        """What later stages need, beside the task file."""
        protocol, scoring = self.protocol.identity(), self.scoring.identity()
        return {"lab": self.lab, "protocol": protocol, "scoring": scoring, "sweep": self.entry.sweep}


@dataclass(frozen=True)
class AgentConfig:
    entry: Entry
    on: dict[str, Agent]
    """By benchmark."""

    @property
    def any(self) -> Agent:
        return next(iter(self.on.values()))


@dataclass(frozen=True)
class ImportConfig:
    settings: RecordedSettings
    benchmarks: list[str]


@dataclass(frozen=True)
class Config:
    given: dict[str, Any]
    settings: RunSettings
    benchmarks: dict[str, BenchmarkConfig]
    agents: dict[str, AgentConfig]
    imports: dict[str, ImportConfig]
    agent_order: list[str]

    @property
    def results(self) -> Path:
        return Path(self.settings.results_dir).expanduser()

    @cached_property
    def sandboxes(self) -> Sandboxes:
        truths = [path for one in self.benchmarks.values() for path in truth_paths(one.lab, one.source)]
        return Sandboxes(self.settings.confinement, tuple(dict.fromkeys([self.results.resolve(), *truths])))


def load_config(given: dict[str, Any]) -> Config:
    """Validate a config's keys, which replace the default's."""
    given = json.loads(json.dumps(with_defaults(given), default=str))
    if given.get("confinement") is False:  # YAML reads a bare `off` as false
        given["confinement"] = "off"
    settings = RunSettings.parse(given, "")
    benchmarks = {
        name: _benchmark(entry, settings.seed) for name, entry in expand("benchmarks", settings.benchmarks).items()
    }
    entries = expand("agents", settings.agents)
    if not entries and not settings.exported_plan:
        raise UserError("agents: name at least one")
    recorded = {name for name, entry in entries.items() if entry.keys.get("method") == "recorded"}
    agents = {name: _agent(entry, benchmarks) for name, entry in entries.items() if name not in recorded}
    imports = {name: _import(entry, benchmarks) for name, entry in entries.items() if name in recorded}
    _refuse_lookalikes(agents)
    groups = {group for benchmark in benchmarks.values() for group in lab_type(benchmark.lab).extra_scores}
    for group in settings.extra_scores:
        if group not in groups:
            raise UserError(f"extra_scores: {unknown_name('group', group, groups)}")
    return Config(given, settings, benchmarks, agents, imports, list(entries))


def _benchmark(entry: Entry, seed: int) -> BenchmarkConfig:
    where = f"benchmarks.{entry.name}"
    if not _FILE_NAME.fullmatch(entry.name):
        raise UserError(f"{where}: a benchmark's name is a file name; use letters, digits, spaces and _ . - + @ = ,")
    keys: dict[str, Any] = {"seed": seed} | entry.keys
    if not isinstance(lab := keys.pop("lab", None), str):
        raise UserError(f"{where}: name its lab, as in 'lab: scigym'")
    if isinstance(keys.get("source"), str) and keys["source"].startswith("~/"):
        keys["source"] = str(Path(keys["source"]).expanduser())
    try:
        lab_type(lab)
    except UserError as error:
        raise UserError(f"{where}: {error}") from None
    return BenchmarkConfig(entry, lab, *split_settings(lab, keys, where))


def _agent(entry: Entry, benchmarks: dict[str, BenchmarkConfig]) -> AgentConfig:
    chosen = _chosen_benchmarks(entry, benchmarks)
    by_lab = {lab: make_agent(entry.name, entry.keys, lab) for lab in {benchmarks[name].lab for name in chosen}}
    on = {name: agent for name in chosen if (agent := by_lab[benchmarks[name].lab])}
    if not on or (entry.keys.get("benchmarks") and len(on) < len(chosen)):
        labs = ", ".join(sorted(lab for lab, agent in by_lab.items() if agent is None))
        raise UserError(f"agents.{entry.name}: the method '{entry.keys['method']}' does not support the lab {labs}")
    return AgentConfig(entry, on)


def _import(entry: Entry, benchmarks: dict[str, BenchmarkConfig]) -> ImportConfig:
    return ImportConfig(
        RecordedSettings.parse(entry.keys, f"agents.{entry.name}"), _chosen_benchmarks(entry, benchmarks)
    )


def _chosen_benchmarks(entry: Entry, benchmarks: dict[str, BenchmarkConfig]) -> list[str]:
    """The name of a swept benchmark stands for all of its combinations."""
    where = f"agents.{entry.name}.benchmarks"
    wanted = entry.keys.get("benchmarks")
    if wanted is None:
        return list(benchmarks)
    if not isinstance(wanted, list) or not wanted:
        raise UserError(f"{where}: give a list of names, as in [{next(iter(benchmarks))}]")
    names = {name: {name, benchmark.entry.given_name} for name, benchmark in benchmarks.items()}
    known = set().union(*names.values())
    for name in map(str, wanted):
        if name not in known:
            raise UserError(f"{where}: {unknown_name('benchmark', name, sorted(known))}")
    return [name for name in benchmarks if names[name] & set(map(str, wanted))]


def _refuse_lookalikes(agents: dict[str, AgentConfig]) -> None:
    """A server's address is not in the key, so two servers under one model name would share their episodes."""
    seen: dict[str, tuple[str, dict[str, Any]]] = {}
    for name, agent in agents.items():
        servers = {role: model.base_url for role, model in agent.any.models.items()}
        for benchmark, on in agent.on.items() if servers else ():
            other, its_servers = seen.setdefault(digest([benchmark, on.identity]), (name, servers))
            if its_servers != servers:
                raise UserError(
                    f"agents.{other} and agents.{name} differ only in base_url, which is not part of an episode's "
                    "key, so they would share their episodes. Serve the two models under different names."
                )
