"""What runs inside a sandbox. Nothing here is trusted once model-written code has run."""

import copy
import gc
import importlib
import json
import os
import pickle
import queue
import random
import sys
import threading
import warnings
from contextlib import suppress
from typing import Any

from drybench.sandbox import kernel, spool
from drybench.sandbox.execution import captured, describe, execute
from drybench.sandbox.guards import seccomp
from drybench.sandbox.startup import Setup
from drybench.sandbox.variables import SharedVariables, Snapshots, provided
from drybench.sandbox.wire import Channel


def preload(modules: list[str]) -> None:
    for module in modules:
        importlib.import_module(module)
    with suppress(OSError):  # a child that needs the filters reports this
        seccomp.programs()
    if "pandas" in modules:
        _warm_up()


def _warm_up() -> None:
    """Do once for all episodes what the libraries put off until first use."""
    import numpy as np
    import pandas as pd

    frame = pickle.loads(pickle.dumps(pd.DataFrame(np.random.default_rng(0).random((99, 2)), columns=["a", "b"])))
    str(frame), str(frame.describe()), str(frame["a"]), str(frame.to_numpy())
    np.linalg.lstsq(frame, frame["a"], rcond=None)


def serve(channel: Channel) -> None:
    request, (experiments, output) = channel.receive()
    stage = "helpers"
    try:
        setup: Setup = pickle.loads(request)
        stage = "confinement"
        setup.confine()
        stage = "helpers"
        interpreter = Interpreter(setup, experiments, output)
    except Exception as error:
        channel.reply(json.dumps({stage: describe(error)}).encode())
    else:
        interpreter.serve(channel)


class Interpreter:
    def __init__(self, setup: Setup, experiments: int, output: int) -> None:
        self._setup, self._experiments, self._output = setup, experiments, output
        self._store = SharedVariables()
        self._snapshots = Snapshots(self._store)
        self._last_snapshot: int | None = None
        self._helpers: dict[str, Any] = {}
        for module, arguments in setup.helpers:
            self._helpers |= sys.modules[module].namespace(**arguments)
        provided.update({name: value for name, value in self._helpers.items() if callable(value)})
        provided["shared_variables"] = self._store
        random.seed(setup.seed)
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed(random.getrandbits(32))

    def serve(self, channel: Channel) -> None:
        """Say that this process is ready, and answer requests until the owner goes."""
        self._forks: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._forked: queue.SimpleQueue[int] = queue.SimpleQueue()
        threading.Thread(target=self._fork_on_request, args=[channel], daemon=True).start()
        self._setup.forbid_forks()
        channel.reply(b"{}")
        while True:
            self._answer(channel)

    def _answer(self, channel: Channel) -> None:
        request, descriptors = channel.receive()
        action, *arguments = pickle.loads(request)
        if action == "fork":
            self._forks.put(descriptors[0])
            channel.reply(json.dumps({"pid": self._forked.get()}).encode())
            return
        error, value = self._run(*arguments) if action == "run" else self._restore(*arguments)
        gc.collect()
        snapshot, complete = self._snapshots.take()
        changed, self._last_snapshot = hash(snapshot) != self._last_snapshot, hash(snapshot)
        variables = [str(name) for name in self._store.return_variables()]
        kernel.return_free_memory()
        status = json.dumps({"error": error, "variables": variables, "complete": complete})
        channel.reply(status.encode(), value.encode(), snapshot if changed else b"")

    def _restore(self, snapshot: bytes) -> tuple[None, str]:
        self._snapshots.restore(snapshot)
        return None, "null"

    def _run(
        self, code: str, number: int, result: str | None, inputs: dict[str, Any], places: dict[str, spool.Place]
    ) -> tuple[str | None, str]:
        os.chdir(self._setup.scratch)
        try:
            history = {name: spool.load(self._experiments, place) for name, place in places.items()}
        except (MemoryError, OSError):
            return "MemoryError: the experiments and the stored variables do not fit in the memory limit", "null"
        names = {name: _fresh(value) for name, value in self._helpers.items()}
        names |= {"__name__": "__main__", "experiment_history": history, "shared_variables": self._store, **inputs}
        with captured(self._output, self._setup.output_chars):
            return execute(code, number, names, result)

    def _fork_on_request(self, own: Channel) -> None:
        """Make stand-bys. This thread started before forks were forbidden to the one that runs the code."""
        while True:
            descriptor = self._forks.get()
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
            state = random.getstate()
            try:
                with warnings.catch_warnings(action="ignore"):  # Python warns of forks beside threads
                    pid = os.fork()
            except OSError:
                pid = -1
            if pid == 0:
                random.setstate(state)
                self._stand_by(own, descriptor)
            os.close(descriptor)
            self._forked.put(pid)

    def _stand_by(self, inherited: Channel, descriptor: int) -> None:
        """Keep the variables as they are now, and take over if the owner asks."""
        try:
            inherited.socket.close()
            channel = Channel(descriptor)
            channel.receive()
            kernel.die_with_parent()
            self.serve(channel)
        finally:
            os._exit(1)


def _fresh(value: Any) -> Any:
    """A copy of a helper that is data, so that changing it does not reach later runs."""
    is_data = isinstance(value, list | dict | set) or hasattr(type(value), "__array__")
    return copy.deepcopy(value) if is_data else value
