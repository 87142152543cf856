"""A lock that is correct on NFS, where `flock` may be local to a node, and that outlives a dead node.

A held lock is a folder with one empty file, whose name says who holds it and whose modification time is the
heartbeat. It is taken by renaming such a folder into place, which fails while another is there. It is broken by
removing the dead holder's file by name, so a slow breaker cannot remove the next holder's.
"""

import errno
import functools
import os
import random
import socket
import sys
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Self

from drybench.hashing import digest

HEARTBEAT_S = 10.0
STALE_S = 60.0


class Lease:
    """One holder at a time among all threads, processes and hosts that see `path`. Not re-entrant."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).absolute()
        self._token: Path | None = None

    def try_acquire(self) -> bool:
        """Take the lock if it is free or its holder is dead. Raises `OSError` if the folder cannot be written."""
        if not break_if_dead(self.path):
            return False
        claim = self.path.with_name(f".{uuid.uuid4().hex}")
        claim.mkdir(parents=True)
        name = f"{_this_process()}-{claim.stat().st_ino}-{claim.name[1:]}"
        try:
            (claim / name).touch(exist_ok=False)
            claim.rename(self.path)
        except OSError as error:
            _remove(claim / name)
            if not (self.path / name).exists():  # NFS can report a failure for a rename that it made
                if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
                    return False
                raise
        self._token = self.path / name
        _heart.add(self._token)
        return True

    def held(self) -> bool:
        """False once released, or once another has taken this holder for dead."""
        return self._token is not None and _beat(self._token)

    def release(self) -> None:
        token, self._token = self._token, None
        if token and _heart.discard(token):
            _remove(token)

    def __enter__(self) -> Self:
        pause = 0.002
        while not self.try_acquire():
            time.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, 1.0)
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def is_held(path: Path | str) -> bool:
    """Whether a live process holds the lock."""
    return any(_is_alive(token) for token in _tokens(Path(path)))


def break_if_dead(path: Path) -> bool:
    """True if the lock is now free. A holder that only seemed dead finds that it is no longer `held`."""
    for token in _tokens(path):
        if _is_alive(token):
            return False
        token.unlink(missing_ok=True)
        with suppress(OSError):
            path.rmdir()
    return True


def _tokens(path: Path) -> list[Path]:
    try:
        return list(path.iterdir())
    except OSError as error:
        if _is_gone(error):
            return []
        raise


def _remove(token: Path) -> None:
    with suppress(OSError):
        token.unlink()
    with suppress(OSError):
        token.parent.rmdir()  # fails if the next holder has moved in


def _is_gone(error: OSError) -> bool:
    return error.errno in (errno.ENOENT, errno.ESTALE)


def _beat(token: Path) -> bool:
    try:
        os.utime(token)  # given no time, NFS stamps the server's
    except OSError as error:
        return not _is_gone(error)
    return True


def _is_alive(token: Path) -> bool:
    fields = token.name.split("-")
    if len(fields) != 5:
        return False
    machine, pid, started, inode, _ = fields
    try:
        if machine == _this_process().partition("-")[0]:
            with suppress(PermissionError):  # another user's process, which we may not be allowed to see
                if _start_of(int(pid)) != started:
                    return False
                if token.parent.stat().st_ino == int(inode):  # or else this is a copy, which nobody will release
                    return True
        return _heartbeat_is_recent(token)
    except OSError as error:
        if _is_gone(error):
            return False
        raise


_last_change: dict[Path, tuple[float, float]] = {}


def _heartbeat_is_recent(token: Path) -> bool:
    """Judged by the file system's clock and, for a file dated in the future, by watching it."""
    with token.open("rb") as file:  # opening makes NFS fetch fresh attributes
        beat = os.fstat(file.fileno()).st_mtime
    if token not in _last_change or _last_change[token][0] != beat:
        _last_change[token] = (beat, time.monotonic())
    watched = time.monotonic() - _last_change[token][1]
    return max(watched, _file_system_time(token.parent.parent) - beat) < STALE_S


def _file_system_time(folder: Path) -> float:
    clock = folder / f".clock-{os.getuid()}"
    try:
        clock.touch()
        return clock.stat().st_mtime
    except OSError:  # who cannot write here cannot break a lock either
        return time.time()


@functools.cache
def _this_process() -> str:
    return f"{digest([socket.gethostname(), _pid_scope()])[:16]}-{os.getpid()}-{_start_of(os.getpid())}"


if sys.platform == "linux":

    def _pid_scope() -> list[str]:
        """Equal for processes to which a process id and its start time mean the same."""
        if Path("/proc/self").readlink().name != str(os.getpid()):  # /proc is another namespace's
            return [uuid.uuid4().hex]
        spaces = [Path("/proc/self/ns", kind) for kind in ("pid", "time")]
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        return [boot, *(str(space.readlink()) for space in spaces if space.is_symlink())]

    def _start_of(pid: int) -> str | None:
        """What tells a running process from an earlier one with its id. None if it has ended."""
        try:
            if pid != os.getpid():
                os.kill(pid, 0)
            status = Path("/proc", "self" if pid == os.getpid() else str(pid), "stat").read_bytes()
        except (ProcessLookupError, FileNotFoundError):
            return None
        state, *fields = status.rpartition(b")")[2].decode().split()
        return None if state in "ZX" else fields[18]

else:
    import psutil

    def _pid_scope() -> list[str]:
        return [str(psutil.boot_time())]

    def _start_of(pid: int) -> str | None:
        try:
            process = psutil.Process(pid)
            return None if process.status() == psutil.STATUS_ZOMBIE else str(process.create_time())
        except psutil.NoSuchProcess:
            return None
        except psutil.AccessDenied as error:
            raise PermissionError from error


class _Heart:
    """The one thread that keeps all of this process's locks fresh."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._tokens: set[Path] = set()
        self._lock = threading.Lock()
        self._beating = False
        _this_process.cache_clear()

    def add(self, token: Path) -> None:
        with self._lock:
            self._tokens.add(token)
            if not self._beating:
                threading.Thread(target=self._run, name="heartbeat", daemon=True).start()
                self._beating = True

    def discard(self, token: Path) -> bool:
        """False in a forked child, which must not release its parent's lock."""
        with self._lock:
            ours = token in self._tokens
            self._tokens.discard(token)
        return ours

    def _run(self) -> None:
        while True:
            time.sleep(HEARTBEAT_S)
            with self._lock:
                tokens = list(self._tokens)
            for token in tokens:
                _beat(token)


_heart = _Heart()
os.register_at_fork(after_in_child=_heart.reset)
