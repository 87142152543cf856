"""Why a request gave no reply, and what to do about it."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

Kind = Literal[
    "transient", "rate_limit", "unreachable", "unreadable", "context_full", "refused", "stop_episode", "stop_model"
]

_QUOTA = re.compile(
    r'"(insufficient_quota|credit_balance_exhausted|billing_\w+|enforced_spend_limit_reached)"'
    r'|"quotaId": "[^"]*PerDay|limit: 0\b(?!\.\d)|credit balance is too low'
)
_CONTEXT = re.compile(
    r"context_length_exceeded|exceed_context_size_error|prompt is too long|maximum context length"
    r"|exceeds? (the )?(available |model's )?context (size|window|limit|length)|longer than the (maximum )?model"
    r"|input token count.{0,40}exceeds the maximum",
    re.IGNORECASE,
)
_POLICY = re.compile(
    r'"(invalid_prompt|content_policy_violation|content_filter|cyber_policy|bio_policy)"|content filtering policy'
)
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
_ADVICE = {
    401: "the key was refused",
    402: "the account has no credit",
    403: "access was refused",
    404: "check the model's name and base_url",
}


@dataclass
class Fault(Exception):
    kind: Kind
    message: str
    billed: bool = False
    """Whether the provider may have charged for the request."""
    retry_after_s: float = 0.0
    rejected: bool = False
    """The server refuses the request for a reason that we do not know: a setting, or this conversation."""


def classify(status: int, body: Any, headers: Mapping[str, str] | None = None) -> Fault:
    """Sort an error, whether it came with a status of its own or inside a reply with status 200."""
    error = _innermost(body)
    text = json.dumps(error, default=str)
    message = f"HTTP {status}: {error.get('message') or text}"
    billed = status == 200
    if billed:
        status = _implied_status(error)
        billed = status >= 500  # a gateway passes on, with status 200, a request that was turned away unread
    kind: Kind = "stop_model"
    rejected = False
    if _QUOTA.search(text):
        message = f"the quota or credit is used up ({message})"
    elif status != 429 and _CONTEXT.search(text):
        kind, billed = "context_full", False
    elif status != 429 and _POLICY.search(text):
        kind = "refused"
    elif status == 429:
        kind = "rate_limit"
    elif status in (408, 409, 499) or status >= 500:
        kind = "transient"
    elif status == 413:
        kind = "stop_episode"
    elif status < 400:
        message = f"the server redirects elsewhere; check base_url (HTTP {status})"
    elif status in _ADVICE:
        message = f"{_ADVICE[status]} ({message})"
    else:
        rejected = True
    return Fault(kind, message, billed, _retry_after(headers or {}, text), rejected)


def _innermost(body: Any) -> dict[str, Any]:
    if isinstance(body, list) and body:  # Gemini
        return _innermost(body[0])
    if isinstance(body, dict):
        return _innermost(body["error"]) if body.get("error") else body
    return {"message": str(body or "no explanation")}


def _implied_status(error: dict[str, Any]) -> int:
    code = str(error.get("code"))
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    return _STATUS_OF_TYPE.get(code) or _STATUS_OF_TYPE.get(str(error.get("type")), 500)


def _retry_after(headers: Mapping[str, str], text: str) -> float:
    in_body = re.search(r'"retryDelay": "([\d.]+)s"', text)  # Gemini
    stated = [(headers.get("retry-after-ms"), 1e-3), (headers.get("retry-after"), 1), (in_body and in_body[1], 1)]
    for value, unit in stated:
        with suppress(ValueError, TypeError):
            if math.isfinite(seconds := float(value or "") * unit):
                return seconds
    with suppress(ValueError, KeyError):
        now = parsedate_to_datetime(headers["date"]).timestamp() if "date" in headers else time.time()
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - now
    return 0.0
