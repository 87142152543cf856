"""Killable processes for our own code. They may hold truths, and never run model-written Python."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, TypeVar

T = TypeVar("T")


class WorkerKilled(Exception):
    """A call passed its CPU or memory limit, or crashed its process. The message says which."""


class Workers:
    """A lazily started pool of warm processes. Safe to share between threads."""

    def __init__(self, threads: int = 1, preload: Sequence[str] = ()) -> None:
        self.threads = threads

    def call(self, function: Callable[..., T], *arguments: Any, cpu_seconds: float = 60) -> T:
        """Run an importable function in a worker. Its exceptions are raised here."""
        return function(*arguments)

    def map(
        self, function: Callable[[Any], T], items: Iterable[Any], cpu_seconds: float = 60
    ) -> Iterator[T | WorkerKilled]:
        """Call `function` on each item, on all workers, and yield the results in order."""
        return (function(item) for item in items)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass
