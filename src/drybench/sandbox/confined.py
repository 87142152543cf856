"""Confined processes for model-written Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from drybench.sandbox.workers import Workers


@dataclass(frozen=True)
class Limits:
    cpu_seconds: float = 600
    memory_mb: int = 4096
    output_chars: int = 10_000


@dataclass(frozen=True)
class CodeResult:
    output: str = ""
    """What the code printed, cut at the limit and marked if so; kept after an exception."""
    error: str | None = None
    """The exception with its type and the lines of the agent's code, or why the process was killed."""
    killed: bool = False
    value: Any = None
    """The JSON value of the variable that `run` asked for."""
    variables: list[str] = field(default_factory=list)
    """The names in `shared_variables`."""


class Sandbox:
    """One episode's Python. Each run gets fresh globals, the helpers, `experiment_history` and `shared_variables`."""

    def add_experiment(self, name: str, observation: Any) -> None:
        """Put a DataFrame in `experiment_history`. This starts no process."""
        raise NotImplementedError

    def run(self, code: str, result: str | None = None, inputs: Mapping[str, Any] | None = None) -> CodeResult:
        """Run code with the further globals `inputs`, and read the variable `result` afterwards."""
        raise NotImplementedError

    def snapshot(self) -> bytes:
        """The stored variables after the last run, as bytes that only a sandbox may open."""
        raise NotImplementedError

    def restore(self, snapshot: bytes) -> list[str]:
        """Replace the stored variables by a snapshot's, and return the names that could not be restored."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


@dataclass(frozen=True)
class Sandboxes:
    """How to confine code on this machine. Picklable; each process starts its own templates on first use."""

    confinement: Literal["required", "off"] = "required"
    hidden: tuple[Path, ...] = ()
    """Paths that stay unreadable even if they lie inside a folder that Python needs."""

    def self_test(self) -> str:
        """Prove that confinement holds, once per process, and name its kind. Raises `UserError` if it does not."""
        raise NotImplementedError

    def open(
        self,
        limits: Limits,
        helpers: Sequence[tuple[str, dict[str, Any]]] = (),
        workers: Workers | None = None,
    ) -> Sandbox:
        """A sandbox whose code starts with the names from `module.namespace(**arguments)` of each helper.

        With `workers`, a run takes one of that pool's compute slots, so that no more processes compute at once
        than the job has threads.
        """
        raise NotImplementedError
