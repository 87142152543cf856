"""One agent on one task, once, and the key that names it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from drybench.episodes.agent import Agent
from drybench.hashing import derive_seed, digest
from drybench.labs.bench import Bench


def series_identity(lab: str, protocol: dict[str, Any], agent: dict[str, Any], seed: int) -> dict[str, Any]:
    """What the episodes of one agent on one benchmark have in common."""
    return {"lab": lab, "protocol": protocol, "agent": agent, "seed": seed}


def episode_identity(series: dict[str, Any], task_hash: str, repeat: int) -> dict[str, Any]:
    return series | {"task": task_hash, "repeat": repeat}


def episode_key(series: dict[str, Any], task_hash: str, repeat: int) -> str:
    return digest(episode_identity(series, task_hash, repeat))


def episode_seed(seed: int, task_hash: str, repeat: int) -> int:
    """The same for every agent, so that paired episodes meet the same noise."""
    return derive_seed(seed, task_hash, repeat)


@dataclass(frozen=True)
class Episode:
    benchmark: str
    agent: Agent
    bench: Bench
    repeat: int
    config_seed: int

    @cached_property
    def identity(self) -> dict[str, Any]:
        protocol = self.bench.protocol.identity()
        series = series_identity(self.bench.lab_name, protocol, self.agent.identity, self.config_seed)
        return episode_identity(series, self.bench.task.hash, self.repeat)

    @cached_property
    def key(self) -> str:
        return digest(self.identity)

    @property
    def seed(self) -> int:
        return episode_seed(self.config_seed, self.bench.task.hash, self.repeat)
