"""What a config says about a model. docs/models.md explains each setting."""

import os
import re
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from drybench.errors import UserError, unknown_name
from drybench.settings import Settings

_KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY", "gemini": "GEMINI_API_KEY"}
_PROVIDERS = (*_KEY_VARIABLES, "python")
_DETERMINE_REPLIES = {
    "provider",
    "name",
    "max_output_tokens",
    "temperature",
    "effort",
    "thinking",
    "seed",
    "extra_body",
    "arguments",
    "retry_refusals",
    "raise_output_limit_to",
    "answer_from_reasoning",
}
_NOT_FOR = {
    "openai": ("thinking", "arguments"),
    "gemini": ("thinking", "arguments", "seed"),
    "anthropic": ("arguments", "seed"),
    "python": ("base_url", "effort", "thinking", "seed", "extra_body", "raise_output_limit_to"),
}
_OUR_FIELDS = {"model", "messages", "system", "stream", "n", "max_tokens", "max_completion_tokens"}


class Price(Settings):
    """USD per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class ModelSettings(Settings):
    provider: str
    name: str = Field(min_length=1)
    base_url: str | None = None
    api_key_env: str | None = None
    concurrency: PositiveInt = 16
    price: Price | None = None

    max_output_tokens: PositiveInt = 16_384
    temperature: NonNegativeFloat | None = None
    effort: str | None = None
    thinking: Literal["adaptive", "disabled"] | PositiveInt | None = None
    seed: int | None = None
    extra_body: dict[str, JsonValue] = {}
    arguments: dict[str, JsonValue] = {}

    retry_refusals: NonNegativeInt = 0
    raise_output_limit_to: PositiveInt | None = None
    answer_from_reasoning: bool = False

    output_limit_parameter: Literal["max_completion_tokens", "max_tokens"] = "max_completion_tokens"
    cache_ttl: Literal["5m", "1h"] | None = "5m"
    stream: bool | None = None
    timeout_s: PositiveFloat = 1800
    idle_timeout_s: PositiveFloat | None = None
    unreachable_s: PositiveFloat = 30
    max_attempts: PositiveInt = 10
    retry_wait_s: NonNegativeFloat = 1
    max_retry_wait_s: NonNegativeFloat = 600

    @field_validator("provider")
    @classmethod
    def _known_provider(cls, provider: str) -> str:
        if provider.lower() not in _PROVIDERS:
            hint = "(for any OpenAI-compatible server, use 'openai' with base_url)"
            raise ValueError(f"{unknown_name('provider', provider, _PROVIDERS)} {hint}")
        return provider.lower()

    @field_validator("base_url")
    @classmethod
    def _web_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url := url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or re.search(r"\s", url):
            raise ValueError("must be an address like http://127.0.0.1:8080/v1")
        return url.rstrip("/").removesuffix("/chat/completions").removesuffix("/messages")

    @field_validator("api_key_env")
    @classmethod
    def _variable_name(cls, name: str | None) -> str | None:
        looks_like_a_key = name and len(name) > 30 and re.search("[a-z]", name) and re.search(r"\d", name)
        if name is not None and (looks_like_a_key or not name.isidentifier()):
            raise ValueError("must be the name of an environment variable, such as MY_KEY, and not the key itself")
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for setting in _NOT_FOR[self.provider]:
            if getattr(self, setting) not in (None, {}):
                raise ValueError(f"provider '{self.provider}' does not take '{setting}'")
        if ours := sorted(_OUR_FIELDS & self.extra_body.keys()):
            raise ValueError(f"extra_body cannot set '{ours[0]}', which drybench sets")
        if isinstance(self.thinking, int) and not 1024 <= self.thinking < self.max_output_tokens:
            raise ValueError("thinking must be 'adaptive', or a budget from 1024 tokens to below max_output_tokens")
        if self.raise_output_limit_to and self.raise_output_limit_to <= self.max_output_tokens:
            raise ValueError(f"raise_output_limit_to must be above max_output_tokens ({self.max_output_tokens})")
        if self.provider == "python" and ":" not in self.name:
            raise ValueError("for provider 'python', name must be 'module:Class'")
        return self

    def identity(self) -> dict[str, Any]:
        return {key: value for key, value in super().identity().items() if key in _DETERMINE_REPLIES}

    def public(self) -> dict[str, Any]:
        """The settings as they may be published."""
        return self.model_dump(mode="json", exclude={"base_url", "api_key_env"})

    def api_key(self) -> str | None:
        """The provider's usual variable is read only for the provider's own address."""
        variable = self.api_key_env or (None if self.base_url else _KEY_VARIABLES.get(self.provider))
        if variable is None:
            return None
        key = os.environ.get(variable, "").strip()
        if not key:
            raise UserError(f"model '{self.name}' needs its key in the environment variable {variable}, which is empty")
        if not (key.isascii() and key.isprintable()):
            raise UserError(f"the environment variable {variable} holds characters that no API key has")
        return key
