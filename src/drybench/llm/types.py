"""What a model call takes and gives, whatever the provider."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypedDict

Ending = Literal["stop", "length", "refused", "context_full"]


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Reply:
    """Journals store these fields by name."""

    text: str
    ending: Ending = "stop"
    reasoning: str = ""
    model: str | None = None
    """The model's name as the provider gave it."""
    input_tokens: int = 0
    """Cached ones included."""
    output_tokens: int = 0
    """Reasoning included."""
    cost_usd: float | None = None
    """None where we cannot meter it."""
    details: dict[str, Any] = field(default_factory=dict)
    """The provider's own ending and usage, what was sent beside the messages, and where the price came from."""


class CallLog(Protocol):
    """Where a client records a call. Each method returns once the record is on disk, and may raise `Unfinished`."""

    def attempt(self, worst_case_usd: float | None, worst_case_tokens: int) -> None:
        """Before each request. If neither `failure` nor `reply` follows, the worst case counts as spent."""

    def failure(self, error: str, cost_usd: float | None, input_tokens: int = 0, output_tokens: int = 0) -> None:
        """After a request that gave no reply to keep, with what it may have been billed."""

    def reply(self, reply: Reply) -> None:
        """After the request that gave the reply."""
