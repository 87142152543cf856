"""Model calls that are bought once."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, fields

from drybench.agents.contract import ContextFull, Refused
from drybench.episodes.record import Record
from drybench.hashing import digest
from drybench.llm.types import CallLog, Message, Reply

Complete = Callable[[list[Message], CallLog], Reply]
_MAX_PARALLEL_QUESTIONS = 32


class RecordedModel:
    """`may_spend` raises `Unfinished` if the episode must make no further request."""

    def __init__(self, record: Record, role: str, complete: Complete, may_spend: Callable[[], None], owner: int):
        self.record = record
        self.role = role
        self.complete = complete
        self.may_spend = may_spend
        self.owner = owner

    def conversation(self, system: str = "") -> "RecordedConversation":
        return RecordedConversation(self, system)

    def ask(self, prompt: str, system: str = "") -> str:
        return self.conversation(system).say(prompt).text

    def ask_all(self, prompts: Sequence[str], system: str = "") -> list[str]:
        conversations = [self.conversation(system) for _ in prompts]
        with ThreadPoolExecutor(_MAX_PARALLEL_QUESTIONS) as pool:
            # Not `map`, which cancels the rest when one raises: a replay must ask the same questions.
            futures = [pool.submit(one.say, prompt) for one, prompt in zip(conversations, prompts, strict=True)]
        if stopped := next((f.exception() for f in futures if not isinstance(f.exception(), Exception | None)), None):
            raise stopped
        return [future.result().text for future in futures]


class RecordedConversation:
    """Named by its place in the episode, so that a replay finds it even if a prompt now comes out differently.

    A method's own threads have no fixed order, so what they open is named by its first message instead.
    """

    def __init__(self, model: RecordedModel, system: str) -> None:
        self._model = model
        self._system = system
        self._messages: list[Message] = []
        self._turn = 0
        in_order = threading.get_ident() == model.owner
        self._name = str(model.record.next_number("conversation")) if in_order else None

    def say(self, text: str) -> Reply:
        record = self._model.record
        if self._name is None:
            content = digest([self._model.role, self._system, text])[:16]
            self._name = f"{content}-{record.next_number('conversation', content)}"
        call = _Call(self._model, self._name, self._turn)
        opening = {} if self._messages else {"system": self._system}
        message = record.past("message", self._name, self._turn) or call.append("message", text=text, **opening)
        request = [*self._messages, Message(role="user", content=message["text"])]
        if message.get("system"):
            request.insert(0, Message(role="system", content=message["system"]))
        past = record.past("reply", self._name, self._turn)
        reply = Reply(**{f.name: past[f.name] for f in fields(Reply)}) if past else self._model.complete(request, call)
        self._turn += 1
        if reply.ending == "refused":
            raise Refused(reply.text or "the model refused")
        if reply.ending == "context_full":
            raise ContextFull("the conversation outgrew the model's context window")
        self._messages = [*request, Message(role="assistant", content=reply.text)]
        return reply


@dataclass(frozen=True)
class _Call:
    model: RecordedModel
    conversation: str
    turn: int

    def attempt(self, worst_case_usd: float | None, worst_case_tokens: int) -> None:
        self.model.may_spend()
        self.append("attempt", worst_case_usd=worst_case_usd)

    def failure(self, error: str, cost_usd: float | None, input_tokens: int = 0, output_tokens: int = 0) -> None:
        self.append("failure", error=error, cost_usd=cost_usd, input_tokens=input_tokens, output_tokens=output_tokens)

    def reply(self, reply: Reply) -> None:
        self.append("reply", **asdict(reply))

    def append(self, kind: str, **values: object) -> dict:
        place = {"conversation": self.conversation, "turn": self.turn, "role": self.model.role}
        return self.model.record.append(kind, durable=kind == "reply", **place, **values)
