"""The few C library calls that Python's `os` lacks."""

import ctypes
import os
import signal
import sys

LINUX = sys.platform == "linux"
libc = ctypes.CDLL(None, use_errno=True)

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522


def call(name: str, *arguments: object) -> int:
    """Call a C function that returns -1 on failure."""
    result = getattr(libc, name)(*(ctypes.c_long(item) if isinstance(item, int) else item for item in arguments))
    if result == -1:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def die_with_parent() -> None:
    """Only for children of a template: the signal follows the parent's thread, and a template forks from one."""
    if LINUX:
        call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def adopt_orphans() -> None:
    if LINUX:
        call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def drop_privileges() -> None:
    """Give up root's capabilities, and every way to gain any."""
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("capset", (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)())


def return_free_memory() -> None:
    if hasattr(libc, "malloc_trim"):
        libc.malloc_trim(0)
