"""Properties and operators written as Python, by an agent or by a task's author. They run only in the sandbox."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from drybench.discovery.sequences.objects import decode, encode, parse
from drybench.errors import UserError
from drybench.sandbox.confined import Limits, Sandbox, Sandboxes
from drybench.settings import Settings

HELPERS = "drybench.labs.tiny.helpers"
MAX_CODE_CHARS = 100_000
CPU_SECONDS = 3
"""For one batch of sequences."""

_reused: ContextVar[tuple[ExitStack, dict["Script", Sandbox]]] = ContextVar("reused sandboxes")


@contextmanager
def reusing_sandboxes() -> Iterator[None]:
    """Inside this block each script keeps its sandbox, since opening one costs as much as twenty calls."""
    with ExitStack() as stack:
        stack.callback(_reused.reset, _reused.set(_reused.get((stack, {}))))
        yield


class RuleError(UserError):
    """Python failed. Where an agent wrote it, the lab turns this into a verdict on the submission."""


class Python(Settings):
    """Code that defines `rule(sequence)` for a property, or `step(sequence)` for an operator."""

    kind: Literal["python"] = "python"
    code: str = Field(max_length=MAX_CODE_CHARS)

    def definition(self, name: str) -> str:
        return f"def {name}(s):\n{textwrap.indent(self.code.rstrip(), '    ')}\n    return rule(s)\n"


@dataclass(frozen=True)
class Script:
    """Code that shares a sandbox with no other code. Failures raise `RuleError`."""

    code: str
    sandboxes: Sandboxes
    definitions: str = ""
    """Python that runs before the code."""

    def values(self, sequences: np.ndarray, name: str = "rule", strict: bool = True) -> np.ndarray:
        """A function's value for each sequence. Unless `strict`, it is NaN where the function fails."""
        found = self._run("values", name=name, sequences=decode(sequences), strict=strict)
        try:
            return np.array(found, dtype=float).reshape(len(sequences))
        except (TypeError, ValueError, OverflowError):
            raise RuleError(f"{name} must give one number for each sequence") from None

    def step(self, sequences: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        found = self._run("steps", seed=int(rng.integers(2**32)), sequences=decode(sequences))
        try:
            return encode(parse(text, sequences.shape[1]) for text in found).reshape(sequences.shape)
        except (TypeError, ValueError) as error:
            raise RuleError(f"step returned a bad sequence: {error}") from None

    def variables(self, names: Sequence[str]) -> dict[str, Any]:
        """The JSON values of those names that the code sets, and under `has_step` whether it defines `step`."""
        found = self._run("variables", wanted=list(names))
        return found if isinstance(found, dict) else {}

    def _run(self, job: str, seed: int = 0, **arguments: Any) -> Any:
        if len(self.code) > MAX_CODE_CHARS:
            raise RuleError(f"the code may have at most {MAX_CODE_CHARS:,} characters")
        limits = Limits(cpu_seconds=CPU_SECONDS, memory_mb=2048, output_chars=1000)
        call = {"job": job, "code": self.code.removeprefix("\ufeff"), "seed": seed} | arguments
        with reusing_sandboxes():
            stack, opened = _reused.get()
            if self not in opened:
                helpers = [(HELPERS, {"definitions": self.definitions, "harness": True})]
                opened[self] = stack.enter_context(self.sandboxes.open(limits, helpers))
            run = opened[self].run("outcome = _run(**call)", result="outcome", inputs={"call": call})
        if run.killed:
            raise RuleError(str(run.error).partition(". ")[0])
        outcome = run.value if isinstance(run.value, dict) else {}
        if "value" not in outcome:
            raise RuleError(str(run.error or outcome.get("error", "the code gave no result")))
        return outcome["value"]
