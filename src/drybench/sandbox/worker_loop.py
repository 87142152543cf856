"""What runs inside a worker."""

import importlib
import os
import pickle
import sys
import traceback
from collections.abc import Sequence

import cloudpickle

from drybench.sandbox.wire import Channel


def preload(modules: Sequence[str]) -> None:
    for module in modules:
        importlib.import_module(module)


def serve(channel: Channel) -> None:
    if "numpy.random" in sys.modules:  # forks would share the template's stream
        sys.modules["numpy.random"].seed()
    while True:
        channel.reply(_answer(channel.receive()[0]))


def _answer(request: bytearray) -> bytes:
    try:
        sys.path[:], folder, call = pickle.loads(request)
        os.chdir(folder)
        function, arguments = pickle.loads(call)
        return cloudpickle.dumps((function(*arguments), None))
    except BaseException as error:
        return cloudpickle.dumps((None, (_portable(error), traceback.format_exc())))


def _portable(error: BaseException) -> BaseException:
    """The exception itself, or its text if it would not survive the trip."""
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error
