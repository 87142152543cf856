"""The script that PySR's own interpreter runs, where drybench is not installed.

It answers each line of JSON on the socket that its argument names with one line.
"""

import json
import os
import shutil
import signal
import socket
import sys
import traceback
from pathlib import Path
from typing import Any


def die_with_owner() -> None:
    """Standard input closes when the owner ends. Another process must watch it, since Julia holds the GIL."""
    if os.fork() == 0:
        sys.stdin.read()
        shutil.rmtree(Path.cwd(), ignore_errors=True)
        os.killpg(0, signal.SIGKILL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)


def fit(request: dict[str, Any]) -> list[str]:
    import numpy as np
    from pysr import PySRRegressor

    regressor = PySRRegressor(
        **request["options"],
        binary_operators=["+", "-", "*", "/", "^"],
        constraints={"^": (-1, 3)},
        populations=20,
        precision=64,
        procs=0,
        multithreading=False,
        deterministic=True,
        update=False,
        progress=False,
        verbosity=0,
        temp_equation_file=True,
    )
    regressor.fit(np.array(request["x"]), np.array(request["y"]))
    return list(regressor.equations_["equation"])


def serve(descriptor: int) -> None:
    die_with_owner()
    with socket.socket(fileno=descriptor) as channel:
        for line in channel.makefile():
            reply: dict[str, Any]
            try:
                reply = {"formulas": fit(json.loads(line))}
            except Exception:
                reply = {"error": traceback.format_exc()}
            channel.sendall(json.dumps(reply).encode() + b"\n")


if __name__ == "__main__":
    serve(int(sys.argv[1]))
