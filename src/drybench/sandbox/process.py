"""The owner's end of a worker or sandbox process: requests, replies, and limits enforced from outside."""

import os
import select
import signal
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

import psutil

from drybench.errors import Unfinished
from drybench.sandbox.kernel import LINUX
from drybench.sandbox.launch import Template
from drybench.sandbox.wire import HEADER, OUT_OF_MEMORY, PID, REPORT, frames, read_exactly

NONSENSE = "it sent a reply that makes no sense"
TOO_MUCH_MEMORY = "it passed the memory limit"
_TICK_SECONDS = 0.2
_OUTSIDE_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class Stopped(Exception):
    """The process ended, or must be ended, through the fault of what it ran. The message says why."""


@dataclass(frozen=True)
class Allowance:
    """What one request may use."""

    cpu_seconds: float
    sleep_seconds: float
    memory_mb: float
    check: Callable[[], None] = lambda: None
    """Further limits: called a few times a second, and raises `Stopped`."""


class Group:
    """A child of a template, with every process that it starts."""

    def __init__(self, template: Template) -> None:
        channel, self._reports = template.fork()
        self._exit_codes: dict[int, int] = {}
        self._gone = False
        try:
            self.id, _ = REPORT.unpack(read_exactly(self._reports.recv_into, REPORT.size))
            self.leader = Process(self, self.id, channel)
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            channel.close()
            self._reports.close()
            raise template.failure() from None

    def fileno(self) -> int:
        return self._reports.fileno()

    def adopt(self, pid: int, channel: socket.socket) -> "Process":
        """Take charge of a process that the group says it has forked."""
        with suppress(ProcessLookupError, OverflowError, psutil.NoSuchProcess):
            if pid > 0 and os.getpgid(pid) == self.id:
                self._reports.sendall(PID.pack(pid))
                return Process(self, pid, channel)
        raise Stopped(NONSENSE)

    def exit_code(self, pid: int) -> int | None:
        """None while the process lives. One whose template was killed counts as killed."""
        while not self._gone and _ready({self.fileno(): select.POLLIN}, 0):
            self._read_report()
        return self._exit_codes.get(pid, -signal.SIGKILL if self._gone else None)

    def await_exit(self, pid: int) -> None:
        while self.exit_code(pid) is None:
            self._read_report()

    def _read_report(self) -> None:
        try:
            pid, code = REPORT.unpack(read_exactly(self._reports.recv_into, REPORT.size))
            self._exit_codes[pid] = code
        except (EOFError, OSError):
            self._gone = True

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.id, number)

    def size(self) -> int:
        count = 0
        for pid in psutil.pids():
            with suppress(OSError):
                count += os.getpgid(pid) == self.id
        return count

    def close(self) -> None:
        """Have the template kill the group, and wait until it has."""
        with suppress(OSError):
            self._reports.settimeout(30)
            self._reports.shutdown(socket.SHUT_WR)
        while not self._gone:
            self._read_report()
        self._reports.close()
        self.leader.channel.close()


class Process:
    def __init__(self, group: Group, pid: int, channel: socket.socket) -> None:
        self.group, self.pid, self.channel = group, pid, channel
        self.usage = psutil.Process(pid)
        channel.setblocking(False)

    def is_alive(self) -> bool:
        return self.group.exit_code(self.pid) is None and not _ready({self.channel.fileno(): select.POLLHUP}, 0)

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self.usage.kill()
        self.channel.close()

    def memory_mb(self) -> float:
        with suppress(psutil.NoSuchProcess):
            return self.usage.memory_info().rss / 2**20
        return 0

    def cpu_seconds(self) -> float:
        with suppress(OSError, psutil.NoSuchProcess):
            if LINUX:  # the process's CPU clock is finer and cheaper than /proc
                return time.clock_gettime(~self.pid << 3 | 2)
            times = self.usage.cpu_times()
            return times.user + times.system
        return 0

    def is_asleep(self) -> bool:
        with suppress(psutil.NoSuchProcess):
            return self.usage.status() == psutil.STATUS_SLEEPING
        return False


