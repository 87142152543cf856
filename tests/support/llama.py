"""A real model on loopback: llama.cpp's server with SmolLM2-135M-Instruct, as `.ci/install-llama` leaves them."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from support.needs import missing

START_S = 120


@dataclass
class Llama:
    port: int

    def model(self, sdk="openai", **overrides):
        """The config's `model` entry."""
        url = f"http://127.0.0.1:{self.port}/v1"
        entry = {"provider": sdk, "name": "smollm2", "base_url": url, "price": {"input": 0, "output": 0}}
        return entry | {"concurrency": 1, "max_output_tokens": 24, "temperature": 0} | overrides

    def is_ready(self):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=5)
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()


@contextmanager
def llama_server(context_tokens=8192):
    folder = Path(os.environ.get("DRYBENCH_LLAMA_DIR", ""))
    program, model = folder / "bin" / "llama-server", folder / "model.gguf"
    if not (program.exists() and model.exists()):
        missing("no llama.cpp; run `.ci/install-llama DIR` and set DRYBENCH_LLAMA_DIR")
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        llama = Llama(placeholder.getsockname()[1])
    options = f"--host 127.0.0.1 --port {llama.port} --alias smollm2 -t 1 -np 1 -c {context_tokens} --offline"
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen([program, "-m", model, *options.split()], stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + START_S
            while not llama.is_ready():
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"llama-server did not start:\n{log.read()[-2000:]}")
                time.sleep(0.1)
            yield llama
        finally:
            server.kill()
