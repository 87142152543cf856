"""Killable processes for our own code. They may hold truths, and never run model-written Python."""

import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeVar

import cloudpickle

from drybench.sandbox.launch import import_path, machine_faults, shared_template
from drybench.sandbox.process import TOO_MUCH_MEMORY, Allowance, Exchange, Group, Stopped

T = TypeVar("T")

_VARIABLES = ("PATH", "HOME", "TMPDIR", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "DRYBENCH_GUARD")
_QUEUED_PER_THREAD = 16


class WorkerKilled(Exception):
    """A call passed its CPU or memory limit, or crashed its process. The message says which."""


class WorkerTraceback(Exception):
    """Where in the worker an exception was raised."""


class Workers:
    """A lazily started pool of warm processes. Safe to share between threads.

    A call may take `memory_mb`. A worker that has kept a quarter of that is replaced, since solvers leak.
    """

    def __init__(self, threads: int = 1, preload: Sequence[str] = (), memory_mb: int = 4096) -> None:
        self.threads = threads
        self.slots = threading.Semaphore(threads)
        """Held by each call, and by each run of a sandbox that was opened with this pool."""
        self._preload = tuple(preload)
        self._memory_mb = memory_mb
        self._idle: list[Group] = []
        self._busy: set[Group] = set()
        self._fresh_mb: dict[Group, float] = {}
        self._lock = threading.Lock()
        self._owner = os.getpid()

    def call(self, function: Callable[..., T], *arguments: Any, cpu_seconds: float = 60) -> T:
        """Run an importable function in a worker. Its exceptions are raised here."""
        request = pickle.dumps((import_path(), str(Path.cwd()), cloudpickle.dumps((function, arguments))))
        with self.slots, machine_faults():
            reply = self._exchange(request, Allowance(cpu_seconds, 60 + 10 * cpu_seconds, self._memory_mb))
        result, failure = pickle.loads(reply)
        if failure is None:
            return result
        error, trace = failure
        if isinstance(error, MemoryError):
            raise WorkerKilled(TOO_MUCH_MEMORY) from WorkerTraceback(trace)
        raise error from WorkerTraceback(trace)

    def map(
        self, function: Callable[[Any], T], items: Iterable[Any], cpu_seconds: float = 60
    ) -> Iterator[T | WorkerKilled]:
        """Call `function` on each item, on all workers, and yield the results in order."""

        def attempt(item: Any) -> T | WorkerKilled:
            try:
                return self.call(function, item, cpu_seconds=cpu_seconds)
            except WorkerKilled as killed:
                return killed

        executor = ThreadPoolExecutor(self.threads)
        pending: deque[Future[T | WorkerKilled]] = deque()
        try:
            for item in items:
                pending.append(executor.submit(attempt, item))
                if len(pending) >= _QUEUED_PER_THREAD * self.threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            executor.shutdown(wait=False, cancel_futures=True)

    def close(self) -> None:
        """End the workers. Calls in progress raise `Unfinished`; later calls start new workers."""
        with self._lock:
            self._disown_after_fork()
            idle, self._idle = self._idle, []
            for worker in self._busy:
                worker.signal(signal.SIGKILL)
        for worker in idle:
            self._discard(worker)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _exchange(self, request: bytes, allowance: Allowance) -> bytearray:
        worker = self._take()
        reusable = False
        try:
            exchange = Exchange(worker.leader, allowance)
            exchange.send(request)
            reply = exchange.receive()
            exchange.finish()
            reusable = worker.leader.memory_mb() - self._fresh_mb[worker] < self._memory_mb / 4
            return reply
        except Stopped as stopped:
            raise WorkerKilled(str(stopped)) from None
        finally:
            with self._lock:
                self._busy.remove(worker)
                if reusable:
                    self._idle.append(worker)
            if not reusable:
                self._discard(worker)

    def _take(self) -> Group:
        with self._lock:
            self._disown_after_fork()
            while self._idle:
                worker = self._idle.pop()  # the most recently used has the warmest caches
                if worker.leader.is_alive():
                    self._busy.add(worker)
                    return worker
                self._discard(worker)
        worker = Group(shared_template("drybench.sandbox.worker_loop", self._preload, _VARIABLES))
        with self._lock:
            self._fresh_mb[worker] = worker.leader.memory_mb()
            self._busy.add(worker)
        return worker

    def _disown_after_fork(self) -> None:
        """A fork of the owner, as `multiprocessing` makes, must leave its parent's workers alone."""
        if self._owner != os.getpid():
            self._owner, self._idle, self._busy = os.getpid(), [], set()

    def _discard(self, worker: Group) -> None:
        del self._fresh_mb[worker]
        worker.close()
