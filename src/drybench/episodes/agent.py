"""An agent: a config's entry, validated against its method."""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import PositiveFloat, PositiveInt

from drybench.agents.contract import Method
from drybench.agents.registry import find_method
from drybench.errors import UserError, unknown_name
from drybench.hashing import digest
from drybench.labs.registry import lab_type
from drybench.labs.templates import templates_hash
from drybench.llm.settings import ModelSettings
from drybench.plugins import reference_of
from drybench.settings import Settings
from drybench.source_hash import module_hash


class AgentEntry(Settings):
    """The keys that every agent has. Any other key is a setting of its method."""

    method: str
    benchmarks: list[str] | None = None
    model: ModelSettings | None = None
    models: dict[str, ModelSettings] = {}
    settings: dict[str, Any] = {}
    max_tokens_per_episode: PositiveInt | None = None
    max_cost_per_episode_usd: PositiveFloat | None = None
    expect_models: dict[str, str] = {}
    """By role, the name that replies must carry. Otherwise it is the name in the agent's stored episodes."""


@dataclass(frozen=True)
class Agent:
    """An agent in one lab, since a method may differ from lab to lab."""

    name: str
    lab: str
    entry: AgentEntry
    method: Method
    settings: Any

    @cached_property
    def models(self) -> dict[str, ModelSettings]:
        return ({"main": self.entry.model} if self.entry.model else {}) | self.entry.models

    @property
    def paid(self) -> bool:
        """Whether it calls a model, so that its episodes cannot be run again for nothing."""
        return bool(self.models)

    @property
    def runs_code(self) -> bool:
        return self.method.runs_code or lab_type(self.lab).runs_code

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Its part of an episode's key."""
        declared = self.method.version if self.paid else None
        return {
            "method": self.entry.method,
            "version": declared or self._source_hash(),
            "settings": self.settings.identity() if isinstance(self.settings, Settings) else self.settings,
            "models": {role: model.identity() for role, model in self.models.items()},
        }

    def _source_hash(self) -> str:
        """The module that the config names counts too: it may only wrap a function from elsewhere."""
        named = reference_of("method", self.entry.method).partition(":")[0]
        modules = {named, getattr(self.method.solve, "__module__", named)} & sys.modules.keys()
        return digest(sorted(map(module_hash, modules)))

    @cached_property
    def prompt_hash(self) -> str | None:
        if self.method.prompts is None:
            return None
        return templates_hash(getattr(self.settings, "prompts", None), self.method.prompts, lab_type(self.lab).prompts)


def make_agent(name: str, given: dict[str, Any], lab: str) -> Agent | None:
    """The agent of a config's entry, or None if its method does not support the lab."""
    where = f"agents.{name}"
    inline = {key: value for key, value in given.items() if key not in AgentEntry.model_fields}
    if "method" not in given:
        typo = next((key for key in inline if "'method'" in unknown_name("key", key, ["method"])), None)
        raise UserError(f"{where}: {unknown_name('key', typo, ['method']) if typo else 'the key method is missing'}")
    entry = AgentEntry.parse({key: value for key, value in given.items() if key not in inline}, where)
    try:
        method = find_method(entry.method, lab)
    except UserError as error:
        raise UserError(f"{where}: {error}") from None
    if method is None:
        return None
    own_keys = method.settings.model_fields if method.settings else {}
    for key in inline:
        if key not in own_keys:
            hint = "" if method.settings else " (the method's own settings go under 'settings')"
            raise UserError(
                f"{where}: {unknown_name('key', key, [*own_keys, *AgentEntry.model_fields, 'sweep'])}{hint}"
            )
    settings = method.settings.parse(entry.settings | inline, where) if method.settings else entry.settings
    labs = method.labs(settings) if callable(method.labs) else method.labs
    if labs is not None and lab not in labs:
        return None
    agent = Agent(name, lab, entry, method, settings)
    _check_roles(agent, where)
    return agent


def _check_roles(agent: Agent, where: str) -> None:
    roles = agent.method.roles
    if agent.entry.model and "main" in agent.entry.models:
        raise UserError(f"{where}: 'model' and 'models.main' are the same setting; give one")
    if roles is None:
        return
    if not roles and agent.models:
        raise UserError(f"{where}: the method '{agent.entry.method}' calls no model")
    for role in agent.models:
        if role not in (*roles, "main"):
            raise UserError(f"{where}.models: {unknown_name('role', role, roles)}")
    if "main" not in agent.models and not set(roles) <= set(agent.models):
        raise UserError(f"{where}: the method '{agent.entry.method}' needs a 'model'")
