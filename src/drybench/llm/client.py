"""A model that hundreds of threads can call: capped, recorded, and retried within bounds."""

import logging
import random
import re
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass

from drybench.errors import Unfinished
from drybench.hashing import digest
from drybench.llm.answers import Answer, Redactor, Transport, split_thoughts
from drybench.llm.faults import Fault
from drybench.llm.prices import Tariff, Usage, input_bound
from drybench.llm.settings import ModelSettings
from drybench.llm.spending import Lane, Ledger
from drybench.llm.types import CallLog, Message, Reply

_LONGEST_BACK_OFF_S = 60
_LONGEST_RECONNECT_WAIT_S = 8
_MOST_GIVEN_UP = 5
_PROBE_TOKENS = 256
_REMEMBERED_CONVERSATIONS = 10_000

logger = logging.getLogger(__name__)


def preflight(settings: ModelSettings) -> None:
    """Raise `UserError` for what would fail every call, without making one."""
    settings.api_key()
    _tariff(settings)
    if settings.provider == "python":
        _transport(settings, None)


def _tariff(settings: ModelSettings) -> Tariff | None:
    return None if settings.provider == "python" and settings.price is None else Tariff(settings)


def _transport(settings: ModelSettings, key: str | None) -> Transport:
    if settings.provider == "python":
        from drybench.llm.scigym import ClassTransport

        return ClassTransport(settings, key)
    if settings.provider == "anthropic":
        from drybench.llm.anthropic_messages import AnthropicMessages

        return AnthropicMessages(settings, key)
    from drybench.llm.openai_chat import OpenAIChat

    return OpenAIChat(settings, key)


@dataclass
class _Call:
    """One `complete`, and what is left of its retries."""

    messages: list[Message]
    log: CallLog
    priority: float
    expected_model: str | None
    output_limit: int
    highest_output_limit: int
    refusals_left: int
    max_attempts: int
    failures: int = 0

    @property
    def is_under_way(self) -> bool:
        return any(message["role"] == "assistant" for message in self.messages)


class _NoLog:
    def attempt(self, *_: object, **__: object) -> None:
        pass

    failure = reply = attempt


