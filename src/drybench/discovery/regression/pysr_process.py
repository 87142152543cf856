"""Symbolic regression by PySR. It takes a minute to start, so all of a job's episodes share one process."""

import atexit
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from drybench.discovery.regression import pysr_server
from drybench.discovery.regression.search import MAX_SIZE, Search
from drybench.errors import Unfinished, UserError

VARIABLE = "DRYBENCH_PYSR_PYTHON"
START_CPU_SECONDS = 900.0
CPU_SECONDS_PER_ITERATION = 5.0

_HOW = f"Create envs/pysr.yaml with conda, and give its python as `pysr_python` or in {VARIABLE}"
_KEPT = ("HOME", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "JULIA_DEPOT_PATH", "JULIA_PROJECT")
_FIXED = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "JULIA_NUM_THREADS"), "1")
# Conda's Julia finds its packages through the environment's activation scripts.
_ACTIVATE = (
    'for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do [ -f "$script" ] && . "$script"; done; exec "$@"'
)
_ASK_VERSION = "from importlib.metadata import version; print(version('pysr'))"
_WALL_FACTOR = 10
_ERROR_CHARS = 700


def interpreter(given: str | None) -> str:
    """The setting, or else the environment variable, or else this interpreter."""
    name = given or os.environ.get(VARIABLE) or sys.executable
    if found := shutil.which(str(Path(name).expanduser())):
        return str(Path(found).absolute())
    raise UserError(f"PySR's interpreter {name} is not a program. {_HOW}")


@cache
def version(python: str) -> str:
    """Read from the package's record: importing PySR would start Julia."""
    try:
        asked = subprocess.run([python, "-I", "-c", _ASK_VERSION], env=_environment(python), capture_output=True)
    except OSError as error:
        raise UserError(f"PySR's interpreter {python} does not run: {error}") from None
    if asked.returncode or not asked.stdout.strip():
        raise UserError(f"{python} has no PySR. {_HOW}")
    return asked.stdout.decode(errors="replace").strip()


def run(search: Search, python: str) -> list[str]:
    """The best formula found of each size. Searches take turns. If PySR fails, the episode is left to be continued."""
    options = {
        "niterations": search.iterations,
        "unary_operators": list(search.functions),
        "maxsize": MAX_SIZE,
        "random_state": search.seed,
    }
    request = {"x": search.x.tolist(), "y": search.y.tolist(), "options": options}
    with _lock:
        try:
            if python not in _servers:
                _servers[python] = _Server(python)
            reply = _servers[python].ask(request, START_CPU_SECONDS + CPU_SECONDS_PER_ITERATION * search.iterations)
        except (OSError, psutil.Error) as error:
            close()
            raise Unfinished(f"PySR stopped: {error}") from None
        except BaseException:  # Its late reply must not answer the next search.
            close()
            raise
    if "error" in reply:
        raise Unfinished(f"PySR failed: {reply['error'][-_ERROR_CHARS:]}")
    return reply["formulas"]


@atexit.register
def close() -> None:
    while _servers:
        _servers.popitem()[1].close()


def _environment(python: str) -> dict[str, str]:
    """No variable that could hold a key."""
    folder = Path(python).parent
    own = {"PATH": f"{folder}{os.pathsep}{os.environ.get('PATH', os.defpath)}", "CONDA_PREFIX": str(folder.parent)}
    return {name: os.environ[name] for name in _KEPT if name in os.environ} | _FIXED | own


class _Server:
    def __init__(self, python: str) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="drybench-pysr-"))
        self._channel, theirs = socket.socketpair()
        script = [python, "-I", pysr_server.__file__, str(theirs.fileno())]
        with theirs, (self._folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                ["bash", "-c", _ACTIVATE, "pysr", *script],
                env=_environment(python) | {"TMPDIR": str(self._folder), "JULIA_PKG_OFFLINE": "true"},
                cwd=self._folder,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def ask(self, request: dict[str, Any], cpu_seconds: float) -> dict[str, Any]:
        cpu_limit, wall_limit = self._cpu_seconds() + cpu_seconds, time.monotonic() + _WALL_FACTOR * cpu_seconds
        self._channel.sendall(json.dumps(request).encode() + b"\n")
        waiting = select.poll()
        waiting.register(self._channel, select.POLLIN)
        while not waiting.poll(200):
            if self._cpu_seconds() > cpu_limit or time.monotonic() > wall_limit:
                raise TimeoutError(f"one search passed its limit of {cpu_seconds:g} CPU seconds")
        with self._channel.makefile() as replies:
            return json.loads(replies.readline() or self._raise_ended())

    def _cpu_seconds(self) -> float:
        if self._process.poll() is not None:
            self._raise_ended()
        return sum(psutil.Process(self._process.pid).cpu_times()[:2])

    def _raise_ended(self) -> str:
        log = (self._folder / "log").read_text(errors="replace")[-_ERROR_CHARS:]
        raise ChildProcessError(f"its process ended. {log}".strip())

    def close(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()
        self._channel.close()
        shutil.rmtree(self._folder, ignore_errors=True)


_servers: dict[str, _Server] = {}
_lock = threading.Lock()
