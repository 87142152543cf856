"""Restrict files with Landlock. Its third version (Linux 6.2) is the first that stops truncation."""

import os
import stat
import struct
from contextlib import suppress

from drybench.sandbox import kernel
from drybench.sandbox.guards.access import Access

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE_DIR, _REMOVE_FILE = (1 << bit for bit in (1, 2, 3, 4, 5))
_MAKE_DIR, _MAKE_FILE, _MOVE, _TRUNCATE = (1 << bit for bit in (7, 8, 13, 14))
_EVERYTHING = (1 << 15) - 1
_ON_FILES = _READ_FILE | _WRITE_FILE | _TRUNCATE
_READ = _READ_FILE | _READ_DIR
_WRITE = _READ | _ON_FILES | _REMOVE_DIR | _REMOVE_FILE | _MAKE_DIR | _MAKE_FILE | _MOVE


def restrict_files(access: Access, scratch: str) -> None:
    if kernel.call("syscall", _CREATE_RULESET, None, 0, 1) < 3:
        raise OSError("this kernel's Landlock is too old")
    ruleset = kernel.call("syscall", _CREATE_RULESET, struct.pack("Q", _EVERYTHING), 8, 0)
    for path in access.readable:
        with suppress(FileNotFoundError, PermissionError):
            _allow(ruleset, path, _READ)
    for path in (scratch, os.devnull):
        _allow(ruleset, path, _WRITE)
    kernel.drop_privileges()
    kernel.call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= _ON_FILES
        kernel.call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)
