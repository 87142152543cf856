"""Confine a process on macOS, with the call behind `sandbox-exec`, so that it can import its helpers first."""

import ctypes
import json
import os

from drybench.sandbox import kernel
from drybench.sandbox.guards.access import Access


def restrict(access: Access, scratch: str) -> None:
    profile = f"""
        (version 1)
        (deny default)
        (allow sysctl-read (sysctl-name-prefix "hw." "machdep.cpu." "kern.os" "kern.version" "kern.hostname"))
        (allow file-read-metadata)
        (allow file-read* file-map-executable {_below(*access.readable)})
        (allow file-read* file-write* {_below(scratch, os.devnull)})
    """
    error = ctypes.c_char_p()
    if kernel.libc.sandbox_init(profile.encode(), ctypes.c_uint64(0), ctypes.byref(error)):
        raise OSError(f"sandbox_init: {error.value!r}")


def _below(*paths: str) -> str:
    return " ".join(f"(subpath {json.dumps(path, ensure_ascii=False)})" for path in paths)
