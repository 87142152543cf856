"""Allow only the system calls that computing needs: no sockets, programs, signals, tracing or changes of metadata."""

import ctypes
import errno
import os
import struct
from functools import cache

from drybench.sandbox import kernel
from drybench.sandbox.guards.system_calls import ARCHITECTURES, numbers

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_PR_SET_PDEATHSIG, _PR_SET_NAME, _PR_SET_SECCOMP, _FILTER_MODE = 1, 15, 22, 2
_CLONE_THREAD = 0x10000
_CLONE_NAMESPACES_OR_PARENT = 0x7E028000
_FCNTL_DUPLICATE_AND_FLAGS = (0, 1, 2, 3, 4, 1030)
_IOCTL_BLOCKING_AND_INHERITANCE = (0x5421, 0x5450, 0x5451)


def _step(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)


def _fail(number: int) -> bytes:
    return _step(_RETURN, 0x50000 | number)


_ALLOW, _DENY = _step(_RETURN, 0x7FFF0000), _fail(errno.EPERM)


def _when(value: int, steps: list[bytes]) -> list[bytes]:
    return [_step(_IF_EQUAL, value, 0, len(steps)), *steps]


def _argument(index: int) -> bytes:
    """Load the lower half of an argument."""
    return _step(_LOAD, _ARGUMENTS + 8 * index)


def _allow_values(index: int, values: tuple[int, ...], otherwise: bytes = _DENY) -> list[bytes]:
    return [_argument(index), *(step for value in values for step in _when(value, [_ALLOW])), otherwise]


def _allow_null(index: int) -> list[bytes]:
    upper_half = _step(_LOAD, _ARGUMENTS + 8 * index + 4)
    return [upper_half, *_when(0, _allow_values(index, (0,))), _DENY]


def _by_clone_flags(flags: int, if_any: bytes, if_none: bytes) -> list[bytes]:
    return [_argument(0), _step(_IF_ANY_BIT, flags, 0, 1), if_any, if_none]


@cache
def programs() -> tuple[bytes, bytes]:
    """The allow-list, and the further filter that forbids new processes."""
    machine = os.uname().machine
    if machine not in ARCHITECTURES:
        raise OSError(f"there is no system call filter for {machine}")
    calls = numbers(machine)
    conditions = {
        "clone": _by_clone_flags(_CLONE_NAMESPACES_OR_PARENT, _DENY, _ALLOW),
        "clone3": [_fail(errno.ENOSYS)],  # a filter cannot read its flags; the C library then uses clone
        "fcntl": _allow_values(1, _FCNTL_DUPLICATE_AND_FLAGS),
        "ioctl": _allow_values(1, _IOCTL_BLOCKING_AND_INHERITANCE, _fail(errno.ENOTTY)),
        "prctl": _allow_values(0, (_PR_SET_PDEATHSIG, _PR_SET_NAME, _PR_SET_SECCOMP)),
        "prlimit64": _allow_null(2),  # reading only: a CPU limit of its own would look like a kill from outside
    }
    listed = [step for name, number in calls.items() for step in _when(number, conditions.get(name, [_ALLOW]))]
    native = [_step(_LOAD, _ARCHITECTURE), _step(_IF_EQUAL, ARCHITECTURES[machine], 1, 0), _DENY]
    threads_only = _when(calls["clone"], _by_clone_flags(_CLONE_THREAD, _ALLOW, _DENY))
    number = _step(_LOAD, _NUMBER)
    return b"".join([*native, number, *listed, _DENY]), b"".join([number, *threads_only, _ALLOW])


def restrict_calls() -> None:
    _install(programs()[0])


def forbid_forks() -> None:
    """For this thread and those that it starts."""
    _install(programs()[1])


def _install(program: bytes) -> None:
    steps = ctypes.create_string_buffer(program)
    description = struct.pack("HP", len(program) // 8, ctypes.addressof(steps))
    kernel.call("prctl", _PR_SET_SECCOMP, _FILTER_MODE, description, 0, 0)
