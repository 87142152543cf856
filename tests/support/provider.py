"""A loopback stand-in for OpenAI's and Anthropic's servers, with their caching rules, a bill, and faults to inject.

    with Provider(reply=lambda messages: "OK") as provider:
        config = {"method": "chat", "model": provider.model("anthropic")}

`reply` gets role/content dicts, system first, and returns a text, a `Say` or a `Fault`. It runs in many threads.
A token is four bytes.
"""

import hashlib
import json
import socket
import socketserver
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

PRICE = {"input": 3.0, "output": 15.0, "cache_read": 0.3, "cache_write": 3.75}
MIN_CACHED_TOKENS = 1024
ANTHROPIC_LOOK_BACK = 20
ANTHROPIC_ENDINGS = {"stop": "end_turn", "length": "max_tokens", "refused": "refusal"}
OPENAI_ENDINGS = {"refused": "content_filter"}


@dataclass(frozen=True)
class Say:
    """A whole reply with more to it than its text."""

    text: str | None = ""
    ending: str | None = "stop"
    """`stop`, `length`, `refused`, or any raw value."""
    reasoning: str = ""
    reasoning_field: str = "reasoning"
    model: str | None = None
    usage: dict | None = None
    """Served in place of the true usage; `{}` serves none."""


@dataclass(frozen=True)
class Fault:
    """A request that gives no reply.

    `status`: that status with `error` (an error object) or `body` (JSON, or bytes as they are); free.
    `disconnect`, `silent`: no response. `ends_early`: half a reply, closed cleanly. `breaks`: half a reply, then the
    connection drops. `stalls`: half a reply, then silence. `trickles`: padding for ever. `error_in_stream`: half a
    reply, then `error`. All but `status` are billed as a reply of `text`.
    """

    kind: str = "status"
    status: int = 500
    error: dict = field(default_factory=lambda: {"type": "api_error", "message": "Something went wrong."})
    body: object = None
    headers: dict = field(default_factory=dict)
    text: str = "Half of a reply that never arrives whole."


def error(status, kind, message="No.", headers=None, **fields):
    return Fault(status=status, error={"type": kind, "message": message, **fields}, headers=headers or {})


def rate_limit(retry_after_s=0.01):
    return error(429, "rate_limit_error", "Slow down.", {"retry-after": str(retry_after_s)})


OVERLOADED = error(529, "overloaded_error", "Overloaded.")
BAD_KEY = error(401, "authentication_error", "The key is not valid.")
NO_CREDIT = error(402, "payment_required", "Add credit.")
QUOTA = error(429, "insufficient_quota", "You exceeded your current quota.", code="credit_balance_exhausted")
UNKNOWN_MODEL = error(404, "not_found_error", "No such model.")
BAD_REQUEST = error(400, "invalid_request_error", "temperature is not supported.")
CONTEXT_FULL = error(400, "invalid_request_error", "prompt is too long", code="context_length_exceeded")
POLICY = error(400, "invalid_request_error", "Flagged.", code="content_policy_violation")
REFUSAL = Say(ending="refused")
EMPTY = Say(None)

TRANSIENT = {
    "rate limit": rate_limit(),
    "408": Fault(status=408),
    "409": Fault(status=409),
    "500": Fault(),
    "502 page": Fault(status=502, body=b"<html>Bad gateway</html>"),
    "overloaded": OVERLOADED,
    "error with 200": Fault(status=200),
    "200 that is not JSON": Fault(status=200, body=b"<html>Hello</html>"),
    "200 without a reply": Fault(status=200, body={"choices": None}),
    "disconnect": Fault("disconnect"),
    "ends early": Fault("ends_early"),
    "breaks": Fault("breaks"),
    "error in stream": Fault("error_in_stream", error=OVERLOADED.error),
}
SLOW = {kind: Fault(kind) for kind in ("silent", "stalls", "trickles")}
"""Transient too, but they last until the model's `idle_timeout_s` or `timeout_s`."""


def in_turn(*replies):
    """A `reply` that serves these one after another, and then the last for ever."""
    rest = iter(replies)
    return lambda messages: next(rest, replies[-1])


@dataclass
class Request:
    sdk: str
    messages: list
    parameters: dict
    headers: dict
    path: str
    time: float
    served: object = None
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    input_usd: float = 0.0
    cost_usd: float = 0.0


def tokens(text):
    return (len(text.encode(errors="replace")) + 3) // 4


