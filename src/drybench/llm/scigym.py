"""Run a class that was written for SciGym's `LLM` interface as a model."""

import inspect
import threading
from abc import ABC, abstractmethod
from typing import Any

from drybench.errors import UserError
from drybench.hashing import digest
from drybench.llm.answers import Answer, split_thoughts, well_formed
from drybench.llm.faults import Fault, classify
from drybench.llm.prices import Usage
from drybench.llm.settings import ModelSettings
from drybench.llm.types import Message
from drybench.plugins import resolve

_KEPT_CONVERSATIONS = 2048


class LLM(ABC):
    """One conversation with a model. The object keeps the history."""

    def __init__(
        self,
        model_name: str,
        api_key: str,
        system_prompt: str,
        temperature: float = 1.0,
        max_length: int = 8192,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        self.model_name, self.api_key, self.system_prompt = model_name, api_key, system_prompt
        self.temperature, self.max_length = temperature, max_length
        self.input_total_tokens = self.output_total_tokens = 0
        self.initialize(*args, **kwargs)

    @abstractmethod
    def initialize(self, *args: Any, **kwargs: Any) -> None:
        """Connect, and start an empty history."""

    @abstractmethod
    def get_response(self, user_message: str) -> tuple[str, dict[str, Any]]:
        """The reply, and its `input_tokens`, `output_tokens` and `thoughts_tokens` where known."""

    @abstractmethod
    def get_messages(self) -> list[dict[str, str]]:
        """The history, as `role` and `content`."""


class ClassTransport:
    """Finds the object that holds a conversation by that conversation's text."""

    def __init__(self, settings: ModelSettings, key: str | None) -> None:
        self._class = resolve("model", settings.name, {})
        if not (inspect.isclass(self._class) and issubclass(self._class, LLM)):
            raise UserError(f"model '{settings.name}' must be a subclass of drybench.llm.scigym.LLM")
        if inspect.isabstract(self._class):
            raise UserError(f"model '{settings.name}' lacks {', '.join(sorted(self._class.__abstractmethods__))}")
        self._arguments = _arguments(self._class, settings, key)
        self._lock = threading.Lock()
        self._waiting: list[tuple[str, LLM]] = []

    def send(self, messages: list[Message], output_limit: int) -> Answer:
        *history, question = messages
        model = self._take(history) or self._rebuild(history)
        try:
            text, usage = model.get_response(question["content"])
            answer = Answer(text=(text or "") + "", usage=_usage(usage), details={"usage": usage})
        except Exception as error:  # the object is dropped, as its history may now hold half a turn
            if isinstance(status := getattr(error, "status_code", None), int):
                headers = getattr(getattr(error, "response", None), "headers", None)
                raise classify(status, getattr(error, "body", None) or str(error), headers) from None
            raise Fault("stop_episode", f"get_response raised {type(error).__name__}: {error}", billed=True) from None
        key = _key([*messages, Message(role="assistant", content=split_thoughts(answer.text)[1])])
        with self._lock:
            self._waiting = [(key, model), *self._waiting[: _KEPT_CONVERSATIONS - 1]]
        return answer

    def _take(self, history: list[Message]) -> LLM | None:
        wanted = _key(history)
        with self._lock:
            for position, (key, _) in enumerate(self._waiting):
                if key == wanted:
                    return self._waiting.pop(position)[1]
        return None

    def _rebuild(self, history: list[Message]) -> LLM:
        system = "\n\n".join(message["content"] for message in history if message["role"] == "system")
        try:
            model = self._class(system_prompt=system, **self._arguments)
        except Exception as error:
            raise Fault("stop_model", f"it cannot be created: {type(error).__name__}: {error}") from None
        turns = [message for message in history if message["role"] != "system"]
        if turns and not _restore(model, turns):
            raise Fault(
                "stop_episode",
                f"{self._class.__name__} keeps a history that cannot be restored, and recorded replies are never "
                "bought again. To continue, give it an add_message(role, content) that get_messages() reflects",
            )
        return model


def _arguments(model_class: type, settings: ModelSettings, key: str | None) -> dict[str, Any]:
    """What the config sets, and a stand-in for what the class demands and the config leaves out."""
    signature = inspect.signature(model_class)
    parameters = signature.parameters
    fallbacks = {"model_name": model_class.__name__, "api_key": "", "temperature": 1.0}
    required = {name for name, parameter in parameters.items() if parameter.default is parameter.empty}
    arguments: dict[str, Any] = {name: value for name, value in fallbacks.items() if name in required}
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    if takes_any:  # and passes them on to LLM
        arguments |= {name: fallbacks[name] for name in ("model_name", "api_key") if name not in parameters}
    if takes_any or "max_length" in parameters:
        arguments["max_length"] = settings.max_output_tokens
    given = {"api_key": key, "temperature": settings.temperature}
    arguments |= {name: value for name, value in given.items() if value is not None} | settings.arguments
    try:
        signature.bind(system_prompt="", **arguments)
    except TypeError as error:
        raise UserError(f"model '{settings.name}' cannot be created: {error}; see its `arguments`") from None
    return arguments


def _restore(model: Any, turns: list[Message]) -> bool:
    """Hand a new object the history, and believe only what it then reports."""
    try:
        for turn in turns:
            if hasattr(model, "add_message"):
                model.add_message(turn["role"], turn["content"])
            else:
                model.get_messages().append(dict(turn))
        return _key([message for message in model.get_messages() if message["role"] != "system"]) == _key(turns)
    except Exception:
        return False


def _key(messages: list[Message]) -> str:
    return digest([(message["role"], well_formed(message["content"])) for message in messages])


def _usage(usage: Any) -> Usage | None:
    try:
        output = int(usage["output_tokens"]) + int(usage.get("thoughts_tokens") or 0)
        return Usage(int(usage["input_tokens"]), output)
    except (TypeError, KeyError, ValueError):
        return None
