"""A template: a process that imports once, forks on request, reports exits, and ends its children with its owner.

It never sees a request's content, so a child holds nothing of its siblings.
"""

import gc
import importlib
import os
import selectors
import shutil
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from drybench.sandbox import kernel
from drybench.sandbox.wire import OUT_OF_MEMORY, PID, REPORT, STARTED, Channel


def main(settings: dict[str, Any]) -> None:
    if len(sys.argv) > 2:
        _serve(_load(settings), int(sys.argv[2]))
    try:
        _Forker(settings).run()
    finally:
        shutil.rmtree(settings["folder"], ignore_errors=True)
    os._exit(0)


def _load(settings: dict[str, Any]) -> Callable[[Channel], None]:
    gc.disable()
    server = importlib.import_module(settings["server"])
    server.preload(settings["modules"])
    gc.freeze()  # or each child's first collection would copy every page
    gc.enable()
    return server.serve


def _serve(serve: Callable[[Channel], None], descriptor: int) -> NoReturn:
    try:
        os.dup2(1, 2)  # the template's log is for its own failures; 1 is the null device
        serve(Channel(descriptor))
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    finally:
        os._exit(1)


class _Forker:
    """Each child leads a process group, which lasts until the owner closes that child's report socket."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.owner = settings["owner"]
        self.control = socket.socket(fileno=settings["control"])
        self.serve = None if settings["cold"] else _load(settings)
        self.groups: dict[socket.socket, int] = {}
        self.watched: dict[int, socket.socket] = {}
        self.ending: set[socket.socket] = set()
        self.selector = selectors.DefaultSelector()
        self.wakeup, self.alarm = socket.socketpair()

    def run(self) -> None:
        kernel.adopt_orphans()
        self.alarm.setblocking(False)
        signal.set_wakeup_fd(self.alarm.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: sys.exit())
        self.selector.register(self.control, selectors.EVENT_READ, self.fork)
        self.selector.register(self.wakeup, selectors.EVENT_READ, lambda wakeup: wakeup.recv(4096))
        try:
            # The control socket alone would not do: a fork of the owner may hold it open.
            while os.getppid() == self.owner:
                for key, _ in self.selector.select(timeout=1):
                    key.data(key.fileobj)
                self.reap()
        except (EOFError, SystemExit):
            pass
        finally:
            self.end_all()

    def fork(self, control: socket.socket) -> None:
        request, descriptors, _, _ = socket.recv_fds(control, 1, 2)
        if not request:
            raise EOFError
        channel, reports = descriptors[0], socket.socket(fileno=descriptors[1])
        try:
            pid = os.fork()
        except OSError:
            reports.close()
        else:
            if pid == 0:
                self.become_child(channel, reports)
            with suppress(OSError):  # both sides do this, so that it has happened whichever runs first
                os.setpgid(pid, pid)
            self.groups[reports] = pid
            self.watched[pid] = reports
            self.selector.register(reports, selectors.EVENT_READ, self.listen)
            _report(reports, pid, STARTED)
        os.close(channel)

    def become_child(self, channel: int, reports: socket.socket) -> NoReturn:
        try:
            os.setpgid(0, 0)
            kernel.die_with_parent()
            signal.set_wakeup_fd(-1)
            for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)
            self.selector.close()
            for inherited in (self.control, self.wakeup, self.alarm, reports, *self.groups):
                inherited.close()
            with suppress(OSError):  # if the machine runs out of memory, it should take a child and not the owner
                Path("/proc/self/oom_score_adj").write_bytes(b"500")
            if self.serve:
                _serve(self.serve, channel)
            os.set_inheritable(channel, True)
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:], str(channel)])
        finally:
            os._exit(1)

    def listen(self, reports: socket.socket) -> None:
        """The owner names a further process of the group whose exit it wants to hear of, or is done with them all."""
        with suppress(ConnectionError):
            if message := reports.recv(PID.size):
                self.watched[PID.unpack(message)[0]] = reports
                return
        self.selector.unregister(reports)
        _signal_group(self.groups[reports], signal.SIGKILL)
        self.ending.add(reports)

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if reports := self.watched.pop(ended[0], None):
                    _report(reports, ended[0], os.waitstatus_to_exitcode(ended[1]))
                    self.ending.add(reports)
        for reports in [each for each in self.ending if not _signal_group(self.groups[each], 0)]:
            self.forget(reports)

    def forget(self, reports: socket.socket) -> None:
        self.ending.remove(reports)
        del self.groups[reports]
        self.watched = {pid: other for pid, other in self.watched.items() if other is not reports}
        with suppress(KeyError):
            self.selector.unregister(reports)
        reports.close()

    def end_all(self) -> None:
        for group in self.groups.values():
            _signal_group(group, signal.SIGKILL)
        for group in self.groups.values():
            with suppress(ChildProcessError):
                while True:
                    os.waitpid(-group, 0)


def _report(reports: socket.socket, pid: int, code: int) -> None:
    with suppress(OSError):
        reports.send(REPORT.pack(pid, code))


def _signal_group(group: int, number: int) -> bool:
    """Whether the group still has a process."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies
        return False
    return True