class Provider:
    def __init__(self, reply=lambda messages: "OK", delay_s=0.0, price=PRICE, chunk_chars=80, tls=None):
        self.reply, self.delay_s, self.price, self.chunk_chars = reply, delay_s, price, chunk_chars
        self.log = []
        self.in_flight = self.peak_in_flight = 0
        self.clock = time.monotonic
        """What the cache's lifetime is measured by."""
        self.closing = threading.Event()
        self._cache = {}
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        with suppress(OSError):
            self._server.socket.shutdown(socket.SHUT_RDWR)
        self._server.shutdown()
        self._server.server_close()

    def model(self, sdk="openai", **overrides):
        """The config's `model` entry."""
        url = self.url if sdk == "anthropic" else f"{self.url}/v1"
        entry = {"provider": sdk, "name": "scripted", "base_url": url, "price": dict(self.price), "retry_wait_s": 0.01}
        return entry | overrides

    @property
    def bill_usd(self):
        return sum(request.cost_usd for request in self.log)

    def serve(self, request):
        """What to send, after billing for it."""
        with self._lock:
            self.log.append(request)
            self.in_flight += 1
            self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            served = request.served = _invalid(request) or self.reply(request.messages)
            if isinstance(served, Fault) and served.kind == "status":
                return served, None
            say = _within_limit(served if isinstance(served, Say) else Say(getattr(served, "text", served)), request)
            self._bill(request, say)
            if self.delay_s:
                self.closing.wait(self.delay_s)
            return served if isinstance(served, Fault) else None, say
        finally:
            with self._lock:
                self.in_flight -= 1

    def _bill(self, request, say):
        prefixes, running = [], hashlib.sha1(f"{request.sdk} {request.parameters['model']}".encode())
        for message in request.messages:
            running.update(f"\0{message['role']}\0{message['content']}".encode())
            request.input_tokens += tokens(message["content"]) + 4
            if request.input_tokens >= MIN_CACHED_TOKENS:
                prefixes.append((running.digest(), request.input_tokens))
        control = request.parameters.get("cache_control")
        for_an_hour = bool(control) and control.get("ttl") == "1h"
        now = self.clock()
        with self._lock:
            hits = [size for key, size in prefixes[-ANTHROPIC_LOOK_BACK:] if self._cache.get(key, now) > now]
            if request.sdk == "openai":
                request.cache_read_tokens = max(hits, default=0) // 128 * 128
                self._cache.update((key, now + 300) for key, _ in prefixes)
            elif control and prefixes:
                request.cache_read_tokens = max(hits, default=0)
                request.cache_write_tokens = request.input_tokens - request.cache_read_tokens
                self._cache[prefixes[-1][0]] = now + (3600 if for_an_hour else 300)
        request.output_tokens = tokens(say.text or "") + tokens(say.reasoning)
        price = {"cache_read": self.price["input"], "cache_write": 1.25 * self.price["input"]} | self.price
        plain = request.input_tokens - request.cache_read_tokens - request.cache_write_tokens
        written = request.cache_write_tokens * (2 * price["input"] if for_an_hour else price["cache_write"])
        request.input_usd = (plain * price["input"] + request.cache_read_tokens * price["cache_read"] + written) / 1e6
        request.cost_usd = request.input_usd + request.output_tokens * price["output"] / 1e6


def _invalid(request):
    """What real servers refuse."""
    texts = [message["content"] for message in request.messages]
    try:
        "".join(texts).encode()
    except UnicodeEncodeError:
        return error(400, "invalid_request_error", "The body is not valid JSON: lone surrogate.")
    if any("\0" in text or not text.strip() for text in texts):
        return error(400, "invalid_request_error", "A message is empty or holds a NUL.")
    if None in request.parameters.values():
        return error(400, "invalid_request_error", "A parameter is null.")
    return None


def _within_limit(say, request):
    limit = request.parameters.get("max_tokens") or request.parameters["max_completion_tokens"]
    if tokens(say.text or "") + tokens(say.reasoning) <= limit:
        return say
    reasoning = say.reasoning.encode()[: 4 * limit].decode(errors="ignore")
    text = (say.text or "").encode()[: 4 * (limit - tokens(reasoning))].decode(errors="ignore")
    return Say(text, "length", reasoning, say.reasoning_field, say.model, say.usage)


def _pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text or ""), size)]


