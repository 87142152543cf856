"""The folders in which sandboxed code may write."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MAX_FILE_MB = 64
MAX_TOTAL_MB = 256
MAX_FILES = 4096


def is_overfull(folder: Path, pid: int | None = None) -> bool:
    """Whether the folder, with the deleted files that the process holds open, is past its limits."""
    total = 0
    try:
        for count, size in enumerate(_sizes(folder, pid), start=1):
            total += size
            if count > MAX_FILES or total > MAX_TOTAL_MB << 20:
                return True
    except OSError:  # a folder that is too deep or closed to us could hide anything
        return True
    return False


def empty_if_overfull(folder: Path) -> bool:
    """The folder itself stays, as a stand-by's right to write is tied to it."""
    if not is_overfull(folder):
        return False
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            remove_folder(entry)
        else:
            entry.unlink()
    return True


def _sizes(folder: Path, pid: int | None) -> Iterator[int]:
    pending = [str(folder)]
    while pending:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                yield entry.stat(follow_symlinks=False).st_size
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
    if pid is None:
        return
    with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as entries:
        for entry in entries:
            if entry.stat().st_nlink == 0 and os.readlink(entry).startswith(str(folder)):  # noqa: PTH115
                yield entry.stat().st_size


def remove_folder(folder: Path) -> None:
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # code has made folders without permissions, or nested deeper than Python recurses
        for command in (["/bin/chmod", "-R", "u+rwx"], ["/bin/rm", "-rf"]):
            subprocess.run([*command, folder], capture_output=True, check=False)
