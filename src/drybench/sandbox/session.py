"""The owner's end of one sandbox process. It reads only JSON and opaque bytes from it, each up to a size."""

import json
import pickle
import signal
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from drybench.errors import Unfinished
from drybench.sandbox import kernel, scratch
from drybench.sandbox.execution import MAX_VALUE_BYTES
from drybench.sandbox.launch import Template
from drybench.sandbox.process import NONSENSE, Allowance, Exchange, Group, Process, Stopped
from drybench.sandbox.startup import Setup
from drybench.sandbox.variables import MAX_SNAPSHOT_BYTES

MAX_THREADS = 64
_MAX_PROCESSES = 4  # the sandbox and its stand-by, and earlier ones that are still dying
_MAX_STATUS_BYTES = 4 << 20
_OWN_WORK_CPU_SECONDS = 60
_LIBRARY_PAGES_MB = 256  # resident memory also counts the pages of libraries that a fork touches for the first time


class CannotStart(Unfinished):
    """A new process could not confine itself."""


@dataclass(frozen=True)
class Reply:
    error: str | None
    variables: list[str]
    value: Any
    snapshot: bytearray
    """Empty if unchanged."""


class Session:
    """The process is suspended between requests, so that nothing it has started goes on computing."""

    def __init__(self, template: Template, setup: Setup, descriptors: Sequence[int]) -> None:
        self._setup = setup
        self._group = Group(template)
        self._process = self._group.leader
        self._stand_by: Process | None = None
        self._needs_stand_by = False
        try:
            self._set_up(descriptors)
        except BaseException:
            self.close()
            raise

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def run(self, arguments: tuple, cpu_seconds: float) -> Reply:
        """After `Stopped`, call `kill` and `recover`."""
        self._group.signal(signal.SIGCONT)
        if self._needs_stand_by:
            self._fork_stand_by()
        reply = self._reply(self._send(("run", *arguments), cpu_seconds))
        if self._stand_by:
            self._stand_by.kill()
            self._stand_by = None
        return reply

    def restore(self, snapshot: bytes) -> Reply:
        return self._reply(self._send(("restore", snapshot)))

    def kill(self) -> None:
        """End the process that ran the code, and suspend the rest."""
        self._group.signal(signal.SIGSTOP)
        self._process.kill()
        self._group.await_exit(self._process.pid)

    def recover(self) -> bool:
        """Go on with the stand-by, if there is one."""
        if self._stand_by is None or self._group.size() > _MAX_PROCESSES:
            return False
        self._process, self._stand_by = self._stand_by, None
        self._needs_stand_by = True
        try:
            self._group.signal(signal.SIGCONT)
            self._status(self._send("take over"))
        except Stopped:
            return False
        self._group.signal(signal.SIGSTOP)
        return True

    def close(self) -> None:
        self._group.close()
        for process in filter(None, (self._process, self._stand_by)):
            process.channel.close()

    def _set_up(self, descriptors: Sequence[int]) -> None:
        try:
            status = self._status(self._send(self._setup, descriptors=descriptors))
        except Stopped as stopped:
            raise CannotStart(f"a sandbox could not start: {stopped}") from None
        if "confinement" in status:
            raise CannotStart(f"a sandbox could not confine itself: {status['confinement']}")
        if "helpers" in status:
            raise RuntimeError(f"a sandbox could not make its helpers: {status['helpers']}")

    def _fork_stand_by(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            pid = self._status(self._send(("fork",), descriptors=[theirs.fileno()])).get("pid")
        if pid == -1:
            raise Unfinished("this machine could not start another process for a sandbox")
        if not isinstance(pid, int) or pid == self._process.pid:
            raise Stopped(NONSENSE)
        self._stand_by = self._group.adopt(pid, ours)

    def _send(
        self,
        request: object,
        cpu_seconds: float = _OWN_WORK_CPU_SECONDS,
        descriptors: Sequence[int] = (),
    ) -> Exchange:
        memory_mb = self._setup.memory_mb + _LIBRARY_PAGES_MB
        allowance = Allowance(cpu_seconds, max(cpu_seconds, 1), memory_mb, self._check_all)
        exchange = Exchange(self._process, allowance)
        exchange.send(pickle.dumps(request), descriptors)
        return exchange

    def _status(self, exchange: Exchange) -> dict[str, Any]:
        status = _parse(exchange.receive(_MAX_STATUS_BYTES))
        if not isinstance(status, dict):
            raise Stopped(NONSENSE)
        return status

    def _reply(self, exchange: Exchange) -> Reply:
        status = self._status(exchange)
        value = _parse(exchange.receive(MAX_VALUE_BYTES))
        snapshot = exchange.receive(MAX_SNAPSHOT_BYTES + _MAX_STATUS_BYTES)
        self._group.signal(signal.SIGSTOP)
        exchange.finish()
        self._check_threads_and_files()
        error, variables = status.get("error"), status.get("variables")
        if not isinstance(error, str | None) or not isinstance(variables, list):
            raise Stopped(NONSENSE)
        self._needs_stand_by = kernel.LINUX and not status.get("complete")
        return Reply(error, [str(name) for name in variables], value, snapshot)

    def _check_all(self) -> None:
        self._check_threads_and_files()
        if self._group.size() > _MAX_PROCESSES:
            raise Stopped("it started other processes")

    def _check_threads_and_files(self) -> None:
        with suppress(psutil.NoSuchProcess):
            if self._process.usage.num_threads() > MAX_THREADS:
                raise Stopped(f"it started more than {MAX_THREADS} threads")
        if scratch.is_overfull(Path(self._setup.scratch), self._process.pid):
            raise Stopped(f"it passed the limit of {scratch.MAX_TOTAL_MB} MB or {scratch.MAX_FILES} files")


def _parse(data: bytearray) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise Stopped(NONSENSE) from None