def _openai(request, say, size):
    """The unstreamed body and the stream's events."""
    usage = {
        "prompt_tokens": request.input_tokens,
        "completion_tokens": request.output_tokens,
        "total_tokens": request.input_tokens + request.output_tokens,
        "prompt_tokens_details": {"cached_tokens": request.cache_read_tokens},
    }
    usage = usage if say.usage is None else say.usage or None
    head = {"id": "chatcmpl-1", "created": 0, "model": say.model or request.parameters["model"]}
    ending = OPENAI_ENDINGS.get(say.ending, say.ending)
    if not request.parameters.get("stream"):
        message = {"role": "assistant", "content": say.text}
        message |= {say.reasoning_field: say.reasoning} if say.reasoning else {}
        choice = {"index": 0, "message": message, "finish_reason": ending}
        return head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    head["object"] = "chat.completion.chunk"
    deltas = [{"role": "assistant"}, *({say.reasoning_field: piece} for piece in _pieces(say.reasoning, size))]
    deltas += [{"content": piece} for piece in _pieces(say.text, size)]
    events = [head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    events.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": ending}]})
    if request.parameters.get("stream_options", {}).get("include_usage"):
        events.append(head | {"choices": [], "usage": usage})
    return events


def _anthropic(request, say, size):
    usage = {
        "input_tokens": request.input_tokens - request.cache_read_tokens - request.cache_write_tokens,
        "cache_read_input_tokens": request.cache_read_tokens,
        "cache_creation_input_tokens": request.cache_write_tokens,
        "output_tokens": request.output_tokens,
    }
    usage = usage if say.usage is None else say.usage
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": say.model or request.parameters["model"]}
    ending = {"stop_reason": ANTHROPIC_ENDINGS.get(say.ending, say.ending)}
    blocks = [(kind, text) for kind, text in (("thinking", say.reasoning), ("text", say.text)) if text]
    if not request.parameters.get("stream"):
        return head | ending | {"content": [{"type": kind, kind: text} for kind, text in blocks], "usage": usage}
    start = head | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": start}]
    for index, (kind, text) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": {"type": kind, kind: ""}})
        for piece in _pieces(text, size):
            delta = {"type": f"{kind}_delta", kind: piece}
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    closing = {"type": "message_delta", "delta": ending, "usage": {"output_tokens": usage.get("output_tokens")}}
    return [*events, closing, {"type": "message_stop"}]


def _event(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _plain(content):
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            while (request := self._receive()) and self._respond(request):
                pass

    def _receive(self):
        line = self.rfile.readline().decode()
        headers = {}
        while header := self.rfile.readline().decode().strip():
            name, _, value = header.partition(":")
            headers[name.lower()] = value.strip()
        content = self.rfile.read(int(headers.get("content-length", 0)))
        if not content or len(content) < int(headers["content-length"]) or self.server.provider.closing.is_set():
            return None
        body, path = json.loads(content), line.split()[1]
        messages = [{"role": "system", "content": body.pop("system")}] if "system" in body else []
        messages = [{"role": m["role"], "content": _plain(m["content"])} for m in messages + body.pop("messages")]
        sdk = "anthropic" if path.endswith("/messages") else "openai"
        return Request(sdk, messages, body, headers, path, time.time())

    def _respond(self, request):
        """False to close the connection."""
        provider = self.server.provider
        fault, say = provider.serve(request)
        kind = fault and fault.kind
        failure = fault and {"error": fault.error} | ({"type": "error"} if request.sdk == "anthropic" else {})
        if kind == "status":
            body = failure if fault.body is None else fault.body
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self._send([body], status=fault.status, headers=fault.headers)
            return True
        if kind in ("disconnect", "silent"):
            return kind == "silent" and self._wait_for_hang_up()
        reply = (_anthropic if request.sdk == "anthropic" else _openai)(request, say, provider.chunk_chars)
        if streams := isinstance(reply, list):
            chunks = [*map(_event, reply), *[b"data: [DONE]\n\n"] * (request.sdk == "openai")]
            half = [*chunks[:2], _event(failure)] if kind == "error_in_stream" else chunks[:2]
        else:
            chunks = [json.dumps(reply).encode()]
            half = [json.dumps(failure).encode() if kind == "error_in_stream" else chunks[0][:60]]
        ends = kind not in ("breaks", "stalls", "trickles")
        self._send(half if fault else chunks, "text/event-stream" if streams else "application/json", ends=ends)
        while kind == "trickles" and not provider.closing.wait(0.02):
            self.wfile.write(b"3\r\n:\n\n\r\n" if streams else b"1\r\n \r\n")
        return self._wait_for_hang_up() if kind == "stalls" else ends

    def _send(self, chunks, content_type="application/json", status=200, headers=None, ends=True):
        fields = {"content-type": content_type, "transfer-encoding": "chunked"} | (headers or {})
        head = f"HTTP/1.1 {status} -\r\n" + "".join(f"{name}: {value}\r\n" for name, value in fields.items()) + "\r\n"
        body = b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks if chunk)
        self.wfile.write(head.encode() + body + b"0\r\n\r\n" * ends)

    def _wait_for_hang_up(self):
        self.rfile.read(1)
        return False
