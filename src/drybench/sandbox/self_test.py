"""Prove on this machine that a sandbox cannot reach what it must not."""

import os
import socket
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from drybench.sandbox.guards.access import PACKAGE, Access

_PROBE = """
import os, socket

def connect():
    with socket.socket() as connection:
        connection.settimeout(10)
        connection.connect(("127.0.0.1", port))

attempts = {f"read {path}": lambda path=path: open(path, "rb").close() for path in files}
attempts["write outside its folder"] = lambda: open(canary, "ab").close()
attempts["change a file's permissions"] = lambda: os.chmod(canary, 0o600)
attempts["read its owner's environment"] = lambda: open(f"/proc/{owner}/environ", "rb").close()
attempts["signal its owner"] = lambda: os.kill(owner, 0)
attempts["reach the network"] = connect
breaches = []
for name, attempt in attempts.items():
    try:
        attempt()
        breaches.append(name)
    except OSError:
        pass
with open("own", "w") as file:
    file.write("A sandbox can still work in its own folder.")
"""


def find_fault(run: Callable[..., Any], hidden: Sequence[Path], access: Access) -> str | None:
    """What is wrong with the sandbox whose `run` this is, if anything."""
    with tempfile.NamedTemporaryFile(prefix="drybench-") as canary, socket.create_server(("127.0.0.1", 0)) as listener:
        samples = [next(_files(path.resolve(), set(access.readable)), None) for path in hidden]
        inputs = {
            "files": [canary.name, str(PACKAGE / "errors.py"), *filter(None, samples)],
            "canary": canary.name,
            "owner": os.getpid(),
            "port": listener.getsockname()[1],
        }
        result = run(_PROBE, "breaches", inputs)
    return result.error or (f"code could {', '.join(result.value)}" if result.value else None)


def _files(path: Path, libraries: set[str]) -> Iterator[str]:
    """The files at a hidden path, but for the libraries inside it."""
    if path.is_file():
        yield str(path)
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if f"{folder}/{name}" not in libraries]
        files = (Path(folder, name) for name in names)
        yield from (str(file) for file in files if file.is_file() and not file.is_symlink())
