"""Restrict files without Landlock: in a user namespace, move to a root that holds only what may be used."""

import os
from contextlib import suppress
from pathlib import Path

from drybench.sandbox import kernel
from drybench.sandbox.guards.access import Access

_NEW_USER_AND_MOUNTS = 0x10000000 | 0x20000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 32, 4096, 16384, 1 << 18
_LOCKED_FLAGS = 2 | 4 | 8  # nosuid, nodev and noexec, which a remount must repeat


def restrict_files(access: Access, scratch: str) -> None:
    user, group = os.geteuid(), os.getegid()
    kernel.call("unshare", _NEW_USER_AND_MOUNTS)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        Path("/proc/self", name).write_text(text)
    _mount(None, "/", _RECURSIVE | _PRIVATE)
    root = Path(scratch).with_name("root")
    root.mkdir(exist_ok=True)
    kernel.call("mount", b"tmpfs", bytes(root), b"tmpfs", 0, None)
    for path in access.readable:
        with suppress(FileNotFoundError, PermissionError):
            _show(root, path, writable=False)
    for path in (scratch, os.devnull):
        _show(root, path, writable=True)
    for alias, path in access.aliases.items():
        if not os.path.lexists(f"{root}{alias}"):
            _place(root, alias).symlink_to(path)
    _mount(None, root, _REMOUNT | _BIND | _READ_ONLY)
    os.chroot(root)  # there is no way back without capabilities
    os.chdir("/")
    kernel.drop_privileges()


def _show(root: Path, path: str, writable: bool) -> None:
    source, target = Path(path), _place(root, path)
    if source.is_symlink():
        target.symlink_to(source.readlink())
        return
    flags = os.statvfs(source).f_flag & _LOCKED_FLAGS
    if source.is_dir():
        target.mkdir(exist_ok=True)
    else:
        target.touch()
    _mount(source, target, _BIND | _RECURSIVE)
    if not writable:
        try:
            _mount(None, target, _REMOUNT | _BIND | _READ_ONLY | flags)
        except OSError as error:  # unlike a path that is missing, this must not be passed over
            raise RuntimeError(f"{path} cannot be made read-only: {error}") from None


def _place(root: Path, path: str) -> Path:
    target = Path(f"{root}{path}")
    target.parent.mkdir(parents=True, exist_ok=True)
    return target


def _mount(source: Path | None, target: Path | str, flags: int) -> None:
    kernel.call("mount", source and bytes(source), os.fsencode(target), None, flags, None)
