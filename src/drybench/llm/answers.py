"""A provider's answer in our terms, and the care that text from a server needs."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, Protocol
from urllib.parse import urlsplit

from drybench.llm.prices import Usage
from drybench.llm.types import Ending, Message

_LEADING_THOUGHT = re.compile(r"\s*<(think|thought)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_ADDRESS = r"\w{1,10}://[^\s\"'<>]+|\b\d{1,3}(?:\.\d{1,3}){3}\b(?::\d+)?"
_KEY_LIKE = r"\b(?:sk-|AIza)[\w*.-]{6,}"
_SHORTEST_SECRET = 8
_LONGEST_ERROR = 600


@dataclass
class Answer:
    text: str = ""
    ending: Ending = "stop"
    reasoning: str = ""
    model: str | None = None
    usage: Usage | None = None
    details: dict[str, Any] = field(default_factory=dict)


class Transport(Protocol):
    def send(self, messages: list[Message], output_limit: int) -> Answer:
        """Make one request. Raises `Fault`."""


def well_formed(text: str) -> str:
    """Rejoin surrogate pairs that a stream split, and replace lone ones and NULs, which servers refuse."""
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "?")


def split_thoughts(text: str) -> tuple[str, str]:
    """The reasoning that leads a reply in tags, and the rest."""
    if match := _LEADING_THOUGHT.match(text):
        return match[2].strip(), text[match.end() :].lstrip()
    thought, closed, rest = text.partition("</think>\n")  # the chat template opened the tag
    if closed and "<think>" not in thought:
        return thought.strip(), rest.lstrip()
    return "", text


class Redactor:
    """Keeps the key and the server's address out of what is recorded."""

    def __init__(self, key: str | None, base_url: str | None) -> None:
        address = urlsplit(base_url or "")
        self._secrets = [secret for secret in (key, address.password) if secret]
        words = [rf"(?<!\w){re.escape(word)}(?!\w)(?::\d+)?" for word in (*self._secrets, address.hostname) if word]
        self._private = re.compile("|".join([_ADDRESS, _KEY_LIKE, *words]), re.IGNORECASE)

    def reply(self, text: str) -> str:
        """A placeholder such as `EMPTY` is no secret, and replacing it could change an answer."""
        for secret in self._secrets:
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[hidden]")
        return well_formed(text)

    def details(self, details: dict[str, Any]) -> dict[str, Any]:
        return json.loads(self.reply(json.dumps(details, default=str, skipkeys=True)))

    def error(self, text: str) -> str:
        text = self._private.sub("[hidden]", self.reply(text)[: 20 * _LONGEST_ERROR])
        return re.sub(r"[\s\x00-\x1f]+", " ", text)[:_LONGEST_ERROR]
