"""What an agent is: a function `solve(lab, context) -> submission`, and what it may use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from drybench.labs.open_lab import OpenLab
from drybench.llm.types import Reply
from drybench.sandbox.confined import CodeResult
from drybench.settings import Settings

T = TypeVar("T")


class Refused(Exception):
    """The model refused. Unless the method catches this, the episode is scored as `refused`."""


class ContextFull(Exception):
    """The conversation outgrew the model's window. Unless caught, the episode is scored as `context_full`."""


class Conversation(Protocol):
    def say(self, text: str) -> Reply:
        """Send a message after all earlier ones. On resume, the recorded message and its reply stand."""


class Model(Protocol):
    """A language model whose calls are journalled, capped and safe to make in parallel."""

    def conversation(self, system: str = "") -> Conversation: ...

    def ask(self, prompt: str, system: str = "") -> str:
        """One question, with no history."""

    def ask_all(self, prompts: Sequence[str], system: str = "") -> list[str]:
        """Several questions at once. Equal prompts get separate samples."""


class Python(Protocol):
    """The episode's sandbox. Runs are journalled, and stored variables outlast a kill of the run."""

    def add_experiment(self, name: str, observation: pd.DataFrame) -> None:
        """Put an observation in the code's `experiment_history`."""

    def run(self, code: str, result: str | None = None) -> CodeResult:
        """Run model-written code, and read the variable `result` afterwards."""


class Context(Protocol):
    """After a kill the method runs again from its start, and all that went through here is replayed."""

    settings: Any
    rng: np.random.Generator

    def model(self, role: str = "main") -> Model:
        """The model that the config gives this role under `models`, or else the agent's `model`."""

    def sandbox(self, memory_mb: int = 4096, output_chars: int = 10_000, helpers: Sequence[str] = ()) -> Python:
        """The sandbox, with the lab's helpers and those of further truth-free modules. The first call sets it up."""

    def step(self, name: str, function: Callable[[], T]) -> T:
        """Journal the JSON result of something that cannot be recomputed exactly; on resume, return the record."""

    def note(self, title: str, content: Any) -> None:
        """Journal a JSON value for the episode's page: text, a mapping, or a list of mappings (shown as a table)."""

    def compute(self, function: Callable[..., T], *arguments: Any, cpu_seconds: float = 600) -> T:
        """Run an importable function in a killable worker, on one of the job's cores. May raise `WorkerKilled`."""


Solve = Callable[[OpenLab, Context], str]


@dataclass(frozen=True)
class Method:
    """A solve function with what the planner must know of it."""

    solve: Solve
    settings: type[Settings] | None = None
    """The keys that a config may give the agent. Without it, any keys under `settings` are passed on."""
    labs: Sequence[str] | Callable[[Any], Sequence[str]] | None = None
    """The labs that it supports, or a function of the settings that gives them; None for all."""
    roles: Sequence[str] | None = None
    """The models that it calls. None: whichever the config gives. Empty: none."""
    version: str | None = None
    """Names the frozen prompts and defaults of a method that calls a model. Without it, the source is hashed."""
    converses: bool = False
    """Whether it plays in turns, and so gets the protocol's `extra_turns`."""
    runs_code: bool = False
    """Whether it uses the sandbox, whose self-test must then pass before any model call."""
    preflight: Callable[[Any, str], dict[str, str]] | None = None
    """Called with the settings and the lab's name before any episode. Raises `UserError`, or gives versions."""
    prompts: Path | None = None
    """Its folder of prompt templates, whose hash every result records."""

    def __call__(self, lab: OpenLab, context: Context) -> str:
        return self.solve(lab, context)


def method(**declared: Any) -> Callable[[Solve], Method]:
    """Decorate a solve function with the fields of `Method`."""
    return lambda solve: Method(solve, **declared)
