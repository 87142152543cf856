"""NewtonBench's twelve topics (Zheng et al., arXiv 2510.07172), and the tasks that a law makes in one."""

import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from drybench.labs.contract import Task

PROTOCOLS = ("autoscilab", "native")
TIERS = ("easy", "medium", "hard")
_ANY_SIZE = [0.0, 1e100]


@cache
def topics() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("topics.toml").read_text(encoding="utf-8"))


def published_laws() -> list[Task]:
    return [
        Task(
            f"{name}__{tier}__v{version}",
            law_content(name, formula, topic.get("constants", {})),
            {"origin": "published", "tier": tier, "topic": name},
        )
        for name, topic in topics().items()
        for tier in TIERS
        for version, formula in enumerate(topic[tier])
    ]


def law_content(name: str, formula: str, constants: Mapping[str, float]) -> dict[str, Any]:
    """The content of a task that measures the law itself. It holds the ranges of both protocols."""
    topic = topics()[name]
    return {
        "topic": name,
        "formula": formula,
        "constants": {constant: value for constant, value in constants.items() if constant in formula},
        "positive": topic.get("positive", False),
        "noise_floor": topic["noise_floor"],
        "target": topic["target"],
        "variables": _inputs(topic, topic["variables"]),
        "domains": {
            key: topic["inputs"][key]["limits"] for key in topic["variables"] if "limits" in topic["inputs"][key]
        },
    }


def in_system(law: Task, system: str) -> Task:
    """The task of finding a law through one of its topic's systems."""
    if system == "vanilla":
        return Task(law.id, law.content, law.info | {"system": system})
    topic = topics()[law.content["topic"]]
    setup = topic[system] | {"level": system, "inputs": _inputs(topic, topic[system]["inputs"], system)}
    return Task(f"{law.id}__{system}", law.content | {"system": setup}, law.info | {"system": system})


def _inputs(topic: Mapping[str, Any], names: Sequence[str], system: str = "") -> dict[str, list[dict[str, Any]]]:
    """For each protocol, the fields of each `Input`. Only the native protocol lets a query leave the range."""
    found: dict[str, list[dict[str, Any]]] = {protocol: [] for protocol in PROTOCOLS}
    for name in names:
        entry = topic["inputs"][name]
        shared = {"name": name} | {key: entry[key] for key in ("meaning", "unit", "aliases") if key in entry}
        if system in entry.get("defaults", {}):
            shared["default"] = entry["defaults"][system]
        for protocol in PROTOCOLS:
            low, high, *scale = entry.get(protocol, entry["native"])
            limits = {"limits": entry.get("limits", _ANY_SIZE)} if protocol == "native" else {}
            found[protocol].append(shared | {"low": low, "high": high, "scale": "".join(scale) or "log"} | limits)
    return found