class Client:
    def __init__(self, settings: ModelSettings, ledger: Ledger) -> None:
        self.settings = settings
        key = settings.api_key()
        self._ledger = ledger
        self._lane = Lane(digest([settings.provider, settings.name, settings.base_url])[:8], settings.concurrency)
        self._tariff = _tariff(settings)
        self._transport = _transport(settings, key)
        self._redact = Redactor(key, settings.base_url)
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._first_model: str | None = None
        self._unanswered: list[float] = []
        self._given_up = 0
        self._input_tokens: OrderedDict[int, int] = OrderedDict()
        self._has_replied = self._warned_of_truncation = False

    @property
    def stopped(self) -> str | None:
        """Why this model takes no more calls, if so."""
        return self._lane.stopped

    def stop(self, reason: str) -> None:
        """Make every waiting and later call raise `Unfinished`. Calls in flight are paid for, and end as usual."""
        self._ledger.stop(self._lane, reason)
        self._stopping.set()

    def complete(
        self, messages: list[Message], log: CallLog, priority: float = 0, expected_model: str | None = None
    ) -> Reply:
        """The next reply of a conversation. Raises `Unfinished` if the infrastructure cannot give one."""
        settings = self.settings
        limits = settings.max_output_tokens, settings.raise_output_limit_to or 0
        retries = settings.retry_refusals, settings.max_attempts
        return self._run(_Call(messages, log, priority, expected_model, *limits, *retries))

    def worst_case_usd(self, input_tokens: int) -> float:
        """0 for a model that is free or not metered."""
        return self._tariff.worst_case(input_tokens, self.settings.max_output_tokens) if self._tariff else 0

    def probe(self) -> Reply:
        """One tiny call, which the ledger counts."""
        thinking = self.settings.thinking if isinstance(self.settings.thinking, int) else 0
        limit = min(self.settings.max_output_tokens, thinking + _PROBE_TOKENS)
        messages = [Message(role="user", content="Reply with the word OK.")]
        attempts = min(self.settings.max_attempts, 2)
        return self._run(_Call(messages, _NoLog(), 0, None, limit, 0, refusals_left=0, max_attempts=attempts))

    def _halt(self, why: str) -> None:
        self.stop(f"model '{self.settings.name}' is stopped: {why}")

    def _run(self, call: _Call) -> Reply:
        while True:
            try:
                if reply := self._request(call):
                    return reply
            except Fault as fault:
                self._wait_to_retry(call, fault)

    def _request(self, call: _Call) -> Reply | None:
        """One request, from reservation to settlement. None if the settings ask for another."""
        tokens = input_bound(call.messages)
        worst = self._tariff.worst_case(tokens, call.output_limit) if self._tariff else None
        reservation = self._ledger.reserve(self._lane, worst or 0, call.priority)
        cost: float | None = 0.0
        rate_limit_s = None
        try:
            if self.stopped:
                raise Unfinished(self.stopped)
            call.log.attempt(worst, tokens + call.output_limit)
            cost = worst
            try:
                reply = self._to_reply(self._send(call), worst)
            except Fault as fault:
                cost = worst if fault.billed else 0.0
                if fault.kind == "rate_limit":
                    rate_limit_s = max(fault.retry_after_s, self._back_off_s(call, fault))
                call.log.failure(fault.message, cost)
                raise
            cost = worst if reply.cost_usd is None else reply.cost_usd
            return self._keep_or_discard(call, reply, worst)
        finally:
            self._ledger.settle(reservation, cost or 0, rate_limit_s)

    def _send(self, call: _Call) -> Answer:
        try:
            answer = self._transport.send(call.messages, call.output_limit)
        except Fault as fault:
            fault.message = self._redact.error(fault.message)
            if fault.rejected and call.is_under_way:
                fault.kind = "stop_episode"  # the same settings passed a turn ago
            if reason := self._reason_to_stop(fault, call):
                fault.kind = "stop_model"
                self._halt(reason)  # before this call's slot goes to the next
            if fault.kind != "context_full" and fault.kind != "refused":
                raise
            return Answer(
                ending=fault.kind, usage=None if fault.billed else Usage(0, 0), details={"error": fault.message}
            )
        self._unanswered, self._has_replied, self._given_up = [], True, 0
        if answer.usage and self._input_stopped_growing(call.messages, answer.usage.input):
            answer.details["input_truncated"] = True
        return answer

    def _reason_to_stop(self, fault: Fault, call: _Call) -> str | None:
        """Why no other call can succeed either, if so."""
        with self._lock:
            times = self._unanswered = [*self._unanswered, time.monotonic()] if fault.kind == "unreachable" else []
        last_attempt = call.failures + 1 >= call.max_attempts
        unanswered_for_long = len(times) >= 3 and times[-1] - times[0] >= self.settings.unreachable_s
        if unanswered_for_long or (last_attempt and len(times) >= call.max_attempts and not fault.billed):
            return f"the server cannot be reached; check base_url and the proxy variables: {fault.message}"
        if last_attempt and fault.kind == "unreadable" and not self._has_replied:
            return f"the server does not answer as a model does; check base_url: {fault.message}"
        window = re.search(r"maximum context length is (\d+)", fault.message)
        if window and int(window[1]) <= call.output_limit and not call.is_under_way:
            return f"lower max_output_tokens, which alone fills the model's window ({fault.message})"
        if fault.retry_after_s > self.settings.max_retry_wait_s:
            return f"the provider asks to wait {fault.retry_after_s:.0f} s ({fault.message})"
        return fault.message if fault.kind == "stop_model" else None

    def _wait_to_retry(self, call: _Call, fault: Fault) -> None:
        wait_s = max(self._back_off_s(call, fault), fault.retry_after_s * random.uniform(1, 1.1))
        call.failures += 1
        if fault.kind in ("stop_model", "stop_episode"):
            raise Unfinished(self.stopped or fault.message) from None
        if call.failures >= call.max_attempts:
            # Only first turns count, so that a few conversations that always fail cannot block the rest.
            self._given_up += not call.is_under_way
            if self._given_up >= _MOST_GIVEN_UP:
                self._halt(f"{self._given_up} conversations in a row got no reply; the last: {fault.message}")
            raise Unfinished(f"no reply after {call.failures} attempts; the last: {fault.message}") from None
        self._stopping.wait(wait_s)

    def _back_off_s(self, call: _Call, fault: Fault) -> float:
        longest = _LONGEST_RECONNECT_WAIT_S if fault.kind == "unreachable" else _LONGEST_BACK_OFF_S
        doubled = self.settings.retry_wait_s * 2 ** min(call.failures, 30)
        return min(doubled, longest, self.settings.max_retry_wait_s) * random.uniform(0.5, 1)

    def _to_reply(self, answer: Answer, worst: float | None) -> Reply:
        thought, text = split_thoughts(answer.text)
        reasoning = "\n\n".join(filter(None, [answer.reasoning, thought]))
        details = answer.details | {"price": self._tariff and self._tariff.source}
        if self.settings.answer_from_reasoning and reasoning and not text.strip():
            text, details["answer_from_reasoning"] = reasoning, True
        cost = None
        if self._tariff and answer.usage:
            cost = self._tariff.cost(answer.usage)
        elif worst == 0 or self.settings.provider != "python":
            cost, details["cost_is_worst_case"] = worst, True
        usage, redact = answer.usage or Usage(0, 0), self._redact
        return Reply(
            text=redact.reply(text),
            ending=answer.ending,
            reasoning=redact.reply(reasoning),
            model=redact.reply(str(answer.model)) if answer.model else None,
            input_tokens=usage.input,
            output_tokens=usage.output,
            cost_usd=cost,
            details=redact.details(details),
        )

    def _keep_or_discard(self, call: _Call, reply: Reply, worst: float | None) -> Reply | None:
        if worst and reply.cost_usd and reply.cost_usd > worst:
            self._halt(
                "a call cost more than its worst case, so the cap cannot be kept. Check its price, or set "
                "output_limit_parameter: max_tokens if the server ignores the limit"
            )
        if reason := self._reason_to_discard(call, reply):
            call.log.failure(reason, reply.cost_usd, reply.input_tokens, reply.output_tokens)
            return None
        call.log.reply(reply)
        return reply

    def _reason_to_discard(self, call: _Call, reply: Reply) -> str | None:
        with self._lock:
            self._first_model = self._first_model or call.expected_model or reply.model
        for expected in (call.expected_model, self._first_model):
            if reply.model and expected and reply.model != expected:
                reason = f"replies now come from '{reply.model}', not from '{expected}' as before"
                self._halt(f"{reason}; name a fixed version of the model")
                return reason
        if reply.ending == "refused" and call.refusals_left:
            call.refusals_left -= 1
            return "refused; asking again (retry_refusals)"
        if reply.ending == "length" and call.output_limit < call.highest_output_limit:
            call.output_limit = min(2 * call.output_limit, call.highest_output_limit)
            return f"cut short; asking again for up to {call.output_limit} tokens (raise_output_limit_to)"
        return None

    def _input_stopped_growing(self, messages: list[Message], tokens: int) -> bool:
        """Ollama drops the start of a long conversation without a word. Only the count of input tokens shows it."""
        contents = tuple(message["content"] for message in messages)
        with self._lock:
            truncated = tokens <= self._input_tokens.get(hash(contents[:-2]), 0)
            self._input_tokens[hash(contents)] = tokens
            if len(self._input_tokens) > _REMEMBERED_CONVERSATIONS:
                self._input_tokens.popitem(last=False)
            if truncated and not self._warned_of_truncation:
                self._warned_of_truncation = True
                logger.warning(
                    "model '%s' counts %d input tokens, no more than a turn before: its server may be dropping "
                    "history. Raise the context window on the server (Ollama: OLLAMA_CONTEXT_LENGTH).",
                    self.settings.name,
                    tokens,
                )
        return truncated
