"""Start templates, by exec and with no secret in their environment, and share them within this process."""

import atexit
import json
import os
import resource
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from drybench.errors import Unfinished
from drybench.sandbox import kernel
from drybench.sandbox.scratch import remove_folder

COLD = not kernel.LINUX
"""Whether each child is a new interpreter. On macOS, system libraries may crash in a fork."""

_BOOT = (
    "import json, sys; settings = json.loads(sys.argv[1]); sys.path[:] = settings['path']; "
    "from drybench.sandbox.template import main; main(settings)"
)
_THREAD_COUNTS = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "NUMEXPR_NUM", "NUMBA_NUM", "VECLIB_MAXIMUM")
_FIXED = {f"{name}_THREADS": "1" for name in _THREAD_COUNTS} | {
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # Arrow's own allocator reserves a gigabyte of addresses
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    "MALLOC_ARENA_MAX": "1",
}
_KEPT = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH", "PYTHONHOME")
_KEPT_NUMERICS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
_MAX_OPEN_FILES = 65_536 if kernel.LINUX else 10_240


@contextmanager
def machine_faults() -> Iterator[None]:
    """A full disk, or no process or file descriptor to be had, is no fault of the code that was to run."""
    try:
        yield
    except OSError as error:
        raise Unfinished(f"this machine could not run a worker or sandbox: {error}") from error


def import_path() -> list[str]:
    return [str(Path(entry).absolute()) for entry in sys.path]


def allow_many_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _MAX_OPEN_FILES)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class Template:
    """The owner's handle on a template. `server` is a module with `preload(modules)` and `serve(channel)`."""

    def __init__(self, server: str, modules: Sequence[str], variables: Sequence[str] = ()) -> None:
        allow_many_open_files()
        self.folder = Path(tempfile.mkdtemp(prefix="drybench-")).resolve()
        """Private, and removed when the template ends."""
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._control, theirs = socket.socketpair()
        self._lock = threading.Lock()
        settings = {
            "server": server,
            "modules": list(modules),
            "path": import_path(),
            "folder": str(self.folder),
            "control": theirs.fileno(),
            "owner": os.getpid(),
            "cold": COLD,
        }
        kept = {name: os.environ[name] for name in (*_KEPT, *_KEPT_NUMERICS, *variables) if name in os.environ}
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, json.dumps(settings)],
                env=kept | _FIXED,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def fork(self) -> tuple[socket.socket, socket.socket]:
        """Ask for a child. Returns its channel, and the socket on which the template reports on it."""
        (channel, their_channel), (reports, their_reports) = socket.socketpair(), socket.socketpair()
        with their_channel, their_reports, self._lock, suppress(ConnectionError):
            socket.send_fds(self._control, [b"f"], [their_channel.fileno(), their_reports.fileno()])
        return channel, reports

    def failure(self) -> BaseException:
        """Why no child came."""
        with suppress(subprocess.TimeoutExpired):
            if self.process.wait(timeout=2) > 0:
                log = os.pread(self._log.fileno(), 100_000, 0).decode(errors="replace")
                return RuntimeError(f"a worker or sandbox could not load its modules:\n{log}")
        return Unfinished("this machine could not start a worker or sandbox")

    def close(self) -> None:
        self._control.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout=10)
        self._log.close()
        remove_folder(self.folder)


_templates: dict[tuple[str, ...], Template] = {}
_lock = threading.Lock()


def shared_template(server: str, modules: Sequence[str], variables: Sequence[str] = ()) -> Template:
    key = (server, *modules)
    with _lock:
        if key in _templates and _templates[key].process.poll() is not None:
            _templates.pop(key).close()
        if key not in _templates:
            _templates[key] = Template(server, modules, variables)
        return _templates[key]


@atexit.register
def close_templates() -> None:
    while _templates:
        _templates.popitem()[1].close()


def _disown_templates() -> None:
    global _lock
    _lock = threading.Lock()
    _templates.clear()


os.register_at_fork(after_in_child=_disown_templates)