class Exchange:
    """One request and its replies. Raises `Stopped` or `Unfinished`, after which the process is of no more use."""

    def __init__(self, process: Process, allowance: Allowance) -> None:
        self._process, self._allowance = process, allowance
        self._tag = os.urandom(8)
        self._cpu_at_start, self._memory_at_start = process.cpu_seconds(), process.memory_mb()
        self._cpu = self._slept = self._elapsed = 0.0
        self._schedule_check()

    def send(self, data: bytes, descriptors: Sequence[int] = ()) -> None:
        channel = self._process.channel
        for part in frames(self._tag, data):
            rest = memoryview(part)
            while rest:
                try:
                    sent = socket.send_fds(channel, [rest], descriptors) if descriptors else channel.send(rest)
                    rest, descriptors = rest[sent:], ()
                except BlockingIOError:
                    self._wait(select.POLLOUT)
                except ConnectionError:
                    self._await_exit()

    def receive(self, max_bytes: float = float("inf")) -> bytearray:
        tag, size = HEADER.unpack(read_exactly(self._read_into, HEADER.size))
        if tag != self._tag or size > max_bytes:
            raise Stopped("it wrote to a file descriptor that is not its own")
        return read_exactly(self._read_into, size)

    def finish(self) -> None:
        """A call that passed its limit is stopped even if it ended before a busy owner looked."""
        self._check_cpu()

    def _read_into(self, buffer: memoryview) -> int:
        while True:
            try:
                return self._process.channel.recv_into(buffer) or self._await_exit()
            except BlockingIOError:
                self._wait(select.POLLIN)
            except ConnectionError:
                self._await_exit()

    def _await_exit(self) -> NoReturn:
        while True:
            self._wait(0)

    def _wait(self, event: int) -> None:
        process = self._process
        if (code := process.group.exit_code(process.pid)) is not None:
            raise _cause_of_exit(code)
        events = {process.group.fileno(): select.POLLIN} | ({process.channel.fileno(): event} if event else {})
        _ready(events, self._next_check - time.monotonic())
        if time.monotonic() >= self._next_check:
            self._check()

    def _schedule_check(self) -> None:
        self._interval = min(_TICK_SECONDS, max(0.01, self._allowance.cpu_seconds - self._cpu))
        self._next_check = time.monotonic() + self._interval

    def _check_cpu(self) -> None:
        self._cpu = self._process.cpu_seconds() - self._cpu_at_start
        if self._cpu > self._allowance.cpu_seconds:
            raise Stopped(f"it passed the time limit of {self._allowance.cpu_seconds:g} s of CPU time")

    def _check(self) -> None:
        # Time is summed from the planned intervals, so that a suspended or starved owner counts nothing extra.
        process, allowance = self._process, self._allowance
        before = self._cpu
        self._check_cpu()
        self._elapsed += self._interval
        if self._cpu - before < self._interval / 50 and process.is_asleep():
            self._slept += self._interval
        if self._slept > allowance.sleep_seconds:
            raise Stopped(f"it passed the time limit by waiting for {allowance.sleep_seconds:g} s without computing")
        if process.memory_mb() - self._memory_at_start > allowance.memory_mb:
            raise Stopped(TOO_MUCH_MEMORY)
        if self._elapsed > 600 + 100 * allowance.cpu_seconds:
            raise Unfinished("a worker or sandbox got almost no CPU time; the machine is overloaded")
        allowance.check()
        self._schedule_check()


def _cause_of_exit(code: int) -> BaseException:
    if code == OUT_OF_MEMORY:
        return Stopped(TOO_MUCH_MEMORY)
    if code >= 0:
        return Stopped(f"it ended its process with exit code {code}")
    if -code in _OUTSIDE_SIGNALS:
        name = signal.Signals(-code).name
        return Unfinished(f"a worker or sandbox was killed from outside ({name}); the machine may be out of memory")
    return Stopped(f"it crashed its process ({signal.strsignal(-code)})")


def _ready(events: dict[int, int], seconds: float) -> bool:
    poll = select.poll()  # select() fails on descriptors above 1023
    for descriptor, event in events.items():
        poll.register(descriptor, event)
    return bool(poll.poll(max(0, seconds) * 1000))
