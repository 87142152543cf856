"""Anthropic, and other servers of its messages."""

from collections.abc import Iterable
from typing import Any

import anthropic

from drybench.llm.answers import Answer
from drybench.llm.faults import Fault
from drybench.llm.http import HttpTransport, count
from drybench.llm.prices import Usage
from drybench.llm.types import Ending, Message

_ENDINGS: dict[str, Ending] = {
    "max_tokens": "length",
    "refusal": "refused",
    "model_context_window_exceeded": "context_full",
}


class AnthropicMessages(HttpTransport):
    sdk = anthropic
    path = "/v1/messages"
    streams_by_default = True  # Anthropic asks that long replies be streamed

    def connect(self, **options: Any) -> anthropic.Anthropic:
        url = self.settings.base_url
        if url:  # the environment's headers are meant for Anthropic
            options["default_headers"] = {"X-Api-Key": options["api_key"], "Authorization": anthropic.omit}
        return anthropic.Anthropic(base_url=url and url.removesuffix("/v1"), **options)

    def parameters(self, output_limit: int) -> dict[str, Any]:
        settings = self.settings
        parameters: dict[str, Any] = {"model": settings.name, "max_tokens": output_limit}
        if self.streams:
            parameters["stream"] = True
        if settings.cache_ttl:
            parameters["cache_control"] = {"type": "ephemeral"} | ({"ttl": "1h"} if settings.cache_ttl == "1h" else {})
        if settings.temperature is not None:
            parameters["temperature"] = settings.temperature
        if settings.effort:
            parameters["output_config"] = {"effort": settings.effort}
        if isinstance(settings.thinking, int):
            parameters["thinking"] = {"type": "enabled", "budget_tokens": settings.thinking}
        elif settings.thinking:
            parameters["thinking"] = {"type": settings.thinking}
        return parameters | settings.extra_body

    def conversation(self, messages: list[Message]) -> dict[str, Any]:
        system = "\n\n".join(message["content"] for message in messages if message["role"] == "system")
        turns = [message for message in messages if message["role"] != "system"]
        return {"system": system, "messages": turns} if system else {"messages": turns}

    def assemble(self, events: Iterable[dict[str, Any]]) -> dict[str, Any]:
        body: dict[str, Any] = {}
        usage: dict[str, Any] = {}
        pieces: dict[str, list[str]] = {"text": [], "thinking": []}
        for event in events:
            kind = event.get("type")
            if kind in ("content_block_delta", "content_block_start"):
                for name, piece in (event.get("delta") or event["content_block"]).items():
                    if name in pieces:
                        pieces[name].append(piece)
            elif kind == "message_start":
                body = event["message"]
                usage = (body.get("usage") or {}) | {"output_tokens": None}  # only the last count is whole
            elif kind == "message_delta":
                body |= event["delta"]
                usage |= {name: value for name, value in (event.get("usage") or {}).items() if value is not None}
        return body | {"usage": usage, "content": [{"type": name, name: "".join(pieces[name])} for name in pieces]}

    def read(self, body: dict[str, Any]) -> Answer:
        ending = body.get("stop_reason")
        if not ending:
            raise Fault("transient", "the reply ended early", billed=True)
        text, reasoning = (
            "".join(block[kind] for block in body.get("content") or () if block["type"] == kind)
            for kind in ("text", "thinking")
        )
        details = {"ending": ending, "usage": body.get("usage")}
        if body.get("stop_details"):
            details["stop_details"] = body["stop_details"]
        usage = _usage(body.get("usage") or {})
        return Answer(text, _ENDINGS.get(ending, "stop"), reasoning, body.get("model"), usage, details)


def _usage(usage: dict[str, Any]) -> Usage | None:
    read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    total = count(usage, "input_tokens") + read + written
    if not total or usage.get("output_tokens") is None:
        return None
    return Usage(total, count(usage, "output_tokens"), read, written)
