"""What the two SDKs have in common.

Requests go through each SDK's `post`, and replies are read as plain JSON. That costs less CPU than the typed methods,
and lets one deadline and one reading of errors cover every byte, streamed or not.
"""

import json
import socket
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import closing
from types import ModuleType
from typing import Any
from urllib.request import getproxies

import httpx2

from drybench.errors import UserError
from drybench.llm.answers import Answer, well_formed
from drybench.llm.faults import Fault, classify
from drybench.llm.settings import ModelSettings
from drybench.llm.types import Message

NO_KEY = "no-key"
"""Given no key at all, an SDK would send the one in the environment."""

_CONNECT_S = 10
_STREAM_IDLE_S = 300
_LONGEST_REPLY_BYTES = 200_000_000
# Routers drop a connection that is quiet for minutes, as it is while a model thinks.
_KEEP_ALIVE = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)] + [
    (socket.IPPROTO_TCP, getattr(socket, name), seconds)
    for name, seconds in {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 15}.items()
    if hasattr(socket, name)
]
_NEVER_SENT = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.ProxyError,
    httpx2.UnsupportedProtocol,
    httpx2.LocalProtocolError,
)


class HttpTransport(ABC):
    sdk: ModuleType
    path: str
    streams_by_default: bool

    def __init__(self, settings: ModelSettings, key: str | None) -> None:
        self.settings = settings
        self.key = key
        self.streams = self.streams_by_default if settings.stream is None else settings.stream
        idle_s = settings.idle_timeout_s or (_STREAM_IDLE_S if self.streams else settings.timeout_s)
        self._timeout = httpx2.Timeout(min(idle_s, settings.timeout_s), connect=_CONNECT_S)
        self._proxied = bool(getproxies().keys() & {"http", "https", "all"})
        plain = (settings.base_url or "").startswith("http:")
        try:
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else httpx2.create_ssl_context()
            self._idle = [self._new_client()]
        except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
            raise UserError(
                f"cannot connect to model '{settings.name}' ({type(error).__name__}); "
                "check base_url, SSL_CERT_FILE, SSL_CERT_DIR and the proxy variables"
            ) from None

    @abstractmethod
    def connect(self, **options: Any) -> Any:
        """The SDK's client."""

    @abstractmethod
    def parameters(self, output_limit: int) -> dict[str, Any]:
        """All of a request but the conversation."""

    def conversation(self, messages: list[Message]) -> dict[str, Any]:
        return {"messages": messages}

    @abstractmethod
    def assemble(self, events: Iterable[dict[str, Any]]) -> dict[str, Any]:
        """A stream's events as the body of an unstreamed reply."""

    @abstractmethod
    def read(self, body: dict[str, Any]) -> Answer:
        """Raises `Fault` if the body holds no whole reply."""

    def send(self, messages: list[Message], output_limit: int) -> Answer:
        parameters = self.parameters(output_limit)
        sendable = [Message(role=message["role"], content=_sendable(message["content"])) for message in messages]
        content = json.dumps({**parameters, **self.conversation(sendable)}).encode()
        try:
            client = self._idle.pop()
        except IndexError:
            client = self._new_client()
        try:
            answer = self._exchange(client, content)
        finally:
            self._idle.append(client)
        answer.details["sent"] = parameters
        return answer

    def _new_client(self) -> Any:
        """One for each call in flight: a shared pool scans all of its connections twice a request."""
        options: dict[str, Any] = {"verify": self._tls, "follow_redirects": False}
        if not self._proxied:  # given a transport, the SDK would ignore the proxy variables
            options["transport"] = httpx2.HTTPTransport(verify=self._tls, socket_options=_KEEP_ALIVE)
        http_client = self.sdk.DefaultHttpxClient(**options)
        return self.connect(api_key=self.key or NO_KEY, max_retries=0, timeout=self._timeout, http_client=http_client)

    def _exchange(self, client: Any, content: bytes) -> Answer:
        deadline = time.monotonic() + self.settings.timeout_s
        try:
            response = client.post(self.path, cast_to=httpx2.Response, content=content, stream=True)
        except self.sdk.APIStatusError as error:
            raise classify(error.status_code, error.body, error.response.headers) from None
        except self.sdk.APIConnectionError as error:
            raise _unanswered(error.__cause__ or error) from None
        except httpx2.HTTPError as error:  # in the body of an error
            raise Fault("transient", f"the reply broke off ({type(error).__name__})") from None
        try:
            with closing(response):
                chunks = _until(deadline, response.iter_bytes())
                if "event-stream" in response.headers.get("content-type", ""):
                    return self.read(self.assemble(_events(chunks)))
                return self.read(_parse(b"".join(chunks)))
        except (httpx2.HTTPError, self.sdk.APIConnectionError, OSError) as error:
            raise Fault("transient", f"the reply broke off ({type(error).__name__})", billed=True) from None
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
            raise Fault("unreadable", f"the reply cannot be read ({type(error).__name__})", billed=True) from None


def _sendable(text: str) -> str:
    return well_formed(text) if text and not text.isspace() else "(empty)"  # servers refuse an empty message


def _unanswered(error: BaseException) -> Fault:
    name = type(error).__name__
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return Fault("stop_model", "the server's certificate is not trusted; set SSL_CERT_FILE to your CA's file")
    if isinstance(error, _NEVER_SENT):
        return Fault("unreachable", f"cannot connect ({name}: {getattr(error, 'strerror', None) or error})")
    if isinstance(error, httpx2.TimeoutException):
        return Fault("transient", f"the server went silent ({name})", billed=True)
    return Fault("unreachable", f"the connection closed without an answer ({name})", billed=True)


def _until(deadline: float, chunks: Iterable[bytes]) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if time.monotonic() > deadline or size > _LONGEST_REPLY_BYTES:
            raise Fault("transient", "the reply did not end within timeout_s", billed=True)
        yield chunk


def _events(chunks: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            field, _, data = line.partition(b":")
            if field == b"data" and data.strip() not in (b"", b"[DONE]"):
                yield _parse(data)
            elif field == b"error":  # llama.cpp
                raise classify(200, json.loads(data))


def _parse(data: bytes) -> dict[str, Any]:
    body = json.loads(data.decode(errors="replace"))
    if isinstance(body, list) or body.get("error"):
        raise classify(200, body)
    return body


def count(usage: dict[str, Any], name: str) -> int:
    return max(0, int(usage.get(name) or 0))
