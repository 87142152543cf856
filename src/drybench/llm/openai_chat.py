"""OpenAI, Gemini and every other server of OpenAI's chat completions."""

import re
from collections.abc import Iterable
from typing import Any

import openai

from drybench.llm.answers import Answer
from drybench.llm.faults import Fault, classify
from drybench.llm.http import HttpTransport, count
from drybench.llm.prices import Usage
from drybench.llm.types import Ending

_GEMINI_URL = "https://generativelanguage.googleapis.com/v1beta/openai/"
_TEXT_FIELDS = ("content", "reasoning", "reasoning_content", "refusal")
_BROKEN = ("error", "abort", "network_error", "insufficient_system_resource")
_REFUSED = re.compile("content.filter|refusal|safety|prohibited|recitation|blocklist")


class OpenAIChat(HttpTransport):
    sdk = openai
    path = "/chat/completions"
    streams_by_default = False  # these servers send a chunk for each token, and reading them costs CPU

    def connect(self, **options: Any) -> openai.OpenAI:
        url = self.settings.base_url or (_GEMINI_URL if self.settings.provider == "gemini" else None)
        if url:  # the environment's headers are meant for OpenAI
            options["default_headers"] = {
                "Authorization": f"Bearer {options['api_key']}",
                "OpenAI-Organization": openai.omit,
                "OpenAI-Project": openai.omit,
            }
        return openai.OpenAI(base_url=url, **options)

    def parameters(self, output_limit: int) -> dict[str, Any]:
        settings = self.settings
        parameters: dict[str, Any] = {
            "model": settings.name,
            settings.output_limit_parameter: output_limit,
            "temperature": settings.temperature,
            "reasoning_effort": settings.effort,
            "seed": settings.seed,
        }
        if self.streams:
            parameters |= {"stream": True, "stream_options": {"include_usage": True}}
        return {name: value for name, value in parameters.items() if value is not None} | settings.extra_body

    def assemble(self, events: Iterable[dict[str, Any]]) -> dict[str, Any]:
        body: dict[str, Any] = {}
        pieces: dict[str, list[str]] = {name: [] for name in _TEXT_FIELDS}
        ending = None
        for event in events:
            body |= {name: event[name] for name in ("model", "usage", "system_fingerprint") if event.get(name)}
            for choice in event.get("choices") or ():
                ending = choice.get("finish_reason") or ending
                for name, piece in (choice.get("delta") or {}).items():
                    if piece and name in pieces:
                        pieces[name].append(_text(piece))
        if ending is None:
            raise Fault("transient", "the stream ended early", billed=True)
        message = {name: "".join(texts) for name, texts in pieces.items()}
        return body | {"choices": [{"message": message, "finish_reason": ending}]}

    def read(self, body: dict[str, Any]) -> Answer:
        choice = (body.get("choices") or [{}])[0]
        if choice.get("error"):
            raise classify(200, choice)
        message = choice.get("message") or {}
        text, reasoning, older_reasoning, refusal = (_text(message.get(name)) for name in _TEXT_FIELDS)
        ending = choice.get("finish_reason")
        if ending in _BROKEN or not (ending or text or refusal):
            raise Fault("transient", f"the reply is not whole (finish_reason: {ending})", billed=True)
        details = {"ending": ending, "usage": body.get("usage")}
        if body.get("system_fingerprint"):
            details["system_fingerprint"] = body["system_fingerprint"]
        return Answer(
            text=text or refusal,
            ending="refused" if refusal else _ending(str(ending).lower()),
            reasoning=reasoning or older_reasoning,
            model=body.get("model"),
            usage=_usage(body.get("usage") or {}),
            details=details,
        )


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content if isinstance(content, str) else ""


def _ending(theirs: str) -> Ending:
    if theirs in ("length", "max_tokens"):
        return "length"
    if theirs in ("model_length", "model_context_window_exceeded"):
        return "context_full"
    return "refused" if _REFUSED.search(theirs) else "stop"


def _usage(usage: dict[str, Any]) -> Usage | None:
    prompt = count(usage, "prompt_tokens")
    if not prompt or (usage.get("completion_tokens") is None and usage.get("total_tokens") is None):
        return None
    cache = usage.get("prompt_tokens_details") or {}
    charge = usage.get("cost")
    return Usage(
        input=prompt,
        output=max(count(usage, "completion_tokens"), count(usage, "total_tokens") - prompt),  # Gemini omits thinking
        cache_read=count(cache, "cached_tokens") or count(usage, "prompt_cache_hit_tokens"),
        cache_write=count(cache, "cache_write_tokens"),
        charged_usd=charge if isinstance(charge, int | float) and 0 < charge < float("inf") else None,
    )
