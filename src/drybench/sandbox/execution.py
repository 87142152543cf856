"""Run one piece of model-written code inside a sandbox, and describe what came of it."""

import io
import json
import linecache
import mmap
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from drybench.sandbox import kernel

MAX_VALUE_BYTES = 64 << 20
MAX_ERROR_CHARS = 4000
_SHOWN_FRAMES = 8
_RESERVE_BYTES = 4 << 20


class _Output(io.RawIOBase):
    """Unbuffered, so that what was printed outlasts a kill. It drops whatever could never be shown."""

    def __init__(self, room: int) -> None:
        self._room = room

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1

    def write(self, data: Any) -> int:
        if self._room > 0:
            self._room -= os.write(1, data[: self._room])
        return len(data)


def output_bytes(chars: int) -> int:
    """Enough to tell whether UTF-8 text is longer than `chars`."""
    return 4 * (chars + 1)


@contextmanager
def captured(descriptor: int, chars: int) -> Iterator[None]:
    """Send printing and warnings to a file. Native code's standard error, mostly solver chatter, is dropped."""
    os.dup2(descriptor, 1)
    output = _Output(output_bytes(chars))
    sys.stdout = sys.stderr = io.TextIOWrapper(output, "utf-8", "backslashreplace", write_through=True)
    sys.stdin = io.StringIO()
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, category, *_: print(f"{category.__name__}: {message}")
        try:
            yield
        finally:
            with suppress(Exception):
                sys.__stdout__.flush()  # type: ignore[union-attr]
            kernel.libc.fflush(None)


def execute(code: str, number: int, names: dict[str, Any], result: str | None) -> tuple[str | None, str]:
    """The error, if any, and the JSON text of the variable `result`."""
    filename = f"<code {number}>"
    linecache.cache[filename] = (len(code), None, code.splitlines(keepends=True), filename)
    try:
        try:
            with _memory_held_back():
                exec(compile(code, filename, "exec", dont_inherit=True), names)
        except SystemExit as ending:
            if ending.code not in (None, 0):
                raise
        return None, "null" if result is None else _value(names, result)
    except BaseException as error:
        return describe(error), "null"
    finally:
        for timer in (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF):
            signal.setitimer(timer, 0)  # an alarm that the code forgot must not ring in a later run


def _memory_held_back() -> AbstractContextManager:
    """Code that fills the memory with stored values must leave room for a later run to delete them."""
    try:
        mmap.mmap(-1, 2 * _RESERVE_BYTES, mmap.MAP_PRIVATE).close()
        return mmap.mmap(-1, _RESERVE_BYTES, mmap.MAP_PRIVATE)
    except OSError:
        return nullcontext()


def _value(names: dict[str, Any], name: str) -> str:
    if name not in names:
        raise NameError(f"the code did not set the variable '{name}'")
    text = json.dumps(names[name], default=_plain)
    if len(text) > MAX_VALUE_BYTES:
        raise ValueError(f"the variable '{name}' is larger than {MAX_VALUE_BYTES >> 20} MB")
    return text


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a result must be made of text, numbers, lists and dicts, not {type(value).__name__}")


def describe(error: BaseException) -> str:
    """A traceback that holds only the lines of the agent's own code."""
    frames = [
        traceback.FrameSummary(frame.f_code.co_filename, line, frame.f_code.co_name)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename.startswith("<code ")
    ]
    if len(frames) > _SHOWN_FRAMES:
        frames = frames[: _SHOWN_FRAMES // 2] + frames[-_SHOWN_FRAMES // 2 :]
    trace = "".join(["Traceback (most recent call last):\n", *traceback.format_list(frames)]) if frames else ""
    message = type(error).__name__
    if isinstance(error, MemoryError):  # numpy raises a private subclass
        error = MemoryError(str(error) or "the code passed its memory limit")
    with suppress(Exception):
        message = "".join(traceback.format_exception_only(error)).rstrip()
    return trace[-MAX_ERROR_CHARS // 2 :] + message[: MAX_ERROR_CHARS // 2]
