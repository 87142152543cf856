"""A config as tables and reports show it: resolved, and without private paths or hosts."""

from pathlib import Path
from typing import Any

from drybench.config.config import AgentConfig, Config
from drybench.settings import Settings

_PRIVATE_KEYS = {"results_dir", "model_calls_on", "confirm_rebuy", "exported_plan", "benchmarks", "agents"}


def public_config(config: Config) -> dict[str, Any]:
    benchmarks = {
        name: {"lab": one.lab} | _public(one.source) | _public(one.protocol) | _public(one.scoring)
        for name, one in config.benchmarks.items()
    }
    agents = {name: describe_agent(agent) for name, agent in config.agents.items()}
    agents |= {name: _public(entry.settings) for name, entry in config.imports.items()}
    return config.settings.model_dump(mode="json", exclude=_PRIVATE_KEYS) | {"benchmarks": benchmarks, "agents": agents}


def describe_agent(config: AgentConfig) -> dict[str, Any]:
    agent = config.any
    return {
        "method": agent.entry.method,
        "versions": {benchmark: one.identity["version"] for benchmark, one in config.on.items()},
        "settings": _public(agent.settings),
        "models": {role: _public(model.public()) for role, model in agent.models.items()},
        "entry": config.entry.given_name,
        "sweep": _public(config.entry.sweep),
    }


def describe_import(entry: str) -> dict[str, Any]:
    return {"method": "recorded", "versions": {}, "settings": {}, "models": {}, "entry": entry, "sweep": None}


def _public(value: Any) -> Any:
    if isinstance(value, Settings):
        value = value.model_dump(mode="json")
    if isinstance(value, dict):
        return {key: _public(inner) for key, inner in value.items() if not str(key).endswith("_url")}
    if isinstance(value, list):
        return [_public(inner) for inner in value]
    if isinstance(value, str) and value.startswith(("/", "~/", "../")):
        return Path(value).name
    return value
